"""A file, a sheet or a frame as named columns of cells, before anything is known of their meaning."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import chain
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from offnormal.core.errors import InputError
from offnormal.core.run import Array
from offnormal.core.threads import ahead
from offnormal.reader import limits
from offnormal.reader.names import STRAY_QUOTE

LINE = "line"  # the last column of a block: where its row stands in the file, from 1
_FIRST_CELLS = 5000  # of a block, which mostly show all of its spellings


class NotData(InputError):
    """There is no run in it. In a folder or a workbook it is skipped."""


@dataclass(frozen=True)
class LeftOutLines:
    """A reason for which lines give no row. `spare` such lines, and a `share` of the rows, only get a note."""

    lines: str  # what a note calls them
    cure: str
    spare: int
    share: float = 0.05


class LeftOut(NamedTuple):
    omission: LeftOutLines
    lines: int  # how many
    first: int  # the number of the first
    why: str  # what that line does wrong, such as `has 4 cells under 3 names`


@dataclass
class Table:
    place: str  # for messages
    names: list[str]  # as written: some may be empty or repeated
    units: list[str]
    read: Callable[[], Iterator[pl.DataFrame]]  # blocks of rows, from the top each time: the columns, then LINE
    decimal: str | None = "."  # see cells.decimal_mark
    zone: str | None = None  # that the header gives
    notes: dict[str, None] = field(default_factory=dict)
    omitted: set[LeftOut] = field(default_factory=set)  # a set, since a block may be read twice
    title: str = ""  # its file's or sheet's name, where others stand beside it
    numeric: Sequence[int] = ()  # columns that are known to hold readings, and need not come as text
    done: float = 1.0  # the share of it that has been read

    def __post_init__(self) -> None:
        check_width(len(self.names), self.place)

    @cached_property
    def head(self) -> pl.DataFrame:
        """The first block, from which the layout is worked out."""
        self._rest = filter(len, self.read())
        if (first := next(self._rest, None)) is None:
            raise NotData(f"{self.place} has no rows of data. Check that it is the right file, and that it is whole.")
        return first

    @cached_property
    def has_more_blocks(self) -> bool:
        """Whether more blocks follow the head, so that it pays to read them in another thread."""
        _ = self.head
        return self.done < 1

    def blocks(self) -> Iterator[pl.DataFrame]:
        """The head and the blocks after it. They can be had once."""
        return chain([self.head], ahead(self._rest) if self.has_more_blocks else self._rest)

    def note(self, text: str) -> None:
        """Record an assumption, once."""
        self.notes[text] = None

    def leave_out(self, omission: LeftOutLines, lines: int, first: int, why: str) -> None:
        """Record that some lines give no row. Every line of numbers that is dropped must come through here."""
        self.omitted.add(LeftOut(omission, lines, first, why))

    def left_out(self) -> list[LeftOut]:
        """All the lines that gave no row, summed for each omission."""
        sums: dict[LeftOutLines, LeftOut] = {}
        for part in sorted(self.omitted, key=lambda part: (part.first, part.why)):
            before = sums.get(part.omission, part._replace(lines=0))
            sums[part.omission] = before._replace(lines=before.lines + part.lines)
        return list(sums.values())

    def check_whole(self) -> None:
        """Stop if a line was left out that should have been a row, in a table that can spare none."""
        for part in self.left_out():
            if part.omission.share < 1:
                raise InputError(f"{self.place}: line {part.first} {part.why}. Correct or delete that line.")


def check_width(columns: int, place: str) -> None:
    if columns > limits.COLUMNS:
        raise InputError(f"{place} has too many columns: the limit is {limits.COLUMNS:,}. Export fewer tags.")


def texts(cells: pl.Series) -> pl.Series:
    """Cells as bare text, and null where they are empty. A spreadsheet's time of day loses its day zero."""
    text = cells.cast(pl.String).str.strip_chars(f' \t"\u00a0{STRAY_QUOTE}').str.strip_prefix("1899-12-31 ")
    return text.set(text == "", None)


def each_spelling(cells: pl.Series, read: Callable[[str], Any]) -> Array:
    """What `read` makes of each cell. It is called once for each spelling, in the order in which they come."""
    text = cells.cast(pl.String).fill_null("")
    spellings = text.head(_FIRST_CELLS).unique(maintain_order=True)
    if (places := text.cast(pl.Enum(spellings), strict=False)).has_nulls():
        spellings = text.unique(maintain_order=True)
        places = text.cast(pl.Enum(spellings))
    return np.array(list(map(read, spellings))).take(places.to_physical().to_numpy(), 0)
