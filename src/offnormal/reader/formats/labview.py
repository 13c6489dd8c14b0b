"""LabVIEW's measurement files. They are delimited text in segments, each of which may have a header of its own."""

import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace

import numpy as np
import polars as pl

from offnormal.core.run import Array
from offnormal.reader.cells import number
from offnormal.reader.formats.delimited import open_delimited
from offnormal.reader.formats.file import File
from offnormal.reader.formats.splitting import find_separator, split_lines
from offnormal.reader.formats.text import with_gzip
from offnormal.reader.table import Table
from offnormal.reader.time.stamps import parse_dates

SUFFIXES = with_gzip(".lvm")


def open_table(file: File) -> Table | None:
    lines = file.text.first_lines
    if not lines or not lines[0].startswith("LabVIEW Measurement"):
        return None
    lines = file.text.top()
    names_line = next((at for at, line in enumerate(lines, 1) if line.startswith("X_Value")), None)
    if names_line is None:
        return None
    table = open_delimited(file, names_line if file.settings.header_row is None else file.settings.header_row)
    header = split_lines(lines[:names_line], file.settings.separator or find_separator(lines))
    facts = {row[0]: row[1:] for row in header if row}  # those of the first segment, where the file has them too

    def read() -> Iterator[pl.DataFrame]:
        is_fact = pl.first().fill_null("").str.contains(r"^[A-Za-z*]")
        is_sample = ~is_fact & pl.nth(1).is_not_null()
        clock = _SegmentClock(header) if facts.get("X_Columns") == ["No"] else None
        for block in table.read():
            block = block.with_columns(fact=is_fact).filter(pl.col("fact") | is_sample)
            samples = block.filter(~pl.col("fact")).drop("fact")
            yield samples.with_columns(pl.Series("0", clock.times(block))) if clock else samples

    names = ["Time [s]" if name == "X_Value" else name for name in table.names]
    units = ["", *facts.get("Y_Unit_Label", []), *[""] * len(names)][: len(names)]
    return replace(table, names=names, units=units, read=read)


class _SegmentClock:
    """The times of a file that has no column for them: a segment begins at `X0`, and goes on by `Delta_X`."""

    def __init__(self, header: Iterable[Sequence[str]]) -> None:
        self._facts = {row[0]: row[1] for row in header if len(row) > 1}
        self._first_date = self._date()
        self._start, self._step, self._count = -math.inf, 0.0, 0
        self._begin_segment()

    def times(self, block: pl.DataFrame) -> Array:
        """The time of each of a block's rows that is not a `fact`."""
        times, after = [], 0
        for at, name, value in block.with_row_index().filter("fact").select("index", "0", "1").iter_rows():
            times.append(self._next(at - after))
            after, self._facts[name] = at + 1, value or ""
            if name.startswith("***End_of_Header"):
                self._begin_segment()
        return np.concatenate([*times, self._next(len(block) - after)]).round(9)

    def _next(self, count: int) -> Array:
        self._count += count
        return self._start + self._step * np.arange(self._count - count, self._count)

    def _begin_segment(self) -> None:
        """Where `X0` starts again, the segment's date places it. Where that is no later either, it follows on."""
        follows = self._start + self._step * self._count
        start = self._number("X0")
        if start < follows - self._step / 2:
            dated = start + self._date() - self._first_date
            start = dated if dated > follows else follows
        self._start, self._step, self._count = start, self._number("Delta_X"), 0

    def _number(self, name: str) -> float:
        found = number(self._facts.get(name, ""))
        return found[0] if found else 0.0

    def _date(self) -> float:
        (wall,), _ = parse_dates(pl.Series([f"{self._facts.get('Date')} {self._facts.get('Time')}"]), None)
        return float(wall)
