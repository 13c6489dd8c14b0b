"""Name: which of the taught faults is it, or is it an unknown one?

Trees or a network vote on each row, the class likelihoods check that vote, and a CUSUM adds both up over time.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from offnormal.core.run import Array
from offnormal.core.verdict import State
from offnormal.method.isolate import Isolated
from offnormal.method.name.cusum import Cusum
from offnormal.method.name.features import FeatureMemory, Features
from offnormal.method.name.forest import Forest
from offnormal.method.name.likelihoods import Likelihoods
from offnormal.method.name.network import NetworkVoter
from offnormal.method.name.occurrences import Occurrence, most_similar
from offnormal.method.parts import part
from offnormal.method.plant import Plant


class Names(NamedTuple):
    """Consecutive rows. Class 0 is health."""

    best: Array
    second: Array
    chance: Array  # that the best is right; NaN where that was not measured
    known: Array  # bool: the row has the name of the best
    onset: Array  # a time; NaN without a name
    accounted: Array  # (rows, channels) bool: it looks failed, and that is how the named fault shows
    attention: Array | None  # (rows,) a network's: see `NetworkVoter.vote`
    signature: Array  # (rows, 2 * channels) the recent residuals and their sizes
    occurrences: tuple[Occurrence, ...]

    def similar(self, row: int, state: int, fault: str) -> list[int]:
        return most_similar(self.occurrences, fault, self.signature[row]) if state == State.PROCESS_FAULT else []


class ClassifierMemory(NamedTuple):
    """What a classifier remembers of an asset."""

    signals: FeatureMemory
    view: Array
    voter: Any
    sums: Array


@part("classifier", version=2)
@dataclass(frozen=True, kw_only=True)
class Classifier:
    """Its arrays have a line for health, and then one for each fault."""

    classes: tuple[str, ...]  # the faults
    features: Features
    voter: Forest | NetworkVoter
    likelihoods: Likelihoods
    cusum: Cusum
    shows: Array  # (classes, channels, kinds of failure) bool: the class makes that sensor look so
    precision: Array  # the share of the held-out rows with its name that had its label; NaN if that was not measured
    trials: Array  # the occurrences on which that rests
    occurrences: tuple[Occurrence, ...] = ()

    def start(self, plant: Plant) -> ClassifierMemory:
        return ClassifierMemory(
            self.features.start(plant), self.likelihoods.start(), self.voter.start(), self.cusum.start()
        )

    def name(
        self,
        state: ClassifierMemory,
        plant: Plant,
        time: Array,
        values: Array,
        fresh: Array,
        missed: Array,
        isolated: Isolated,
        kind: Array,
    ) -> Names:
        """A failed sensor gives way to its estimate, unless some taught fault makes it look just so.

        If nothing else is wrong, only such a fault can be named.
        """
        masked, alarmed = kind != 0, isolated.upset
        shown = accounted = masked
        if failures := np.count_nonzero(masked):
            channels = np.arange(values.shape[1])
            too_many = masked.sum(axis=1, keepdims=True) > len(channels) / 3  # for the rest to estimate them
            shown = masked & (self._ever_shows[channels, kind] | too_many)
            masked, alarmed = masked & ~shown, alarmed | shown.any(axis=1)
        seen = self.features.signals(state.signals, plant, values, masked, fresh, missed)
        means = self.features.means(state.signals, seen.signals, fresh)
        votes, attention = self.voter.vote(state.voter, seen.signals, means, fresh)
        unlikely = self.likelihoods.unlikely(state.view, seen, in_question(votes, alarmed))
        best, second, share, known, onset = self.cusum.step(state.sums, time, votes, unlikely, isolated.upset, alarmed)
        if failures:
            accounted = shown & self.shows[best[:, None], channels, kind]
            explains_failures = accounted.any(axis=1) | ~shown.any(axis=1)
            known = known & (isolated.upset | explains_failures)
            accounted &= known[:, None]
        chance, signature = self._chance(best, share), self.features.signature(means)
        return Names(best, second, chance, known, onset, accounted, attention, signature, self.occurrences)

    def _chance(self, best: Array, share: Array) -> Array:
        """The held-out precision counts once for each occurrence, the row's own votes once, and an even chance once."""
        return (self.trials[best] * self.precision[best] + share + 0.5) / (self.trials[best] + 2)

    @cached_property
    def _ever_shows(self) -> Array:
        return np.asarray(self.shows.any(axis=0))


def in_question(votes: Array, alarmed: Array) -> Array:
    """The rows that need the likelihoods. In the others health has most of the votes, so no fault can gain on it."""
    return alarmed | (votes[:, 0] <= 0.5)
