"""A bounded sample of a history of any length."""

from collections import Counter
from typing import NamedTuple

import numpy as np

from offnormal.core.errors import InputError
from offnormal.core.run import HEALTHY, LEFT_OUT, SERVICED, Array, Run, spans
from offnormal.method.records import joined, rows_of

# Whole blocks of rows are kept, so that dynamics survive. A fault has less room than health, since there may be many.
HEALTHY_BLOCK, FAULT_BLOCK = 4096, 256  # rows
HEALTHY_CELLS, FAULT_CELLS = 6_000_000, 500_000  # rows times channels of one label: they bound the memory of a fit
FEWEST_BLOCKS, MOST_BLOCKS = 8, 48  # of one label: enough to show its variety, and no more than a fit gains by
MOST_CLASSES = 100  # more labels than this are a column of something else


class Rows(NamedTuple):
    run: Array  # an index into the names of the runs
    time: Array
    values: Array
    running: Array  # the rows since the unit last stood still
    label: Array  # an index into the labels


class Reservoir:
    """Blocks of each label. When a label outgrows its room, the block that is most like another one goes.

    So three days on another product are kept from a year, where evenly spaced blocks would miss them.
    """

    def __init__(self, channels: int) -> None:
        self.channels = channels
        self.seen: Counter[str] = Counter()
        self.runs: list[str] = []
        self.lowest = np.full(channels, np.inf)  # each channel's reading, in any row
        self._began: list[float] = []
        self._services: list[tuple[int, float]] = []
        self._blocks: dict[str, dict[int, list[Rows]]] = {}
        self._moments: dict[tuple[str, int], Array] = {}

    def add(self, chunk: Run, values: Array, running: Array, wanted: Array) -> None:
        """The `wanted` rows of a chunk, with these values in place of its own."""
        if self.runs[-1:] != [chunk.name]:
            self.runs.append(chunk.name)
            self._began.append(chunk.time[0] if len(chunk) else np.inf)
        self.lowest = np.fmin(self.lowest, np.fmin.reduce(values, initial=np.inf))
        run, names = len(self.runs) - 1, {HEALTHY}
        if chunk.labels is not None:
            self._services += [(run, chunk.time[stop - 1]) for _, stop in spans(chunk.labels == SERVICED)]
            names = set(chunk.labels[wanted].tolist()) - {LEFT_OUT, SERVICED}
        if len(names | set(self.seen)) > MOST_CLASSES + 1:
            raise InputError(f"The labels name more than {MOST_CLASSES} faults. Check that the right column is meant.")
        rows = Rows(np.full(len(chunk), run), chunk.time, values, running, np.zeros(len(chunk), int))
        for name in sorted(names):
            self._add(name, rows, np.flatnonzero(wanted if chunk.labels is None else wanted & (chunk.labels == name)))

    def in_order(self, labels: tuple[str, ...], by_date: bool) -> tuple[Rows, tuple[str, ...], list[tuple[int, float]]]:
        """The kept rows, the names of their runs, and the run and time of each service.

        Runs go `by_date` where they have dates, so that the newest comes last whatever the files are called.
        """
        order = np.argsort(self._began, kind="stable") if by_date else np.arange(len(self.runs))
        rank = np.argsort(order)
        rows = joined(
            [
                piece._replace(run=rank[piece.run], label=np.full(len(piece.run), label))
                for label, name in enumerate(labels)
                for block in self._blocks[name].values()
                for piece in block
            ]
        )
        services = [(int(rank[run]), time) for run, time in self._services]
        return rows_of(rows, np.lexsort((rows.time, rows.run))), tuple(self.runs[run] for run in order), services

    def _add(self, name: str, rows: Rows, places: Array) -> None:
        cells, size = (HEALTHY_CELLS, HEALTHY_BLOCK) if name == HEALTHY else (FAULT_CELLS, FAULT_BLOCK)
        numbers, kept = (self.seen[name] + np.arange(len(places))) // size, self._blocks.setdefault(name, {})
        self.seen[name] += len(places)
        for number in np.unique(numbers).tolist():
            if number not in kept and len(kept) >= np.clip(cells // self.channels // size, FEWEST_BLOCKS, MOST_BLOCKS):
                self._thin(name)
            kept.setdefault(number, []).append(rows_of(rows, places[numbers == number]))

    def _thin(self, name: str) -> None:
        """Drop the older of the two blocks whose means and spreads are most alike."""
        kept = self._blocks[name]
        for number, pieces in kept.items():
            if (name, number) not in self._moments:
                known = np.ma.masked_invalid(joined(pieces).values)
                self._moments[name, number] = np.ma.array([known.mean(axis=0), known.std(axis=0)]).filled(0.0)
        numbers, moments = list(kept), np.array([self._moments[name, number] for number in kept])
        scale = np.median(moments[:, 1], axis=0) + moments[:, 0].std(axis=0)
        moments = (moments / np.where(scale > 0, scale, 1.0)).reshape(len(kept), -1)
        apart = np.abs(moments[:, None] - moments).max(axis=2) + np.diag(np.full(len(kept), np.inf))
        dropped = numbers[min(np.unravel_index(apart.argmin(), apart.shape))]
        del kept[dropped], self._moments[name, dropped]
