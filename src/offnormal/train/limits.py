"""Alarm limits from held-out healthy residuals, and the rows too strange to set them by."""

import numpy as np
from scipy.ndimage import binary_dilation, binary_propagation
from scipy.special import ndtri, stdtrit

from offnormal.core.run import Array, spans
from offnormal.method.baseline import JITTER_SPAN, LEVEL_SPAN
from offnormal.method.linear import smooth
from offnormal.train.relations import FOLDS

LEAST_LEVEL, LEAST_JITTER = 0.35, 0.45  # per unit of the normal quantile: a change inside the noise is no alarm
WANDER = 10.0  # a level that drifted within the history will drift farther after it
WANDERS = 0.25  # share of a residual's variance that lies between quarters of the history
STRANGE = 4.0  # times the worst that most stretches of the history show
MARGIN = 1.3  # over the worst of a recurring event, such as a backwash: the next may be a little worse
RECURS = 4  # stretches in which a channel is strange, for that to be its habit
MOST_DISTRUSTED = 0.2
FEWEST_SAMPLES = 6


def limits(level: Array, jitter: Array, rate: float) -> tuple[Array, Array]:
    """Each channel's two limits, which together a share `rate` of healthy rows may pass.

    The statistics' own spread allows for autocorrelation, their drift for wander, and their tails for the rest.
    """
    each = rate / (2 * level.shape[1])
    quantile = -ndtri(each / 2)
    means, sizes = _smoothed(level, LEVEL_SPAN), _smoothed(jitter, JITTER_SPAN)
    spread = -stdtrit(_freedom(means), each / 2) * np.sqrt(np.mean(means**2, axis=0))
    by_level = np.maximum(spread + quantile * WANDER * drift(level), quantile * LEAST_LEVEL)
    skewed = (1 + quantile * sizes.std(axis=0) / 3) ** 3 - 1  # Wilson and Hilferty's quantile of a gamma
    by_jitter = np.maximum(skewed + quantile * WANDER * drift(jitter), quantile * LEAST_JITTER)
    return (
        np.maximum(by_level, MARGIN * np.quantile(np.abs(means), 1 - each, axis=0)),
        np.maximum(by_jitter, MARGIN * np.quantile(sizes, 1 - each, axis=0)),
    )


def drift(residuals: Array) -> Array:
    """The mean square of each channel's means over the quarters of the history."""
    return np.mean([part.mean(axis=0) ** 2 for part in np.array_split(residuals, FOLDS)], axis=0)


def strange(residuals: Array, judged: Array) -> Array:
    """Rows far beyond what most stretches of the history show. What recurs all through it is not strange."""
    centred = residuals - np.median(residuals, axis=0)
    sizes = np.maximum(np.abs(_smoothed(centred, JITTER_SPAN)), np.abs(centred) / 3)[:, judged]
    usual = np.quantile([part.max(axis=0) for part in np.array_split(sizes, 16)], 0.7, axis=0)
    ratios = sizes / np.maximum(usual, 0.02 * np.abs(centred[:, judged]).max(axis=0) + 1e-9)
    rare = [len(spans(binary_dilation(ratio > STRANGE, iterations=10))) < RECURS for ratio in ratios.T]
    habitual = binary_dilation((ratios[:, np.logical_not(rare)] > STRANGE / 2.5).any(axis=1), iterations=10)
    ratio = np.where(habitual, 0, ratios.max(axis=1))
    rows = binary_dilation(binary_propagation(ratio > STRANGE, mask=ratio > STRANGE / 2.5), iterations=3)
    return rows if rows.mean() <= MOST_DISTRUSTED else np.zeros(len(rows), bool)


def _freedom(means: Array) -> Array:
    """How many independent samples each channel's spread rests on: a short history of a slow channel has few."""
    lag = int(LEVEL_SPAN)
    alike = ((means[lag:] * means[:-lag]).sum(axis=0) / ((means**2).sum(axis=0) + 1e-12)) ** 2
    return np.maximum(len(means) / lag * (1 - alike) / (1 + alike), FEWEST_SAMPLES)


def _smoothed(residuals: Array, span: float) -> Array:
    rows = np.ascontiguousarray(residuals, np.float32)
    return smooth(rows, np.zeros(len(rows), bool), np.zeros(rows.shape[1]), span).astype(float)
