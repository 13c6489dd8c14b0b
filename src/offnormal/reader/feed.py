"""Live samples to rows. They come late, twice or from a wrong clock, so they are put in order for the resampler."""

import json
import math
from bisect import bisect_right
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from itertools import compress, groupby
from operator import attrgetter
from typing import Any, NamedTuple

import numpy as np

from offnormal.core.run import GAP, Array, Schema
from offnormal.reader.cells import may_be_sentinel, nearby_sentinel
from offnormal.reader.rows.resample import SAME, Resampler, holds
from offnormal.reader.samples import Sample
from offnormal.reader.settings import ReadSettings

CAUSES = {
    "late": "samples that came after their row was made",
    "replaced": "samples that missed their row, and whose tag was sent again before the next",
    "fast": "samples between two rows, from a source faster than the model",
    "clock": "rows and samples withdrawn when the source's clock went back",
    "unreadable": "values that are no number and no state",
    "sentinel": "values such as -9999 that stand for missing data",
    "refused": "samples of a message that was refused, whose source cannot be told",
}
LONGEST_LAG = 60  # periods for which rows wait for a gateway that is behind the others
AHEAD = 86_400  # seconds by which a time may lead the machine's clock; more than two time zones differ by
_SKEW = 60  # seconds by which two clocks that are both right may differ
_CONVINCING = 3  # deliveries in a row from the past, which show a clock that was set back
_FEW = 1.5  # periods: times that span less, after a leap or from the past, are not yet believed
_STEADY = 10  # like steps that show a source's rate; one that reports only changes keeps none
_NOT_SET_BACK: tuple[float | None, str] = None, ""
_NO_LEAP = 0.0, -math.inf
_TIME = attrgetter("time")
_RENAMED = {"paced": "step_from", "kept_pace": "was_fast_enough"}  # fields of `_Source`, as 0.2.0 stored them
_MAGIC = b"offnfeed"  # the first release stored bare numbers, of which this is none

Recall = Callable[[float], tuple[float, Array] | None]  # the first row that was made at or after a time
InGap = Callable[[Array], Array]  # which of these times lie where no row was ever made


def _never() -> float:
    """The present time on a clock without dates."""
    return math.nan


class Taken(NamedTuple):
    time: Array  # (rows,)
    values: Array  # (rows, channels)
    dropped: Counter[str]  # by cause
    rewound: float | None = None  # the rows that were made before, from this time on, are withdrawn
    cause: str = ""  # of that: see `Feed._set_back`
    history: Sequence[Sample] = ()  # those that fill a gap before the newest row; they are in none of these rows


class _Behind(NamedTuple):
    """Consecutive deliveries whose times lie before the newest row."""

    deliveries: int
    first: float  # the time of their first sample
    last: float  # and of their last
    repeats: int  # samples that say what their row says
    conflicts: int  # and those that say otherwise


@dataclass
class _Source:
    """What the times of the samples have shown."""

    newest: float = -math.inf
    leap: Sequence[float] = _NO_LEAP  # the times on either side of the last gap, until that is known to be real
    leapt: Sequence[Sequence[float]] = ()  # the time and readings of each row that was withdrawn as a leap
    lag: float = 0.0  # how long rows wait for a gateway that is behind the others
    lagged: float = -math.inf  # the newest time when a sample last lagged
    behind: Sequence[Any] = ()  # the fields of a `_Behind`, while deliveries come from the past
    step_from: float = -math.inf  # the time from which the next step is counted
    step: float = math.inf  # the last one
    alike: int = 0  # consecutive steps of about that length
    was_fast_enough: bool = False  # whether any step was as short as the model's
    real: dict[str, int] = field(default_factory=dict)  # for a channel and a sentinel: readings near it, less on it


class Feed:
    """One asset's samples. What makes no row, or is lost on the way into one, is counted by its cause."""

    def __init__(self, schema: Schema, settings: ReadSettings, hold: float | None = None) -> None:
        self._completed, schema = schema.completed, schema.measured
        self._period, self._names, self._sentinels = schema.period, schema.channels, settings.sentinels
        self._resampler = Resampler(schema.period, holds(schema, settings.hold if hold is None else hold))
        self._margin = GAP * schema.period + _SKEW  # by which a live sample's time may differ from the present
        self._numeric = np.array([name not in schema.states for name in schema.channels])
        self._heard = np.full(len(schema.channels), -np.inf)  # the time of each channel's newest reading, and
        self._said = np.full(len(schema.channels), np.nan)  # that reading as it came
        self._pending: list[Sample] = []  # while a gateway lags
        self._source = _Source()
        self.dropped: Counter[str] = Counter()
        self.readings = 0  # of this object's life: the samples that brought something new

    @property
    def newest(self) -> float:
        return self._source.newest

    @property
    def waiting(self) -> bool:
        """Whether `flush` has a row to give."""
        return self._resampler.waiting or bool(self._pending)

    @property
    def sending(self) -> Array:
        """Which channels were in the latest samples."""
        return self._heard >= self.newest - _FEW * self._period

    @property
    def was_fast_enough(self) -> bool:
        return self._source.was_fast_enough

    def slow_step(self, times: Sequence[float]) -> float | None:
        """The step of a source that is steadily slower than the model: a healthy plant moves too far in it.

        Give the times of refused samples too, so that a source that speeds up is let in again.
        """
        source = self._source
        for time in sorted(times):
            if (step := time - source.step_from) > self._period / 2:  # shorter ones may lie between the tags of a scan
                source.alike = source.alike + 1 if 0.9 * source.step < step < 1.1 * source.step else 1
                source.step_from, source.step = time, step
                source.was_fast_enough |= step <= SAME * self._period
        return source.step if source.alike >= _STEADY and source.step > SAME * self._period else None

    def take(
        self, samples: Sequence[Sample], recall: Recall, in_gap: InGap | None = None, now: Callable[[], float] = _never
    ) -> Taken:
        """Take one delivery, in any order, and give the rows that are then complete. `now` is on the samples' clock."""
        dropped: Counter[str] = Counter()
        samples, history, (rewound, cause) = sorted(samples, key=_TIME), [], _NOT_SET_BACK
        if samples[0].time > self.newest:
            self._source.behind = ()
        else:
            rewound, cause = self._set_back(samples, recall, in_gap, now())
            if rewound is not None:
                self._rewind(rewound, dropped, self._rows_since(rewound, recall) if cause == "leap" else ())
            elif in_gap and (old := [one for one in samples if one.time < self._heard[one.channels].min()]):
                history = list(compress(old, in_gap(np.array([one.time for one in old]))))
                filling = set(map(id, history))
                samples = [one for one in samples if id(one) not in filling]
        source = self._source
        for sample in samples:
            if source.leapt and SAME * (sample.time - source.leapt[-1][0]) > self._period:
                self._pass_leapt(sample.time, recall, dropped)
            self._admit(sample, recall, dropped)
        if source.newest - source.lagged > LONGEST_LAG * self._period:  # the gateway has caught up
            source.lag = 0.0
        until = max(source.newest - source.lag, self._heard.min()) if source.lag else math.inf
        taken = self._release(until, dropped)
        return taken._replace(rewound=rewound, cause=cause, history=history) if cause or history else taken

    def flush(self) -> Taken:
        """Wait no longer: the rows of all that has come."""
        taken, last = self._release(math.inf, Counter()), self._resampler.flush()
        return Taken(np.r_[taken.time, last.time], np.r_[taken.values, self._completed(last.values)], taken.dropped)

    def _admit(self, sample: Sample, recall: Recall, dropped: Counter[str]) -> None:
        source, period, time = self._source, self._period, sample.time
        if time <= source.newest and not (new := time > self._heard[sample.channels]).all():
            if not self._repeats(_part(sample, ~new), recall, blanks=False):
                dropped["late"] += 1
            if not new.any():
                return
            sample = _part(sample, new)
        self._heard[sample.channels], self._said[sample.channels] = time, sample.values
        if time - source.newest > GAP * period + source.lag:
            source.leap = source.newest, time
        source.newest = max(source.newest, time)
        missed = self._resampler.newest - time
        lost = missed > period / 2 and missed > self._resampler.hold[sample.channels].min()
        if (lost or source.lag) and period / 2 < source.newest - time < LONGEST_LAG * period:
            source.lag, source.lagged = max(source.lag, source.newest - time + period), source.newest
        if lost:
            dropped["late"] += 1
            return
        if sample.unreadable:
            dropped["unreadable"] += sample.unreadable
        self._drop_sentinels(sample, dropped)
        self._pending.append(sample)
        self.readings += 1

    def _pass_leapt(self, time: float, recall: Recall, dropped: Counter[str]) -> None:
        """A source that goes on from the withdrawn rows has shown that they were live, and came before its buffer."""
        source, channels = self._source, np.arange(len(self._names))
        rows, source.leapt = source.leapt, ()
        if time - rows[-1][0] <= GAP * self._period:
            for made, *values in rows:
                if SAME * (made - source.newest) > self._period:  # no other row has taken its place
                    self._admit(Sample(made, channels, np.array(values)), recall, dropped)
            source.leap = _NO_LEAP

    def _drop_sentinels(self, sample: Sample, dropped: Counter[str]) -> None:
        """As in a file, a sentinel is a reading in a channel that has had more readings near it than on it."""
        values, real = sample.values, self._source.real
        for at in may_be_sentinel(values, self._sentinels).nonzero()[0].tolist():
            if self._sentinels is None:
                if (mark := nearby_sentinel(value := float(values[at]))) is None:
                    continue
                key, hit = f"{mark} {self._names[sample.channels[at]]}", value in (mark, float(np.float32(mark)))
                real[key] = real.get(key, 0) + (-1 if hit else 1)
                if not hit or real[key] >= 0:
                    continue
            if self._numeric[sample.channels[at]]:
                values[at] = np.nan
                dropped["sentinel"] += 1

    def _release(self, until: float, dropped: Counter[str]) -> Taken:
        self._pending.sort(key=_TIME)
        cut = bisect_right(self._pending, until, key=_TIME)
        ready, self._pending = self._pending[:cut], self._pending[cut:]
        resampler, skipped, replaced = self._resampler, self._resampler.skipped, self._resampler.replaced
        if not ready:
            time, values = np.empty(0), np.empty((0, len(self._names)))
        elif min([len(one.channels) for one in ready]) == len(self._names):
            time, values = np.array([one.time for one in ready]), np.array([one.values for one in ready])
            time, values = resampler.add_samples(time, values)
        else:
            time, values = resampler.add_readings(*_readings(ready))
        if resampler.skipped > skipped:
            dropped["fast"] += resampler.skipped - skipped
        if resampler.replaced > replaced:
            dropped["replaced"] += resampler.replaced - replaced
        if dropped:
            self.dropped += dropped
        return Taken(time, self._completed(values), dropped)

    def _repeats(self, sample: Sample, recall: Recall, blanks: bool = True) -> bool:
        """Whether a sample says what was said of its time before. With `blanks`, it may fill in what was missing."""
        newest = (self._heard[sample.channels] == sample.time).all()
        if (row := (sample.time, self._said) if newest else recall(sample.time)) is None:
            return False
        kept = row[1][sample.channels]
        unused = np.isnan(kept) & (blanks | np.isnan(sample.values) | may_be_sentinel(sample.values, self._sentinels))
        return row[0] - sample.time < self._period and bool(((kept == sample.values) | unused).all())

    def _set_back(
        self, samples: list[Sample], recall: Recall, in_gap: InGap | None, now: float
    ) -> tuple[float | None, str]:
        """The time from which the source goes on if its clock has gone back, which a tag's own times show, and why.

        `future`: the newest rows cannot have been measured yet. `leap`: the last row or two had a wrong time.
        `set back`: the source keeps sending times that have rows, with other readings. No other old sample, such as
        one of a gateway's buffer or one from a clock that lost its date, says anything of the newer rows.
        """
        source, period = self._source, self._period
        old = [one for one in samples if one.time <= self._heard[one.channels].max()]
        rows = [(one, row) for one in old if (row := recall(one.time)) and row[0] == one.time]
        same = sum(self._repeats(one, recall) for one, _ in rows)
        if old and not same and source.newest > now + AHEAD >= old[0].time:
            return old[0].time, "future"
        before, after = source.leap
        if source.newest - after < _FEW * period and (inside := [one.time for one in old if before < one.time < after]):
            is_live = abs(after - now) <= self._margin
            if not is_live and inside[0] < after - GAP * period:
                return inside[0], "leap"
            source.leap = _NO_LEAP  # a buffer has begun to fill it
        if not old or samples[-1].time > source.newest or not self._may_be_set_back(old[0].time, recall, in_gap, now):
            source.behind = ()
            return _NOT_SET_BACK
        so_far = _Behind(*source.behind) if source.behind else None
        if so_far is None or not -period < old[0].time - so_far.last <= GAP * period:
            so_far = _Behind(0, old[0].time, old[0].time, 0, 0)
        source.behind = behind = _Behind(
            so_far.deliveries + 1,
            so_far.first,
            old[-1].time,
            so_far.repeats + same,
            so_far.conflicts + len(rows) - same,
        )
        too_little = behind.deliveries < _CONVINCING or behind.last - behind.first < _FEW * period
        if too_little or behind.last > source.newest - period:
            return _NOT_SET_BACK
        source.behind = ()
        only_retried = behind.repeats > 0 and behind.conflicts < 2
        return _NOT_SET_BACK if only_retried else (old[0].time, "set back")

    def _may_be_set_back(self, time: float, recall: Recall, in_gap: InGap | None, now: float) -> bool:
        """Whether an old time is a counter's, that of a recent row, or right where the newest is ahead."""
        has_row = (row := recall(time - self._period / 2)) is not None and row[0] <= time + self._period / 2
        if math.isnan(now):
            return has_row or not (in_gap and in_gap(np.array([time]))[0])
        margin = self._margin
        # A clock that has lost its date begins at the same time after every power cut, so that has rows too.
        return (has_row and self.newest - time <= AHEAD + margin) or abs(time - now) <= margin < self.newest - now

    def _rows_since(self, time: float, recall: Recall) -> list[list[float]]:
        rows = []
        while row := recall(time):
            rows.append([row[0], *row[1][: len(self._names)].tolist()])
            time = math.nextafter(row[0], math.inf)
        return rows

    def _rewind(self, time: float, dropped: Counter[str], leapt: Sequence[Sequence[float]]) -> None:
        last = math.nextafter(time, -math.inf)
        if unjudged := len(self._pending) + self._resampler.waiting:
            dropped["clock"] += unjudged
        self._source = _Source(last, leapt=leapt, real=self._source.real, was_fast_enough=self.was_fast_enough)
        self._pending = []
        self._heard = np.minimum(self._heard, last)
        self._resampler.rewind(time)

    def dump(self) -> bytes:
        """All that it remembers: a line of JSON, and then little-endian float64."""
        resampler = self._resampler
        head = json.dumps([vars(self._source), resampler.state(), self.dropped], separators=(",", ":"))
        arrays = [resampler.values, resampler.times, self._said, self._heard]
        arrays += _readings(self._pending) if self._pending else ()
        return b"%s%s\n%s" % (_MAGIC, head.encode(), np.concatenate(arrays, dtype="<f8").tobytes())

    def restore(self, state: bytes, width: int, convert: Callable[[Array, bool], Array] | None = None) -> None:
        """Go on from a `dump` of `width` channels.

        For other channels than its own, `convert` rearranges an array, and is told whether that holds readings.
        """
        if state.startswith(_MAGIC):
            head, _, body = state[len(_MAGIC) :].partition(b"\n")
            source, scan, dropped = json.loads(head)
            own, pending = np.split(np.frombuffer(body, "<f8"), [4 * width])
        else:  # the time of the next row, the source's step, each channel's reading, and their times
            numbers, dropped, pending = np.frombuffer(state, "<f8"), {}, np.empty(0)
            own, source = np.tile(numbers[2:], 2), {"newest": float(numbers[-width:].max())}
            scan = source | {"due": float(numbers[0])}
        values, times, said, heard = own.reshape(4, width)
        self._source, self.dropped = (
            _Source(**{_RENAMED.get(key, key): source[key] for key in source}),
            Counter(dropped),
        )
        for time, readings in groupby(pending.reshape(3, -1).T.tolist(), lambda reading: reading[0]):
            _, channels, numbers = np.array(sorted(readings)).T
            self._pending.append(Sample(time, channels.astype(int), numbers))
        if convert:
            values, said = convert(values, True), convert(said, True)
            times, heard = (np.nan_to_num(convert(one, False), nan=-np.inf, neginf=-np.inf) for one in (times, heard))
            scan = {name: scan[name] for name in ("start", "newest", "waiting", "due") if name in scan}
            self._pending = [_converted(one, width, convert) for one in self._pending]
            self._source.leapt = [[made, *convert(np.array(row), True).tolist()] for made, *row in self._source.leapt]
        self._said, self._heard = said.copy(), heard.copy()
        self._resampler.restore(scan, values, times)


def _part(sample: Sample, which: Array) -> Sample:
    return sample._replace(channels=sample.channels[which], values=sample.values[which])


def _readings(samples: list[Sample]) -> tuple[Array, Array, Array]:
    """The time, channel and value of each single reading."""
    times, channels, values, _ = zip(*samples, strict=True)
    return np.repeat(times, list(map(len, channels))), np.concatenate(channels), np.concatenate(values)


def _converted(sample: Sample, width: int, convert: Callable[[Array, bool], Array]) -> Sample:
    values, sent = np.full((2, width), np.nan)
    values[sample.channels], sent[sample.channels] = sample.values, 1
    channels = np.flatnonzero(convert(sent, False) == 1)
    return Sample(sample.time, channels, convert(values, True)[channels])
