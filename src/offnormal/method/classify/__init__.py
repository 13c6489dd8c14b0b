"""Classify: where faults were taught, which one is it, and is that likelier right than wrong?"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any, NamedTuple

import numpy as np

from offnormal.core.run import Array
from offnormal.core.verdict import State
from offnormal.method.bench import Bench
from offnormal.method.classify.features import Features, Signals
from offnormal.method.classify.filter import Belief, Filter
from offnormal.method.classify.forest import Forest
from offnormal.method.classify.likelihoods import Likelihoods
from offnormal.method.classify.network import Network
from offnormal.method.classify.occurrences import Occurrence, most_similar
from offnormal.method.detector import Detector, Findings

HEALTHY = 0.82  # of the votes: beyond it no likelihood could give a fault more weight
BATCH = 256  # rows at a time, so that their features stay in the cache


class Names(NamedTuple):
    """Consecutive rows. Class 0 is health."""

    best: Array
    second: Array
    chance: Array  # that the best is right
    known: Array  # bool: the row has that name
    onset: Array  # a time; NaN without a name
    accounted: Array  # (rows, channels) bool: it looks failed, and that is how the named fault shows
    attention: Array | None  # (rows, parts of a network's window)
    signature: Array  # (rows, 2 * channels) the recent residuals and their sizes
    occurrences: tuple[Occurrence, ...]

    def similar(self, row: int, state: int, fault: str) -> list[int]:
        return most_similar(self.occurrences, fault, self.signature[row]) if state == State.PROCESS_FAULT else []


class Remembered(NamedTuple):
    """What a classifier remembers of an asset."""

    signals: Signals
    view: Array
    voter: Any
    belief: Belief


@dataclass(frozen=True)
class Classifier:
    """Tells the taught faults apart."""

    classes: tuple[str, ...]  # the faults, which are classes 1 and up
    features: Features
    voter: Forest | Network
    likelihoods: Likelihoods
    filter: Filter
    shows: Array  # (classes + 1, channels, kinds of failure) bool: the class makes that sensor look so
    occurrences: tuple[Occurrence, ...] = ()
    lone: float = 0.9  # the chance that a name needs, to stand in place of a sensor that has leapt alone

    def start(self, detector: Detector) -> Remembered:
        signals = self.features.start(detector.predictor)
        return Remembered(signals, self.likelihoods.start(), self.voter.start(), self.filter.start())

    def name(
        self,
        state: Remembered,
        detector: Detector,
        time: Array,
        values: Array,
        fresh: Array,
        found: Findings,
        bench: Bench,
    ) -> Names:
        """A failed sensor gives way to its estimate, unless some taught fault makes it look just so."""
        shown = masked = found.kind.astype(bool)
        alarmed, channels = found.upset, np.arange(values.shape[1])
        if np.count_nonzero(shown):
            shown = shown & self._ever_shows[channels, found.kind]
            masked, alarmed = masked & ~shown, alarmed | shown.any(axis=1)
        opinions = partial(self._opinions, state, detector, bench)
        parts = _in_batches(opinions, time, values, fresh, masked, found.upset, alarmed)
        best, second, chance, known, onset, attention, signature = parts
        accounted = shown
        if np.count_nonzero(shown):
            # Where the rest is normal a failure is as likely as a fault, which must account for it, and be surer.
            accounted = shown & self.shows[best[:, None], channels, found.kind]
            lone = ~found.upset & (shown & found.sure).any(axis=1)
            known = known & ~(lone & ((accounted != shown).any(axis=1) | (chance < self.lone)))
            accounted &= known[:, None]
        return Names(best, second, chance, known, onset, accounted, attention, signature, self.occurrences)

    def _opinions(
        self, state: Remembered, detector: Detector, bench: Bench,
        time: Array, values: Array, fresh: Array, masked: Array, upset: Array, alarmed: Array,
    ) -> Sequence[Any]:  # fmt: skip
        seen = self.features.signals(state.signals, detector.predictor, values, masked, fresh, bench)
        means = self.features.means(state.signals, seen.signals, fresh, bench.call)
        votes, attention = self.voter.vote(state.voter, seen.signals, means, fresh, bench.call)
        healthy = (votes[:, 0] > HEALTHY) & ~alarmed
        likelihood = self.likelihoods.weigh(state.view, seen.filled, seen.hidden, seen.restart, healthy, bench.call)
        opinions = self.filter.follow(state.belief, time, votes, likelihood, upset, alarmed, bench.call)
        return *opinions[:5], attention, self.features.signature(means)

    @cached_property
    def _ever_shows(self) -> Array:
        return np.asarray(self.shows.any(axis=0))


def _in_batches(work: Callable[..., Sequence[Any]], *rows: Array) -> Sequence[Any]:
    """What `work` gives for all the rows."""
    if len(rows[0]) <= BATCH:  # a single row should not pay for cutting and joining
        return work(*rows)
    parts = (work(*(one[at : at + BATCH] for one in rows)) for at in range(0, len(rows[0]), BATCH))
    return [None if one[0] is None else np.concatenate(one) for one in zip(*parts, strict=True)]
