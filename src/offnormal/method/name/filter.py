"""Votes and likelihoods through a forward Markov filter, and the chance that its best class is the right one."""

from collections import namedtuple
from dataclasses import dataclass, fields
from typing import Any, NamedTuple

import numpy as np

from offnormal.core.run import Array
from offnormal.method.kernel import kernel
from offnormal.method.parts import part

CLUES = 4  # for the best class since the fault began: its votes, the rows that it fits best, its fit, and youth
BEST, AGE, ONSET, NAMED, FADED, CHANCE = range(6)  # of `Belief.episode`


class Opinions(NamedTuple):
    """For each row. Class 0 is health."""

    best: Array
    second: Array  # the fault with the most votes after it
    chance: Array
    known: Array  # bool
    onset: Array
    age: Array  # rows since health was best
    clues: Array  # (rows, CLUES)


class Belief(NamedTuple):
    classes: Array  # (4, classes) the belief in each; and its mean vote, defeats and fit since the fault began
    episode: Array


@part("filter")
@dataclass(frozen=True)
class Filter:
    """Arrays are (classes,), but for `odds`."""

    usual: Array  # the median log likelihood of a class's own held-out rows
    spread: Array  # and its standard deviation
    patience: Array  # rows for which a fault must have led, to be named without an alarm of the detector
    odds: Array  # (1 + CLUES,) logistic weights: the log odds that the best class is right, not another or a new one
    weight: float = 0.5  # of the likelihoods beside the votes: rows are not as independent as they assume
    fading: float = 16.0  # rows for which a fault that fades keeps its name
    switch: float = 1e-2  # the chance, each row, that a fault begins or ends
    succession: float = 1e-8  # and that one fault turns into another
    doubt: float = 1e-4  # no vote rules a class out, and no alarm health
    unlikeliest: float = -6.0  # nor does one row's log likelihood, which is least sound far from all that was learned
    memory: float = 200.0  # rows, of the clues

    def start(self) -> Belief:
        classes = np.zeros((4, len(self.usual)))
        classes[0, 0] = 1.0
        return Belief(classes, np.zeros(6))

    def follow(
        self,
        state: Belief,
        time: Array,
        votes: Array,
        likelihood: Array,
        upset: Array,
        alarmed: Array,
    ) -> Opinions:
        """`upset` rows are surely not healthy. In `alarmed` ones a fault may be named at once."""
        rows, empty = len(time), np.empty
        out = Opinions(
            empty(rows, np.int64), empty(rows, np.int64), empty(rows), empty(rows, bool),
            empty(rows), empty(rows), empty((rows, CLUES)),
        )  # fmt: skip
        _follow(_Constants(**vars(self)), state, time, votes, likelihood, upset, alarmed, out)
        return out


_Constants = namedtuple("_Constants", [field.name for field in fields(Filter)])  # type: ignore[misc]


@kernel
def _follow(
    model: Any,
    state: Belief,
    time: Array,
    votes: Array,
    likelihood: Array,
    upset: Array,
    alarmed: Array,
    out: Opinions,
) -> None:
    belief, share, beaten, fit, episode = (
        state.classes[0],
        state.classes[1],
        state.classes[2],
        state.classes[3],
        state.episode,
    )
    for t in range(len(time)):
        top, total, best, second = -np.inf, 0.0, 0, 0
        for k in range(len(belief)):
            top = max(top, likelihood[t, k])
        for k in range(len(belief)):
            entry = model.succession if k and episode[BEST] else model.switch / len(belief)
            weight = np.exp(model.weight * max(likelihood[t, k] - top, model.unlikeliest))
            belief[k] = (belief[k] + entry) * (votes[t, k] ** 2 + model.doubt) * weight
            belief[k] *= model.doubt if k == 0 and upset[t] else 1.0
            total, best = total + belief[k], k if belief[k] > belief[best] else best
        succeeded = best != episode[BEST] and episode[AGE] > 4 * model.fading and best and share[best] < 0.1
        age = episode[AGE] = 0 if best == 0 else 1 if succeeded else episode[AGE] + 1
        episode[BEST], episode[ONSET], rate = (
            best,
            time[t] if age <= 1 else episode[ONSET],
            1 / min(max(age, 1), model.memory),
        )
        for k in range(len(belief)):
            belief[k] /= total
            share[k] += rate * (votes[t, k] - share[k])
            beaten[k] += rate * ((likelihood[t, k] < top) - beaten[k])
            fit[k] += rate * (min(max((likelihood[t, k] - model.usual[k]) / model.spread[k], -3.0), 3.0) - fit[k])
            second = k if k and k != best and (second == 0 or share[k] > share[second]) else second
        clues, odds = out.clues[t], model.odds[0]
        clues[0], clues[1], clues[2], clues[3] = np.log(share[best] + 0.02), -beaten[best], fit[best], 20 / (20 + age)
        for i in range(CLUES):
            odds += model.odds[1 + i] * clues[i]
        chance = 1 / (1 + np.exp(-odds)) if best else 0.0
        if chance >= 0.5 and (alarmed[t] or age >= model.patience[best] or episode[NAMED] == best):
            episode[NAMED], episode[FADED], episode[CHANCE] = best, 0, chance
        elif alarmed[t] and episode[NAMED] and votes[t, 0] > 0.5 and episode[FADED] < model.fading:
            episode[FADED], best, chance = episode[FADED] + 1, int(episode[NAMED]), episode[CHANCE]
        else:
            episode[NAMED] = 0
        out.best[t], out.second[t], out.chance[t], out.known[t] = best, second, chance, episode[NAMED] > 0
        out.onset[t], out.age[t] = episode[ONSET] if episode[NAMED] else np.nan, age
