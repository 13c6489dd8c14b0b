"""A bounded sample of a history of any length."""

from collections import Counter

import numpy as np

from offnormal.core.errors import InputError
from offnormal.core.run import HEALTHY, LEFT_OUT, Array

HEALTHY_CELLS, FAULT_CELLS = 6_000_000, 500_000  # rows times channels kept of a label, at most
HEALTHY_BLOCK, FAULT_BLOCK = 4096, 256  # rows: whole blocks are kept, so that dynamics survive
MOST_CLASSES = 100
Piece = tuple[int, Array, Array, Array]  # the run, times, values, and rows since the unit last stood still


class Sample:
    """Blocks of each label. When a label outgrows its room, the block that is most like another one goes.

    So three days on another product are kept from a year, where evenly spaced blocks would miss them.
    """

    def __init__(self, channels: int) -> None:
        self.channels = channels
        self.seen: Counter[str] = Counter()
        self.blocks: dict[str, dict[int, list[Piece]]] = {}
        self._looks: dict[tuple[str, int], Array] = {}

    def add(self, run: int, time: Array, values: Array, running: Array, labels: Array | None) -> None:
        names = {HEALTHY} if labels is None else set(labels.tolist()) - {LEFT_OUT}
        if len(names | set(self.seen)) > MOST_CLASSES + 1:
            raise InputError(f"The labels name more than {MOST_CLASSES} faults. Check that the right column is meant.")
        for name in sorted(names):
            cells, size = (HEALTHY_CELLS, HEALTHY_BLOCK) if name == HEALTHY else (FAULT_CELLS, FAULT_BLOCK)
            rows = np.arange(len(time)) if labels is None else np.flatnonzero(labels == name)
            numbers, kept = (self.seen[name] + np.arange(len(rows))) // size, self.blocks.setdefault(name, {})
            self.seen[name] += len(rows)
            for number in np.unique(numbers).tolist():
                if number not in kept and len(kept) >= np.clip(cells // self.channels // size, 8, 48):
                    self._thin(name)
                at = rows[numbers == number]
                kept.setdefault(number, []).append((run, time[at], values[at], running[at]))

    def rows(self, labels: tuple[str, ...]) -> list[Array]:
        """The run, time, values, rows since a stop and label of every kept row, in order."""
        parts = [
            (np.full(len(piece[0]), run), *piece, np.full(len(piece[0]), label))
            for label, name in enumerate(labels)
            for block in self.blocks[name].values()
            for run, *piece in block
        ]
        columns = [np.concatenate(column) for column in zip(*parts, strict=True)]
        order = np.lexsort((columns[1], columns[0]))
        return [column[order] for column in columns]

    def _thin(self, name: str) -> None:
        kept = self.blocks[name]
        for number, pieces in kept.items():
            if (name, number) not in self._looks:
                known = np.ma.masked_invalid(np.concatenate([piece[2] for piece in pieces]))
                self._looks[name, number] = np.array([known.mean(axis=0).filled(0.0), known.std(axis=0).filled(0.0)])
        numbers, looks = list(kept), np.array([self._looks[name, number] for number in kept])
        looks = (looks / (np.median(looks[:, 1], axis=0) + looks[:, 0].std(axis=0) + 1e-30)).reshape(len(kept), -1)
        apart = np.abs(looks[:, None] - looks).max(axis=2) + np.diag(np.full(len(kept), np.inf))
        dropped = numbers[min(np.unravel_index(apart.argmin(), apart.shape))]
        del kept[dropped], self._looks[name, dropped]
