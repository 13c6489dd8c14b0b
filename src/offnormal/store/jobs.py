"""Where an asset's last scheduled job began, so that its results can be given again."""

import json
import math
import sqlite3
from dataclasses import dataclass, field
from typing import Any


@dataclass
class Start:
    """An asset as a job found it."""

    model: str  # its fingerprint
    time: float = -math.inf  # of its last row
    state: bytes | None = None  # Monitor.dump
    carry: dict[str, Any] = field(default_factory=dict)  # see the reader's Stream.chunks
    events: dict[str, list[Any]] = field(default_factory=dict)  # the open ones, by number; each list begins with the id
    late: list[tuple[float, float]] = field(default_factory=list)  # the gaps that the job went on to fill


class Jobs:
    """Those of one asset. Its changes join the store's open transaction."""

    def __init__(self, store: sqlite3.Connection, asset: str) -> None:
        self._store, self._asset = store, asset
        self._last = store.execute("SELECT * FROM jobs WHERE asset = ?", (asset,)).fetchone()

    def carry(self, time: float) -> dict[str, Any]:
        """What the last job's resampler left, if the asset's newest row is still the one with this time."""
        return json.loads(self._last["carry"]) if self._last and self._last["ended"] == time else {}

    def last(self) -> Start | None:
        return self._last and Start(**json.loads(self._last["start"]), state=self._last["state"])

    def finish(self, start: Start, ended: float, carry: dict[str, Any]) -> None:
        began = {name: one for name, one in vars(start).items() if name != "state"}
        number = self._last["number"] + 1 if self._last else 1
        self._store.execute(
            "INSERT OR REPLACE INTO jobs VALUES (?, ?, ?, ?, ?, ?)",
            (self._asset, number, json.dumps(began), start.state, ended, json.dumps(carry)),
        )
