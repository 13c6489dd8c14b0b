"""Channels that a model must not learn from: running totals, and copies of the label."""

import re
from collections import Counter
from collections.abc import Iterable

import numpy as np

from offnormal.core.run import HEALTHY, LEFT_OUT, Array, Run
from offnormal.reader.names import gist

_NAME = re.compile(r"\b(tot(al\w*)?|count(er)?|cnt|cum\w*|starts|hours|hrs|run ?time|energy|[kmg]? ?wh|fqi?\d*)\b")
_RISES, _RISES_IF_NAMED = 500, 2  # without a fall, which the noise of a measurement would bring
_RESET = 0.1  # a fall to this share of the reading, or less
_RISES_A_RESET = 10
_FEW = 30  # a channel with more values than this is a measurement
_ENOUGH = 100_000  # rows


def totals(chunks: Iterable[Run]) -> list[str]:
    """The channels that rise in healthy running, and fall only when they are reset. They soon outgrow any history."""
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


def copies_of_label(chunks: Iterable[Run]) -> tuple[list[str], list[str]]:
    """The channels that copy the label, and those that tell healthy rows from faulty ones almost as well."""
    tallies: dict[str, Counter[tuple[str, float]]] | None = None
    for chunk in chunks:
        tallies = {name: Counter() for name in chunk.channels} if tallies is None else tallies
        for j, name in enumerate(chunk.channels):
            if name in tallies and len(np.unique(chunk.values[:500, j])) > _FEW:
                del tallies[name]
        for label in set() if chunk.labels is None or not tallies else set(chunk.labels.tolist()) - {LEFT_OUT}:
            rows = chunk.values[chunk.labels == label]
            for name, tally in tallies.items():
                column = rows[:, chunk.channels.index(name)]
                values, counts = np.unique(column[~np.isnan(column)], return_counts=True)
                tally.update({(label, value): n for value, n in zip(values.tolist(), counts.tolist(), strict=True)})
        tallies = {name: tally for name, tally in tallies.items() if len({value for _, value in tally}) <= _FEW}
        if not tallies:
            break
    copies, telling = [], []
    for name, tally in (tallies or {}).items():
        healthy, faulty = Counter[float](), Counter[float]()
        for (label, value), count in tally.items():
            (healthy if label == HEALTHY else faulty)[value] += count
        if min(healthy.total(), faulty.total()) >= 20:
            overlap = sum(
                min(count / healthy.total(), faulty[value] / faulty.total()) for value, count in healthy.items()
            )
            if not overlap and len(tally) == len({label for label, _ in tally}):
                copies.append(name)
            elif overlap < 0.05:
                telling.append(name)
    return copies, telling
