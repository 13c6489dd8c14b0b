"""Clean wide tables to runs."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from offnormal.core.errors import InputError
from offnormal.core.run import HEALTHY, LEFT_OUT, Clock, Run, Schema
from offnormal.ingest.names import channel_key
from offnormal.ingest.settings import ReadSettings

DEFAULTS = ReadSettings()


def _items(data: Any) -> list[Any]:
    if isinstance(data, list | tuple):
        return [item for part in data for item in _items(part)]
    if not isinstance(data, str | Path):
        return [data]
    path = Path(data)
    if not path.exists():
        raise InputError(f"{path} does not exist. Check the name.")
    return sorted(p for p in path.rglob("*") if p.suffix in (".csv", ".parquet")) if path.is_dir() else [path]


def files(data: Any) -> list[Path]:
    return [item for item in _items(data) if isinstance(item, Path)]


def _run(item: Any, name: str, settings: ReadSettings) -> Run:
    if isinstance(item, Run):
        return item
    if isinstance(item, Path):
        name = item.stem
        if item.suffix == ".parquet":
            frame = pl.read_parquet(item)
        else:
            with item.open() as file:
                separator = ";" if ";" in file.readline() else ","
            frame = pl.read_csv(item, separator=separator, try_parse_dates=True, infer_schema_length=None)
    else:
        frame = pl.DataFrame(item)
    frame = frame.rename(str.strip)
    labels = None
    if settings.label_column:
        text = frame[settings.label_column].cast(pl.String).str.strip_suffix(".0").fill_null(LEFT_OUT)
        healthy = [settings.healthy] if settings.healthy else ["0", "false", "normal", "healthy", "ok"]
        labels = text.replace(healthy, HEALTHY).to_numpy()
    first = frame.to_series()
    time, clock = np.arange(len(frame), dtype=float), Clock()
    if first.dtype.is_temporal():
        time, clock = first.dt.epoch("us").to_numpy() / 1e6, Clock("dated")
    elif first.name.lower().startswith("time"):
        time, clock = first.cast(pl.Float64).to_numpy(), Clock("numeric")
        frame = frame.drop(first.name)
    frame = frame.drop(settings.label_column or "", "fault", "anomaly", "changepoint", strict=False)
    frame = frame.select(pl.selectors.numeric().cast(pl.Float64))
    period = float(np.median(np.diff(time))) if len(time) > 1 else 1.0
    return Run(name, tuple(frame.columns), time, frame.to_numpy(order="c", writable=True), clock, period, labels)


def stream(
    data: Any,
    settings: ReadSettings = DEFAULTS,
    *,
    schema: Schema | None = None,
    events: Any = None,
    start: str | None = None,
    until: str | None = None,
    progress: Callable[[float], None] | None = None,
) -> Iterator[Run]:
    for number, item in enumerate(_items(data)):
        run = _run(item, f"table-{number + 1}", settings)
        if schema:
            place = {channel_key(name): i for i, name in enumerate(run.channels)}
            padded = np.column_stack([run.values, np.full(len(run), np.nan)])
            values = padded[:, [place.get(channel_key(name), -1) for name in schema.channels]]
            run = replace(run, channels=schema.channels, values=values, period=schema.period)
        yield run


def read(data: Any, settings: ReadSettings = DEFAULTS, **options: Any) -> list[Run]:
    return list(stream(data, settings, **options))


def describe(runs: list[Run]) -> dict[str, Any]:
    return {
        "runs": len(runs),
        "rows": sum(map(len, runs)),
        "channels": list(runs[0].channels),
        "period_s": runs[0].period if runs[0].clock.kind == "dated" else None,
        "notes": [note for run in runs for note in run.notes],
    }
