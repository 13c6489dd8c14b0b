"""The long view: each channel's residual over months, and its reading against the load. Running rows only."""

from collections import defaultdict
from itertools import pairwise
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from offnormal.core.run import Array, Clock, Schema
from offnormal.core.verdict import State, Verdicts
from offnormal.method.notices import RESIDUAL
from offnormal.reader.time.clock import read_time
from offnormal.report import charts
from offnormal.report.charts import Chart
from offnormal.report.log import RunLog

if TYPE_CHECKING:
    from offnormal.method.diagnoser import Diagnoser

KEEP = 4000  # rows: the sample holds between this and twice as many
FEWEST = 1000  # running rows, for a long view to say more than the events do
CHANNELS, BINS, DOTS = 24, 160, 1000  # that are drawn: in all, in a trend, and against the load
NOTICES, NAMED = 40, 6  # the longest notices that a trend marks, and the most runs that it names
GOLDEN = (5**0.5 - 1) / 2  # its multiples spread evenly, and keep step with no daily cycle


class RunningRows(NamedTuple):
    """Running rows. The last three are (rows, channels), and NaN where a sensor had surely failed."""

    priority: Array  # from 0 to 1: the lowest are kept
    run: Array  # its place among the runs
    time: Array
    reading: Array
    residual: Array
    evidence: Array

    def take(self, which: Array) -> "RunningRows":
        return RunningRows(*(column[which] for column in self))


class Course:
    """An even sample of the running rows, of bounded size, and the same for any chunks."""

    def __init__(self) -> None:
        self._parts: list[RunningRows] = []
        self._seen, self._held, self._share = 0, 0, 1.0

    def add(self, run: int, values: Array, verdicts: Verdicts) -> None:
        running = np.flatnonzero(verdicts.state < State.WARMING_UP)
        priorities = (self._seen + np.arange(len(running))) * GOLDEN % 1
        while self._held + np.count_nonzero(priorities < self._share) > 2 * KEEP:
            self._share /= 2
            self._parts = [part.take(part.priority < self._share) for part in self._parts]
            self._held = sum(len(part.priority) for part in self._parts)
        rows, priorities = running[priorities < self._share], priorities[priorities < self._share]
        reading = np.where(verdicts.repairable[rows] | np.isinf(values[rows]), np.nan, values[rows])
        residual = reading - verdicts.expected[rows]
        evidence = np.where(np.isnan(reading), np.nan, verdicts.evidence[rows])
        self._parts.append(
            RunningRows(priorities, np.full(len(rows), run), verdicts.time[rows], reading, residual, evidence)
        )
        self._seen, self._held = self._seen + len(running), self._held + len(rows)

    def views(self, model: "Diagnoser", logs: list[RunLog]) -> list[dict[str, Any]]:
        """The charts of the channels that are farthest off."""
        if self._seen < FEWEST:
            return []
        schema, whole, (shared, scale, shift) = model.schema, self._whole(), _axis(model, logs)
        whole = whole._replace(time=whole.time * scale[whole.run] + shift[whole.run])
        sample, spans = whole.take(np.argsort(whole.time)), defaultdict(list)
        for at, log in enumerate(logs):
            for notice in log.notices.values():
                spans[notice.channel].append([time * scale[at] + shift[at] for time in (notice.since, notice.until)])
        total_evidence = np.nansum(np.minimum(sample.evidence, 2) ** 2, axis=0)
        drawable = np.isfinite(sample.residual).sum(axis=0) >= BINS
        drawable &= [name not in schema.inputs and name not in schema.states for name in schema.channels]
        views, loads = [], _loads(sample.reading, schema)
        for j in [j for j in np.argsort(-total_evidence, kind="stable") if drawable[j]][:CHANNELS]:
            name, limit = schema.channels[j], model.notices.warning.item(RESIDUAL, 0, j)
            named = {"name": name, "unit": schema.units.get(name)}
            trend = shared | named | _trend(sample.time, sample.residual[:, j], limit if limit < np.inf else None)
            trend["notices"] = sorted(spans[name], key=lambda span: span[0] - span[1])[:NOTICES]
            load = shared | named | _against_load(sample, j, loads[j], schema) if loads[j] >= 0 else None
            views.append({"name": name, "notices": len(spans[name]), "residual": trend, "load": load})
        return views

    def sample(self) -> RunningRows | None:
        """None if there are too few rows for a long view."""
        return self._whole() if self._seen >= FEWEST else None

    def readings(self, channels: int) -> Array:
        """(rows, channels) in such an order that any first rows are an even sample too."""
        if not self._parts:
            return np.empty((0, channels))
        whole = self._whole()
        return whole.reading[np.argsort(whole.priority)]

    def _whole(self) -> RunningRows:
        return RunningRows(*map(np.concatenate, zip(*self._parts, strict=True)))


def _axis(model: "Diagnoser", logs: list[RunLog]) -> tuple[Chart, Array, Array]:
    """One line of time, and the scale and shift that put each run on it. Runs that overlap are laid end to end."""
    ordered = sorted(logs, key=lambda log: log.first)
    if all(one.last < other.first and one.clock.kind == other.clock.kind for one, other in pairwise(ordered)):
        clock, first, last = ordered[0].clock, ordered[0].first, ordered[-1].last
        axis = {
            "clock": charts.axis(clock, first),
            "range": [first, last],
            "marks": _services(model, clock, first, last),
        }
        return axis, np.ones(len(logs)), np.zeros(len(logs))
    firsts, lasts, periods = np.array([(log.first, log.last, log.period) for log in logs]).T
    if len({(log.clock.kind, log.clock.seconds) for log in logs}) == 1 and logs[0].clock.kind == "numeric":
        laid, scale = {"label": "time"} | charts.axis(logs[0].clock, 0), np.ones(len(logs))
    else:
        laid, scale = {"kind": "rows", "label": "row"}, 1 / periods
    starts = np.r_[0, np.cumsum((lasts - firsts + periods) * scale)]
    marks = [{"time": at, "label": log.title} for log, at in zip(logs, starts, strict=False) if len(logs) <= NAMED]
    laid["label"] += ", with the runs end to end"
    return {"clock": laid, "range": [0, starts[-1]], "marks": marks}, scale, starts[:-1] - firsts * scale


def _services(model: "Diagnoser", clock: Clock, first: float, last: float) -> list[Chart]:
    """Where the rows begin that `accept` was given."""
    starts = [(read_time(one.period.start, clock), one.serviced) for one in model.summary.accepted]
    return [
        {"time": time, "label": "serviced" if serviced else "accepted"}
        for time, serviced in starts
        if time is not None and first <= time <= last
    ]


def _trend(time: Array, residual: Array, limit: float | None) -> Chart:
    """The median and the middle 80% in equal stretches of time. One without rows breaks the line."""
    known = np.isfinite(residual)
    edges = np.linspace(time[0], time[-1], BINS + 1)
    bins = np.searchsorted(edges[1:-1], time[known], "right")
    counts, ranked = np.bincount(bins, minlength=BINS), residual[known][np.lexsort((residual[known], bins))]
    ranks = counts.cumsum() - counts + np.outer([0.1, 0.5, 0.9], counts - 1)
    lower, median, upper = np.where(counts, np.interp(ranks, np.arange(len(ranked)), ranked), np.nan)
    decimals = charts.decimals(median, upper - lower)
    lines = {"lower": lower, "median": median, "upper": upper}
    return {
        "time": ((edges[:-1] + edges[1:]) / 2).round(3).tolist(),
        **{name: charts.series(line, decimals) for name, line in lines.items()},
        "limit": limit,
        "extent": charts.extent(residual, [0, limit or 0, -(limit or 0)]),
    }


def _loads(reading: Array, schema: Schema) -> Array:
    """For each channel, the input that it follows most closely or, failing that, the other channel; or -1."""
    varied = np.array([len(np.unique(column)) > 10 for column in reading.T])
    known = np.isfinite(reading)
    ranks = np.where(known, reading.argsort(axis=0).argsort(axis=0) - known.sum(axis=0) / 2, 0)  # no stray counts
    ranks /= np.linalg.norm(ranks, axis=0) + 1
    correlation = (np.abs(ranks.T @ ranks) + np.isin(schema.channels, schema.inputs)) * varied
    np.fill_diagonal(correlation, 0)
    return np.where(correlation.any(axis=1), correlation.argmax(axis=1), -1)


def _against_load(sample: RunningRows, j: int, k: int, schema: Schema) -> Chart:
    rows = sample.take(np.isfinite(sample.reading[:, j] + sample.reading[:, k]))
    rows = rows.take(np.argsort(rows.priority)[:DOTS][::-1])  # in no order of time, so that no season hides another
    x, y = rows.reading[:, k], rows.reading[:, j]
    return {
        "load": {"name": schema.channels[k], "unit": schema.units.get(schema.channels[k])},
        "time": rows.time.round(3).tolist(),
        **{name: charts.series(one, charts.decimals(one, one[:0]) + 1) for name, one in (("x", x), ("y", y))},
        "extents": [charts.extent(x), charts.extent(y)],
    }
