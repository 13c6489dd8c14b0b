"""What the classifiers see. Sizes are those of the row's operating mode, so a fault carries from one to another."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from offnormal.core.run import Array
from offnormal.method import plant
from offnormal.method.kernel import clip, kernel, subroutine
from offnormal.method.parts import part
from offnormal.method.plant import Plant
from offnormal.method.predict.gaussian import FARTHEST

READING, RESIDUAL, SIZE, ROUGHNESS, SWING, PEAK = range(SIGNALS := 6)  # for each channel


class Memory(NamedTuple):
    plant: plant.Memory
    channels: Array  # (4, channels) the last residual, the slow mean, the peak and its age
    means: Array


class Seen(NamedTuple):
    """Consecutive rows."""

    signals: Array  # (rows, signals * channels)
    filled: Array  # (rows, channels) the readings, with estimates for the hidden ones
    hidden: Array
    restart: Array  # (rows,)
    mode: Array


@part("features")
@dataclass(frozen=True)
class Features:
    """Running means of each signal."""

    spans: Array  # rows
    shown: Array  # (channels,) 0 for readings that tell when a row was recorded, and not what is wrong: wanderers
    rough: Array  # (modes, channels) the usual step of the standardised residual
    slow: float  # rows in the mean about which a reading swings
    hold: float  # rows for which the residual's peak is held: a cycle, or a pace
    by_mode: bool = True  # whether readings are taken from their mode's centre, or from the history's mean

    def start(self, healthy: Plant) -> Memory:
        count = len(self.shown)
        return Memory(healthy.start(), np.zeros((4, count)), np.zeros((len(self.spans), SIGNALS * count), np.float32))

    def signals(self, memory: Memory, healthy: Plant, values: Array, masked: Array, fresh: Array) -> Seen:
        """The next rows, with the `masked` readings replaced by their estimates."""
        now = healthy.step(memory.plant, values, masked, fresh)
        filled = np.where(now.hidden, now.expected, now.reading.value.clip(-FARTHEST, FARTHEST))
        residual = (filled - now.expected) / now.spread
        if not self.by_mode:
            modes = healthy.condition.modes
            filled = (modes.centre[now.mode, now.phase] + filled * modes.scale[now.mode]).astype(np.float32)
        constants = (self.shown, self.rough, self.slow, self.hold)
        signals = _signals(*constants, memory.channels, filled, residual, now.hidden, now.mode, now.restart, fresh)
        return Seen(signals, filled, now.hidden, now.restart if self.by_mode else fresh, now.mode)

    def means(self, memory: Memory, signals: Array, fresh: Array) -> Array:
        """For each span, signal and channel; and then the two largest over the channels, which no one channel owns."""
        return _means(self.spans, memory.means, signals, fresh)

    def signature(self, means: Array) -> Array:
        """The recent residuals and their sizes, by which occurrences are compared: (rows, 2 * channels)."""
        count = len(self.shown)
        return means[:, (SIGNALS + RESIDUAL) * count : (SIGNALS + ROUGHNESS) * count].copy()


@subroutine
def _compressed(value: float) -> float:
    """So that a fault twice the size of its example looks much the same."""
    return np.copysign(np.log(np.float32(1 + abs(clip(value, -FARTHEST, FARTHEST)) / 2)), value)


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
            size, step = _compressed(residual[t, j]), abs(residual[t, j] - last[j]) / rough[mode[t], j]
            anew = fresh[t] or abs(size) > abs(peak[j]) or age[j] + 1 >= hold
            peak[j], age[j] = (size, 0.0) if anew else (peak[j], age[j] + 1)
            out[t, READING, j] = shown[j] * _compressed(reading[t, j])
            out[t, RESIDUAL, j] = size
            out[t, SIZE, j] = 0.0 if hidden[t, j] else abs(size) - 0.3  # the mean for normal noise
            out[t, ROUGHNESS, j] = 0.0 if restart[t] or hidden[t, j] else np.log(np.float32(1 + (step - 1) / 3))
            out[t, SWING, j] = _compressed(abs(reading[t, j] - slow[j])) - 0.2
            out[t, PEAK, j] = peak[j]
            last[j], slow[j] = residual[t, j], slow[j] + (reading[t, j] - slow[j]) / slow_span
    return out.reshape(rows, SIGNALS * channels)


@kernel
def _means(spans: Array, means: Array, signals: Array, fresh: Array) -> Array:
    size, count = signals.shape[1], signals.shape[1] // SIGNALS
    out = np.empty((len(signals), means.size + 2 * SIGNALS * len(spans)), np.float32)
    for t in range(len(signals)):
        for s in range(len(spans)):
            rate, keep = np.float32(1 / spans[s]), np.float32(0 if fresh[t] else 1 - 1 / spans[s])
            for i in range(size):
                means[s, i] = out[t, s * size + i] = keep * means[s, i] + rate * signals[t, i]
            for k in range(SIGNALS):
                first = second = np.float32(0)
                for i in range(k * count, (k + 1) * count):
                    first, second = max(first, abs(means[s, i])), max(second, min(first, abs(means[s, i])))
                pooled = means.size + 2 * (SIGNALS * s + k)
                out[t, pooled], out[t, pooled + 1] = first, second
    return out
