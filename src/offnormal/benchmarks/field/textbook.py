"""Three textbook detectors, with offnormal's delays and hysteresis.

Each learns three quarters of the healthy rows, and takes its limits from the last. It is run with each of several
margins on those limits, so that the board can show the one that is about as quiet as offnormal.
"""

import warnings
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
from sklearn.decomposition import PCA
from sklearn.neighbors import NearestNeighbors
from sklearn.neural_network import MLPRegressor

from offnormal.benchmarks.field import injected
from offnormal.benchmarks.field.sets import read_cases, scored
from offnormal.core.run import Array, Run
from offnormal.method.alarms import AlarmRules

QUANTILE = 0.99  # of the held-out rows: the limit, before its margin
MARGINS = 2.0 ** np.arange(13)
MOST_ROWS = 3000  # learned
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
    """The mean squared distance to the five nearest healthy rows."""
    model = NearestNeighbors(n_neighbors=5, algorithm="brute").fit(rows)
    return lambda new: (model.kneighbors(new)[0] ** 2).mean(axis=1, keepdims=True)


def autoencoder(rows: Array) -> Scorer:
    """The squared error through a bottleneck of half as many units as channels."""
    model = MLPRegressor(hidden_layer_sizes=(32, max(rows.shape[1] // 2, 1), 32), max_iter=100, random_state=0)
    with warnings.catch_warnings(action="ignore"):
        model.fit(rows, rows)
    return lambda new: ((model.predict(new).reshape(new.shape) - new) ** 2).sum(axis=1, keepdims=True)


METHODS = {"pca": pca, "neighbours": neighbours, "autoencoder": autoencoder}


def detect(folder: Path, source: Path, method: str) -> dict[str, Any]:
    """A set's figures with each margin."""
    cases = read_cases(source)
    judges = [_detector(case.healthy, METHODS[method]) for case in cases]
    alarms = [(run, judge(run)) for case, judge in zip(cases, judges, strict=True) for run in case.test]
    small = injected.found(stretches, judges) if (stretches := injected.draw(cases)) else None
    margins = [
        scored([(run, rows[:, place]) for run, rows in alarms], None if small is None else small[:, place])
        for place in range(len(MARGINS))
    ]
    return {"set": source.name, "margins": margins}


def _detector(healthy: Array, learn: Callable[[Array], Scorer]) -> injected.Alarms:
    cut = 3 * len(healthy) // 4
    known = np.ma.masked_invalid(healthy[:cut])
    mean, spread = known.mean(axis=0).filled(0.0), known.std(axis=0).filled(0.0)

    def standardised(values: Array) -> Array:
        return np.nan_to_num((values - mean) / np.where(spread > 0, spread, np.inf)).clip(-1e6, 1e6)

    score = learn(standardised(healthy[: cut : 1 + cut // MOST_ROWS]))
    limits = np.quantile(score(standardised(healthy[cut:])), QUANTILE, axis=0) + 1e-9

    def alarms(run: Run) -> Array:
        return _delayed((score(standardised(run.values)) / limits).max(axis=1)[:, None] / MARGINS)

    return alarms


def _delayed(scores: Array) -> Array:
    """(rows, margins) an alarm stands if it was raised later than it was last cleared."""
    rules, rows = AlarmRules(), np.arange(len(scores))[:, None]

    def latest(happens: Array) -> Array:
        return np.maximum.accumulate(np.where(happens, rows, -1))

    raised = rows - latest(scores <= 1) >= rules.on_delay
    cleared = rows - latest(scores >= rules.hysteresis) >= rules.off_delay
    return latest(raised) > latest(cleared)
