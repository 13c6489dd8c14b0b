"""Predict: what should each channel read, given the others and given the drivers alone?"""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from offnormal.core.run import Array
from offnormal.method.condition import Situation
from offnormal.method.kernel import clip, kernel, subroutine
from offnormal.method.parts import part
from offnormal.method.predict.drivers import Drivers
from offnormal.method.predict.gaussian import Gaussian
from offnormal.method.predict.lags import Lags
from offnormal.method.predict.levels import InForce, Levels
from offnormal.method.predict.signals import Signals, View


class PredictorMemory(NamedTuple):
    terms: Array
    levels: InForce | None
    unseen: Array | None


@part("predictor")
@dataclass(frozen=True)
class Predictor:
    gaussian: Gaussian
    drivers: Drivers
    jitter: Array  # (modes, phases, channels) the variance that a phase adds to the residual, as at a steep edge
    inputs: Array  # (channels,) bool
    levels: Levels | None = None  # None until one is accepted
    caution: float = 3.0  # standard deviations of an added uncertainty that a residual is forgiven
    bending: float = 0.3  # of the way beyond the history, where relations may bend, that it is forgiven

    @cached_property
    def _lags(self) -> Lags | None:
        return Lags(self.gaussian, self.drivers) if (self.gaussian.spans > 1).any() else None

    def start(self) -> PredictorMemory:
        levels, unseen = self.levels.start() if self.levels else None, self._lags.start() if self._lags else None
        return PredictorMemory(self.gaussian.start(), levels, unseen)

    def step(self, memory: PredictorMemory, now: Situation) -> Signals:
        gaussian, deviation, restart = self.gaussian, now.deviation, now.restart
        if self.levels and memory.levels:
            level, changes = self.levels.step(memory.levels, now)
            deviation, restart = deviation - level, restart | changes
        else:
            level = np.zeros(deviation.shape, np.float32)
        others = gaussian.step(memory.terms, deviation, now.hidden, now.mode, restart)
        unknown = _unknown(self.caution, gaussian.spread, others.lost, now.hidden, now.mode)
        driven, misled = self.drivers.predict(others.terms, unknown, now.mode)
        lost = others.lost
        if self._lags and memory.unseen is not None:
            of_others, of_drivers = self._lags.spreads(memory.unseen, now.mode, restart, now.missed)
            lost, misled = lost + of_others**2, misled + self.caution * of_drivers
        learned = (self.caution, self.bending, gaussian.spread, gaussian.extent, self.jitter, self.inputs)
        estimates = (self.drivers.sole, others.expected, lost, driven, misled)
        out = _compare(*learned, *estimates, deviation, now.grain, now.hidden, now.mode, now.phase)
        expected, spread, residual, residual_tolerance, from_drivers, drivers_tolerance, reading_tolerance = out
        return Signals(
            residual=View(residual, residual_tolerance),
            drivers=View(from_drivers, drivers_tolerance),
            reading=View(deviation, reading_tolerance),
            expected=expected,
            spread=spread,
            level=level,
            raw=now.raw,
            grain=now.grain,
            hidden=now.hidden,
            impossible=now.impossible,
            rounded=now.rounded,
            mode=now.mode,
            phase=now.phase,
            restart=restart,
            missed=now.missed,
        )


@kernel
def _unknown(caution: float, spread: Array, lost: Array, hidden: Array, mode: Array) -> Array:
    """How far the estimate that stands in for each hidden reading may be off."""
    unknown = np.zeros(lost.shape, np.float32)
    for t in range(len(lost)):
        for j in range(lost.shape[1]):
            if hidden[t, j]:
                unknown[t, j] = caution * np.sqrt(spread[mode[t], j] ** 2 + lost[t, j])
    return unknown


@subroutine
def _held(estimate: float, reading: float, low: float, high: float) -> float:
    """Beyond the history an estimate may only bear a reading out. So a wild channel accuses no calm one."""
    return estimate if np.isnan(reading) else clip(estimate, min(low, reading), max(high, reading))


@subroutine
def _beyond(value: float, low: float, high: float) -> float:
    return max(low - value, value - high, 0.0)


@kernel
def _compare(
    caution: float,
    bending: float,
    usual_spread: Array,
    extent: Array,
    jitter: Array,
    inputs: Array,
    sole: Array,
    from_others: Array,
    lost: Array,
    from_drivers: Array,
    misled: Array,
    deviation: Array,
    grain: Array,
    hidden: Array,
    mode: Array,
    phase: Array,
) -> Array:
    rows, channels = deviation.shape
    out = np.empty((7, rows, channels), np.float32)
    expected, spread, residual, residual_tolerance, drivers, drivers_tolerance, reading_tolerance = out
    for t in range(rows):
        lows, highs = extent[mode[t], 0], extent[mode[t], 1]
        usual, edges = usual_spread[mode[t]], jitter[mode[t], phase[t]]
        coarsest, new_input = 0.0, False
        for j in range(channels):
            if not hidden[t, j]:
                coarsest = max(coarsest, grain[t, j])
                new_input |= inputs[j] and not lows[j] <= deviation[t, j] <= highs[j]
        for j in range(channels):
            reading, low, high = deviation[t, j], lows[j], highs[j]
            blur = caution * np.sqrt(edges[j]) + max(grain[t, j], coarsest)
            driven = _held(from_drivers[t, j], reading, low, high)
            drivers[t, j] = reading - driven
            drivers_tolerance[t, j] = blur + misled[t, j] + bending * _beyond(driven, low, high)
            reading_tolerance[t, j] = blur + new_input * _beyond(driven, low, high)
        for j in range(channels):
            reading, low, high = deviation[t, j], lows[j], highs[j]
            blur = caution * np.sqrt(edges[j]) + max(grain[t, j], coarsest)
            estimate, added = from_others[t, j], caution * np.sqrt(lost[t, j])
            driven, driven_added = from_drivers[t, j], misled[t, j]
            if sole[j]:
                estimate, added = driven, driven_added
            held = _held(estimate, reading, low, high)
            residual[t, j] = reading - held
            residual_tolerance[t, j] = blur + added + bending * _beyond(held, low, high)
            expected[t, j] = estimate
            spread[t, j] = np.sqrt(usual[j] ** 2 + lost[t, j] + edges[j])
    return out
