"""A lesson to a classifier. Every choice and figure rests on rows that the part in question did not learn."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from offnormal.core.run import Array, spans
from offnormal.method.assess import assess
from offnormal.method.detector import Detector
from offnormal.method.name import occurrences
from offnormal.method.name.classifier import Classifier
from offnormal.method.name.examples import Lesson
from offnormal.method.name.failures import KINDS
from offnormal.method.name.features import SIGNALS
from offnormal.method.name.filter import CLUES, Filter, Opinions
from offnormal.method.name.forest import Forest, grow
from offnormal.method.name.likelihoods import Likelihoods, learn_likelihoods, views
from offnormal.method.name.network import Network
from offnormal.method.name.novelty import fit_odds, made_up
from offnormal.method.predict.regression import FOLDS

DEAD, STUCK, DRIFT, SATURATION, DROPOUTS, OVERFLOW = map(
    KINDS.index, ("dead", "stuck", "drift", "saturation", "dropouts", "overflow")
)
TREES, TRIAL_TREES = 100, 30
MOST_ROWS = 2000  # of a class; neighbouring rows add little
SHOWS = 0.03  # share of a class's rows in which a sensor must look failed, for the class to account for that
LEADS = 0.15  # and in which it must be the worst channel, where it has leapt or turned noisy
ALIKE = 0.3  # share of held-out rows; twins lose half
VAGUE = 30  # rows about a fault's label that may yet belong to it
VALIDATION = 2  # the fold on which a network stops early

# Signals, fresh rows, labels, the rows to learn and those to validate on; to a network and its learning curve.
VoterTrainer = Callable[[Array, Array, Array, Array, Array], tuple[Network, list[dict[str, float]]]]


class Voted(NamedTuple):
    voter: Forest | Network
    votes: Array  # for rows that it did not learn; NaN for the others
    without: Array  # for each fault's rows, had that fault never been taught
    curve: list[dict[str, float]]


def learn_classes(
    lesson: Lesson, labels: tuple[str, ...], detector: Detector, seed: int, trainer: VoterTrainer | None
) -> tuple[Classifier, dict[str, Any]]:
    """The classifier, and the figures for the summary."""
    label, classes, rules = lesson.label, len(labels), detector.rules
    likelihoods, likelihood = _likelihoods(lesson)
    own = [likelihood[lesson.learned & (label == k)] for k in range(classes)]
    usual, spread = (np.array([measure(rows[:, k]) for k, rows in enumerate(own)]) for measure in (np.median, np.std))
    model = Filter(usual, spread.clip(spread[0] / 2 + 0.1), np.zeros(classes), np.zeros(1 + CLUES), fading=rules.pace)
    voter, votes, without, curve = _network(lesson, trainer) if trainer else _trees(lesson, seed)
    tested = ~np.isnan(votes[:, 0])
    several = np.bincount([stretch[0] for stretch in lesson.stretches], minlength=classes) > 1

    # The likelihoods help trees, and a network names the class alone, unless held-out occurrences want it otherwise.
    rivals = [replace(model, weight=0.0), model] if trainer else [model, replace(model, weight=0.0)]
    said = [lesson.opinions(one, tested, votes, likelihood) for one in rivals]
    recalls = [np.mean([(one.best[label[tested] == k] == k).mean() for k in np.unique(label[tested])]) for one in said]
    chosen = int(several[1:].all() and recalls[1] > recalls[0] + 0.02)
    sizes = assess(detector, lesson.found).evidence
    classifier = Classifier(labels[1:], lesson.features, voter, likelihoods, rivals[chosen], _shows(lesson, sizes))

    left_out, taught = tested & (label > 0) & (classes > 2), np.where(lesson.learned, label, 0)
    others = np.where(np.arange(classes) == label[:, None], -1e9, likelihood)
    strange = lesson.opinions(rivals[chosen], left_out, without, others)
    invented = made_up(classifier, detector, lesson.values[label == 0], seed)
    clear = (np.convolve(label > 0, np.ones(2 * VAGUE + 1))[VAGUE:-VAGUE] == 0)[tested]
    mistaken = [max((b - a for a, b in spans(clear & (said[chosen].best == k))), default=0) for k in range(classes)]
    model = replace(
        rivals[chosen],
        odds=fit_odds(said[chosen], taught[tested], strange, taught[left_out], invented),
        patience=np.minimum(rules.on_delay + 1.5 * np.array(mistaken), 3 * rules.pace),
    )

    final = lesson.opinions(model, tested, votes, likelihood)
    figures = _figures(labels, final, label[tested], lesson.found.alarmed[tested], several)
    lost = np.array([(rows >= rows[:, [k]]).mean(axis=0) for k, rows in enumerate(own)])  # trees also recognise a run
    alike = np.argwhere(np.triu(np.minimum(lost, lost.T) > ALIKE, 1)).tolist()
    figures["confusable"] = tuple((labels[a], labels[b]) for a, b in alike if a)
    figures["curves"] = {"process model": curve} if curve else {}
    expected, _ = detector.plant.in_units(lesson.found.signals, lesson.found.signals.expected)
    return replace(classifier, filter=model, occurrences=_occurrences(lesson, sizes, expected, labels)), figures


def _likelihoods(lesson: Lesson) -> tuple[Likelihoods, Array]:
    """The model of all rows, and each row's likelihoods under the one without its fold."""
    seen, learned, label = lesson.seen, lesson.learned, lesson.label
    past = views(seen.filled, seen.restart)
    *folds, whole = learn_likelihoods(past[learned], label[learned], lesson.fold[learned], FOLDS)
    likelihood = np.empty((len(label), label.max() + 1))
    for f, model in enumerate(folds):
        at = lesson.fold == f
        starts = (seen.restart | np.diff(at, prepend=False))[at]
        likelihood[at] = model.weigh(model.start(), seen.filled[at], seen.hidden[at], starts, np.zeros_like(starts))
    # A class that leans on health has seen more rows than health has, and must not win in healthy ones for that.
    gain = (likelihood - likelihood[:, :1])[label == 0]
    handicaps = np.minimum(0.0, -np.median(gain, axis=0) - 0.5 * gain.clip(-10).std(axis=0))
    return replace(whole, heights=whole.heights + handicaps), likelihood + handicaps


def _thinned(lesson: Lesson) -> Array:
    by_class = (np.flatnonzero(lesson.learned & (lesson.label == k)) for k in range(lesson.label.max() + 1))
    return np.concatenate([rows[:: 1 + len(rows) // MOST_ROWS] for rows in by_class])


def _trees(lesson: Lesson, seed: int) -> Voted:
    label, fold, means, count = lesson.label, lesson.fold, lesson.means, lesson.values.shape[1]
    at, classes, own = _thinned(lesson), int(label.max()) + 1, len(lesson.features.spans) * SIGNALS * count
    # Trees draw their features by chance, and the few that pool all channels must be drawn too.
    columns = np.concatenate([np.arange(own), np.tile(np.arange(own, means.shape[1]), max(count // 6, 1))])

    def forest(rows: Array, trees: int) -> Forest:
        grown = grow(means[np.ix_(rows, columns)], label[rows], classes, trees, seed)
        return replace(grown, feature=np.where(grown.feature < 0, -1, columns[grown.feature]).astype(np.int32))

    votes, without = np.zeros((2, len(label), classes))
    for f in range(FOLDS):
        for out, held in ((votes, fold == f), (without, (label > 0) & (label % FOLDS == f) & (classes > 2))):
            if held.any() and (rest := at[~held[at]]).size:
                out[held] = forest(rest[:: 1 + len(rest) // (3 * MOST_ROWS)], TRIAL_TREES).tally(means[held])
    return Voted(forest(at, TREES), votes, without, [])


def _network(lesson: Lesson, trainer: VoterTrainer) -> Voted:
    label, at, signals = lesson.label, _thinned(lesson), lesson.seen.signals
    held = lesson.fold[at] == VALIDATION
    learned = ~held | ~np.isin(label[at], label[at[~held]])
    network, curve = trainer(signals[:, : 2 * lesson.values.shape[1]], lesson.fresh, label, at[learned], at[held])
    votes = network.vote(network.start(), signals, lesson.means, lesson.fresh)[0]
    without = np.where(np.arange(votes.shape[1]) == label[:, None], 0.0, votes + 1e-30)
    votes[lesson.fold != VALIDATION] = np.nan
    return Voted(network, votes, without / without.sum(axis=1, keepdims=True), curve)


def _shows(lesson: Lesson, sizes: Array) -> Array:
    """A class accounts for a sensor that rests or reads nothing if it made it do so, and else if it shows there."""
    shows = np.zeros((lesson.label.max() + 1, lesson.values.shape[1], len(KINDS)), bool)
    for k in range(1, len(shows)):
        kind, evidence = lesson.kind[lesson.label == k], sizes[lesson.label == k]
        shows[k, :, 1:OVERFLOW] = (((evidence > 1) & (evidence == evidence.max(axis=1)[:, None])).mean(axis=0) > LEADS)[
            :, None
        ]
        shows[k, :, DRIFT] = (evidence > 1).mean(axis=0) > SHOWS
        for family in ([DEAD, DROPOUTS], [STUCK, SATURATION]):
            shows[k][:, family] = (np.isin(kind, family).mean(axis=0) > SHOWS)[:, None]
    return shows


def _occurrences(
    lesson: Lesson, sizes: Array, expected: Array, labels: tuple[str, ...]
) -> tuple[occurrences.Occurrence, ...]:
    longest = sorted(lesson.stretches, key=lambda stretch: stretch[1].start - stretch[1].stop)
    columns = (lesson.features.signature(lesson.means), sizes, lesson.values, expected)
    return tuple(
        occurrences.describe(labels[k], period, *(column[rows] for column in columns))
        for k in range(1, len(labels))
        for _, rows, period in [stretch for stretch in longest if stretch[0] == k][: occurrences.MOST]
    )


def _figures(labels: tuple[str, ...], said: Opinions, label: Array, alarmed: Array, several: Array) -> dict[str, Any]:
    """Held-out recall and confusion, of health and of the faults that have another occurrence to learn from."""
    verdicts = np.where(said.known, said.best, np.where(alarmed, len(labels), 0))
    names, confusion = (*labels, "unknown_fault"), {}
    for k in np.unique(label[(label == 0) | several[label]]).tolist():
        counts = np.bincount(verdicts[label == k]).tolist()
        confusion[labels[k]] = {names[at]: rows for at, rows in enumerate(counts) if rows}
    return {
        "confusion": confusion,
        "recall": {name: told.get(name, 0) / sum(told.values()) for name, told in confusion.items()},
        "untested": tuple(name for name in labels if name not in confusion),
    }
