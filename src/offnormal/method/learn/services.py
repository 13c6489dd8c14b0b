"""Steps in the history: those that a logged service left, and those that nobody explained.

The load moves most channels by more than such a step does. So the history is cut into blocks of time, the relations
between the channels are learned *within* the blocks, and a step is sought in the residuals *between* them.
"""

from itertools import combinations, pairwise
from typing import NamedTuple

import numpy as np

from offnormal.core.run import Array
from offnormal.method.learn.history import History
from offnormal.method.predict.drivers import RIDGE

BLOCKS = 32  # so a step is seen if each of its sides, of three blocks or more, lasts a tenth of the history
BLOCK_ROWS = 30  # at least, and three for each channel: fewer show no relation
SURE, TOLD = 12.0, 3.0  # a step's size over the scatter of the blocks: where it is sought, and where a log tells of it
SMALLEST = 0.3  # standard deviations: a smaller step widens no limit by much


class Step(NamedTuple):
    rows: slice  # those that stand at another level than the rest
    sizes: Array  # (channels,) how much higher they stand, in the channels' units; 0 where they do not


class Blocks(NamedTuple):
    """Rows in units of each channel's usual spread within a block."""

    rows: Array
    scale: Array
    levels: Array  # (blocks, channels) their medians
    precision: Array  # of the channels within a block


def levelled(history: History, values: Array, healthy: Array) -> tuple[Array, list[str]]:
    """With the rows before each logged service at the level that it left; and a note for each."""
    places, values, notes = np.flatnonzero(healthy), values.copy(), []
    for row, stop in pairwise([*np.unique(np.searchsorted(places, history.services)).tolist(), len(places)]):
        if 0 < row < len(places) and (sizes := _step_at(values[places[:stop]], row)).any():
            values[: places[row]] += sizes
            when, moved = history.moment(places[row]), spoken(history, sizes)
            notes.append(f"The service before {when} moved {moved}. The new level is the normal one.")
    return values, notes


def spoken(history: History, sizes: Array) -> str:
    steps = zip(history.schema.channels, sizes, strict=True)
    return ", ".join(f"{name!r} by {size:+.3g}" for name, size in steps if size)


def find_step(values: Array) -> Step | None:
    """The stretch whose residuals stand most clearly at a level of their own. It does not begin with the first row."""
    if not (blocks := _in_blocks(values, np.linspace(0, len(values), BLOCKS + 1).astype(int))):
        return None
    places = np.arange(BLOCKS)
    sides = [(first <= places) & (places < last) for first, last in combinations(range(1, BLOCKS + 1), 2)]
    inside = max((side for side in sides if 3 <= side.sum() <= BLOCKS - 3), key=lambda side: _clarity(blocks, side))
    if _clarity(blocks, inside) < SURE or not (sizes := _sizes(blocks, inside)).any():
        return None
    middle = (blocks.levels[inside].mean(axis=0) + blocks.levels[~inside].mean(axis=0)) / 2
    towards = np.cumsum([0, *np.sign((blocks.rows - middle) @ blocks.precision @ sizes)])  # it climbs inside
    stop = int((towards - np.minimum.accumulate(towards)).argmax())
    return Step(slice(int(towards[: stop + 1].argmin()), len(values) if inside[-1] else stop), sizes * blocks.scale)


def _step_at(values: Array, row: int) -> Array:
    """(channels,) in their units."""
    edges = np.linspace(0, len(values), BLOCKS + 1).astype(int)
    edges[np.abs(edges[1:-1] - row).argmin() + 1] = row
    blocks, after = _in_blocks(values, edges), edges[:-1] >= row
    if not blocks or _clarity(blocks, after) < TOLD:
        return np.zeros(values.shape[1])
    return _sizes(blocks, after) * blocks.scale


def _in_blocks(values: Array, edges: Array) -> Blocks | None:
    """Medians over the blocks, so that neither the block with the step nor a change of unit bends the relations."""
    if len(values) < BLOCKS * max(BLOCK_ROWS, 3 * values.shape[1]):
        return None
    known = np.ma.masked_invalid(values)
    spreads = np.ma.array([block.std(axis=0) for block in np.split(known, edges[1:-1])])
    scale = np.ma.median(spreads, axis=0).filled(0.0)
    rows = ((known - np.ma.median(known, axis=0)) / scale).filled(0.0)  # 0 too for a channel that mostly rests
    blocks = np.split(rows, edges[1:-1])
    with np.errstate(all="ignore"):
        within = np.median([np.nan_to_num(np.atleast_2d(np.corrcoef(block.T))) for block in blocks], axis=0)
    np.fill_diagonal(within, 1.0)
    variances, axes = np.linalg.eigh(within)
    precision = axes / (np.abs(variances) + RIDGE) @ axes.T
    return Blocks(rows, scale, np.array([np.median(block, axis=0) for block in blocks]), precision)


def _clarity(blocks: Blocks, inside: Array) -> float:
    """The largest step of a residual, over its mean absolute deviation on the less steady side."""
    residuals = blocks.levels @ blocks.precision / blocks.precision.diagonal()
    sides = residuals[inside], residuals[~inside]
    scatter = np.max([np.abs(side - side.mean(axis=0)).mean(axis=0) for side in sides], axis=0)
    return float((np.abs(sides[0].mean(axis=0) - sides[1].mean(axis=0)) / (scatter + SMALLEST / SURE)).max())


def _sizes(blocks: Blocks, inside: Array) -> Array:
    """The steps of the fewest channels that explain the change, by reconstruction (Alcala and Qin, 2009)."""
    change, precision = blocks.levels[inside].mean(axis=0) - blocks.levels[~inside].mean(axis=0), blocks.precision
    chosen, sizes = list[int](), np.zeros(len(change))
    while len(chosen) < len(change):
        left = precision @ (change - sizes)
        if np.abs(left / precision.diagonal()).max() < SMALLEST:
            break
        chosen.append(int((left**2 / precision.diagonal()).argmax()))
        sizes[chosen] = np.linalg.solve(precision[np.ix_(chosen, chosen)], (precision @ change)[chosen])
    return np.where(np.abs(sizes) > SMALLEST, sizes, 0.0)
