"""Labelled sensor faults in a healthy run."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
import polars as pl

from offnormal.core.errors import InputError
from offnormal.core.files import replacing
from offnormal.core.run import HEALTHY, UNKNOWN_STATE, Run, overflowed
from offnormal.datasets.faults import KINDS, fault
from offnormal.datasets.recording import labels_of
from offnormal.reader import format_time, match, split_unit, write_csv

LABEL_COLUMN = "fault"
LEAST_ROWS = 10  # of a fault


def inject(
    run: Run,
    sensors: Sequence[str] = (),
    kinds: Sequence[str] = (),
    *,
    onset: float = 0.5,
    end: float = 1.0,
    size: float = 0.5,
    seed: int = 0,
) -> Run:
    """`run` with sensors that fail from `onset` to `end`, as shares of its rows, and labels such as `s03: dead`.

    Sensors and kinds pair up in order; one kind serves for all sensors. The seed chooses what is not given.
    """
    if not (0 <= onset < end <= 1 and 0 <= size <= 1):
        raise InputError(f"Onset {onset}, end {end} and size {size} must lie from 0 to 1, the onset before the end.")
    if unknown := [kind for kind in kinds if kind not in KINDS]:
        raise InputError(f"There is no kind of fault called {unknown[0]!r}. Choose from {', '.join(KINDS)}.")
    if sensors and len(kinds) not in (0, 1, len(sensors)):
        raise InputError(f"{len(sensors)} sensors cannot pair with {len(kinds)} kinds. Give one kind, or one for each.")
    rows, labels = slice(int(onset * len(run)), int(end * len(run))), labels_of(run).copy()
    if len(labels[rows]) < LEAST_ROWS:
        raise InputError(
            f"{run.name}: the fault would last under {LEAST_ROWS} rows. Give more rows or an earlier onset."
        )
    if (labels[rows] != HEALTHY).any():
        raise InputError(f"{run.name} has rows that are not healthy where the fault would go. Move the onset or end.")

    rng, values = np.random.default_rng(seed % 2**64), run.values.copy()
    readable = np.isfinite(values) & ~overflowed(values)
    able = [
        c
        for c, name in enumerate(run.channels)
        if name not in run.states and len(np.unique(values[rows, c][readable[rows, c]])) > 1
    ]
    chosen = [_channel(run, name, able) for name in sensors] or rng.permutation(able)[: len(kinds) or 1].tolist()
    if len(set(chosen)) < max(len(sensors), len(kinds), 1):
        raise InputError(f"Each fault needs a sensor of its own, and {run.name} has {len(able)} whose readings vary.")
    truth = []
    for channel, kind in zip(chosen, np.resize(kinds or rng.choice(KINDS, len(chosen)), len(chosen)), strict=True):
        healthy, present = run.values[readable[:, channel], channel], readable[rows, channel]
        signal = values[rows, channel]
        signal[present] = fault(signal[present], kind, healthy.mean(), healthy.std(), size, rng)
        truth.append(f"{run.channels[channel]}: {kind}")
    labels[rows] = "|".join(truth)
    return replace(run, values=values, labels=labels)


def _channel(run: Run, name: str, able: list[int]) -> int:
    (channel,) = match(run.channels, [name])
    if channel is None:
        raise InputError(f"{run.name} has no channel {name!r}. Choose from {', '.join(run.channels)}.")
    if channel not in able:
        raise InputError(
            f"{name!r} in {run.name} is a state, or does not vary where the fault would go. Choose another."
        )
    return channel


def write_injected(run: Run, path: Path) -> None:
    """The run with its units, its words and its labels: Parquet for that suffix, and otherwise CSV."""
    columns = [] if run.clock.kind == "rows" else [format_time(run.time, run.clock)]
    for name, readings in zip(run.channels, run.values.T, strict=True):
        unit = "" if split_unit(name)[1] else run.units.get(name)
        column = pl.Series(f"{name} [{unit}]" if unit else name, readings, nan_to_null=True)
        if words := run.states.get(name):
            spelled = dict(enumerate([*words, UNKNOWN_STATE]))
            column = column.replace_strict(spelled, default=None, return_dtype=pl.String)
        columns.append(column)
    columns.append(pl.Series(LABEL_COLUMN, labels_of(run).tolist(), pl.String))
    if len({column.name for column in columns}) < len(columns):
        raise InputError(f"{run.name} has a channel called time or {LABEL_COLUMN}, as the output's own are. Rename it.")
    with replacing(path) as scratch:
        table = pl.DataFrame(columns)
        table.write_parquet(scratch) if path.suffix.lower() == ".parquet" else write_csv(table, scratch)
