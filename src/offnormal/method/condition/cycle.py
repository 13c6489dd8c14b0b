"""A cycle that the plant repeats by the clock: which phase of it is this row in?

The phase is the state of a cyclic hidden Markov model, followed by the forward Viterbi recursion, so it may slip.
"""

from dataclasses import dataclass, replace

import numpy as np

from offnormal.core.run import Array
from offnormal.method.kernel import kernel
from offnormal.method.parts import part

SHORTEST, LONGEST, FEWEST = 6, 1000, 10  # rows of a cycle; cycles in the history
REGULAR = 0.6  # the autocorrelation of a channel's steps, one cycle apart
GUIDES = 6  # channels that tell the phase


@part("cycle")
@dataclass(frozen=True)
class Cycle:
    """A plant without a cycle has one phase, and no guides."""

    guides: Array  # channels
    profile: Array  # (guides, phases) their scaled readings
    width: float = 0.3  # a guide is this far from its profile, in standard deviations, before that counts in full
    slip: float = 3.0  # the cost of staying in a phase, or of skipping one

    @classmethod
    def none(cls) -> "Cycle":
        return cls(np.zeros(0, np.int64), np.zeros((0, 1)))

    @property
    def phases(self) -> int:
        return int(self.profile.shape[1])

    def start(self) -> Array:
        """The cost of the best path into each phase."""
        return np.zeros(self.phases)

    def run(self, scaled: Array, fresh: Array) -> Array:
        """A whole run, from a new start."""
        return self.step(self.start(), scaled, fresh, np.zeros(len(scaled)))

    def step(self, costs: Array, scaled: Array, fresh: Array, missed: Array) -> Array:
        """The likeliest phase of each row. It goes on through the rows `missed`, if they are less than a cycle."""
        if self.phases == 1:
            return np.zeros(len(scaled), np.int64)
        return _follow(self.guides, self.profile, self.width, self.slip, costs, scaled, fresh, missed)


def learn_cycle(scaled: Array, fresh: Array) -> Cycle:
    """The cycle, if steps recur at a fixed lag."""
    rows = slice(2 * FEWEST * LONGEST)
    steps = np.nan_to_num(np.diff(scaled[rows], axis=0)) * ~fresh[rows][1:, None]
    power = np.abs(np.fft.rfft(steps, 2 * len(steps), axis=0)) ** 2
    products = np.fft.irfft(power, axis=0)[: min(len(steps) // FEWEST, LONGEST) + 1]
    alike = products / np.where(products[0] > 0, products[0], 1.0)
    peaks = np.minimum(alike, alike - np.minimum.accumulate(alike))  # a slow channel is alike at every short lag
    strength = np.sort(peaks, axis=1)[:, -2:][:, 0]  # of two channels: one may be a historian's stored points
    if strength[SHORTEST:].max(initial=0) < REGULAR or strength[:SHORTEST].max() > REGULAR:
        return Cycle.none()
    period = int(np.argmax(strength > 0.9 * strength.max()))  # the first lag that is as good, and not a multiple
    period += int(strength[period : period + max(period // 4, 1)].argmax())
    guides = np.argsort(-peaks[period], kind="stable")[: min(GUIDES, (peaks[period] > REGULAR).sum())]
    seen, starts = scaled[:, guides], np.flatnonzero(fresh)
    first = starts[np.diff(starts, append=len(fresh)).argmax()]  # of the longest run
    profile = np.nan_to_num(np.resize(seen[first : first + period], (period, len(guides))))
    cycle = Cycle(guides, profile.T.copy())
    for _ in range(3):
        phase = cycle.run(scaled, fresh)
        profile = by_phase(seen, phase, period, profile)
        cycle = replace(cycle, profile=profile.T.copy())
    unexplained = np.sort(np.nanvar(seen - profile[phase], axis=0))[:2].max()
    return cycle if unexplained <= 1 - REGULAR else Cycle.none()  # it must explain their levels too


def by_phase(values: Array, phase: Array, phases: int, otherwise: Array) -> Array:
    """The mean of each column in each phase that has any value: (phases, columns)."""
    sums, counts = (
        np.column_stack([np.bincount(phase, column, phases) for column in one.T])
        for one in (np.nan_to_num(values), ~np.isnan(values))
    )
    return np.where(counts > 0, sums / np.maximum(counts, 1), otherwise)


@kernel
def _follow(
    guides: Array, profile: Array, width: float, slip: float, costs: Array, scaled: Array, fresh: Array, missed: Array
) -> Array:
    phase, phases, onward = np.empty(len(scaled), np.int64), len(costs), np.empty(len(costs))
    for t in range(len(scaled)):
        bridged = 0 < missed[t] < phases
        passed, unknown = int(missed[t]) if bridged else 0, fresh[t] and not bridged
        for p in range(phases):
            was = p - passed if p >= passed else p - passed + phases
            slipped = min(costs[was], costs[was - 2]) + slip
            onward[p] = 0.0 if unknown else min(costs[was - 1], slipped)
        for g in range(len(guides)):
            if not np.isnan(scaled[t, guides[g]]):
                for p in range(phases):
                    miss = (scaled[t, guides[g]] - profile[g, p]) ** 2
                    onward[p] += miss / (miss + width**2)
        phase[t] = onward.argmin()
        for p in range(phases):
            costs[p] = onward[p] - onward[phase[t]]
    return phase
