"""Finding damage when a state is opened, so that it is not met half way through a job."""

import json
import sqlite3

import numpy as np

from offnormal.core.verdict import FAULT_STATES, SEVERITIES, STATES
from offnormal.reader.rows.resample import Carry, Resampler
from offnormal.store.events import event_of
from offnormal.store.jobs import Start

DAMAGE = (ValueError, LookupError, TypeError, AttributeError)  # what reading a spoiled value raises
ANSWER = {"run", "time", "state", "fault", "sensors", "confidence", "score"}
RESAMPLED, HELD = {"names", "scan", "values", "times"}, {"held", "held_at"}  # the entries of a job's carry


def check(store: sqlite3.Connection) -> None:
    """SQLite checks its own pages, but not the values in them. Raises one of DAMAGE."""
    _require((verdict := store.execute("PRAGMA integrity_check(1)").fetchone()[0]) == "ok", verdict.splitlines()[-1])
    for (table,) in store.execute("SELECT name FROM sqlite_master WHERE type = 'table' AND name != 'rows'").fetchall():
        for _ in store.execute(f'SELECT * FROM "{table}"'):  # text that is not UTF-8 fails as it is fetched
            pass
    answers = "SELECT answer FROM rows UNION ALL SELECT answer FROM recent"
    for (answer,) in store.execute(f"SELECT latest FROM assets WHERE latest NOT NULL UNION ALL {answers}"):
        row = json.loads(answer)
        _require(row.keys() >= ANSWER and row["state"] in STATES, "a row cannot be read")
    for name, layout, time in store.execute("SELECT asset, layout, time FROM monitors").fetchall():
        layout = json.loads(layout)
        _require(layout.keys() == {"channels", "states", "dated"} and time is not None, "a monitor cannot be read")
        query = "SELECT 1 FROM rows WHERE asset = ?1 AND (length(readings) != ?2 OR length(expected) != ?2)"
        _require(not store.execute(query, (name, 8 * len(layout["channels"]))).fetchone(), "a row cannot be read")
    for row in store.execute("SELECT * FROM events WHERE kind = 'fault'"):
        event = event_of(row)
        _require(event.state in FAULT_STATES and event.severity in SEVERITIES, "an event cannot be read")
    for start, carry in store.execute("SELECT start, carry FROM jobs"):
        began = Start(**json.loads(start))
        _require(all(number.isdecimal() and ids for number, ids in began.events.items()), "a job cannot be read")
        _check_carry(began.carry)
        _check_carry(json.loads(carry))


def _check_carry(carry: Carry) -> None:
    """Its readers each find all of their own entries in it, or none."""
    _require(set(carry) in (set(), RESAMPLED, HELD, RESAMPLED | HELD), "a job cannot be read")
    if names := carry.get("names"):
        Resampler(1.0, np.zeros(len(names))).take_up(carry, names)
    _require(all(len(pair) == 2 for pair in carry.get("held", {}).values()), "a job cannot be read")


def _require(sound: bool, cause: str) -> None:
    if not sound:
        raise ValueError(cause)
