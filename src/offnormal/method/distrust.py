"""What a healthy history holds that is not health: stray readings, and short bad stretches."""

import numpy as np
from scipy.ndimage import binary_dilation, binary_propagation

from offnormal.core.run import Array, spans
from offnormal.method.calibrate import BLOCKS
from offnormal.method.health import HeldOut
from offnormal.method.measure import FLAT_LINE, STATISTICS

APART = 3.0  # times the range of a channel's bulk: the clear space beyond which a lone reading is a stray
BRIEF = 3  # rows
STRANGE = 4.0  # times the peak that most of the history shows
RECURS = 4  # stretches, for a behaviour to be the plant's own
MOST = 0.2  # of the rows


def strays(values: Array) -> Array:
    """Readings with clear space between them and the rest of their channel, while the other channels are as usual."""
    ranked, counts = np.sort(values, axis=0), (~np.isnan(values)).sum(axis=0)
    apart, varies = np.zeros(values.shape, bool), np.zeros(values.shape[1], bool)
    for j in np.flatnonzero(counts >= 20):
        column, tail = ranked[: counts[j], j], counts[j] // 20
        varies[j] = len(np.unique(column[tail : -1 - tail : 1 + tail // 50])) > 2  # a flag's rare state is no stray
        zero = (column[:-1] == 0) & (np.arange(len(column) - 1) < tail)  # what a lost signal reads needs less
        wide = np.flatnonzero(np.diff(column) > np.where(zero, 0.1, 1.0) * APART * (column[-1 - tail] - column[tail]))
        low, high = column[wide[wide < tail]], column[wide[wide >= len(column) - 1 - tail]]
        apart[:, j] = (values[:, j] <= low.max(initial=-np.inf)) | (values[:, j] > high.min(initial=np.inf))
    lone = apart & varies & (apart.sum(axis=1, keepdims=True) == 1)
    for j in np.flatnonzero(lone.any(axis=0)):
        for start, stop in spans(lone[:, j]):  # one that lasts and moves is the process
            lone[start:stop, j] = stop - start <= BRIEF or np.ptp(values[start:stop, j]) == 0
    return lone


def bad_stretches(held_out: list[HeldOut], rows: int, lasting: float) -> Array:
    """Rows far beyond the rest of their mode, unless they last, recur, start a run or pass between modes."""
    bad, floors = (
        np.zeros(rows, bool),
        np.array([min(max(one.floor / 3, 0.3), 2.0) for one in STATISTICS[:FLAT_LINE]])[:, None],
    )
    modes = np.zeros(rows, int)
    for number, mode in enumerate(
        held_out
    ):  # the whole history first, so that each mode then has the word on its own rows
        charts = mode.charts[:, :FLAT_LINE]
        peaks = [np.fmax.reduce(block, initial=0.0) for block in np.array_split(charts, 2 * BLOCKS)]
        ratios = np.fmax.reduce(charts / np.maximum(np.quantile(peaks, 0.7, axis=0), floors), axis=1, initial=0.0)
        rare = [len(spans(binary_dilation(ratio > STRANGE, iterations=10))) < RECURS for ratio in ratios.T]
        ratio = ratios[:, rare].max(axis=1, initial=0.0)
        bad[mode.rows] = binary_propagation(ratio > STRANGE, mask=ratio > STRANGE / 2)
        modes[mode.rows] = number
    bad, fresh = binary_dilation(bad, iterations=3), held_out[0].fresh
    for start, stop in spans(bad):
        before, after = (modes[side][modes[side] > 0] for side in (slice(start), slice(stop, None)))
        passage = len(before) and len(after) and before[-1] != after[0]
        bad[start:stop] = stop - start < lasting and not passage and not fresh[start : start + 4].any()
    return bad & (bad.mean() <= MOST and len(spans(bad)) <= RECURS)
