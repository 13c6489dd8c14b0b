"""One autoregressive model a class, leaning on the healthy one where a class has few rows."""

from collections.abc import Iterator

import numpy as np
from scipy.linalg import cholesky, solve_triangular

from offnormal.core.run import Array
from offnormal.method.likelihoods import FAR, Likelihoods
from offnormal.method.linear import BLOCKS
from offnormal.train.baseline import FINEST, HELD
from offnormal.train.relations import FOLDS, Candidates, fit_relation, news

LEANS = (0.1, 0.5, 0.9)  # shares of the healthy covariance in a class's
RIDGES = (1e-4, 1e-2, 0.1, 1.0)


def fit_likelihoods(past: Array, label: Array, fold: Array, shows: Array) -> list[Likelihoods]:
    """From the view of each row: a model without each fold, then one on all rows."""
    count = past.shape[1] // BLOCKS
    share = news(past[label == 0, -count:])
    used = np.concatenate([np.tile(share > HELD, BLOCKS - 1), np.ones(count, bool)])
    healthy = np.atleast_2d(np.cov(past[label == 0][:, used].T))
    weights = np.zeros((FOLDS + 1, len(shows), count, len(used)), np.float32)
    offsets = np.zeros(weights.shape[:3], np.float32)
    sizes = np.zeros(offsets.shape[1:])
    least = np.where(healthy.diagonal()[-count:] > 0, FINEST, 1.0)
    for k in range(len(shows)):
        candidates = _in_turn(count, healthy, LEANS if k else (0.0,))
        relation = fit_relation(past[label == k][:, used], fold[label == k], candidates)
        spread = np.maximum(1.25 * np.abs(relation.held_out).mean(axis=0), least)  # 1.25: as for normal noise
        least = least if k else spread  # no fault is calmer than health: a frozen stretch must not own a class
        sizes[k] = np.abs(relation.held_out / spread).clip(max=FAR).mean(axis=0)
        weights[:, k][..., used], offsets[:, k] = relation.weights / spread[:, None], relation.offsets / spread
    share = np.where(share > HELD, 1.0, share)
    heights = np.log(weights[-1, :, :, -count:].diagonal(axis1=1, axis2=2)) @ share
    return [Likelihoods(*one, sizes, heights, share, shows) for one in zip(weights, offsets, strict=True)]


def _in_turn(channels: int, healthy: Array, leans: tuple[float, ...]) -> Candidates:
    """Regressions of each channel on the past and the channels before it: rows of an inverse Cholesky factor."""

    def candidates(covariance: Array) -> Iterator[Array]:
        for lean in leans:
            for ridge in RIDGES:
                mixed = (1 - lean) * covariance + lean * healthy + np.diag(ridge * covariance.diagonal().clip(1))
                lower = cholesky(mixed, lower=True, check_finite=False)
                last = np.eye(len(lower))[:, -channels:] * lower.diagonal()[-channels:]
                yield solve_triangular(lower, last, lower=True, trans="T", check_finite=False).T

    return candidates
