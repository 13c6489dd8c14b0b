"""A table's rows as tracks: samples that share their times. A wide table is one track, and a tag is another."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from offnormal.core.errors import InputError
from offnormal.core.run import Array, Clock
from offnormal.reader import limits
from offnormal.reader.cells import MISSING
from offnormal.reader.columns import BAD, Column
from offnormal.reader.glance import Glance
from offnormal.reader.layout import find_layout
from offnormal.reader.names import clean, split_unit
from offnormal.reader.quality import Quality
from offnormal.reader.roles import role_of
from offnormal.reader.settings import ReadSettings
from offnormal.reader.table import LINE, Table, texts
from offnormal.reader.times import Timer
from offnormal.reader.zones import zone_showing

_TIME = "time"


@dataclass(frozen=True)
class Track:
    run: str  # what the run column says, or empty
    columns: tuple[Column, ...]
    time: Array  # (samples,)
    values: Array  # (columns, samples) NaN where the cell holds no number
    codes: Array  # (columns, samples) see columns.py

    def __len__(self) -> int:
        return len(self.time)

    def __getitem__(self, rows: slice | Array) -> "Track":
        return replace(self, time=self.time[rows], values=self.values[:, rows], codes=self.codes[:, rows])

    def only(self, j: int) -> "Track":
        """The track of one of its columns."""
        return Track(self.run, self.columns[j : j + 1], self.time, self.values[j : j + 1], self.codes[j : j + 1])


class Splitter:
    """Reads a table block by block, as often as it is asked to."""

    def __init__(self, table: Table, settings: ReadSettings, wanted: Sequence[str], date_order: str | None) -> None:
        glance = Glance(table, settings, wanted)
        self.table, self.settings, self.wanted = table, settings, glance.wanted
        self.layout = layout = find_layout(glance)
        self.timers = [Timer(table, time, settings) if time else None for time, _ in layout.groups]
        for timer in filter(None, self.timers):
            timer.settle_order(date_order)
            date_order = timer.order or date_order
        for timer in filter(None, self.timers[:1]):
            timer.explain()
        self.columns: dict[int | str, Column | None] = {  # by place or by tag
            j: Column(layout.names[j], table, table.units[j], layout.roles.get(j, "reading"))
            for _, places in layout.groups
            for j in places
            if j != layout.value
        }
        self._check_count()
        self._numeric = [str(j) for j, held in enumerate(glance.kinds) if held == "number"]
        self._quality = Quality(table, settings.good_quality)
        self._strays, self._first_stray = 0, ""
        self._offsets: set[tuple[float, float]] = set()

    @property
    def clock(self) -> Clock:
        """Once the table has been read. It has a zone if the times were turned into UTC."""
        if not (timer := next(iter(self.timers), None)):
            return Clock()
        zone = (self.settings.timezone or zone_showing(self._offsets)) if self._offsets else None
        return replace(timer.clock, zone=zone, date_order=timer.order)

    def pieces(self) -> Iterator[Track]:
        """Each block's part of each track, in the file's order."""
        layout, numbered = self.layout, Counter[tuple[str, ...]]()
        keys = [str(j) for j in (layout.run, layout.tag) if j is not None]
        self._strays, self._first_stray = 0, ""
        for block in self.table.blocks():
            block = block.with_columns(texts(block[key]).fill_null("") for key in keys)
            for timer, (_, places) in zip(self.timers, layout.groups, strict=True):
                rows = self._dated(block, timer, places) if timer else self._without_text_rows(block)
                parts = rows.partition_by(keys, as_dict=True) if keys else {(): rows} if len(rows) else {}
                for key, part in parts.items():
                    time = part[_TIME].to_numpy() if timer else numbered[key] + np.arange(len(part), dtype=float)
                    numbered[key] += len(part)
                    yield from self._tracks(key, places, part, time)
        self.table.check_lines(numbered.total() // 20 + 1)
        if self._strays > max(numbered.total() / 20, 5) or (self._strays and not numbered):
            raise InputError(f"{self.table.place}, {self._first_stray}. Set time_format or time_column under [read].")
        if self._strays:
            self.table.note(f"Rows without a time were left out ({self._strays:,}), first at {self._first_stray}.")

    def _dated(self, block: pl.DataFrame, timer: Timer, places: list[int]) -> pl.DataFrame:
        """The rows that have a time, in UTC if they say their offset."""
        wall, offset = timer.read(block)
        known = ~np.isnan(wall)
        for seconds in np.unique(offset[known & ~np.isnan(offset)]):
            instants = wall[known & (offset == seconds)] - seconds
            self._offsets |= {(instants.min(), seconds), (instants.max(), seconds)}
        if self._offsets:
            wall = wall - np.where(np.isnan(offset), min(self._offsets)[1], offset)
        if not known.all():
            self._refuse_other_names(lost := block.filter(~known), timer)
            self._count_strays(lost, timer, places)
        return block.with_columns(pl.Series(_TIME, wall)).filter(known)

    def _count_strays(self, lost: pl.DataFrame, timer: Timer, places: list[int]) -> None:
        """Rows without a time that hold a number, unlike empty rows and repeated names."""
        cells = pl.col(map(str, {*timer.columns, *places})).cast(pl.String)
        if len(strays := lost.filter(pl.any_horizontal(cells.str.contains(r"^\W*\d")))):
            cell = timer.cells(strays[:1]).cast(pl.String)[0] or ""
            self._strays += len(strays)
            self._first_stray = (
                self._first_stray or f"line {strays[LINE][0]}: {cell[:60]!r} in {timer.name!r} is not a time"
            )

    def _refuse_other_names(self, lost: pl.DataFrame, timer: Timer) -> None:
        """Exports pasted end to end repeat their names, which must not change."""
        j = timer.columns[0]
        again = lost.filter(texts(lost.to_series(j)) == self.table.names[j]).cast(pl.String)
        for *cells, line in again.head(1000).fill_null("").iter_rows():
            if not all(name.endswith(clean(cell)) for name, cell in zip(self.table.names, cells, strict=True)):
                raise InputError(f"{self.table.place}, line {line}: a header with other names. Split the file there.")

    def _without_text_rows(self, block: pl.DataFrame) -> pl.DataFrame:
        """Where there are no times, a row of text is data if it holds a number, or says that it has none."""
        numeric = [name for name in self._numeric if block[name].dtype == pl.String]
        if not numeric or numeric != self._numeric or not block[numeric[0]].cast(float, strict=False).has_nulls():
            return block
        data = pl.col(numeric).str.contains(rf'(?i)^[\s"]*(?:\W?[.,]?\d|(?:{MISSING}|nan|null|n/?a)[\s"]*$)')
        return block.filter(pl.any_horizontal(data))

    def _tracks(self, key: tuple[str, ...], places: list[int], part: pl.DataFrame, time: Array) -> Iterator[Track]:
        layout = self.layout
        found = {j: self._tag(clean(key[-1]), part) if j == layout.value else self.columns[j] for j in places}
        chosen = {j: column for j, column in found.items() if column}
        values, codes = np.empty((len(chosen), len(time))), np.empty((len(chosen), len(time)), np.uint8)
        bad = {j: self._quality.bad(part, j) for j in {layout.quality[j] for j in chosen if j in layout.quality}}
        for at, (j, column) in enumerate(chosen.items()):
            values[at], codes[at] = column.read(part.to_series(j))
            if j in layout.quality and column.role == "reading":
                values[at, bad[layout.quality[j]]], codes[at, bad[layout.quality[j]]] = np.nan, BAD
        track = Track("" if layout.run is None else clean(key[0]), tuple(chosen.values()), time, values, codes)
        if chosen:
            yield from [track] if layout.kind == "wide" else map(track.only, range(len(chosen)))

    def _tag(self, name: str, part: pl.DataFrame) -> Column | None:
        if name not in self.columns:
            role = role_of(name, self.settings, self.wanted) if name else None
            unit = None if self.layout.unit is None else texts(part.to_series(self.layout.unit))[0]
            self.columns[name] = Column(name, self.table, unit or split_unit(name)[1], role) if role else None
            if role:
                self._check_count()
        return self.columns[name]

    def _check_count(self) -> None:
        readings = (column.role == "reading" for column in self.columns.values() if column)
        if len(self.columns) > limits.CHANNELS and sum(readings) > limits.CHANNELS:
            raise InputError(
                f"{self.table.place} has more than {limits.CHANNELS:,} channels. "
                "Choose some with channels under [read], or fit a model for each unit of the plant."
            )
