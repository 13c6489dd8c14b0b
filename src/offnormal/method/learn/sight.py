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
    settled = detector.start()
    detector.run(trial.values[before], trial.fresh[before], settled)
    untouched = detector.run(trial.values[after], trial.fresh[after], copied(settled))
    size, caught = detector.least_limits[np.bincount(untouched.signals.mode).argmax()], np.full(len(wanted), np.inf)
    direction = np.where(detector.direction, detector.direction, sign)
    testable = np.flatnonzero(wanted & np.isfinite(size) & ~np.isnan(trial.values[after]).all(axis=0))
    for group in filter(len, (testable[first::TOGETHER] for first in range(TOGETHER))):
        for rung in RUNG ** np.arange(1, RUNGS):
            values = trial.values[after]
            values[:, group] += (direction * size * rung)[group]
            found = detector.run(values, trial.fresh[after], copied(settled))
            seen = found.alarms.raised[len(after) // 2 :, group].mean(axis=0) >= 0.5
            caught[group[seen]], group = size[group[seen]] * rung, group[~seen]
            if not len(group):
                break
    return caught


def as_summary(channels: Sequence[str], sizes: Array) -> dict[str, float]:
    return {name: float(f"{size:.3g}") for name, size in zip(channels, sizes, strict=True) if np.isfinite(size)}
