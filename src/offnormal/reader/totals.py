"""Running totals. They leave their history behind for good, so a model that watched one would soon raise an alarm."""

import re
from collections.abc import Iterable

import numpy as np

from offnormal.core.run import HEALTHY, Array, Run
from offnormal.reader.names import gist

_NAME = re.compile(r"\b(tot(al\w*)?|count(er)?|cnt|cum\w*|starts|hours|hrs|run ?time|energy|[kmg]? ?wh|fqi?\d*)\b")
_RISES, _RISES_IF_NAMED = 500, 2  # without a fall, which the noise of a measurement would bring
_RESET = 0.1  # a fall to this share of the reading, or less
_RISES_A_RESET = 10
_ENOUGH = 100_000  # rows


def totals(chunks: Iterable[Run]) -> list[str]:
    """The channels that rise in healthy running, and fall only when they are reset."""
    tallies: dict[str, Array] | None = None  # the rises and resets of each channel that may yet be one
    rows = 0
    for chunk in chunks:
        if tallies is None:
            tallies = {name: np.zeros(2, int) for name in chunk.channels if name not in chunk.states}
        healthy = np.full(len(chunk), True) if chunk.labels is None else chunk.labels == HEALTHY
        for name, column in zip(chunk.channels, chunk.values.T, strict=True):
            if name in tallies:
                known = ~np.isnan(column)
                before, after = column[known][:-1], column[known][1:]
                falls = after < before
                tallies[name] += ((after > before) & healthy[known][1:]).sum(), falls.sum()
                if (column < 0).any() or (after[falls] > _RESET * before[falls]).any():
                    del tallies[name]
        if not tallies or (rows := rows + len(chunk)) >= _ENOUGH:
            break
    return [
        name
        for name, (rises, resets) in (tallies or {}).items()
        if rises >= max(_RISES_IF_NAMED if _NAME.search(gist(name)) else _RISES, _RISES_A_RESET * resets)
    ]
