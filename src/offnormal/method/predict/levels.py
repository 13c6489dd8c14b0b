"""Levels that a person accepted as healthy too: which one is the plant at?

The level in force is the state of a hidden Markov model, followed by the forward Viterbi recursion.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from offnormal.core.run import Array
from offnormal.method.condition import Situation
from offnormal.method.kernel import kernel
from offnormal.method.parts import part
from offnormal.method.predict.gaussian import Gaussian, from_covariance, stacked


class InForce(NamedTuple):
    costs: Array  # (levels,) of the best path into each
    level: Array  # (1,) of the last row


@part("levels")
@dataclass(frozen=True)
class Levels:
    offsets: Array  # (levels, modes, channels) in each mode's standard deviations; the first are 0
    steady: Gaussian  # of the readings alone: a running mean would lag behind a change of level
    switch: float = 6.0  # the cost of a change of level. A channel that is 20 spreads off costs as much in one row

    def start(self) -> InForce:
        return InForce(np.zeros(len(self.offsets)), np.zeros(1, np.int64))

    def step(self, memory: InForce, now: Situation) -> tuple[Array, Array]:
        """The offsets in force in each row, and the rows in which they change."""
        missing, always = np.isnan(now.deviation), np.ones(len(now.mode), bool)
        residuals = np.empty((len(self.offsets), *missing.shape), np.float32)
        for place, offsets in enumerate(self.offsets):
            deviation = now.deviation - offsets[now.mode]
            residuals[place] = (
                deviation - self.steady.step(self.steady.start(), deviation, missing, now.mode, always)[0]
            )
        level, changes = _follow(self.steady.spread, self.switch, *memory, residuals, now.mode)
        return self.offsets[level, now.mode], changes


def levels_of(gaussian: Gaussian, offsets: Array) -> Levels:
    channels, modes = gaussian.trust.shape[1], []
    for mean, precision, extent in zip(gaussian.mean, gaussian.precision, gaussian.extent, strict=True):
        covariance = np.linalg.inv(precision.astype(float))[:channels, :channels]
        modes.append(from_covariance(np.ones(1), mean[:channels], covariance, extent))
    return Levels(offsets.astype(np.float32), stacked(modes))


@kernel
def _follow(
    spread: Array, switch: float, costs: Array, last: Array, residuals: Array, mode: Array
) -> tuple[Array, Array]:
    """A misfit costs its logarithm, so that a fault in one channel does not choose the level."""
    level, changes = np.empty(len(mode), np.int64), np.empty(len(mode), np.bool_)
    for t in range(len(mode)):
        for k in range(len(costs)):
            for j in range(spread.shape[1]):
                if not np.isnan(residuals[k, t, j]):
                    costs[k] += np.log1p((residuals[k, t, j] / spread[mode[t], j]) ** 2)
        best = costs.argmin()
        least = costs[best]
        level[t] = best if costs[last[0]] - least >= switch else last[0]
        changes[t], last[0] = level[t] != last[0], level[t]
        for k in range(len(costs)):
            costs[k] = min(costs[k] - least, switch)
    return level, changes
