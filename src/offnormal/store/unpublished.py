"""Rows on their way to MQTT. They are saved with the rows themselves, and leave when the broker has them."""

import json
import math
import sqlite3
from collections.abc import Iterable
from functools import lru_cache
from itertools import product

import numpy as np

PAYLOADS = {
    "rows": "NEW.answer",
    "expected": "expected_text(NEW.answer, NEW.expected, (SELECT layout FROM monitors WHERE asset = NEW.asset))",
}
# For each table: which of its rows are new, and not only being sorted.
NEW = {"recent": "1", "rows": "NOT EXISTS (SELECT 1 FROM unsorted WHERE asset = NEW.asset AND time = NEW.time)"}


class Unpublished:
    """From now on, each new row leaves a message for each of the `leaves`, whatever wrote the row."""

    def __init__(self, store: sqlite3.Connection, leaves: Iterable[str]) -> None:
        self._store = store
        store.create_function("expected_text", 3, expected_text)
        for leaf, (table, new) in product(leaves, NEW.items()):
            store.execute(
                f"CREATE TEMP TRIGGER publish_{leaf}_{table} AFTER INSERT ON main.{table} WHEN {new} BEGIN"
                f" INSERT INTO unpublished (asset, leaf, payload) VALUES (NEW.asset, '{leaf}', {PAYLOADS[leaf]}); END"
            )
        store.execute(f"DELETE FROM unpublished WHERE leaf NOT IN ({', '.join(map(repr, leaves))})")

    def after(self, key: int, limit: int) -> list[sqlite3.Row]:
        query = "SELECT * FROM unpublished WHERE id > ? ORDER BY id LIMIT ?"
        return self._store.execute(query, (key, limit)).fetchall()

    def published(self, keys: Iterable[int]) -> None:
        self._store.executemany("DELETE FROM unpublished WHERE id = ?", [(key,) for key in keys])

    def trim(self, keep: int) -> int:
        """Drop those that are older than the last `keep` ever made. Gives their number."""
        query = "DELETE FROM unpublished WHERE id <= (SELECT max(id) FROM unpublished) - ?"
        return self._store.execute(query, (keep,)).rowcount


@lru_cache(64)
def _channels(layout: str) -> list[str]:
    return json.loads(layout)["channels"]


def expected_text(answer: str, expected: bytes, layout: str) -> str:
    """What each channel should have read in a stored row, in the form of a sample, with its spread."""
    names, message = _channels(layout), {"time": json.loads(answer)["time"]}
    for field, numbers in zip(("values", "spread"), np.frombuffer(expected, "<f4").reshape(2, -1), strict=True):
        short = numbers.astype(str).astype(float).tolist()
        message[field] = {name: x if math.isfinite(x) else None for name, x in zip(names, short, strict=True)}
    return json.dumps(message)
