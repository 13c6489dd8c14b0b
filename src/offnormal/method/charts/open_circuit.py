"""Open circuit: in how many of the recent rows has a sensor of an array read next to nothing?

That is the MAM-Net paper's "broken circuit". It may lie only a few standard deviations from a reading in clean air.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np

from offnormal.core.run import Array
from offnormal.method.charts.chart import Chart, Measure, Setting, chart
from offnormal.method.predict.signals import Signals, ViewName


@chart("open circuit")
@dataclass(frozen=True, kw_only=True)
class OpenCircuit(Chart):
    measure: Measure = "rows"
    view: ViewName = "reading"
    span: float = 32.0
    conclusive: bool = True
    share: float = 0.1  # of its lowest healthy reading: less is nothing
    nothing: Array = field(default_factory=lambda: np.empty(0))  # (channels,) in their units

    @classmethod
    def defaults(cls, setting: Setting) -> Sequence[Self]:
        return [cls()] if setting.array else []

    @property
    def name(self) -> str:
        return self.kind

    def learn(self, healthy: Signals, modes: int) -> Self:
        """A channel that has been at 0 or below cannot be judged so."""
        return replace(self, nothing=np.nan_to_num(self.share * np.fmin.reduce(healthy.raw)))

    def step(self, memory: Array, signals: Signals, waiting: Array) -> Array:
        rows = np.where(np.isnan(signals.raw), np.nan, self.span * (np.abs(signals.raw) < self.nothing))
        return self.averaged(memory, rows.astype(np.float32), signals.mode, np.zeros(waiting.shape, bool))
