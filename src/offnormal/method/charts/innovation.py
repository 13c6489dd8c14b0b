"""Innovation: how large is the error in predicting the next row? It sees noise, spikes and fast oscillation.

The prediction is a first-order autoregression about a running mean (Alwan and Roberts, 1988). So slow wander does not
widen the limit, and a lasting offset is left to the charts that measure it.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np

from offnormal.core.run import Array
from offnormal.method.charts.chart import Chart, Measure, Setting, by_mode, chart, mean_of
from offnormal.method.kernel import kernel
from offnormal.method.predict.signals import Signals, ViewName


@chart("innovation")
@dataclass(frozen=True, kw_only=True)
class Innovation(Chart):
    measure: Measure = "noise"
    centring: float = 32.0  # rows of the running mean
    # Each is (modes, channels): the share of a value that the next one keeps, and the error's mean size.
    keep: Array = field(default_factory=lambda: np.empty((0, 0)))
    usual: Array = field(default_factory=lambda: np.empty((0, 0)))

    @classmethod
    def defaults(cls, setting: Setting) -> Sequence[Self]:
        """A spike makes up to two large errors. These reaches let it pass, but not several spikes."""
        views: tuple[ViewName, ...] = ("residual",) if setting.array else ("residual", "reading")
        return [*(cls(view=view, span=8.0, reach=4.0) for view in views), cls(view="residual", span=64.0, reach=24.0)]

    @property
    def name(self) -> str:
        return f"{super().name} over {self.span:g} rows"

    def learn(self, healthy: Signals, modes: int) -> Self:
        def slope(rows: Array) -> Array:
            return mean_of(rows[:-1] * rows[1:]) / np.maximum(mean_of(rows**2), np.finfo(float).tiny)

        keep = by_mode(slope, self.seen(healthy).value, healthy.mode, modes).clip(0, 1)
        never = np.zeros(healthy.raw.shape, bool)
        errors, _ = replace(self, keep=keep, usual=0 * keep)._errors(self.start(keep.shape[1]), healthy, never)
        return replace(self, keep=keep, usual=by_mode(mean_of, errors, healthy.mode, modes))

    def start(self, channels: int) -> Array:
        """The evidence; the last value and its tolerance; the running mean and its rows; rows waited and unread."""
        return np.zeros((7, channels))

    def step(self, memory: Array, signals: Signals, waiting: Array) -> Array:
        errors, waits = self._errors(memory, signals, waiting)
        return self.averaged(memory, errors, signals.mode, waits)

    def _errors(self, memory: Array, signals: Signals, waiting: Array) -> tuple[Array, Array]:
        rows = (signals.mode, signals.restart, signals.missed, waiting)
        return _errors(self.keep, self.usual, self.centring, memory, *self.seen(signals), *rows)


@kernel
def _errors(
    keep: Array,
    usual: Array,
    centring: float,
    memory: Array,
    value: Array,
    tolerance: Array,
    mode: Array,
    restart: Array,
    missed: Array,
    waiting: Array,
) -> tuple[Array, Array]:
    """The errors, and where the chart waits.

    It waits only from the third row of a quicker chart's alarm, because a spike lasts two and must count here.
    An error is shared among the rows since the last reading, because a sound channel moves on while it is not read.
    """
    out, waits = np.empty(value.shape, np.float32), np.empty(value.shape, np.bool_)
    for t in range(len(value)):
        keeps, usuals, anew = keep[mode[t]], usual[mode[t]], restart[t]
        for j in range(value.shape[1]):
            last, last_tolerance, mean, count = memory[1, j], memory[2, j], memory[3, j], memory[4, j]
            now, tolerated, waits_now, usual_error = value[t, j], tolerance[t, j], waiting[t, j], usuals[j]
            waited, apart = (memory[5, j] + 1) * waits_now, memory[6, j] + missed[t] + 1
            count = 0.0 if anew or waited > 2 else count
            error = abs(now - (mean + keeps[j] * (last - mean))) - tolerated - last_tolerance
            out[t, j], waits[t, j] = max(error, 0.0) / apart - usual_error if count else np.nan, waited > 2
            if not np.isnan(now):
                last, last_tolerance = now, tolerated
                if not waits_now:
                    count = min(count + 1, centring)
                    mean += (now - mean) / count
            memory[1, j], memory[2, j], memory[3, j], memory[4, j] = last, last_tolerance, mean, count
            memory[5, j], memory[6, j] = waited, apart if np.isnan(now) else 0.0
    return out, waits
