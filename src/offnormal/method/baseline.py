"""The healthy baseline: what each channel should read, and how far a row is from that."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from offnormal.core.run import Array
from offnormal.method.kernel import kernel
from offnormal.method.linear import BLOCKS, fill_gaps, gap_covariances, list_gaps, relate, remember, restart

LEVEL_SPAN, JITTER_SPAN = 8.0, 4.0  # rows of memory in the two statistics
REACH = 2.0  # a row counts for at most this many limits, so that one spike cannot raise an alarm
WIND_UP = 1.25  # nor does a statistic remember more than this many, so that an alarm clears when its cause does
JUMP = 15.0  # jitter past which a channel's past is dropped, or one spike would echo for many rows
FARTHEST = 1e4  # standard deviations; keeps single precision finite


class Residuals(NamedTuple):
    """Consecutive rows against the baseline. Arrays are (rows, channels); a hidden channel looks ordinary."""

    filled: Array  # scaled readings, with estimates for the hidden ones
    level: Array  # reading less what the other channels call for, in standard deviations
    jitter: Array  # size of the step that neither the others nor the recent past called for; 0 is usual, 1 twice that
    mode: Array  # (rows,)


@dataclass(frozen=True)
class Baseline:
    """Two linear relations for each healthy operating mode, and their limits. The first axis is the mode."""

    mean: Array  # (channels,)
    scale: Array  # (channels,)
    level_weights: Array  # (modes, channels, channels)
    level_offsets: Array
    jitter_weights: Array  # (modes, channels, BLOCKS * channels), in mean absolute steps
    jitter_offsets: Array
    leak: Array  # (modes, channels, channels): the jitter that not knowing a channel's past adds to each other's
    level_limits: Array  # (modes, channels); infinite for inputs
    jitter_limits: Array
    reach: Array  # (2, channels): the lowest and highest scaled value seen
    calm: float = 0.5  # most healthy rows score less: an onset is sought where the score left it

    def scaled(self, values: Array) -> Array:
        """Readings in healthy standard deviations from the healthy mean."""
        return np.clip((values - self.mean) / self.scale, -FARTHEST, FARTHEST).astype(np.float32, order="C")

    def start(self) -> dict[str, Array]:
        """An asset's state before its first row."""
        count = len(self.mean)
        view, memory = np.zeros(BLOCKS * count, np.float32), np.zeros((4, count))
        return {"view": view, "doubt": np.ones(count), "memory": memory, "stood": np.zeros(count)}

    def residuals(self, state: dict[str, Array], scaled: Array, hidden: Array, fresh: Array) -> Residuals:
        """Compare rows with the mode that fits each best. `hidden` marks the readings not to be used."""
        level = (self.level_weights, self.level_offsets)
        jitter = (self.jitter_weights, self.jitter_offsets, self.leak, self.jitter_limits)
        return Residuals(*_residuals(*level, *jitter, state["view"], state["doubt"], scaled, hidden, fresh))

    def score(self, state: dict[str, Array], residuals: Residuals, fresh: Array) -> Array:
        """The distance from normal of the worst channel; 1 is the limit."""
        return _score(self.level_limits, self.jitter_limits, self.reach, state["memory"], *residuals, fresh)

    def moved(self, state: dict[str, Array], residuals: Residuals, hidden: Array, score: Array) -> Array:
        """How far each scaled reading is from where it stood while the score was calm; 0 for inputs and hidden ones."""
        return _moved(self.level_limits[0], self.calm, state["stood"], residuals.filled, hidden, score)

    def expected(self, residuals: Residuals, upset: Array) -> tuple[Array, Array]:
        """What each channel should read and the standard deviation of that, in its own units.

        In `upset` rows it is held within the healthy range: a channel that is far off misleads the others' estimates.
        """
        return _expected(self.level_weights, self.mean, self.scale, self.reach, *residuals, upset)


@kernel
def _residuals(
    level_weights: Array,
    level_offsets: Array,
    jitter_weights: Array,
    jitter_offsets: Array,
    leak: Array,
    jitter_limits: Array,
    view: Array,
    doubt: Array,
    scaled: Array,
    hidden: Array,
    fresh: Array,
) -> tuple[Array, Array, Array, Array]:
    rows, count = scaled.shape
    filled, level = np.empty((rows, count), np.float32), np.empty((rows, count), np.float32)
    jitter, modes = np.empty((rows, count), np.float32), np.zeros(rows, np.int64)
    row, residuals = np.empty(count, np.float32), np.empty(count, np.float32)
    gaps, size = np.empty(count, np.int64), 0
    covariances = np.empty((len(level_weights), 0, 0))
    for t in range(rows):
        size, changed = list_gaps(hidden[t], gaps, size)
        if changed:
            covariances = gap_covariances(level_weights, gaps[:size])
        least = np.inf
        for m in range(len(level_weights)):
            for j in range(count):
                row[j] = 0.0 if hidden[t, j] else scaled[t, j]
            relate(level_weights[m], level_offsets[m], row, residuals)
            if size:
                fill_gaps(level_weights[m], gaps[:size], covariances[m], row, residuals)
            cost = 0.0
            for j in range(count if len(level_weights) > 1 else 0):  # Student's t: one wild channel picks no mode
                if not hidden[t, j]:
                    cost += 2.5 * np.log1p(residuals[j] ** 2 / 4) - np.log(level_weights[m, j, j])
            if cost < least:
                least, modes[t] = cost, m
                for j in range(count):
                    filled[t, j], level[t, j] = row[j], 0.0 if hidden[t, j] else residuals[j]

        m, doubted = modes[t], False
        for j in range(count):
            if fresh[t] or hidden[t, j] or doubt[j] == 1:
                restart(view, j, filled[t, j])
            view[3 * count + j] = filled[t, j]
            doubt[j] = 1.0 if hidden[t, j] else 0.8 if fresh[t] else 0.8 * doubt[j] if doubt[j] > 0.01 else 0.0
            doubted |= doubt[j] > 0
        relate(jitter_weights[m], jitter_offsets[m], view, residuals)
        remember(view)
        for i in range(count):
            variance = 1.0
            for j in range(count if doubted else 0):
                variance += leak[m, i, j] * doubt[j]
            jitter[t, i] = 0.0 if hidden[t, i] else abs(residuals[i]) / np.sqrt(variance) - 1
            if jitter[t, i] > max(JUMP, 2 * JITTER_SPAN * jitter_limits[m, i]):  # beyond every healthy jump
                restart(view, i, filled[t, i])
    return filled, level, jitter, modes


@kernel
def _score(
    level_limits: Array,
    jitter_limits: Array,
    reach: Array,
    memory: Array,
    filled: Array,
    level: Array,
    jitter: Array,
    modes: Array,
    fresh: Array,
) -> Array:
    scores = np.empty(len(level))
    for t in range(len(level)):
        beyond = 1.0  # relations are less sure where the inputs are outside all that was seen
        for j in range(level.shape[1]):
            if level_limits[0, j] == np.inf:
                beyond += max(0.0, reach[0, j] - filled[t, j], filled[t, j] - reach[1, j])
        capped = whole = 0.0
        for j in range(level.shape[1]):
            for s in range(2):
                if s == 0:
                    value, span = level[t, j] / (beyond * level_limits[modes[t], j]), LEVEL_SPAN
                else:
                    value, span = jitter[t, j] / (beyond * jitter_limits[modes[t], j]), JITTER_SPAN
                if fresh[t]:
                    memory[s, j] = memory[2 + s, j] = 0.0
                moved = memory[s, j] + (min(max(value, -REACH), REACH) - memory[s, j]) / span
                memory[s, j] = min(max(moved, -WIND_UP), WIND_UP)
                memory[2 + s, j] += (value - memory[2 + s, j]) / span
                capped, whole = max(capped, abs(moved)), max(whole, abs(memory[2 + s, j]))
        scores[t] = max(capped, whole) if capped > 1 else capped  # over the limit, show the whole distance
    return scores


@kernel
def _moved(limits: Array, calm: float, stood: Array, filled: Array, hidden: Array, score: Array) -> Array:
    moved = np.zeros(filled.shape, np.float32)
    for t in range(len(filled)):
        for j in range(len(stood)):
            if limits[j] < np.inf and not hidden[t, j]:
                moved[t, j] = filled[t, j] - stood[j]
                stood[j] += moved[t, j] / LEVEL_SPAN if score[t] <= calm else 0.0
    return moved


@kernel
def _expected(
    weights: Array,
    mean: Array,
    scale: Array,
    reach: Array,
    filled: Array,
    level: Array,
    jitter: Array,
    modes: Array,
    upset: Array,
) -> tuple[Array, Array]:
    expected, spread = np.empty(filled.shape), np.empty(filled.shape)
    for t in range(len(filled)):
        for j in range(len(mean)):
            size = 1 / weights[modes[t], j, j]
            value = filled[t, j] - level[t, j] * size
            if upset[t]:
                value = min(max(value, reach[0, j]), reach[1, j])
            expected[t, j], spread[t, j] = value * scale[j] + mean[j], size * scale[j]
    return expected, spread
