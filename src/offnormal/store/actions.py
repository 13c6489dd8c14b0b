"""Who did what. The record outlasts the assets and events that it names."""

import sqlite3
import time
from typing import Any

from offnormal.store.times import utc_text


class Actions:
    """Its changes join the store's open transaction."""

    def __init__(self, store: sqlite3.Connection) -> None:
        self._store = store

    def add(
        self, who: str | None, action: str, asset: str | None = None, event: int | None = None, detail: str = ""
    ) -> None:
        self._store.execute(
            "INSERT INTO actions (done_at, who, action, asset, event, detail) VALUES (?, ?, ?, ?, ?, ?)",
            (time.time(), who, action, asset, event, detail),
        )

    def of_event(self, event: int) -> list[dict[str, Any]]:
        """Oldest first. They hold the acknowledgements and outcomes that no longer stand, too."""
        rows = self._store.execute("SELECT * FROM actions WHERE event = ? ORDER BY id", (event,))
        return [
            {"time": utc_text(row["done_at"])} | {name: row[name] for name in ("who", "action", "detail")}
            for row in rows
        ]

    def find(self, asset: str | None, before: int | None, limit: int) -> list[dict[str, Any]]:
        """Newest first."""
        tests = {"asset = :asset": asset is not None, "id < :before": before is not None}
        where = " AND ".join(test for test, wanted in tests.items() if wanted) or "1"
        query = f"SELECT * FROM actions WHERE {where} ORDER BY id DESC LIMIT :limit"
        return [
            {"time": utc_text(row["done_at"])} | {name: row[name] for name in row.keys() if name != "done_at"}  # noqa: SIM118
            for row in self._store.execute(query, {"asset": asset, "before": before, "limit": limit})
        ]
