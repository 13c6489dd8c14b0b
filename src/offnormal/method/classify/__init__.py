"""Classify: where faults were taught, which one is it, and is that likelier right than wrong?"""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from offnormal.core.run import Array
from offnormal.core.verdict import State
from offnormal.method.classify.features import Features, Signals
from offnormal.method.classify.filter import Belief, Filter
from offnormal.method.classify.forest import Forest
from offnormal.method.classify.likelihoods import Likelihoods
from offnormal.method.classify.network import Network
from offnormal.method.classify.occurrences import Occurrence, most_similar
from offnormal.method.detector import Detector, Findings

BATCH = 2048  # rows at a time, so that their features stay in the cache


class Names(NamedTuple):
    """Consecutive rows. Class 0 is health."""

    best: Array
    second: Array
    chance: Array  # that the best is right
    known: Array  # bool: the row has that name
    onset: Array  # a time; NaN without a name
    accounted: Array  # (rows, channels) bool: it looks failed, and that is how the named fault shows
    attention: Array  # (rows, parts of a network's window)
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
        self, state: Remembered, detector: Detector, time: Array, values: Array, fresh: Array, found: Findings
    ) -> Names:
        """A failed sensor gives way to its estimate, unless some taught fault makes it look just so."""
        count, failed, parts = values.shape[1], found.kind > 0, []
        shown = failed & np.asarray(self.shows.any(axis=0))[np.arange(count), found.kind] if failed.any() else failed
        masked, alarmed = failed & ~shown, found.upset | shown.any(axis=1)
        for at in (slice(start, start + BATCH) for start in range(0, len(time), BATCH)):
            seen = self.features.signals(state.signals, detector.predictor, values[at], masked[at], fresh[at])
            means = self.features.means(state.signals, seen.signals, fresh[at])
            votes, attention = self.voter.vote(state.voter, seen.signals, means, fresh[at])
            likelihood = self.likelihoods.weigh(state.view, seen.filled, seen.hidden, seen.restart)
            opinions = self.filter.follow(state.belief, time[at], votes, likelihood, found.upset[at], alarmed[at])
            parts.append((*opinions[:5], attention, self.features.signature(means)))
        best, second, chance, known, onset, attention, signature = (
            parts[0] if len(parts) == 1 else map(np.concatenate, zip(*parts, strict=True))
        )
        accounted = shown
        if shown.any():
            # Where the rest is normal a failure is as likely as a fault, which must account for it, and be surer.
            accounted = shown & self.shows[best[:, None], np.arange(count), found.kind]
            lone = ~found.upset & (shown & found.sure).any(axis=1)
            known = known & ~(lone & ((accounted != shown).any(axis=1) | (chance < self.lone)))
            accounted &= known[:, None]
        return Names(best, second, chance, known, onset, accounted, attention, signature, self.occurrences)
