"""What a channel should read, given the sound ones among a few others."""

from dataclasses import dataclass

import numpy as np

from offnormal.core.run import Array
from offnormal.runtime.kernel import kernel


@dataclass(frozen=True)
class Panels:
    """For each channel, the members that predict it and their joint Gaussian, with the channel itself last."""

    members: Array  # (channels, size) int; -1 is an empty seat
    precision: Array  # (channels, size + 1, size + 1)
    excess: Array  # (channels, size + 1) held-out variance beyond the Gaussian's: without each member, then with all


@kernel
def consult(panels: tuple[Array, Array, Array], view: Array, sound: Array, opinions: Array) -> None:
    """Fill `opinions` (channels, 3, size + 1) from `view`, a scaled value per channel.

    Rows: estimates, their variances, and the members' weights in the whole panel's estimate. Column `size` is the
    whole panel's. Column j leaves member j out, so one column is right even if a member has failed unnoticed.
    """
    members, precision, excess = panels
    size = members.shape[1]
    joint, values = np.empty((size + 1, size + 1)), np.empty(size)
    for c in range(len(members)):
        if members[c, 0] < 0:
            for j in range(size + 1):
                opinions[c, 0, j], opinions[c, 2, j] = 0.0, 0.0
                opinions[c, 1, j] = 1 / precision[c, size, size]
            continue
        for a in range(size + 1):
            for b in range(size + 1):
                joint[a, b] = precision[c, a, b]
        extra = excess[c, size]
        for j in range(size):
            member = members[c, j]
            values[j] = view[member] if member >= 0 and sound[member] else 0.0
            if member >= 0 and not sound[member]:
                _unseat(joint, j)
                extra = max(extra, excess[c, j])
        own, pull = joint[size, size], 0.0
        for j in range(size):
            pull += joint[size, j] * values[j]
            opinions[c, 2, j] = -joint[size, j] / own
        opinions[c, 0, size], opinions[c, 1, size] = -pull / own, 1 / own + extra
        for j in range(size):
            share, theirs = joint[size, j] / joint[j, j], 0.0
            for b in range(size):
                theirs += joint[j, b] * values[b]
            variance = 1 / (own - share * joint[size, j])
            opinions[c, 0, j] = (share * theirs - pull) * variance
            opinions[c, 1, j] = variance + max(extra, excess[c, j])


@kernel
def _unseat(joint: Array, j: int) -> None:
    """The precision of the rest, once member j is unknown."""
    for a in range(len(joint)):
        if a != j:
            share = joint[a, j] / joint[j, j]
            for b in range(len(joint)):
                if b != j:
                    joint[a, b] -= share * joint[j, b]
    for a in range(len(joint)):
        if a != j:
            joint[a, j] = joint[j, a] = 0.0
