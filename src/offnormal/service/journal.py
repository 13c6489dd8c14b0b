"""An asset's recent rows: they answer retries, draw trends, and bring a monitor back after a restart."""

import json
import sqlite3
from dataclasses import dataclass
from typing import Any

import numpy as np

from offnormal.core.errors import InputError
from offnormal.core.run import GAP, Array, Schema
from offnormal.core.verdict import Verdicts
from offnormal.reader import match, reading
from offnormal.service.samples import units_differ


@dataclass(frozen=True)
class Journal:
    store: sqlite3.Connection
    asset: str
    schema: Schema

    def write(self, values: Array, verdicts: Verdicts, answers: list[str]) -> None:
        with np.errstate(over="ignore"):
            expected = np.concatenate([verdicts.expected, verdicts.spread], axis=1, dtype="<f4")
        self.store.executemany(
            "INSERT INTO rows VALUES (?, ?, ?, ?, ?)",
            (
                (self.asset, time, answer, readings.tobytes(), estimate.tobytes())
                for time, answer, readings, estimate in zip(
                    verdicts.time.tolist(), answers, values.astype("<f8"), expected, strict=True
                )
            ),
        )

    def readings(self, after: float) -> tuple[Array, Array]:
        """The times and values of the rows after a time."""
        query = "SELECT time, readings FROM rows WHERE asset = ? AND time > ? ORDER BY time"
        rows = self.store.execute(query, (self.asset, after)).fetchall()
        values = np.frombuffer(bytearray().join(row["readings"] for row in rows), "<f8")
        return np.array([row["time"] for row in rows]), values.reshape(len(rows), len(self.schema.channels))

    def answers(self, times: list[float]) -> list[str]:
        """The rows that were made at these times."""
        query = "SELECT answer FROM rows WHERE asset = ? AND time = ?"
        return [row["answer"] for time in times for row in self.store.execute(query, (self.asset, time))]

    def last(self, count: int) -> list[sqlite3.Row]:
        query = "SELECT * FROM rows WHERE asset = ? ORDER BY time DESC LIMIT ?"
        return self.store.execute(query, (self.asset, count)).fetchall()[::-1]

    def withdraw(self, time: float) -> None:
        self.store.execute("DELETE FROM rows WHERE asset = ? AND time = ?", (self.asset, time))

    def prune(self, keep: int, before: float) -> None:
        """Drop all but the last `keep` rows, but none from `before` on: their request may yet be retried."""
        self.store.execute(
            "DELETE FROM rows WHERE asset = :asset AND time < :before AND time <= "
            "(SELECT time FROM rows WHERE asset = :asset ORDER BY time DESC LIMIT 1 OFFSET :keep)",
            {"asset": self.asset, "before": before, "keep": keep},
        )

    def rearrange(self, old: dict[str, Any]) -> None:
        """Rewrite the rows, which have the layout `old`, in that of the schema."""
        rows = self.store.execute("SELECT rowid, * FROM rows WHERE asset = ?", (self.asset,)).fetchall()
        readings, expected = _arrays(rows, len(old["channels"]))
        readings = rearranged(readings, old, self.schema).astype("<f8")
        expected = by_name(expected, old, self.schema).astype("<f4")
        self.store.executemany(
            "UPDATE rows SET readings = ?, expected = ? WHERE rowid = ?",
            ((a.tobytes(), b.tobytes(), row["rowid"]) for a, b, row in zip(readings, expected, rows, strict=True)),
        )

    def trend(self, columns: list[int], count: int) -> dict[str, Any]:
        """What some channels read and should have read over the last rows. Non-finite numbers stay in."""
        rows = self.last(count)
        readings, expected = _arrays(rows, len(self.schema.channels))
        answers = [json.loads(row["answer"]) for row in rows]
        names = self.schema.channels
        return {
            **{name: [answer[name] for answer in answers] for name in ("time", "state", "sensors", "score")},
            "clock": self.schema.clock.kind,
            "gap": GAP * self.schema.period,
            "names": names,
            "channels": [
                {
                    "name": names[column],
                    "unit": self.schema.units.get(names[column], ""),
                    "words": self.schema.states.get(names[column]),
                    "measured": readings[:, column].tolist(),
                    "expected": expected[:, 0, column].tolist(),
                    "spread": expected[:, 1, column].tolist(),
                }
                for column in columns
            ],
        }


def _arrays(rows: list[sqlite3.Row], channels: int) -> tuple[Array, Array]:
    readings = np.frombuffer(b"".join(row["readings"] for row in rows), "<f8").reshape(len(rows), channels)
    return readings, np.frombuffer(b"".join(row["expected"] for row in rows), "<f4").reshape(len(rows), 2, channels)


def layout_of(schema: Schema) -> dict[str, Any]:
    """What gives meaning to stored arrays and times, as JSON."""
    states = {channel: list(words) for channel, words in schema.states.items()}
    return {"channels": list(schema.channels), "states": states, "dated": schema.clock.kind == "dated"}


def _places(old: dict[str, Any], schema: Schema) -> list[int]:
    """Where each channel stood in the layout `old`, or -1."""
    return [
        -1 if at is None or units_differ(old["channels"][at], schema.units.get(channel, "")) else at
        for channel, at in zip(schema.channels, match(old["channels"], schema.channels), strict=True)
    ]


def check_successor(old: dict[str, Any], schema: Schema) -> None:
    """Refuse a model that cannot go on from rows with the layout `old`."""
    if old["dated"] != layout_of(schema)["dated"]:
        raise InputError("one model counts time by dates, and the other by plain numbers")
    shared = sum(at >= 0 for at in _places(old, schema))
    if 2 * shared < len(schema.channels):
        raise InputError(f"the old model has only {shared} of the new one's {len(schema.channels)} channels")


def by_name(array: Array, old: dict[str, Any], schema: Schema, absent: float = np.nan) -> Array:
    """The last axis of `array`, from the channels of the layout `old` to those of `schema`."""
    return np.concatenate([array, np.full((*array.shape[:-1], 1), absent)], axis=-1)[..., _places(old, schema)]


def rearranged(readings: Array, old: dict[str, Any], schema: Schema) -> Array:
    """As `by_name`, with each state's word given the code that it has in `schema`."""
    readings = by_name(readings, old, schema)
    for column, (channel, at) in enumerate(zip(schema.channels, _places(old, schema), strict=True)):
        before = readings[..., column].copy()
        for code, word in enumerate(old["states"].get(old["channels"][at], ())):
            now = reading(word, None, schema.states.get(channel, ()))
            readings[..., column] = np.where(before == code, now, readings[..., column])
    return readings
