"""Which known fault: votes and likelihoods through a causal Markov filter, and how far to trust the answer."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from offnormal.core.run import Array
from offnormal.method.episode import lengthen, start
from offnormal.method.kernel import kernel
from offnormal.method.likelihoods import Fits, Likelihoods
from offnormal.method.voters import Forest, Network

SWITCH = 1e-3  # the chance, each row, that a fault begins or ends
SUCCESSION = 1e-60  # and that one fault turns into another: some 15 rows of clear evidence overturn it
SURE, PROVEN = 0.7, 60  # a class so trusted for so many rows keeps its name when the fault outgrows its examples
DOUBT = 0.01  # added to every vote: no class is ever ruled out by the voter alone
UNLIKELIEST = -6.0  # nor by one row's log likelihood, which is least sound far from all that was learned


class Opinions(NamedTuple):
    """For each row. Class 0 is healthy."""

    best: Array
    second: Array  # the fault with the most votes in the episode, after the best
    age: Array  # rows of the episode
    clues: Array  # (rows, 4) against the best: the shares of other votes and of likelier rows, its misfit, youth


@dataclass(frozen=True)
class ProcessModel:
    """Tells the labelled faults apart."""

    classes: tuple[str, ...]  # the faults, which are classes 1 and up
    likelihoods: Likelihoods
    voter: Forest | Network
    shown: Array  # (channels,) see `voters.signals`
    weight: float  # of the likelihoods, beside the votes
    gates: Array  # (classes + 1,) the score at which a class raises the alarm: under 1 for faults that stay small
    patience: Array  # (classes + 1,) rows that an episode must have lasted for its gate to count
    alike: Array  # (classes + 1, classes + 1) bool: faults that the data cannot tell apart share their confidence
    known: Array  # (5,) logistic weights of 1 and the clues: the chance that the best class is the right one

    def start(self) -> dict[str, Array]:
        """An asset's state before its first row."""
        own = {"belief": np.zeros((3, len(self.gates))), "episode": start(), "sure": np.zeros(2, np.int64)}
        return self.likelihoods.start() | self.voter.start(len(self.shown)) | own

    def decide(self, state: dict[str, Array], votes: Array, fits: Fits, fresh: Array) -> Opinions:
        """Follow the class from row to row."""
        return Opinions(
            *_filter(state["belief"], state["episode"], votes, fits.likelihood, fits.misfit, self.weight, fresh)
        )

    def weigh(self, state: dict[str, Array], opinions: Opinions) -> tuple[Array, Array]:
        """The chance that each row's best class is right, rather than another or a fault never seen; and its gate."""
        return _weigh(self.known, self.gates, self.patience, state["sure"], opinions.best, opinions.age, opinions.clues)


@kernel
def _filter(
    state: Array, episode: Array, votes: Array, likelihood: Array, misfit: Array, weight: float, fresh: Array
) -> tuple[Array, Array, Array, Array]:
    rows, classes = votes.shape
    belief, dissent, beaten = state[0], state[1], state[2]
    bests, seconds, ages, clues = (
        np.zeros(rows, np.int64),
        np.zeros(rows, np.int64),
        np.zeros(rows),
        np.zeros((rows, 4)),
    )
    for t in range(rows):
        if fresh[t]:
            belief[0], belief[1:], episode[:] = 1.0, 0.0, 0
        top, best, second = likelihood[t].max(), 0, 0
        for k in range(classes):
            entry = SUCCESSION if k and episode[0] else SWITCH / classes
            fit = np.exp(weight * max(likelihood[t, k] - top, UNLIKELIEST))
            belief[k] = (belief[k] + entry) * (votes[t, k] + DOUBT) * fit
            if belief[k] > belief[best]:
                best = k
        belief /= belief.sum()
        (age, rate), faulty = lengthen(episode, best), 1 - votes[t, 0] + DOUBT
        if age == 1:
            dissent[:] = beaten[:] = 0.0
        for k in range(1, classes):
            dissent[k] += rate * (1 - votes[t, k] / faulty - dissent[k])
            beaten[k] += rate * ((likelihood[t, k] < top) - beaten[k])
            if best and k != best and (second == 0 or dissent[k] < dissent[second]):
                second = k
        bests[t], seconds[t], ages[t] = best, second, age
        clues[t, 0], clues[t, 1] = dissent[best], beaten[best]
        clues[t, 2], clues[t, 3] = np.log(misfit[t, best] + 0.1), 20 / (20 + age)
    return bests, seconds, ages, clues


@kernel
def _weigh(
    known: Array, gates: Array, patience: Array, sure: Array, best: Array, age: Array, clues: Array
) -> tuple[Array, Array]:
    trust, gate = np.empty(len(best)), np.empty(len(best))
    for t in range(len(best)):
        logit = known[0]
        for i in range(clues.shape[1]):
            logit += known[i + 1] * clues[t, i]
        trust[t], gate[t] = 1 / (1 + np.exp(-logit)), gates[best[t]] if age[t] > patience[best[t]] else 1.0
        sure[0], sure[1] = best[t], (sure[1] if best[t] == sure[0] and age[t] > 1 else 0) + (trust[t] > SURE)
        if sure[1] > PROVEN:
            trust[t] = max(trust[t], 0.5)
    return trust, gate
