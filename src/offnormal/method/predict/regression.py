"""Fitting the Gaussian. Its terms, its ridge and each channel's trust are chosen on held-out blocks of time."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from offnormal.core.run import Array
from offnormal.method.predict.gaussian import CURVE, Gaussian, from_covariance, own_inverses, terms_of

FOLDS = 4
RIDGES = (1e-4, 1e-3, 1e-2, 0.1)
TRUSTS = np.array([0.0, 0.5, 1.0])
WORTH = 0.1  # a channel's prediction must cut its held-out error by this share: one that barely helps is often chance
TERM_WORTH = 0.03  # and a further term that of the typical channel
RIDGE_WORTH = 0.005  # and a lighter ridge: of two that are as good, the stiffer holds longer
MOST_TERMS = 600  # over all channels: the time for a row grows as their square
MOST_TESTED = 6000  # rows on which the choices are compared
SCARCE = 1 / 3  # of its rows: a channel that lacks more is often missing
LEAST_SPREAD = 0.01  # standard deviations: no relation is trusted beyond that


class Fitted(NamedTuple):
    """One mode."""

    loss: float  # the mean logarithm of the channels' held-out errors
    whole: Gaussian
    folds: list[Gaussian]  # each without one block of the rows


def in_folds(rows: int) -> list[slice]:
    """Blocks of time, since neighbouring rows are nearly copies."""
    return [slice(rows * f // FOLDS, rows * (f + 1) // FOLDS) for f in range(FOLDS)]


def learn_gaussian(modes: list[tuple[Array, Array]], time_constant: float, least_ridge: float) -> list[Fitted]:
    """From each mode's deviations and restarts. Terms are added one by one while they are worth it."""
    ridges, rows = [ridge for ridge in RIDGES if ridge >= least_ridge], [len(restart) for _, restart in modes]
    filled = [completed(deviations) for deviations, _ in modes]

    def trial(spans: list[float]) -> tuple[float, list[float], list[Fitted]]:
        fits = [_fit(full, *mode, np.array(spans), ridges) for full, mode in zip(filled, modes, strict=True)]
        return float(np.average([fit.loss for fit in fits], weights=rows)), spans, fits

    best = trial([1.0])
    for span in (3.0, time_constant / 2, CURVE):
        terms = (len(best[1]) + 1) * filled[0].shape[1]
        if terms <= min(MOST_TERMS, max(rows) / FOLDS) and (more := trial([*best[1], span]))[0] < best[0] - TERM_WORTH:
            best = more
    return best[2]


def _fit(filled: Array, deviations: Array, restart: Array, spans: Array, ridges: list[float]) -> Fitted:
    count, size = filled.shape[1], len(spans) * filled.shape[1]
    extent = np.array([filled.min(axis=0), filled.max(axis=0)], float)
    terms, blocks = terms_of(spans, extent, filled, restart), in_folds(len(filled))
    sums = np.array([(one := np.insert(terms[block].astype(float), 0, 1, axis=1)).T @ one for block in blocks])
    moments = [(rest := sums.sum(axis=0) - left) / rest[0, 0] for left in (*sums, 0)]
    samples = [slice(block.start, block.stop, 1 + len(filled) // MOST_TESTED) for block in blocks]
    seen = np.concatenate([deviations[sample] for sample in samples])

    def gaussian(moment: Array, ridge: float) -> Gaussian:
        mean = moment[0, 1:]
        return from_covariance(spans, mean, moment[1:, 1:] - np.outer(mean, mean) + ridge * np.eye(size), extent)

    def misses(fold: Gaussian, sample: slice) -> Array:
        """(trusts, rows, channels)"""
        first, own = own_inverses(fold.precision[0], count)
        centred = terms[sample] - fold.mean[0]
        predicted = centred[:, :count] - centred @ np.einsum("ct,ctd->dc", first, fold.precision[0][own])
        return deviations[sample] - (fold.mean[0, :count] + TRUSTS[:, None, None] * predicted).clip(*extent)

    best = None
    for ridge in ridges:
        folds = [gaussian(moment, ridge) for moment in moments[:-1]]
        missed = np.nan_to_num(np.concatenate([misses(*pair) for pair in zip(folds, samples, strict=True)], axis=1))
        errors = np.abs(missed).mean(axis=1) * (1 + WORTH * TRUSTS[:, None])
        loss = float(np.log(errors.min(axis=0) + LEAST_SPREAD).mean())
        if best is None or loss < best[0] + RIDGE_WORTH:
            best = loss, ridge, folds, errors.argmin(axis=0), (missed**2).sum(axis=1)
    assert best is not None
    loss, ridge, folds, chosen, squares = best
    spread = np.sqrt(squares[chosen, np.arange(count)] / np.maximum((~np.isnan(seen)).sum(axis=0), 1))
    trust, spread = TRUSTS[chosen][None], np.where(spread > 0, spread.clip(LEAST_SPREAD), 1.0)[None]
    *folds, whole = (replace(one, trust=trust, spread=spread) for one in (*folds, gaussian(moments[-1], ridge)))
    return Fitted(loss, whole, folds)


def completed(deviations: Array) -> Array:
    """Gaps filled from the other channels, by a few rounds of stochastic expectation and maximisation.

    Each estimate gets the noise that a reading would have. Without it, a tag that is often missing would seem to
    follow the others exactly, and they would be predicted from it alone. Such a tag starts from a regression on the
    full channels, since the rounds would take too long to get there.
    """
    missing, filled, count = np.isnan(deviations), np.nan_to_num(deviations), deviations.shape[1]
    gaps = missing & ~missing.all(axis=0)
    if not (gappy := gaps.any(axis=1)).any():
        return filled
    rng, full = np.random.default_rng(0), missing.mean(axis=0) < SCARCE
    sources = np.insert(filled[:, full].astype(float), 0, 1, axis=1)
    for j in np.flatnonzero(gaps.any(axis=0) & ~full):
        read = np.flatnonzero(~gaps[:, j])[:: 1 + np.count_nonzero(~gaps[:, j]) // MOST_TESTED]
        x, y = sources[read], filled[read, j]
        weights = np.linalg.solve(x.T @ x + RIDGES[1] * len(x) * np.eye(x.shape[1]), x.T @ y)
        filled[gaps[:, j], j] = rng.normal(sources[gaps[:, j]] @ weights, np.std(y - x @ weights))
    rows, hidden, always = deviations[gappy], missing[gappy], np.ones(gappy.sum(), bool)
    for _ in range(FOLDS):
        covariance = filled.T.astype(float) @ filled / len(filled) + RIDGES[1] * np.eye(count)
        gaussian = from_covariance(np.ones(1), np.zeros(count), covariance, np.zeros((2, count)))
        estimate = gaussian.step(gaussian.start(), rows, hidden, np.zeros(len(rows), np.int64), always)
        noise = rng.normal(size=rows.shape) * gaps[gappy]
        drawn = estimate.expected + noise * np.sqrt(gaussian.variance + estimate.lost)
        filled[gappy] = np.where(hidden, drawn, rows)
    return filled
