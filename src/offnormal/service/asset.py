"""One asset as the service holds it: requests to samples, their refusal, and the wait for a row's other tags."""

import logging
import math
import sqlite3
import time
from collections import Counter
from collections.abc import Generator, Sequence
from typing import Any, NamedTuple, TypeVar

import numpy as np

from offnormal import reader
from offnormal.asset.intake import Delivery, Intake
from offnormal.asset.stored import StoredAsset
from offnormal.core.run import Array, Clock
from offnormal.core.verdict import State
from offnormal.method.diagnoser import Diagnoser
from offnormal.reader.feed import AHEAD
from offnormal.reader.rows.resample import holds
from offnormal.reader.samples import UnknownTags
from offnormal.report.findings import notice_record, pressing
from offnormal.service.samples import Refusal, SentSample, Tags
from offnormal.service.settings import Settings
from offnormal.store.assets import Assets
from offnormal.store.events import EventStore
from offnormal.store.layout import by_name, layout_of, rearranged

log = logging.getLogger(__name__)

OFF = State.OFF.value
LEAP = 50  # periods. A longer step that ends far in the future comes from a wrong clock
SHORTEST_WAIT = 5.0  # seconds for a row's other tags; a network delays a sample by less
REPLAYED = 32  # rows after which the feed is saved, even if they would bring it back
LOG_EVERY = 600.0  # seconds between two lines on one cause of dropped samples
IN_THE_PAST = "Its samples are dated before its newest row. Check the source's clock."
OTHER_TAGS = "Its messages name none of the model's channels."

Result = TypeVar("Result")
Steps = Generator[None, None, Result]


class Answer(NamedTuple):
    rows: list[str]  # as JSON: those that the samples completed, and those made before at their times
    dropped: dict[str, int]  # by the causes of `reader.CAUSES`


class LiveAsset:
    """Its changes join the store's open transaction. Where that is rolled back, the object must be dropped.

    `base` is the model of its file, and `timed` the same on the asset's clock.
    """

    def __init__(
        self,
        name: str,
        base: Diagnoser,
        timed: Diagnoser,
        store: sqlite3.Connection,
        events: EventStore,
        settings: Settings,
    ) -> None:
        self.name, self.base, schema = name, base.fingerprint, timed.schema
        self.stored = StoredAsset(store, events, name, base, schema.clock, schema.period)
        self.journal, self._assets, self._keep = self.stored.journal, Assets(store), settings.limits.rows
        own, reading, seconds = settings.asset(name), reader.ReadSettings(**base.reading), schema.clock.seconds
        hold = math.inf if settings.by_exception(name) else own.hold_s and own.hold_s / (seconds or 1)
        self.holds = holds(schema, reading.hold if hold is None else hold)  # how long each reading stands
        self._all_hold, self._off = bool(holds(schema).all()), False
        self._samples, self._intake = reader.SampleReader(schema, reading, own.tags), Intake(self.stored, reading, hold)
        self._feed, self._width = self._intake.feed, len(schema.measured.channels)
        self._wait = own.wait_s or max(schema.period * (seconds or 1), SHORTEST_WAIT)
        self._heard_at = time.monotonic()
        self._unjudged: list[tuple[Array, Array]] = []  # times and values
        self._changed = False  # since the last `settle`
        self._spared = math.inf  # where the last samples began, whose rows stay since they may come again
        self.made = 0  # rows, for whoever counts them to take
        self.why_nothing_new: str | None = None  # why its last samples brought nothing new, as a sentence
        self._logged_at: dict[str, float] = {}
        self._samples.clock = self.stored.lineage.clock
        self._replayed, self._dropped = math.inf, 0  # rows since the feed was saved, and what it had dropped by then
        if not self.stored.new:
            self._resume()

    @property
    def model(self) -> Diagnoser:
        return self.stored.model

    @property
    def clock(self) -> Clock:
        return self._samples.clock

    @property
    def dropped(self) -> Counter[str]:
        """The samples and values that went into no row since the asset began, by cause."""
        return self._feed.dropped

    @property
    def newest(self) -> float:
        """The time of its last sample."""
        return self._feed.newest

    @property
    def may_rest(self) -> bool:
        """Whether it is usual, as it now stands, that no reading changes in a period."""
        return self._off or self._all_hold

    @property
    def overdue(self) -> bool:
        """Whether a row has waited too long for its other tags. Taking no samples then judges it."""
        return time.monotonic() - self._heard_at > self._wait and self._intake.waiting

    def notices(self) -> list[dict[str, Any]]:
        """The lasting changes that stand now, the most pressing first."""
        return [
            notice_record(one, self.model.schema, self.clock)
            for one in sorted(self.stored.monitor.notices, key=pressing)
        ]

    def moment(self, time: Any, field: str) -> float:
        """A time in a request, on the asset's clock."""
        try:
            return self._samples.time(time, -math.inf)
        except reader.BadSample as error:
            raise Refusal(error.cause, field) from None

    def take(self, samples: Sequence[SentSample], lenient: bool, again: bool) -> Steps[Answer]:
        """Take samples, pausing between the steps for other assets. A `Refusal` comes before any change.

        With `lenient`, for sources that cannot be answered, a value that cannot be read is missing data, a bad sample
        spoils no other, and the rows wait for `settle`. With `again`, the samples may have come before.
        """
        if not samples and not self.overdue:
            return Answer([], {})
        try:
            read, before = self._read(samples, lenient), self._feed.readings
        except Refusal:
            if lenient and samples:  # their source is not told
                self.dropped["refused"] += len(samples)
            self._replayed = math.inf  # the feed has seen their times
            raise
        sent = [sample.time for sample in read]
        if self._unjudged and (again or not lenient or min(sent, default=-math.inf) <= self._feed.newest):
            yield from self.settle()  # they are compared with the stored rows
        if again and self.clock.kind != "dated" and (first := self.journal.recall(-math.inf)):
            # With no row to compare them with, older ones would pass for a counter that has begun again.
            read = [sample for sample in read if sample.time > first[0] - self.model.schema.period]
        if samples and not read:
            return Answer([], {})
        if self.stored.new:
            self.stored.begin(self.clock)
            self.stored.keep_rows(self._keep)
        yield
        taken = self._intake.take(read) if read else self._intake.flush()
        made, late = taken.time.tolist(), [time for verdicts in taken.late for time in verdicts.time.tolist()]
        if made:
            self._unjudged.append((taken.time, taken.values))
        fresh = self._feed.readings > before
        self._note_arrival(taken, fresh)
        if fresh or made or taken.dropped or taken.disordered:
            # Whole samples that each became a row need no second record: see `_resume`.
            whole = made == sent and all(len(sample.channels) == self._width for sample in read)
            plain = whole and not taken.disordered and self.dropped.total() == self._dropped
            self._replayed += len(made) if plain else math.inf
            self._changed, self.made = True, self.made + len(late)
        self._log(taken.dropped)
        times = {*sent, *made, *late}
        self._spared = min(times, default=math.inf)
        if lenient:
            return Answer([], taken.dropped)
        new = yield from self.settle()
        return Answer(new if len(new) == len(times) else self.journal.answers(sorted(times)), taken.dropped)

    def settle(self) -> Steps[list[str]]:
        """Judge and store all that has been taken, and give the new rows.

        Rows that are judged together cost far less each, so a service that has fallen behind catches up.
        """
        if not self._changed:
            return []
        due, self._unjudged = self._unjudged, []
        new = []
        if due:
            new = yield from self._judge(*(due[0] if len(due) == 1 else map(np.concatenate, zip(*due, strict=True))))
        elif self.stored.record.seen_at:
            self._assets.set_seen(self.name, self.stored.record.seen_at)
        if self._replayed >= REPLAYED:
            self._save_feed()
        self.stored.tidy(before=self._spared)
        self._changed, self.made = False, self.made + len(new)
        return new

    def _note_arrival(self, taken: Delivery, fresh: bool) -> None:
        """A source that only repeats itself, or only tells of the past, is as good as silent."""
        if fresh or taken.disordered:
            self._heard_at = time.monotonic()
        if fresh:
            self.stored.record.seen_at, self.why_nothing_new = time.time(), None
        elif taken.disordered or "late" in taken.dropped:
            self.why_nothing_new = IN_THE_PAST

    def _save_feed(self) -> None:
        self._assets.save_feed(self.name, self._feed.dump())
        self._replayed, self._dropped = 0, self.dropped.total()

    def _read(self, samples: Sequence[SentSample], lenient: bool) -> list[reader.Sample]:
        if self.stored.new:
            self._samples.adopt_zone(samples[0].time)
        read, newest, period = list[reader.Sample](), self._feed.newest, self.model.schema.period
        bad: list[Refusal] = []
        for place, sample in enumerate(samples):
            try:
                moment = self._samples.time(sample.time, read[-1].time if read else newest)
                read.append(self._samples.read(sample.values, moment, strict=not lenient))
            except reader.BadSample as error:
                if isinstance(error, UnknownTags) and isinstance(sample, Tags):
                    self.why_nothing_new = self.why_nothing_new or OTHER_TAGS
                    continue
                bad.append(Refusal(error.cause, "samples", place, *error.field))
                if not lenient or len(bad) == len(samples):
                    raise bad[0] from None
        if bad:
            self.dropped["refused"] += len(bad)
        times = [sample.time for sample in read]
        # Steady steps into the future pass: that is a recording played faster than it was made.
        for moment in sorted(times) if self.clock.kind == "dated" and not self.stored.new else ():
            if moment > max(newest + LEAP * period, time.time() + AHEAD):
                cause = "leaps to more than a day ahead of the service's clock: check the source's clock"
                raise Refusal(cause, "samples", times.index(moment), "time")
            newest = max(newest, moment)
        if read and (step := self._feed.slow_step(times)):
            cure = "sample at that rate, or fit with the source's period"
            cause = f"steps by {step:g}, but the model's period is {period:g}: {cure}"
            raise Refusal(cause, "samples", times.index(max(times)), "time")
        return read

    def _judge(self, times: Array, values: Array) -> Steps[list[str]]:
        yield
        parts = self.stored.judge(times, values)
        yield
        self._off = parts[-1].columns["state"].item(-1) == OFF
        return [answer for rows in parts for answer in self.stored.keep(rows)]

    def _log(self, dropped: Counter[str]) -> None:
        for cause in dropped:
            if (now := time.monotonic()) - self._logged_at.get(cause, -math.inf) > LOG_EVERY:
                self._logged_at[cause], level = now, logging.INFO if cause == "fast" else logging.WARNING
                log.log(
                    level,
                    "%r: %d dropped so far as %s: %s",
                    self.name,
                    self.dropped[cause],
                    cause,
                    reader.CAUSES[cause],
                )

    def _resume(self) -> None:
        """The feed goes on from where it was saved, through the rows that have been made since."""
        schema, old = self.model.schema, self.stored.layout

        def convert(array: Array, readings: bool) -> Array:
            return rearranged(array, old, schema) if readings else by_name(array, old, schema)

        self.stored.keep_rows(self._keep)
        other = old != layout_of(schema)
        if feed := self._assets.feed(self.name):
            self._feed.restore(feed, len(old["channels"]), convert if other else None)
        times, values = self.journal.readings(after=self._feed.newest)
        if len(times):
            channels, dropped = np.arange(self._width), self.dropped.copy()
            rows = zip(times.tolist(), values[:, : self._width], strict=True)
            self._feed.slow_step(times.tolist())
            self._feed.take([reader.Sample(when, channels, row) for when, row in rows], self.journal.recall)
            self._feed.flush()  # a new model's longer period must neither make one of them again, nor count it as fast
            self._feed.dropped = dropped
        if other:
            self._save_feed()
