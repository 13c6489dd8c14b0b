"""Operating modes: groups of healthy rows with clear space between them.

Mode 0 is the whole history. It judges the rows that are in no other mode, or have only just come into one.
"""

from dataclasses import dataclass

import numpy as np

from offnormal.core.run import Array, spans
from offnormal.method.condition.cycle import by_phase
from offnormal.method.condition.scaling import FINEST
from offnormal.method.kernel import kernel
from offnormal.method.parts import part

MOST = 12
CLEAR = 0.1  # of a channel's range: the space between two modes, which two channels must show
TAIL = 0.05  # a share of the rows that is too small to count, in a gap or at the edge of a group
BINS = 32  # of the histogram in which a gap is sought
DEFINING = 0.2  # a channel defines a mode if it varies less than this there, in standard deviations of the history
OUTSIDE = 0.5  # and a row has left the mode when several of those are this far off
BRIEF = 6.0  # times `settle`: a mode seen for no longer than this may vary as much as the whole history


WHEREABOUTS = np.dtype([("nearest", np.int64), ("unsettled", float)])  # a mode; the rows until it has settled


@part("modes")
@dataclass(frozen=True)
class Modes:
    """In standard deviations of the whole history."""

    centre: Array  # (modes, phases, channels)
    scale: Array  # (modes, channels)
    reach: Array  # (modes, channels) infinite but for the channels that define the mode
    quorum: Array  # (modes,) of those, for a row to have left it; less those that it lacks
    pooled: Array  # (channels,) the usual spread within a mode
    settle: float  # rows

    def start(self) -> tuple[Array, Array]:
        """The recent distance from each mode, and the whereabouts."""
        return np.zeros(len(self.scale)), np.zeros(1, WHEREABOUTS)

    def step(self, memory: tuple[Array, Array], scaled: Array, phase: Array, fresh: Array) -> Array:
        """The mode in which to judge each row."""
        if len(self.scale) == 1:
            return np.zeros(len(scaled), np.int64)
        return _locate(self.centre, self.reach, self.quorum, self.pooled, self.settle, *memory, scaled, phase, fresh)


def find_groups(scaled: Array, least: int) -> list[Array]:
    """The rows of each group, by splitting at gaps for as long as there are any."""
    waiting, groups = [np.arange(len(scaled))], list[Array]()
    whole = np.ptp(_ends(scaled, least), axis=0)
    while waiting:
        rows = waiting.pop(0)
        upper = _split(scaled[rows], least, whole) if len(waiting) + len(groups) + 1 < MOST else None
        if upper is None:
            groups.append(rows)
        else:
            waiting += [rows[upper], rows[~upper]]
    return groups


def _ends(rows: Array, least: int) -> Array:
    share = min(least / 2 / len(rows), 1 / 4)
    return np.quantile(rows, [share, 1 - share], axis=0)


def _split(rows: Array, least: int, whole: Array) -> Array | None:
    """The rows on one side of the clearest gap that two channels show."""
    if len(rows) < 2 * least:
        return None
    low, high = _ends(rows, least)
    widest, split = CLEAR, None
    for j in np.flatnonzero(high > low):
        counts, edges = np.histogram(rows[:, j], BINS, (low[j], high[j]))
        peaks = np.minimum(np.maximum.accumulate(counts), np.maximum.accumulate(counts[::-1])[::-1])
        start, stop = max(spans(counts < TAIL * peaks), key=lambda gap: gap[1] - gap[0], default=(0, 0))
        upper = rows[:, j] > (edges[start] + edges[stop]) / 2
        if stop - start >= int(CLEAR * BINS) and least <= upper.sum() <= len(rows) - least:
            (low_a, high_a), (low_b, high_b) = _bulk(rows[upper]), _bulk(rows[~upper])
            gaps = np.sort(np.maximum(low_a - high_b, low_b - high_a) / np.where(whole > 0, whole, np.inf))
            if len(gaps) > 1 and gaps[-2] > widest:
                widest, split = gaps[-2], upper
    return split


def _bulk(rows: Array) -> Array:
    return np.quantile(rows[:: 1 + len(rows) // 2000], [TAIL, 1 - TAIL], axis=0)


def learn_modes(scaled: Array, fresh: Array, phase: Array, groups: list[Array], settle: float) -> Modes:
    """The groups in which the plant settles for long enough. It has settled in one after `settle` rows."""
    groups, least, refined = groups if len(groups) > 1 else [], 3 * settle, False
    while True:
        modes = _described(scaled, phase, groups, settle)
        mode = modes.step(modes.start(), scaled, phase, fresh)
        settled = [rows for k in range(len(groups)) if len(rows := np.flatnonzero(mode == k + 1)) >= least]
        if not groups or (refined and len(settled) == len(groups)):
            return modes
        groups, refined = settled, True


def _described(scaled: Array, phase: Array, groups: list[Array], settle: float) -> Modes:
    phases, members = phase.max() + 1, [np.arange(len(scaled)), *groups]
    whole = by_phase(scaled, phase, phases, np.zeros(1))
    centre = np.array([by_phase(scaled[rows], phase[rows], phases, whole) for rows in members])
    spread = np.array([_spread(scaled[rows] - one[phase[rows]]) for rows, one in zip(members, centre, strict=True)])
    unseen = np.array([0.0, *((BRIEF * settle / len(rows)) ** 2 for rows in groups)])[:, None]
    widest = np.maximum(spread, spread[0] if phases > 1 else 1.0)
    return Modes(
        centre=centre,
        scale=np.where(spread > FINEST, np.minimum(np.hypot(spread, unseen), widest), 1.0),
        reach=np.where(spread < DEFINING, OUTSIDE + 2 * spread, np.inf),
        quorum=np.maximum((spread < DEFINING).sum(axis=1) / 4, 2),
        pooled=np.sqrt(np.mean(spread[-max(len(groups), 1) :] ** 2, axis=0)) + CLEAR * DEFINING,
        settle=settle,
    )


def _spread(deviations: Array) -> Array:
    return np.sqrt(np.nansum(deviations**2, axis=0) / np.maximum((~np.isnan(deviations)).sum(axis=0), 1))


@kernel
def _locate(
    centre: Array,
    reach: Array,
    quorum: Array,
    pooled: Array,
    settle: float,
    distances: Array,
    whereabouts: Array,
    scaled: Array,
    phase: Array,
    fresh: Array,
) -> Array:
    """Distances grow as a root, so that one wild channel picks no mode."""
    mode, here, (modes, phases, channels) = np.empty(len(scaled), np.int64), whereabouts[0], centre.shape
    for t in range(len(scaled)):
        nearest, rate = 1, 1.0 if fresh[t] else min(2 / phases, 1.0)
        for k in range(1, modes):
            distance = 0.0
            for j in range(channels):
                if not np.isnan(scaled[t, j]):
                    distance += np.sqrt(abs(scaled[t, j] - centre[k, phase[t], j]) / pooled[j])
            distances[k] += rate * (distance - distances[k])
            nearest = k if distances[k] < distances[nearest] else nearest
        outside = unseen = 0
        for j in range(channels):
            outside += abs(scaled[t, j] - centre[nearest, phase[t], j]) > reach[nearest, j]
            unseen += np.isnan(scaled[t, j]) and reach[nearest, j] < np.inf
        if outside >= max(quorum[nearest] - unseen, 1) or nearest != here.nearest or fresh[t]:
            here.unsettled = settle
        else:
            here.unsettled = max(here.unsettled - 1, 0)
        here.nearest = nearest
        mode[t] = 0 if here.unsettled else nearest
    return mode
