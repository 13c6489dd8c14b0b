"""Faults that last, in hour-long stretches of a real recording."""

from dataclasses import replace
from typing import Any

import numpy as np

from offnormal.benchmarks.trial import judged
from offnormal.core.run import Array, Run
from offnormal.datasets.faults import lagged
from offnormal.method.diagnoser import Diagnoser
from offnormal.method.learn.injection import bursts, random_walk

FROM_FIRST_ROW = ("dead", "sensitivity", "bursts")
SHAPES = (*FROM_FIRST_ROW, "offset", "gain", "random walk", "lag", "replay")
HOUR, GRACE, LAG, REPLAY = 3600, 120, 300, 1000  # s
SENSORS, PAIRS = 3, 10  # cases for each shape, and with two sensors at once


def lasting_faults(model: Diagnoser, healthy: Run, later: Run, rng: np.random.Generator, quick: bool) -> dict[str, Any]:
    """The pooled figures, and those of each shape."""
    count, middle = len(later.channels), round(HOUR / 2 / later.period)
    starts = [(shape, middle) for shape in SHAPES] + [(shape, 0) for shape in FROM_FIRST_ROW]
    shapes = {
        shape + ("" if onset else ", from the first row"): [
            _case(model, healthy, later, {int(sensor): shape}, onset, rng)
            for sensor in rng.choice(count, 1 if quick else SENSORS, replace=False)
        ]
        for shape, onset in starts
    }
    pairs = []
    for _ in range(1 if quick else PAIRS):
        faults = dict(zip(rng.choice(count, 2, replace=False).tolist(), rng.choice(SHAPES, 2).tolist(), strict=True))
        pairs.append(_case(model, healthy, later, faults, middle, rng))
    singles = [case for cases in shapes.values() for case in cases]
    return {
        **{f"lasting: {name}": figure for name, figure in _pooled(singles).items()},
        **{f"two at once: {name}": figure for name, figure in _pooled(pairs).items()},
        "shapes": {shape: _pooled(cases) for shape, cases in shapes.items()},
        "cases": singles + pairs,
    }


def _case(
    model: Diagnoser, healthy: Run, later: Run, faults: dict[int, str], onset: int, rng: np.random.Generator
) -> dict[str, Any]:
    hour, grace, back = (round(seconds / later.period) for seconds in (HOUR, GRACE, REPLAY))
    start, sensors = int(rng.integers(len(later) - hour)), list(faults)
    run, mean, spread = later[start : start + hour], healthy.values.mean(axis=0), healthy.values.std(axis=0)
    values = run.values.copy()
    for c, shape in faults.items():
        earlier = np.roll(later.values[:, c], back)[start + onset : start + hour]
        values[onset:, c] = _failed(values[onset:, c], earlier, shape, mean[c], spread[c], later.period, rng)
    ((_, said),) = judged(model, [replace(run, values=values)])

    scored, named = slice(onset + grace, None), np.all(said.failed[:, sensors], axis=1)
    held = run.values[onset - 1] if onset else mean
    repaired = np.where(said.repairable, said.expected, values)  # a missed fault stays in the repaired file
    errors = (np.abs(one - run.values)[scored, sensors] / spread[sensors] for one in (repaired, held))
    far_off = (np.abs(said.expected - run.values) > 2 * said.spread) & said.failed
    return {
        "faults": {later.channels[c]: shape for c, shape in faults.items()},
        "rows": len(named[scored]),
        "right": named[scored].mean(),
        "other": np.delete(said.failed[scored], sensors, axis=1).any(axis=1).mean(),
        "far_off": far_off[scored, sensors].mean(),
        "delay": later.period * (named[onset:].argmax() if named[onset:].any() else hour - onset),
        **{name: error.mean() for name, error in zip(("repair error", "hold error"), errors, strict=True)},
    }


def _failed(
    signal: Array, earlier: Array, shape: str, mean: float, spread: float, period: float, rng: np.random.Generator
) -> Array:
    match shape:
        case "dead":
            return rng.normal(0.02 * mean, 0.005 * mean, len(signal))
        case "sensitivity":  # about the healthy mean, so that the level does not give it away
            return mean + 0.1 * (signal - mean)
        case "bursts":
            return np.where(bursts(len(signal), 1 / period, 20 / period, rng), 0.0, signal)
        case "offset":
            return signal + 3 * spread
        case "gain":
            return 1.75 * signal
        case "random walk":
            return signal[0] + random_walk(len(signal), spread, rng)
        case "lag":
            return lagged(signal, LAG / period)
    return earlier


def _pooled(cases: list[dict[str, Any]]) -> dict[str, float]:
    def mean(name: str) -> float:
        return float(np.average([case[name] for case in cases], weights=[case["rows"] for case in cases]))

    return {
        "right sensor %": 100 * mean("right"),
        "another sensor %": 100 * mean("other"),
        "median delay s": float(np.median([case["delay"] for case in cases])),
        "repair error over holding": mean("repair error") / mean("hold error"),
        "repairs off by over twice their uncertainty %": 100 * mean("far_off"),
    }
