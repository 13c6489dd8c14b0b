"""Flat line: for how many rows has the reading not changed? This is the flat line test of QARTOD.

A valve rests at an end of its range for far longer than anywhere else, so one chart leaves out the rests at a rail,
and another counts them too.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np

from offnormal.core.run import Array
from offnormal.method.charts.chart import Chart, Measure, Setting, chart
from offnormal.method.kernel import kernel
from offnormal.method.predict.signals import Signals, ViewName


@chart("flat line")
@dataclass(frozen=True, kw_only=True)
class FlatLine(Chart):
    measure: Measure = "rows"
    view: ViewName = "reading"
    span: float = 1.0
    conclusive: bool = True
    at_rail: bool = False
    rails: Array = field(default_factory=lambda: np.empty((2, 0)))  # (2, channels) the history's lowest and highest
    coarse: float = 0.05  # standard deviations: a reading that is newly rounded to more than this may rest at will

    @classmethod
    def defaults(cls, setting: Setting) -> Sequence[Self]:
        return [cls(), cls(at_rail=True, conclusive=setting.array)]  # a process can drive a channel to its rail

    @property
    def name(self) -> str:
        return self.kind + ", rails included" * self.at_rail

    def learn(self, healthy: Signals, modes: int) -> Self:
        return replace(self, rails=np.array([np.fmin.reduce(healthy.raw), np.fmax.reduce(healthy.raw)]))

    def start(self, channels: int) -> Array:
        """The evidence, the last reading, and the rows for which it has rested."""
        return np.zeros((3, channels))

    def step(self, memory: Array, signals: Signals, waiting: Array) -> Array:
        constants = (self.at_rail, self.coarse, self.wind_up)
        return _rests(
            self.limit, self.rails, *constants, memory, signals.raw, signals.grain, signals.rounded, signals.mode
        )


@kernel
def _rests(
    limit: Array,
    rails: Array,
    at_rail: bool,
    coarse: float,
    wind_up: float,
    memory: Array,
    raw: Array,
    grain: Array,
    rounded: Array,
    mode: Array,
) -> Array:
    out = np.empty(raw.shape, np.float32)
    for t in range(len(raw)):
        limits, is_rounded = limit[mode[t]], rounded[t]
        for j in range(raw.shape[1]):
            evidence, last, rested, reading, most = memory[0, j], memory[1, j], memory[2, j], raw[t, j], limits[j]
            counted = at_rail | ((reading != rails[0, j]) & (reading != rails[1, j]))
            excused = is_rounded & (grain[t, j] > coarse)
            if not np.isnan(reading):
                rested = rested + 1 if reading == last and counted and not excused else 0.0
                last, evidence = reading, min(rested / most, wind_up)
            memory[0, j], memory[1, j], memory[2, j], out[t, j] = evidence, last, rested, evidence
    return out
