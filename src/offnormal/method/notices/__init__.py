"""Slow change: which channels stand off their expected value, and how fast that grows.

Each channel's residual is averaged into *points*. The last few points are kept at each of several time scales, where a
point is the mean of two from the scale below. So a drift of hours and one of months each fill the points of some scale.

A channel's size is the median of its newest points, and it has a notice while that is large, or grows.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from offnormal.core.run import Array
from offnormal.core.verdict import Notice
from offnormal.method.kernel import kernel, shrink, subroutine
from offnormal.method.notices.growth import growth_of, with_growth
from offnormal.method.parts import part
from offnormal.method.predict.signals import Signals
from offnormal.method.records import rows_of

RESIDUAL, DRIVERS = VIEWS = range(2)  # a bearing and its oil that drift together show only given the drivers
NOTICE = np.dtype([("channel", int), *((name, float) for name in ("since", "until", "size", "limit"))])
DRIFT = np.dtype(
    [
        ("offset", float),  # the slow mean of the reading less its expected value
        ("error", float),  # and that of the size of this
        ("sizes", float, len(VIEWS)),  # the median of its newest points
        ("sums", float, len(VIEWS)),  # of the rows of the next point
        ("readings", int),  # among those rows
        ("quiet", int),  # rows since it was in alarm, or the process was upset
        ("alarmed", bool),
        ("followed", bool),  # it is off by more than a trifle
        ("misled", bool),  # which another channel may have caused
        ("noticed", bool),  # it has been far off without an alarm, so it is a notice whether it grows or not
    ],
    align=True,
)
PROGRESS = np.dtype([("rows", int), ("times", float), ("time", float), ("mode", int)])  # `times` is a sum, as `sums`


class NoticeMemory(NamedTuple):
    """Sizes are in the channels' units. The points of a scale lie in a ring, where the newest replaces the oldest."""

    drifts: Array  # (channels,) DRIFT
    notices: Array  # (channels,) NOTICE, with the largest size that each has had
    progress: Array  # (1,) PROGRESS
    made: Array  # (scales,) the points so far
    times: Array  # (scales, points)
    points: Array  # (scales, points, views, channels)


@part("notices")
@dataclass(frozen=True)
class Notices:
    time_constant: float  # rows
    unit: Array  # (modes, channels) a standard deviation, in the channel's unit
    warning: Array  # (views, modes, channels) the lasting change that alarms, in that unit
    urgent: Array  # the same shape: the change that is urgent
    influence: Array  # (channels, channels) how far each one's residual moves when the column's is off by 1, in units
    spread: Array  # (channels,) of the residual, in the channel's unit
    direction: Array
    point: float = 0.5  # time constants in a point of the finest scale; a whole one where that is a cycle
    scales: int = 13  # the coarsest then reaches back a quarter of a million rows or more
    points: int = 8  # of each scale
    recent: int = 5  # points, whose median is a channel's size: a brief excursion does not move it
    trifle: float = 0.2  # of the warning level. A channel is followed from here, until it is under half of this
    steady: float = 0.4  # of that level: about as far as a healthy history goes. Less is a notice only while it grows
    sure: float = 4.0  # standard errors in a slope that counts. It takes many, as the surest of all scales is chosen
    ageing: float = 8.0  # time constants in the slow mean that is a channel's offset

    def start(self) -> NoticeMemory:
        channels, rings = len(self.spread), (self.scales, self.points)
        records = np.zeros(channels, DRIFT), np.zeros(channels, NOTICE), np.zeros(1, PROGRESS)
        return NoticeMemory(
            *records, np.zeros(self.scales, int), np.zeros(rings), np.zeros((*rings, len(VIEWS), channels))
        )

    def step(
        self, memory: NoticeMemory, time: Array, signals: Signals, expected: Array, upset: Array, raised: Array
    ) -> tuple[Array, Array]:
        """The notices that end in these rows; and (2, rows, channels) each channel's offset and error."""
        seen = (*signals.residual, *signals.drivers, signals.mode)
        ended = _follow(*self._constants, *memory, time, *seen, upset, raised)  # type: ignore[arg-type, call-arg]
        span = self.ageing * self.time_constant
        return ended, _offsets(span, memory.drifts, signals.raw, expected, signals.hidden, upset, raised)

    def ended(self, records: Array, run: str, channels: Sequence[str]) -> list[Notice]:
        """From what `step` gave."""
        return [
            Notice(run, channels[j], since, until, size, np.nan, np.nan, limit, stands=False)
            for j, since, until, size, limit in records.tolist()
        ]

    def standing(self, memory: NoticeMemory, run: str, channels: Sequence[str], failed: Sequence[str]) -> list[Notice]:
        """A channel in alarm has one while it grows. That is the outlook of its event.

        A sensor that has surely `failed` has no outlook, since its level means nothing.
        """
        drifts, (_, _, now, mode) = memory.drifts, memory.progress.item()
        followed = np.flatnonzero(drifts["noticed"] | (drifts["followed"] & ~drifts["misled"]))
        if not len(followed):
            return []
        full = np.flatnonzero(memory.made >= self.points)[:, None]
        in_order = full, (memory.made[full] + np.arange(self.points)) % self.points
        times, points = memory.times[in_order], memory.points[in_order][..., followed].transpose(3, 2, 0, 1)
        growth = growth_of(times, np.sign(drifts["sizes"][followed])[..., None, None] * points, self.sure)
        # The median lags behind the last row. That is counted in points, since a unit does not wear while it stands.
        behind = self.recent / 2 + memory.progress["rows"].item() / self._rows
        lag = behind * float(np.median(np.diff(times[0]))) if len(times) else 0.0

        def described(place: int, j: int, view: int) -> Notice:
            size, limit = drifts["sizes"].item(j, view), self.warning.item(view, mode, j)
            notice = Notice(
                *(run, channels[j], memory.notices["since"].item(j), now, size, np.nan, np.nan, limit),
                stands=True,
                urgent=self.urgent.item(view, mode, j),
                alarmed=drifts["alarmed"].item(j),
            )
            if _share(size, limit, self.direction[j]) <= self.trifle or channels[j] in failed:
                return notice
            return with_growth(notice, rows_of(growth, (place, view)), lag)

        notices = []
        for place, j in enumerate(followed.tolist()):
            notice = _nearest([described(place, j, view) for view in VIEWS], self.direction[j])
            if drifts["noticed"][j] or notice.growing:
                notices.append(notice)
        return notices

    @cached_property
    def _constants(self) -> tuple[object, ...]:
        arrays = self.unit, self.warning, self.influence, self.spread, self.direction
        return self._rows, self.recent, self.trifle, self.steady, *arrays

    @property
    def _rows(self) -> int:
        return round(self.point * self.time_constant)


def _nearest(views: Sequence[Notice], direction: float) -> Notice:
    """Of a channel's views, the one that alarms first or, if neither grows, that is nearer its limit."""

    def nearness(notice: Notice) -> tuple[float, float]:
        wait = notice.time_to(notice.limit)
        return wait.likely if wait else np.inf, -_share(notice.size, notice.limit, direction)

    return min(views, key=nearness)


@subroutine
def _share(size: float, limit: float, direction: float) -> float:
    """Of its limit. A change in the direction that does not matter counts as less than none."""
    return (size * direction if direction else abs(size)) / limit


@subroutine
def _median(points: Array, newest: int, view: int, j: int, ordered: Array) -> float:
    """That of a channel's newest points, as many as `ordered` holds. They are sorted into it by insertion."""
    for k in range(len(ordered)):
        value = points[0, newest - k, view, j]
        for i in range(k):
            ordered[i], value = min(ordered[i], value), max(ordered[i], value)
        ordered[k] = value
    return ordered[(len(ordered) - 1) // 2]


@subroutine
def _add_point(drifts: Array, time: float, made: Array, times: Array, points: Array) -> None:
    """A channel without readings repeats its last point. Every second point of a scale makes one of the next."""
    ring = times.shape[1]
    at = made[0] % ring
    times[0, at] = time
    for j in range(len(drifts)):
        drift = drifts[j]
        for view in range(points.shape[2]):
            points[0, at, view, j] = drift.sums[view] / drift.readings if drift.readings else points[0, at - 1, view, j]
            drift.sums[view] = 0.0
        drift.readings = 0
    made[0] += 1
    for scale in range(1, len(made)):
        if made[scale - 1] % 2:
            break
        below, at = at, made[scale] % ring
        times[scale, at] = (times[scale - 1, below] + times[scale - 1, below - 1]) / 2
        for view in range(points.shape[2]):
            for j in range(len(drifts)):
                pair = points[scale - 1, below, view, j] + points[scale - 1, below - 1, view, j]
                points[scale, at, view, j] = pair / 2
        made[scale] += 1


@subroutine
def _misled(j: int, view: int, drifts: Array, shares: Array, trifle: float, influence: Array, spread: Array) -> bool:
    """Whether a clearer drift of another channel gives this one half of its own. A driver moves all that it drives."""
    for i in range(len(spread)):
        if i == j or shares[RESIDUAL, i] <= trifle:
            continue
        if view == DRIVERS and shares[RESIDUAL, i] > shares[DRIVERS, j]:
            return True
        own, other = drifts[j].sizes[RESIDUAL], drifts[i].sizes[RESIDUAL]
        if view == RESIDUAL and abs(other) / spread[i] > abs(own) / spread[j] and 2 * other * influence[j, i] / own > 1:
            return True
    return False


@kernel
def _follow(
    rows: int,
    recent: int,
    trifle: float,
    steady: float,
    unit: Array,
    warning: Array,
    influence: Array,
    spread: Array,
    direction: Array,
    drifts: Array,
    notices: Array,
    progress: Array,
    made: Array,
    times: Array,
    points: Array,
    time: Array,
    residual: Array,
    residual_tolerance: Array,
    from_drivers: Array,
    drivers_tolerance: Array,
    mode: Array,
    upset: Array,
    raised: Array,
) -> Array:
    """Sum rows into points. With each new point, see which notices begin and end."""
    ended, count, now = np.empty(len(drifts) * (1 + len(time) // rows), NOTICE), 0, progress[0]
    shares, ordered = np.empty(points.shape[2:]), np.empty(recent)
    for t in range(len(time)):
        now.rows, now.times, now.time, now.mode = now.rows + 1, now.times + time[t], time[t], mode[t]
        units = unit[mode[t]]
        for j in range(len(drifts)):
            drift = drifts[j]
            drift.alarmed, drift.quiet = raised[t, j], 0 if raised[t, j] or upset[t] else drift.quiet + 1
            if np.isfinite(residual[t, j] + from_drivers[t, j]):
                drift.sums[RESIDUAL] += shrink(residual[t, j], residual_tolerance[t, j]) * units[j]
                drift.sums[DRIVERS] += shrink(from_drivers[t, j], drivers_tolerance[t, j]) * units[j]
                drift.readings += 1
        if now.rows < rows:
            continue
        _add_point(drifts, now.times / rows, made, times, points)
        now.rows, now.times, newest = 0, 0.0, (made[0] - 1) % times.shape[1]
        for view in range(len(shares)):
            for j in range(len(drifts)):
                drifts[j].sizes[view] = size = _median(points, newest, view, j, ordered)
                shares[view, j] = _share(size, warning[view, mode[t], j], direction[j])
        for j in range(len(drifts)):
            drift, notice = drifts[j], notices[j]
            view, calm = DRIVERS if shares[DRIVERS, j] > shares[RESIDUAL, j] else RESIDUAL, drift.quiet >= recent * rows
            if drift.followed and shares[view, j] < trifle / 2:
                if drift.noticed:
                    ended[count], count = notice, count + 1
                drift.followed = drift.noticed = False
            elif not drift.followed and shares[view, j] > trifle:
                drift.followed, notice.channel, notice["size"] = True, j, 0.0
                notice.since = times[0, newest - recent // 2]  # the oldest point that can have moved the median
            if drift.followed:
                changed = drift.alarmed and view == DRIVERS  # in earnest, whatever else has
                drift.misled = not changed and _misled(j, view, drifts, shares, trifle, influence, spread)
                far = shares[view, j] > steady or abs(drift.sizes[RESIDUAL]) > 3 * spread[j]  # or outside its band
                drift.noticed, notice.until = drift.noticed or (calm and far and not drift.misled), time[t]
                if calm and abs(drift.sizes[view]) > abs(notice["size"]):
                    notice["size"], notice.limit = drift.sizes[view], warning[view, mode[t], j]
    return ended[:count]


@kernel
def _offsets(
    span: float, drifts: Array, raw: Array, expected: Array, hidden: Array, upset: Array, raised: Array
) -> Array:
    """How far each sensor has aged, before each row. What a fault does to it is no ageing.

    The mean starts from 0, so that the rows before the alarm of a sensor that was dead from the start count for little.
    """
    offsets = np.empty((2, *raw.shape), np.float32)
    for t in range(len(raw)):
        for j in range(len(drifts)):
            drift, miss = drifts[j], raw[t, j] - expected[t, j]
            offsets[0, t, j], offsets[1, t, j] = drift.offset, drift.error
            if np.isfinite(miss) and not (upset[t] or raised[t, j] or hidden[t, j]):
                drift.offset += (miss - drift.offset) / span
                drift.error += (abs(miss) - drift.error) / span
    return offsets
