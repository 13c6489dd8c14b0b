"""One vector autoregression for each class: how likely is each row under it?

A *view* of a row is four blocks of one value a channel: the last row, the one before, a running mean, and this row.
"""

from typing import NamedTuple

import numpy as np

from offnormal.core.run import Array
from offnormal.method.kernel import kernel, step

BLOCKS = 4
LEANS = (0.1, 0.5, 0.9)  # shares of the healthy covariance in a class's, which has few rows
RIDGES = (1e-4, 1e-2, 0.1)
HELD = 0.7  # a channel with news in fewer rows than this holds its value, and has no dynamics to learn
LEAST_SPREAD = 0.01


class Likelihoods(NamedTuple):
    """For each class, each channel given the channels before it and the recent past."""

    weights: Array  # (classes, channels, BLOCKS * channels) float32
    offsets: Array  # (classes, channels) float32
    heights: Array  # (classes,) the log likelihood of a row without residuals
    news: Array  # (channels,) the share of rows with a new value: a held value is not evidence twice
    slow: float = 5.0  # rows in the running mean
    freedom: float = 8.0  # of Student's t: an outlier costs a class much, but not everything

    def start(self) -> Array:
        return np.zeros(self.weights.shape[2], np.float32)

    def weigh(self, view: Array, filled: Array, hidden: Array, fresh: Array) -> Array:
        """(rows, classes) log likelihoods. Hidden channels stand at their estimates, and count for nothing."""
        out = np.empty((len(filled), len(self.heights)))
        _weigh(self, view, filled, hidden, fresh, np.empty(len(self.news), np.float32), out)
        return out


def views(filled: Array, fresh: Array) -> Array:
    """(rows, BLOCKS * channels)"""
    out = np.empty((len(filled), BLOCKS * filled.shape[1]), np.float32)
    _views(np.zeros(out.shape[1], np.float32), filled, fresh, Likelihoods._field_defaults["slow"], out)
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


@step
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
    model: Likelihoods, view: Array, filled: Array, hidden: Array, fresh: Array, misses: Array, out: Array
) -> None:
    count, now = len(misses), len(view) - len(misses)
    for t in range(len(filled)):
        _see(view, filled[t], fresh[t], model.slow)
        for k in range(len(model.heights)):
            for i in range(count):
                total = np.float32(0)
                for j in range(len(view)):
                    total += model.weights[k, i, j] * view[j]
                misses[i] = total - model.offsets[k, i]
            height, surprise, product = model.heights[k], 0.0, 1.0
            for i in range(count):  # logarithms are dear, so those of full weight are taken of a product
                factor = 1 + misses[i] ** 2 / model.freedom
                if hidden[t, i]:
                    height -= model.news[i] * np.log(model.weights[k, i, now + i])
                elif model.news[i] < 1 or product > 1e200:
                    surprise += model.news[i] * np.log(np.float32(factor))
                else:
                    product *= factor
            out[t, k] = height - (model.freedom + 1) / 2 * (surprise + np.log(product))
