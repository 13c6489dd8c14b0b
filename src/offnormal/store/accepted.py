"""Each asset's accepted models: a stack on top of its model file, from which the newest can be taken back."""

import json
import sqlite3
import time
from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True)
class Accepted:
    """What one `accept` made."""

    fingerprint: str
    file: bytes
    serviced: bool
    since: float
    until: float
    event: int | None
    summary: dict[str, Any]


class AcceptedModels:
    """`base` is the fingerprint of the asset's model file. Its changes join the store's open transaction, so a model,
    the monitor that uses it and the event that it closes are kept or lost together."""

    def __init__(self, store: sqlite3.Connection) -> None:
        self._store = store

    def push(self, asset: str, base: str, new: Accepted, who: str | None) -> None:
        self._store.execute(
            "INSERT INTO accepted (asset, base, fingerprint, serviced, since, until, event, summary, accepted_at, who,"
            " file) VALUES (:asset, :base, :fingerprint, :serviced, :since, :until, :event, :summary, :now, :who,"
            " :file)",
            vars(new)
            | {"asset": asset, "base": base, "summary": json.dumps(new.summary), "now": time.time(), "who": who},
        )

    def standing(self, asset: str, base: str) -> sqlite3.Row | None:
        """The one in use, with its `file`; None where that is the model file itself."""
        query = "SELECT * FROM accepted WHERE asset = ? AND base = ? AND undone_at IS NULL ORDER BY id DESC LIMIT 1"
        return self._store.execute(query, (asset, base)).fetchone()

    def undo(self, key: int) -> None:
        self._store.execute("UPDATE accepted SET undone_at = ?, file = NULL WHERE id = ?", (time.time(), key))

    def history(self, asset: str) -> list[sqlite3.Row]:
        """All that were accepted, newest first, without their files."""
        columns = "id, base, fingerprint, serviced, since, until, event, summary, accepted_at, who, undone_at"
        return self._store.execute(
            f"SELECT {columns} FROM accepted WHERE asset = ? ORDER BY id DESC", (asset,)
        ).fetchall()
