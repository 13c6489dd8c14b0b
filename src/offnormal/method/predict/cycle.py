"""A cycle that the plant repeats by the clock: which phase of it is this row in?

The phase is the state of a cyclic hidden Markov model, followed by the forward Viterbi recursion, so it may slip.
"""

from typing import NamedTuple

import numpy as np

from offnormal.core.run import Array
from offnormal.method.kernel import kernel, step

SHORTEST, LONGEST, FEWEST = 6, 1000, 10  # rows of a cycle; cycles in the history
REGULAR = 0.6  # the autocorrelation of a channel's steps, one cycle apart
GUIDES = 6  # channels that tell the phase


class Cycle(NamedTuple):
    """A plant without a cycle has one phase, and no guides."""

    guides: Array  # channels
    profile: Array  # (guides, phases) their scaled readings
    width: float  # a guide is this far from its profile, in standard deviations, before that counts in full
    slip: float  # the cost of staying in a phase, or of skipping one

    @classmethod
    def none(cls) -> "Cycle":
        return cls(np.zeros(0, np.int64), np.zeros((0, 1)), 0.3, 3.0)

    def start(self) -> Array:
        """The cost of the best path into each phase, and room for the next."""
        return np.zeros((2, self.profile.shape[1]))


def learn_cycle(scaled: Array, fresh: Array) -> tuple[Cycle, Array]:
    """The cycle, if steps recur at a fixed lag, and the phase of each row."""
    cycle, phase = Cycle.none(), np.zeros(len(scaled), np.int64)
    steps = np.nan_to_num(np.diff(scaled[: 20 * LONGEST], axis=0)) * ~fresh[1 : 20 * LONGEST, None]
    power = np.abs(np.fft.rfft(steps, 2 * len(steps), axis=0)) ** 2
    products = np.fft.irfft(power, axis=0)[: min(len(steps) // FEWEST, LONGEST) + 1]
    alike = products / np.maximum(products[0], 1e-12)
    peaks = np.minimum(alike, alike - np.minimum.accumulate(alike))  # a slow channel is alike at every short lag
    strength = np.sort(peaks, axis=1)[
        :, -min(2, scaled.shape[1])
    ]  # one channel alone may be a historian's stored points
    if strength[SHORTEST:].max(initial=0) < REGULAR or strength[:SHORTEST].max() > REGULAR:
        return cycle, phase
    period = int(np.argmax(strength > 0.9 * strength.max()))
    period += int(strength[period : period + period // 4].argmax())
    guides = np.argsort(-peaks[period], kind="stable")[: min(GUIDES, (peaks[period] > REGULAR).sum())]
    seen, starts = np.ascontiguousarray(scaled[:, guides]), np.flatnonzero(fresh)
    first = starts[np.diff(starts, append=len(fresh)).argmax()]
    profile = np.nan_to_num(np.resize(seen[first : first + period], (period, len(guides))))
    for _ in range(3):
        cycle = cycle._replace(guides=np.arange(len(guides)), profile=profile.T.copy())
        _follow_all(cycle, cycle.start(), seen, np.isnan(seen), fresh, phase)
        profile = by_phase(seen, phase, period, profile)
    if np.sort(np.nanvar(seen - profile[phase], axis=0))[:2].max() > 1 - REGULAR:  # it must explain their levels too
        return Cycle.none(), 0 * phase
    return cycle._replace(guides=guides), phase


def by_phase(values: Array, phase: Array, phases: int, otherwise: Array) -> Array:
    """The mean of each column in each phase that has any value: (phases, columns)."""
    sums, counts = (
        np.column_stack([np.bincount(phase, column, phases) for column in one.T])
        for one in (np.nan_to_num(values), ~np.isnan(values))
    )
    return np.where(counts > 0, sums / np.maximum(counts, 1), otherwise)


@step
def follow_cycle(cycle: Cycle, costs: Array, scaled: Array, hidden: Array, fresh: bool) -> int:
    """The likeliest phase of the next row."""
    phases, best = costs.shape[1], 0
    for p in range(phases):
        slipped = min(costs[0, p], costs[0, (p - 2) % phases]) + cycle.slip
        costs[1, p] = 0.0 if fresh else min(costs[0, p - 1], slipped)
    for g in range(len(cycle.guides)):
        if not hidden[cycle.guides[g]]:
            for p in range(phases):
                miss = (scaled[cycle.guides[g]] - cycle.profile[g, p]) ** 2
                costs[1, p] += miss / (miss + cycle.width**2)
    for p in range(phases):
        best = p if costs[1, p] < costs[1, best] else best
    for p in range(phases):
        costs[0, p] = costs[1, p] - costs[1, best]
    return best


@kernel
def _follow_all(cycle: Cycle, costs: Array, scaled: Array, hidden: Array, fresh: Array, phase: Array) -> None:
    for t in range(len(scaled)):
        phase[t] = follow_cycle(cycle, costs, scaled[t], hidden[t], fresh[t])
