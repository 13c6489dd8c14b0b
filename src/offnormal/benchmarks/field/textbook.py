"""Three textbook detectors. Each learns three quarters of the healthy rows, and takes its limits from the last."""

import warnings
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
from sklearn.decomposition import PCA
from sklearn.neighbors import NearestNeighbors
from sklearn.neural_network import MLPRegressor

from offnormal import read
from offnormal.benchmarks.field.sets import READING, cases_of, scored, train_runs
from offnormal.core.run import HEALTHY, Array, Run

LIMIT, DELAY = 0.99, 3  # a quantile; rows
MOST_ROWS = 10_000  # learned
Scorer = Callable[[Array], Array]  # standardised rows to (rows, statistics)


def pca(rows: Array) -> Scorer:
    """Hotelling's T² on the components that hold 90% of the variance, and Q on the rest."""
    model = PCA(0.9).fit(rows)

    def score(new: Array) -> Array:
        scores = model.transform(new)
        misses = new - model.inverse_transform(scores)
        return np.column_stack([(scores**2 / model.explained_variance_).sum(axis=1), (misses**2).sum(axis=1)])

    return score


def neighbours(rows: Array) -> Scorer:
    """The mean distance to the five nearest healthy rows."""
    model = NearestNeighbors(n_neighbors=5).fit(rows)
    return lambda new: model.kneighbors(new)[0].mean(axis=1, keepdims=True)


def autoencoder(rows: Array) -> Scorer:
    """The squared error through a bottleneck of half as many units as channels."""
    with warnings.catch_warnings(action="ignore"):
        model = MLPRegressor(hidden_layer_sizes=(32, max(rows.shape[1] // 2, 1), 32), max_iter=50, random_state=0).fit(
            rows, rows
        )
    return lambda new: ((model.predict(new).reshape(new.shape) - new) ** 2).sum(axis=1, keepdims=True)


METHODS = {"pca": pca, "neighbours": neighbours, "autoencoder": autoencoder}


def detect(folder: Path, source: Path, method: str) -> dict[str, Any]:
    return scored(source, [pair for case in cases_of(source) for pair in _case(case, METHODS[method])])


def _case(case: Path, learn: Callable[[Array], Scorer]) -> list[tuple[Run, Array]]:
    train = train_runs(case)
    healthy = np.concatenate([run.values[run.labels == HEALTHY] for run in train])
    known = np.ma.masked_invalid(healthy[: (cut := 3 * len(healthy) // 4)])
    mean, spread = known.mean(axis=0).filled(0.0), known.std(axis=0).filled(0.0)

    def standardised(values: Array) -> Array:
        return np.nan_to_num((values - mean) / np.where(spread > 0, spread, np.inf)).clip(-1e6, 1e6)

    score, pairs = learn(standardised(healthy[: cut : 1 + cut // MOST_ROWS])), []
    limits = np.quantile(score(standardised(healthy[cut:])), LIMIT, axis=0)
    for run in (run for path in sorted((case / "test").iterdir()) for run in read(path, **READING)):
        columns = dict(zip(run.channels, run.values.T, strict=True))
        values = np.column_stack([columns.get(name, np.full(len(run), np.nan)) for name in train[0].channels])
        over = (score(standardised(values)) > limits + 1e-9).any(axis=1)
        pairs.append((run, np.convolve(over, np.ones(DELAY))[: len(run)] == DELAY))
    return pairs
