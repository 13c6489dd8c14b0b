"""Short upsets in a history that was given as healthy. They show only under a detector that has learned it."""

import numpy as np
from scipy.ndimage import binary_dilation, binary_propagation

from offnormal.core.run import Array, spans
from offnormal.method.learn.health import Health
from offnormal.method.learn.readings import BRIEF
from offnormal.method.limits import sizes_of, trace

STRANGE = 4.0  # times the peak that most of the history shows: well beyond the limit that a clean history would give
MOST_UPSETS = 4  # more are the plant's own behaviour
NEAR = 10  # rows: upsets that are closer are one, and a chart with a longer memory would blur their ends
MOST = 0.2  # of the rows: if more look bad, the history is varied and not faulty


def bad_stretches(health: Health, lasting: float) -> Array:
    """Rows far beyond the rest of their mode, unless they last, recur, start a run or pass between modes."""
    held_out, places = health.learned.held_out, health.learned.rows
    ratios, rows = _strangeness(health), places.max() + 1
    bad, modes = np.zeros(rows, bool), np.zeros(rows, int)
    for mode in range(held_out.mode.max() + 1):  # mode 0 first, so that each other then has the word on its own rows
        own = held_out.mode == mode
        rare = [len(spans(binary_dilation(one > STRANGE, iterations=NEAR))) < MOST_UPSETS for one in ratios[own].T]
        ratio = ratios[own][:, rare].max(axis=1, initial=0.0)
        bad[places[own]], modes[places[own]] = binary_propagation(ratio > STRANGE, mask=ratio > STRANGE / 2), mode
    bad, fresh = binary_dilation(bad, iterations=BRIEF), np.append(True, held_out.restart[1:rows])
    fresh[np.flatnonzero(np.diff(health.learned.fold[:rows])) + 1] = False
    for start, stop in spans(bad):
        before, after = (modes[side][modes[side] > 0] for side in (slice(start), slice(stop, None)))
        passage = len(before) and len(after) and before[-1] != after[0]
        bad[start:stop] = stop - start < lasting and not passage and not fresh[start : start + BRIEF + 1].any()
    return bad & (bad.mean() <= MOST and len(spans(bad)) <= MOST_UPSETS)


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
