"""Linear relations between channels, each channel's regularisation chosen on held-out rows."""

from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np

from offnormal.core.run import Array

FOLDS = 4
Candidates = Callable[[Array], Iterator[Array]]  # a covariance to weights (channels, columns), the freest first


class Relation(NamedTuple):
    """Weights with 1 on each channel's own reading. Index FOLDS is fitted on all rows, the others on all but a fold."""

    weights: Array  # (FOLDS + 1, channels, columns)
    offsets: Array  # (FOLDS + 1, channels)
    held_out: Array  # (rows, channels) residuals, each from the fit that did not see its row


def in_folds(rows: int, rounds: int = 1) -> Array:
    """The fold of each of so many rows: blocks in time, since neighbouring rows are nearly copies."""
    return np.arange(rows) * FOLDS * rounds // rows % FOLDS


def fit_relation(columns: Array, fold: Array, candidates: Candidates, tolerance: float = 1.0) -> Relation:
    """For each channel, the stiffest candidate whose held-out error is within `tolerance` times the least."""
    centre = columns.mean(axis=0, dtype=float)
    parts = [columns[fold == f] - centre for f in range(FOLDS)]
    moments = [(len(part), part.sum(axis=0), part.T @ part) for part in parts]
    means, choices, errors = [], [], 0.0
    for f in range(FOLDS + 1):
        others = [one for g, one in enumerate(moments) if g != f or one[0] == len(columns)]
        count, total, square = (sum(column) for column in zip(*others, strict=True))
        means.append(total / count)
        covariance = square / count - np.outer(means[f], means[f])
        choices.append(np.stack([weights.astype(np.float32) for weights in candidates(covariance)]))
        if f < FOLDS:
            rows = (parts[f][:: 1 + len(parts[f]) // 2000] - means[f]).astype(np.float32)
            errors = errors + np.abs(choices[f] @ rows.T).sum(axis=2)
    good = errors <= np.min(errors, axis=0) * tolerance
    chosen = len(good) - 1 - good[::-1].argmax(axis=0)
    weights = np.stack([choice[chosen, np.arange(len(chosen))] for choice in choices]).astype(float)
    held_out = np.empty((len(columns), len(chosen)))
    for f, part in enumerate(parts):
        held_out[fold == f] = (part - means[f]) @ weights[f].T
    return Relation(weights, np.einsum("fcd,fd->fc", weights, np.array(means) + centre), held_out)


def given_the_rest(channels: int) -> Candidates:
    """Ridge regressions of each of the last `channels` columns on all the others, down to no regression at all."""

    def candidates(covariance: Array) -> Iterator[Array]:
        variances, axes = np.linalg.eigh(covariance)
        for ridge in (1e-4, 1e-3, 1e-2, 0.1, 1.0):
            precision = (axes[-channels:] / (variances.clip(0) + ridge)) @ axes.T
            yield precision / precision[:, -channels:].diagonal()[:, None]
        yield np.eye(len(covariance))[-channels:]

    return candidates


def news(scaled: Array) -> Array:
    """The share of rows in which each channel reads something new."""
    changed = (scaled[1:] != scaled[:-1]).sum(axis=0)
    return np.clip(changed / max(1, len(scaled) - 1), 0.1, 1.0)
