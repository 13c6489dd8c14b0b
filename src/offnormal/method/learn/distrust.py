"""What a healthy history holds that is not health: stray readings, and short bad stretches."""

import numpy as np
from scipy.ndimage import binary_dilation, binary_propagation

from offnormal.core.run import Array, spans
from offnormal.method.learn.health import Health
from offnormal.method.limits import sizes_of, trace

APART = 3.0  # times the range of a channel's bulk: the clear space beyond which a lone reading is a stray
BRIEF, NEAR = 3, 10  # rows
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


def bad_stretches(health: Health, lasting: float) -> Array:
    """Rows far beyond the rest of their mode, unless they last, recur, start a run or pass between modes."""
    held_out, places = health.learned.held_out, health.learned.rows
    ratios, rows = _strangeness(health), places.max() + 1
    bad, modes = np.zeros(rows, bool), np.zeros(rows, int)
    for mode in range(held_out.mode.max() + 1):  # mode 0 first, so that each other then has the word on its own rows
        own = held_out.mode == mode
        rare = [len(spans(binary_dilation(one > STRANGE, iterations=NEAR))) < RECURS for one in ratios[own].T]
        ratio = ratios[own][:, rare].max(axis=1, initial=0.0)
        bad[places[own]], modes[places[own]] = binary_propagation(ratio > STRANGE, mask=ratio > STRANGE / 2), mode
    bad, fresh = binary_dilation(bad, iterations=BRIEF), np.append(True, held_out.restart[1:rows])
    fresh[np.flatnonzero(np.diff(health.learned.fold[:rows])) + 1] = False
    for start, stop in spans(bad):
        before, after = (modes[side][modes[side] > 0] for side in (slice(start), slice(stop, None)))
        passage = len(before) and len(after) and before[-1] != after[0]
        bad[start:stop] = stop - start < lasting and not passage and not fresh[start : start + BRIEF + 1].any()
    return bad & (bad.mean() <= MOST and len(spans(bad)) <= RECURS)


def _strangeness(health: Health) -> Array:
    """(held-out rows, channels) the quick charts over the peak that most blocks of their mode show."""
    held_out, rule = health.learned.held_out, health.detector.rule
    modes, ratios = held_out.mode.max() + 1, np.zeros(held_out.raw.shape, np.float32)
    for chart in health.detector.charts:
        if chart.measure != "rows" and chart.memory <= NEAR:
            sizes = sizes_of(chart, trace(chart, held_out, modes))
            for mode in range(modes):
                own = held_out.mode == mode
                peaks = [block.max(axis=0, initial=0.0) for block in np.array_split(sizes[own], 2 * rule.blocks)]
                usual = np.maximum(np.quantile(peaks, 2 / 3, axis=0), getattr(rule, chart.measure))
                ratios[own] = np.maximum(ratios[own], sizes[own] / usual)
    return ratios * health.detector.isolation.judged
