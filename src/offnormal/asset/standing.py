"""How an asset stands. That comes from its record, and not from whichever rows were judged last."""

import json
import sqlite3
from dataclasses import dataclass

from pydantic_core import from_json

from offnormal.core.run import Clock
from offnormal.core.verdict import Event
from offnormal.store.assets import Assets
from offnormal.store.events import EventStore


@dataclass(frozen=True)
class Standing:
    asset: str
    state: str
    time: float  # of its newest row
    seen_at: float  # when that came, as a Unix time
    missing: list[str]  # the channels that give no readings
    events: list[Event]  # those that are open, oldest first
    clock: Clock


def state_of(latest: str | None, alarm: str | None) -> str:
    """From its newest row as stored, and the state of an open event. With one of those, it is never normal."""
    state = from_json(latest)["state"] if latest else "no_data"
    return alarm if alarm and state == "normal" else state


def standing(store: sqlite3.Connection, name: str) -> Standing:
    assets, events = Assets(store), [event for event, _, _ in EventStore(store).standing(name)]
    (row,) = assets.statuses(name)
    state, missing = state_of(row["latest"], row["alarm"]), json.loads(row["missing"] or "[]")
    undated = (saved := assets.saved(name)) and not json.loads(saved["layout"])["dated"]
    clock = Clock("numeric") if undated else Clock("dated", row["zone"])
    return Standing(name, state, assets.last_time(name), row["seen_at"] or 0.0, missing, events, clock)
