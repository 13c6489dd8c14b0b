"""offnormal on one set, with no settings: alone, attended, and with each chart left out."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

import offnormal
from offnormal.benchmarks.field import injected
from offnormal.benchmarks.field.sets import cases_of, healthy_model, read_cases, scored, test_runs
from offnormal.core.run import HEALTHY, Array, Run
from offnormal.core.verdict import FAULT_STATES, STATES
from offnormal.method.diagnoser import Diagnoser
from offnormal.method.engine import diagnose

ATTENDED = 60  # normal rows for which an alarm stands before an engineer accepts it


def detect(folder: Path, source: Path) -> dict[str, Any]:
    models, cases = fitted(folder, source)
    attended = [(run, attend(model, run)) for model, case in zip(models, cases, strict=True) for run in case.test]
    alone = unattended([model.diagnoser for model in models], cases)
    return {"set": source.name, "alone": alone, "attended": scored(attended)}


def without_each_chart(folder: Path, source: Path) -> dict[str, Any]:
    """Alone, with all charts and with each left out."""
    models, cases = fitted(folder, source)
    diagnosers = [model.diagnoser for model in models]
    variants = {"all": unattended(diagnosers, cases)}
    for name in dict.fromkeys(chart.name for model in diagnosers for chart in model.detector.charts):
        variants[f"without the {name}"] = unattended([_without(model, name) for model in diagnosers], cases)
    return {"set": source.name, "variants": variants}


def _without(model: Diagnoser, name: str) -> Diagnoser:
    charts = tuple(chart for chart in model.detector.charts if chart.name != name)
    return replace(model, detector=replace(model.detector, charts=charts))


def fitted(folder: Path, source: Path) -> tuple[list[offnormal.Model], list[injected.Case]]:
    """A model of each case, and the case with its test runs as that model reads them."""
    models = [healthy_model(folder, case) for case in cases_of(source)]
    cases = zip(models, cases_of(source), read_cases(source), strict=True)
    return models, [case._replace(test=test_runs(model, path)) for model, path, case in cases]


def unattended(models: Sequence[Diagnoser], cases: Sequence[injected.Case]) -> dict[str, Any]:
    """With no accept, on the recordings as they are and with injected faults."""
    judges = [partial(alarms, model) for model in models]
    pairs = [(run, judge(run)) for judge, case in zip(judges, cases, strict=True) for run in case.test]
    return scored(pairs, injected.found(stretches, judges) if (stretches := injected.draw(cases)) else None)


def alarms(model: Diagnoser, run: Run) -> Array:
    """The rows that alarm. One that is off counts as the row before it did."""
    ((_, said),) = diagnose(model, [run])
    latest = np.maximum.accumulate(np.where(said.state == STATES.index("off"), 0, np.arange(len(run))))
    return np.isin(STATES, FAULT_STATES)[said.state[latest]]


def attend(model: offnormal.Model, run: Run) -> Array:
    """Through `Model.monitor`, with an engineer who looks and says "this is fine"."""
    assert run.labels is not None
    monitor, rows, alarm, standing = model.monitor(), [], False, 0
    for time, values, label in zip(run.time.tolist(), run.values.tolist(), run.labels, strict=True):
        state = monitor.update(values, time)["state"]
        alarm = alarm if state == "off" else state in FAULT_STATES
        rows.append(alarm)
        standing = standing + 1 if alarm and label == HEALTHY else 0
        if standing == ATTENDED:
            monitor.accept()
            alarm, standing = False, 0
    return np.array(rows)
