"""What a table's first samples show: its period, and how long each tag's reading stands."""

from dataclasses import dataclass

import numpy as np

from offnormal.core.run import GAP, Array
from offnormal.reader.columns import WORD, Column, grouped
from offnormal.reader.ordering import usual_step
from offnormal.reader.parsed import Parsed

_HABIT = 200  # samples of a tag that show how often it reports
_SPARSE = 0.6  # a column with a smaller share of filled cells may leave them empty to say `as before`


@dataclass(frozen=True)
class Habits:
    period: float
    finest: float  # the short steps of its tags. Those sent only on a change suit any period down to this
    slow: set[Column]  # whose empty cells are no readings
    times: dict[Column, Array]  # of the samples of each column that is not in every row
    switches: set[Column]  # that read only 0 and 1
    samples: int
    distinct: int  # of those, without the repeats of a time

    def patience(self, column: Column, span: float) -> float:
        """How long after a sample the next is overdue: soon if they come on a schedule, late if only on a change."""
        if not len(steps := np.diff(np.unique(self.times.get(column, np.empty(0))[:_HABIT]))):
            return GAP * span / max(column.filled, 1)
        short, long = np.quantile(steps, 0.1, method="lower"), np.quantile(steps, 0.9, method="nearest")
        return float(max(1.5 * long, GAP * (long - short)))


def habits_of(parsed: Parsed, period: float, time: Array, keys: Array, cells: Array) -> Habits:
    """From the period of its lines, and a run's first chunk: times, the columns of its readings, and cells."""
    columns = parsed.columns
    slow, switches = {one for one in parsed.channels if one.filled < _SPARSE * one.cells}, set[Column]()
    if parsed.wide:
        times = {one: time[~np.isnan(cells[:, j])] for j, one in enumerate(columns) if one in slow and one.filled > 2}
        times = {one: own for one, own in times.items() if not usual_step(np.diff(own)) <= 1.5 * period}
        slow, tracks = set(times), list(times.values()) if len(times) == len(parsed.channels) else [time]
    else:
        rows = {columns[j]: own for j, own in grouped(keys, np.arange(len(time))) if columns[j] in parsed.channels}
        times = {one: time[own[~np.isnan(cells[own, 0])] if one in slow else own] for one, own in rows.items()}
        measured = (np.abs(cells[:, 0]) < WORD) & (cells[:, 0] != 0) & (cells[:, 0] != 1)
        switches, tracks = {one for one, own in rows.items() if not measured[own].any()}, list(times.values())
    steps = np.concatenate([np.empty(0), *map(np.diff, tracks)])
    samples, steps, finest = sum(map(len, tracks)), steps[steps > 0], period
    if len(steps) and np.count_nonzero(np.diff(time)) > 1.02 * max(map(len, tracks)):
        sizes, counts = np.unique(steps.round(6), return_counts=True)
        exact = counts.max() >= len(steps) / 4 and sizes[counts.argmax()]
        period, finest = float(exact or f"{usual_step(steps):.2g}"), float(np.quantile(steps, 0.1))
        parsed.note("The tags do not share their times. Each row has their latest values (settings: period, hold).")
    if (distinct := len(steps) + len(tracks)) < samples:
        counted = f" ({samples:,} made {distinct:,})" * (len(time) == len(parsed.numbers()))
        parsed.note(f"Where a time repeats, the last value counts{counted}.")
    if (np.diff(time) > GAP * period).any():
        parsed.note("Gaps in time end every window: the rows after one start afresh.")
    return Habits(period, finest, slow, times, switches, samples, distinct)
