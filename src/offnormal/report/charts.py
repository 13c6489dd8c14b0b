"""Intervals as the plain data that static/draw.js takes."""

import math
from typing import Any

import numpy as np

from offnormal.core.run import Array, Clock, Schema
from offnormal.core.verdict import Event
from offnormal.report.history import Intervals, thin
from offnormal.report.lanes import gaps
from offnormal.report.log import MARGIN, Detail, RunLog
from offnormal.report.words import diagnoses, local, time_unit

Chart = dict[str, Any]


def axis(clock: Clock, time: float) -> Chart:
    """A chart keeps the offset that holds at `time`, so that it never runs backwards when the clocks change."""
    if clock.kind == "numeric" and time_unit(clock):
        return {"kind": clock.kind, "label": f"time ({time_unit(clock)})"}
    if clock.kind != "dated" or clock.zone is None:
        return {"kind": clock.kind}
    date = local(time, clock)
    offset = date.utcoffset()
    label = f"UTC{date.isoformat()[19:]}" if offset else "UTC"
    return {"kind": "dated", "offset": offset.total_seconds() if offset else 0, "label": label}


def timeline(log: RunLog) -> Chart:
    events = sorted(log.events.values(), key=log.weight, reverse=True)
    note = {"text": diagnoses(events, 3), "time": events[0].raised} if events else None
    return {**_whole(log), "lanes": log.lanes[:1], "note": note}


def sensor_map(log: RunLog) -> Chart:
    return {**_whole(log), "lanes": log.lanes[1:]}


def score(log: RunLog, most: int) -> Chart:
    intervals = thin(log.overview, most, log.period)
    holes = gaps(intervals, log.period)
    return {
        **_whole(log),
        "time": _times(intervals, holes, log.period),
        **_extremes("score", intervals.score_low, intervals.score_high, holes, decimals=2),
    }


def trends(log: RunLog, event: Event, detail: Detail, schema: Schema, most: int) -> list[Chart]:
    intervals = detail.thinned(most, log.period)
    holes = gaps(intervals, log.period)
    marks = {"onset": event.onset, "alarm": event.raised, "cleared": event.cleared}
    shared = {
        "clock": axis(log.clock, event.onset),
        "time": _times(intervals, holes, log.period),
        "marks": [{"time": time, "label": label} for label, time in marks.items() if time is not None],
    }
    charts = []
    for column, channel in enumerate(detail.channels):
        low, high, lower, upper, failed, _ = (values[:, column] for values in intervals[5:])
        name, decimals = schema.channels[channel], _decimals(low, upper - lower)
        charts.append(
            {
                **shared,
                "name": name,
                "unit": schema.units.get(name),
                "words": schema.states.get(name),
                **_extremes("measured", low, high, holes, decimals),
                "lower": _series(lower, holes, decimals),
                "upper": _series(upper, holes, decimals),
                "failed": np.insert((failed > 0).astype(int), holes, 0).tolist() if failed.any() else None,
            }
        )
    return charts


def onset_view(log: RunLog, event: Event) -> Chart:
    margin = MARGIN * log.period / 2
    span = [max(event.onset - margin, log.first), min(event.raised + margin, log.last + log.period)]
    return {"clock": axis(log.clock, event.onset), "range": span}


def _whole(log: RunLog) -> Chart:
    return {"clock": axis(log.clock, log.first), "range": [log.first, log.last + log.period]}


def _decimals(readings: Array, band: Array) -> int:
    """Enough to show a hundredth of the band, or of a reading's usual step where that is finer."""
    sizes = [size[np.isfinite(size) & (size > 0)] for size in (band, 10 * np.abs(np.diff(readings)))]
    finest = min((float(np.median(size)) for size in sizes if len(size)), default=1e-4)
    return 2 - math.floor(math.log10(finest))


def _times(intervals: Intervals, holes: Array, period: float) -> list[float | None]:
    time = np.insert((intervals.start + intervals.end) / 2, holes, intervals.end[holes - 1] + period)
    return _series(time, holes[:0], decimals=3 - math.floor(math.log10(period)))


def _extremes(name: str, low: Array, high: Array, holes: Array, decimals: int) -> Chart:
    peak = None if np.array_equal(low, high, equal_nan=True) else _series(high, holes, decimals)
    return {name: _series(low, holes, decimals), "peak": peak}


def _series(values: Array, holes: Array, decimals: int) -> list[float | None]:
    # An infinite reading or score is a spike like any other, which JSON cannot spell.
    values = np.insert(np.clip(values.astype(float), -1e38, 1e38), holes, np.nan).round(decimals)
    return [None if math.isnan(v) else int(v) if v.is_integer() and abs(v) < 1e15 else v for v in values.tolist()]
