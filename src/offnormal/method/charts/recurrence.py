"""Recurrence: does a residual come back in the same phase of the next cycle?

A valve that lags shows for one row of each. This is the two-in-a-row rule of a Shewhart chart, phase by phase.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from offnormal.core.run import Array
from offnormal.method.charts.chart import Chart, Setting, chart
from offnormal.method.charts.level import unexplained
from offnormal.method.kernel import kernel
from offnormal.method.predict.signals import Signals


@chart("recurrence")
@dataclass(frozen=True, kw_only=True)
class Recurrence(Chart):
    """Its span is the cycle."""

    @classmethod
    def defaults(cls, setting: Setting) -> Sequence[Self]:
        return [cls(view="residual", span=float(setting.phases))] if setting.phases > 1 else []

    def start(self, channels: int) -> Array:
        """The evidence, which is the worst of the last cycle; its age; and each phase's last residual."""
        return np.zeros((2 + int(self.span), channels))

    def step(self, memory: Array, signals: Signals, waiting: Array) -> Array:
        """It never waits: the one row that it looks for sets the quick charts off too."""
        residual = unexplained(*self.seen(signals))
        return _recurs(self.limit, self.wind_up, memory, residual, signals.mode, signals.phase)


@kernel
def _recurs(limit: Array, wind_up: float, memory: Array, residual: Array, mode: Array, phase: Array) -> Array:
    out, evidence, age, by_phase = np.empty(residual.shape, np.float32), memory[0], memory[1], memory[2:]
    for t in range(len(residual)):
        for j in range(len(evidence)):
            if not np.isnan(residual[t, j]):
                now, before = residual[t, j], by_phase[phase[t], j]
                again = min(min(abs(now), abs(before)) / limit[mode[t], j], wind_up) if now * before > 0 else 0.0
                by_phase[phase[t], j], age[j] = now, age[j] + 1
                if again >= evidence[j] or age[j] >= len(by_phase):
                    evidence[j], age[j] = again, 0
            out[t, j] = evidence[j]
    return out
