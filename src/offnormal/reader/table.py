"""A file, a sheet or a frame as named columns of cells, before anything is known of their meaning."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import chain, islice
from typing import Any

import numpy as np
import polars as pl

from offnormal.core.errors import InputError
from offnormal.core.run import Array
from offnormal.core.threads import ahead
from offnormal.reader import limits
from offnormal.reader.names import STRAY_QUOTE

LINE = "line"  # the last column of a block: where its row stands in the file, from 1


class NotData(InputError):
    """There is no run in it. In a folder or a workbook it is skipped."""


@dataclass
class Table:
    place: str  # for messages
    names: list[str]  # as written: some may be empty or repeated
    units: list[str]
    read: Callable[[], Iterator[pl.DataFrame]]  # blocks of rows, from the top each time: the columns, then LINE
    decimal: str | None = "."  # see cells.decimal_mark
    zone: str | None = None  # that the header gives
    notes: dict[str, None] = field(default_factory=dict)
    misfits: dict[int, str] = field(default_factory=dict)  # lines that were left out, and why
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

    def blocks(self) -> Iterator[pl.DataFrame]:
        """The head and the blocks after it. They can be had once."""
        return chain([self.head], ahead(self._rest) if self.done < 1 else self._rest)

    def note(self, text: str) -> None:
        """Record an assumption, once."""
        self.notes[text] = None

    def check_lines(self, allowed: int) -> None:
        """A few lines that do not fit the names are left out with a note. More are refused."""
        for line, cause in islice(self.misfits.items(), 1):
            if len(self.misfits) > allowed:
                cure = "Put quotes around cells that hold the separator, or set separator under [read]."
                raise InputError(f"{self.place}: line {line} {cause}. {cure}")
            self.note(f"Lines that do not fit were left out ({len(self.misfits):,}): line {line} {cause}.")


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
    spellings = text.unique(maintain_order=True)
    return np.array(list(map(read, spellings))).take(text.cast(pl.Enum(spellings)).to_physical().to_numpy(), 0)
