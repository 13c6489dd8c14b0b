"""What a channel should read, given the sound ones among a few others."""

from dataclasses import dataclass

import numpy as np

from offnormal.core.run import Array
from offnormal.method.kernel import kernel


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
        seats = 0
        while seats < size and members[c, seats] >= 0:
            seats += 1
        for a in range(seats):  # the seats that are taken, and then the channel itself
            for b in range(seats):
                joint[a, b] = precision[c, a, b]
            joint[a, seats] = joint[seats, a] = precision[c, size, a]
        joint[seats, seats], extra = precision[c, size, size], excess[c, size]
        for j in range(seats):
            values[j] = view[members[c, j]] if sound[members[c, j]] else 0.0
            if not sound[members[c, j]]:
                _unseat(joint, seats + 1, j)
                extra = max(extra, excess[c, j])
        own, estimate = joint[seats, seats], 0.0
        for j in range(seats):
            opinions[c, 2, j] = -joint[seats, j] / own
            estimate += opinions[c, 2, j] * values[j]
        for j in range(seats, size + 1):
            opinions[c, 0, j], opinions[c, 1, j], opinions[c, 2, j] = estimate, 1 / own + extra, 0.0
        for j in range(seats):
            share, theirs = joint[seats, j] / joint[j, j], 0.0
            for b in range(seats):
                theirs += joint[j, b] * values[b]
            variance = 1 / (own - share * joint[seats, j])
            opinions[c, 0, j] = (share * theirs + estimate * own) * variance
            opinions[c, 1, j] = variance + max(extra, excess[c, j])


@kernel
def _unseat(joint: Array, size: int, j: int) -> None:
    """The precision of the rest, once member j is unknown."""
    for a in range(size):
        if a != j:
            share = joint[a, j] / joint[j, j]
            for b in range(size):
                if b != j:
                    joint[a, b] -= share * joint[j, b]
    for a in range(size):
        if a != j:
            joint[a, j] = joint[j, a] = 0.0
