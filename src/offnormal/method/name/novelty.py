"""Known or unknown: the odds of a name, fitted on the user's own faults with each left out in turn."""

import numpy as np

from offnormal.core.run import Array
from offnormal.method.detector import Detector
from offnormal.method.name.classifier import Classifier
from offnormal.method.name.filter import CLUES, Opinions

KNOWN_ODDS = 8.0  # that a fault is one of those taught, before any evidence
MADE_UP = 16  # faults that nobody taught, so that a single taught one has rivals too
MADE_UP_WEIGHT = 2.0  # as so many left-out faults
RIDGE = 0.005  # draws each clue's weight towards 1, where few faults cannot settle it


def made_up(classifier: Classifier, detector: Detector, healthy: Array, seed: int) -> Opinions:
    """What the classifier makes of healthy rows in which one or two channels stand off, or are noisy."""
    rng, plant, parts = np.random.default_rng(seed), detector.plant, []
    limit = 2 * (detector.level_limits[0] * plant.condition.unit).min(axis=0)
    judged, rows = np.flatnonzero(np.isfinite(limit)), min(int(8 * detector.rules.pace), len(healthy))
    fresh, upset, features = np.arange(rows) == 0, np.ones(rows, bool), classifier.features
    for number in range(MADE_UP):
        values = healthy[(start := rng.integers(len(healthy) - rows + 1)) : start + rows].copy()
        for j in rng.choice(judged, min(1 + number % 2, len(judged)), replace=False):
            values[:, j] += (
                limit[j] * rng.uniform(1, 3) * (rng.normal(size=rows) / 2 if number % 4 == 2 else rng.choice([-1, 1]))
            )
        state = classifier.start(plant)
        seen = features.signals(state.signals, plant, values, np.zeros(values.shape, bool), fresh)
        votes = classifier.voter.vote(
            state.voter, seen.signals, features.means(state.signals, seen.signals, fresh), fresh
        )[0]
        likelihood = classifier.likelihoods.weigh(
            state.view, seen.filled, seen.hidden, seen.restart, np.zeros(rows, bool)
        )
        parts.append(classifier.filter.follow(state.belief, np.zeros(rows), votes, likelihood, upset, upset))
    return Opinions(*map(np.concatenate, zip(*parts, strict=True)))


def fit_odds(known: Opinions, label: Array, left_out: Opinions, left_label: Array, invented: Opinions) -> Array:
    """A logistic regression in which no clue may count against a name, and every fault weighs the same."""
    from scipy.optimize import minimize

    named, strange, other = (known.best > 0) & (label > 0), (left_out.best > 0) & (left_label > 0), invented.best > 0
    own, rivals = (1 / np.bincount(one)[one] for one in (label[named], left_label[strange]))
    rivals = np.concatenate([rivals, np.full(other.sum(), MADE_UP_WEIGHT / max(other.sum(), 1))])
    # Wrong names among the taught faults count for as much as they will once the odds have been raised.
    right = known.best[named] == label[named]
    weights = (
        np.concatenate(
            [own / max(own.sum(), 1e-9) * np.where(right, 1.0, KNOWN_ODDS), rivals / max(rivals.sum(), 1e-9)]
        )
        / 2
    )
    clues = np.concatenate([known.clues[named], left_out.clues[strange], invented.clues[other]])
    sign = np.concatenate([2.0 * right - 1, -np.ones(len(rivals))])

    def loss(odds: Array) -> float:
        misses = np.logaddexp(0, -sign * (clues @ odds[1:] + odds[0]))
        return float(weights @ misses + RIDGE * ((odds[1:] - 1) ** 2).sum() + RIDGE / 10 * odds[0] ** 2)

    odds = minimize(loss, np.ones(1 + CLUES), bounds=[(None, None)] + [(0, None)] * CLUES).x
    odds[0] += np.log(KNOWN_ODDS)
    return odds
