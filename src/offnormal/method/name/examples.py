"""Labelled rows as the classifiers see them, in folds. A fold holds whole occurrences, whose rows are nearly copies."""

from typing import NamedTuple

import numpy as np

from offnormal.core.run import Array
from offnormal.core.summary import Period
from offnormal.method.detector import Detector, Findings
from offnormal.method.learn.history import History
from offnormal.method.learn.plant import Learned
from offnormal.method.name.failures import Failures
from offnormal.method.name.features import ROUGHNESS, Features, Seen
from offnormal.method.name.filter import Filter, Opinions
from offnormal.method.plant import Plant
from offnormal.method.predict.regression import FOLDS
from offnormal.method.records import joined

MOST_HEALTHY, BLOCK = 40_000, 1024  # rows that take part, in blocks of so many
SPANS = np.array([[3.0, 0.0], [0.0, 0.75], [0.0, 3.0]])  # of the features: rows and paces
SHOWING = 0.2  # of an occurrence's rows in alarm, for its quiet first rows to be no part of it


class Lesson(NamedTuple):
    """The rows that take part."""

    values: Array
    label: Array
    fold: Array
    learned: Array  # bool: not the quiet start of an occurrence, since a label may begin before its fault shows
    fresh: Array
    stretches: list[tuple[int, slice, Period]]  # each occurrence's class, rows and dates
    features: Features
    seen: Seen
    means: Array
    found: Findings
    kind: Array  # (rows, channels) of each failed sensor

    def opinions(self, model: Filter, rows: Array, votes: Array, likelihood: Array) -> Opinions:
        """Of the rows of this mask, each stretch from a new start."""
        at, found, alarmed = np.flatnonzero(rows), self.found, self.found.alarmed
        stretches = np.split(at, np.flatnonzero((self.fresh | np.diff(rows, prepend=False))[at][1:]) + 1)
        parts = [
            model.follow(model.start(), 1.0 * one, votes[one], likelihood[one], found.isolated.upset[one], alarmed[one])
            for one in stretches
        ]
        return Opinions(*map(np.concatenate, zip(*parts, strict=True)))


def prepare(
    history: History, values: Array, healthy: Array, detector: Detector, failures: Failures, plant: Learned
) -> Lesson:
    """Every faulty row, the healthy rows before them, and a bounded share of the rest."""
    blocks, faulty = np.arange(len(healthy)) // BLOCK, history.label > 0
    spaced = blocks % (1 + healthy.sum() // MOST_HEALTHY) == 0
    taken = faulty | (healthy & (spaced | np.isin(blocks, [blocks[faulty], blocks[faulty] - 1])))
    fold, places, stretches = np.zeros(len(healthy), int), np.cumsum(taken) - 1, []
    fold[healthy] = plant.fold_of_rows
    for k in range(1, len(history.labels)):
        own = history.stretches(history.label == k)
        for number, (start, stop) in enumerate(own):  # a lone occurrence can only be cut into blocks of time
            share = number / len(own) if len(own) > 1 else np.arange(stop - start) / (stop - start)
            fold[start:stop] = np.floor(share * FOLDS)
            stretches.append((k, slice(places[start], places[stop - 1] + 1), history.period(start, stop)))

    values, label, fold, fresh = values[taken], history.label[taken], fold[taken], history.starts(taken)
    runs = np.split(np.arange(len(label)), np.flatnonzero(np.diff(history.run[taken])) + 1)
    parts = [detector.run(values[at], fresh[at]) for at in runs]
    kind = np.concatenate([failures.name(failures.start(), detector.plant, one)[0] for one in parts])
    found, learned = joined(parts), np.ones(len(label), bool)
    alarmed = found.alarmed
    for _, rows, _ in stretches:
        if alarmed[rows].mean() > SHOWING:
            quiet = np.flatnonzero(found.evidence[rows][: alarmed[rows].argmax()].max(axis=1) < detector.rules.calm)
            learned[rows][: quiet.max(initial=0)] = False
    features, seen = _features(detector, plant, values, fresh, np.where(label == 0, fold, -1))
    means = features.means(features.start(detector.plant), seen.signals, fresh)
    return Lesson(values, label, fold, learned, fresh, stretches, features, seen, means, found, kind)


def _features(detector: Detector, plant: Learned, values: Array, fresh: Array, fold: Array) -> tuple[Features, Seen]:
    """`fold` is -1 in faulty rows. Healthy ones are seen by a predictor that has not learned them, as new ones are."""
    pace, count, healthy = detector.rules.pace, values.shape[1], fold >= 0
    phases = float(detector.plant.condition.cycle.phases)
    shown = detector.isolation.judged & ~plant.wandering
    spans, rough = SPANS @ [1.0, max(pace, phases / 2)], np.ones(detector.plant.condition.unit.shape)
    features = Features(spans, 1.0 * shown, rough, pace, max(phases, pace))

    def signals(other: Plant, rows: Array) -> Seen:
        starts = (fresh | np.diff(rows, prepend=False))[rows]
        return features.signals(features.start(other), other, values[rows], np.zeros_like(values[rows], bool), starts)

    plain = signals(detector.plant, healthy)
    steps = 3 * np.expm1(plain.signals[:, ROUGHNESS * count :][:, :count]) + 1
    for k in range(len(rough)):
        rough[k] = (steps[plain.mode == k] if (plain.mode == k).sum() > pace else steps).mean(axis=0).clip(0.02)
    seen = signals(detector.plant, np.ones(len(fold), bool))
    for f in np.unique(fold[healthy]):
        seen.signals[fold == f] = signals(plant.folds[f], fold == f).signals
    return features, seen
