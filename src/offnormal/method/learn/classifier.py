"""Taught rows to a classifier. Its delays and chances rest on rows that the voter and the likelihoods did not learn."""

from dataclasses import replace
from typing import Any

import numpy as np

from offnormal.core.run import Array, spans
from offnormal.method.assess import assess
from offnormal.method.detector import Detector
from offnormal.method.learn.examples import TaughtRows
from offnormal.method.learn.likelihoods import learn_likelihoods
from offnormal.method.learn.voters import VoterTrainer, learn_network, learn_trees
from offnormal.method.name import occurrences
from offnormal.method.name.classifier import Classifier, in_question
from offnormal.method.name.cusum import Cusum, Lead
from offnormal.method.name.failures import KINDS, LEARNED
from offnormal.method.name.likelihoods import BLOCKS, Likelihoods, with_lags
from offnormal.method.name.network import BATCH
from offnormal.method.records import joined

LEEWAY = 0.75  # added to the penalty of the unknown class, over the occurrences: few show little of how a fault varies
SHOWS = 0.03  # of a class's rows in which a sensor must look failed or be furthest off, for the class to account for it
RESTING = (("dead", "dropouts"), ("stuck", "saturation"))  # kinds of failure that a mere deviation does not look like
CREEPING = ("drift", "noise", "spikes", "other")  # and those that the process can cause wherever a fault shows most
ALIKE = 0.3  # of each one's held-out rows that are likelier under the other; for twins it is half


def learn_classifier(
    examples: TaughtRows, labels: tuple[str, ...], detector: Detector, seed: int, trainer: VoterTrainer | None
) -> tuple[Classifier, dict[str, Any]]:
    """The classifier, and the figures for the summary."""
    voter, votes, curve = learn_network(examples, trainer, seed) if trainer else learn_trees(examples, seed)
    likelihoods, likelihood = _likelihoods(examples)
    tested, counts, rules = ~np.isnan(votes[:, 0]), examples.counts, detector.rules
    label, alarmed = examples.label[tested], examples.found.alarmed[tested]

    cusum = Cusum(np.zeros(len(labels)), unknown=1 + LEEWAY / float(np.median(counts[1:])))
    if trainer:  # a network votes all or nothing, also where it is wrong, so only larger penalties weigh against it
        cusum = replace(cusum, unknown=cusum.unknown + 1, unlikely=2 * cusum.unlikely)

    # Without an alarm, a fault must lead for twice as long as it ever did in held-out rows that are clear of faults.
    leader, near = _lead(cusum, examples, tested, votes, likelihood).best, int(2 * rules.time_constant)
    clear = (np.convolve(examples.label > 0, np.ones(2 * near + 1))[near:-near] == 0)[tested]
    longest = np.array([max((b - a for a, b in spans(clear & (leader == k))), default=0) for k in range(len(labels))])
    cusum = replace(cusum, patience=rules.on_delay + np.minimum(2.0 * longest, 3 * rules.time_constant))

    lead = _lead(cusum, examples, tested, votes, likelihood)
    named = lead.known & (clear | (label > 0))  # a label seldom starts and ends just where its fault does
    given, right = (
        np.bincount(lead.best[rows], minlength=len(labels)) for rows in (named, named & (lead.best == label))
    )
    twins, sizes = _twins(examples, likelihood), assess(detector, examples.found).evidence
    classifier = Classifier(
        classes=labels[1:],
        features=examples.features,
        voter=voter,
        likelihoods=likelihoods,
        cusum=cusum,
        shows=_shows(examples, sizes),
        precision=np.where(given > 0, np.minimum(right / given.clip(1), 1 / twins.sum(axis=1)), np.nan),
        trials=1.0 * counts * (given > 0),
        occurrences=_occurrences(examples, detector, sizes, labels),
    )
    verdicts = np.where(lead.known, lead.best, np.where(alarmed, len(labels), 0))
    figures = {
        "confusable": tuple((labels[a], labels[b]) for a, b in np.argwhere(np.triu(twins, 1))),
        "curves": {"process model": curve} if curve else {},
    }
    return classifier, figures | _recall(labels, verdicts, label, counts)


def _likelihoods(examples: TaughtRows) -> tuple[Likelihoods, Array]:
    """The model of all rows, and each row's log likelihoods under the one without its fold."""
    seen, shows, label = examples.seen, examples.shows, examples.label
    past = with_lags(np.zeros(BLOCKS * seen.filled.shape[1], np.float32), seen.filled, seen.restart, Likelihoods.slow)
    *folds, whole = learn_likelihoods(past[shows], label[shows], examples.fold[shows])
    likelihood = np.empty((len(label), len(whole.heights)))
    for f, model in enumerate(folds):
        rows = np.flatnonzero(examples.fold == f)
        for batch in np.array_split(rows, 1 + len(rows) // BATCH):
            likelihood[batch] = model.weigh(past[batch], seen.hidden[batch])
    return whole, likelihood


def _lead(cusum: Cusum, examples: TaughtRows, tested: Array, votes: Array, likelihood: Array) -> Lead:
    """In the `tested` rows, each stretch from a new start."""
    upset, alarmed, rows = examples.found.isolated.upset, examples.found.alarmed, np.flatnonzero(tested)
    unlikely = (likelihood < likelihood.max(axis=1, keepdims=True)) | ~in_question(votes, alarmed)[:, None]
    stretches = np.split(rows, np.flatnonzero((examples.fresh | np.diff(tested, prepend=False))[rows][1:]) + 1)
    return joined(
        [cusum.step(cusum.start(), 1.0 * at, votes[at], unlikely[at], upset[at], alarmed[at]) for at in stretches]
    )


def _shows(examples: TaughtRows, sizes: Array) -> Array:
    """A class accounts for a failure if it has caused its like. All deviations are alike: a drift ends as an offset."""
    shows = np.zeros((len(examples.counts), sizes.shape[1], len(KINDS)), bool)
    furthest = (sizes > 1) & (sizes == sizes.max(axis=1, keepdims=True))
    resting = [np.isin(KINDS, family) for family in RESTING]
    families = [*resting, np.isin(KINDS, LEARNED) & ~np.any(resting, axis=0)]
    for k in range(1, len(shows)):
        rows = examples.label == k
        for kinds in families:
            shows[k][:, kinds] = (kinds[examples.kind[rows]].mean(axis=0) > SHOWS)[:, None]
        shows[k][:, np.isin(KINDS, CREEPING)] |= (furthest[rows].mean(axis=0) > SHOWS)[:, None]
    return shows


def _occurrences(
    examples: TaughtRows, detector: Detector, sizes: Array, labels: tuple[str, ...]
) -> tuple[occurrences.Occurrence, ...]:
    expected, _ = detector.plant.in_units(examples.found.signals, examples.found.signals.expected)
    longest = sorted(examples.occurrences, key=lambda one: one.rows.start - one.rows.stop)
    columns = (examples.features.signature(examples.means), sizes, examples.values, expected)
    return tuple(
        occurrences.describe(labels[k], period, *(column[rows] for column in columns))
        for k in range(1, len(labels))
        for _, rows, period in [one for one in longest if one.label == k][: occurrences.MOST]
    )


def _twins(examples: TaughtRows, likelihood: Array) -> Array:
    """(classes, classes) bool: they look alike. Trees cannot say that: they tell two occurrences of one fault apart."""
    by_class = (likelihood[examples.shows & (examples.label == k)] for k in range(likelihood.shape[1]))
    lost = np.array([(rows >= rows[:, [k]]).mean(axis=0) for k, rows in enumerate(by_class)])
    twins = np.minimum(lost, lost.T) > ALIKE
    twins[0, 1:] = twins[1:, 0] = False  # the likelihoods do not judge health
    return twins


def _recall(labels: tuple[str, ...], verdicts: Array, label: Array, counts: Array) -> dict[str, Any]:
    """Held-out recall and confusion, of health and of the faults that have another occurrence to learn from."""
    names, confusion = (*labels, "unknown_fault"), {}
    for k in np.unique(label[(label == 0) | (counts[label] > 1)]).tolist():
        told = np.bincount(verdicts[label == k]).tolist()
        confusion[labels[k]] = {names[at]: rows for at, rows in enumerate(told) if rows}
    return {
        "confusion": confusion,
        "recall": {name: told.get(name, 0) / sum(told.values()) for name, told in confusion.items()},
        "untested": tuple(name for name in labels if name not in confusion),
    }
