"""Response: does a sensor still move as far as the others say? It sees the slow poisoning of a gas sensor.

A movement is the distance from a running mean, so a baseline that ages does not count. The *loss* is the logarithm of
the mean movement that the others call for over the sensor's own, each as a share of what it was in the history.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np

from offnormal.core.run import Array
from offnormal.method.charts.chart import Chart, Measure, Setting, by_mode, chart, mean_of
from offnormal.method.charts.movement import Movement, other_sources
from offnormal.method.kernel import kernel
from offnormal.method.predict.signals import Signals


@chart("response")
@dataclass(frozen=True, kw_only=True)
class Response(Chart):
    measure: Measure = "movement"
    leeway: float = Movement.leeway  # the loss that a sound sensor may show
    quicker: float = 8.0  # the chart's span over the running mean's
    usual: Array = field(default_factory=lambda: np.empty((0, 2, 0)))  # (modes, 2, channels) both movements

    @classmethod
    def defaults(cls, setting: Setting) -> Sequence[Self]:
        return [cls(view="residual", span=12 * setting.time_constant)] if setting.array else []

    def learn(self, healthy: Signals, modes: int) -> Self:
        movements = self._movements(self.start(healthy.raw.shape[1]), healthy)
        return replace(self, usual=by_mode(mean_of, movements, healthy.mode, modes))

    def start(self, channels: int) -> Array:
        """The running means of the reading and of its estimate; their mean movements; and whether it was hidden."""
        return np.array([[np.nan], [np.nan], [1.0], [1.0], [0.0]]) * np.ones(channels)

    def forget(self, memory: Array, channels: Array) -> None:
        memory[:4, channels] = self.start(1)[:4]

    def step(self, memory: Array, signals: Signals, waiting: Array) -> Array:
        beyond = (self.loss(memory, signals, waiting) - self.leeway) / self.limit[signals.mode]
        return beyond.clip(0, self.wind_up).astype(np.float32)

    def loss(self, memory: Array, signals: Signals, waiting: Array) -> Array:
        """(rows, channels) it is 0.69 for a sensor that has lost half of its response."""
        moved, called = memory[2:4]
        return _loss(self.usual, self.span, moved, called, self._movements(memory, signals), signals.mode, waiting)

    def _movements(self, memory: Array, signals: Signals) -> Array:
        seen = (signals.reading.value, signals.expected, signals.hidden, signals.restart)
        return _movements(self.span / self.quicker, memory[:2], memory[4], *seen)


@kernel
def _movements(
    span: float, means: Array, was_hidden: Array, reading: Array, expected: Array, hidden: Array, restart: Array
) -> Array:
    """(rows, 2, channels) the size of each movement, and of that which was called for."""
    sizes = np.full((len(reading), 2, reading.shape[1]), np.nan, np.float32)
    for t in range(len(reading)):
        anew = other_sources(hidden[t], was_hidden) or restart[t]
        for j in range(reading.shape[1]):
            if not np.isnan(reading[t, j]):
                for k, value in enumerate((reading[t, j], expected[t, j])):
                    means[k, j] = value if anew or np.isnan(means[k, j]) else means[k, j]
                    means[k, j] += (value - means[k, j]) / span
                    sizes[t, k, j] = abs(value - means[k, j])
    return sizes


@kernel
def _loss(usual: Array, span: float, moved: Array, called: Array, sizes: Array, mode: Array, waiting: Array) -> Array:
    loss = np.empty(waiting.shape)
    for t in range(len(sizes)):
        for j in range(len(moved)):
            own, others = usual[mode[t], 0, j], usual[mode[t], 1, j]
            if not (waiting[t, j] or np.isnan(sizes[t, 0, j])) and others > own / 2 > 0:  # the others back it
                moved[j] += (sizes[t, 0, j] / own - moved[j]) / span
                called[j] += (sizes[t, 1, j] / others - called[j]) / span
            loss[t, j] = np.log(called[j] / moved[j])
    return loss
