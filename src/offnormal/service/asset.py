"""One asset: its monitor, kept in step with what the store holds of it."""

import json
import sqlite3
import time
import zlib
from collections.abc import Generator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from offnormal.core.errors import InputError
from offnormal.core.run import GAP, Array, Schema
from offnormal.core.verdict import Verdicts
from offnormal.method.diagnoser import Diagnoser
from offnormal.method.monitor import Monitor
from offnormal.reader import ReadSettings
from offnormal.report.tables import verdict_records
from offnormal.service.pace import Holds, Pace, Rate
from offnormal.service.samples import Intake, Readings, Refusal, Sample
from offnormal.service.settings import SNAPSHOT_ROWS, Settings
from offnormal.service.times import time_text, zone_of
from offnormal.store.events import EventLog
from offnormal.store.journal import Journal
from offnormal.store.layout import by_name, check_successor, layout_of, rearranged

LEAP = 50  # periods. A longer step may be a wrong clock, so the monitor follows it only when the next sample does
AHEAD = 86_400  # seconds; more than two time zones differ by
RESTLESS = 1.5  # a channel whose healthy readings lasted fewer rows than this, on average, is not repeated


@dataclass(frozen=True)
class Answer:
    """Rows as JSON text."""

    rows: list[str]  # those of the samples' times, whether made now or before
    new: list[str]


def _holds(schema: Schema, seconds: float | None) -> Holds:
    """As in a file, a state stands until it changes, and repeats that the model never saw would look like a fault."""
    hold = seconds / (schema.clock.seconds or 1) if seconds else GAP * schema.period
    states = np.array([channel in schema.states for channel in schema.channels])
    restless = np.array([schema.quiet.get(channel, np.inf) < RESTLESS for channel in schema.channels])
    return Holds(np.where(states, np.inf, hold), restless & ~states & (not seconds))


class Asset:
    """Its changes join the store's open transaction. Where that is rolled back, the object must be dropped."""

    def __init__(
        self, name: str, model: Diagnoser, store: sqlite3.Connection, events: EventLog, settings: Settings
    ) -> None:
        self.name, self.model = name, model
        self.journal = Journal(store, name, model.schema)
        self._store, self._events, self._keep = store, events, settings.limits.rows
        own = settings.asset(name)
        self._intake = Intake(model.schema, ReadSettings(**model.reading), own.tags)
        self._hold = _holds(model.schema, own.hold_s)
        self._clock = model.schema.clock
        self._pace, self._rate = Pace(len(model.schema.channels)), Rate()
        self._monitor = Monitor(model, name)
        self._time = -np.inf  # of the last row that the monitor has seen
        self._unsaved = 0  # rows since the last snapshot
        self._leap: Readings | None = None  # a sample that has its row, but that the monitor has not followed
        saved = store.execute("SELECT * FROM assets JOIN monitors ON asset = name WHERE name = ?", (name,)).fetchone()
        self._new = saved is None
        if saved:
            self._resume(saved)

    def take(self, samples: Sequence[Sample], lenient: bool) -> Generator[None, None, Answer]:
        """Judge samples, pausing between the steps for other assets. A `Refusal` comes before any change."""
        if not samples:
            return Answer([], [])
        clock = self._clock
        if self._new and clock.kind == "dated" and clock.zone is None:
            clock = replace(clock, zone=zone_of(samples[0].time))
        readings = self._intake.read(samples, clock, lenient)
        self._refuse_future(readings)
        self._refuse_slow(readings)
        if self._new:
            self._clock, self._new = clock, False
            self._store.execute("INSERT OR IGNORE INTO assets (name) VALUES (?)", (self.name,))
            self._store.execute("UPDATE assets SET zone = ? WHERE name = ?", (clock.zone, self.name))
            self._snapshot()
            self._unsaved = zlib.crc32(self.name.encode()) % SNAPSHOT_ROWS  # so that assets save at different times
        before = self._pace.times.tobytes()
        new = yield from self._judge(readings)
        if new or self._pace.times.tobytes() != before:  # a source that only repeats itself is as good as silent
            self._store.execute(
                "UPDATE assets SET seen_at = ?, latest = coalesce(?, latest), pace = ? WHERE name = ?",
                (time.time(), new[-1] if new else None, self._pace.dump(), self.name),
            )
        if self._unsaved >= SNAPSHOT_ROWS:
            self._snapshot()
            self.journal.prune(self._keep, before=readings.time[0])
        return Answer(new if len(new) == len(readings.time) else self.journal.answers(readings.time.tolist()), new)

    def retire(self) -> None:
        """Clear its open events, so that whoever was told of them hears the end."""
        self._events.hand_over(self.name, [], self._time, self._clock, "The asset was deleted.")

    def _refuse_future(self, readings: Readings) -> None:
        # Steady steps into the future pass: that is a recording played faster than it was made.
        if self._clock.kind == "dated" and not self._new and readings.time[-1] > time.time() + AHEAD:
            known = self._pace.newest if self._time > -np.inf or self._leap is None else self._leap.time[0]
            steps = readings.time - np.maximum(np.append(known, readings.time[:-1]), known)
            wrong = (steps > LEAP * self.model.schema.period) & (readings.time > time.time() + AHEAD)
            if wrong.any():
                cause = "leaps to more than a day ahead of the service's clock: check the source's clock"
                raise Refusal(cause, "samples", int(readings.place[wrong][0]), "time")

    def _refuse_slow(self, readings: Readings) -> None:
        if self._rate.too_slow(readings.time, period := self.model.schema.period):
            cause = f"steps by {self._rate.step:g}, but the model's period is {period:g}"
            cure = "sample at that rate, or fit with the source's period"
            raise Refusal(f"{cause}: {cure}", "samples", int(readings.place[-1]), "time")

    def _judge(self, readings: Readings) -> Generator[None, None, list[str]]:
        reach = LEAP * self.model.schema.period
        if leap := self._leap:
            readings = readings[readings.time != leap.time[0]]
            later = readings.time[readings.time > self._pace.newest]
            if later.size:
                self._leap = None
                self.journal.withdraw(leap.time[0])
                if later[0] >= leap.time[0] - reach:
                    yield from self._advance(leap)
        if not len(readings.time) or readings.time[-1] <= max([self._pace.newest, *readings.time[-2:-1]]) + reach:
            return (yield from self._advance(readings))
        new = yield from self._advance(readings[:-1])
        self._leap = leap = readings[-1:]
        trial = Monitor(self.model, self.name, self._dump())
        return new + self._write(leap.values, trial.advance(leap.time, leap.values))

    def _advance(self, readings: Readings) -> Generator[None, None, list[str]]:
        period = self.model.schema.period
        times, values = self._pace.rows(readings.time, readings.values, readings.sent, period, self._hold)
        if not len(times):
            return []
        yield
        verdicts = self._monitor.advance(times, values)
        yield
        self._time, self._unsaved = float(times[-1]), self._unsaved + len(times)
        self._events.record(verdicts.events, self._clock)
        return self._write(values, verdicts)

    def _write(self, values: Array, verdicts: Verdicts) -> list[str]:
        answers = [
            json.dumps({"run": self.name, "time": time_text(when, self._clock)} | record)
            for when, record in zip(verdicts.time.tolist(), verdict_records(self.model.schema, verdicts), strict=True)
        ]
        self.journal.write(values, verdicts, answers)
        return answers

    def _dump(self) -> bytes | None:
        return self._monitor.dump() if self._time > -np.inf else None

    def _snapshot(self) -> None:
        layout = json.dumps(layout_of(self.model.schema))
        self._store.execute(
            "INSERT OR REPLACE INTO monitors VALUES (?, ?, ?, ?, ?)",
            (self.name, self.model.fingerprint, layout, self._time, self._dump()),
        )
        self._unsaved = 0

    def _resume(self, saved: sqlite3.Row) -> None:
        schema, old = self.model.schema, json.loads(saved["layout"])
        self._clock = replace(self._clock, zone=saved["zone"])
        self._pace = pace = Pace(len(old["channels"]), saved["pace"])
        newest = pace.newest
        if old != layout_of(schema):
            check_successor(old, schema)
            self.journal.rearrange(old)
            pace.values, pace.times = rearranged(pace.values, old, schema), by_name(pace.times, old, schema, newest)
        same = saved["model"] == self.model.fingerprint and self._restore(saved["state"])
        if same:
            self._time = saved["time"]
        times, values = self.journal.readings(after=self._time)
        if len(times) and times[-1] > newest:
            self._leap = Readings(times[-1:], values[-1:], np.ones_like(values[-1:], bool), np.zeros(1, int))
            times, values = times[:-1], values[:-1]
        if len(times):
            self._time, self._unsaved = float(times[-1]), len(times)
            if not same:  # the new model may have a longer period
                sent = np.ones_like(values, bool)
                times, values = Pace(values.shape[1]).rows(times, values, sent, schema.period, self._hold)
            verdicts = self._monitor.advance(times, values)
            if not same:
                self._events.hand_over(self.name, verdicts.events, self._time, self._clock, "The model was changed.")
        if not same:
            self._snapshot()
            self._store.execute("UPDATE assets SET pace = ? WHERE name = ?", (pace.dump(), self.name))

    def _restore(self, state: bytes | None) -> bool:
        try:
            self._monitor = Monitor(self.model, self.name, state)
        except InputError:  # another release wrote it; the rows rebuild it
            return False
        return True
