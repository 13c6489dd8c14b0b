"""Each channel given the others: the conditional mean of one Gaussian for each mode.

Every channel brings the same *terms*: its reading and, where held-out rows gain by them, running means (for relations
that lag) and a hyperbola (for those that curve). A channel is predicted without any of its own terms, so a fault that
lasts stays in its residual. Hidden channels are integrated out exactly.
"""

from typing import NamedTuple

import numpy as np

from offnormal.core.run import Array
from offnormal.method.arithmetic import multiply
from offnormal.method.kernel import record_of, step
from offnormal.method.row import Row, origin

CURVE = 0.0  # in `Linear.spans`


class Linear(NamedTuple):
    """The first axis of each array but `spans` is the mode. Terms lie one after another, a channel's reading first."""

    spans: Array  # (terms,) the rows of each running mean: 1 for the reading, or CURVE
    mean: Array  # (modes, terms * channels)
    precision: Array  # (modes, terms * channels, terms * channels) float32
    trust: Array  # (modes, channels) the share of the prediction that held-out rows bear out
    variance: Array  # (modes, channels) the Gaussian's, with nothing hidden
    spread: Array  # (modes, channels) of held-out residuals
    extent: Array  # (modes, 2, channels) the lowest and highest deviation seen

    def start(self) -> Array:
        """The running means."""
        return np.zeros((len(self.spans), self.trust.shape[1]))


class Factors(NamedTuple):
    """Room to work in. The part that depends only on the mode and the hidden channels is kept from row to row."""

    key: Array  # (channels + 2,) the hidden channels, the mode and the count of their terms
    places: Array  # of those terms
    columns: Array  # (hidden terms, all terms) of the precision's Cholesky factor, with the hidden terms first
    inverse: Array  # (hidden terms, hidden terms) of its top block
    blocks: Array  # (terms, terms, channels) each channel's own block of what is left, eliminated
    variance: Array  # (channels,)
    terms: Array  # this row's
    pull: Array  # the precision times them
    weights: Array  # of the columns, in `pull`

    @classmethod
    def blank(cls, linear: Linear) -> "Factors":
        (terms, channels), size = (len(linear.spans), linear.trust.shape[1]), linear.mean.shape[1]
        square, lines = np.empty((2, size, size), np.float32), np.empty((3, size), np.float32)
        key, blocks = np.full(channels + 2, -1), np.empty((terms, terms, channels))
        return record_of(cls, key, np.empty(size, np.int64), *square, blocks, np.empty(channels), *lines)


@step
def gather(linear: Linear, means: Array, mode: int, row: Row, terms: Array) -> None:
    """Write the row's terms about their mean, with 0 for hidden channels."""
    count = len(row.deviation)
    for k in range(len(linear.spans)):
        own, mean = terms[k * count :], linear.mean[mode, k * count :]
        for j in range(count):
            term = _term(linear, means, mode, k, j, row.deviation[j], row.restart[j]) - mean[j]
            own[j] = 0.0 if row.hidden[j] else term


@step
def remember(linear: Linear, means: Array, mode: int, row: Row) -> None:
    """Move the running means on. Those of a hidden channel follow its estimate, so that it comes back clean."""
    for k in range(1, len(linear.spans)):
        for j in range(len(row.deviation)):
            value = row.expected[j] if row.hidden[j] else row.deviation[j]
            if row.restart[j] or not row.absent[j] or linear.trust[mode, j] > 0:
                means[k, j] = _term(linear, means, mode, k, j, value, row.restart[j])


@step
def _term(linear: Linear, means: Array, mode: int, k: int, j: int, value: float, restart: bool) -> float:
    if k == 0:
        return value
    if linear.spans[k] == CURVE:
        return np.sqrt(1 + value * value)
    mean = origin(means[k, j], value, linear.extent[mode, 1, j] - linear.extent[mode, 0, j], restart)
    return mean + (value - mean) / linear.spans[k]


@step
def estimate(linear: Linear, means: Array, work: Factors, mode: int, row: Row) -> None:
    """Write `row.expected` and `row.spread`, and in `row.doubt` the variance that the hidden channels add."""
    count, size, pull = len(row.deviation), len(work.terms), work.pull
    _factor(linear, work, mode, row.hidden)
    gather(linear, means, mode, row, work.terms)
    multiply(work.terms[None], linear.precision[mode], pull[None])
    hidden = work.key[-1]
    for a in range(hidden):
        work.weights[a] = weight = pull[work.places[a]] * work.inverse[a, a]
        for b in range(size):
            pull[b] -= weight * work.columns[a, b]
    for p in range(len(linear.spans) - 1, 0, -1):
        for k in range(p):
            earlier, later = pull[k * count :], pull[p * count :]
            for j in range(count):
                earlier[j] -= work.blocks[k, p, j] * later[j]
    for j in range(count):
        row.expected[j] = work.terms[j] - pull[j] * work.variance[j]
    for a in range(0, hidden, len(linear.spans)):
        value = 0.0
        for b in range(a, hidden):
            value -= work.inverse[b, a] * work.weights[b]
        row.expected[work.places[a]] = value
    for j in range(count):
        trust = linear.trust[mode, j]
        row.expected[j] = linear.mean[mode, j] + trust * row.expected[j]
        row.doubt[j] = trust * trust * max(work.variance[j] - 1.01 * linear.variance[mode, j], 0.0)
        row.doubt[j] *= 2 * min(
            max(linear.spread[mode, j] ** 2 / linear.variance[mode, j], 1.0), 4.0
        )  # as held-out rows had it
        row.spread[j] = np.sqrt(linear.spread[mode, j] ** 2 + row.doubt[j])


@step
def _factor(linear: Linear, work: Factors, mode: int, hidden: Array) -> None:
    """Eliminate the hidden channels' terms, and then each channel's own, unless that was done for the last row."""
    count, terms, same = len(hidden), len(linear.spans), work.key[-2] == mode
    for j in range(count):
        same &= work.key[j] == hidden[j]
        work.key[j] = hidden[j]
    if same:
        return
    precision, columns, inverse, blocks, a = linear.precision[mode], work.columns, work.inverse, work.blocks, 0
    for k in range(terms):
        for p in range(k, terms):
            part = precision[k * count :, p * count :]
            for j in range(count):
                blocks[k, p, j] = part[j, j]
    for j in range(count):
        for k in range(terms if hidden[j] else 0):
            place = work.places[a] = k * count + j
            for b in range(len(work.terms)):
                columns[a, b] = precision[place, b]
            for b in range(a + 1):
                inverse[a, b] = b == a
            for c in range(a):
                share = columns[c, place]
                for b in range(len(work.terms)):
                    columns[a, b] -= share * columns[c, b]
                for b in range(c + 1):
                    inverse[a, b] -= share * inverse[c, b]
            root = np.float32(1 / np.sqrt(max(columns[a, place], 1e-3)))
            for b in range(len(work.terms)):
                columns[a, b] *= root
            for b in range(a + 1):
                inverse[a, b] *= root
            a += 1
    for k in range(terms):
        for p in range(k, terms):
            for c in range(a):
                block, left, right = blocks[k, p], columns[c, k * count :], columns[c, p * count :]
                for j in range(count):
                    block[j] -= left[j] * right[j]
    work.key[-2], work.key[-1] = mode, a
    for p in range(terms - 1, 0, -1):
        for k in range(p):
            for j in range(count):
                ratio = blocks[k, p, j] / max(blocks[p, p, j], 1e-3)
                for q in range(k, p):
                    blocks[k, q, j] -= ratio * blocks[q, p, j]
                blocks[k, p, j] = ratio
    for j in range(count):
        work.variance[j] = 1 / max(blocks[0, 0, j], 1e-3)
    for c in range(0, a, terms):
        variance = 0.0
        for b in range(c, a):
            variance += inverse[b, c] ** 2
        work.variance[work.places[c]] = variance
