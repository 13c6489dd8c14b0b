"""What the classifier sees of a row: six signals for each channel, and their running means.

Sizes are those of the row's operating mode, so a fault carries over from one mode to another. Stored trees and networks
read these signals by their place, so neither their order nor their meaning may change.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from offnormal.core.run import Array
from offnormal.method.kernel import clip, kernel
from offnormal.method.parts import part
from offnormal.method.plant import Plant, PlantMemory
from offnormal.method.predict.gaussian import FARTHEST

USUAL = np.array(  # each signal in a healthy row. That is taken off, so health is near 0 in them all
    [
        0,  # the reading, from the centre of its mode
        0,  # the residual, in spreads
        0.7,  # the size of the residual
        1,  # the roughness: the residual's step, in usual steps
        0.443,  # the swing: the distance of the reading from its slow mean
        0,  # the residual's recent peak
    ],
    np.float32,
)
READING, RESIDUAL, SIZE, ROUGHNESS, SWING, PEAK = range(SIGNALS := len(USUAL))


class FeatureMemory(NamedTuple):
    plant: PlantMemory
    channels: Array  # (4, channels) the last residual, the slow mean, the peak and its age
    means: Array


class Seen(NamedTuple):
    """Consecutive rows."""

    signals: Array  # (rows, signals * channels)
    filled: Array  # (rows, channels) the readings, with estimates for the hidden ones
    residual: Array  # (rows, channels) in spreads
    hidden: Array
    restart: Array  # (rows,)
    mode: Array


@part("features")
@dataclass(frozen=True)
class Features:
    spans: Array  # rows, of each running mean
    shown: Array  # (channels,) 0 for a reading that wanders: it tells when a row was recorded, and not what is wrong
    rough: Array  # (modes, channels) the usual step of the residual, in spreads
    slow: float  # rows in the mean about which a reading swings
    hold: float  # rows for which the residual's peak is held
    by_mode: bool = True  # whether readings are taken from their mode's centre, or from the history's mean

    def start(self, healthy: Plant) -> FeatureMemory:
        count = len(self.shown)
        return FeatureMemory(
            healthy.start(), np.zeros((4, count)), np.zeros((len(self.spans), SIGNALS * count), np.float32)
        )

    def signals(
        self, memory: FeatureMemory, healthy: Plant, values: Array, masked: Array, fresh: Array, missed: Array
    ) -> Seen:
        """The next rows, with the `masked` readings replaced by their estimates."""
        now = healthy.step(memory.plant, values, masked, fresh, missed)
        filled, residual = _filled(now.reading.value, now.hidden, now.expected, now.spread)
        if not self.by_mode:
            modes = healthy.condition.modes
            filled = (modes.centre[now.mode, now.phase] + filled * modes.scale[now.mode]).astype(np.float32)
        constants = (self.shown, self.rough, self.slow, self.hold)
        plain = _signals(*constants, memory.channels, filled, residual, now.hidden, now.mode, now.restart, fresh)
        signals = (_compressed(plain) - _HEALTHY).reshape(len(values), -1)
        return Seen(signals, filled, residual, now.hidden, now.restart if self.by_mode else fresh, now.mode)

    def means(self, memory: FeatureMemory, signals: Array, fresh: Array) -> Array:
        """For each span, signal and channel; and then for each span and signal, the two largest over the channels."""
        return _means(self.spans, memory.means, signals, fresh)

    def signature(self, means: Array) -> Array:
        """The recent residuals and their sizes, by which occurrences are compared: (rows, 2 * channels)."""
        count = len(self.shown)
        return means[:, (SIGNALS + RESIDUAL) * count : (SIGNALS + ROUGHNESS) * count]


def _compressed(values: Array) -> Array:
    """So that a fault twice the size of its example looks much the same."""
    return np.copysign(np.log(1 + np.abs(values) / 2), values)


_HEALTHY = _compressed(USUAL)[:, None]


@kernel
def _filled(reading: Array, hidden: Array, expected: Array, spread: Array) -> tuple[Array, Array]:
    """The readings with estimates for the hidden ones, and their residuals in spreads."""
    filled, residual = np.empty(reading.shape, np.float32), np.empty(reading.shape, np.float32)
    for t in range(len(reading)):
        for j in range(reading.shape[1]):
            read, estimate = clip(reading[t, j], -FARTHEST, FARTHEST), expected[t, j]
            filled[t, j] = estimate if hidden[t, j] else read
            residual[t, j] = (filled[t, j] - estimate) / spread[t, j]
    return filled, residual


@kernel
def _signals(
    shown: Array,
    rough: Array,
    slow_span: float,
    hold: float,
    memory: Array,
    reading: Array,
    residual: Array,
    hidden: Array,
    mode: Array,
    restart: Array,
    fresh: Array,
) -> Array:
    (rows, channels), (last, slow, peak, age) = reading.shape, memory
    out = np.empty((rows, SIGNALS, channels), np.float32)
    for t in range(rows):
        for j in range(channels):
            if restart[t]:
                last[j], slow[j] = residual[t, j], reading[t, j]
            miss, step = clip(residual[t, j], -FARTHEST, FARTHEST), abs(residual[t, j] - last[j]) / rough[mode[t], j]
            anew = fresh[t] or abs(miss) > abs(peak[j]) or age[j] + 1 >= hold
            peak[j], age[j] = (miss, 0.0) if anew else (peak[j], age[j] + 1)
            out[t, READING, j] = shown[j] * clip(reading[t, j], -FARTHEST, FARTHEST)
            out[t, RESIDUAL, j] = miss
            out[t, SIZE, j] = USUAL[SIZE] if hidden[t, j] else abs(miss)
            out[t, ROUGHNESS, j] = USUAL[ROUGHNESS] if restart[t] or hidden[t, j] else step
            out[t, SWING, j] = min(abs(reading[t, j] - slow[j]), FARTHEST)
            out[t, PEAK, j] = peak[j]
            last[j], slow[j] = residual[t, j], slow[j] + (reading[t, j] - slow[j]) / slow_span
    return out


@kernel
def _means(spans: Array, means: Array, signals: Array, fresh: Array) -> Array:
    size, count = signals.shape[1], signals.shape[1] // SIGNALS
    out = np.empty((len(signals), means.size + 2 * SIGNALS * len(spans)), np.float32)
    for t in range(len(signals)):
        for s in range(len(spans)):
            rate, keep = np.float32(1 / spans[s]), np.float32(0 if fresh[t] else 1 - 1 / spans[s])
            mean, row, written = means[s], signals[t], out[t, s * size :]
            for i in range(size):
                mean[i] = written[i] = keep * mean[i] + rate * row[i]
            for k in range(SIGNALS):
                first = second = np.float32(0)
                for value in mean[k * count : (k + 1) * count]:
                    first, second = max(first, abs(value)), max(second, min(first, abs(value)))
                pooled = means.size + 2 * (SIGNALS * s + k)
                out[t, pooled], out[t, pooled + 1] = first, second
    return out
