"""Events as people work them: finding, acknowledging and noting."""

import json
import sqlite3
import time
from typing import Any

from offnormal.store.actions import Actions
from offnormal.store.database import utc_text


class History:
    """Its changes join the store's open transaction."""

    def __init__(self, store: sqlite3.Connection) -> None:
        self._store, self._actions = store, Actions(store)

    def get(self, event: int) -> dict[str, Any] | None:
        row = self._store.execute("SELECT * FROM events WHERE id = ?", (event,)).fetchone()
        return row and self.view(row)

    def view(self, row: sqlite3.Row) -> dict[str, Any]:
        """An event as the routes and the announcements give it."""
        notes = [
            {"time": utc_text(note["written_at"]), "who": note["who"], "text": note["text"]}
            for note in self._store.execute("SELECT * FROM notes WHERE event = ? ORDER BY id", (row["id"],))
        ]
        return (
            {name: row[name] for name in ("id", "kind", "asset", "severity")}
            | json.loads(row["record"])
            | {
                "acknowledged": utc_text(row["acknowledged_at"]),
                "acknowledged_by": row["acknowledged_by"],
                "note": notes[0]["text"] if notes else row["acknowledged_at"] and "",
                "notes": notes,
            }
        )

    def find(
        self,
        asset: str | None = None,
        still_open: bool | None = None,
        before: int | None = None,
        limit: int = -1,
        outages: bool = False,
    ) -> list[dict[str, Any]]:
        """Faults, or else outages, the last recorded first. `before` is the id of an event."""
        tests = {
            "kind != 'fault'" if outages else "kind = 'fault'": True,
            "asset = :asset": asset is not None,
            "open": still_open is True,
            "NOT open": still_open is False,
            "serial < (SELECT serial FROM events WHERE id = :before)": before is not None,
        }
        where = " AND ".join(test for test, wanted in tests.items() if wanted)
        index = "INDEXED BY open_events" if still_open else ""
        query = f"SELECT * FROM events {index} WHERE {where} ORDER BY serial DESC LIMIT :limit"
        rows = self._store.execute(query, {"asset": asset, "before": before, "limit": limit})
        return [self.view(row) for row in rows]

    def acknowledge(self, event: int, who: str | None, note: str) -> dict[str, Any] | None:
        """The event, if there is one. Only its first acknowledgement counts, but no note is lost."""
        if (found := self.get(event)) is None:
            return None
        if not found["acknowledged"]:
            query = "UPDATE events SET acknowledged_at = ?, acknowledged_by = ? WHERE id = ?"
            self._store.execute(query, (time.time(), who, event))
            self._actions.add(who, "acknowledged", found["asset"], event)
        if note and not any((one["who"], one["text"]) == (who, note) for one in found["notes"]):  # as in a retry
            self.add_note(event, who, note)
        return self.get(event)

    def add_note(self, event: int, who: str | None, text: str) -> None:
        query = "INSERT INTO notes (event, written_at, who, text) VALUES (?, ?, ?, ?)"
        self._store.execute(query, (event, time.time(), who, text))
