"""The assets of a state folder, each with its newest row and the snapshots of its monitor and its feed."""

import json
import math
import sqlite3
from collections.abc import Iterable
from typing import Any


class Assets:
    """Its changes join the store's open transaction."""

    def __init__(self, store: sqlite3.Connection) -> None:
        self._store = store

    def names(self) -> list[str]:
        return [name for (name,) in self._store.execute("SELECT name FROM assets")]

    def exists(self, name: str) -> bool:
        return bool(self._store.execute("SELECT 1 FROM assets WHERE name = ?", (name,)).fetchone())

    def count(self) -> int:
        return self._store.execute("SELECT count(*) FROM assets").fetchone()[0]

    def add(self, names: Iterable[str]) -> None:
        self._store.executemany("INSERT OR IGNORE INTO assets (name) VALUES (?)", [(name,) for name in names])

    def delete(self, name: str) -> None:
        self._store.execute("DELETE FROM assets WHERE name = ?", (name,))

    def saved(self, name: str) -> sqlite3.Row | None:
        """The asset with its monitor, once it has begun."""
        query = "SELECT * FROM assets JOIN monitors ON asset = name WHERE name = ?"
        return self._store.execute(query, (name,)).fetchone()

    def models(self) -> dict[str, str]:
        """The fingerprint of each asset's model."""
        return dict(map(tuple, self._store.execute("SELECT asset, model FROM monitors")))

    def last_time(self, name: str) -> float:
        """That of the asset's newest row, on its own clock, or minus infinity."""
        row = self._store.execute(
            "SELECT time FROM kept WHERE asset = ? ORDER BY time DESC LIMIT 1", (name,)
        ).fetchone()
        return row["time"] if row else -math.inf

    def statuses(self, name: str | None = None) -> list[sqlite3.Row]:
        """Each asset, or the one named, with the counts of its open faults, and the state of one as `alarm`."""
        return self._store.execute(
            "SELECT assets.*, count(id) AS events, count(acknowledged_at) AS acknowledged, min(state) AS alarm"
            " FROM assets LEFT JOIN events INDEXED BY open_events ON asset = name AND open AND kind = 'fault'"
            f" {'' if name is None else 'WHERE name = :name'} GROUP BY name",
            {"name": name},
        ).fetchall()

    def set_clock(self, name: str, zone: str | None, period: float) -> None:
        query = "UPDATE assets SET zone = ?1, period = ?2 WHERE name = ?3 AND (zone IS NOT ?1 OR period IS NOT ?2)"
        self._store.execute(query, (zone, period, name))

    def set_kept(self, name: str, rows: int) -> None:
        self._store.execute("UPDATE assets SET kept = ?1 WHERE name = ?2 AND kept IS NOT ?1", (rows, name))

    def set_seen(self, name: str, seen_at: float) -> None:
        self._store.execute("UPDATE assets SET seen_at = ? WHERE name = ?", (seen_at, name))

    def set_latest(self, name: str, seen_at: float, answer: str, missing: str) -> None:
        query = "UPDATE assets SET seen_at = ?, latest = ?, missing = ? WHERE name = ?"
        self._store.execute(query, (seen_at, answer, missing, name))

    def shelve(self, name: str, until: float, reason: str) -> None:
        query = "UPDATE assets SET shelved_until = ?, shelved_for = ? WHERE name = ?"
        self._store.execute(query, (until, reason, name))

    def save_monitor(self, name: str, model: str, layout: dict[str, Any], time: float, state: bytes | None) -> None:
        query = "INSERT OR REPLACE INTO monitors VALUES (?, ?, ?, ?, ?)"
        self._store.execute(query, (name, model, json.dumps(layout), time, state))

    def feed(self, name: str) -> bytes | None:
        row = self._store.execute("SELECT state FROM feeds WHERE asset = ?", (name,)).fetchone()
        return row and row["state"]

    def save_feed(self, name: str, state: bytes) -> None:
        self._store.execute("INSERT OR REPLACE INTO feeds VALUES (?, ?)", (name, state))

    def drop_feed(self, name: str) -> None:
        self._store.execute("DELETE FROM feeds WHERE asset = ?", (name,))
