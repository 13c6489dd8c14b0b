"""Which class leads: health, a taught fault or an unknown one? Each has a CUSUM of its evidence (Page, 1954).

A class's evidence in a row is the logarithm of its share of the votes, less any penalty that it has there.
No class falls further behind the leader than a bound. So rows that are nearly copies cannot lock an early name in:
clear evidence changes the leader within a few rows, and weak evidence does not.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from offnormal.core.run import Array
from offnormal.method.kernel import kernel
from offnormal.method.parts import part

CLASS = np.dtype(
    [
        ("sum", float),  # of its evidence, less that of the leader
        ("share", float),  # its mean share of the votes under this leader
        ("led", float),  # rows for which it has been the leader
        ("onset", float),  # the first of them
        ("named", bool),  # it leads, and has been alarmed or has led for long enough
    ],
    align=True,
)


class Lead(NamedTuple):
    """For each row. Class 0 is health."""

    best: Array  # the leader, or 0 if that is the unknown class
    second: Array  # the taught fault with the most votes after it, or 0
    share: Array  # the leader's recent share of the votes that went to health and the taught faults
    known: Array  # bool: the row has the name of the best
    onset: Array  # a time; NaN without a name


@part("cusum")
@dataclass(frozen=True)
class Cusum:
    """Penalties and bounds are in natural logarithms of the votes. A clear row is worth about 4."""

    patience: Array  # (classes,) rows for which a fault must have led, to be named without an alarm
    unknown: float  # the penalty of the unknown class
    unlikely: float = 2.0  # that of a fault, where the row is likelier under another class
    upset: float = 1.0  # and that of health, where the process is upset
    healthy_bound: float = 4.0  # between health and any other class: faults begin and end often
    fault_bound: float = 32.0  # between two faults: one seldom turns into another
    unknown_bound: float = 128.0  # by which the unknown class may trail a fault, which often outgrows its examples
    least: float = 0.02  # added to every share of the votes, so that none rules a class out

    def start(self) -> Array:
        """The last class is the unknown one."""
        classes = np.zeros(len(self.patience) + 1, CLASS)
        classes["sum"][1:] = -self.healthy_bound
        return classes

    def step(self, classes: Array, time: Array, votes: Array, unlikely: Array, upset: Array, alarmed: Array) -> Lead:
        """`votes` is (rows, classes), with or without the unknown class. In `alarmed` rows a fault is named at once."""
        penalties = (self.unknown, self.unlikely, self.upset)
        bounds = (self.healthy_bound, self.fault_bound, self.unknown_bound)
        return Lead(
            *_step(self.patience, *penalties, *bounds, self.least, classes, time, votes, unlikely, upset, alarmed)
        )


@kernel
def _step(
    patience: Array,
    unknown_penalty: float,
    unlikely_penalty: float,
    upset_penalty: float,
    healthy_bound: float,
    fault_bound: float,
    unknown_bound: float,
    least: float,
    classes: Array,
    time: Array,
    votes: Array,
    unlikely: Array,
    upset: Array,
    alarmed: Array,
) -> tuple[Array, Array, Array, Array, Array]:
    rows, unknown, no_vote = len(time), len(patience), np.log(least)
    best, second = np.zeros(rows, np.int64), np.zeros(rows, np.int64)
    share, known, onset = np.empty(rows), np.zeros(rows, np.bool_), np.full(rows, np.nan)
    for t in range(rows):
        classes[0].sum -= upset_penalty * upset[t]
        classes[unknown].sum -= unknown_penalty
        for k in range(1, unknown):
            classes[k].sum -= unlikely_penalty * unlikely[t, k]
        first = 0
        for k in range(len(classes)):
            classes[k].sum += np.log(votes[t, k] + least) if k < votes.shape[1] and votes[t, k] else no_vote
            first = k if classes[k].sum > classes[first].sum else first

        leader = classes[first]
        top, led = leader.sum, leader.led + 1
        for k in range(len(classes)):
            bound = healthy_bound if 0 in (k, first) else unknown_bound if k == unknown else fault_bound
            classes[k].sum = max(classes[k].sum - top, -bound)
            classes[k].led = led if k == first else 0
        leader.onset = time[t] if led == 1 else leader.onset
        if 0 < first < unknown:
            leader.named = alarmed[t] or led >= patience[first] or (leader.named and led > 1)
            best[t], known[t], onset[t] = first, leader.named, leader.onset if leader.named else np.nan

        total = least  # the shares are means over the rows that can decide between two faults
        for k in range(unknown):
            classes[k].share += (votes[t, k] - classes[k].share) / min(led, fault_bound)
            total += classes[k].share
            if k and k != first and (second[t] == 0 or classes[k].share > classes[second[t]].share):
                second[t] = k
        share[t] = leader.share / total
    return best, second, share, known, onset
