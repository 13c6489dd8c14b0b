"""Operating modes: groups of healthy rows with clear space between them.

Mode 0 is the whole history. It judges the rows that are in no other mode, or have only just come into one.
"""

from typing import NamedTuple

import numpy as np

from offnormal.core.run import Array, spans
from offnormal.method.kernel import kernel, record_of, step
from offnormal.method.predict.cycle import by_phase

MOST = 12
CLEAR = 0.1  # of a channel's range: the space between two modes, which two channels must show
DEFINING = 0.2  # a channel defines a mode if it varies less than this there, in standard deviations of the history
OUTSIDE = 0.5  # and a row has left the mode when several of those are this far off
BRIEF = 6.0  # paces: a mode seen for no longer than this may vary as much as the whole history


class Modes(NamedTuple):
    """In standard deviations of the whole history."""

    centre: Array  # (modes, phases, channels)
    scale: Array  # (modes, channels)
    reach: Array  # (modes, channels) infinite but for the channels that define the mode
    quorum: Array  # (modes,) of those, for a row to have left it
    pooled: Array  # (channels,) the usual spread within a mode
    settle: float  # rows

    def start(self) -> "Whereabouts":
        return Whereabouts(np.zeros(len(self.scale)), np.zeros(2, np.int64))

    def only(self, mode: int) -> "Modes":
        """That mode as the whole history."""
        return record_of(Modes, *(array[mode : mode + 1] for array in self[:4]), self.pooled, self.settle)


class Whereabouts(NamedTuple):
    distance: Array  # (modes,) lately
    nearest: Array  # (2,) that mode, and the rows until it has settled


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
    share = min(least / 2 / len(rows), 0.25)
    return np.quantile(rows, [share, 1 - share], axis=0)


def _split(rows: Array, least: int, whole: Array) -> Array | None:
    if len(rows) < 2 * least:
        return None
    low, high = _ends(rows, least)
    widest, split = CLEAR, None
    for j in np.flatnonzero(high > low):
        counts, edges = np.histogram(rows[:, j], 32, (low[j], high[j]))
        peaks = np.minimum(np.maximum.accumulate(counts), np.maximum.accumulate(counts[::-1])[::-1])
        start, stop = max(spans(counts < 0.05 * peaks), key=lambda gap: gap[1] - gap[0], default=(0, 0))
        upper = rows[:, j] > (edges[start] + edges[stop]) / 2
        if (stop - start) / 32 > CLEAR * 0.9 and least <= upper.sum() <= len(rows) - least:
            a, b = (
                np.quantile(rows[side][:: 1 + side.sum() // 2000], [0.05, 0.95], axis=0) for side in (upper, ~upper)
            )
            gaps = np.sort(np.maximum(a[0] - b[1], b[0] - a[1]) / np.where(whole > 0, whole, np.inf))
            if len(gaps) > 1 and gaps[-2] > widest:
                widest, split = gaps[-2], upper
    return split


def learn_modes(scaled: Array, fresh: Array, phase: Array, groups: list[Array], pace: float) -> tuple[Modes, Array]:
    """The groups in which the plant settles for long enough, and the mode in which each row is judged."""
    phases, everything = phase.max() + 1, np.arange(len(scaled))
    whole = by_phase(scaled, phase, phases, np.zeros(1))
    mode, groups = np.zeros(len(scaled), np.int64), groups if len(groups) > 1 else []
    for again in range(MOST + 2):
        members = [everything, *groups]
        centre = np.array([by_phase(scaled[rows], phase[rows], phases, whole) for rows in members])
        spread = np.array([_spread(scaled[rows] - one[phase[rows]]) for rows, one in zip(members, centre, strict=True)])
        brief = np.array(
            [[(BRIEF * max(pace, phases) / len(rows)) ** 2 * (rows is not everything)] for rows in members]
        )
        widest = np.maximum(spread, spread[0] if phases > 1 else 1.0)
        scale = np.where(spread > 1e-6, np.minimum(np.hypot(spread, brief), widest), 1.0)
        reach = np.where(spread < DEFINING, OUTSIDE + 2 * spread, np.inf)
        quorum = np.maximum((spread < DEFINING).sum(axis=1) / 4, 2)
        pooled = np.sqrt(np.mean(spread[-max(len(groups), 1) :] ** 2, axis=0)) + 0.02
        modes = Modes(centre, scale, reach, quorum, pooled, float(pace))
        _locate_all(modes, modes.start(), scaled, np.isnan(scaled), phase, fresh, mode)
        settled = [
            rows for k in range(len(groups)) if len(rows := np.flatnonzero(mode == k + 1)) >= 3 * max(pace, phases)
        ]
        if not groups or (again and len(settled) == len(groups)):
            break
        groups = settled
    return modes, mode


def _spread(deviations: Array) -> Array:
    return np.sqrt(np.nansum(deviations**2, axis=0) / np.maximum((~np.isnan(deviations)).sum(axis=0), 1))


@step
def locate(modes: Modes, state: Whereabouts, scaled: Array, hidden: Array, phase: int, fresh: bool) -> int:
    """The mode in which to judge the next row. Distances grow as a root, so that one wild channel picks no mode."""
    nearest, rate = 0, 1.0 if fresh else min(2 / modes.centre.shape[1], 1.0)
    for k in range(1, len(modes.scale)):
        distance = 0.0
        for j in range(len(scaled)):
            distance += 0.0 if hidden[j] else np.sqrt(abs(scaled[j] - modes.centre[k, phase, j]) / modes.pooled[j])
        state.distance[k] += rate * (distance - state.distance[k])
        nearest = k if nearest == 0 or state.distance[k] < state.distance[nearest] else nearest
    if nearest == 0:
        return 0
    outside = 0
    for j in range(len(scaled)):
        outside += not hidden[j] and abs(scaled[j] - modes.centre[nearest, phase, j]) > modes.reach[nearest, j]
    if outside >= modes.quorum[nearest] or (nearest != state.nearest[0] and not fresh):
        state.nearest[1] = modes.settle
    else:
        state.nearest[1] = 0 if fresh else max(state.nearest[1] - 1, 0)
    state.nearest[0] = nearest
    return 0 if state.nearest[1] else nearest


@kernel
def _locate_all(
    modes: Modes, state: Whereabouts, scaled: Array, hidden: Array, phase: Array, fresh: Array, mode: Array
) -> None:
    for t in range(len(scaled)):
        mode[t] = locate(modes, state, scaled[t], hidden[t], phase[t], fresh[t])
