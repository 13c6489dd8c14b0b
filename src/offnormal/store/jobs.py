"""What scheduled jobs have judged of an asset, and where the last of them began, so that it can be said again."""

import json
import math
import sqlite3
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from offnormal.core.run import Array, after_gap


@dataclass
class Start:
    """An asset as a job found it."""

    model: str  # its fingerprint
    time: float = -math.inf  # of its last row
    state: bytes | None = None  # Monitor.dump
    carry: dict[str, Any] = field(default_factory=dict)  # see reader.joining.Stream.chunks
    events: dict[str, list[float]] = field(default_factory=dict)  # the open ones, by number: id, onset, raised


class Coverage:
    """Stretches of time whose rows were judged."""

    def __init__(self, stretches: list[tuple[float, float]]) -> None:
        self._old, self.new = stretches, list[tuple[float, float]]()

    def add(self, time: Array, period: float, previous: float) -> None:
        """`previous` is the time of the row before."""
        gaps = after_gap(time, period, previous)
        firsts = np.union1d([0], np.flatnonzero(gaps))
        since = np.where(gaps[firsts], time[firsts] - period / 2, previous)
        self.new += zip(since.tolist(), (time[np.r_[firsts[1:], 0] - 1] + period / 2).tolist(), strict=True)

    def lacks(self, time: Array) -> Array:
        since, until = np.array(sorted([(-math.inf, -math.inf), *self._old, *self.new])).T
        return np.maximum.accumulate(until)[np.searchsorted(since, time, "right") - 1] < time


class Jobs:
    """Those of one asset. Its changes join the store's open transaction."""

    def __init__(self, store: sqlite3.Connection, asset: str) -> None:
        self._store, self._asset = store, asset
        self._last = store.execute("SELECT * FROM jobs WHERE asset = ?", (asset,)).fetchone()
        self._number = self._last["number"] if self._last else 0

    def now(self, model: str, time: float, state: bytes) -> tuple[Start, Coverage]:
        """Where the next job begins, given the asset's monitor."""
        query = "SELECT number, id, onset, raised FROM events WHERE open AND asset = ? AND kind = 'fault'"
        events = {str(number): rest for number, *rest in self._store.execute(query, (self._asset,))}
        coverage, ended = self._coverage(self._number), self._last["ended"] if self._last else -math.inf
        if time > ended:  # the service has judged those
            coverage.new.append((ended, time))
        carry = json.loads(self._last["carry"]) if self._last and time == ended else {}
        return Start(model, time, state, carry, events), coverage

    def last(self) -> tuple[Start, Coverage] | None:
        """Where the last job began."""
        last = self._last
        return last and (Start(**json.loads(last["start"]), state=last["state"]), self._coverage(self._number - 1))

    def finish(self, start: Start, coverage: Coverage, ended: float, carry: dict[str, Any]) -> None:
        began, job = (
            {name: one for name, one in vars(start).items() if name != "state"},
            (self._asset, self._number + 1),
        )
        self._store.executemany("INSERT INTO judged VALUES (?, ?, ?, ?)", ((*job, *one) for one in coverage.new))
        self._store.execute(
            "INSERT OR REPLACE INTO jobs VALUES (?, ?, ?, ?, ?, ?)",
            (*job, json.dumps(began), start.state, ended, json.dumps(carry)),
        )

    def _coverage(self, last: int) -> Coverage:
        query = "SELECT since, until FROM judged WHERE asset = ? AND job <= ?"
        return Coverage(list(map(tuple, self._store.execute(query, (self._asset, last)))))
