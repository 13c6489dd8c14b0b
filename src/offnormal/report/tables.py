"""Verdicts as the tables that users get: rows.csv, events.csv and repaired.csv."""

import math
from collections.abc import Iterable
from typing import Any

import numpy as np
import polars as pl

from offnormal.core.run import Array, Clock, Run, Schema
from offnormal.core.verdict import STATES, Event, Evidence, Verdicts
from offnormal.reader import format_time

DIGITS = 3
EVENT_COLUMNS = (
    "run",
    "onset",
    "raised",
    "cleared",
    "state",
    "fault",
    "sensors",
    "confidence",
    "evidence",
    "id",
    "severity",
)


def rows_table(run: str, clock: Clock, schema: Schema, verdicts: Verdicts) -> pl.DataFrame:
    """One row for each sample."""
    columns = {
        "run": pl.repeat(run, len(verdicts.time), dtype=pl.String, eager=True),
        "time": format_time(verdicts.time, clock),
        "state": pl.Series(STATES).gather(verdicts.state),
        "fault": pl.Series(verdicts.fault.tolist(), dtype=pl.String),
        "sensors": pl.Series(_named(verdicts.failed, schema.channels), dtype=pl.String),
        "confidence": verdicts.confidence.round(DIGITS),
        "score": verdicts.score.round(DIGITS),
    }
    return pl.DataFrame(columns, nan_to_null=True)


def verdict_records(schema: Schema, verdicts: Verdicts) -> list[dict[str, Any]]:
    """Each row's columns from `state` on."""
    numbers = (verdicts.confidence.round(DIGITS).tolist(), verdicts.score.round(DIGITS).tolist())
    rows = zip(verdicts.state.tolist(), verdicts.fault, _named(verdicts.failed, schema.channels), *numbers, strict=True)
    return [
        {
            "state": STATES[state],
            "fault": fault,
            "sensors": sensors,
            "confidence": confidence,
            "score": None if math.isnan(score) else score,
        }
        for state, fault, sensors, confidence, score in rows
    ]


def events_table(events: Iterable[Event], clock: Clock, schema: Schema) -> pl.DataFrame:
    """One row for each problem. `cleared` is empty while it lasts."""
    events = list(events)
    times = np.array([(one.onset, one.raised, one.raised if one.cleared is None else one.cleared) for one in events])
    spelled = format_time(times.astype(float).ravel(), clock).to_list()
    rows = [
        (
            one.run,
            *spelled[3 * at : 3 * at + 2],
            None if one.cleared is None else spelled[3 * at + 2],
            one.state,
            one.fault,
            "|".join(one.sensors),
            one.confidence,
            "; ".join(filter(None, [*(_spoken(item, schema) for item in one.evidence), one.remark])),
            one.id,
            one.severity,
        )
        for at, one in enumerate(events)
    ]
    types = dict.fromkeys(EVENT_COLUMNS, pl.String) | {"confidence": pl.Float64, "id": pl.Int64}
    return pl.DataFrame(rows, schema=types, orient="row")


def repaired_table(run: Run, verdicts: Verdicts) -> pl.DataFrame:
    """The readings, with estimates for the sensors that have surely failed."""
    values = np.where(verdicts.repairable, verdicts.expected, run.values)
    channels = [pl.Series(name, values[:, j], nan_to_null=True) for j, name in enumerate(run.channels)]
    for j, column in enumerate(channels):
        if words := run.states.get(column.name):
            channels[j] = column.round().replace_strict(dict(enumerate(words)), default=None, return_dtype=pl.String)
    spreads = [""] * len(run)
    for t in np.flatnonzero(verdicts.repairable.any(axis=1)):
        spreads[t] = "|".join(f"{one:.3g}" for one in verdicts.spread[t, verdicts.repairable[t]])
    ours: dict[str, Any] = {
        "run": [run.name] * len(run),
        "time": format_time(run.time, run.clock),
        "repaired": _named(verdicts.repairable, run.channels),
        "uncertainty": spreads,
    }
    added = [pl.Series(_unused(name, run.channels), column, dtype=pl.String) for name, column in ours.items()]
    return pl.DataFrame([*added[:2], *channels, *added[2:]])


def _unused(name: str, taken: tuple[str, ...]) -> str:
    return _unused(f"{name}_", taken) if name in taken else name


def _named(failed: Array, channels: tuple[str, ...]) -> list[str]:
    names = [""] * len(failed)
    for t, j in zip(*(axis.tolist() for axis in failed.nonzero()), strict=True):
        names[t] += f"|{channels[j]}" if names[t] else channels[j]
    return names


def _spoken(item: Evidence, schema: Schema) -> str:
    unit = f" {schema.units[item.channel]}" if schema.units.get(item.channel) else ""
    read = "missing" if math.isnan(item.measured) else f"{item.measured:.5g}{unit}"
    return f"{item.channel}: {read}" + ("" if math.isnan(item.expected) else f", expected {item.expected:.5g}{unit}")
