"""Linear relations between channels, row by row, with gaps filled. Shared by the baseline and the class models.

A *view* of a row is four blocks of one value a channel: the last row, the one before, a slow mean, and this row.
A *relation* is `weights @ view - offsets`: one residual a channel, in standard deviations.
Plain loops give a row the same bits in any chunk, which a matrix product does not.
"""

import numpy as np

from offnormal.core.run import Array
from offnormal.method.kernel import kernel, summing_kernel

BLOCKS = 4
SLOW = 5.0  # rows of memory in the slow mean


@kernel
def restart(view: Array, channel: int, value: float) -> None:
    """Give a channel a past in which it always read `value`."""
    count = len(view) // BLOCKS
    for block in range(BLOCKS):
        view[block * count + channel] = value


@kernel
def remember(view: Array) -> None:
    """Move the view's own row into its past."""
    count = len(view) // BLOCKS
    for j in range(count):
        now = view[3 * count + j]
        view[count + j] = view[j]
        view[j] = now
        view[2 * count + j] += (now - view[2 * count + j]) / SLOW


@kernel
def views(rows: Array, fresh: Array) -> Array:
    """The view of each of `rows`, which have no gaps: (rows, BLOCKS * channels)."""
    count = rows.shape[1]
    out = np.empty((len(rows), BLOCKS * count), np.float32)
    view = np.zeros(BLOCKS * count, np.float32)
    for t in range(len(rows)):
        for j in range(count):
            if fresh[t]:
                restart(view, j, rows[t, j])
            view[3 * count + j] = rows[t, j]
        for i in range(len(view)):
            out[t, i] = view[i]
        remember(view)
    return out


@summing_kernel
def relate(weights: Array, offsets: Array, view: Array, residuals: Array) -> None:
    """Write a relation's residuals."""
    for i in range(weights.shape[0]):
        total = np.float32(0)
        for j in range(weights.shape[1]):
            total += weights[i, j] * view[j]
        residuals[i] = total - offsets[i]


@kernel
def list_gaps(hidden: Array, gaps: Array, before: int) -> tuple[int, bool]:
    """Write the hidden channels over the `before` that `gaps` held. Returns their count, and whether they changed."""
    count, changed = 0, False
    for j in range(len(hidden)):
        if hidden[j]:
            changed |= count >= before or gaps[count] != j
            gaps[count] = j
            count += 1
    return count, changed or count != before


@kernel
def gap_covariances(weights: Array, gaps: Array) -> Array:
    """For each relation, the covariance of least-squares estimates of this row's `gaps`: (relations, gaps, gaps)."""
    relations, count, width = weights.shape
    size, now = len(gaps), width - count
    out = np.zeros((relations, size, size))
    for k in range(relations):
        normal = out[k]
        for i in range(count):
            for a in range(size):
                for b in range(size):
                    normal[a, b] += np.float64(weights[k, i, now + gaps[a]]) * weights[k, i, now + gaps[b]]
        for a in range(size):
            normal[a, a] += 1e-4  # a channel that nothing pins down stays where it was put
        for p in range(size):  # Gauss-Jordan in place: a positive definite matrix needs no pivoting
            pivot, normal[p, p] = normal[p, p], 1.0
            for b in range(size):
                normal[p, b] /= pivot
            for a in range(size):
                if a != p:
                    factor, normal[a, p] = normal[a, p], 0.0
                    for b in range(size):
                        normal[a, b] -= factor * normal[p, b]
    return out


@kernel
def fill_gaps(weights: Array, gaps: Array, covariance: Array, view: Array, residuals: Array) -> None:
    """Move this row's `gaps` in `view` to where the residuals are smallest, and the residuals with them."""
    count, width = weights.shape
    now = width - count
    pull = np.zeros(len(gaps))
    for i in range(count):
        for a in range(len(gaps)):
            pull[a] += weights[i, now + gaps[a]] * residuals[i]
    for a in range(len(gaps)):
        step = 0.0
        for b in range(len(gaps)):
            step -= covariance[a, b] * pull[b]
        view[now + gaps[a]] += step
        for i in range(count):
            residuals[i] += weights[i, now + gaps[a]] * step


@kernel
def smooth(rows: Array, fresh: Array, memory: Array, span: float) -> Array:
    """Exponential means of `rows` over `span` rows, from zero at a fresh row. `memory` carries them on."""
    out = np.empty(rows.shape, np.float32)
    for t in range(len(rows)):
        for j in range(rows.shape[1]):
            last = 0.0 if fresh[t] else memory[j]
            memory[j] = last + (rows[t, j] - last) / span
            out[t, j] = memory[j]
    return out
