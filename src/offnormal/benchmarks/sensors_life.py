"""Gas sensors from the first day to the last: a real failure, a slow loss of response, and the kinds of failure."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

import offnormal
from offnormal.benchmarks.trial import fitted, judged
from offnormal.core.run import Array, Run
from offnormal.datasets.faults import KINDS
from offnormal.datasets.injection import inject
from offnormal.method.diagnoser import Diagnoser

FAILED, FAILED_AT, LATER_START = "s02", 4245.0, 5500.0  # of the gas mixtures; s
WEATHER, FALLING = ("T", "RH", "AH"), "PT08.S3(NOx)"  # of the roadside sensors; the one that falls with the gas
LOSS_BEGINS, DAY, HOUR = np.datetime64("2004-10-15", "s").astype(float), 86_400.0, 3600.0


def real_failure(folder: Path, source: Path, **settings: Any) -> dict[str, Any]:
    """A sensor of the gas mixtures that really died: in the whole file, and in one that begins after that."""
    healthy, failing = (offnormal.read(source / f"{part}-16-sensors.parquet")[0] for part in ("healthy", "failing"))
    model, _ = fitted(folder / "model.offnormal", [healthy], watch="sensors", **settings)
    figures, sensor = {}, healthy.channels.index(FAILED)
    for name, run in {"whole": failing, "from 5,500 s": failing[failing.time >= LATER_START]}.items():
        ((_, said),) = judged(model, [run])
        failed = said.failed[run.time > FAILED_AT]
        figures[f"{name}: named %"] = 100 * failed[:, sensor].mean()
        figures[f"{name}: another blamed %"] = 100 * np.delete(failed, sensor, axis=1).any(axis=1).mean()
    return figures


def roadside(folder: Path, source: Path, **settings: Any) -> dict[str, Any]:
    """Each of five roadside sensors in turn loses 60% of its response over 90 days."""
    (healthy,), (later,) = (offnormal.read(source / part, label_column="label") for part in ("train", "test"))
    model, _ = fitted(folder / "model.offnormal", [healthy], watch="sensors", inputs=WEATHER, **settings)
    sensors = [name for name in healthy.channels if name not in WEATHER]
    return slow_losses(model, healthy, later, sensors, 0.6 * ((later.time - LOSS_BEGINS) / (90 * DAY)).clip(0, 1))


def slow_losses(model: Diagnoser, healthy: Run, later: Run, sensors: list[str], lost: Array) -> dict[str, Any]:
    """`lost` (rows,) is the share of its distance from its baseline that a sensor has lost. Its end is scored."""
    ((_, untouched),) = judged(model, [later])
    sound = offnormal.Model(model).diagnose(later).corrected
    scored, cases = (lost == lost.max()) & ~np.isnan(untouched.score), {}
    for name in sensors:
        j, values = later.channels.index(name), later.values.copy()
        baseline = np.nanpercentile(healthy.values[:, j], 95 if name == FALLING else 5)
        values[:, j] = baseline + (values[:, j] - baseline) * (1 - lost)
        ((run, said),) = judged(model, [replace(later, values=values)])
        corrected = offnormal.Model(model).diagnose(run).corrected[name].to_numpy()
        misses = (values[:, j] - later.values[:, j], corrected - later.values[:, j], corrected - sound[name].to_numpy())
        errors = [np.nanmean(np.abs(miss[lost > 0])) for miss in misses]
        cases[name] = {
            "named %": 100 * said.failed[scored, j].mean(),
            "another blamed %": 100 * np.delete(said.failed[scored], j, axis=1).any(axis=1).mean(),
            "corrected error over uncorrected": errors[1] / errors[0],
            "the same, with the recording's own ageing corrected too": errors[2] / errors[0],
        }
    return {
        **{f"slow loss: {name}": np.mean([case[name] for case in cases.values()]) for name in cases[sensors[0]]},
        "slow loss: sensors named in 80% of rows": sum(case["named %"] >= 80 for case in cases.values()),
        "slow loss: untouched rows that alarm %": 100 * untouched.failed.any(axis=1).mean(),
        "slow losses": cases,
    }


def heater_cycled(folder: Path, source: Path, **settings: Any) -> dict[str, Any]:
    """A quarter of an hour of a real array with a heater cycle: two thirds to learn from, and the rest for faults."""
    (run,) = offnormal.read(source / "first-15-min.csv")
    sensors, cut = [name for name in run.channels if name.startswith("R")], 2 * len(run) // 3
    inputs = [name for name in run.channels if name not in sensors]
    model, _ = fitted(folder / "model.offnormal", [run[:cut]], watch="sensors", inputs=inputs, **settings)
    return kinds(model, run[cut:], sensors, np.random.default_rng(settings["seed"]))


def kinds(model: Diagnoser, run: Run, sensors: list[str], rng: np.random.Generator, each: int = 3) -> dict[str, Any]:
    """Each kind in several sensors, from the middle of the run. The rows that name the sensor are scored."""
    right, confidence, found = {kind: list[float]() for kind in KINDS}, [], []
    for kind in KINDS:
        for name in rng.choice(sensors, each, replace=False).tolist():
            ((_, said),) = judged(
                model, [inject(run, [name], [kind], size=rng.uniform(), seed=int(rng.integers(2**31)))]
            )
            found.append((rows := said.failed[:, run.channels.index(name)]).any())
            if rows.any():
                right[kind].append((said.fault[rows] == kind).mean())
            if (rated := rows & ~np.isnan(said.confidence)).any():  # a kind that only a network names has none
                confidence.append(said.confidence[rated].mean())
    return {
        "kinds: found %": 100 * np.mean(found),
        "kinds: right %": 100 * np.mean([share for shares in right.values() for share in shares]),
        "kinds: confidence %": 100 * np.mean(confidence),
        "kinds": {kind: 100 * np.mean(shares) for kind, shares in right.items() if shares},
    }
