"""A healthy plant: the stages condition and predict, from readings to the signals that are charted."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from offnormal.core.run import Array
from offnormal.method import condition, predict
from offnormal.method.condition import Condition
from offnormal.method.condition.scaling import TURN
from offnormal.method.kernel import clip, kernel
from offnormal.method.parts import part
from offnormal.method.predict import Predictor
from offnormal.method.predict.signals import Signals


class Memory(NamedTuple):
    condition: condition.Memory
    predictor: predict.Memory


@part("plant")
@dataclass(frozen=True)
class Plant:
    condition: Condition
    predictor: Predictor

    def start(self) -> Memory:
        return Memory(self.condition.start(), self.predictor.start())

    def step(self, memory: Memory, values: Array, failed: Array, fresh: Array, mode: Array | None = None) -> Signals:
        """The next rows, predicted without the `failed` readings. Their `mode` is found, unless it is given."""
        return self.predictor.step(memory.predictor, self.condition.step(memory.condition, values, failed, fresh, mode))

    def run(self, values: Array, fresh: Array, failed: Array | bool = False, mode: Array | None = None) -> Signals:
        """A whole run, from a new start."""
        return self.step(self.start(), values, np.broadcast_to(failed, values.shape).copy(), fresh, mode)

    def in_units(self, signals: Signals, expected: Array) -> tuple[Array, Array]:
        """Expected values and the spread, in the channels' units. An angle is within half a turn of its reading."""
        scaling, place = self.condition.scaling, (signals.mode, signals.phase)
        learned = (self.condition.origin, self.condition.unit, scaling.angle, scaling.valid, scaling.rails)
        return _in_units(*learned, expected, signals.level, signals.spread, signals.raw, *place)


@kernel
def _in_units(
    origin: Array,
    unit: Array,
    angle: Array,
    valid: Array,
    rails: Array,
    expected: Array,
    level: Array,
    spread: Array,
    raw: Array,
    mode: Array,
    phase: Array,
) -> tuple[Array, Array]:
    values, spreads = np.empty(raw.shape), np.empty(raw.shape, np.float32)
    for t in range(len(raw)):
        for j in range(raw.shape[1]):
            value = origin[mode[t], phase[t], j] + (level[t, j] + expected[t, j]) * unit[mode[t], j]
            if angle[j]:
                value += TURN * np.rint(((raw[t, j] if abs(raw[t, j]) <= TURN else TURN / 2) - value) / TURN)
            elif valid[0, j] < valid[1, j] and rails[0, j] < rails[1, j]:
                value = clip(value, max(valid[0, j], rails[0, j]), min(valid[1, j], rails[1, j]))
            values[t, j], spreads[t, j] = value, spread[t, j] * unit[mode[t], j]
    return values, spreads
