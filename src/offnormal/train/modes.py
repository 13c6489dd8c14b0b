"""Healthy operating modes: groups of rows with clear space between them, in each of which the unit dwells."""

import numpy as np

from offnormal.core.run import Array

MOST = 8
APART = 6.0  # standard deviations between two modes; the halves of a steady drift are 3.5 apart, and a cycle's 4.1
DWELL = 20  # rows that a visit lasts, on average
FEWEST = 60  # rows
SURE, SMALLEST = 0.2, 0.03  # shares of the history: under the first, a mode seen once is taken for a bad stretch


def find_modes(scaled: Array, inputs: Array) -> Array:
    """The mode of each row, from 0."""
    mode, untried = np.zeros(len(scaled), int), [0]
    while untried and mode.max() + 1 < MOST:
        current = untried.pop(0)
        rows = np.flatnonzero(mode == current)
        upper = _split(scaled[rows], inputs, len(scaled))
        if upper is not None:
            mode[rows[upper]] = mode.max() + 1
            untried += [current, mode.max()]
    return mode


def _split(rows: Array, inputs: Array, history: int) -> Array | None:
    """The rows on one side of the widest gap along a channel or the first principal axis."""
    fewest = max(FEWEST, int(SMALLEST * history))
    if len(rows) <= 2 * fewest:
        return None
    axis = np.linalg.eigh(np.atleast_2d(np.cov(rows.T)))[1][:, -1]
    widest, chosen = APART, None
    for line, commanded in zip([*rows.T, rows @ axis], [*inputs, False], strict=True):
        ordered = np.sort(line.astype(float))
        below = np.arange(1, len(rows))
        sums = np.cumsum(ordered - ordered.mean())[:-1]
        between = sums**2 / (below * (len(rows) - below))  # Otsu's criterion
        cut = between.argmax()
        lower, upper = ordered[: cut + 1], ordered[cut + 1 :]
        apart = (upper.mean() - lower.mean()) / np.sqrt((upper.var() + lower.var()) / 2 + 1e-4)
        side = line > lower[-1]
        smaller = side if len(upper) < len(lower) else ~side
        visits = np.count_nonzero(np.diff(smaller, prepend=False) & smaller)
        credible = commanded or visits > 1 or smaller.sum() >= SURE * history
        if apart > widest and credible and smaller.sum() >= max(fewest, DWELL * visits):
            widest, chosen = apart, side
    return chosen
