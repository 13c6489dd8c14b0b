"""An asset's record in a state folder. Its changes join the store's open transaction.

Where that is rolled back, the asset is ahead of its record, and must be opened again.
"""

import json
import math
import sqlite3
import time as machine
import zlib
from collections.abc import Iterable
from dataclasses import replace

import numpy as np

from offnormal.asset.alarms import Alarm, same_problem
from offnormal.asset.answers import row_answers
from offnormal.asset.life import NEW, Asset
from offnormal.asset.lineage import ROUNDING, Lineage
from offnormal.asset.record import JudgedRows, Snapshot
from offnormal.core.run import GAP, Array, Clock, Schema
from offnormal.core.verdict import SEVERITIES, Event, State
from offnormal.method.diagnoser import Diagnoser
from offnormal.method.engine import Engine, on_clock
from offnormal.store.assets import Assets
from offnormal.store.events import EventStore
from offnormal.store.journal import LEAD_OUT, MANY, Journal
from offnormal.store.layout import check_successor, layout_of
from offnormal.store.models import StoredModels
from offnormal.store.services import Services
from offnormal.store.stretches import Stretches

SNAPSHOT_ROWS = 200  # a restart replays at most this many rows of an asset, so at least as many are kept
KEPT_ROWS = 2000  # of an asset, unless a service was given another limit
MISSING_ROWS = 30  # running rows without a reading, after which a channel is no longer watched
LATE = "It was found in rows that came late."


class StoredRecord:
    """See `record.Record`. Without `answering`, it skips the rows that it would drop at once."""

    def __init__(
        self, store: sqlite3.Connection, events: EventStore, name: str, schema: Schema, answering: bool
    ) -> None:
        self._name, self._schema, self._answering, self._events = name, schema, answering, events
        self._assets, self.journal = Assets(store), Journal(store, name, schema)
        self._stretches = Stretches(store, name, schema.period)
        self.clock, self.keep = schema.clock, KEPT_ROWS
        self.seen_at: float | None = None  # when the last new reading came, if that was after the newest row's
        self._absent = np.zeros(len(schema.measured.channels), int)  # each channel's running rows since a reading
        self._missing = "[]"
        self.filled = 0  # late rows since the oldest rows were last dropped
        self.readings, self.recall = self.journal.readings, self.journal.recall
        self.unused_id, self.fault = events.unused_id, events.fault

    def resume_absent(self, missing: list[str]) -> None:
        """Go on from the channels that were missing, and the last rows."""
        self._absent = MISSING_ROWS * np.isin(self._schema.measured.channels, missing)
        values, state = self.journal.latest(MISSING_ROWS)
        if len(values):
            self._count_absent(values, state)

    def _count_absent(self, values: Array, state: Array) -> None:
        """Bring the missing channels up to date with the next rows."""
        if not (np.count_nonzero(self._absent) or np.count_nonzero(np.isnan(values))):  # as it mostly is
            return
        unread = np.logical_and.accumulate(np.isnan(values[::-1, : len(self._absent)]))  # since each one's last reading
        running = (unread & (state[::-1, None] != State.OFF)).sum(axis=0)
        self._absent = np.where(unread[-1], self._absent + running, running)
        self._missing = json.dumps([self._schema.channels[j] for j in np.flatnonzero(self._absent >= MISSING_ROWS)])

    def write(self, rows: JudgedRows, late: bool = False) -> list[str]:
        time, values, columns, events = rows
        if late or len(time) >= MANY:  # the others are counted together, at the next snapshot
            self._stretches.add(time, columns["state"], late)
        if not (self._answering or events) and len(time) > LEAD_OUT + self.keep:  # no event's trend shows the rest
            lasting = np.r_[:LEAD_OUT, -self.keep : 0]
            by_row = ("state", "fault", "failed", "confidence", "score", "expected", "spread", "outside")
            time, values, columns = time[lasting], values[lasting], {name: columns[name][lasting] for name in by_row}
        answers = row_answers(self._name, self._schema, self.clock, time, columns)
        self.journal.write(time, values, columns, answers, late)
        if late:
            self.filled += len(time)
        else:
            self._count_absent(values, columns["state"])
            self._assets.set_latest(self._name, self.seen_at or machine.time(), answers[-1], self._missing)
        return answers

    def lacks(self, time: Array) -> Array:
        return self._stretches.lacks(time)

    def withdraw(self, since: float) -> int:
        self._stretches.withdraw(since)
        return self.journal.withdraw(since)

    def note(self, alarms: Iterable[Alarm]) -> None:
        for alarm in alarms:
            self._events.save(alarm.event, self.clock, alarm.held_until, alarm.normal_rows)

    def note_past(self, events: Iterable[Event]) -> None:
        """One that adjoins an event that the record has already, of the same problem, at most makes that longer."""
        for event in events:
            end, margin = event.cleared or event.raised, GAP * self._schema.period
            near = self._events.faults(self._name, event.onset - margin, end + margin)
            earlier = [one for one in near if one.onset <= event.onset and same_problem(one, event)]
            if parts := [
                one for one in near if one.remark == LATE and (one.id == event.id or same_problem(one, event))
            ]:
                self._events.add_past(_joined(parts, event), self.clock)
                for part in parts[1:]:
                    self._events.drop_unattended(part.id)
            elif not earlier:
                self._events.add_past(replace(event, key=self.unused_id(event.id), remark=LATE), self.clock)
            elif (known := earlier[-1]).cleared is not None and known.cleared < end:
                self._events.add_past(replace(known, cleared=end), self.clock)

    def snapshot(self, monitor: Engine, time: float) -> None:
        state = monitor.dump() if time > -math.inf else None
        self._assets.save_monitor(self._name, monitor.diagnoser.fingerprint, layout_of(self._schema), time, state)
        self._stretches.catch_up()
        self.journal.sort()


def _joined(known: list[Event], new: Event) -> Event:
    """One event for parts that were found in late rows. It has the id of the part that was recorded first."""
    first, parts = known[0], [*known, new]
    return replace(
        new if new.id == first.id else first,
        key=first.id,
        onset=min(one.onset for one in parts),
        raised=min(one.raised for one in parts),
        cleared=max(one.cleared or one.raised for one in parts),
        severity=max((one.severity for one in parts), key=SEVERITIES.index),
        remark=LATE,
    )


class StoredAsset(Asset):
    """An asset as the state folder has it, or a `new` one, which you `begin` before its first row.

    `base` is the model of its file, on top of which the folder may hold accepts.
    """

    record: StoredRecord

    def __init__(
        self,
        store: sqlite3.Connection,
        events: EventStore,
        name: str,
        base: Diagnoser,
        clock: Clock,
        period: float,
        answering: bool = True,
    ) -> None:
        self._assets, self._events, self._models = Assets(store), events, StoredModels(store)
        self.base, newest, found = base, self._models.standing(name, base), self._assets.saved(name)
        self.new, clock = found is None, replace(clock, zone=found["zone"]) if found else clock
        schema = on_clock(newest, clock, period).schema
        record, saved = StoredRecord(store, events, name, schema, answering), NEW
        lineage = Lineage(newest, clock, period, self._models.find)
        self.layout = json.loads(found["layout"]) if found else layout_of(schema)  # of its arrays, as found
        if found:
            saved, record.keep = Snapshot(found["model"], found["time"], found["state"]), found["kept"] or KEPT_ROWS
            if self.layout != layout_of(schema):
                check_successor(self.layout, schema)
                record.journal.rearrange(self.layout)
            self._take_up(store, name, saved.model, lineage)
            record.resume_absent(json.loads(found["missing"] or "[]"))
        super().__init__(name, lineage, record, saved, [Alarm(*one) for one in events.standing(name)])

    @property
    def journal(self) -> Journal:
        return self.record.journal

    def begin(self, clock: Clock) -> None:
        """`clock` has the zone in which its times are shown."""
        self.new, self.record.clock = False, clock
        self.lineage = self.lineage.on(clock, self.lineage.period)
        self._assets.add([self.name])
        self._assets.set_clock(self.name, clock.zone, self.lineage.period)
        self._models.keep(self.base)
        self.snapshot()
        self.unsaved = zlib.crc32(self.name.encode()) % SNAPSHOT_ROWS  # so that assets save at different times

    def standing_model(self) -> Diagnoser:
        """That of its file, with the accepts that the folder holds now."""
        return self._models.standing(self.name, self.base)

    def keep_rows(self, count: int) -> None:
        """Keep so many rows from now on, in later jobs too."""
        self.record.keep = count
        self._assets.set_kept(self.name, count)

    def tidy(self, before: float = math.inf) -> None:
        """Now and then, take a snapshot and drop the oldest rows; but none from `before` on."""
        if self.unsaved + self.record.filled >= SNAPSHOT_ROWS:
            self.snapshot()
            self.record.filled = 0
            self.journal.prune(self.record.keep, before)

    def delete(self) -> None:
        """Its events stay, with their trends. Open ones clear, so that whoever was told of them hears the end."""
        self.journal.sort()
        self.journal.keep_trends()
        self.end([alarm.event.id for alarm in self.alarms.open], "The asset was deleted.")
        self._assets.delete(self.name)

    def _take_up(self, store: sqlite3.Connection, name: str, earlier: str, lineage: Lineage) -> None:
        """Keep the model file, and record the services that were accepted into it since the `earlier` model."""
        self._assets.set_clock(name, lineage.clock.zone, lineage.period)
        self._models.keep(self.base)
        for date, parents in lineage.with_newest(self.base).services:
            if earlier in parents:
                Services(store).add(name, round(date + ROUNDING, 6), None, None)
