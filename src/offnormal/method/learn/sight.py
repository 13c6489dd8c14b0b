"""A model's test of its own sight: the smallest step in each channel that the real detector catches."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from offnormal.core.run import Array
from offnormal.method.detector import Detector
from offnormal.method.records import copied

SETTLING, LASTING = 128, 256  # rows before a step is added; rows for which it lasts
RUNG, RUNGS = 1.4, 20  # each try is so much larger than the last; the most tries
TOGETHER = 16  # in a plant with more channels than this, several get their step in the same run


class Trial(NamedTuple):
    """Healthy rows, and a detector whose predictor has not learned them."""

    detector: Detector
    values: Array
    fresh: Array


def smallest_caught(trials: Sequence[Trial], wanted: Array) -> Array:
    """(channels,) in their units: the size that all trials but one caught. It is infinite where none did."""
    sizes = np.sort([_climb(trial, wanted, sign=(-1) ** number) for number, trial in enumerate(trials)], axis=0)
    return sizes[max(len(sizes) - 2, 0)]


def _climb(trial: Trial, wanted: Array, sign: int) -> Array:
    """A step is caught if its channel alarms for half of the step's second half. The tries start at its least limit."""
    detector, rows = trial.detector, np.arange(min(len(trial.values), SETTLING + LASTING))
    before, after = np.split(rows, [len(rows) * SETTLING // (SETTLING + LASTING)])
    settled, _ = detector.judge(detector.start(), 1.0 * before, trial.values[before], trial.fresh[before])
    _, untouched = detector.judge(copied(settled), 1.0 * after, trial.values[after], trial.fresh[after])
    mode, direction = (
        np.bincount(untouched.signals.mode).argmax(),
        np.where(detector.direction, detector.direction, sign),
    )
    size = np.min([chart.limit[mode] for chart in detector.charts if chart.signed] or [np.inf], axis=0)
    size, caught = size * detector.plant.condition.unit[mode], np.full(len(wanted), np.inf)
    testable = np.flatnonzero(wanted & np.isfinite(size) & ~np.isnan(trial.values[after]).all(axis=0))
    for group in filter(len, (testable[first::TOGETHER] for first in range(TOGETHER))):
        for rung in RUNG ** np.arange(1, RUNGS):
            values = trial.values[after]
            values[:, group] += (direction * size * rung)[group]
            _, found = detector.judge(copied(settled), 1.0 * after, values, trial.fresh[after])
            seen = found.alarms.raised[len(after) // 2 :, group].mean(axis=0) >= 0.5
            caught[group[seen]], group = size[group[seen]] * rung, group[~seen]
            if not len(group):
                break
    return caught


def as_summary(channels: Sequence[str], sizes: Array) -> dict[str, float]:
    return {name: float(f"{size:.3g}") for name, size in zip(channels, sizes, strict=True) if np.isfinite(size)}
