"""Verdicts as the tables that users get."""

import math
from collections.abc import Iterable
from dataclasses import asdict
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from offnormal.core.run import UNKNOWN_STATE, Array, Clock, Run, Schema
from offnormal.core.verdict import STATES, Event, Notice, Verdicts
from offnormal.reader import format_time
from offnormal.report.words import evidence_text, rate_unit

DIGITS = 3
FIGURES = 9  # significant, of an expected value
CLUE = pl.Struct({"channel": pl.String} | dict.fromkeys(("measured", "expected", "deviation"), pl.Float64))


class Style(NamedTuple):
    """How a table holds times and lists: as the text of a file or, if `typed`, as what they are."""

    clock: Clock
    typed: bool = False

    def times(self, time: Any) -> pl.Series:
        """NaN and None give null. Polars knows no zone that is a bare offset, so such times are given in UTC."""
        if not self.typed:
            return format_time(time, self.clock)
        numbers, zone = pl.Series("time", np.asarray(time, float), nan_to_null=True), self.clock.zone
        if self.clock.kind != "dated":
            return numbers.cast(pl.Int64) if self.clock.kind == "rows" else numbers
        return (
            (numbers * 1e6).round().cast(pl.Int64).cast(pl.Datetime("us", "UTC" if zone and zone[0] in "+-" else zone))
        )

    def lists(self, mask: Array, items: pl.Series) -> pl.Series:
        """For each row of `mask`, those of `items` that are its own: there is one for each true cell, row by row."""
        if not (self.typed or len(items)):
            return pl.repeat("", len(mask), dtype=pl.String, eager=True)
        row = np.flatnonzero(mask) // mask.shape[1]
        cells = pl.DataFrame({"row": row, "items": items if self.typed else items.cast(pl.String)})
        grouped = cells.group_by("row", maintain_order=True).agg("items")
        lists = pl.concat([pl.Series([[]], dtype=grouped["items"].dtype), grouped["items"]])
        filled = mask.any(axis=1)
        return (lists if self.typed else lists.list.join("|")).gather(filled.cumsum() * filled)

    def names(self, mask: Array, channels: tuple[str, ...]) -> pl.Series:
        return self.lists(mask, pl.Series(channels, dtype=pl.String).gather(np.flatnonzero(mask) % len(channels)))


class Repaired(NamedTuple):
    """Rows of a stream, with estimates among their values. The arrays are (rows, channels)."""

    names: pl.Series  # of each row's run
    run: Run
    estimated: Array  # bool
    spread: Array
    residual: Array  # reading less expected; NaN where either cannot be trusted


class Aged(NamedTuple):
    """Blocks of rows. The last three are (blocks, channels), and NaN where nothing is known."""

    names: pl.Series  # the run and the time of each block's first row
    time: Array
    offset: Array  # in the channel's unit
    size: Array  # in its healthy standard deviations
    response: Array  # how far it moves, as a share of how far it did when healthy


def rows_table(run: str, schema: Schema, verdicts: Verdicts, style: Style) -> pl.DataFrame:
    """One row for each sample."""
    outside = np.zeros_like(verdicts.failed) if verdicts.outside is None else verdicts.outside
    columns = {
        "run": pl.repeat(run, len(verdicts.time), dtype=pl.String, eager=True),
        "time": style.times(verdicts.time),
        "state": pl.Series(STATES).gather(verdicts.state),
        "fault": pl.Series(verdicts.fault.tolist(), dtype=pl.String),
        "sensors": style.names(verdicts.failed, schema.channels),
        "confidence": verdicts.confidence.round(DIGITS),
        "score": verdicts.score.round(DIGITS),
        "outside": style.names(outside, schema.channels),
    }
    return pl.DataFrame(columns, nan_to_null=True)


def events_table(events: Iterable[Event], schema: Schema, style: Style) -> pl.DataFrame:
    """One row for each problem. `cleared` is empty while it lasts."""
    events = list(events)

    def column(name: str, kind: Any = pl.String) -> pl.Series:
        return pl.Series([getattr(one, name) for one in events], dtype=kind)

    sensors, added = pl.Series([list(one.sensors) for one in events], dtype=pl.List(pl.String)), {}
    if style.typed:
        clues = [[asdict(item) for item in one.evidence] for one in events]
        evidence, added = pl.Series(clues, dtype=pl.List(CLUE)), {"remark": column("remark")}
    else:
        sentences = [[evidence_text(one.evidence, schema.units), one.remark] for one in events]
        evidence = pl.Series(["; ".join(filter(None, parts)) for parts in sentences], dtype=pl.String)
    columns = {
        "run": column("run"),
        **{name: style.times([getattr(one, name) for one in events]) for name in ("onset", "raised", "cleared")},
        "state": column("state"),
        "fault": column("fault"),
        "sensors": sensors if style.typed else sensors.list.join("|"),
        "confidence": column("confidence", pl.Float64),
        "evidence": evidence,
        "id": column("id", pl.Int64),
        "severity": column("severity"),
    }
    return pl.DataFrame(columns | added)


def notices_table(notices: Iterable[Notice], schema: Schema, style: Style) -> pl.DataFrame:
    """One row for each lasting change. Rates, and the times to a level, are in `time_unit`."""
    notices, (unit, length) = list(notices), rate_unit(style.clock)

    def figures(values: Iterable[float | None], factor: float = 1.0) -> pl.Series:
        known = [value if value is not None and math.isfinite(value) else None for value in values]
        return (pl.Series(known, dtype=pl.Float64) * factor).round_sig_figs(DIGITS + 1)

    def waits(level: str, *names: str) -> dict[str, pl.Series]:
        found = [one.time_to(getattr(one, level)) for one in notices]
        return {name: figures((wait and wait[at] for wait in found), 1 / length) for at, name in enumerate(names)}

    columns = {
        "run": pl.Series([one.run for one in notices], dtype=pl.String),
        "channel": pl.Series([one.channel for one in notices], dtype=pl.String),
        "since": style.times([one.since for one in notices]),
        "ended": style.times([None if one.stands else one.until for one in notices]),
        "size": figures(one.size for one in notices),
        "limit": figures(math.copysign(one.limit, one.size) for one in notices),
        "unit": pl.Series([unit_of(one, schema) for one in notices], dtype=pl.String),
        "rate": figures((one.rate for one in notices), length),
        "rate_spread": figures((one.rate_spread for one in notices), length),
        **waits("limit", "time_to_limit", "soonest", "latest"),
        "time_unit": pl.Series([unit] * len(notices), dtype=pl.String),
        "kind": pl.Series([one.kind for one in notices], dtype=pl.String),
        "in_alarm": pl.Series([one.alarmed for one in notices], dtype=pl.Boolean),
        "urgent": figures(math.copysign(one.urgent, one.size) for one in notices),
        **waits("urgent", "time_to_urgent", "urgent_soonest", "urgent_latest"),
    }
    return pl.DataFrame(columns)


def unit_of(notice: Notice, schema: Schema) -> str:
    return "share of the response" if notice.kind == "response" else schema.units.get(notice.channel, "")


def expected_table(run: Run, verdicts: Verdicts, style: Style) -> pl.DataFrame:
    """One row for each sample and channel."""
    cells = {"reading": run.values, "expected": verdicts.expected, "spread": verdicts.spread, "share": verdicts.share}
    names = pl.repeat(run.name, len(run), dtype=pl.String, eager=True)
    return _long(names, style.times(run.time), run.channels, cells).with_columns(
        pl.col("expected").round_sig_figs(FIGURES),
        pl.col("spread").round_sig_figs(DIGITS),
        pl.col("share").round(DIGITS),
    )


def ageing_table(aged: Aged, schema: Schema, style: Style) -> pl.DataFrame:
    """One row for each block of rows and sensor."""
    figures = {"offset": aged.offset, "ageing": aged.size, "response": aged.response}
    table = _long(aged.names, style.times(aged.time), schema.channels, figures)
    return table.filter(~pl.col("channel").is_in(schema.inputs)).with_columns(pl.col("offset").round_sig_figs(4))


def repaired_table(piece: Repaired, style: Style) -> pl.DataFrame:
    """The readings, with estimates for those that are missing or have surely failed."""
    run = piece.run
    channels = [pl.Series(name, run.values[:, j], nan_to_null=True) for j, name in enumerate(run.channels)]
    for j, column in enumerate(channels):
        if words := run.states.get(column.name):
            codes = column.zip_with(column == len(words), column.round().clip(0, len(words) - 1))
            channels[j] = pl.Series(column.name, [*words, UNKNOWN_STATE]).gather(codes.cast(pl.UInt32))
    spreads = pl.Series(piece.spread[piece.estimated], dtype=pl.Float64).round_sig_figs(DIGITS)
    ours = {
        "run": piece.names,
        "time": style.times(run.time),
        "repaired": style.names(piece.estimated, run.channels),
        "uncertainty": style.lists(piece.estimated, spreads),
    }
    added = [column.alias(_unused(name, run.channels)) for name, column in ours.items()]
    return pl.DataFrame([*added[:2], *channels, *added[2:]])


def _long(runs: pl.Series, times: pl.Series, channels: tuple[str, ...], cells: dict[str, Array]) -> pl.DataFrame:
    """Arrays of (times, channels), a cell to a row."""
    row, channel = np.divmod(np.arange(len(times) * len(channels)), len(channels))
    keys = {
        "run": runs.gather(row),
        "time": times.gather(row),
        "channel": pl.Series(channels, dtype=pl.String).gather(channel),
    }
    return pl.DataFrame(keys | {name: cell.astype(float).ravel() for name, cell in cells.items()}, nan_to_null=True)


def _unused(name: str, taken: tuple[str, ...]) -> str:
    return _unused(f"{name}_", taken) if name in taken else name
