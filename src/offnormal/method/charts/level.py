"""Level: does the channel stand where the history says? It sees offsets, drifts and broken balances, however slow.

This is the EWMA chart of Roberts (1959).
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from offnormal.core.run import Array
from offnormal.method.charts.chart import Chart, Measure, Setting, chart
from offnormal.method.kernel import kernel, shrink
from offnormal.method.predict.signals import Signals


@chart("level")
@dataclass(frozen=True, kw_only=True)
class Level(Chart):
    signed = True

    measure: Measure = "level"
    span: float = 8.0
    reach: float = 16.0  # so a large fault shows at once. One spike still fades before an on-delay of 3 rows is over

    @classmethod
    def defaults(cls, setting: Setting) -> Sequence[Self]:
        if setting.array:  # a new gas may take a reading anywhere, but for values that no gas could
            return [cls(view="residual"), cls(view="reading", measure="excursion", conclusive=True)]
        return [cls(view="residual"), cls(view="drivers"), cls(view="reading")]

    def step(self, memory: Array, signals: Signals, waiting: Array) -> Array:
        return self.averaged(memory, unexplained(*self.seen(signals)), signals.mode, waiting)


@kernel
def unexplained(value: Array, tolerance: Array) -> Array:
    """A view, less what its tolerance explains."""
    out = np.empty(value.shape, np.float32)
    for t in range(len(value)):
        for j in range(value.shape[1]):
            out[t, j] = shrink(value[t, j], tolerance[t, j])
    return out
