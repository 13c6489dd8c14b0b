"""Classify: where faults were taught, which one is it, and is that likelier right than wrong?"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any, NamedTuple

import numpy as np

from offnormal.core.run import Array
from offnormal.core.verdict import State
from offnormal.method.isolate import Isolated
from offnormal.method.name import features
from offnormal.method.name.features import Features
from offnormal.method.name.filter import Belief, Filter
from offnormal.method.name.forest import Forest
from offnormal.method.name.likelihoods import Likelihoods
from offnormal.method.name.network import Network
from offnormal.method.name.occurrences import Occurrence, most_similar
from offnormal.method.parts import part
from offnormal.method.plant import Plant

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

    signals: features.Memory
    view: Array
    voter: Any
    belief: Belief


@part("classifier")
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

    def start(self, plant: Plant) -> Remembered:
        signals = self.features.start(plant)
        return Remembered(signals, self.likelihoods.start(), self.voter.start(), self.filter.start())

    def name(
        self,
        state: Remembered,
        plant: Plant,
        time: Array,
        values: Array,
        fresh: Array,
        isolated: Isolated,
        kind: Array,
    ) -> Names:
        """A failed sensor gives way to its estimate, unless some taught fault makes it look just so."""
        shown = masked = kind.astype(bool)
        alarmed, channels = isolated.upset, np.arange(values.shape[1])
        if np.count_nonzero(shown):
            shown = shown & self._ever_shows[channels, kind]
            masked, alarmed = masked & ~shown, alarmed | shown.any(axis=1)
        opinions = partial(self._opinions, state, plant)
        parts = _in_batches(opinions, time, values, fresh, masked, isolated.upset, alarmed)
        best, second, chance, known, onset, attention, signature = parts
        accounted = shown
        if np.count_nonzero(shown):
            # Where the rest is normal a failure is as likely as a fault, which must account for it, and be surer.
            accounted = shown & self.shows[best[:, None], channels, kind]
            lone = ~isolated.upset & (shown & isolated.sure).any(axis=1)
            known = known & ~(lone & ((accounted != shown).any(axis=1) | (chance < self.lone)))
            accounted &= known[:, None]
        return Names(best, second, chance, known, onset, accounted, attention, signature, self.occurrences)

    def _opinions(
        self, state: Remembered, plant: Plant,
        time: Array, values: Array, fresh: Array, masked: Array, upset: Array, alarmed: Array,
    ) -> Sequence[Any]:  # fmt: skip
        seen = self.features.signals(state.signals, plant, values, masked, fresh)
        means = self.features.means(state.signals, seen.signals, fresh)
        votes, attention = self.voter.vote(state.voter, seen.signals, means, fresh)
        healthy = (votes[:, 0] > HEALTHY) & ~alarmed
        likelihood = self.likelihoods.weigh(state.view, seen.filled, seen.hidden, seen.restart, healthy)
        opinions = self.filter.follow(state.belief, time, votes, likelihood, upset, alarmed)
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
