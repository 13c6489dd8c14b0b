"""Swing: how far does the reading stray from its running mean? It sees an oscillation that all channels share.

It is the exponentially weighted moving variance of MacGregor and Harris (1993), with sizes in place of squares.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np

from offnormal.core.run import Array
from offnormal.method.charts.chart import Chart, Setting, by_mode, chart, mean_of
from offnormal.method.kernel import kernel, shrink
from offnormal.method.predict.signals import Signals


@chart("swing")
@dataclass(frozen=True, kw_only=True)
class Swing(Chart):
    usual: Array = field(default_factory=lambda: np.empty((0, 0)))  # (modes, channels) the mean distance

    @classmethod
    def defaults(cls, setting: Setting) -> Sequence[Self]:
        return [] if setting.array else [cls(view="reading", span=32.0)]

    @property
    def memory(self) -> float:
        return 2 * self.span  # the running mean's, and the chart's own

    def learn(self, healthy: Signals, modes: int) -> Self:
        channels, never = healthy.raw.shape[1], np.zeros(healthy.raw.shape, bool)
        distances = replace(self, usual=np.zeros((modes, channels)))._distances(self.start(channels), healthy, never)
        return replace(self, usual=by_mode(mean_of, distances, healthy.mode, modes))

    def start(self, channels: int) -> Array:
        """The evidence, the running mean, and the rows in that."""
        return np.zeros((3, channels))

    def step(self, memory: Array, signals: Signals, waiting: Array) -> Array:
        return self.averaged(memory, self._distances(memory, signals, waiting), signals.mode, waiting)

    def _distances(self, memory: Array, signals: Signals, waiting: Array) -> Array:
        return _distances(self.span, self.usual, memory, *self.seen(signals), signals.mode, signals.restart, waiting)


@kernel
def _distances(
    span: float,
    usual: Array,
    memory: Array,
    value: Array,
    tolerance: Array,
    mode: Array,
    restart: Array,
    waiting: Array,
) -> Array:
    out = np.empty(value.shape, np.float32)
    for t in range(len(value)):
        usuals, anew = usual[mode[t]], restart[t]
        for j in range(value.shape[1]):
            mean, count, reading, waits = memory[1, j], memory[2, j], value[t, j], waiting[t, j]
            count = 0.0 if anew or waits else count
            if not (waits or np.isnan(reading)):
                count = min(count + 1, span)
                mean += (reading - mean) / count
            memory[1, j], memory[2, j] = mean, count
            out[t, j] = abs(shrink(reading - mean, tolerance[t, j])) - usuals[j]
    return out
