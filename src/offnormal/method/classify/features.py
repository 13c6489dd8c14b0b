"""What the classifiers see. Sizes are those of the row's operating mode, so a fault carries from one to another."""

from operator import call
from typing import NamedTuple

import numpy as np

from offnormal.core.run import Array
from offnormal.method.arithmetic import log
from offnormal.method.bench import Bench
from offnormal.method.kernel import Call, kernel, step
from offnormal.method.predict import Past, Predictor, predict, take
from offnormal.method.predict.linear import Factors, remember
from offnormal.method.row import MODE, PHASE, Row

READING, RESIDUAL, SIZE, ROUGHNESS, SWING, PEAK = range(SIGNALS := 6)  # for each channel


class Features(NamedTuple):
    """Running means of each signal."""

    spans: Array  # rows
    shown: Array  # (channels,) 0 for readings that tell when a row was recorded, and not what is wrong: wanderers
    rough: Array  # (modes, channels) the usual step of the standardised residual
    slow: float  # rows in the mean about which a reading swings
    hold: float  # rows for which the residual's peak is held: a cycle, or a pace
    by_mode: bool = True  # whether readings are taken from their mode's centre, or from the history's mean

    def start(self, predictor: Predictor) -> "Signals":
        count = len(self.shown)
        return Signals(
            predictor.start(), np.zeros((4, count)), np.zeros((len(self.spans), SIGNALS * count), np.float32)
        )

    def signals(
        self,
        state: "Signals",
        predictor: Predictor,
        values: Array,
        masked: Array,
        fresh: Array,
        bench: Bench | None = None,
    ) -> "Seen":
        """The next rows, with the `masked` readings replaced by their estimates."""
        bench, (rows, count) = bench or Bench(predictor.linear), values.shape
        seen = Seen(
            np.empty((rows, SIGNALS * count), np.float32),
            np.empty(values.shape, np.float32),
            np.empty(values.shape, bool),
            np.empty(rows, bool),
            np.empty(rows, np.int64),
        )
        bench.call(_signals, self, state, predictor, bench.work, bench.row, values, masked, fresh, seen)
        return seen

    def means(self, state: "Signals", signals: Array, fresh: Array, call: Call = call) -> Array:
        """For each span, signal and channel; and then the two largest over the channels, which no one channel owns."""
        out = np.empty((len(signals), state.means.size + 2 * SIGNALS * len(self.spans)), np.float32)
        call(_means, self.spans, state.means, signals, fresh, out)
        return out

    def signature(self, means: Array) -> Array:
        """The recent residuals and their sizes, by which occurrences are compared: (rows, 2 * channels)."""
        count = len(self.shown)
        return means[:, (SIGNALS + RESIDUAL) * count : (SIGNALS + ROUGHNESS) * count].copy()


class Signals(NamedTuple):
    """What they remember of an asset."""

    past: Past
    memory: Array  # (4, channels) the last residual, the slow mean, the peak and its age
    means: Array


class Seen(NamedTuple):
    """Consecutive rows."""

    signals: Array  # (rows, signals * channels)
    filled: Array  # (rows, channels) the readings, with estimates for the hidden ones
    hidden: Array
    restart: Array  # (rows,)
    mode: Array


@step
def _compressed(value: float) -> float:
    """So that a fault twice the size of its example looks much the same."""
    return np.copysign(log(1 + abs(value) / 2), value)


@kernel
def _signals(
    features: Features,
    state: Signals,
    predictor: Predictor,
    work: Factors,
    row: Row,
    values: Array,
    masked: Array,
    fresh: Array,
    seen: Seen,
) -> None:
    count, last, slow, peak, age = values.shape[1], state.memory[0], state.memory[1], state.memory[2], state.memory[3]
    reading, residual = row.moved, row.called  # room that only the detector uses
    for t in range(len(values)):
        before = state.past.place[MODE]
        take(predictor, state.past, values[t], masked[t], fresh[t], row)
        predict(predictor, state.past, work, row)
        mode, out = row.place[MODE], seen.signals[t]
        remember(predictor.linear, state.past.means, mode, row)
        seen.restart[t], seen.mode[t] = fresh[t] or (mode != before and features.by_mode), mode
        for j in range(count):
            reading[j] = row.expected[j] if row.hidden[j] else row.deviation[j]
            residual[j] = (reading[j] - row.expected[j]) / row.spread[j]
        for j in range(0 if features.by_mode else count):
            reading[j] = predictor.modes.centre[mode, row.place[PHASE], j] + reading[j] * predictor.modes.scale[mode, j]
        for j in range(count):
            if row.restart[j]:
                last[j], slow[j] = residual[j], reading[j]
        for j in range(count):
            seen.filled[t, j], seen.hidden[t, j] = reading[j], row.hidden[j]
        sizes = out[RESIDUAL * count :]
        for j in range(count):
            sizes[j] = _compressed(residual[j])
        signal = out[READING * count :]
        for j in range(count):
            signal[j] = features.shown[j] * _compressed(reading[j])
        signal = out[SIZE * count :]
        for j in range(count):
            signal[j] = 0.0 if row.hidden[j] else abs(sizes[j]) - 0.3  # the mean for normal noise
        signal = out[ROUGHNESS * count :]
        for j in range(count):
            rough = abs(residual[j] - last[j]) / features.rough[mode, j] - 1
            signal[j], last[j] = log(1.0 if row.restart[j] | row.hidden[j] else 1 + rough / 3), residual[j]
        signal = out[SWING * count :]
        for j in range(count):
            signal[j] = _compressed(abs(reading[j] - slow[j])) - 0.2
            slow[j] += (reading[j] - slow[j]) / features.slow
        signal = out[PEAK * count :]
        for j in range(count):
            anew = fresh[t] | (abs(sizes[j]) > abs(peak[j])) | (age[j] + 1 >= features.hold)
            signal[j] = peak[j] = sizes[j] if anew else peak[j]
            age[j] = 0.0 if anew else age[j] + 1


@kernel
def _means(spans: Array, means: Array, signals: Array, fresh: Array, out: Array) -> None:
    size, count = signals.shape[1], signals.shape[1] // SIGNALS
    for t in range(len(signals)):
        for s in range(len(spans)):
            rate, keep = np.float32(1 / spans[s]), np.float32(0 if fresh[t] else 1 - 1 / spans[s])
            own, pooled = out[t, s * size : (s + 1) * size], out[t, means.size + 2 * SIGNALS * s :]
            for i in range(size):
                means[s, i] = own[i] = keep * means[s, i] + rate * signals[t, i]
            for k in range(SIGNALS):
                pooled[2 * k], pooled[2 * k + 1] = two_largest(own[k * count : (k + 1) * count])


@step
def two_largest(values: Array) -> tuple[np.floating, np.floating]:
    """In size."""
    first = second = np.float32(0)
    for j in range(len(values)):
        value = abs(values[j])
        first, second = max(first, value), max(second, min(first, value))
    return first, second
