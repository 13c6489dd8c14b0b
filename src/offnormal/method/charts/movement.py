"""Movement: does a sensor move as the others call for? One that has aged stands elsewhere, but still moves with them.

It sees a sensor of an array that is sluggish, too weak, too strong, or wired to something else. A movement is a quick
running mean less a slow one.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from offnormal.core.run import Array
from offnormal.method.charts.chart import Chart, Measure, Setting, chart, follow
from offnormal.method.kernel import kernel, subroutine
from offnormal.method.predict.signals import Signals


@chart("movement")
@dataclass(frozen=True, kw_only=True)
class Movement(Chart):
    measure: Measure = "movement"
    wind_up: float = 2.5
    leeway: float = 0.35  # a sound sensor moves by the called-for amount, give or take this share of it
    quicker: float = 16.0  # the chart's span over the quick mean's
    leap: float = 2.0  # standard deviations in a moment: no movement, but a step, which other charts see
    least_weight: float = 0.02  # about that of a row in which nothing moves

    @classmethod
    def defaults(cls, setting: Setting) -> Sequence[Self]:
        return [cls(view="residual", span=setting.time_constant)] if setting.array else []

    def start(self, channels: int) -> Array:
        """The evidence; the quick and slow means of the reading and of its estimate; and whether it was hidden."""
        return np.array([[0.0], *[[np.nan]] * 5]) * np.ones(channels)

    def step(self, memory: Array, signals: Signals, waiting: Array) -> Array:
        constants = (self.span, max(self.span / self.quicker, 2.0), self.reach, self.wind_up, self.leeway)
        seen = (signals.reading.value, signals.expected, signals.spread, signals.hidden, signals.mode, signals.restart)
        return _movement(self.limit, *constants, self.leap, self.least_weight, memory, *seen, waiting)


@subroutine
def other_sources(hidden: Array, was_hidden: Array) -> bool:
    """Whether the estimates rest on other channels than in the last row. They then step, which is no movement."""
    changed = False
    for j in range(len(hidden)):
        changed |= hidden[j] != was_hidden[j]
        was_hidden[j] = hidden[j]
    return changed


@kernel
def _movement(
    limit: Array,
    span: float,
    quick_span: float,
    reach: float,
    wind_up: float,
    leeway: float,
    leap: float,
    least_weight: float,
    memory: Array,
    reading: Array,
    expected: Array,
    spread: Array,
    hidden: Array,
    mode: Array,
    restart: Array,
    waiting: Array,
) -> Array:
    """Only rows that move can show that a sensor is sound again, so a row weighs by how much it has to say."""
    out = np.empty(reading.shape, np.float32)
    evidence, quick, slow, quick_estimate, slow_estimate, was_hidden = memory
    for t in range(len(reading)):
        anew = other_sources(hidden[t], was_hidden) or restart[t]
        for j in range(len(evidence)):
            if not np.isnan(reading[t, j]):
                if anew or waiting[t, j] or not abs(reading[t, j] - quick[j]) < leap:
                    quick[j] = slow[j] = reading[t, j]
                    quick_estimate[j] = slow_estimate[j] = expected[t, j]
                quick[j] += (reading[t, j] - quick[j]) / quick_span
                slow[j] += (reading[t, j] - slow[j]) * 2 / span
                quick_estimate[j] += (expected[t, j] - quick_estimate[j]) / quick_span
                slow_estimate[j] += (expected[t, j] - slow_estimate[j]) * 2 / span
                moved, called, noise = quick[j] - slow[j], quick_estimate[j] - slow_estimate[j], spread[t, j]
                miss = max(abs(moved - called) - leeway * abs(called) - noise * max(abs(moved), abs(called)), 0.0)
                shown = miss + (min(abs(moved), abs(called)) if moved * called > 0 else 0.0)
                weight = 1 - noise / (shown + (1 + least_weight) * noise)
                if not waiting[t, j]:
                    evidence[j] = follow(evidence[j], miss / limit[mode[t], j], span / weight, reach, wind_up)
            out[t, j] = evidence[j]
    return out
