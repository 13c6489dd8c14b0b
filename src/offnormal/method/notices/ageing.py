"""How far each sensor of an array has aged, from the residuals of a stretch of rows.

A sensor ages in its offset and in its gain. Either shows in the residuals of all that are predicted from it. So each is
solved for in all sensors together, as the fewest that explain the residuals: a lasso, by iteratively reweighted least
squares.
"""

import numpy as np

from offnormal.core.run import Array
from offnormal.method.detector import Detector

PENALTY = 3.0  # on an error of one standard deviation. The process, which moves sensors together, stays under it
ROUNDS = 30


class AgeingMeter:
    """How ageing shows in the residuals of a detector."""

    def __init__(self, detector: Detector) -> None:
        gaussian = detector.plant.predictor.gaussian
        self.unit, self._sensors = detector.plant.condition.unit[0], detector.isolation.judged
        self._weight = 1 / np.maximum(gaussian.spread[0], 1e-3)
        self._shown = gaussian.influence(0) * self._weight[:, None]

    def measure(self, residuals: Array, readings: Array) -> Array:
        """(2, channels) each sensor's offset in standard deviations, and its response as a share of the healthy one.

        The rows are in the channels' units. A sensor with a residual in under half of them gets NaN.
        """
        residuals, readings = residuals / self.unit, readings / self.unit
        known = self._sensors & (np.isfinite(residuals).mean(axis=0) > 0.5)
        shown, found = self._shown[np.ix_(known, known)], np.full((2, len(known)), np.nan)
        misses, expected = residuals[:, known], (readings - residuals)[:, known]
        offsets = _fewest(shown.T @ shown, shown.T @ (np.nanmean(misses, axis=0) * self._weight[known]))

        # An error of gain is an offset that comes and goes with the movement that the other sensors call for.
        called = np.nan_to_num(expected - np.nanmean(expected, axis=0))
        swing = np.maximum(called.std(axis=0), 1e-9)
        called, misses = called / swing, np.nan_to_num(misses - np.nanmean(misses, axis=0)) * self._weight[known]
        normal, pull = (shown.T @ shown) * (called.T @ called), (misses @ shown * called).sum(axis=0)
        found[:, known] = offsets, 1 + _fewest(normal / len(called), pull / len(called)) / swing
        return found.round(3) + 0.0  # no negative zero


def _fewest(normal: Array, pull: Array) -> Array:
    """The lasso's solution of these normal equations."""
    size = np.ones(len(pull))
    for _ in range(ROUNDS):
        size = np.linalg.solve(normal + np.diag(PENALTY / (np.abs(size) + 1e-6)), pull)
    return np.where(np.abs(size) > 1e-4, size, 0.0)
