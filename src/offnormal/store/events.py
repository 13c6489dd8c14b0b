"""The event log: one record a problem, and the messages that announce it."""

import json
import math
import sqlite3
import time
from collections.abc import Iterable
from dataclasses import replace
from typing import Any

from offnormal.core.run import Clock
from offnormal.core.verdict import Event
from offnormal.reader import time_text
from offnormal.store.database import clock_of
from offnormal.store.history import History
from offnormal.store.outbox import OF_THE_PLANT, Outbox, announcement

KEPT = 100_000  # events, by default; the oldest cleared ones go first
UTC_CLOCK = Clock("dated", "UTC")


def _finite(number: float) -> float | None:
    return float(number) if math.isfinite(number) else None


def _record(event: Event, clock: Clock) -> dict[str, Any]:
    return {
        "run": event.run,
        "onset": time_text(event.onset, clock),
        "raised": time_text(event.raised, clock),
        "cleared": None,
        "state": event.state,
        "fault": event.fault,
        "sensors": "|".join(event.sensors),
        "confidence": _finite(event.confidence),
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


class EventLog:
    """Faults that monitors find, and outages: times when something is not watched, or someone is not told.

    Its changes join the store's open transaction.
    """

    def __init__(self, store: sqlite3.Connection, outbox: Outbox | None = None, keep: int = KEPT) -> None:
        self._store, self._outbox, self._keep, self._history = store, outbox, keep, History(store)

    def record(self, events: Iterable[Event], clock: Clock) -> None:
        """Take what a monitor says of its events."""
        for event in events:
            record = _record(event, clock)
            query = "SELECT * FROM events INDEXED BY open_events WHERE open AND asset = ? AND number = ?"
            known = self._store.execute(query, (event.run, event.number)).fetchone()
            if known is None:
                known = self._add("fault", event, record)
            elif known["raised"] != event.raised:  # an earlier model raised it, and saw more of its past
                record |= {name: json.loads(known["record"])[name] for name in ("onset", "raised")}
            onset = event.onset if known["raised"] == event.raised else known["onset"]
            now = (onset, event.state, event.severity, json.dumps(record))
            if now != (known["onset"], known["state"], known["severity"], known["record"]):
                query = "UPDATE events SET onset = ?, state = ?, severity = ?, record = ? WHERE id = ?"
                self._store.execute(query, (*now, known["id"]))
            if (known["severity"], event.severity) == ("warning", "urgent"):
                self._history.ask_again(known["id"])
            if known["announced"] not in (event.severity, "urgent"):
                self.announce(event.run)
            if event.cleared is not None:
                self._clear(known["id"], event.cleared, clock)

    def hand_over(self, asset: str, events: Iterable[Event], now: float, clock: Clock, remark: str) -> None:
        """Pass the asset's open events to a new monitor, which has `events` open. Those that it does not see clear."""
        query = "SELECT id, record FROM events WHERE asset = ? AND open AND kind = 'fault' ORDER BY serial"
        old = self._store.execute(query, (asset,)).fetchall()
        new = [event for event in events if event.cleared is None]
        pairs = [(row, event) for row in old for event in new]
        pairs.sort(key=lambda pair: json.loads(pair[0]["record"])["sensors"] != "|".join(pair[1].sensors))
        heirs: dict[int, int] = {}
        for row, event in pairs:
            if row["id"] not in heirs and event.number not in heirs.values():
                heirs[row["id"]] = event.number
        for row in old:
            if row["id"] in heirs:
                self._store.execute("UPDATE events SET number = ? WHERE id = ?", (heirs[row["id"]], row["id"]))
            else:
                self._clear(row["id"], now, clock, remark=remark)
        self.record(new, clock)

    def revive(self, events: Iterable[int]) -> None:
        """Open cleared events again, for a `hand_over`. They are announced anew."""
        query = "UPDATE events SET open = 1, cleared = NULL, announced = NULL WHERE id = ?"
        self._store.executemany(query, [(event,) for event in events])

    def outages(self) -> dict[tuple[str, str], sqlite3.Row]:
        """Those that are open, by their kind and what they are about."""
        rows = self._store.execute("SELECT * FROM events INDEXED BY open_events WHERE open AND kind != 'fault'")
        return {(row["kind"], row["asset"]): row for row in rows}

    def begin_outage(self, kind: str, name: str, onset: float, severity: str, remark: str) -> None:
        event = _outage(kind, name, onset, severity, remark)
        self._add(kind, event, _record(event, UTC_CLOCK))
        self.announce(name)

    def end_outage(self, event: int) -> None:
        self._clear(event, time.time() // 1, UTC_CLOCK)

    def announce(self, asset: str | None = None) -> None:
        """Announce the open events that are new or have become urgent, unless their asset is shelved."""
        if self._outbox is None:
            return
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
        key = event.id
        while self._row(key):  # as when a deleted asset's counter begins again
            key += 1
        times = (event.onset, event.raised, clock_of(record["raised"]), time.time())
        added = self._store.execute(
            "INSERT INTO events (id, kind, asset, open, number, onset, raised, clock, recorded_at, state, severity,"
            " record) VALUES (?, ?, ?, 1, nullif(?, -1), ?, ?, ?, ?, ?, ?, ?)",
            (key, kind, event.run, event.number, *times, event.state, event.severity, json.dumps(record)),
        )
        self._store.execute("DELETE FROM events WHERE serial <= ? - ? AND NOT open", (added.lastrowid, self._keep))
        return self._row(key)

    def _clear(self, event: int, when: float, clock: Clock, **changes: str) -> None:
        record = json.loads(self._row(event)["record"]) | {"cleared": time_text(when, clock)} | changes
        query = "UPDATE events SET open = 0, number = NULL, cleared = ?, record = ? WHERE id = ?"
        self._store.execute(query, (when, json.dumps(record), event))
        if self._outbox and (row := self._row(event))["announced"]:
            self._outbox.post("cleared", self._history.view(row), row["announced"])
