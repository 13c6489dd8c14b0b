"""The event log: one record a problem, and the messages that announce it."""

import json
import math
import sqlite3
import time
from dataclasses import replace
from typing import Any

from offnormal.core.run import Clock
from offnormal.core.verdict import Event, Evidence
from offnormal.reader import time_text
from offnormal.store.history import EventHistory
from offnormal.store.outbox import OF_THE_PLANT, Outbox, announcement
from offnormal.store.times import clock_of

UTC_CLOCK = Clock("dated", "UTC")


def _finite(number: float) -> float | None:
    return float(number) if math.isfinite(number) else None


def _or_nan(number: float | None) -> float:
    return math.nan if number is None else number


def _record(event: Event, clock: Clock) -> dict[str, Any]:
    return {
        "run": event.run,
        "onset": time_text(event.onset, clock),
        "raised": time_text(event.raised, clock),
        "cleared": None,
        "state": event.state,
        "fault": event.fault,
        "sensors": "|".join(event.sensors),
        "confidence": event.confidence,
        "evidence": [
            {
                "channel": item.channel,
                "measured": _finite(item.measured),
                "expected": _finite(item.expected),
                "deviation": _finite(item.deviation),
            }
            for item in event.evidence
        ],
        "runner_up": event.runner_up,
        "remark": event.remark,
    }


def evidence_of(record: dict[str, Any]) -> tuple[Evidence, ...]:
    """From an event as it is stored, or answered."""
    return tuple(
        Evidence(item["channel"], *(_or_nan(item.get(name)) for name in ("measured", "expected", "deviation")))
        for item in record["evidence"]
    )


def event_of(row: sqlite3.Row) -> Event:
    """A stored fault. Its number is -1 where no monitor follows it."""
    record = json.loads(row["record"])
    return Event(
        run=row["asset"],
        number=-1 if row["number"] is None else row["number"],
        onset=float(row["onset"]),
        raised=float(row["raised"]),
        cleared=row["cleared"],
        state=row["state"],
        fault=record["fault"],
        sensors=tuple(filter(None, record["sensors"].split("|"))),
        confidence=record["confidence"],
        evidence=evidence_of(record),
        runner_up=record["runner_up"],
        remark=record["remark"],
        severity=row["severity"],
        key=row["id"],
    )


def _outage(kind: str, name: str, onset: float, severity: str, remark: str) -> Event:
    """It has the fields of a fault, so that a receiver of those can read it."""
    event = Event(name, -1, onset // 1, time.time() // 1, None, "no_data", kind, (), math.nan, ())
    return replace(event, remark=remark, severity=severity)


def unsaved_outage(kind: str, name: str, onset: float, cleared: float | None, remark: str) -> str:
    """The announcement of an outage that the store does not hold."""
    event = replace(_outage(kind, name, onset, "urgent", remark), raised=onset // 1)
    view = {"id": event.id, "kind": kind, "asset": name, "severity": event.severity} | _record(event, UTC_CLOCK)
    view |= {"cleared": cleared and time_text(cleared // 1, UTC_CLOCK), "acknowledged": None, "note": None}
    return announcement("cleared" if cleared else "raised", view)


class EventStore:
    """Faults that monitors find, and outages: times when something is not watched, or someone is not told.

    Its changes join the store's open transaction. Without an `outbox` it tells nobody. With `keep`, the oldest cleared
    events go when there are more, but none to which a person has given a note or an outcome.
    """

    def __init__(self, store: sqlite3.Connection, outbox: Outbox | None = None, keep: int | None = None) -> None:
        self._store, self._outbox, self._keep, self._history = store, outbox, keep, EventHistory(store)

    def save(self, event: Event, clock: Clock, held_until: float = -math.inf, normal_rows: int = 0) -> None:
        """Take a fault as it stands now, and announce what has changed. One that had cleared may be open again."""
        record = _record(event, clock)
        known = self._row(event.id) or self._add("fault", event, record)
        if not known["open"]:
            query = "UPDATE events SET open = 1, cleared = NULL, announced = NULL, end_owed = NULL WHERE id = ?"
            self._store.execute(query, (event.id,))
        now = {
            "number": None if event.number < 0 else event.number,
            "onset": event.onset,
            "state": event.state,
            "severity": event.severity,
            "record": json.dumps(record),
            "held_until": _finite(held_until),
            "normal_rows": normal_rows or None,
        }
        if any(known[name] != value for name, value in now.items()):
            columns = ", ".join(f"{name} = :{name}" for name in now)
            self._store.execute(f"UPDATE events SET {columns} WHERE id = :id", now | {"id": event.id})
        if (known["severity"], event.severity) == ("warning", "urgent"):
            self._history.ask_again(event.id)
        if not known["open"] or known["announced"] not in (event.severity, "urgent"):
            self.announce(event.run)
        if event.cleared is not None:
            self._clear(event.id, event.cleared, clock)

    def add_past(self, event: Event, clock: Clock) -> None:
        """Take a fault that is over, or more of one. It is too late to announce it."""
        record = _record(event, clock) | {"cleared": time_text(event.cleared or event.raised, clock)}
        if not self._row(event.id):
            self._add("fault", event, record)
        self._store.execute(
            "UPDATE events SET open = 0, number = NULL, onset = ?, raised = ?, cleared = ?, state = ?, severity = ?,"
            " record = ? WHERE id = ?",
            (event.onset, event.raised, event.cleared, event.state, event.severity, json.dumps(record), event.id),
        )

    def drop_unattended(self, event: int) -> None:
        """Delete a past fault that has become part of another, unless a person has done anything about it."""
        self._store.execute(
            "DELETE FROM events WHERE id = ? AND acknowledged_at IS NULL AND outcome IS NULL"
            " AND NOT EXISTS (SELECT 1 FROM notes WHERE event = events.id)"
            " AND NOT EXISTS (SELECT 1 FROM actions WHERE event = events.id)",
            (event,),
        )

    def unused_id(self, wanted: int) -> int:
        while self._row(wanted):  # as when a deleted asset's counter begins again
            wanted += 1
        return wanted

    def fault(self, event: int) -> Event | None:
        row = self._row(event)
        return event_of(row) if row and row["kind"] == "fault" else None

    def faults(self, asset: str, since: float, until: float, unless_healthy: bool = False) -> list[Event]:
        """Those that stood at any time between two, or only those of them that nobody has called healthy."""
        query = (
            "SELECT * FROM events WHERE asset = ? AND kind = 'fault' AND onset <= ? AND (open OR cleared >= ?)"
            " AND NOT (? AND coalesce(outcome, '') IN ('fine', 'serviced')) ORDER BY serial"
        )
        return list(map(event_of, self._store.execute(query, (asset, until, since, unless_healthy))))

    def standing(self, asset: str) -> list[tuple[Event, float, int]]:
        """The asset's open faults, oldest first, each with the `held_until` and `normal_rows` that were saved."""
        query = (
            "SELECT * FROM events INDEXED BY open_events WHERE open AND asset = ? AND kind = 'fault' ORDER BY serial"
        )
        return [
            (event_of(row), -math.inf if row["held_until"] is None else row["held_until"], row["normal_rows"] or 0)
            for row in self._store.execute(query, (asset,))
        ]

    def outages(self) -> dict[tuple[str, str], sqlite3.Row]:
        """Those that are open, by their kind and what they are about."""
        rows = self._store.execute("SELECT * FROM events INDEXED BY open_events WHERE open AND kind != 'fault'")
        return {(row["kind"], row["asset"]): row for row in rows}

    def begin_outage(self, kind: str, name: str, onset: float, severity: str, remark: str) -> int:
        """Gives its id."""
        event = _outage(kind, name, onset, severity, remark)
        event = replace(event, key=self.unused_id(event.id))
        self._add(kind, event, _record(event, UTC_CLOCK))
        self.announce(name)
        return event.id

    def reword_outage(self, row: sqlite3.Row, remark: str) -> None:
        if (record := json.loads(row["record"]))["remark"] != remark:
            query = "UPDATE events SET record = ? WHERE id = ?"
            self._store.execute(query, (json.dumps(record | {"remark": remark}), row["id"]))

    def end_outage(self, event: int) -> None:
        self._clear(event, time.time() // 1, UTC_CLOCK)

    def announce(self, asset: str | None = None) -> None:
        """Announce the ends that jobs saw, and then the open events that are new or have become urgent, unless their
        asset is shelved."""
        if self._outbox is None:
            return
        for row in self._store.execute("SELECT * FROM events INDEXED BY owed_events WHERE end_owed").fetchall():
            self._store.execute("UPDATE events SET end_owed = NULL WHERE id = ?", (row["id"],))
            self._outbox.post("cleared", self._history.view(row), row["announced"])
        for row in self._store.execute(
            "SELECT events.* FROM events INDEXED BY open_events LEFT JOIN assets ON asset = name"
            f" WHERE open {'' if asset is None else 'AND asset = :asset'}"
            " AND coalesce(announced, '') NOT IN (severity, 'urgent')"
            f" AND (coalesce(shelved_until, 0) <= :now OR kind IN {OF_THE_PLANT}) ORDER BY serial",
            {"asset": asset, "now": time.time()},
        ).fetchall():
            self._store.execute("UPDATE events SET announced = severity WHERE id = ?", (row["id"],))
            self._outbox.post("raised", self._history.view(row), row["severity"])

    def _row(self, event: int) -> sqlite3.Row:
        return self._store.execute("SELECT * FROM events WHERE id = ?", (event,)).fetchone()

    def _add(self, kind: str, event: Event, record: dict[str, Any]) -> sqlite3.Row:
        times = (event.onset, event.raised, clock_of(record["raised"]), time.time())
        added = self._store.execute(
            "INSERT INTO events (id, kind, asset, open, number, onset, raised, clock, recorded_at, state, severity,"
            " record) VALUES (?, ?, ?, 1, nullif(?, -1), ?, ?, ?, ?, ?, ?, ?)",
            (event.id, kind, event.run, event.number, *times, event.state, event.severity, json.dumps(record)),
        )
        if self._keep:
            self._store.execute(
                "DELETE FROM events WHERE serial <= ? - ? AND NOT open AND end_owed IS NULL AND outcome IS NULL"
                " AND NOT EXISTS (SELECT 1 FROM notes WHERE event = events.id)",
                (added.lastrowid, self._keep),
            )
        return self._row(event.id)

    def _clear(self, event: int, when: float, clock: Clock) -> None:
        known = self._row(event)
        record = json.loads(known["record"]) | {"cleared": time_text(when, clock)}
        owed = 1 if known["announced"] and self._outbox is None else None
        query = "UPDATE events SET open = 0, number = NULL, cleared = ?, record = ?, end_owed = ? WHERE id = ?"
        self._store.execute(query, (when, json.dumps(record), owed, event))
        if self._outbox and known["announced"]:
            self._outbox.post("cleared", self._history.view(self._row(event)), known["announced"])
