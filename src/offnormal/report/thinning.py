"""A run's past in bounded memory. Old rows are merged into intervals that keep their extremes."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np

from offnormal.core.run import GAP, Array
from offnormal.core.verdict import State, Verdicts

BAND = 3.0  # the expected band's half width, in standard deviations
KEEP = 1024  # intervals at each level of detail, at least
SHRINK = 4  # from one level to the next


class Intervals(NamedTuple):
    """Consecutive stretches of a run, each of one row or more. From `low` on, arrays are (intervals, channels)."""

    start: Array  # the time of the first row
    end: Array  # and of the last
    score_low: Array
    score_high: Array
    states: Array  # (intervals, states) rows in each
    low: Array  # of the readings
    high: Array
    lower: Array  # of the expected band
    upper: Array
    failed: Array  # rows; like the other counts, bool until rows are merged
    missing: Array  # rows
    repaired: Array  # rows

    def take(self, which: slice | Array) -> "Intervals":
        return Intervals(*(column[which] for column in self))

    def channels(self, which: Sequence[int]) -> "Intervals":
        return Intervals(*self[:5], *(column[:, list(which)] for column in self[5:]))


_MERGES = (np.fmin, np.fmax, np.fmin, np.fmax, np.add, np.fmin, np.fmax, np.fmin, np.fmax, np.add, np.add, np.add)


def single_rows(values: Array, verdicts: Verdicts, rows: slice) -> Intervals:
    time, score, values, expected = verdicts.time[rows], verdicts.score[rows], values[rows], verdicts.expected[rows]
    margin = BAND * verdicts.spread[rows]
    states = verdicts.state[rows, None] == np.arange(len(State))
    counts = verdicts.failed[rows], np.isnan(values), verdicts.repairable[rows]
    if (stopped := verdicts.state[rows] >= State.WARMING_UP).any():  # what a standing unit reads would set the axes
        values = np.where((stopped & np.isnan(score))[:, None], np.nan, values)
    lower, upper = expected - margin, expected + margin
    return Intervals(time, time, score, score, states, values, values, lower, upper, *counts)


def join(parts: Iterable[Intervals]) -> Intervals:
    return Intervals(*map(np.concatenate, zip(*parts, strict=True)))


def thin(intervals: Intervals, most: int, period: float, pins: Sequence[float] = ()) -> Intervals:
    """Merge into about `most` of equal length. None reaches over one of the longest gaps, or a time in `pins`."""
    start, end = intervals.start, intervals.end
    if len(start) <= most:
        return intervals
    lengths = end - start + period
    place = (np.cumsum(lengths) - lengths) // (lengths.sum() / most)
    parted = (np.diff(place) > 0) | (np.diff(np.searchsorted(sorted(pins), start)) > 0)
    steps = start[1:] - end[:-1]
    gaps = np.flatnonzero(steps > GAP * period)
    parted[gaps[np.argsort(-steps[gaps])[: most // 4]]] = True
    firsts = np.flatnonzero(np.r_[True, parted])
    sizes = np.diff(firsts, append=len(start))
    leading = (column.take(firsts, 0) for column in intervals)
    merged = Intervals(*(column.astype(np.int32) if column.dtype == bool else column for column in leading))
    # Whole rows at a time: several times faster than `reduceat`, which walks down each column.
    for member in range(1, sizes.max()):
        larger = slice(None) if member < sizes.min() else np.flatnonzero(sizes > member)
        rows = firsts[larger] + member
        for merge, result, column in zip(_MERGES, merged, intervals, strict=True):
            own = result[larger]
            result[larger] = merge(own, column.take(rows, 0), out=own)
    return merged


class ThinnedRows:
    """The newest rows as they came, and older ones the coarser the older: memory grows with the log of the length.

    Any stretch that ends now can be drawn with some hundreds of intervals, however far back it starts.
    """

    def __init__(self, period: float) -> None:
        self._period = period
        self._levels: defaultdict[int, list[Intervals]] = defaultdict(list)  # the newest is 0; each is in order

    def add(self, rows: Intervals, level: int = 0) -> None:
        parts = self._levels[level]
        parts.append(join([parts.pop(), rows]) if parts and len(parts[-1].start) < KEEP else rows)

    def age(self, pins: Sequence[float]) -> None:
        """Hand what each level has too much of to the next."""
        for level in range(len(self._levels)):
            parts = self._levels[level]
            while len(parts) > 1 and len(parts[1].start) >= KEEP:
                oldest = parts.pop(0)
                self.add(thin(oldest, len(oldest.start) // SHRINK, self._period, pins), level + 1)

    def between(
        self, after: float = -np.inf, until: float = np.inf, channels: Sequence[int] | None = None
    ) -> Intervals:
        parts = [
            held.take(slice(np.searchsorted(held.end, after, "right"), np.searchsorted(held.start, until, "right")))
            for level in reversed(self._levels.values())
            for held in level
        ]
        return join(part if channels is None else part.channels(channels) for part in parts)
