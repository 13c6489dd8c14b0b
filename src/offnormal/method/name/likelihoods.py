"""One vector autoregression for each class: how likely is each row under it?

A *view* of a row is four blocks of one value a channel: the last row, the one before, a running mean, and this row.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from offnormal.core.run import Array
from offnormal.method.kernel import kernel, subroutine
from offnormal.method.parts import part

BLOCKS = 4
LEANS = (0.1, 0.5, 0.9)  # shares of the healthy covariance in a class's, which has few rows
RIDGES = (1e-4, 1e-2, 0.1)
HELD = 0.7  # a channel with news in fewer rows than this holds its value, and has no dynamics to learn
LEAST_SPREAD = 0.01


@part("likelihoods")
@dataclass(frozen=True)
class Likelihoods:
    """For each class, each channel given the channels before it and the recent past."""

    weights: Array  # (classes, channels, BLOCKS * channels) float32
    offsets: Array  # (classes, channels) float32
    heights: Array  # (classes,) the log likelihood of a row without residuals
    news: Array  # (channels,) the share of rows with a new value: a held value is not evidence twice
    slow: float = 5.0  # rows in the running mean
    freedom: float = 8.0  # of Student's t: an outlier costs a class much, but not everything

    def start(self) -> Array:
        return np.zeros(self.weights.shape[2], np.float32)

    def weigh(self, view: Array, filled: Array, hidden: Array, fresh: Array, healthy: Array) -> Array:
        """(rows, classes) log likelihoods. Hidden channels stand at their estimates, and count for nothing.

        Rows that are known to be `healthy` are only remembered.
        """
        constants = (self.offsets, self.heights, self.news)
        return _weigh(*self._packed, *constants, self.slow, self.freedom, view, filled, hidden, fresh, healthy)

    @cached_property
    def _packed(self) -> tuple[Array, Array, Array]:
        """The columns of the view that any class uses, their weights, and each channel's part of its class's height."""
        lines, count = self.weights.reshape(self.offsets.size, -1).T, len(self.news)
        used, own = np.flatnonzero(lines.any(axis=1)), np.log(self.weights[:, :, -count:].diagonal(axis1=1, axis2=2))
        return used, np.ascontiguousarray(lines[used]), own * self.news


def views(filled: Array, fresh: Array) -> Array:
    """(rows, BLOCKS * channels)"""
    out = np.empty((len(filled), BLOCKS * filled.shape[1]), np.float32)
    _views(np.zeros(out.shape[1], np.float32), filled, fresh, Likelihoods.slow, out)
    return out


def learn_likelihoods(past: Array, label: Array, fold: Array, folds: int) -> list[Likelihoods]:
    """From the view of each row: a model without each fold, and then one of all rows."""
    count, classes = past.shape[1] // BLOCKS, label.max() + 1
    now = past[label == 0, -count:]
    news = np.clip((now[1:] != now[:-1]).mean(axis=0), 0.1, 1.0)
    used = np.concatenate([np.tile(news > HELD, BLOCKS - 1), np.ones(count, bool)])
    healthy = np.atleast_2d(np.cov(past[label == 0][:, used].T))
    weights = np.zeros((folds + 1, classes, count, len(used)), np.float32)
    offsets, least = (
        np.zeros(weights.shape[:3], np.float32),
        np.where(healthy.diagonal()[-count:] > 0, LEAST_SPREAD, 1.0),
    )
    for k in range(classes):
        rows, own = past[label == k][:, used].astype(float), fold[label == k]
        rests = [rows[(own != f) | (own == f).all()] for f in range(folds + 1)]
        means = [rest.mean(axis=0) for rest in rests]
        candidates = [
            _regressions(rest - mean, healthy, count, LEANS if k else (0.0,))
            for rest, mean in zip(rests, means, strict=True)
        ]
        held = [(rows[own == f][:: 1 + len(rows) // 4000] - means[f]).T for f in range(folds)]
        errors = np.concatenate([np.abs(candidates[f] @ held[f]) for f in range(folds)], axis=2).mean(axis=2)
        spread = np.maximum(1.25 * errors.min(axis=0), least)  # 1.25: as for normal noise
        least = least if k else spread  # no fault is calmer than health: a frozen stretch must not own a class
        for f, (options, mean) in enumerate(zip(candidates, means, strict=True)):
            chosen = options[errors.argmin(axis=0), np.arange(count)] / spread[:, None]
            weights[f, k][:, used], offsets[f, k] = chosen, chosen @ mean
    news = np.where(news > HELD, 1.0, news)
    heights = np.log(weights[-1, :, :, -count:].diagonal(axis1=1, axis2=2)) @ news
    return [Likelihoods(*one, heights, news) for one in zip(weights, offsets, strict=True)]


def _regressions(centred: Array, healthy: Array, count: int, leans: tuple[float, ...]) -> Array:
    """(candidates, channels, columns) rows of inverse Cholesky factors, with 1 on each channel's own reading."""
    from scipy.linalg import cholesky, solve_triangular

    covariance, found = centred.T @ centred / len(centred), []
    for lean in leans:
        for ridge in RIDGES:
            mixed = (1 - lean) * covariance + lean * healthy + np.diag(ridge * covariance.diagonal().clip(1))
            lower = cholesky(mixed, lower=True, check_finite=False)
            last = np.eye(len(lower))[:, -count:] * lower.diagonal()[-count:]
            found.append(solve_triangular(lower, last, lower=True, trans="T", check_finite=False).T)
    return np.array(found)


@subroutine
def _see(view: Array, row: Array, fresh: bool, slow: float) -> None:
    count = len(row)
    for j in range(count):
        last = row[j] if fresh else view[3 * count + j]
        view[count + j] = last if fresh else view[j]
        view[2 * count + j] = last if fresh else view[2 * count + j] + (last - view[2 * count + j]) / slow
        view[j], view[3 * count + j] = last, row[j]


@kernel
def _views(view: Array, filled: Array, fresh: Array, slow: float, out: Array) -> None:
    for t in range(len(filled)):
        _see(view, filled[t], fresh[t], slow)
        for i in range(len(view)):
            out[t, i] = view[i]


@kernel
def _weigh(
    used: Array,
    matrix: Array,
    own: Array,
    offsets: Array,
    heights: Array,
    news: Array,
    slow: float,
    freedom: float,
    view: Array,
    filled: Array,
    hidden: Array,
    fresh: Array,
    healthy: Array,
) -> Array:
    """Student's t of each class's misses."""
    (classes, channels), misses = offsets.shape, np.empty(offsets.size, np.float32)
    out = np.full((len(filled), classes), -np.inf)
    for t in range(len(filled)):
        _see(view, filled[t], fresh[t], slow)
        if healthy[t]:
            out[t, 0] = 0.0
            continue
        for o in range(len(misses)):
            misses[o] = 0.0
        for i in range(len(used)):
            line, value = matrix[i], view[used[i]]
            for o in range(len(misses)):
                misses[o] += line[o] * value
        for k in range(classes):
            out[t, k] = heights[k]
            for j in range(channels):
                cost = np.log(np.float32(1 + (misses[k * channels + j] - offsets[k, j]) ** 2 / freedom))
                out[t, k] -= own[k, j] if hidden[t, j] else (freedom + 1) / 2 * news[j] * cost
    return out
