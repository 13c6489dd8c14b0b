"""A period's account of assets, from their state folders alone."""

import json
import math
import sqlite3
from collections.abc import Iterator
from contextlib import closing
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import Any

from offnormal.asset.standing import state_of
from offnormal.core.errors import InputError
from offnormal.core.run import Clock, Schema
from offnormal.core.verdict import Event, Notice
from offnormal.method.diagnoser import Diagnoser
from offnormal.method.engine import Engine, on_clock
from offnormal.reader.time.clock import read_time
from offnormal.report.findings import pressing
from offnormal.report.summary import Account, Hours, Worked
from offnormal.store.assets import Assets
from offnormal.store.database import FILE, explained, open_store
from offnormal.store.events import EventStore
from offnormal.store.history import EventHistory
from offnormal.store.journal import Journal
from offnormal.store.models import StoredModels
from offnormal.store.stretches import Stretches

WEEK, HOUR = 7 * 86_400, 3600  # seconds


def state_files(state: Path) -> list[Path]:
    """That of a state folder; or those of a fleet, under its results or its folder for the state."""
    if (state / FILE).is_file():
        return [state / FILE]
    if not (files := sorted([*state.glob(f"*/{FILE}"), *state.glob(f"*/state/{FILE}")])):
        raise InputError(f"{state} holds no state. Give the folder of --state, or the results of a fleet.")
    return files


def summarise(state: Path, start: str | None = None, until: str | None = None) -> list[Account]:
    """Each asset's account. The period ends at the newest row of all and begins a week earlier, unless it is given."""
    folders, newest, accounts = [file.parent for file in state_files(state)], -math.inf, list[Account]()
    for folder in folders if until is None else ():
        with closing(open_store(folder)) as store, explained(folder):
            newest = max(newest, Accounts(store).newest())
    for folder in folders:
        with closing(open_store(folder)) as store, explained(folder):
            accounts += Accounts(store).between(start, until, newest)
    if not accounts:
        raise InputError(f"No asset in {state} has a row yet. A job keeps only rows that have dates.")
    return accounts


class Accounts:
    """Those of one state folder."""

    def __init__(self, store: sqlite3.Connection) -> None:
        self._store, self._assets, self._events, self._history = (
            store,
            Assets(store),
            EventStore(store),
            EventHistory(store),
        )
        self._model = cache(StoredModels(store).find)

    def newest(self) -> float:
        """The end of the newest row with a date."""
        dated = [saved for saved in self._saved() if json.loads(saved["layout"])["dated"]]
        return max((self._assets.last_time(one["name"]) + (one["period"] or 0) for one in dated), default=-math.inf)

    def between(self, start: Any, until: Any, newest: float) -> Iterator[Account]:
        for saved in self._saved():
            yield self._account(saved, start, until, newest)

    def _saved(self) -> Iterator[sqlite3.Row]:
        for name in self._assets.names():
            if (saved := self._assets.saved(name)) and self._assets.last_time(name) > -math.inf:
                yield saved

    def _account(self, saved: sqlite3.Row, start: Any, end: Any, newest: float) -> Account:
        name, layout, model = saved["name"], json.loads(saved["layout"]), self._model(saved["model"])
        schema = model.schema if model else Schema(tuple(layout["channels"]), clock=Clock("numeric"))
        clock = (
            replace(schema.clock, kind="dated", zone=saved["zone"], seconds=1.0) if layout["dated"] else schema.clock
        )
        period, latest = saved["period"] or schema.period, self._assets.last_time(name)
        stretches, hour = Stretches(self._store, name, period), HOUR / clock.seconds if clock.seconds else 1.0

        until = _time(end, clock, "--until", newest if layout["dated"] else latest + period)
        whole = until - stretches.recorded(-math.inf, until)  # where a week has no meaning
        since = _time(start, clock, "--from", until - WEEK / clock.seconds if clock.seconds else whole)
        if since >= until:
            raise InputError("The period is empty. Give a --from that is before --until, and before the newest row.")
        first, last = since - period / 2, until - period / 2  # a row stands for the time around it
        lengths = until - since, stretches.recorded(first, last), *stretches.coverage(first, last)
        (status,) = self._assets.statuses(name)
        return Account(
            asset=name,
            clock=clock,
            schema=schema,
            since=since,
            until=until,
            latest=latest,
            state=state_of(status["latest"], status["alarm"]),
            missing=json.loads(saved["missing"] or "[]"),
            hours=Hours(*(length / hour for length in lengths)),
            events=[self._worked(event) for event in self._events.faults(name, since, until) if event.onset < until],
            open=[self._worked(event) for event, _, _ in self._events.standing(name)],
            services=[
                (one["time"], one["who"]) for one in self._history.services.of(name) if since <= one["time"] < until
            ],
            notices=self._notices(saved, on_clock(model, clock, period)) if model else None,
        )

    def _worked(self, event: Event) -> Worked:
        return Worked(event, self._history.get(event.id) or {})

    def _notices(self, saved: sqlite3.Row, model: Diagnoser) -> list[Notice] | None:
        """Those of its monitor, which first catches up with the rows since it was saved."""
        try:
            monitor = Engine(model, saved["name"], saved["state"])
        except InputError:  # another release wrote it
            return None
        time, values = Journal(self._store, saved["name"], model.schema).readings(after=saved["time"])
        if len(time):
            monitor.judge(time, values)
        return sorted(monitor.notices, key=pressing)


def _time(given: Any, clock: Clock, option: str, default: float) -> float:
    if given is None:
        return default
    if (time := read_time(given, clock)) is None:
        example = "2024-03-01 or 2024-03-01T06:00" if clock.kind == "dated" else "a plain number, as its rows have"
        raise InputError(f"Cannot read {option} {given!r} as a time. Give {example}.")
    return time
