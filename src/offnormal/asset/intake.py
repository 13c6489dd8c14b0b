"""An asset's live samples. The feed puts them in order; here what it finds of their clock has its consequences."""

import math
from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from offnormal import reader
from offnormal.asset.backlog import Backlog
from offnormal.asset.life import Asset, now_on
from offnormal.core.run import GAP, Array, Run
from offnormal.core.verdict import Verdicts
from offnormal.reader.feed import LONGEST_LAG


class Delivery(NamedTuple):
    """What came of some samples."""

    time: Array  # the new rows, which are still to be judged
    values: Array
    dropped: Counter[str]  # by the causes of `reader.CAUSES`
    late: list[Verdicts]  # of the rows that filled a gap
    disordered: bool  # whether any sample filled a gap, or set the clock back


class Intake:
    """All earlier rows must have been judged and kept before it takes a sample that is not the newest."""

    def __init__(self, asset: Asset, settings: reader.ReadSettings, hold: float | None = None) -> None:
        self._asset, self._terms = asset, (asset.model.schema, settings, hold)
        self.feed = reader.Feed(*self._terms)
        self._buffer: reader.Feed | None = None  # makes rows of the samples that fill a gap
        self._backlog = Backlog(len(asset.model.schema.measured.channels), asset.lineage.period)
        self._backlog_due = math.inf  # the time of the live sample from which its tags are awaited no longer

    @property
    def waiting(self) -> bool:
        """Whether `flush` has a row to give."""
        return self.feed.waiting or bool(self._backlog.waiting) or bool(self._buffer and self._buffer.waiting)

    def take(self, samples: Sequence[reader.Sample]) -> Delivery:
        """Take one delivery, in any order."""
        taken = self.feed.take(samples, self._asset.record.recall, self._in_gap, self._now)
        if taken.rewound is not None:
            self._count(taken.dropped, Counter(clock=self._rewind(taken.rewound, taken.cause)))
        late = self._gather(taken.history, taken.dropped) if taken.history or self._backlog.waiting else []
        return Delivery(taken.time, taken.values, taken.dropped, late, bool(taken.history or taken.cause or late))

    def flush(self) -> Delivery:
        """Wait no longer for the other tags of a row."""
        taken = self.feed.flush()
        late = self._fill(self._backlog.release(), taken.dropped)
        late += self._judge_late(self._buffer.flush()) if self._buffer else []
        return Delivery(taken.time, taken.values, taken.dropped, late, bool(late))

    def _now(self) -> float:
        return now_on(self._asset.lineage.clock)

    def _in_gap(self, time: Array) -> Array:
        return (time < self._asset.time) & self._asset.record.lacks(time)

    def _rewind(self, since: float, cause: str) -> int:
        asset, self._buffer = self._asset, None
        if cause == "future":  # no reading was taken then, so any that comes now is newer
            return asset.withdraw(since, -math.inf)
        if cause == "leap":  # a row or two are not believed, unless they have raised an alarm
            asset.review()
            held = (max(alarm.event.raised, alarm.held_until) for alarm in asset.alarms.open)
        else:  # what comes now may be old readings under other values
            held = (max(asset.time, alarm.held_until) for alarm in asset.alarms.open)
        return asset.withdraw(since, max(held, default=-math.inf))

    def _gather(self, history: Sequence[reader.Sample], dropped: Counter[str]) -> list[Verdicts]:
        if history:
            self._backlog_due = self.feed.newest + LONGEST_LAG * self._asset.lineage.period
            return self._fill(self._backlog.add(history, self.feed.sending), dropped)
        return self._fill(self._backlog.release(), dropped) if self.feed.newest >= self._backlog_due else []

    def _fill(self, samples: Sequence[reader.Sample], dropped: Counter[str]) -> list[Verdicts]:
        if not samples:
            return []
        late, period = [], self._asset.lineage.period
        if self._buffer is None or not -period < samples[0].time - self._buffer.newest <= GAP * period:
            late = self._judge_late(self._buffer.flush()) if self._buffer else []
            self._buffer = reader.Feed(*self._terms)
        taken = self._buffer.take(samples, self._asset.record.recall)
        self._count(dropped, taken.dropped)
        return late + self._judge_late(taken)

    def _judge_late(self, taken: reader.Taken) -> list[Verdicts]:
        asset = self._asset
        if not len(taken.time) or not np.any(new := self._in_gap(taken.time)):
            return []
        channels, lineage = asset.model.schema.channels, asset.lineage
        rows = Run(asset.name, channels, taken.time[new], taken.values[new], lineage.clock, lineage.period)
        return [verdicts for _, verdicts in asset.fill(rows)]

    def _count(self, dropped: Counter[str], more: Counter[str]) -> None:
        dropped += more
        self.feed.dropped += more
