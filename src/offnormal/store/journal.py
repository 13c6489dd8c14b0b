"""An asset's recent rows: they answer retries, draw trends, and bring a monitor back after a restart."""

import json
import math
import sqlite3
import zlib
from collections.abc import Mapping
from dataclasses import dataclass
from itertools import repeat
from typing import Any

import numpy as np
from pydantic_core import from_json

from offnormal.core.run import GAP, Array, Schema
from offnormal.core.verdict import STATES
from offnormal.store import recent
from offnormal.store.layout import by_name, rearranged

MANY = 32  # rows that fill pages of their own, and so go straight to their place
TRENDS = 4  # channels that are drawn for an event
LEAD_IN = 150  # rows before an event's onset that its trends show
LEAD_OUT = 50  # and rows after its end
POINTS = 600  # of an event's trend; a longer one is thinned


@dataclass(frozen=True)
class Journal:
    store: sqlite3.Connection
    asset: str
    schema: Schema

    def write(self, time: Array, values: Array, columns: Mapping[str, Any], answers: list[str], late: bool) -> None:
        """`columns` are those of `Verdicts`. `late` rows are older than the newest."""
        with np.errstate(over="ignore"):
            expected = np.concatenate([columns["expected"], columns["spread"]], axis=1, dtype="<f4")
        if many := late or len(answers) >= MANY:
            self.sort()
        self.store.executemany(
            f"INSERT INTO {'rows' if many else 'recent'} (asset, time, answer, readings, expected) VALUES (?,?,?,?,?)",
            zip(repeat(self.asset), time.tolist(), answers, np.ascontiguousarray(values, "<f8"), expected),
        )

    def sort(self) -> None:
        recent.sort(self.store, self.asset)

    def readings(self, after: float) -> tuple[Array, Array]:
        """The times and values of the rows after a time."""
        query = "SELECT time, readings FROM kept WHERE asset = ? AND time > ? ORDER BY time"
        rows = self.store.execute(query, (self.asset, after)).fetchall()
        values = np.frombuffer(bytearray().join(row["readings"] for row in rows), "<f8")
        return np.array([row["time"] for row in rows]), values.reshape(len(rows), len(self.schema.channels))

    def expected(self) -> Array:
        """What each channel should have read in every row."""
        rows = self.store.execute("SELECT * FROM kept WHERE asset = ? ORDER BY time", (self.asset,)).fetchall()
        return _arrays(rows, len(self.schema.channels))[1][:, 0]

    def answers(self, times: list[float]) -> list[str]:
        """The rows that were made at these times."""
        query = "SELECT answer FROM kept WHERE asset = ? AND time = ?"
        return [row["answer"] for time in times for row in self.store.execute(query, (self.asset, time))]

    def last(self, count: int) -> list[sqlite3.Row]:
        query = "SELECT * FROM kept WHERE asset = ? ORDER BY time DESC LIMIT ?"
        return self.store.execute(query, (self.asset, count)).fetchall()[::-1]

    def latest(self, count: int) -> tuple[Array, Array]:
        """The values and states of the last rows."""
        rows = self.last(count)
        return _arrays(rows, len(self.schema.channels))[0], states(rows)

    def recall(self, time: float) -> tuple[float, Array] | None:
        """The time and the readings of the first row at or after a time."""
        query = "SELECT time, readings FROM kept WHERE asset = ? AND time >= ? ORDER BY time LIMIT 1"
        row = self.store.execute(query, (self.asset, time)).fetchone()
        return row and (row["time"], np.frombuffer(row["readings"], "<f8"))

    def withdraw(self, since: float) -> int:
        """Drop the rows from a time on, and give their number. The faults that began in them keep their trends."""
        self.sort()
        self.keep_trends(since=since)
        self.store.execute("DELETE FROM recent WHERE asset = ?", (self.asset,))  # or their copies would pass for new
        return self.store.execute("DELETE FROM rows WHERE asset = ? AND time >= ?", (self.asset, since)).rowcount

    def prune(self, keep: int, before: float) -> None:
        """Drop all but the last `keep` rows, but none from `before` on: their request may yet be retried."""
        self.sort()
        query = "SELECT time FROM kept WHERE asset = ? ORDER BY time DESC LIMIT 1 OFFSET ?"
        first = min(self._time(query, keep - 1, absent=-math.inf), before)
        if self._step(first, -1) > -math.inf:
            self.keep_trends(self._step(first, LEAD_IN))
            self.store.execute("DELETE FROM rows WHERE asset = ? AND time < ?", (self.asset, first))

    def rearrange(self, old: dict[str, Any]) -> None:
        """Rewrite the rows, which have the layout `old`, in that of the schema."""
        self.sort()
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
        return self._trend(columns, self.last(count))

    def behind(self, evidence: list[dict[str, Any]]) -> list[int]:
        """The channels to draw for an event."""
        names = self.schema.channels
        chosen = dict.fromkeys([*(item["channel"] for item in evidence), *names])
        return [names.index(name) for name in chosen if name in names][:TRENDS]

    def event_trend(self, event: int) -> dict[str, Any]:
        """The trends around one of the asset's faults, from the rows. See `kept_trend` for an older one."""
        row = self.store.execute("SELECT * FROM events WHERE id = ?", (event,)).fetchone()
        span = self._step(row["onset"], -LEAD_IN), math.inf if row["open"] else self._step(row["cleared"], LEAD_OUT)
        query = "SELECT * FROM kept WHERE asset = ? AND time BETWEEN ? AND ? ORDER BY time"
        rows = self.store.execute(query, (self.asset, *span)).fetchall()
        stride = math.ceil(len(rows) / POINTS) or 1
        trend = self._trend(self.behind(json.loads(row["record"])["evidence"]), rows[::stride])
        return trend | {"gap": stride * trend["gap"]}

    def keep_trends(self, until: float = math.inf, since: float = -math.inf) -> None:
        """Copy the trends of the faults that began between two times, since their rows are about to go."""
        query = (
            "SELECT id FROM events WHERE asset = ? AND kind = 'fault' AND onset BETWEEN ? AND ?"
            " AND NOT EXISTS (SELECT 1 FROM trends WHERE event = id)"
        )
        for (event,) in self.store.execute(query, (self.asset, since, until)).fetchall():
            packed = zlib.compress(json.dumps(self.event_trend(event)).encode())
            self.store.execute("INSERT INTO trends VALUES (?, ?)", (event, packed))

    def _step(self, time: float, rows: int) -> float:
        """The time of the row so many after `time`, or before it. Infinite where the rows end first."""
        test, order = (">=", "ASC") if rows > 0 else ("<=", "DESC")
        query = f"SELECT time FROM kept WHERE asset = ? AND time {test} ? ORDER BY time {order} LIMIT 1 OFFSET ?"
        return self._time(query, time, abs(rows), absent=math.copysign(math.inf, rows))

    def _time(self, query: str, *parameters: float, absent: float) -> float:
        row = self.store.execute(query, (self.asset, *parameters)).fetchone()
        return row["time"] if row else absent

    def _trend(self, columns: list[int], rows: list[sqlite3.Row]) -> dict[str, Any]:
        readings, expected = _arrays(rows, len(self.schema.channels))
        answers = [json.loads(row["answer"]) for row in rows]
        names = self.schema.channels
        return {
            **{name: [answer[name] for answer in answers] for name in ("time", "state", "sensors", "score")},
            "clock": self.schema.clock.kind,
            "seconds": self.schema.clock.seconds,
            "gap": GAP * self.schema.period,
            "names": names,
            "channels": [
                {
                    "name": names[column],
                    "unit": self.schema.units.get(names[column], ""),
                    "words": self.schema.states.get(names[column]),
                    "measured": readings[:, column].tolist(),
                    "expected": _short(expected[:, 0, column]),
                    "spread": _short(expected[:, 1, column]),
                }
                for column in columns
            ],
        }


def states(rows: list[sqlite3.Row]) -> Array:
    """The `State` of each stored row."""
    return np.array([STATES.index(from_json(row["answer"])["state"]) for row in rows], int)


def kept_trend(store: sqlite3.Connection, event: int) -> dict[str, Any] | None:
    """The trends around a fault whose rows have gone."""
    row = store.execute("SELECT trend FROM trends WHERE event = ?", (event,)).fetchone()
    return row and json.loads(zlib.decompress(row["trend"]))


def _short(numbers: Array) -> list[float]:
    """Without the digits that float32 never had."""
    return numbers.astype(str).astype(float).tolist()


def _arrays(rows: list[sqlite3.Row], channels: int) -> tuple[Array, Array]:
    readings = np.frombuffer(b"".join(row["readings"] for row in rows), "<f8").reshape(len(rows), channels)
    return readings, np.frombuffer(b"".join(row["expected"] for row in rows), "<f4").reshape(len(rows), 2, channels)
