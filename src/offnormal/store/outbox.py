"""Announcements that have not reached their receivers. None leaves until it has, or a person discards it."""

import json
import re
import sqlite3
import time
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any
from uuid import uuid4

from offnormal.core.verdict import SEVERITIES

OF_THE_PLANT = ("link_lost", "undelivered")  # kinds of event that belong to no one asset


def announcement(change: str, event: dict[str, Any]) -> str:
    """Its key is the same at each try, and that of no other message of any service."""
    return json.dumps({"change": change, "key": uuid4().hex, "event": event})


@dataclass(frozen=True)
class Route:
    """What a receiver wants to hear."""

    assets: tuple[str, ...] = ("*",)  # names, in which a star stands for any text
    severity: str = "warning"  # the least

    def wants(self, kind: str, asset: str, severity: str) -> bool:
        named = (re.fullmatch(".*".join(map(re.escape, name.split("*"))), asset) for name in self.assets)
        return SEVERITIES.index(severity) >= SEVERITIES.index(self.severity) and (kind in OF_THE_PLANT or any(named))


class Outbox:
    """Its changes join the store's open transaction, so an event and its messages are kept or lost together."""

    def __init__(self, store: sqlite3.Connection, routes: Mapping[str, Route]) -> None:
        self._store, self.routes = store, dict(routes)

    def split(self, receiver: str, parts: list[str]) -> None:
        """Let several receivers take the place of one, each with a copy of what waited for it."""
        self.routes |= dict.fromkeys(parts, self.routes.pop(receiver))
        query = "INSERT INTO outbox (receiver, message, posted_at) SELECT ?, message, posted_at FROM outbox"
        self._store.executemany(f"{query} WHERE receiver = ? ORDER BY id", [(part, receiver) for part in parts])
        self.discard(receiver)

    def post(self, change: str, event: dict[str, Any], severity: str) -> None:
        """Queue a message for each receiver that wants the event at this severity."""
        kind, asset = event["kind"], event["asset"]
        message = announcement(change, event)
        self._store.executemany(
            "INSERT INTO outbox (receiver, message, posted_at) VALUES (?, ?, ?)",
            [
                (receiver, message, time.time())
                for receiver, route in self.routes.items()
                if route.wants(kind, asset, severity) and (kind, asset) != ("undelivered", receiver)
            ],
        )

    def due(self, receiver: str, limit: int) -> list[sqlite3.Row]:
        """The receiver's next messages, oldest first."""
        query = "SELECT * FROM outbox WHERE receiver = ? AND refused IS NULL ORDER BY id LIMIT ?"
        return self._store.execute(query, (receiver, limit)).fetchall()

    def settle(self, refusals: Mapping[int, str | None]) -> None:
        """Drop the messages that have arrived, and set aside those with a cause of refusal."""
        for key, cause in refusals.items():
            if cause is None:
                self._store.execute("DELETE FROM outbox WHERE id = ?", (key,))
            else:
                self._store.execute("UPDATE outbox SET refused = ? WHERE id = ?", (cause, key))

    def next_refused(self, receiver: str, after: int) -> sqlite3.Row | None:
        query = "SELECT * FROM outbox WHERE receiver = ? AND refused IS NOT NULL AND id > ? ORDER BY id LIMIT 1"
        return self._store.execute(query, (receiver, after)).fetchone()

    def discard(self, receiver: str) -> int:
        """Give up all that a receiver has not taken. Gives their number."""
        return self._store.execute("DELETE FROM outbox WHERE receiver = ?", (receiver,)).rowcount

    def counts(self) -> dict[str, dict[str, Any]]:
        """For each receiver, also one that has left the settings: how many messages wait, how many it has refused and
        one cause of that, and when the oldest was made."""
        rows = self._store.execute(
            "SELECT receiver, count(*) - count(refused), count(refused), max(refused), min(posted_at)"
            " FROM outbox GROUP BY receiver"
        )
        found = dict.fromkeys(self.routes, (0, 0, None, None)) | {row[0]: tuple(row)[1:] for row in rows}
        fields = ("waiting", "refused", "cause", "since")
        return {name: dict(zip(fields, row, strict=True)) for name, row in found.items()}

    def undelivered(self, receiver: str, limit: int) -> list[sqlite3.Row]:
        query = "SELECT * FROM outbox WHERE receiver = ? ORDER BY id LIMIT ?"
        return self._store.execute(query, (receiver, limit)).fetchall()
