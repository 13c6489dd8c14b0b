"""All the time for which an asset has had rows, long after the rows have gone: its gaps, and its hours."""

import math
import sqlite3
from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from offnormal.core.run import GAP, Array, after_gap
from offnormal.core.verdict import State
from offnormal.store.journal import states

NEXT_ROW = 1.5  # periods: a shorter step has no room for another row
DAY = 86_400  # a stretch lies within one, so that any period of days can be added up


class Coverage(NamedTuple):
    """Lengths of time, on the asset's clock."""

    running: float  # it had rows, and was not off
    watched: float  # of that, the rows had a verdict
    unknown: float  # an earlier release judged it, and kept no account


def within(time: Array, stretches: Sequence[Sequence[float]]) -> Array:
    """Which times lie in any of these pairs of a first and a last time."""
    since, until = np.array(sorted([(-math.inf, -math.inf), *map(tuple, stretches)])).T
    return np.maximum.accumulate(until)[np.searchsorted(since, time, "right") - 1] >= time


class Stretches:
    """Those of one asset. Its changes join the store's open transaction."""

    def __init__(self, store: sqlite3.Connection, asset: str, period: float) -> None:
        self._store, self._asset, self._period = store, asset, period

    def add(self, time: Array, state: Array, late: bool = False) -> None:
        """Count rows before they are stored. Even a short gap before `late` ones stays, as its rows may yet come."""
        self.catch_up()
        self._add(time, state, NEXT_ROW if late else GAP)

    def catch_up(self) -> None:
        """Count the stored rows that are newer than all that were counted. Live rows come too often to count each."""
        (until,) = self._store.execute("SELECT max(until) FROM stretches WHERE asset = ?", (self._asset,)).fetchone()
        query = "SELECT time, answer FROM kept WHERE asset = ? AND time > ? ORDER BY time"
        if rows := self._store.execute(query, (self._asset, -math.inf if until is None else until)).fetchall():
            self._add(np.array([row["time"] for row in rows]), states(rows))

    def lacks(self, time: Array) -> Array:
        """Which times lie in none."""
        self.catch_up()
        query = "SELECT since, until FROM stretches WHERE asset = ? AND until >= ? AND since <= ?"
        return ~within(time, self._store.execute(query, (self._asset, time.min(), time.max())).fetchall())

    def coverage(self, since: float = -math.inf, until: float = math.inf) -> Coverage:
        """Between two times. A stretch that lies partly there counts by its share."""
        self.catch_up()
        query = (
            "SELECT total(running * inside / length), total(watched * inside / length),"
            " total(CASE WHEN running IS NULL THEN inside END) FROM ("
            "  SELECT *, until - since AS length, min(until, ?3) - max(since, ?2) AS inside FROM stretches"
            "  WHERE asset = ?1 AND until > ?2 AND since < ?3)"
        )
        return Coverage(*self._store.execute(query, (self._asset, since, until)).fetchone())

    def recorded(self, since: float, until: float) -> float:
        """How much of the time between two had rows, also those of a unit that was off."""
        self.catch_up()
        query = (
            "SELECT total(min(until, ?3) - max(since, ?2)) FROM stretches"
            " WHERE asset = ?1 AND until > ?2 AND since < ?3"
        )
        return self._store.execute(query, (self._asset, since, until)).fetchone()[0]

    def withdraw(self, since: float) -> None:
        """Forget the rows from a time on."""
        cut = self._asset, since - self._period / 2
        self._store.execute("DELETE FROM stretches WHERE asset = ? AND since >= ?", cut)
        self._store.execute(
            "UPDATE stretches SET until = ?2, running = running * (?2 - since) / (until - since),"
            " watched = watched * (?2 - since) / (until - since) WHERE asset = ?1 AND until > ?2",
            cut,
        )

    def _add(self, time: Array, state: Array, reach: float = GAP) -> None:
        begins = after_gap(time, self._period) | (np.diff(time // DAY, prepend=-math.inf) != 0)
        for start, stop in pairwise([*np.flatnonzero(begins).tolist(), len(time)]):
            running, watched = state[start:stop] != State.OFF, state[start:stop] < State.WARMING_UP
            self._extend(time.item(start), time.item(stop - 1), int(running.sum()), int(watched.sum()), reach)

    def _extend(self, first: float, last: float, running: int, watched: int, reach: float) -> None:
        """Rows go on from a stretch that ended at most `reach` periods before them."""
        period, half = self._period, self._period / 2
        query = "SELECT rowid, * FROM stretches WHERE asset = ? AND since <= ? ORDER BY until DESC LIMIT 1"
        before = self._store.execute(query, (self._asset, first)).fetchone()
        follows = before is not None and first - (before["until"] - half) <= reach * period
        lengths = running * period, watched * period
        if follows and before["running"] is not None and (before["until"] - half) // DAY == first // DAY:
            query = "UPDATE stretches SET until = max(until, ?), running = running + ?, watched = watched + ?"
            self._store.execute(f"{query} WHERE rowid = ?", (last + half, *lengths, before["rowid"]))
        else:
            since = min(before["until"], first) if follows else first - half
            query = "INSERT INTO stretches VALUES (?, ?, ?, ?, ?)"
            self._store.execute(query, (self._asset, since, last + half, *lengths))
