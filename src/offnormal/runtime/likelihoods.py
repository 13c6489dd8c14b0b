"""One autoregressive model a class: how likely is each row, and which suspect readings does the class account for?

A sensor that looks failed may be how a known fault shows. So each class weighs a suspect reading twice: as its own,
and as a failed sensor's, which could be anything. It keeps the likelier, if it made that channel suspect in training.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from offnormal.core.run import Array
from offnormal.runtime.kernel import kernel
from offnormal.runtime.linear import BLOCKS, fill_gaps, gap_covariances, list_gaps, relate, remember, restart

FREEDOM = 8.0  # of Student's t: an outlier costs a class much, but not everything
FAILED = -4.0  # log density of a failed sensor's reading: spread over tens of healthy standard deviations
FAR = 4.0  # standard deviations that one residual adds to a misfit, at most
LEAD_SPAN, MISFIT_SPAN = 6.0, 24.0  # rows of memory


class Fits(NamedTuple):
    """Consecutive rows against each class. Class 0 is healthy."""

    likelihood: Array  # (rows, classes) logarithms
    misfit: Array  # (rows, classes) how far recent residuals are from the class's own, in mean and size
    excused: Array  # (rows, channels) suspects that the leading class accounts for


@dataclass(frozen=True)
class Likelihoods:
    """For each class, each channel given the channels before it and the recent past."""

    weights: Array  # (classes, channels, BLOCKS * channels)
    offsets: Array  # (classes, channels)
    sizes: Array  # (classes, channels) the mean absolute residual
    news: Array  # (channels,) the share of rows with a new value: a held value is not evidence twice
    prior: Array  # (classes,) added to each row's log likelihood
    shows: Array  # (classes, channels) bool: the class makes this sensor look failed

    def start(self) -> dict[str, Array]:
        """An asset's state before its first row."""
        classes, count = self.offsets.shape
        return {
            "views": np.zeros((classes, BLOCKS * count), np.float32),
            "moments": np.zeros((classes, 3, count), np.float32),
            "lead": np.zeros(classes),
        }

    def advance(self, state: dict[str, Array], scaled: Array, suspect: Array, fresh: Array) -> Fits:
        """Weigh rows. NaN is missing."""
        model = (self.weights, self.offsets, self.sizes, self.news, self.prior, self.shows)
        return Fits(*_advance(*model, state["views"], state["moments"], state["lead"], scaled, suspect, fresh))


@kernel
def _advance(
    weights: Array,
    offsets: Array,
    sizes: Array,
    news: Array,
    prior: Array,
    shows: Array,
    views: Array,
    moments: Array,
    lead: Array,
    scaled: Array,
    suspect: Array,
    fresh: Array,
) -> tuple[Array, Array, Array]:
    rows, count = scaled.shape
    classes, now = len(weights), 3 * count
    likelihood, misfit = np.empty((rows, classes)), np.empty((rows, classes))
    excused, hidden = np.zeros((rows, count), np.bool_), np.empty(count, np.bool_)
    residuals, gaps, size = np.empty(count, np.float32), np.empty(count, np.int64), 0
    covariances = np.empty((classes, 0, 0))
    height, all_news = np.zeros(classes), 0.0
    for j in range(count):
        all_news += news[j]
        for k in range(classes):
            height[k] += news[j] * np.log(weights[k, j, now + j])
    for t in range(rows):
        for j in range(count):
            hidden[j] = suspect[t, j] or np.isnan(scaled[t, j])
        size, changed = list_gaps(hidden, gaps, size)
        if changed:
            covariances = gap_covariances(weights, gaps[:size])
        best, healthy = 0, fresh[t] or lead.argmax() == 0
        for k in range(classes):
            view, mean, extent, kept = views[k], moments[k, 0], moments[k, 1], moments[k, 2]
            for j in range(count):
                if fresh[t]:
                    restart(view, j, 0.0 if hidden[j] else scaled[t, j])
                    mean[j] = extent[j] = kept[j] = lead[k] = 0.0
                if not hidden[j]:
                    view[now + j], kept[j] = scaled[t, j], 1.0
            relate(weights[k], offsets[k], view, residuals)
            total = height[k] + prior[k]
            if size:
                fill_gaps(weights[k], gaps[:size], covariances[k], view, residuals)
            for a in range(size):
                j, variance = gaps[a], covariances[k, a, a]
                cost = 0.5 * news[j] * np.log(variance)  # the gap is integrated out
                if not np.isnan(scaled[t, j]):
                    own = -(FREEDOM + 1) / 2 * np.log1p((scaled[t, j] - view[now + j]) ** 2 / variance / FREEDOM)
                    keeps = shows[k, j] and news[j] * own > cost + FAILED
                    cost = news[j] * own if keeps else cost + FAILED
                    kept[j] += (keeps - kept[j]) / LEAD_SPAN
                    if shows[k, j] and kept[j] > 0.5:
                        view[now + j] = scaled[t, j]
                total += cost
            remember(view)
            apart = 0.0
            for j in range(count):
                total -= news[j] * (FREEDOM + 1) / 2 * np.log1p(residuals[j] ** 2 / FREEDOM)
                seen = min(max(residuals[j], -FAR), FAR)
                counts = not (hidden[j] or healthy)  # the rows before a fault say nothing against its class
                mean[j] += (counts * seen - mean[j]) / MISFIT_SPAN
                extent[j] += (counts * ((abs(seen) + 0.1) / (sizes[k, j] + 0.1) - 1) - extent[j]) / MISFIT_SPAN
                apart += news[j] * (mean[j] ** 2 + 2 * extent[j] ** 2 / (1.05 + extent[j]))
            likelihood[t, k], misfit[t, k] = total, apart / all_news
        top = likelihood[t].max()
        for k in range(classes):
            lead[k] += (max(likelihood[t, k] - top, -20.0) - lead[k]) / LEAD_SPAN
            if lead[k] > lead[best]:
                best = k
        for j in range(count):
            excused[t, j] = suspect[t, j] and shows[best, j] and moments[best, 2, j] > 0.5
    return likelihood, misfit, excused
