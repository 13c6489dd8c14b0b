"""Fitting the linear predictor. Its terms, its ridge and each channel's trust are chosen on held-out blocks of time."""

from typing import NamedTuple

import numpy as np

from offnormal.core.run import Array
from offnormal.method.kernel import kernel
from offnormal.method.predict.linear import CURVE, Factors, Linear, estimate, gather, remember
from offnormal.method.row import MODE, Row

FOLDS = 4
RIDGES = (1e-4, 1e-3, 1e-2, 0.1)
TRUSTS = np.array([0.0, 0.5, 1.0])
WORTH = 0.1  # a channel's prediction must cut its held-out error by this share: one that barely helps is often chance
TERM_WORTH = 0.03  # and a further term that of the typical channel
MOST_TERMS = 600  # over all channels: the time for a row grows as their square
LEAST_SPREAD = 0.01  # standard deviations: no relation is trusted beyond that


class Fitted(NamedTuple):
    """One mode."""

    loss: float  # the mean logarithm of the channels' held-out errors
    whole: Linear
    folds: list[Linear]  # each without one block of the rows


def in_folds(rows: int) -> list[slice]:
    """Blocks of time, since neighbouring rows are nearly copies."""
    return [slice(rows * f // FOLDS, rows * (f + 1) // FOLDS) for f in range(FOLDS)]


def learn_linear(modes: list[tuple[Array, Array]], pace: float, least_ridge: float) -> list[Fitted]:
    """From each mode's deviations and fresh rows. Terms are added one by one while they are worth it."""
    ridges, rows = [ridge for ridge in RIDGES if ridge >= least_ridge], [len(fresh) for _, fresh in modes]
    filled = [_completed(deviations) for deviations, _ in modes]

    def trial(spans: list[float]) -> tuple[float, list[float], list[Fitted]]:
        fits = [_fit(full, *mode, np.array(spans), ridges) for full, mode in zip(filled, modes, strict=True)]
        return float(np.average([fit.loss for fit in fits], weights=rows)), spans, fits

    best = trial([1.0])
    for span in (3.0, pace / 2, CURVE):
        terms = (len(best[1]) + 1) * filled[0].shape[1]
        if terms <= min(MOST_TERMS, max(rows) / 4) and (more := trial([*best[1], span]))[0] < best[0] - TERM_WORTH:
            best = more
    return best[2]


def joined(modes: list[Linear]) -> Linear:
    """Single modes as one predictor."""
    return Linear(modes[0].spans, *(np.concatenate(arrays) for arrays in list(zip(*modes, strict=True))[1:]))


def from_covariance(spans: Array, mean: Array, covariance: Array, extent: Array) -> Linear:
    """One mode, which trusts its Gaussian in full."""
    precision = np.linalg.inv(covariance)
    variance = _solved(precision, extent.shape[1])[0][:, 0]
    arrays = (mean, precision.astype(np.float32), np.ones(len(variance)), variance, np.sqrt(variance), extent)
    return Linear(spans, *(np.ascontiguousarray(array[None]) for array in arrays))


def _solved(precision: Array, channels: int) -> tuple[Array, Array]:
    """The first row of the inverse of each channel's own block, and the places of that block."""
    own = np.arange(len(precision)).reshape(-1, channels).T
    return np.linalg.inv(precision[own[:, :, None], own[:, None, :]].astype(float))[:, 0], own


def _fit(filled: Array, deviations: Array, fresh: Array, spans: Array, ridges: list[float]) -> Fitted:
    count, size = filled.shape[1], len(spans) * filled.shape[1]
    extent, terms = np.array([filled.min(axis=0), filled.max(axis=0)]), np.empty((len(filled), size), np.float32)
    plain = from_covariance(spans, np.zeros(size), np.eye(size), extent)
    _gather_all(plain, plain.start(), filled, fresh, Row.blank(count), terms)
    blocks = in_folds(len(filled))
    sums = np.array([(one := np.insert(terms[block].astype(float), 0, 1, axis=1)).T @ one for block in blocks])
    moments = [(rest := sums.sum(axis=0) - left) / rest[0, 0] for left in (*sums, 0)]
    samples = [slice(block.start, block.stop, 1 + len(filled) // 6000) for block in blocks]
    seen = np.concatenate([deviations[sample] for sample in samples])

    def gaussian(moment: Array, ridge: float) -> Linear:
        mean = moment[0, 1:]
        return from_covariance(spans, mean, moment[1:, 1:] - np.outer(mean, mean) + ridge * np.eye(size), extent)

    def misses(fold: Linear, sample: slice) -> Array:
        """(trusts, rows, channels)"""
        first, own = _solved(fold.precision[0], count)
        centred = terms[sample] - fold.mean[0]
        predicted = centred[:, :count] - centred @ np.einsum("ct,ctd->dc", first, fold.precision[0][own])
        return deviations[sample] - (fold.mean[0, :count] + TRUSTS[:, None, None] * predicted).clip(*extent)

    best = None
    for ridge in ridges:
        folds = [gaussian(moment, ridge) for moment in moments[:-1]]
        missed = np.nan_to_num(np.concatenate([misses(*pair) for pair in zip(folds, samples, strict=True)], axis=1))
        errors = np.abs(missed).mean(axis=1) * (1 + WORTH * TRUSTS[:, None])
        loss = float(np.log(errors.min(axis=0) + LEAST_SPREAD).mean())
        if best is None or loss < best[0] + TERM_WORTH / 6:  # of two that are as good, the stiffer holds longer
            best = loss, ridge, folds, errors.argmin(axis=0), (missed**2).sum(axis=1)
    assert best is not None
    loss, ridge, folds, chosen, squares = best
    spread = np.sqrt(squares[chosen, np.arange(count)] / np.maximum((~np.isnan(seen)).sum(axis=0), 1))
    learned = {"trust": TRUSTS[chosen][None], "spread": np.where(spread > 0, spread.clip(LEAST_SPREAD), 1.0)[None]}
    return Fitted(loss, gaussian(moments[-1], ridge)._replace(**learned), [one._replace(**learned) for one in folds])


def _completed(deviations: Array) -> Array:
    """Gaps filled from the other channels, by a few rounds of expectation and maximisation."""
    filled, gappy, count = np.nan_to_num(deviations), np.isnan(deviations).any(axis=1), deviations.shape[1]
    for _ in range(4 if gappy.any() else 0):
        covariance = filled.T @ filled / len(filled) + 1e-3 * np.eye(count)
        linear, rows = from_covariance(np.ones(1), np.zeros(count), covariance, np.zeros((2, count))), deviations[gappy]
        _fill_all(linear, linear.start(), Factors.blank(linear), Row.blank(count), rows)
        filled[gappy] = rows
    return filled


@kernel
def _gather_all(linear: Linear, means: Array, filled: Array, fresh: Array, row: Row, terms: Array) -> None:
    mode = row.place[MODE]
    for t in range(len(filled)):
        for j in range(filled.shape[1]):
            row.deviation[j], row.restart[j] = filled[t, j], fresh[t]
        gather(linear, means, mode, row, terms[t])
        remember(linear, means, mode, row)


@kernel
def _fill_all(linear: Linear, means: Array, work: Factors, row: Row, rows: Array) -> None:
    mode = row.place[MODE]
    for t in range(len(rows)):
        for j in range(rows.shape[1]):
            row.deviation[j], row.hidden[j] = rows[t, j], np.isnan(rows[t, j])
        estimate(linear, means, work, mode, row)
        for j in range(rows.shape[1]):
            rows[t, j] = row.expected[j] if row.hidden[j] else rows[t, j]
