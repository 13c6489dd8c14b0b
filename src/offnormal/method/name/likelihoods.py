"""One vector autoregression for each class: under which is a row likeliest?

Trees see how far each channel is off. These see how the channels move together, which tells apart faults that only
make a plant swing. A row with its *lags* is four blocks of one value a channel: the last row, the one before, a
running mean, and the row itself.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from offnormal.core.run import Array
from offnormal.method.kernel import kernel
from offnormal.method.name.features import Seen
from offnormal.method.parts import part

BLOCKS = 4
LAST, BEFORE, MEAN, NOW = range(BLOCKS)


@part("likelihoods")
@dataclass(frozen=True)
class Likelihoods:
    """For each class, each channel given the channels before it and the recent past."""

    weights: Array  # (classes, channels, BLOCKS * channels) float32: from the lags to each channel's miss, in spreads
    offsets: Array  # (classes, channels) float32
    heights: Array  # (classes,) the log likelihood of a row without misses
    news: Array  # (channels,) the share of rows with a new value: a held value is not evidence twice
    slow: float = 5.0  # rows in the running mean
    freedom: float = 8.0  # of Student's t: an outlier costs a class much, but not everything

    def start(self) -> Array:
        return np.zeros(self.weights.shape[2], np.float32)

    def unlikely(self, lags: Array, seen: Seen, wanted: Array) -> Array:
        """(rows, classes) whether the row is likelier under another class. In a row that is not `wanted`, all are."""
        past = with_lags(lags, seen.filled, seen.restart, self.slow)
        unlikely = np.ones((len(past), len(self.heights)), bool)
        if np.count_nonzero(wanted):
            likelihood = self.weigh(past[wanted], seen.hidden[wanted])
            unlikely[wanted] = likelihood < likelihood.max(axis=1, keepdims=True)
        return unlikely

    def weigh(self, past: Array, hidden: Array) -> Array:
        """(rows, classes) the log likelihoods of rows with their lags. Hidden channels count for nothing."""
        matrix, own = self._packed
        surprises = _surprises(matrix, self.offsets.ravel(), np.float32(self.freedom), past)
        return _sums(self.heights, own, (self.freedom + 1) / 2 * self.news, np.log(surprises, out=surprises), hidden)

    @cached_property
    def _packed(self) -> tuple[Array, Array]:
        """The weights with a line for each place in the lags, and each channel's part of its class's height."""
        own = np.log(self.weights[:, :, -len(self.news) :].diagonal(axis1=1, axis2=2)) * self.news
        return np.ascontiguousarray(self.weights.reshape(self.offsets.size, -1).T), own


@kernel
def with_lags(lags: Array, filled: Array, restart: Array, slow: float) -> Array:
    """(rows, BLOCKS * channels). `lags` are those of the row before, and become those of the last."""
    out, blocks = np.empty((len(filled), len(lags)), np.float32), lags.reshape(BLOCKS, -1)
    last, before, mean, now = blocks[LAST], blocks[BEFORE], blocks[MEAN], blocks[NOW]
    for t in range(len(filled)):
        for j in range(len(now)):
            if restart[t]:
                last[j] = mean[j] = now[j] = filled[t, j]
            mean[j] += (now[j] - mean[j]) / slow
            before[j], last[j], now[j] = last[j], now[j], filled[t, j]
        for i in range(len(lags)):
            out[t, i] = lags[i]
    return out


@kernel
def _surprises(matrix: Array, offsets: Array, freedom: np.float32, past: Array) -> Array:
    """`1 + miss ** 2 / freedom`, where the misses are `past @ matrix - offsets`.

    Each row's sums have the same order in any chunk, which BLAS does not promise. A channel's four lines of the
    matrix serve a few rows at a time, while all are in the fastest cache.
    """
    out, count, few = np.empty((len(past), len(offsets)), np.float32), len(matrix) // BLOCKS, 2 * BLOCKS
    for start in range(0, len(past), few):
        rows = range(start, min(start + few, len(past)))
        for t in rows:
            for o in range(len(offsets)):
                out[t, o] = -offsets[o]
        for j in range(count):
            last, before, mean, now = j, BEFORE * count + j, MEAN * count + j, NOW * count + j
            for t in rows:
                a, b, c, d = past[t, last], past[t, before], past[t, mean], past[t, now]
                for o in range(len(offsets)):
                    out[t, o] += a * matrix[last, o] + b * matrix[before, o] + c * matrix[mean, o] + d * matrix[now, o]
        for t in rows:
            for o in range(len(offsets)):
                out[t, o] = np.float32(1) + out[t, o] ** 2 / freedom
    return out


@kernel
def _sums(heights: Array, own: Array, weights: Array, costs: Array, hidden: Array) -> Array:
    out = np.empty((len(costs), len(heights)))
    for t in range(len(costs)):
        for k in range(len(heights)):
            total, cost = heights[k], costs[t, k * len(weights) :]
            for j in range(len(weights)):
                total -= own[k, j] if hidden[t, j] else weights[j] * cost[j]
            out[t, k] = total
    return out
