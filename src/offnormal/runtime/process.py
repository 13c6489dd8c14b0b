"""Which known fault: votes and likelihoods through a causal Markov filter, and how far to trust the answer."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from offnormal.core.run import Array
from offnormal.runtime.kernel import kernel
from offnormal.runtime.likelihoods import Fits, Likelihoods
from offnormal.runtime.voters import Forest, Network

SWITCH = 1e-3  # the chance, each row, that the class changes
DOUBT = 0.01  # added to every vote: no class is ever ruled out by the voter alone
SUPPORT_SPAN = 24.0  # rows of memory


class Opinions(NamedTuple):
    """For each row. Class 0 is healthy."""

    best: Array
    second: Array  # the fault with the most support after the best
    clues: Array  # (rows, 2) of the best: its recent share of the votes, and the logarithm of its misfit over the usual


@dataclass(frozen=True)
class ProcessModel:
    """Tells the labelled faults apart."""

    classes: tuple[str, ...]  # the faults, which are classes 1 and up
    likelihoods: Likelihoods
    voter: Forest | Network
    shown: Array  # (channels,) see `voters.signals`
    weight: float  # of the likelihoods, beside the votes
    usual_misfit: Array  # (classes + 1,) on held-out rows
    gates: Array  # (classes + 1,) the score at which a class raises the alarm: under 1 for faults that stay small
    known: Array  # (3,) logistic weights of 1 and the clues: the chance that the best class is the right one

    def start(self) -> dict[str, Array]:
        """An asset's state before its first row."""
        return self.likelihoods.start() | self.voter.start(len(self.shown)) | {"belief": np.zeros((2, len(self.gates)))}

    def decide(self, state: dict[str, Array], votes: Array, fits: Fits, fresh: Array) -> Opinions:
        """Follow the class from row to row."""
        evidence = np.log(votes + DOUBT) + self.weight * fits.likelihood
        return Opinions(*_filter(state["belief"], evidence, votes, fits.misfit, self.usual_misfit, fresh))

    def trust(self, opinions: Opinions) -> Array:
        """The chance that each row's best class is right, rather than another or a fault never seen."""
        logit = self.known[0] + self.known[1] * opinions.clues[:, 0] + self.known[2] * opinions.clues[:, 1]
        return 1 / (1 + np.exp(-logit))


@kernel
def _filter(
    state: Array, evidence: Array, votes: Array, misfit: Array, usual: Array, fresh: Array
) -> tuple[Array, Array, Array]:
    rows, classes = votes.shape
    belief, support = state[0], state[1]
    bests, seconds, clues = np.zeros(rows, np.int64), np.zeros(rows, np.int64), np.zeros((rows, 2))
    for t in range(rows):
        top, total, best, second, faulty = evidence[t].max(), 0.0, 0, 0, 1e-9
        for k in range(classes):
            if fresh[t]:
                belief[k], support[k] = k == 0, 0.0
            belief[k] = (belief[k] * (1 - SWITCH) + SWITCH / classes) * np.exp(evidence[t, k] - top)
            support[k] += (votes[t, k] - support[k]) / SUPPORT_SPAN
            total += belief[k]
            if belief[k] > belief[best]:
                best = k
        for k in range(classes):
            belief[k] /= total
            faulty += support[k] if k else 0.0
            if k != best and (second == 0 or support[k] > support[second]):
                second = k
        bests[t], seconds[t] = best, second
        clues[t, 0] = support[best] / faulty if best else 0.0
        clues[t, 1] = np.log(max(misfit[t, best] / usual[best], 0.5))
    return bests, seconds, clues
