"""Straight line: for how many rows has the reading kept to one slope? A historian draws one across an outage."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np

from offnormal.core.run import Array
from offnormal.method.charts.chart import Chart, Measure, Setting, chart
from offnormal.method.kernel import kernel
from offnormal.method.predict.signals import Signals, ViewName


@chart("straight line")
@dataclass(frozen=True, kw_only=True)
class StraightLine(Chart):
    measure: Measure = "rows"
    view: ViewName = "reading"
    span: float = 1.0
    conclusive: bool = True
    share: float = 0.02  # of the usual bend from row to row: a line that bends less is straight
    bend: Array = field(default_factory=lambda: np.empty(0))  # (channels,) that much, in the channel's unit

    @classmethod
    def defaults(cls, setting: Setting) -> Sequence[Self]:
        return [cls()]

    @property
    def name(self) -> str:
        return self.kind

    def learn(self, healthy: Signals, modes: int) -> Self:
        bends = np.ma.masked_invalid(np.abs(np.diff(healthy.raw, 2, axis=0)))
        return replace(self, bend=self.share * bends.mean(axis=0).filled(0.0))

    def start(self, channels: int) -> Array:
        """The evidence, the last reading, the last step, and the rows of the line."""
        return np.zeros((4, channels))

    def step(self, memory: Array, signals: Signals, waiting: Array) -> Array:
        return _lines(self.limit, self.bend, self.wind_up, memory, signals.raw, signals.mode)


@kernel
def _lines(limit: Array, bend: Array, wind_up: float, memory: Array, raw: Array, mode: Array) -> Array:
    out = np.empty(raw.shape, np.float32)
    evidence, last, slope, rows = memory
    for t in range(len(raw)):
        for j in range(len(last)):
            if not np.isnan(raw[t, j]):
                step = raw[t, j] - last[j]
                rows[j] = rows[j] + (step != 0) if abs(step - slope[j]) < bend[j] else 0.0
                last[j], slope[j], evidence[j] = raw[t, j], step, min(rows[j] / limit[mode[t], j], wind_up)
            out[t, j] = evidence[j]
    return out
