"""One table, read through once to learn what it holds, and then given out in chunks."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from offnormal.core.run import GAP, HEALTHY, LEFT_OUT, Array, Run
from offnormal.reader import align
from offnormal.reader.census import Census, choose_channels
from offnormal.reader.columns import EMPTY
from offnormal.reader.holding import Holds, fill
from offnormal.reader.labels import Labeller
from offnormal.reader.ordering import arrange
from offnormal.reader.settings import ReadSettings
from offnormal.reader.table import Table
from offnormal.reader.tags import Tags
from offnormal.reader.tracks import Splitter, Track


class Recording:
    """`outline` is a run without rows that has its channels, units, states, clock and period.

    A large wide table that is already in order is read again a block at a time. Any other is put in order first.
    """

    def __init__(self, table: Table, settings: ReadSettings, wanted: Sequence[str], date_order: str | None) -> None:
        self._table, self.place = table, table.place
        self._splitter = splitter = Splitter(table, settings, wanted, date_order)
        self._census = census = Census(splitter)
        self._columns = list(filter(None, splitter.columns.values()))
        self._channels = choose_channels(self._columns, table, wanted)
        self._runs: dict[str, Track | Tags] | None = None
        self._retained, self._paces, clock = True, list[float](), splitter.clock
        if census.streams:
            self._keys, self.rows, self.span = [next(iter(census.sizes))[0]], census.sizes.total(), census.span
            period, widest = align.commonest(census.periods), census.widest
        else:
            runs, zone = self._arrange()
            times, clock = [run.time for run in runs.values()], replace(clock, zone=zone or clock.zone)
            self._keys, self._runs, self.rows = list(runs), runs, sum(map(len, times))
            self.span = min(time[0] for time in times), max(time[-1] for time in times)
            period = align.commonest((_period(run), len(run.time)) for run in runs.values())
            widest = max(np.diff(time).max(initial=0) for time in times)
            self._paces = [run.finest for run in runs.values() if isinstance(run, Tags) and not run.shared]
        if self._paces:
            table.note("The tags do not share their times. Each row has their latest values (settings: period, hold).")
        elif widest > GAP * period:
            table.note("Gaps in time end every window: the rows after one start afresh.")
        names = tuple(column.name for column in self._channels)
        units = {column.name: column.unit for column in self._channels if column.unit}
        states = {column.name: words for column, words in self._channels.items() if words}
        self.outline = Run("", names, np.empty(0), np.empty((0, len(names))), clock, period, None, units, states)
        self.cells, self.notes = census.cells, list(table.notes)
        self.names = [*table.names, *(name for name in splitter.columns if isinstance(name, str))]
        self.names += [column.name for column in self._columns]
        self.labelled = any(column.role == "label" for column in self._columns)
        self.suspects = [column.name for column in self._columns if column.role == "suspect"]

    def pace(self, target: float) -> float:
        """The period of the rows that `chunks` gives when those of `target` are wanted."""
        gridded = self._paces and min(self._paces) <= align.SAME * target
        return self.outline.period if self.outline.period > 0 and not gridded else target

    def run_names(self, name: str) -> list[str]:
        """The names of its runs, if the table's is `name`."""
        return [f"{name}/{key}" for key in self._keys] if len(self._keys) > 1 else [name]

    def retain(self, rows: bool) -> None:
        """Keep its rows in memory, or read them again whenever they are needed."""
        self._retained, self._runs = rows, self._runs if rows else None
        self._table.forget()

    def chunks(self, name: str, holds: Holds, labeller: Labeller, wary: bool) -> Iterator[Run]:
        """Its runs in time order. If `wary`, rows that an unnamed label column marks are left out."""
        runs = {} if self._census.streams else self._runs or self._arrange()[0]
        for key, run in zip(self._keys, self.run_names(name), strict=True):
            outline = replace(self.outline, name=run, period=self.pace(holds.period))
            for rows in self._rows(runs.get(key), outline.period, holds):
                values = np.empty((len(rows), len(self._channels)))
                places = {column: j for j, column in enumerate(rows.columns)}
                for at, (column, words) in enumerate(self._channels.items()):
                    values[:, at] = column.readings(rows.values[places[column]], rows.codes[places[column]], words)
                yield replace(outline, time=np.array(rows.time), values=values, labels=_labels(rows, labeller, wary))
        self.retain(self._retained)

    def _arrange(self) -> tuple[dict[str, Track | Tags], str | None]:
        census, runs = self._census, dict[str, Track | Tags]()
        arranged, zone = arrange(census.take_pieces() or self._splitter.pieces(), census.sizes, self._splitter)
        for key, tracks in arranged.items():
            if census.sparse:
                tracks = [tracks[0].only(j)[codes != EMPTY] for j, codes in enumerate(tracks[0].codes)]
            runs[key] = tracks[0] if census.wide and not census.sparse else Tags(tracks, self.place)
        return runs, zone

    def _rows(self, run: Track | Tags | None, period: float, holds: Holds) -> Iterator[Track]:
        if isinstance(run, Tags):
            return run.rows(period, self._columns, holds)

        def slices() -> Iterator[Track]:
            for whole in self._splitter.pieces() if run is None else [run]:
                step = align.chunk_rows(len(whole.columns))
                yield from (whole[at : at + step] for at in range(0, len(whole), step))

        holed = {j: one for j, one in enumerate(self._columns) if one in self._channels and one.counts[EMPTY]}
        return fill(slices(), holds.of_columns(slices(), holed, period))


def _period(run: Track | Tags) -> float:
    return run.period if isinstance(run, Tags) else align.usual_step(run.time)


def _labels(rows: Track, labeller: Labeller, wary: bool) -> Array | None:
    columns = list(zip(rows.columns, rows.codes, strict=True))
    for column, codes in columns:
        if column.role == "label":
            return labeller.of_column(column, codes)
    marks = [labeller.marks(column, codes) for column, codes in columns if column.role == "suspect" and wary]
    return np.array([HEALTHY, LEFT_OUT], object)[np.any(marks, axis=0).astype(int)] if marks else None
