"""A failed sensor in the Tennessee Eastman plant: it must not pass for a process fault, or hide one."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from offnormal.benchmarks.cells import Cell, Options
from offnormal.benchmarks.process import QUICK_FAULTS, scored
from offnormal.benchmarks.trial import called, fault_recall, fit_options, fitted_once, headline, judged, recalls
from offnormal.core.run import LEFT_OUT, Array, Run
from offnormal.datasets import catalog
from offnormal.datasets.tennessee import FAULTS_17
from offnormal.evaluate import evaluate_rows

SENSORS = tuple(range(22))  # XMEAS 1 to 22: the continuous measurements
FAILS_AT, OFFSET = 300, 6.0  # in the healthy run: a row; healthy standard deviations
DEAD_SENSOR, DEAD_FROM = 13, 100  # in the faulty runs: XMEAS 14; a row


def cells(options: Options) -> list[Cell]:
    data = {
        "source": catalog.locate("te-braatz", options.source),
        "faults": QUICK_FAULTS if options.quick else FAULTS_17,
        "sensors": SENSORS[:2] if options.quick else SENSORS,
    }
    return [Cell("failed-sensor", failed_sensor, data | fit_options(options, seed), 240) for seed in options.seeds]


def failed_sensor(
    folder: Path, source: Path, faults: Sequence[int], sensors: Sequence[int], **settings: Any
) -> dict[str, Any]:
    runs = scored("te-braatz", source, faults)
    model, _ = fitted_once(folder, runs.train, **settings)
    healthy, *faulty = runs.test
    spread = runs.train[0].values.std(axis=0)

    cases = []
    for sensor in sensors:
        signal = healthy.values[FAILS_AT:, sensor]
        for kind, reading in {"dead": 0.0, "stuck": signal[0], "offset": signal + OFFSET * spread[sensor]}.items():
            labels = np.full(len(healthy), LEFT_OUT, dtype=object)
            labels[FAILS_AT:] = f"{healthy.channels[sensor]}: {kind}"
            cases.append(replace(_misread(healthy, sensor, FAILS_AT, reading), labels=labels))
    pairs = judged(model, cases)
    alone = evaluate_rows(pairs, model.classes)
    others = [np.delete(said.failed[FAILS_AT:], sensors[n // 3], axis=1) for n, (_, said) in enumerate(pairs)]

    clean = evaluate_rows(judged(model, runs.test), model.classes)
    unwatched, _ = fitted_once(folder, runs.train, watch="process", **settings)
    without = evaluate_rows(judged(unwatched, runs.test), model.classes)
    blinded = [healthy, *(_misread(run, DEAD_SENSOR, DEAD_FROM, 0.0) for run in faulty)]
    both = evaluate_rows(judged(model, blinded), model.classes)
    return {
        "healthy run: sensor named %": fault_recall(alone),
        "healthy run: another sensor named %": 100 * float(np.concatenate(others).any(axis=1).mean()),
        "healthy run: called a known process fault %": called(alone, alone.confusion, model.classes),
        "faulty runs: macro recall %": 100 * both.macro_recall,
        "no failed sensor: macro recall %": 100 * clean.macro_recall,
        "no failed sensor, no sensor model: macro recall %": 100 * without.macro_recall,
        **{f"no failed sensor: {name}": figure for name, figure in headline(clean).items()},
        "healthy run": alone.confusion,
        "faulty runs": recalls(both),
        "no failed sensor": recalls(clean),
    }


def _misread(run: Run, sensor: int, start: int, reading: float | Array) -> Run:
    values = run.values.copy()
    values[start:, sensor] = reading
    return replace(run, values=values)
