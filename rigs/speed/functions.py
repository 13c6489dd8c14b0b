"""Every public function, in this process."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

import offnormal
from offnormal.datasets import catalog
from offnormal.datasets.injection import inject_windows
from offnormal.estimators import DMCABiGRUNClassifier, FaultDetector, MAMNetClassifier
from offnormal.method.engine import Engine
from rigs.speed.minirocket import windows
from rigs.speed.timing import in_turn, seconds
from rigs.speed.workspace import Workspace, workspace

SAMPLES = 1000  # that go through a monitor one by one


def on_a_file(folder: Path, rows: int, **data: Any) -> dict[str, Any]:
    """The milliseconds of each function that takes data. A first turn on a short file pays for the imports."""
    with workspace(folder, **data) as space:
        for count in (min(rows, 2000), rows):
            figures = {f"{name}, ms": 1e3 * seconds(call) for name, call in _calls(space, count).items()}
    return figures | {"rows": rows}


def _calls(space: Workspace, rows: int) -> dict[str, Callable[[], object]]:
    path, model = space.write_labelled(rows), offnormal.load(space.model)
    labels: dict[str, Any] = {"label_column": catalog.LABEL_COLUMN}
    table, diagnosis, detector = pl.read_csv(path), model.diagnose(path), FaultDetector()
    array = table.select(model.channels).to_numpy()
    return {
        "Polars parsing it": lambda: pl.read_csv(path),
        "read": lambda: offnormal.read(path, **labels),
        "fit": lambda: offnormal.fit(path, **labels),
        "load": lambda: offnormal.load(space.model),
        "Model.save": lambda: model.save(space.home / "saved.offnormal"),
        "Model.diagnose": lambda: model.diagnose(path).rows,
        "Model.diagnose of a table": lambda: model.diagnose(table).rows,
        "Model.evaluate": lambda: model.evaluate(path, **labels),
        "Model.accept": lambda: model.accept(path),
        "Diagnosis.expected": lambda: diagnosis.expected,
        "Diagnosis.repaired": lambda: diagnosis.repaired,
        "Diagnosis.plot": diagnosis.plot,
        "Diagnosis.html": diagnosis.html,
        "FaultDetector.fit": lambda: detector.fit(array),
        "FaultDetector.predict": lambda: detector.predict(array),
    }


def monitor(folder: Path, **data: Any) -> dict[str, Any]:
    """The microseconds a sample of a `Monitor`, and of the engine's share of that."""
    with workspace(folder, **data) as space:
        model, run = offnormal.load(space.model), space.run[:SAMPLES]
    samples = [dict(zip(run.channels, row, strict=True)) for row in run.values.tolist()]

    def judge() -> None:
        engine = Engine(model.diagnoser)
        for at in range(len(run)):
            engine.judge(run.time[at : at + 1], run.values[at : at + 1])

    def update(and_then: Callable[[offnormal.Monitor[Any]], object]) -> None:
        live = model.monitor()
        for sample, moment in zip(samples, run.time.tolist(), strict=True):
            live.update(sample, time=moment)
            and_then(live)

    calls: dict[str, Callable[[], None]] = {
        "the engine alone": judge,
        "update": lambda: update(lambda live: None),
        "update and event": lambda: update(lambda live: live.event),
        "update and expected": lambda: update(lambda live: live.expected),
        "update and repaired": lambda: update(lambda live: live.repaired),
    }
    return {f"{name}, µs": 1e6 * one / len(run) for name, one in zip(calls, in_turn(3, *calls.values()), strict=True)}


def classifiers(folder: Path, count: int) -> dict[str, Any]:
    """Windows a second through the papers' networks, on a simulated gas array. A fit is one epoch."""
    healthy = windows(catalog.load("gas-simulated").train[0].values)[:count]
    faulty, answers = inject_windows(healthy)
    process, sensor = DMCABiGRUNClassifier(epochs=1), MAMNetClassifier(epochs=1)
    calls: dict[str, Callable[[np.ndarray, np.ndarray], object]] = {
        "inject_windows": lambda X, y: inject_windows(X),
        "DMCABiGRUNClassifier.fit": lambda X, y: process.fit(X, y[:, 1]),
        "DMCABiGRUNClassifier.predict": lambda X, y: process.predict(X),
        "DMCABiGRUNClassifier.contributions": lambda X, y: process.contributions(X),
        "MAMNetClassifier.fit": lambda X, y: sensor.fit(X, y),
        "MAMNetClassifier.predict": lambda X, y: sensor.predict(X),
    }
    figures = {}
    for name, call in calls.items():
        call(faulty[:24], answers[:24])  # pays for the imports
        figures[f"{name}, windows a second"] = len(faulty) / seconds(partial(call, faulty, answers))
    return figures
