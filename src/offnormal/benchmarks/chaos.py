"""The service under kills, broker restarts, a full disk and a failing receiver, checked against `diagnose`."""

import contextlib
import csv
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
from typing import TYPE_CHECKING, Any

import offnormal
from offnormal.core.run import Run
from offnormal.datasets import catalog, cstr

if TYPE_CHECKING:
    from offnormal.benchmarks.chaos_rig import Mosquitto, Receiver, Service

ASSETS = ("http-1", "http-2", "mqtt-1", "mqtt-2")
STEP = 20  # samples of each asset between two kills
LEAD = 100  # and before the first
EVERY = 10  # kills, with one broker restart and one full disk among them
PATIENCE = 300.0  # seconds for the service to catch up; what has not come by then is missing
ROW = ("time", "state", "fault", "sensors")
EVENT = ("id", "onset", "raised", "cleared", "state", "fault", "sensors")

Table = list[dict[str, Any]]


def measure(folder: Path, kills: int) -> dict[str, Any]:
    """Fit a simulated reactor, and let its service endure."""
    files = [folder / "healthy.csv", folder / "fault.csv"]
    for run, file in zip((cstr.simulate(0, 2000, 0, seed=1), cstr.simulate(1, 500, 100, seed=2)), files, strict=True):
        catalog.write_run(run, file)
    offnormal.fit(files, label_column="fault").save(folder / "plant.offnormal")
    return endure(folder / "plant.offnormal", folder, kills)


def endure(model: Path, folder: Path, kills: int) -> dict[str, Any]:
    """Each kill comes while samples are on their way. The sources send again whatever was not confirmed."""
    from offnormal.benchmarks.chaos_rig import Mosquitto, Receiver, Service

    folder, chance = folder / "run", random.Random(0)
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir()
    plays = {name: _play(model, folder / name, LEAD + STEP * kills, seed) for seed, name in enumerate(ASSETS, 3)}
    figures = Counter(kills=kills)
    with Mosquitto(folder) as broker, Receiver() as receiver, Service(model, folder, broker, receiver) as service:
        answers: dict[str, Table] = {name: [] for name in ASSETS if name.startswith("http")}
        for kill in range(kills):
            start, stop = (LEAD + STEP * kill) * (kill > 0), LEAD + STEP * (kill + 1)
            senders = [
                threading.Thread(target=_send, args=(service, broker, name, play[0][start:stop], answers), daemon=True)
                for name, play in plays.items()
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
    figures.update(
        rows=sum(len(play[1]) for play in plays.values()), events=sum(len(play[2]) for play in plays.values())
    )
    return dict(figures) | faults


def _play(model: Path, place: Path, rows: int, seed: int) -> tuple[Table, Table, Table]:
    """A reactor's samples, with sensors that die and are mended and a last fault; and what `diagnose` makes of them."""
    from offnormal.api.results import write_results
    from offnormal.service.replay import samples_of

    run: Run = cstr.simulate(1, rows, rows - 3 * STEP, seed=seed)
    for number, start in enumerate(range(LEAD + seed, rows - 6 * STEP, 7 * STEP)):
        run.values[start : start + 2 * STEP, (number + seed) % len(run.channels)] = 0
    catalog.write_run(run, file := place.with_suffix(".csv"))
    write_results(offnormal.load(model), file, place)
    return samples_of(offnormal.read(file)[0]), _table(place / "rows.csv"), _table(place / "events.csv")


def _table(path: Path) -> Table:
    with path.open(encoding="utf-8", newline="") as file:
        return list(csv.DictReader(file))


def _send(service: "Service", broker: "Mosquitto", name: str, samples: Table, answers: dict[str, Table]) -> None:
    for sample in samples:
        if name in answers:
            answers[name] += service.ask(f"assets/{name}/samples", {"samples": [sample]})["rows"]
        else:
            broker.publish(f"offnormal/{name}/samples", json.dumps(sample))
            time.sleep(0.002)


def _wait(condition: Callable[[], bool], pause: float) -> None:
    deadline = time.monotonic() + PATIENCE
    while not condition() and time.monotonic() < deadline:
        time.sleep(pause)


def _faults(
    service: "Service",
    broker: "Mosquitto",
    receiver: "Receiver",
    plays: dict[str, tuple[Table, Table, Table]],
    answers: dict[str, Table],
) -> dict[str, int]:
    """What differs from `diagnose`, and what has not arrived."""
    faults = Counter[str]()
    for name, (_, rows, events) in plays.items():
        published = {row["time"]: row for row in broker.heard(f"offnormal/{name}/rows")}
        faults["stored_rows_wrong"] += _differing(service.ask(f"assets/{name}/rows?limit=10000").get("rows", []), rows)
        faults["answered_rows_wrong"] += _differing(answers[name], rows) if name in answers else 0
        faults["published_rows_wrong"] += _differing(list(published.values()), rows)
        told = service.ask(f"events?asset={name}&limit=10000")["events"][::-1]
        faults["events_wrong"] += _differing(told, events, EVENT)
        changes = {(event["id"], change) for event in told for change in ("raised", "cleared") if event[change]}
        faults["webhook_missing"] += len(changes - _announced(receiver.messages))
        faults["mqtt_missing"] += len(changes - _announced(broker.heard(f"offnormal/{name}/events")))
    return dict(faults)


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
