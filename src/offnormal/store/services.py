"""When assets were serviced. Times are on each asset's clock."""

import sqlite3


class Services:
    """Its changes join the store's open transaction."""

    def __init__(self, store: sqlite3.Connection) -> None:
        self._store = store

    def add(self, asset: str, time: float, event: int | None, who: str | None) -> None:
        """An event has one service, and so has a moment."""
        self.remove(asset, time, event)
        self._store.execute("INSERT INTO services VALUES (?, ?, ?, ?)", (asset, time, event, who))

    def remove(self, asset: str, time: float | None, event: int | None) -> None:
        """That of an event or, without one, that of a moment."""
        query = "DELETE FROM services WHERE asset = ?1 AND (event = ?3 OR (coalesce(event, ?3) IS NULL AND time = ?2))"
        self._store.execute(query, (asset, time, event))

    def of(self, asset: str) -> list[sqlite3.Row]:
        """Oldest first."""
        return self._store.execute("SELECT * FROM services WHERE asset = ? ORDER BY time", (asset,)).fetchall()

    def after_onset(self, event: int) -> float | None:
        """The time from an event's onset to its service."""
        query = "SELECT time - onset FROM events JOIN services USING (asset) WHERE id = ?1 AND event = ?1"
        row = self._store.execute(query, (event,)).fetchone()
        return row and row[0]
