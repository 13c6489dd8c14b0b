"""A lasting step in the history, as a service leaves. The rows before it are moved to the level that it left."""

from itertools import pairwise
from typing import NamedTuple

import numpy as np

from offnormal.core.run import Array
from offnormal.method.learn.history import History

BLOCKS, LEAST = 32, 3  # of the history; on either side of a step
SURE, TOLD = 8.0, 3.0  # a step's size over the scatter of the blocks about it: to find one; where a log tells of one
SMALLEST = 0.3  # standard deviations
MOST_CHANNELS = 0.5  # of them all; more are another way of running


class Step(NamedTuple):
    row: int  # the first after it
    sizes: Array  # (channels,) in their units


def levelled(history: History, values: Array, healthy: Array) -> tuple[Array, list[str]]:
    """With the rows before each service, and before any other lasting step, at the newest level; and notes on that."""
    places, values, notes = np.flatnonzero(healthy), values.copy(), []
    for row, stop in pairwise([*np.unique(np.searchsorted(places, history.services)).tolist(), None, None, None]):
        if row not in (0, len(places)) and (step := find_step(values[places[:stop]], row)):  # up to the next service
            values[: places[step.row]] += step.sizes
            sizes = zip(history.schema.channels, step.sizes, strict=True)
            moved = ", ".join(f"{name!r} by {size:.3g}" for name, size in sizes if size)
            when = history.period(places[step.row], places[step.row] + 1)
            notes.append(f"{moved} stepped for good at {when.start} in {when.run}. The new level is the normal one.")
    return values, notes


def find_step(values: Array, row: int | None = None) -> Step | None:
    """The clearest one, or that at `row`. It is sought in the residuals, where the load does not hide it."""
    known = np.ma.masked_invalid(values)
    scale = known.std(axis=0).filled(0.0)
    scaled = ((known - known.mean(axis=0)) / np.where(scale > 0, scale, 1.0)).filled(0.0)
    if len(values) < BLOCKS * max(4 * values.shape[1], 30):
        return None
    edges = np.linspace(0, len(values), BLOCKS + 1).astype(int)
    if row is not None:
        edges[np.abs(edges[1:-1] - row).argmin() + 1] = row
    blocks = np.split(scaled, edges[1:-1])
    means = np.array([block.mean(axis=0) for block in blocks])
    within = np.array([np.atleast_2d(np.cov(block.T)) for block in blocks])
    calmest = np.argsort(np.linalg.slogdet(within + 1e-3 * np.eye(len(scale)))[1])[:-1]  # one block holds the step
    precision = np.linalg.inv(within[calmest].mean(axis=0) + 1e-3 * np.eye(len(scale)))
    residuals = means @ precision / precision.diagonal()

    def sides(at: int) -> tuple[slice, slice]:
        return slice(at), slice(at + (row is None), None)

    def clarity(at: int) -> Array:
        before, after = (residuals[side] for side in sides(at))
        scatter = np.sqrt((before.var(axis=0) * len(before) + after.var(axis=0) * len(after)) / BLOCKS)
        return np.abs(after.mean(axis=0) - before.mean(axis=0)) / (scatter + 0.01)

    places = range(LEAST, BLOCKS - LEAST) if row is None else [int(np.flatnonzero(edges == row)[0])]
    at = max(places, key=lambda place: clarity(place).max())
    if clarity(at).max() < (SURE if row is None else TOLD):
        return None
    before, after = (means[side].mean(axis=0) for side in sides(at))
    sizes = _explained(after - before, precision)
    if not sizes.any() or (row is None and np.count_nonzero(sizes) > MOST_CHANNELS * len(sizes)):
        return None
    if row is None:
        near = slice(edges[at - 1], edges[at + 2])
        towards = (scaled[near] - (before + after) / 2) @ precision @ sizes
        row = int(near.start + np.cumsum(towards).argmin() + 1)
    return Step(row, sizes * scale)


def _explained(change: Array, precision: Array) -> Array:
    """The fewest channels whose steps explain a change of the means, by reconstruction."""
    chosen: list[int] = []
    sizes = np.zeros(len(change))
    while True:
        left = precision @ (change - sizes)
        if np.abs(left / precision.diagonal()).max() < SMALLEST / 3:
            return np.where(np.abs(sizes) > SMALLEST, sizes, 0.0)
        chosen.append(int((left**2 / precision.diagonal()).argmax()))
        sizes[chosen] = np.linalg.solve(precision[np.ix_(chosen, chosen)], (precision @ change)[chosen])
