"""Each channel given the others: the conditional mean of one Gaussian for each mode.

Every channel brings the same *terms*: its reading and, where held-out rows gain by them, running means (for relations
that lag) and a hyperbola (for those that curve). A channel is predicted without any of its own terms, so a fault that
lasts stays in its residual. Hidden channels are integrated out exactly.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from offnormal.core.run import Array
from offnormal.method.kernel import clip, kernel, subroutine
from offnormal.method.parts import part

CURVE = 0.0  # in `Gaussian.spans`
FARTHEST = 1e4  # standard deviations of a term: beyond it, a weight that is zero but for rounding would count
LEAST_PIVOT = 1e-3  # of the precision, which single precision may have left short of positive


class Estimate(NamedTuple):
    """Consecutive rows, in standard deviations of their mode."""

    expected: Array  # (rows, channels)
    lost: Array  # (rows, channels) the variance that the hidden channels add to it
    terms: Array  # (rows, terms * channels) with a hidden channel's made from its estimate


@part("gaussian")
@dataclass(frozen=True)
class Gaussian:
    """The first axis of each array but `spans` is the mode. Terms lie one after another, the readings first."""

    spans: Array  # (terms,) the rows of each running mean: 1 for the reading, or CURVE
    mean: Array  # (modes, terms * channels)
    precision: Array  # (modes, terms * channels, terms * channels) float32
    trust: Array  # (modes, channels) the share of the prediction that held-out rows bear out
    variance: Array  # (modes, channels) the Gaussian's, with nothing hidden
    spread: Array  # (modes, channels) of held-out residuals
    extent: Array  # (modes, 2, channels) the lowest and highest deviation seen

    @cached_property
    def _growth(self) -> Array:
        """(modes, channels) what a rise in the Gaussian's variance does to that of held-out residuals."""
        return self.trust**2 * (self.spread**2 / self.variance).clip(1, 4)

    def start(self) -> Array:
        """Each channel's last terms."""
        return np.full((len(self.spans), self.trust.shape[1]), np.nan)

    def step(self, last: Array, deviation: Array, hidden: Array, mode: Array, restart: Array) -> Estimate:
        arrays = (self.spans, self.mean, self.precision, self.trust, self.variance, self._growth, self.extent)
        return Estimate(*_estimate(*arrays, last, deviation, hidden, mode, restart))

    def weights(self, mode: int) -> Array:
        """(channels, terms, channels) how far the first one's residual moves with each term of another."""
        channels, precision = self.trust.shape[1], self.precision[mode].astype(float)
        first, own = own_inverses(precision, channels)
        weights = np.einsum("jt,jtd->jd", first, precision[own]).reshape(channels, -1, channels)
        return np.asarray(weights * self.trust[mode][:, None, None])

    def influence(self, mode: int) -> Array:
        """(channels, channels) how far each one's residual moves when the column's channel is offset by 1."""
        moved: Array = self.weights(mode)[:, self.spans != CURVE].sum(axis=1)
        np.fill_diagonal(moved, 1.0)
        return moved


def from_covariance(spans: Array, mean: Array, covariance: Array, extent: Array) -> Gaussian:
    """One mode, which trusts its Gaussian in full."""
    precision = np.linalg.inv(covariance)
    variance = own_inverses(precision, extent.shape[1])[0][:, 0]
    arrays = (mean, precision.astype(np.float32), np.ones(len(variance)), variance, np.sqrt(variance), extent)
    return Gaussian(spans, *(np.ascontiguousarray(array[None]) for array in arrays))


def stacked(modes: list[Gaussian]) -> Gaussian:
    """Single modes as one."""
    names = ("mean", "precision", "trust", "variance", "spread", "extent")
    return Gaussian(modes[0].spans, *(np.concatenate([getattr(one, name) for one in modes]) for name in names))


def own_inverses(precision: Array, channels: int) -> tuple[Array, Array]:
    """The first row of the inverse of each channel's own block, and the places of that block."""
    own = np.arange(len(precision)).reshape(-1, channels).T
    return np.linalg.inv(precision[own[:, :, None], own[:, None, :]].astype(float))[:, 0], own


@subroutine
def _term(span: float, last: float, value: float, width: float) -> float:
    """A running mean forgets a reading that was wilder than the history is wide, as soon as that is over."""
    if span == CURVE:
        return np.sqrt(1 + value * value)
    if np.isnan(last) or (abs(value - last) > width and abs(last) > max(abs(value), width)):
        return value
    return last + (value - last) / span


@kernel
def terms_of(spans: Array, extent: Array, deviation: Array, restart: Array) -> Array:
    """(rows, terms * channels) of one mode's rows, none of which is missing."""
    rows, channels = deviation.shape
    terms = np.empty((rows, len(spans) * channels), np.float32)
    for t in range(rows):
        for k in range(len(spans)):
            for j in range(channels):
                last = np.nan if t == 0 or restart[t] else terms[t - 1, k * channels + j]
                terms[t, k * channels + j] = _term(spans[k], last, deviation[t, j], extent[1, j] - extent[0, j])
    return terms


@subroutine
def _eliminated(precision: Array, hidden: Array) -> tuple[Array, Array, Array]:
    """The hidden terms' places, their columns of a Cholesky factor that begins with them, and its top's inverse."""
    size, channels, count = len(precision), len(hidden), 0
    places = np.empty(size, np.int64)
    for place in range(size):
        places[count] = place
        count += hidden[place % channels]
    columns, inverse = np.empty((count, size)), np.zeros((count, count))
    for a in range(count):
        for i in range(size):
            columns[a, i] = precision[places[a], i]
        inverse[a, a] = 1.0
        for b in range(a):
            share = columns[b, places[a]]
            for i in range(size):
                columns[a, i] -= share * columns[b, i]
            for i in range(b + 1):
                inverse[a, i] -= share * inverse[b, i]
        factor = 1 / np.sqrt(max(columns[a, places[a]], LEAST_PIVOT))
        for i in range(size):
            columns[a, i] *= factor
        for i in range(a + 1):
            inverse[a, i] *= factor
    return places[:count], columns, inverse


@subroutine
def _own_weights(precision: Array, columns: Array, channels: int) -> Array:
    """(terms, channels) the first row of the inverse of each channel's own block, once the hidden ones are gone.

    It is found by Gauss-Jordan elimination, for all channels at once.
    """
    terms = len(precision) // channels
    blocks = np.zeros((terms, terms + 1, channels))
    for k in range(terms):
        for p in range(terms):
            for j in range(channels):
                blocks[k, p, j] = precision[k * channels + j, p * channels + j]
            for column in columns:
                for j in range(channels):
                    blocks[k, p, j] -= column[k * channels + j] * column[p * channels + j]
    for j in range(channels):
        blocks[0, terms, j] = 1.0
    for pivot in range(terms):
        for k in range(terms):
            for p in range(pivot + 1, terms + 1):
                if k != pivot:
                    for j in range(channels):
                        ratio = blocks[k, pivot, j] / max(blocks[pivot, pivot, j], LEAST_PIVOT)
                        blocks[k, p, j] -= ratio * blocks[pivot, p, j]
    weights = np.empty((terms, channels))
    for k in range(terms):
        for j in range(channels):
            weights[k, j] = blocks[k, terms, j] / max(blocks[k, k, j], LEAST_PIVOT)
    return weights


@subroutine
def _multiply(matrix: Array, vector: Array, product: Array) -> None:
    """`vector @ matrix`, summed in the same order in any chunk, which BLAS does not promise. Four lines go at once."""
    size = len(vector)
    for o in range(size):
        product[o] = 0.0
    for i in range(0, size - 3, 4):
        a, b, c, d = vector[i], vector[i + 1], vector[i + 2], vector[i + 3]
        for o in range(size):
            product[o] += a * matrix[i, o] + b * matrix[i + 1, o] + c * matrix[i + 2, o] + d * matrix[i + 3, o]
    for i in range(size - size % 4, size):
        for o in range(size):
            product[o] += vector[i] * matrix[i, o]


@kernel
def _estimate(
    spans: Array,
    mean: Array,
    precision: Array,
    trust: Array,
    variance: Array,
    growth: Array,
    extent: Array,
    last: Array,
    deviation: Array,
    hidden: Array,
    mode: Array,
    restart: Array,
) -> tuple[Array, Array, Array]:
    (rows, channels), size = deviation.shape, mean.shape[1]
    expected, lost = np.empty((rows, channels), np.float32), np.empty((rows, channels), np.float32)
    terms, centred = np.empty((rows, size), np.float32), np.empty(size, np.float32)
    product, pull = np.empty(size, np.float32), np.empty(size)  # the precision times the terms; less the hidden ones
    guess, uncertain = np.empty(channels), np.empty(channels)  # the conditional mean and variance
    for t in range(rows):
        m = mode[t]
        same = t > 0 and m == mode[t - 1]
        for j in range(channels):
            same &= hidden[t, j] == hidden[t - 1, j]
        if not same:
            places, columns, inverse = _eliminated(precision[m], hidden[t])
            weights, solved = _own_weights(precision[m], columns, channels), np.empty(len(places))

        low, high, means, anew = extent[m, 0], extent[m, 1], mean[m], restart[t]
        for k in range(len(spans)):
            span, own = spans[k], slice(k * channels, (k + 1) * channels)
            own_terms, own_means, own_centred = terms[t, own], means[own], centred[own]
            for j in range(channels):
                before, value, centre = last[k, j], clip(deviation[t, j], -FARTHEST, FARTHEST), own_means[j]
                own_terms[j] = term = _term(span, np.nan if anew else before, value, high[j] - low[j])
                own_centred[j] = 0.0 if hidden[t, j] else term - centre
        _multiply(precision[m], centred, product)
        for i in range(size):
            pull[i] = product[i]
        for a in range(len(places)):
            solved[a] = pull[places[a]] * inverse[a, a]
            for i in range(size):
                pull[i] -= solved[a] * columns[a, i]

        for j in range(channels):
            guess[j], uncertain[j] = centred[j], weights[0, j]
        for k in range(len(spans)):
            for j in range(channels):
                guess[j] -= weights[k, j] * pull[k * channels + j]
        for a in range(len(places) // len(spans)):  # the hidden readings, which come first
            guess[places[a]] = uncertain[places[a]] = 0.0
            for b in range(a, len(places)):
                guess[places[a]] -= inverse[b, a] * solved[b]
                uncertain[places[a]] += inverse[b, a] ** 2
        for j in range(channels):
            expected[t, j] = means[j] + trust[m, j] * guess[j]
            lost[t, j] = growth[m, j] * max(uncertain[j] - variance[m, j], 0.0) if len(places) else 0.0

        for place in places:  # a hidden channel's running means follow its estimate, so that it comes back clean
            k, j = divmod(place, channels)
            terms[t, place] = _term(spans[k], np.nan if anew else last[k, j], expected[t, j], high[j] - low[j])
        for k in range(len(spans)):
            for j in range(channels):
                last[k, j] = terms[t, k * channels + j]
    return expected, lost, terms
