"""Events as people work them: finding, acknowledging, noting and closing."""

import json
import sqlite3
import time
from collections import Counter
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any

from offnormal.store.actions import Actions
from offnormal.store.services import Services
from offnormal.store.times import utc_text

OPEN = "events INDEXED BY open_events WHERE open"
UNSEEN = "events INDEXED BY unseen_events WHERE acknowledged_at IS NULL AND NOT open"
# One lost link silences hundreds of assets. Their outages go last, so that they bury no fault.
WORST_FIRST = (
    "acknowledged_at IS NOT NULL, NOT open, outcome IS NOT NULL, kind IN ('silence', 'not_judged', 'missing', 'gap'),"
    " severity != 'urgent',"
    " CASE state WHEN 'process_fault' THEN 0 WHEN 'unknown_fault' THEN 1 WHEN 'sensor_fault' THEN 2 ELSE 3 END,"
    " serial DESC"
)


@dataclass(frozen=True)
class Search:
    """Which events. None allows any."""

    state: str | None = None
    severity: str | None = None
    outcome: str | None = None  # or "none"
    since: datetime | None = None  # those that stood at any time from then
    until: datetime | None = None
    named: str | None = None  # a part of the asset's name


ANY = Search()


def _bounds(name: str, moment: datetime | None) -> dict[str, float]:
    """A moment as a Unix time, and as a source without a zone would spell it. One without a zone is in UTC."""
    if moment is None:
        return {}
    wall = moment.replace(tzinfo=UTC).timestamp()
    return {name: moment.timestamp() if moment.tzinfo else wall, f"wall_{name}": wall}


def _dated(column: str, test: str, bound: str) -> str:
    """An event on a clock without dates has the date on which it was recorded."""
    return (
        f"CASE clock WHEN 'utc' THEN {column} {test} :{bound} WHEN 'wall' THEN {column} {test} :wall_{bound}"
        f" ELSE recorded_at {test} :{bound} END"
    )


class EventHistory:
    """Its changes join the store's open transaction."""

    def __init__(self, store: sqlite3.Connection) -> None:
        self._store, self._actions = store, Actions(store)
        self.services = Services(store)

    def get(self, event: int) -> dict[str, Any] | None:
        row = self._store.execute("SELECT * FROM events WHERE id = ?", (event,)).fetchone()
        return row and self.view(row)

    def between(self, lowest: int, highest: int) -> list[dict[str, Any]]:
        """Those with an id in a range."""
        rows = self._store.execute("SELECT * FROM events WHERE id BETWEEN ? AND ?", (lowest, highest)).fetchall()
        return list(map(self.view, rows))

    def view(self, row: sqlite3.Row) -> dict[str, Any]:
        """An event as the routes and the announcements give it."""
        notes = [
            {"time": utc_text(note["written_at"]), "who": note["who"], "text": note["text"]}
            for note in self._store.execute("SELECT * FROM notes WHERE event = ? ORDER BY id", (row["id"],))
        ]
        return (
            {name: row[name] for name in ("id", "kind", "asset", "severity")}
            | json.loads(row["record"])
            | {
                "acknowledged": utc_text(row["acknowledged_at"]),
                "acknowledged_by": row["acknowledged_by"],
                "note": notes[0]["text"] if notes else row["acknowledged_at"] and "",
                "notes": notes,
                "actions": self._actions.of_event(row["id"]),
                "outcome": row["outcome"],
                "outcome_name": row["outcome_name"],
                "closed": utc_text(row["outcome_at"]),
                "closed_by": row["outcome_by"],
            }
        )

    def find(
        self,
        asset: str | None = None,
        still_open: bool | None = None,
        before: int | None = None,
        limit: int = -1,
        outages: bool = False,
        search: Search = ANY,
    ) -> list[dict[str, Any]]:
        """Faults, or else outages, the last recorded first. `before` is the id of an event."""
        tests = {
            "kind != 'fault'" if outages else "kind = 'fault'": True,
            "asset = :asset": asset is not None,
            "instr(lower(asset), lower(:named))": search.named,
            "open": still_open is True,
            "NOT open": still_open is False,
            "serial < (SELECT serial FROM events WHERE id = :before)": before is not None,
            "state = :state": search.state,
            "severity = :severity": search.severity,
            "coalesce(outcome, 'none') = :outcome": search.outcome,
            f"(open OR {_dated('cleared', '>=', 'since')})": search.since,
            _dated("onset", "<", "until"): search.until,
        }
        where = " AND ".join(test for test, wanted in tests.items() if wanted)
        index = "INDEXED BY open_events" if still_open else ""
        query = f"SELECT * FROM events {index} WHERE {where} ORDER BY serial DESC LIMIT :limit"
        given = vars(search) | _bounds("since", search.since) | _bounds("until", search.until)
        rows = self._store.execute(query, given | {"asset": asset, "before": before, "limit": limit})
        return [self.view(row) for row in rows]

    def worklist(self, asset: str | None, state: str | None, limit: int) -> dict[str, Any]:
        """The faults and outages that are open or that nobody has acknowledged: the worst, and counts of all."""
        of_asset = "" if asset is None else "AND asset = :asset"
        chosen = of_asset if state is None else f"{of_asset} AND state = :state"
        given = {"asset": asset, "state": state, "limit": limit}
        counts = self._store.execute(
            "SELECT state, count(*) AS total, count(*) AS open, sum(severity = 'urgent') AS urgent,"
            f" count(*) - count(acknowledged_at) AS unacknowledged FROM {OPEN} {chosen} GROUP BY state"
            f" UNION ALL SELECT state, count(*), 0, 0, count(*) FROM {UNSEEN} {chosen} GROUP BY state",
            given,
        ).fetchall()
        states: Counter[str] = Counter()
        for row in counts:
            states[row["state"]] += row["total"]
        # Years of cleared events may wait, so only the newest of each state are ranked.
        newest = f"SELECT * FROM {UNSEEN} {of_asset} AND state = '{{}}' ORDER BY serial DESC LIMIT :limit"
        parts = [f"SELECT * FROM {OPEN} {chosen}", *(f"SELECT * FROM ({newest.format(one)})" for one in states)]
        query = f"SELECT * FROM ({' UNION ALL '.join(parts)}) ORDER BY {WORST_FIRST} LIMIT :limit"
        worst = [self.view(row) for row in self._store.execute(query, given)]
        totals = {name: sum(row[name] for row in counts) for name in ("total", "open", "urgent", "unacknowledged")}
        return totals | {"states": states, "events": worst}

    def acknowledge(self, event: int, who: str | None, note: str) -> dict[str, Any] | None:
        """The event, if there is one. Only its first acknowledgement counts, but no note is lost."""
        if (found := self.get(event)) is None:
            return None
        if not found["acknowledged"]:
            query = "UPDATE events SET acknowledged_at = ?, acknowledged_by = ? WHERE id = ?"
            self._store.execute(query, (time.time(), who, event))
            self._actions.add(who, "acknowledged", found["asset"], event)
        self.add_note(event, who, note)
        return self.get(event)

    def ask_again(self, event: int) -> None:
        """It has become worse than what was acknowledged. Who did that, and when, stays among its actions."""
        self._store.execute("UPDATE events SET acknowledged_at = NULL, acknowledged_by = NULL WHERE id = ?", (event,))

    def add_note(self, event: int, who: str | None, text: str) -> None:
        if text:
            query = "INSERT INTO notes (event, written_at, who, text) VALUES (?, ?, ?, ?)"
            self._store.execute(query, (event, time.time(), who, text))

    def close(
        self, event: int, who: str | None, outcome: str, name: str | None = None, serviced: float | None = None
    ) -> None:
        """Say what it was: a `fault` or a `sensor` with its name, `fine`, or `serviced` with the time of that.

        That acknowledges it too.
        """
        self.acknowledge(event, who, "")
        self._set_outcome(event, outcome, name, time.time(), who)
        if serviced is not None:
            self.services.add(self._asset(event), serviced, event, who)
        self._actions.add(who, "closed", self._asset(event), event, f"{outcome}: {name}" if name else outcome)

    def reopen(self, event: int, who: str | None) -> None:
        """Take its outcome back."""
        self._set_outcome(event, None, None, None, None)
        self._actions.add(who, "reopened", self._asset(event), event)

    def is_accepted(self, event: int, base: str) -> bool:
        """Whether the model file with this fingerprint has learned it as healthy, and that was not undone."""
        query = "SELECT 1 FROM accepted WHERE event = ? AND undone_at IS NULL AND base = ?"
        return bool(self._store.execute(query, (event, base)).fetchone())

    def fault_names(self) -> list[str]:
        """Those that people have given, so that the next can spell them alike."""
        query = "SELECT DISTINCT outcome_name FROM events WHERE outcome = 'fault' LIMIT 200"
        return [name for (name,) in self._store.execute(query)]

    def _set_outcome(self, event: int, *columns: Any) -> None:
        query = "UPDATE events SET outcome = ?, outcome_name = ?, outcome_at = ?, outcome_by = ? WHERE id = ?"
        self._store.execute(query, (*columns, event))
        self.services.remove(self._asset(event), None, event)

    def _asset(self, event: int) -> str:
        row = self._store.execute("SELECT asset FROM events WHERE id = ?", (event,)).fetchone()
        return row["asset"] if row else ""
