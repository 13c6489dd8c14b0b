"""Labelled rows as the classifier sees them, in folds. A fold holds whole occurrences, whose rows are nearly copies."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from offnormal.core.run import Array
from offnormal.core.summary import Period
from offnormal.method.detector import Detector, Findings
from offnormal.method.learn.history import History
from offnormal.method.learn.plant import Learned
from offnormal.method.name.failures import Failures
from offnormal.method.name.features import Features, Seen
from offnormal.method.plant import Plant
from offnormal.method.predict.regression import FOLDS
from offnormal.method.records import joined

MOST_ROWS = 2000  # of a class, for the voter to learn: neighbouring rows add little
MOST_HEALTHY = 40_000  # rows that take part, beside those about the faults
SPANS = np.array([[3, 0], [0, 0.75], [0, 3]])  # of the running means: rows, and time constants
SHOWING = 0.2  # of an occurrence's rows in alarm, for its quiet first rows to be no part of it
SMOOTHEST = 0.02  # spreads: the least usual step of a residual


class Labelled(NamedTuple):
    """One occurrence of a fault."""

    label: int
    rows: slice
    period: Period


class TaughtRows(NamedTuple):
    """The rows that take part."""

    values: Array
    label: Array
    fold: Array
    shows: Array  # bool: not the quiet start of an occurrence, since a label may begin before its fault shows
    fresh: Array
    occurrences: list[Labelled]
    features: Features
    seen: Seen
    means: Array
    found: Findings
    kind: Array  # (rows, channels) of each failed sensor

    @property
    def counts(self) -> Array:
        """(classes,) the occurrences of each."""
        return np.bincount([one.label for one in self.occurrences])

    def thinned(self) -> Array:
        """The rows for a voter to learn."""
        by_class = (np.flatnonzero(self.shows & (self.label == k)) for k in range(len(self.counts)))
        return np.concatenate([rows[:: 1 + len(rows) // MOST_ROWS] for rows in by_class])


def gather_examples(
    history: History, values: Array, healthy: Array, detector: Detector, failures: Failures, plant: Learned
) -> TaughtRows:
    """Every faulty row, the healthy rows before them, and a bounded share of the rest."""
    blocks, faulty = np.arange(len(healthy)) // (MOST_ROWS // 2), history.label > 0
    spaced = blocks % (1 + healthy.sum() // MOST_HEALTHY) == 0
    taken = faulty | (healthy & (spaced | np.isin(blocks, [blocks[faulty], blocks[faulty] - 1])))
    fold, places, occurrences = np.zeros(len(healthy), int), np.cumsum(taken) - 1, []
    fold[healthy] = plant.fold_of_rows
    for k in range(1, len(history.labels)):
        own = history.occurrences(k)
        for number, (start, stop) in enumerate(own):  # a lone occurrence can only be cut into blocks of time
            share = number / len(own) if len(own) > 1 else np.arange(stop - start) / (stop - start)
            fold[start:stop] = np.floor(share * FOLDS)
            occurrences.append(Labelled(k, slice(places[start], places[stop - 1] + 1), history.period(start, stop)))

    values, label, fold, fresh = values[taken], history.label[taken], fold[taken], history.starts(taken)
    runs = np.split(np.arange(len(label)), np.flatnonzero(np.diff(history.run[taken])) + 1)
    parts = [detector.run(values[at], fresh[at]) for at in runs]
    kind = np.concatenate([failures.name(failures.start(), detector.plant, one)[0] for one in parts])
    found = joined(parts)
    shows = _showing(occurrences, found, detector.rules.calm)
    features, seen = _features(detector, plant, values, fresh, np.where(label == 0, fold, -1))
    means = features.means(features.start(detector.plant), seen.signals, fresh)
    return TaughtRows(values, label, fold, shows, fresh, occurrences, features, seen, means, found, kind)


def _showing(occurrences: list[Labelled], found: Findings, calm: float) -> Array:
    """All rows but those of an occurrence up to the last calm one before its first alarm."""
    alarmed = found.alarmed
    shows = np.ones(len(alarmed), bool)
    for _, rows, _ in occurrences:
        if alarmed[rows].mean() > SHOWING:
            quiet = np.flatnonzero(found.evidence[rows][: alarmed[rows].argmax()].max(axis=1) < calm)
            shows[rows][: quiet.max(initial=0)] = False
    return shows


def _features(detector: Detector, plant: Learned, values: Array, fresh: Array, fold: Array) -> tuple[Features, Seen]:
    """`fold` is -1 in faulty rows. Healthy ones are seen by a predictor that has not learned them, as new ones are."""
    time_constant = detector.rules.time_constant
    shown = detector.isolation.judged & ~plant.wandering
    spans, modes = SPANS @ [1.0, time_constant], len(detector.plant.condition.unit)
    features = Features(spans, 1.0 * shown, np.ones((modes, len(shown))), time_constant, time_constant)

    def see(predicting: Plant, rows: Array) -> Seen:
        starts, masked = (fresh | np.diff(rows, prepend=False))[rows], np.zeros_like(values[rows], bool)
        return features.signals(
            features.start(predicting), predicting, values[rows], masked, starts, np.zeros(len(starts))
        )

    healthy = see(detector.plant, fold >= 0)
    steps = np.where(healthy.hidden | healthy.restart[:, None], 1, np.abs(np.diff(healthy.residual, axis=0, prepend=0)))
    by_mode = (steps[healthy.mode == k] for k in range(modes))
    rough = np.array([(own if len(own) > time_constant else steps).mean(axis=0) for own in by_mode], float)
    features = replace(features, rough=rough.clip(SMOOTHEST))
    seen = see(detector.plant, np.ones(len(fold), bool))
    for f in np.unique(fold[fold >= 0]):
        seen.signals[fold == f] = see(plant.folds[f], fold == f).signals
    return features, seen
