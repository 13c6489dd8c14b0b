"""Intervals as the plain data that static/draw.js takes."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from offnormal.core.run import Array, Clock, Schema
from offnormal.core.verdict import Event
from offnormal.report.lanes import gaps
from offnormal.report.log import MARGIN, Detail, RunLog
from offnormal.report.thinning import Intervals, thin
from offnormal.report.words import diagnoses, local, time_unit

Chart = dict[str, Any]
BULK = 0.02  # of the values, at either end, may lie far enough out to be left off an axis


def axis(clock: Clock, time: float) -> Chart:
    """A chart keeps the offset that holds at `time`, so that it never runs backwards when the clocks change."""
    if clock.kind == "numeric" and time_unit(clock):
        return {"kind": clock.kind, "label": f"time ({time_unit(clock)})", "unit": time_unit(clock)}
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
        low, high, lower, upper, _, _, repaired = (values[:, column] for values in intervals[5:])
        name, places = schema.channels[channel], decimals(low, upper - lower)
        told = [one.measured for one in event.evidence if one.channel == name and abs(one.measured) < 1e9]
        charts.append(
            {
                **shared,
                "name": name,
                "unit": schema.units.get(name),
                "words": schema.states.get(name),
                **_extremes("measured", low, high, holes, places),
                "lower": _series(lower, holes, places),
                "upper": _series(upper, holes, places),
                "failed": np.insert((repaired > 0).astype(int), holes, 0).tolist() if repaired.any() else None,
                "extent": extent(np.r_[low, high], [*told, *(extent(np.r_[lower, upper]) or [])]),
            }
        )
    return charts


def onset_view(log: RunLog, event: Event) -> Chart:
    margin = MARGIN * log.period / 2
    span = [max(event.onset - margin, log.first), min(event.raised + margin, log.last + log.period)]
    return {"clock": axis(log.clock, event.onset), "range": span}


def extent(values: Array, shown: Sequence[float] = ()) -> list[float] | None:
    """The range of an axis: it holds `shown`, and `values` but for zeros, and strays far from the rest."""
    values = values[np.isfinite(values) & (values != 0)]
    if not len(values):
        return None
    low, high = np.quantile(values, [BULK, 1 - BULK])
    near = np.r_[values[(values >= low - (high - low)) & (values <= high + (high - low))], low, high, shown]
    margin = 0.06 * np.ptp(near)
    return [float(near.min() - margin), float(near.max() + margin)] if 0 < margin < 1e38 else None


def _whole(log: RunLog) -> Chart:
    return {"clock": axis(log.clock, log.first), "range": [log.first, log.last + log.period]}


def decimals(readings: Array, band: Array) -> int:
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
    return series(np.insert(values.astype(float), holes, np.nan), decimals)


def series(values: Array, decimals: int) -> list[float | None]:
    # An infinite reading or score is a spike like any other, which JSON cannot spell.
    values = np.clip(values, -1e38, 1e38).round(decimals)
    cells, whole = values.astype(object), (values == values.round()) & (np.abs(values) < 1e15)
    cells[whole], cells[np.isnan(values)] = values[whole].astype(np.int64), None
    return list(cells.tolist())
