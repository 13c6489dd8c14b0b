"""The event log: one record a problem, who has seen it, and the messages that announce it."""

import json
import math
import sqlite3
import time
from collections.abc import Iterable
from typing import Any

from offnormal.core.run import Clock
from offnormal.core.verdict import Event
from offnormal.service.settings import Settings
from offnormal.service.times import time_text, utc_text

OUTBOX = 10_000  # messages kept for receivers that are down; the oldest go first


def _finite(number: float) -> float | None:
    return float(number) if math.isfinite(number) else None


def _record(event: Event, clock: Clock) -> dict[str, Any]:
    return {
        "run": event.run,
        "onset": time_text(event.onset, clock),
        "raised": time_text(event.raised, clock),
        "cleared": None if event.cleared is None else time_text(event.cleared, clock),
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


def _view(row: sqlite3.Row) -> dict[str, Any]:
    own = {"id": row["id"], "asset": row["asset"]}
    return own | json.loads(row["record"]) | {"acknowledged": utc_text(row["acknowledged_at"]), "note": row["note"]}


class EventLog:
    """Its changes join the store's open transaction, so an event and its message are kept or lost together."""

    def __init__(self, store: sqlite3.Connection, settings: Settings) -> None:
        self._store = store
        self._keep = settings.limits.events
        self._targets = [name for name in ("webhook", "mqtt") if getattr(settings, name)]

    def record(self, events: Iterable[Event], clock: Clock) -> None:
        """Take what a monitor says of its events."""
        for event in events:
            record = _record(event, clock)
            known = self._store.execute(
                "SELECT id, raised, record FROM events WHERE asset = ? AND number = ?", (event.run, event.number)
            ).fetchone()
            if known is None:
                key = self._store.execute(
                    "INSERT INTO events (asset, number, raised, record) VALUES (?, ?, ?, ?) RETURNING id",
                    (event.run, event.number, event.raised, json.dumps(record | {"cleared": None})),
                ).fetchone()[0]
                self._store.execute("DELETE FROM events WHERE id <= ? AND number IS NULL", (key - self._keep,))
                self.announce(event.run)
            else:
                key = known["id"]
                if known["raised"] != event.raised:  # an earlier model raised it, and saw more of its past
                    record |= {name: json.loads(known["record"])[name] for name in ("onset", "raised")}
            self._update(key, record)

    def hand_over(self, asset: str, events: Iterable[Event], now: float, clock: Clock, remark: str) -> None:
        """Pass the asset's open events to a new monitor, which has `events` open. Those that it does not see clear."""
        old = self._store.execute(
            "SELECT id, record FROM events WHERE asset = ? AND number IS NOT NULL ORDER BY id", (asset,)
        ).fetchall()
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
                ending = {"cleared": time_text(now, clock), "remark": remark}
                self._update(row["id"], json.loads(row["record"]) | ending)
        self.record(new, clock)

    def _update(self, key: int, record: dict[str, Any]) -> None:
        self._store.execute("UPDATE events SET record = ? WHERE id = ?", (json.dumps(record), key))
        if record["cleared"] is not None:
            row = self._store.execute("UPDATE events SET number = NULL WHERE id = ? RETURNING *", (key,)).fetchone()
            if row["announced"]:
                self._post("cleared", row)

    def announce(self, asset: str | None = None) -> None:
        """Announce the open events that nobody has been told of, unless their asset is shelved."""
        for row in self._store.execute(
            "SELECT events.* FROM events INDEXED BY open_events JOIN assets ON asset = name WHERE number IS NOT NULL"
            " AND NOT announced AND asset = coalesce(?, asset) AND coalesce(shelved_until, 0) <= ? ORDER BY id",
            (asset, time.time()),
        ).fetchall():
            self._store.execute("UPDATE events SET announced = 1 WHERE id = ?", (row["id"],))
            self._post("raised", row)

    def _post(self, change: str, row: sqlite3.Row) -> None:
        message = json.dumps({"change": change, "event": _view(row)})
        for target in self._targets:
            added = self._store.execute("INSERT INTO outbox (target, message) VALUES (?, ?)", (target, message))
            self._store.execute("DELETE FROM outbox WHERE id <= ? - ?", (added.lastrowid, OUTBOX))

    def next_message(self, target: str) -> tuple[int, str] | None:
        query = "SELECT id, message FROM outbox WHERE target = ? ORDER BY id LIMIT 1"
        return self._store.execute(query, (target,)).fetchone()

    def delivered(self, key: int) -> None:
        self._store.execute("DELETE FROM outbox WHERE id = ?", (key,))

    def waiting(self) -> dict[str, int]:
        """How many messages wait for each receiver."""
        query = "SELECT count(*) FROM outbox WHERE target = ?"
        return {target: self._store.execute(query, (target,)).fetchone()[0] for target in self._targets}

    def find(self, asset: str | None, still_open: bool | None, before: int | None, limit: int) -> list[dict[str, Any]]:
        """Events, newest first."""
        tests = {
            "asset = :asset": asset is not None,
            "number IS NOT NULL": still_open is True,
            "number IS NULL": still_open is False,
            "id < :before": before is not None,
        }
        where = " AND ".join(test for test, wanted in tests.items() if wanted) or "1"
        index = "INDEXED BY open_events" if still_open else ""
        query = f"SELECT * FROM events {index} WHERE {where} ORDER BY id DESC LIMIT :limit"
        return [_view(row) for row in self._store.execute(query, {"asset": asset, "before": before, "limit": limit})]

    def acknowledge(self, key: int, note: str) -> dict[str, Any] | None:
        """The event, if there is one. Only its first acknowledgement counts."""
        self._store.execute(
            "UPDATE events SET acknowledged_at = ?, note = ? WHERE id = ? AND acknowledged_at IS NULL",
            (time.time(), note, key),
        )
        row = self._store.execute("SELECT * FROM events WHERE id = ?", (key,)).fetchone()
        return row and _view(row)
