"""Sampling periods, and rows at a slower one."""

from collections.abc import Iterable, Iterator
from dataclasses import replace

import numpy as np

from offnormal.core.run import Array, Run
from offnormal.reader import limits
from offnormal.reader.resample import SAME


def usual_step(time: Array) -> float:
    """The sampling period of these times, or NaN where there is only one."""
    steps = np.abs(np.diff(time))
    return middle_step(steps[steps > 0])


def middle_step(steps: Array) -> float:
    """The median, without the noise of floating point."""
    if not len(steps):
        return np.nan
    middle = float(np.partition(steps, (len(steps) - 1) // 2)[(len(steps) - 1) // 2])
    return float(f"{middle:.9g}") if middle < 1e-4 else round(middle, 6)


def commonest(periods: Iterable[tuple[float, int]]) -> float:
    """The median of periods, each with its number of rows."""
    known = np.array(sorted(pair for pair in periods if pair[0] > 0)).reshape(-1, 2)
    return float(known[np.searchsorted(known[:, 1].cumsum(), known[:, 1].sum() / 2), 0]) if len(known) else np.nan


def chunk_rows(width: int) -> int:
    return max(limits.BLOCK // 8 // max(width, 8), 1)


def thinned(chunks: Iterable[Run], period: float) -> Iterator[Run]:
    """Runs at `period`. Of faster rows, the one nearest to each period stays, counted from the run's first."""
    name, origin, last = None, 0.0, -1.0
    for chunk in chunks:
        if chunk.period * SAME <= period and len(chunk):
            if chunk.name != name:
                name, origin, last = chunk.name, chunk.time[0], -1.0
            slots = (chunk.time - origin + chunk.period / 2) // period
            chunk, last = chunk[np.diff(slots, prepend=last) > 0], slots[-1]
        yield replace(chunk, period=period)
