"""One autoregressive model a class: how likely is each row, and which suspect readings does the class account for?

A sensor that looks failed may be how a known fault shows. So each class weighs a suspect reading twice: as its own,
and as a failed sensor's, which could be anything. It keeps the likelier, if it did as much to that channel in training.
Once a fault is established, a channel that turns suspect as that class does is its own, and is weighed no more.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from offnormal.core.run import Array
from offnormal.method.episode import lengthen, start
from offnormal.method.findings import DISAGREES, ERRATIC
from offnormal.method.kernel import kernel
from offnormal.method.linear import BLOCKS, fill_gaps, gap_covariances, list_gaps, relate, remember, restart

FREEDOM = 8.0  # of Student's t: an outlier costs a class much, but not everything
FAILED = -4.0  # log density of a failed sensor's reading: spread over tens of healthy standard deviations
FAR = 4.0  # standard deviations that one residual adds to a misfit, at most
LEAD_SPAN = 6.0  # rows of memory in which class leads
ESTABLISHED = 30  # rows for which faults must have led: the jump of a failing sensor is forgotten by then


class Fits(NamedTuple):
    """Consecutive rows against each class. Class 0 is healthy."""

    likelihood: Array  # (rows, classes) logarithms
    misfit: Array  # (rows, classes) how far the episode's residuals are from the class's own, in the worst channel
    excused: Array  # (rows, channels) suspects that the leading class accounts for


@dataclass(frozen=True)
class Likelihoods:
    """For each class, each channel given the channels before it and the recent past."""

    weights: Array  # (classes, channels, BLOCKS * channels)
    offsets: Array  # (classes, channels)
    sizes: Array  # (classes, channels) the mean absolute residual
    heights: Array  # (classes,) the log likelihood of a row without residuals
    news: Array  # (channels,) the share of rows with a new value: a held value is not evidence twice
    shows: Array  # (classes, channels) the worst suspicion that the class can account for

    def start(self) -> dict[str, Array]:
        """An asset's state before its first row."""
        classes, count = self.offsets.shape
        return {
            "views": np.zeros((classes, BLOCKS * count), np.float32),
            "moments": np.zeros((classes, 3, count), np.float32),
            "lead": np.zeros(classes),
            "leading": start(),
            "owned": np.zeros(count, np.int8),  # the worst suspicion put down to a fault
        }

    def advance(self, state: dict[str, Array], scaled: Array, suspect: Array, fresh: Array) -> Fits:
        """Weigh rows. NaN is missing; `suspect` holds the suspicions of `findings`."""
        model = (self.weights, self.offsets, self.sizes, self.heights, self.news, self.shows)
        memory = (state["views"], state["moments"], state["lead"], state["leading"], state["owned"])
        return Fits(*_advance(*model, *memory, scaled, suspect, fresh))


@kernel
def _advance(
    weights: Array,
    offsets: Array,
    sizes: Array,
    heights: Array,
    news: Array,
    shows: Array,
    views: Array,
    moments: Array,
    lead: Array,
    episode: Array,
    owned: Array,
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
    for t in range(rows):
        best = 0 if fresh[t] else int(lead.argmax())
        age, rate = lengthen(episode, best)
        for j in range(count):
            if fresh[t] or not 0 < suspect[t, j] <= owned[j]:
                accounted = 0 < suspect[t, j] <= shows[best, j] and moments[best, 2, j] > 0.5
                # Erratic too, as the step back at the fault's end looks like a spike.
                owned[j] = max(suspect[t, j], ERRATIC) if accounted and episode[3] > ESTABLISHED else 0
            hidden[j] = (suspect[t, j] > 0 and not owned[j]) or np.isnan(scaled[t, j])
        size, changed = list_gaps(hidden, gaps, size)
        if changed:
            covariances = gap_covariances(weights, gaps[:size])
        for k in range(classes):
            view, mean, extent, kept = views[k], moments[k, 0], moments[k, 1], moments[k, 2]
            for j in range(count):
                if fresh[t]:
                    restart(view, j, 0.0 if hidden[j] else scaled[t, j])
                    kept[j] = lead[k] = 0.0
                if not hidden[j]:
                    view[now + j], kept[j] = scaled[t, j], 1.0
            relate(weights[k], offsets[k], view, residuals)
            total = heights[k]
            if size:
                fill_gaps(weights[k], gaps[:size], covariances[k], view, residuals)
            for a in range(size):
                j, variance = gaps[a], covariances[k, a, a]
                cost = 0.5 * news[j] * np.log(variance)  # the gap is integrated out
                if not np.isnan(scaled[t, j]):
                    own = -(FREEDOM + 1) / 2 * np.log1p((scaled[t, j] - view[now + j]) ** 2 / variance / FREEDOM)
                    keeps = shows[k, j] >= suspect[t, j] and news[j] * own > cost + FAILED
                    cost = news[j] * own if keeps else cost + FAILED
                    kept[j] += (keeps - kept[j]) / LEAD_SPAN
                    if shows[k, j] >= suspect[t, j] and (kept[j] > 0.5 or suspect[t, j] == DISAGREES):
                        view[now + j] = scaled[t, j]
                total += cost
            remember(view)
            likelihood[t, k], misfit[t, k] = total - _surprise(residuals, news), 0.0
            if age == 1:  # the rows before a fault say nothing against its class
                mean[:] = extent[:] = 0.0
            if age:
                misfit[t, k] = _misfit(mean, extent, residuals, sizes[k], news, hidden, rate)
        top = likelihood[t].max()
        for k in range(classes):
            lead[k] += (max(likelihood[t, k] - top, -20.0) - lead[k]) / LEAD_SPAN
        best = int(lead.argmax())
        for j in range(count):
            excused[t, j] = owned[j] > 0 or (0 < suspect[t, j] <= shows[best, j] and moments[best, 2, j] > 0.5)
    return likelihood, misfit, excused


@kernel
def _surprise(residuals: Array, news: Array) -> float:
    """Less the log density of Student's t. Logarithms are dear, so those of full weight are taken of a product."""
    total, product = 0.0, 1.0
    for j in range(len(residuals)):
        factor = 1 + residuals[j] ** 2 / FREEDOM
        if news[j] < 1 or product > 1e200:
            total += news[j] * np.log(np.float32(factor))
        else:
            product *= factor
    return (FREEDOM + 1) / 2 * (total + np.log(product))


@kernel
def _misfit(
    mean: Array, extent: Array, residuals: Array, sizes: Array, news: Array, hidden: Array, rate: float
) -> float:
    """Follow each residual's mean and its size beside the usual one. Returns the worst channel's distance."""
    worst = 0.0
    for j in range(len(residuals)):
        seen = 0.0 if hidden[j] else min(max(residuals[j], -FAR), FAR)
        mean[j] += rate * (seen - mean[j])
        extent[j] += rate * ((0.0 if hidden[j] else (abs(seen) + 0.1) / (sizes[j] + 0.1) - 1) - extent[j])
        worst = max(worst, news[j] * (mean[j] ** 2 + 2 * extent[j] ** 2 / (1.05 + extent[j])))
    return worst
