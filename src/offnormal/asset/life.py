"""An asset: its monitor and its alarms, kept in step with its record."""

import math
import time as machine
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import replace
from datetime import UTC, datetime

import numpy as np

from offnormal.asset.alarms import Alarm, OpenAlarms
from offnormal.asset.lineage import Lineage
from offnormal.asset.record import JudgedRows, MemoryRecord, Record, Snapshot
from offnormal.core.errors import InputError
from offnormal.core.run import GAP, Array, Clock, Run
from offnormal.core.verdict import Event, Verdicts
from offnormal.method.diagnoser import Diagnoser
from offnormal.method.engine import Engine
from offnormal.reader.rows.resample import Resampler

NEW = Snapshot()
NO_ROWS = np.empty(0)


def now_on(clock: Clock) -> float:
    """The present time, or NaN where a clock has no dates. One without a zone is taken to be this machine's."""
    if clock.kind != "dated":
        return math.nan
    return machine.time() if clock.zone else datetime.now().replace(tzinfo=UTC).timestamp()


class Asset:
    """It goes on from a snapshot and the rows since, with another model too.

    Rows that are newer than all others go through `judge` and `keep`, or `advance`. Older ones go through `fill`.
    """

    def __init__(
        self, name: str, lineage: Lineage, record: Record, saved: Snapshot = NEW, alarms: Iterable[Alarm] = ()
    ) -> None:
        self.name, self.lineage, self.record = name, lineage, record
        self.alarms = OpenAlarms(alarms, record.unused_id)
        self.time = saved.time  # of its newest row
        self.unsaved: float = 0  # rows since the last snapshot; infinite where rows alone would not bring it back
        self._late: Asset | None = None  # judges the rows that come late
        self._next_service = math.inf  # the date from which another model judges
        self._resume(saved)

    @property
    def model(self) -> Diagnoser:
        """The one that judges now."""
        return self.monitor.diagnoser

    def apart(self, saved: Snapshot = NEW, alarms: Iterable[Alarm] = ()) -> "Asset":
        """One with the same models, whose rows and events are kept nowhere."""
        return Asset(self.name, self.lineage, MemoryRecord(self.lineage.period), saved, alarms)

    def judge(self, time: Array, values: Array, describe: bool = True) -> list[JudgedRows]:
        """Judge the next rows, in parts where a service lies among them. Then `keep` each part.

        Describing an open event costs as much as judging a row. Without `describe`, it waits for `review`.
        """
        if time.item(-1) < self._next_service:  # as it mostly is
            return [self._judge(time, values, (), describe)]
        return [self._judge(time[rows], values[rows], ended, True) for rows, ended in self._by_model(time)]

    def keep(self, rows: JudgedRows) -> list[str]:
        """Put judged rows into the record, with their events. Gives what `Record.write` does."""
        self._follow(rows)
        return self.record.write(rows)

    def advance(self, chunk: Run) -> Iterator[tuple[Run, Verdicts]]:
        """Judge and keep the next rows of a file. Their events are as the record has them."""
        for rows, serviced in self._by_model(chunk.time):
            part = chunk[rows]
            verdicts = self.monitor.advance(part.time, part.values)
            judged = JudgedRows(part.time, part.values, vars(verdicts), (*serviced, *verdicts.events))
            events = tuple(alarm.event for alarm in self._follow(judged) if not alarm.unseen)
            self.record.write(judged)
            yield part, replace(verdicts, events=events)

    def fill(self, chunk: Run) -> Iterator[tuple[Run, Verdicts]]:
        """Rows that came after newer ones are history. A monitor of their own judges them, and ends no alarm."""
        if self.unsaved:  # or a restart would replay them
            self.snapshot()
        if self._late is None or not 0 < chunk.time[0] - self._late.time <= GAP * self.lineage.period:
            self._late = self.apart()
        for part, verdicts in self._late.advance(chunk):
            last = part.time.item(-1)
            self.record.note_past(replace(one, cleared=last) if one.cleared is None else one for one in verdicts.events)
            self.record.write(JudgedRows(part.time, part.values, vars(verdicts), verdicts.events), late=True)
            yield part, verdicts

    def review(self) -> list[Event]:
        """The open events, as they stand now."""
        self.record.note(self.alarms.follow(self.monitor.standing, NO_ROWS, NO_ROWS))
        return [alarm.event for alarm in self.alarms.open]

    def withdraw(self, since: float, held_until: float) -> int:
        """The source's clock has gone back: drop the rows from then on, and give their number.

        What they showed stays open, and only rows after `held_until` can end it.
        """
        self.review()
        count, self.time, self._late = self.record.withdraw(since), -math.inf, None
        for alarm in self.alarms.open:
            alarm.held_until = held_until
        self._warm_up(self.model)
        open_ids = {alarm.event.id for alarm in self.alarms.open}
        seen = (self.record.fault(event.id) for event in self.monitor.standing if event.id not in open_ids)
        self._hand_over(filter(None, seen))  # one that the dropped rows had ended is open again
        return count

    def adopt(self, model: Diagnoser, ends: Collection[int], since: float = -math.inf) -> None:
        """Go on with a model that `accept` made, for rows from `since` on. It ends the events with these ids."""
        self.review()
        self.lineage, self._late = self.lineage.with_newest(model), None
        self.end(ends, "It was accepted.")
        if self.alarms.open:  # they are none of this accept's business
            self._warm_up(self.lineage.at(self.time), since)
            self._hand_over()
        else:
            self.monitor.adopt(self._use(self.lineage.at(self.time)), "")
            self.snapshot()

    def revert(self, model: Diagnoser, ended: Sequence[Event]) -> None:
        """An accept is undone. Of the events that it `ended`, those that the earlier model sees are open again."""
        self.lineage, self._late = self.lineage.with_newest(model), None
        self._warm_up(self.lineage.at(self.time))
        onset = min((event.onset for event in self.monitor.standing), default=math.inf)
        self._hand_over(event for event in ended if event.cleared is not None and event.cleared >= onset)

    def end(self, ids: Collection[int], remark: str) -> None:
        """A person ends these events."""
        self.record.note(self.alarms.end(ids, self.time + self.lineage.period, remark))

    def dismiss(self, key: int) -> None:
        """A person has said what an event was. That ends it, unless the monitor still sees it."""
        if any(alarm.unseen and alarm.event.id == key for alarm in self.alarms.open):
            self.end([key], "It was given its outcome.")

    def snapshot(self) -> None:
        self.record.snapshot(self.monitor, self.time)
        self.unsaved = 0

    def _judge(self, time: Array, values: Array, serviced: tuple[Event, ...], describe: bool) -> JudgedRows:
        _, columns, ended, _ = self.monitor.judge(time, values)
        if describe or ended or (self.alarms.open and any(alarm.unseen for alarm in self.alarms.open)):
            return JudgedRows(time, values, columns, (*serviced, *ended, *self.monitor.standing))
        return JudgedRows(time, values, columns, None)

    def _follow(self, rows: JudgedRows) -> list[Alarm]:
        self.time, self.unsaved = rows.time.item(-1), self.unsaved + len(rows.time)
        if rows.events is None or not (rows.events or self.alarms.open):
            return []
        changed = self.alarms.follow(rows.events, rows.time, rows.columns["state"])
        self.record.note(changed)
        return changed

    def _by_model(self, time: Array) -> Iterator[tuple[slice, tuple[Event, ...]]]:
        """The rows between services, for each of which the monitor gets its model, and the events that this ends."""
        start = 0
        while start < len(time):
            ended: tuple[Event, ...] = ()
            if (first := time.item(start)) >= self._next_service:
                model, self._next_service = self.lineage.at(first), self.lineage.next_service(first)
                if model.fingerprint != self.model.fingerprint:
                    ended, self.unsaved = self.monitor.adopt(model, "The asset was serviced."), math.inf
            stop = len(time) if time.item(-1) < self._next_service else int(time.searchsorted(self._next_service))
            yield slice(start, stop), ended
            start = stop

    def _use(self, model: Diagnoser) -> Diagnoser:
        newest = model.fingerprint == self.lineage.newest.fingerprint
        self._next_service = math.inf if newest else self.lineage.next_service(self.time)
        return model

    def _resume(self, saved: Snapshot) -> None:
        lineage, (times, values) = self.lineage, self.record.readings(after=saved.time)
        self.time = max([saved.time, *times[-1:].tolist()])
        model = lineage.clocked(lineage.newest) if saved.model == lineage.newest.fingerprint else lineage.at(self.time)
        if saved is NEW:
            self.monitor = Engine(self._use(model), self.name)
        elif saved.model == model.fingerprint and self._restore(model, saved.state):
            self.unsaved = len(times)
            if len(times):
                self.monitor.advance(times, values)
        else:
            self._warm_up(model)
            self._hand_over()

    def _restore(self, model: Diagnoser, state: bytes | None) -> bool:
        try:
            self.monitor = Engine(self._use(model), self.name, state)
        except InputError:  # another release wrote it; the rows rebuild it
            return False
        return True

    def _warm_up(self, model: Diagnoser, since: float = -math.inf) -> None:
        """Make a new monitor, which judges the kept rows again. Those are not new, so they end nothing."""
        times, values = self.record.readings(after=-math.inf)
        self.time = max([self.time, *times[-1:].tolist()])
        self.monitor = Engine(self._use(model), self.name)
        if (own := times >= max(since, self.lineage.last_service(self.time))).any():
            resampler = Resampler(self.lineage.period, np.zeros(values.shape[1]))  # its period may be longer
            self.monitor.advance(*resampler.add_samples(times[own], values[own]))

    def _hand_over(self, reopened: Iterable[Event] = ()) -> None:
        """Pass the open events to a new monitor, as far as it sees them."""
        self.alarms.open += [Alarm(replace(event, cleared=None)) for event in reopened]
        self.alarms.lose(self.alarms.open)
        self.review()
        self.snapshot()
