"""Labelled rows to one vector autoregression for each class.

A fault has few rows for so many weights, so its covariance is shrunk towards that of health, and gets a ridge. Each
channel takes the amounts under which it is predicted best in held-out rows.
"""

from itertools import product

import numpy as np

from offnormal.core.run import Array
from offnormal.method.name.likelihoods import BLOCKS, Likelihoods
from offnormal.method.predict.regression import FOLDS

SHRINKAGES = (0.1, 0.5, 0.9)  # shares of the healthy covariance in a fault's
RIDGES = (1e-4, 0.01, 0.1)  # shares of a variance
HELD, LEAST_NEWS = 0.7, 0.1  # shares of rows with a new value: a channel with fewer has no dynamics; none counts less
LEAST_SPREAD = 0.01  # standard deviations


def learn_likelihoods(past: Array, label: Array, fold: Array, most: int) -> list[Likelihoods]:
    """From the view of each row: a model without each fold, and then one of all rows. `most` rows test each fold."""
    count, classes = past.shape[1] // BLOCKS, label.max() + 1
    now = past[label == 0, -count:]
    news = (now[1:] != now[:-1]).mean(axis=0).clip(LEAST_NEWS)
    used = np.concatenate([np.tile(news > HELD, BLOCKS - 1), np.ones(count, bool)])
    healthy = np.atleast_2d(np.cov(past[label == 0][:, used].T))
    weights = np.zeros((FOLDS + 1, classes, count, len(used)), np.float32)
    offsets = np.zeros(weights.shape[:3], np.float32)
    least = np.where(healthy.diagonal()[-count:] > 0, LEAST_SPREAD, 1.0)
    for k in range(classes):
        rows, own = past[label == k][:, used].astype(float), fold[label == k]
        rests = [rows[(own != f) | (own == f).all()] for f in range(FOLDS + 1)]
        means, shrinkages = [rest.mean(axis=0) for rest in rests], SHRINKAGES if k else (0.0,)
        candidates = [_regressions(rest - means[f], healthy, count, shrinkages) for f, rest in enumerate(rests)]
        held = [(rows[own == f][:: 1 + (own == f).sum() // most] - means[f]).T for f in range(FOLDS)]
        errors = np.concatenate([np.abs(candidates[f] @ held[f]) for f in range(FOLDS)], axis=2).mean(axis=2)
        spread = np.maximum(np.sqrt(np.pi / 2) * errors.min(axis=0), least)  # as for normal noise
        least = least if k else spread  # no fault is calmer than health: a frozen stretch must not own a class
        for f, (options, mean) in enumerate(zip(candidates, means, strict=True)):
            chosen = options[errors.argmin(axis=0), np.arange(count)] / spread[:, None]
            weights[f, k][:, used], offsets[f, k] = chosen, chosen @ mean
    news = np.where(news > HELD, 1.0, news)
    heights = np.log(weights[-1, :, :, -count:].diagonal(axis1=1, axis2=2)) @ news
    return [Likelihoods(*one, heights, news) for one in zip(weights, offsets, strict=True)]


def _regressions(centred: Array, healthy: Array, count: int, shrinkages: tuple[float, ...]) -> Array:
    """(candidates, channels, columns) rows of inverse Cholesky factors, with 1 on each channel's own reading."""
    from scipy.linalg import cholesky, solve_triangular

    covariance, found = centred.T @ centred / len(centred), []
    for shrinkage, ridge in product(shrinkages, RIDGES):
        mixed = (1 - shrinkage) * covariance + shrinkage * healthy + np.diag(ridge * covariance.diagonal().clip(1))
        lower = cholesky(mixed, lower=True, check_finite=False)
        last = np.eye(len(lower))[:, -count:] * lower.diagonal()[-count:]
        found.append(solve_triangular(lower, last, lower=True, trans="T", check_finite=False).T)
    return np.array(found)
