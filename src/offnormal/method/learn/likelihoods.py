"""Labelled rows to one vector autoregression for each class.

A fault has few rows for so many weights, so its covariance is shrunk towards that of health. Each channel's spread
comes from held-out rows.
"""

import numpy as np

from offnormal.core.run import Array
from offnormal.method.assess import MEAN_TO_SPREAD
from offnormal.method.name.likelihoods import BLOCKS, Likelihoods
from offnormal.method.predict.drivers import RIDGE
from offnormal.method.predict.regression import FOLDS, LEAST_SPREAD

SHRINKAGE = 0.5  # the share of the healthy covariance in a fault's
MOVING = 0.7  # the share of rows with a new value: a channel with fewer is held, and its past is not used
LEAST_NEWS = 0.1  # a held channel counts by its share of new values, and by at least this


def learn_likelihoods(past: Array, label: Array, fold: Array) -> list[Likelihoods]:
    """From each row with its lags: a model without each fold, and then one of all rows."""
    count, classes = past.shape[1] // BLOCKS, label.max() + 1
    now = past[label == 0, -count:]
    news = (now[1:] != now[:-1]).mean(axis=0).clip(LEAST_NEWS)
    used = np.concatenate([np.tile(news > MOVING, BLOCKS - 1), np.ones(count, bool)])
    healthy = np.atleast_2d(np.cov(past[label == 0][:, used].T))
    weights = np.zeros((FOLDS + 1, classes, count, len(used)), np.float32)
    offsets = np.zeros(weights.shape[:3], np.float32)
    least = np.where(healthy.diagonal()[-count:] > 0, LEAST_SPREAD, 1.0)
    for k in range(classes):
        rows, own = past[label == k][:, used].astype(float), fold[label == k]
        shrinkage = SHRINKAGE if k else 0.0
        # No row is in the last fold, so that fit learns all. A class within one fold has nothing to hold out.
        learned = [(own != f) | (own == f).all() for f in range(FOLDS + 1)]
        fits = [_regression(rows[chosen], healthy, shrinkage, count) for chosen in learned]
        misses = np.concatenate([rows[own == f] @ slopes.T - offset for f, (slopes, offset) in enumerate(fits)])
        spread = np.maximum(MEAN_TO_SPREAD * np.abs(misses).mean(axis=0), least)
        if k == 0:  # health comes first. No fault may be calmer, or a frozen stretch would own its class
            least = spread
        for f, (slopes, offset) in enumerate(fits):
            weights[f, k][:, used], offsets[f, k] = slopes / spread[:, None], offset / spread
    news = np.where(news > MOVING, 1.0, news)
    heights = np.log(weights[-1, :, :, -count:].diagonal(axis1=1, axis2=2)) @ news
    return [Likelihoods(*one, heights, news) for one in zip(weights, offsets, strict=True)]


def _regression(rows: Array, healthy: Array, shrinkage: float, count: int) -> tuple[Array, Array]:
    """Slopes and offsets that give the miss of each of the last `count` columns, given the columns before it.

    The slopes are the last lines of an inverse Cholesky factor, with 1 on each channel's own reading.
    """
    from scipy.linalg import cholesky, solve_triangular

    own = np.atleast_2d(np.cov(rows.T, bias=True))
    covariance = (1 - shrinkage) * own + shrinkage * healthy + np.diag(RIDGE * own.diagonal().clip(1))
    lower = cholesky(covariance, lower=True, check_finite=False)
    last = np.eye(len(lower), count, count - len(lower)) * lower.diagonal()[-count:]
    slopes = solve_triangular(lower, last, lower=True, trans="T", check_finite=False).T
    return slopes, slopes @ rows.mean(axis=0)
