"""An asset's monitor, kept in step with what the store holds of it: a snapshot, the rows since, and the events."""

import json
import math
import sqlite3
import zlib
from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from offnormal.core.errors import InputError
from offnormal.core.run import Array, Clock
from offnormal.core.verdict import Event
from offnormal.method.diagnoser import Diagnoser
from offnormal.method.monitor import Monitor
from offnormal.reader.rows.resample import Resampler
from offnormal.store.events import EventLog
from offnormal.store.journal import Journal
from offnormal.store.layout import check_successor, layout_of

SNAPSHOT_ROWS = 200  # a restart replays at most this many rows of an asset, so at least as many are kept


class StoredAsset:
    """It goes on from the store, with another model too. `begin` a `new` one; then `keep` all that `monitor` says.

    Its changes join the store's open transaction. Where that is rolled back, the object must be dropped.
    """

    def __init__(self, store: sqlite3.Connection, events: EventLog, name: str, model: Diagnoser) -> None:
        self._store, self._events, self.name, self.model = store, events, name, model
        self.journal = Journal(store, name, model.schema)
        self.monitor, self.clock = Monitor(model, name), model.schema.clock
        self.time = -math.inf  # of the last row that the monitor has seen
        self._unsaved = 0  # rows since the last snapshot
        query = "SELECT * FROM assets JOIN monitors ON asset = name WHERE name = ?"
        self.saved: sqlite3.Row | None = store.execute(query, (name,)).fetchone()  # as it was found
        self.new = self.saved is None
        if self.saved:
            self._resume(self.saved)

    def begin(self, clock: Clock) -> None:
        self.new, self.clock = False, clock
        self._store.execute("INSERT OR IGNORE INTO assets (name) VALUES (?)", (self.name,))
        self._store.execute("UPDATE assets SET zone = ? WHERE name = ?", (clock.zone, self.name))
        self.snapshot()
        self._unsaved = zlib.crc32(self.name.encode()) % SNAPSHOT_ROWS  # so that assets save at different times

    def keep(
        self, time: Array, values: Array, columns: dict[str, Any], events: Iterable[Event], answers: list[str]
    ) -> None:
        """Save rows that the monitor has judged, with their events. `answers` are the lines of rows.csv, as JSON."""
        self.time, self._unsaved = float(time[-1]), self._unsaved + len(answers)
        self._events.record(events, self.clock)
        self.journal.write(time, values, columns, answers)

    def tidy(self, keep: int, before: float = math.inf) -> None:
        """Now and then, take a snapshot and drop all but the last `keep` rows; but none from `before` on."""
        if self._unsaved >= SNAPSHOT_ROWS:
            self.snapshot()
            self.journal.prune(keep, before)

    def adopt(self, model: Diagnoser, remark: str) -> None:
        """Go on with a model that `accept` made of this one. Its open event clears."""
        self.model = model
        self._events.record(self.monitor.adopt(model, remark), self.clock)
        self.snapshot()

    def rebuild(self, remark: str, model: Diagnoser | None = None, ended: Sequence[int] = ()) -> None:
        """A new monitor, which warms up on the kept rows and takes over the open events that it sees too.

        `model` has the same channels. `ended` are the ids of events that it may see although they were cleared.
        """
        self.model = model or self.model
        self.monitor, schema = Monitor(self.model, self.name), self.model.schema
        times, values = self.journal.readings(after=-np.inf)
        events: Sequence[Event] = ()
        last = max([self.time, *times[-1:].tolist()])
        self.time = float(times[-1]) if len(times) else -np.inf
        if len(times):  # a new model may have a longer period
            rows = Resampler(schema.period, np.zeros(len(schema.channels))).add_samples(times, values)
            events = self.monitor.advance(*rows).events
        if standing := [event.onset for event in events if event.cleared is None]:
            query = "SELECT 1 FROM events WHERE id = ? AND cleared >= ?"
            self._events.revive(key for key in ended if self._store.execute(query, (key, min(standing))).fetchone())
        self._events.hand_over(self.name, events, last, self.clock, remark)
        self.snapshot()

    def delete(self) -> None:
        """Its events stay, with their trends. Open ones clear, so that whoever was told of them hears the end."""
        self.journal.sort()
        self.journal.keep_trends()
        self._events.hand_over(self.name, [], self.time, self.clock, "The asset was deleted.")
        self._store.execute("DELETE FROM assets WHERE name = ?", (self.name,))

    def snapshot(self) -> None:
        layout, state = json.dumps(layout_of(self.model.schema)), self.monitor.dump() if self.time > -np.inf else None
        self._store.execute(
            "INSERT OR REPLACE INTO monitors VALUES (?, ?, ?, ?, ?)",
            (self.name, self.model.fingerprint, layout, self.time, state),
        )
        self.journal.sort()
        self._unsaved = 0

    def _resume(self, saved: sqlite3.Row) -> None:
        schema, old = self.model.schema, json.loads(saved["layout"])
        self.clock = replace(self.clock, zone=saved["zone"])
        if old != layout_of(schema):
            check_successor(old, schema)
            self.journal.rearrange(old)
        if saved["model"] == self.model.fingerprint and self._restore(saved["state"]):
            times, values = self.journal.readings(after=saved["time"])
            self.time, self._unsaved = max([saved["time"], *times[-1:].tolist()]), len(times)
            if len(times):
                self.monitor.advance(times, values)
        else:
            self.rebuild("The model was changed.")

    def _restore(self, state: bytes | None) -> bool:
        try:
            self.monitor = Monitor(self.model, self.name, state)
        except InputError:  # another release wrote it; the rows rebuild it
            return False
        return True
