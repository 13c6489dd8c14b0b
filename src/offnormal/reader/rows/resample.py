"""Readings to rows: the one rule for files and for live samples.

A source sends its tags in *scans*: all at once, or one after another within a period. A scan makes a row when the tags
that usually come have come, or else when the next scan begins. The row has the time of the scan's last reading, and
each channel's latest reading, so nothing is taken from a later sample. Any cutting of the readings gives the same rows.
"""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from itertools import repeat
from typing import Any, NamedTuple

import numpy as np

from offnormal.core.run import GAP, Array, Schema

SAME = 4 / 3  # two periods within this ratio count as one
ALWAYS_MOVING = 1.5  # a channel whose healthy readings lasted fewer rows than this, on average, is never repeated
_STEPS = 8  # between scans, from which the source's rate is judged
_LONGEST_REST = 1000  # periods without a change that are filled with rows
_CONSTANT = 1e9  # the quiet rows of a channel that never moved

Carry = dict[str, Any]  # what one file's resampler leaves to that of the next, as JSON


class Resampled(NamedTuple):
    time: Array  # (rows,)
    values: Array  # (rows, channels)


def quiet_rows(channels: Sequence[str], values: Array) -> dict[str, float]:
    """For a model's schema: the rows that each channel stays the same for, on average. 1 where it always moves."""
    steps = np.abs(np.diff(values, axis=0))
    moved, stayed = (steps > 0).sum(axis=0), (steps == 0).sum(axis=0)
    quiet = np.where(moved, 1 + stayed / np.maximum(moved, 1), _CONSTANT)
    return dict(zip(channels, quiet.round(6).tolist(), strict=True))


def holds(schema: Schema, given: float | None = None) -> Array:
    """How long a reading of each of a model's channels stands. Repeats that it never saw would look like a fault."""
    if given is not None:
        return np.full(len(schema.channels), given)
    quiet = np.array([math.inf if one in schema.states else schema.quiet.get(one, 1.0) for one in schema.channels])
    return np.where(quiet < ALWAYS_MOVING, 0.0, GAP * quiet * schema.period)


@dataclass
class _Scan:
    """The latest scan, and what is usual for the source. A set of channels is an integer with a bit for each."""

    start: float = -math.inf
    newest: float = -math.inf
    heard: int = 0
    waiting: bool = False  # it is to make a row, and has not yet
    due: float = -math.inf  # the time of the next row
    past: list[int] = field(default_factory=lambda: [-1, -1, -1])  # what was heard in the three scans before
    awaited: int = -1  # in at least two of those
    known: int = 0  # in any scan so far
    opener: int = 0  # a channel with which this scan began, and
    leader: int = 0  # with which the last full one did
    steps: list[float] = field(default_factory=list)
    skipped: bool = False  # it makes no row
    missed: int = 0  # the channels whose latest reading came too late for its own row, and waits for the next


class Resampler:
    """One asset. `hold` is how long each channel's reading stands; one of less than a period goes into one row.

    The last channels may be `labels`, which go into rows but make none.
    """

    def __init__(self, period: float, hold: Array, labels: int = 0) -> None:
        self.period, self.hold, self._all = period, hold, (1 << len(hold) - labels) - 1
        self._bits = np.array([1 << j & self._all for j in range(len(hold))], np.uint64 if len(hold) <= 64 else object)
        self._once, self._held = hold < period, np.flatnonzero(hold >= period)
        self._oldest = np.maximum(hold, SAME * period)
        self.values, self.times = np.full(len(hold), np.nan), np.full(len(hold), -np.inf)  # each channel's latest
        self._scan = _Scan()
        self.skipped = 0  # scans that made no row, since they came faster than the period
        self.replaced = 0  # samples that missed their row, and gave way to a newer reading before the next

    @property
    def newest(self) -> float:
        return self._scan.newest

    @property
    def waiting(self) -> bool:
        """Whether a row waits for more tags."""
        return self._scan.waiting

    def add_samples(self, time: Array, values: Array) -> Resampled:
        """Take whole samples in rising time. `values` (samples, channels) has NaN for missing data."""
        if not self._is_whole(time[0]):
            width = values.shape[1]
            return self.add_readings(time.repeat(width), np.arange(values.size) % width, values.ravel())
        lead = self._steady(time)
        _, ends = self._cut(time[lead:].tolist(), repeat(self._all))
        self.values[:], self.times[:] = values[-1], time[-1]
        if ends and lead + ends[-1] == len(time):
            self.times[self._once] = -np.inf
        if lead + len(ends) == len(time):
            return Resampled(time, values)
        chosen = np.r_[:lead, lead - 1 + np.array(ends, int)]
        return Resampled(time[chosen], values[chosen])

    def add_readings(self, time: Array, channel: Array, value: Array) -> Resampled:
        """Take single readings in time order. A channel's own must not fall."""
        edges = np.flatnonzero(np.concatenate([[True], time[1:] > time[:-1], [True]]))[: len(time) + 1]
        times, masks = time[edges[:-1]], np.bitwise_or.reduceat(self._bits[channel], edges[:-1])
        whole = len(times) > 2 * _STEPS and self._is_whole(times[0]) and (masks == self._all).all()
        lead = self._steady(times) if whole else 0
        stamps, ends = self._cut(times[lead:].tolist(), masks[lead:].tolist())
        if not lead and not stamps:
            self.values[channel], self.times[channel] = value, time
            return Resampled(np.empty(0), np.empty((0, len(self.hold))))
        stops = np.concatenate([edges[1 : lead + 1], edges[lead:].take(ends)])
        return self._rows(np.concatenate([times[:lead], stamps]), stops, time, channel, value)

    def flush(self) -> Resampled:
        """The row that waits, without the tags that it waits for."""
        stamps, nothing = np.full(int(self.waiting), self.newest), np.empty(0, int)
        if self.waiting:
            self._scan.waiting, self._scan.missed = False, 0
        return self._rows(stamps, np.zeros(len(stamps), int), nothing, nothing, nothing)

    def rewind(self, time: float) -> None:
        """Forget what came from `time` on."""
        self._scan = _Scan(newest=math.nextafter(time, -math.inf))
        self.values[self.times >= time], self.times[self.times >= time] = np.nan, -np.inf

    def state(self) -> dict[str, Any]:
        """All that it remembers beside `values` and `times`, as plain numbers."""
        return vars(self._scan)

    def restore(self, state: dict[str, Any], values: Array, times: Array) -> None:
        self._scan, self.values[:], self.times[:] = _Scan(**state), values, times

    def leave(self, carry: Carry, names: list[str], portable: Array) -> None:
        """Fill `carry`. Only the readings of the `portable` channels mean the same in another file."""
        times = np.where(portable, self.times, -np.inf)
        values = np.where(portable, self.values, np.nan)
        carry.update(names=names, scan=dict(self.state()), values=values.tolist(), times=times.tolist())

    def take_up(self, carry: Carry, names: list[str]) -> None:
        if carry.get("names") == names:
            self.restore(carry["scan"], carry["values"], carry["times"])

    def _is_whole(self, time: float) -> bool:
        """Whether the last scans had every channel, and ended before a time."""
        scan = self._scan
        return time > scan.newest and not self._all & ~((scan.heard or -1) & scan.past[0] & scan.past[1])

    def _steady(self, time: Array) -> int:
        """The whole samples that need no look: each is a row, and the last few steps leave the same state."""
        if len(time) <= 2 * _STEPS:
            return 0
        steps = np.diff(time, prepend=self._scan.start)
        steady = SAME * min(steps.min(), *self._scan.steps, math.inf) > self.period
        return len(time) - 2 * _STEPS if steady and steps[-_STEPS:].max() <= GAP * self.period else 0

    def _cut(self, times: list[float], masks: Iterable[int]) -> tuple[list[float], list[int]]:
        """Each row's time, and the count of samples that came before it was made."""
        scan, period, half, every = self._scan, self.period, self.period / 2, self._all
        stamps, ends = [], []
        for at, (time, mask) in enumerate(zip(times, masks, strict=False)):
            age, silence, heard = time - scan.start, time - scan.newest, scan.heard
            again = mask & (heard | scan.leader if age > half else heard)
            if silence <= 0 or not mask:
                scan.heard |= mask
            elif age < period and SAME * silence < period and not again:
                scan.heard, scan.newest = heard | mask, time
            else:
                for stamp in self._begin(time, mask):
                    stamps.append(stamp)
                    ends.append(at)
                    scan.missed = 0
            if scan.missed and mask & scan.missed:
                self.replaced, scan.missed = self.replaced + 1, scan.missed & ~mask
            if silence < 0 or not (scan.waiting or scan.skipped):
                scan.missed |= mask
            if scan.waiting and (awaited := scan.awaited & every) & scan.heard == awaited:
                scan.waiting, scan.missed = False, 0
                stamps.append(scan.newest)
                ends.append(at + 1)
        return stamps, ends

    def _begin(self, time: float, mask: int) -> list[float]:
        """End a scan and begin the next. Gives the times of the rows that are then still to be made."""
        scan, period, step = self._scan, self.period, time - self._scan.start
        stamps, partial = [scan.newest] if scan.waiting else [], 0
        if scan.heard:
            scan.known |= scan.heard
            scan.leader = scan.opener if scan.heard == scan.known else scan.leader
            a, b, c = scan.past = [scan.heard, *scan.past[:2]]
            scan.awaited = (a & b | a & c | b & c) or scan.known
            if (partial := scan.known & ~(a & b & c)) and time - scan.due > period / 2:
                stamps += self._rest(time)
        if step <= GAP * period:
            scan.steps = [*scan.steps[1 - _STEPS :], min(step, 1.5 * period)]
        usual = sum(scan.steps) / len(scan.steps) if scan.steps else period
        overdue = time + min(step, usual) / 2 - scan.due  # of a fast source's scans, the nearest to each period counts
        if SAME * (min(step, usual) if partial else usual) > period or overdue == math.inf:
            scan.waiting, scan.due = True, time + period
        else:
            scan.waiting = overdue >= 0
            if scan.waiting:
                scan.due += (overdue // period + 1) * period
            else:
                self.skipped += 1
        scan.skipped = not scan.waiting
        scan.start, scan.newest, scan.heard, scan.opener = time, time, mask, mask & -mask
        return stamps

    def _rest(self, until: float) -> list[float]:
        """Where tags are sent only on a change, a period without one has a row too, while all readings stand."""
        scan, period = self._scan, self.period
        hold = min(hold for j, hold in enumerate(self.hold.tolist()) if scan.known >> j & 1)
        if hold == math.inf or until - scan.newest > min(hold, _LONGEST_REST * period):
            return []
        stamps = scan.due + period * np.arange(math.ceil((until - scan.due) / period - 0.5))
        return list(stamps[stamps > scan.newest].round(6 if period > 1e-4 else 15))

    def _rows(self, stamps: Array, ends: Array, time: Array, channel: Array, value: Array) -> Resampled:
        """Each row has the latest of the readings before its end. Those after the last end are kept for the next."""
        shape = (len(stamps) + 1, len(self.hold))
        values, times = np.full(shape, np.nan), np.full(shape, -np.inf)
        values[0], times[0] = self.values, self.times
        cells = np.arange(0, values.size, shape[1]).repeat(np.diff(ends, prepend=0, append=len(time))) + channel
        values.ravel()[cells], times.ravel()[cells] = value, time
        if len(stamps) and len(held := self._held):
            latest = np.maximum.accumulate((times[:, held] > -np.inf) * np.arange(shape[0])[:, None])
            values[:, held], times[:, held] = values[latest, held], times[latest, held]
        self.values[:], self.times[:] = values[-1], times[-1]
        return Resampled(stamps, np.where(stamps[:, None] - times[:-1] <= self._oldest, values[:-1], np.nan))
