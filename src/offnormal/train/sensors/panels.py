"""Choosing who predicts whom, and finding on held-out rows how well."""

import numpy as np

from offnormal.core.run import Array
from offnormal.method.sensors.panel import Panels

SEATS = 4  # on each of two benches, so that a channel is still backed when its best predictors fail
RIDGE = 0.005  # the variance by which any member may be wrong: it spreads the weight over several
RELATED = 0.4  # correlation


def moments(view: Array) -> tuple[Array, Array]:
    """The sums of products of a view's columns, and the rows in each sum."""
    present, filled = np.isfinite(view).astype(np.float32), np.nan_to_num(view)
    return filled.T @ filled, (present.T @ present).astype(float)


def covariance(products: Array, counts: Array) -> Array:
    """About the healthy mean. Pairwise sums need not be a covariance where rows are missing, so it is made one."""
    roots, axes = np.linalg.eigh(products / np.maximum(counts, 1))
    return (axes * np.maximum(roots, 0)) @ axes.T


def learn_panels(view: Array, folds: list[slice], judged: Array, most: float) -> tuple[Panels, list[Panels]]:
    """Panels from all rows, and the same members' from all but each fold.

    A channel keeps its members only if they leave less than `most` of its variance in the held-out folds.
    """
    parts = np.array([moments(view[fold]) for fold in folds])
    whole, held_out = covariance(*parts.sum(axis=0)), [covariance(*part) for part in parts]
    rests = [covariance(*(parts.sum(axis=0) - part)) for part in parts]
    members = _choose(whole, len(view))

    def unexplained(chosen: list[Array]) -> Array:
        return np.mean([_errors(*trio) for trio in zip(chosen, rests, held_out, strict=True)], axis=0)

    # Chosen afresh in each fold here, or the best of many channels would seem to predict by chance.
    backed = judged & (unexplained([_choose(rest, len(view)) for rest in rests])[:, -1] < most * np.diag(whole))
    members[~backed] = -1
    excess = np.maximum(unexplained([members] * len(folds)) - _errors(members, whole, whole), 0)
    first, *others = (Panels(members, _precision(members, joint), excess) for joint in (whole, *rests))
    return first, others


def relatives(*views: Array) -> Array:
    """(channels, some) the channels most correlated with each, in any of the views; -1 is none."""
    joints = np.array([covariance(*moments(view)) for view in views])
    spreads = np.sqrt(np.einsum("vcc->vc", joints)) + 1e-9
    correlation = np.abs(joints / spreads[:, None] / spreads[:, :, None]).max(axis=0)
    np.fill_diagonal(correlation, 0)
    order = np.argsort(-correlation, axis=1, kind="stable")[:, : 2 * SEATS]
    return np.where(np.take_along_axis(correlation, order, axis=1) > RELATED, order, -1)


def _choose(joint: Array, rows: int) -> Array:
    """Greedy forward selection, twice, the second time without the first's choices."""
    count = len(joint)
    members = np.full((count, min(2 * SEATS, max(count - 1, 1))), -1)
    noisy = joint + RIDGE * np.eye(count)
    for channel in range(count):
        taken = [channel]
        for _ in range(2):
            shared, own, left = joint[channel].copy(), np.diag(noisy).copy(), joint[channel, channel]
            factors = np.zeros((0, count))  # a growing Cholesky factor of the bench
            while len(factors) < SEATS and len(taken) < count:
                gain = shared**2 / np.maximum(own, RIDGE)
                gain[taken] = -1
                best = int(gain.argmax())
                if gain[best] <= left * max(0.02, 20 / rows):
                    break
                factor = (noisy[best] - factors[:, best] @ factors) / np.sqrt(own[best])
                shared, own = shared - factor * shared[best] / np.sqrt(own[best]), own - factor**2
                factors, left = np.vstack([factors, factor]), left - gain[best]
                taken.append(best)
        members[channel, : len(taken) - 1] = taken[1:]
    return members


def _gather(members: Array, joint: Array) -> Array:
    """(channels, size + 1, size + 1) each panel's block of `joint`, with zeros for empty seats."""
    seats = np.column_stack([members, np.arange(len(members))])
    return np.pad(joint, (0, 1))[seats[:, :, None], seats[:, None, :]]


def _precision(members: Array, joint: Array) -> Array:
    ridge = np.diag([RIDGE] * members.shape[1] + [1e-6])
    return np.linalg.inv(_gather(members, joint) + ridge)


def _errors(members: Array, learned: Array, tested: Array) -> Array:
    """(channels, size + 1) the mean square of reading less estimate, without each member and then with all."""
    precision = _precision(members, learned)
    shares = precision[:, -1] / np.einsum("caa->ca", precision)
    shares[:, -1] = 0
    contrasts = precision[:, -1:] - shares[:, :, None] * precision
    contrasts /= contrasts[:, :, -1:]
    return np.einsum("cja,cab,cjb->cj", contrasts, _gather(members, tested), contrasts)
