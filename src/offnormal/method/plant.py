"""A healthy plant: the stages condition and predict, from readings to the signals that are charted."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from offnormal.core.run import Array
from offnormal.method.condition import Condition, ConditionMemory
from offnormal.method.condition.scaling import TURN
from offnormal.method.kernel import clip, kernel
from offnormal.method.parts import part
from offnormal.method.predict import Predictor, PredictorMemory
from offnormal.method.predict.signals import Signals


class PlantMemory(NamedTuple):
    condition: ConditionMemory
    predictor: PredictorMemory


@part("plant")
@dataclass(frozen=True)
class Plant:
    condition: Condition
    predictor: Predictor

    def start(self) -> PlantMemory:
        return PlantMemory(self.condition.start(), self.predictor.start())

    def step(self, memory: PlantMemory, values: Array, failed: Array, fresh: Array, missed: Array) -> Signals:
        """The next rows, predicted without the `failed` readings. See `Condition.step`."""
        situation = self.condition.step(memory.condition, values, failed, fresh, missed)
        return self.predictor.step(memory.predictor, situation)

    def run(self, values: Array, fresh: Array, failed: Array | bool = False) -> Signals:
        """A whole run, from a new start."""
        return self.predictor.step(self.predictor.start(), self.condition.run(values, fresh, failed))

    def in_units(self, signals: Signals, expected: Array) -> tuple[Array, Array]:
        """Expected values and the spread, in the channels' units. An angle is within half a turn of its reading."""
        condition, place = self.condition, (signals.mode, signals.phase)
        learned = (condition.origin, condition.unit, condition.scaling.angle, condition.scaling.bounds)
        return _in_units(*learned, expected, signals.level, signals.spread, signals.raw, *place)


@kernel
def _in_units(
    origin: Array,
    unit: Array,
    angle: Array,
    bounds: Array,
    expected: Array,
    level: Array,
    spread: Array,
    raw: Array,
    mode: Array,
    phase: Array,
) -> tuple[Array, Array]:
    values, spreads = np.empty(raw.shape), np.empty(raw.shape, np.float32)
    low, high = bounds[0], bounds[1]
    for t in range(len(raw)):
        origins, units = origin[mode[t], phase[t]], unit[mode[t]]
        for j in range(len(units)):
            values[t, j] = clip(origins[j] + (level[t, j] + expected[t, j]) * units[j], low[j], high[j])
            spreads[t, j] = spread[t, j] * units[j]
    for j in range(len(angle)):
        if angle[j]:
            for t in range(len(raw)):
                reading = raw[t, j] if abs(raw[t, j]) <= TURN else TURN / 2
                values[t, j] += TURN * np.rint((reading - values[t, j]) / TURN)
    return values, spreads
