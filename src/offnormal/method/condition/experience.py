"""Has an input left the range of its history? The row is judged all the same, by relations that are then a guess."""

from dataclasses import dataclass

import numpy as np

from offnormal.core.run import Array
from offnormal.method.parts import part


@part("experience")
@dataclass(frozen=True)
class Experience:
    """(channels,) in their units. The range is endless for all but the inputs."""

    low: Array
    high: Array

    def outside(self, values: Array) -> Array:
        return np.logical_or(values < self.low, values > self.high)

    def extended(self, values: Array) -> "Experience":
        """With these rows as part of the history."""
        return Experience(np.fmin(self.low, np.fmin.reduce(values)), np.fmax(self.high, np.fmax.reduce(values)))


def learn_experience(values: Array, inputs: Array) -> Experience:
    unseen = np.where(inputs, np.nan, np.inf)
    return Experience(-unseen, unseen).extended(values)
