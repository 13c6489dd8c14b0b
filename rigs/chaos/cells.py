"""The service under kills, broker restarts, a full disk and a failing receiver, checked against `diagnose`.

Some sources are in disorder too: buffers come after live rows or between them, clocks lose their date or leap, and
jobs take turns.
"""

import contextlib
import json
import math
import random
import shutil
import sys
import threading
import time
from collections import Counter
from collections.abc import Callable
from pathlib import Path
from typing import Any

import polars as pl

import offnormal
from offnormal.benchmarks.cells import Cell, Options
from offnormal.datasets import catalog, cstr
from rigs.chaos.plays import LEAD, STEP, Play, Table, script
from rigs.chaos.processes import Service, WatchedBroker, Webhook
from rigs.command import WHOLE_PRODUCT

ASSETS = ("http-plain", "http-buffer", "http-leap", "http-job", "mqtt-plain", "mqtt-buffer")
EVERY = 10  # kills, with one broker restart, one full disk and one job among them
MOST_ROWS = 10_000  # that the service gives in one answer
PATIENCE = 300.0  # seconds for the service to catch up; what has not come by then is missing
ROW = ("time", "state", "fault", "sensors")
EVENT = ("id", "onset", "raised", "cleared", "state", "fault", "sensors")


def cells(options: Options) -> list[Cell]:
    kills = 10 if options.quick else 500
    return [Cell("chaos", measure, {"kills": kills}, 20 + 2 * kills, WHOLE_PRODUCT)]


def measure(folder: Path, kills: int) -> dict[str, Any]:
    """Fit a simulated reactor, and let its service endure."""
    files = [folder / "healthy.csv", folder / "fault.csv"]
    for run, file in zip((cstr.simulate(0, 2000, 0, seed=1), cstr.simulate(1, 500, 100, seed=2)), files, strict=True):
        catalog.write_run(run, file)
    offnormal.fit(files, label_column="fault").save(folder / "plant.offnormal")
    return endure(folder / "plant.offnormal", folder, kills)


def endure(model: Path, folder: Path, kills: int) -> dict[str, Any]:
    """Each kill comes while samples are on their way. The sources send again whatever was not confirmed."""
    folder, chance = folder / "run", random.Random(0)
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir()
    plays = {name: script(model, folder / name, kills, seed) for seed, name in enumerate(ASSETS, 3)}
    figures = Counter(kills=kills)
    with WatchedBroker(folder) as broker, Webhook() as receiver, Service(model, folder, broker, receiver) as service:
        answers: dict[str, Table] = {name: [] for name in ASSETS if name.startswith("http")}
        for kill in range(kills):
            due, stop = {name: own.steps[kill] for name, own in plays.items()}, LEAD + STEP * (kill + 1)
            if kill % EVERY == 5:
                with service.stopped():
                    _job(model, folder, due.pop("http-job"), plays["http-job"].steps[0])
                figures["jobs"] += 1
            senders = [
                threading.Thread(target=_send, args=(service, broker, name, batches, answers), daemon=True)
                for name, batches in due.items()
            ]
            for sender in senders:
                sender.start()
            mark = chance.randrange(stop - STEP, stop - STEP // 4)
            _wait(lambda mark=mark: len(answers[ASSETS[0]]) >= mark, 0.001)  # type: ignore[misc]
            time.sleep(chance.uniform(0, 0.005))
            if kill % EVERY == 3:
                broker.restart()
                figures["broker_restarts"] += 1
            if kill % EVERY == 7 and sys.platform == "linux":
                service.fill_disk(seconds=1.5, relieved=chance.random() < 0.5)
                figures["full_disks"] += 1
            service.restart()
            for sender in senders:
                sender.join(PATIENCE)
        receiver.failing = False
        service.restart()  # which also tries again what it has set aside
        _wait(lambda: not any(_faults(service, broker, receiver, plays, answers).values()), 1.0)
        faults = _faults(service, broker, receiver, plays, answers)
        figures.update(failed_posts=receiver.failures, announcements=len(_announced(receiver.messages)))
    for own in plays.values():
        figures.update(rows=len(own.rows), late_rows=len(own.late), events=len(own.events))
    return dict(figures) | faults


def _job(model: Path, folder: Path, *nights: list[Table]) -> None:
    """Each is a file: the next rows, and then old ones."""
    for batches in nights:
        table = pl.DataFrame([{"time": one["time"]} | one["values"] for batch in batches for one in batch])
        offnormal.load(model).diagnose(table, state=folder / "state", asset="http-job")


def _send(service: Service, broker: WatchedBroker, name: str, batches: list[Table], answers: dict[str, Table]) -> None:
    for batch in batches:
        if name in answers:
            answers[name] += service.ask(f"assets/{name}/samples", {"samples": batch})["rows"]
        else:
            broker.publish(f"offnormal/{name}/samples", json.dumps({"samples": batch}))
            time.sleep(0.002)


def _wait(condition: Callable[[], bool], pause: float) -> None:
    deadline = time.monotonic() + PATIENCE
    while not condition() and time.monotonic() < deadline:
        time.sleep(pause)


def _faults(
    service: Service,
    broker: WatchedBroker,
    receiver: Webhook,
    plays: dict[str, Play],
    answers: dict[str, Table],
) -> dict[str, int]:
    """What differs from `diagnose`, and what has not arrived."""
    faults = Counter[str]()
    for name, play in plays.items():
        stored = service.ask(f"assets/{name}/rows?limit={MOST_ROWS}").get("rows", [])
        first = stored[0]["time"] if len(stored) == MOST_ROWS else ""
        in_order = [row for row in stored if row["time"] not in play.late]
        faults["stored_rows_wrong"] += _differing(in_order, [row for row in play.rows if row["time"] >= first])
        faults["late_rows_missing"] += len({time for time in play.late if time >= first} - _by_time(stored).keys())
        given = {"published": broker.heard(f"offnormal/{name}/rows"), "answered": answers.get(name)}
        for way, rows in given.items() if name != "http-job" else ():  # a job answers and publishes nothing
            if rows is not None:  # a row that leapt is among them, until the real one of its time comes
                found = _by_time(rows)
                in_order = [found[row["time"]] for row in play.rows if row["time"] in found]
                faults[f"{way}_rows_wrong"] += _differing(in_order, play.rows)
        events = service.ask(f"events?asset={name}&limit=10000")["events"][::-1]
        events = [event for event in events if "came late" not in event["remark"]]
        faults["events_wrong"] += _differing(events, play.events, EVENT)
        for way, messages in (("webhook", receiver.messages), ("mqtt", broker.heard(f"offnormal/{name}/events"))):
            heard = _announced([one for one in list(messages) if one["event"]["asset"] == name])
            # An event that began and ended in one job was never raised to anyone.
            due = [one for one in events if name != "http-job" or not one["cleared"] or (one["id"], "raised") in heard]
            changes = {(event["id"], change) for event in due for change in ("raised", "cleared") if event[change]}
            faults[f"{way}_missing"] += len(changes - heard)
            faults[f"{way}_wrong"] += len(heard - changes)
    return dict(faults)


def _by_time(rows: Table) -> dict[str, dict[str, Any]]:
    return {row["time"]: row for row in rows}


def _announced(messages: Table) -> set[tuple[int, str]]:
    return {(one["event"]["id"], one["change"]) for one in list(messages) if one["event"]["kind"] == "fault"}


def _differing(given: Table, wanted: Table, texts: tuple[str, ...] = ROW) -> int:
    wrong = abs(len(given) - len(wanted))
    for one, other in zip(given, wanted, strict=False):
        same = all(str(one[name] or "") == other[name] for name in texts)
        with contextlib.suppress(KeyError):  # an event has no score
            same &= math.isclose(one["score"] or 0, float(other["score"] or 0), rel_tol=1e-4, abs_tol=1e-3)
        wrong += not same
    return wrong
