"""Change: has the residual left its own recent past? It sees a small fault in a plant whose relations wander.

It is a quick EWMA of the distance from a slow one, the *baseline*. A move from there back towards 0 is a recovery, and
does not count. The baseline stands still while the chart alarms and the residual is outside the history's range. So a
change that settles within that range clears by itself, and any other stays open.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np

from offnormal.core.run import Array
from offnormal.method.charts.chart import Chart, Setting, by_mode, chart, follow
from offnormal.method.kernel import clip, kernel, shrink
from offnormal.method.predict.signals import Signals


@chart("change")
@dataclass(frozen=True, kw_only=True)
class Change(Chart):
    signed = True

    slower: float = 7.0  # the baseline's span over the chart's
    stands: float = 0.8  # limits beyond which the baseline may stand still
    array: bool = False  # of sensors: no change settles there
    resumes: bool = False  # it keeps its baseline over a restart, or a machine that stops would forget it each night
    usual: Array = field(default_factory=lambda: np.empty((0, 2, 0)))  # (modes, 2, channels) the history's range

    @classmethod
    def defaults(cls, setting: Setting) -> Sequence[Self]:
        if setting.array:  # a new gas moves sensors unlike any before, so only quick changes tell
            quick = cls(view="residual", span=2.0, slower=2.0, reach=16.0, stands=setting.hysteresis, array=True)
            return [quick, cls(view="residual", span=24.0, stands=setting.hysteresis, array=True)]
        return [
            cls(view="residual", span=4.0, reach=16.0, stands=setting.hysteresis),
            *(cls(view="residual", span=span, stands=setting.hysteresis) for span in (24.0, 128.0)),
            cls(view="drivers", span=8.0, slower=24.0, stands=setting.hysteresis),
        ]

    @property
    def name(self) -> str:
        return f"{super().name} over {self.span:g} rows"

    @property
    def memory(self) -> float:
        return self.span * self.slower

    def learn(self, healthy: Signals, modes: int) -> Self:
        def ends(smoothed: Array) -> Array:
            return np.array([smoothed.min(axis=0), smoothed.max(axis=0)])

        usual = by_mode(ends, _smoothed(self.span, self.seen(healthy).value), healthy.mode, modes)
        return replace(self, usual=np.zeros_like(usual) if self.array else usual)

    def start(self, channels: int) -> Array:
        """The evidence, the smoothed residual, the baseline, and the rows in that."""
        return np.zeros((4, channels))

    def forget(self, memory: Array, channels: Array) -> None:
        evidence, _, _, count = memory
        evidence[channels] = 0.0
        if self.array:  # an aged sensor stands elsewhere once the suspect no longer predicts it
            count[channels] = 0

    def step(self, memory: Array, signals: Signals, waiting: Array) -> Array:
        constants = (self.span, self.memory, self.reach, self.wind_up, self.stands, self.resumes)
        rows = (signals.mode, signals.restart, waiting)
        return _change(self.limit, self.usual, *constants, memory, *self.seen(signals), *rows)


@kernel
def _smoothed(span: float, value: Array) -> Array:
    out, mean = np.empty(value.shape, np.float32), np.zeros(value.shape[1])
    for t in range(len(value)):
        for j in range(len(mean)):
            out[t, j] = mean[j] = mean[j] if np.isnan(value[t, j]) else mean[j] + (value[t, j] - mean[j]) / span
    return out


@kernel
def _change(
    limit: Array,
    usual: Array,
    span: float,
    slow_span: float,
    reach: float,
    wind_up: float,
    stands: float,
    resumes: bool,
    memory: Array,
    value: Array,
    tolerance: Array,
    mode: Array,
    restart: Array,
    waiting: Array,
) -> Array:
    out = np.empty(value.shape, np.float32)
    for t in range(len(value)):
        limits, lows, highs, anew = limit[mode[t]], usual[mode[t], 0], usual[mode[t], 1], restart[t] and not resumes
        for j in range(value.shape[1]):
            evidence, smoothed, baseline, count = memory[0, j], memory[1, j], memory[2, j], memory[3, j]
            residual, tolerated, waits = value[t, j], tolerance[t, j], waiting[t, j]
            one_limit, low, high = limits[j], lows[j], highs[j]
            if anew and abs(evidence) < stands:
                count = 0.0
            if not (waits or np.isnan(residual)):
                if count == 0:
                    smoothed = baseline = residual
                change = shrink(residual - baseline, tolerated)
                away = residual - clip(residual, min(baseline, 0.0), max(baseline, 0.0))
                evidence = follow(evidence, shrink(away, tolerated) / one_limit, span, reach, wind_up)
                smoothed += (baseline + change - smoothed) / span
                if abs(evidence) < stands or low <= smoothed <= high:
                    count = min(count + 1, slow_span)
                    baseline += clip(change, -reach * one_limit, reach * one_limit) / count
            memory[0, j], memory[1, j], memory[2, j], memory[3, j] = evidence, smoothed, baseline, count
            out[t, j] = evidence
    return out
