"""Condition: in which operating mode and phase is each row, and how far from that mode's centre is each reading?"""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from offnormal.core.run import Array
from offnormal.method.condition.cycle import Cycle
from offnormal.method.condition.modes import Modes
from offnormal.method.condition.rounding import Rounding
from offnormal.method.condition.scaling import Scaling
from offnormal.method.kernel import clip, kernel
from offnormal.method.parts import part

FARTHEST = 1e15  # standard deviations: the square of any more would not fit single precision


class Situation(NamedTuple):
    """Consecutive rows. The first five are (rows, channels), and sizes are in the mode's standard deviations."""

    raw: Array  # the readings, in their units
    deviation: Array  # from the mode's centre; NaN without a possible reading
    grain: Array  # the step to which the reading seems rounded, where that is coarser than in the history; else 0
    hidden: Array  # bool: missing, impossible, failed, or rounded beyond use
    impossible: Array  # bool
    rounded: Array  # bool: the rounding is confirmed
    mode: Array
    phase: Array
    restart: Array  # bool: the row before is not its past, or was in another mode
    missed: Array  # the rows that were missed before it


class ConditionMemory(NamedTuple):
    rounding: tuple[Array, Array]
    cycle: Array
    modes: tuple[Array, Array]
    mode: Array  # (1,) of the last row


@part("condition")
@dataclass(frozen=True)
class Condition:
    scaling: Scaling
    rounding: Rounding
    cycle: Cycle
    modes: Modes

    @cached_property
    def unit(self) -> Array:
        """(modes, channels) a standard deviation of each mode, in the channel's unit."""
        return self.modes.scale * self.scaling.scale

    @cached_property
    def origin(self) -> Array:
        """(modes, phases, channels) each mode's centre, in the channel's unit."""
        return self.scaling.mean + self.modes.centre * self.scaling.scale

    def start(self) -> ConditionMemory:
        channels = len(self.scaling.mean)
        return ConditionMemory(self.rounding.start(channels), self.cycle.start(), self.modes.start(), np.array([-1]))

    def run(self, values: Array, fresh: Array, failed: Array | bool = False, mode: Array | None = None) -> Situation:
        """A whole run, from a new start."""
        failed = np.broadcast_to(failed, values.shape).copy()
        return self.step(self.start(), values, failed, fresh, np.zeros(len(values)), mode)

    def step(
        self,
        memory: ConditionMemory,
        values: Array,
        failed: Array,
        fresh: Array,
        missed: Array,
        mode: Array | None = None,
    ) -> Situation:
        """The next rows. Their `mode` is found, unless it is given, and `failed` readings tell nothing of it.

        `fresh` rows have no past, and `missed` counts the rows that are absent before each.
        """
        scaled, impossible = self.scaling.scaled(values)
        grain, rounded = self.rounding.step(memory.rounding, values)
        usable = _usable(self.scaling.scale, scaled, failed, grain)
        phase = self.cycle.step(memory.cycle, usable, fresh, missed)
        if mode is None:
            mode = self.modes.step(memory.modes, usable, phase, fresh)
        centre, scale = self.modes.centre, self.modes.scale
        deviation, grains, restart = _centred(centre, scale, self.unit, memory.mode, scaled, grain, mode, phase, fresh)
        return Situation(values, deviation, grains, np.isnan(usable), impossible, rounded, mode, phase, restart, missed)


@kernel
def _usable(scale: Array, scaled: Array, failed: Array, grain: Array) -> Array:
    usable = np.empty(scaled.shape)
    for t in range(len(scaled)):
        for j in range(len(scale)):
            usable[t, j] = np.nan if failed[t, j] | (grain[t] > scale[j] / 2) else scaled[t, j]
    return usable


@kernel
def _centred(
    centre: Array,
    scale: Array,
    unit: Array,
    last_mode: Array,
    scaled: Array,
    grain: Array,
    mode: Array,
    phase: Array,
    fresh: Array,
) -> tuple[Array, Array, Array]:
    deviation, grains = np.empty(scaled.shape, np.float32), np.empty(scaled.shape, np.float32)
    restart = np.empty(len(scaled), np.bool_)
    for t in range(len(scaled)):
        k = mode[t]
        restart[t], last_mode[0] = fresh[t] or k != last_mode[0], k
        centres, scales, units, step = centre[k, phase[t]], scale[k], unit[k], grain[t]
        for j in range(scaled.shape[1]):
            deviation[t, j] = clip((scaled[t, j] - centres[j]) / scales[j], -FARTHEST, FARTHEST)
            grains[t, j] = step / units[j]
    return deviation, grains, restart
