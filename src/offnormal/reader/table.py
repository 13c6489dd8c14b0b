"""A file, a sheet or a frame as named columns of cells, before anything is known of their meaning."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from functools import cached_property
from itertools import islice

import polars as pl

from offnormal.core.errors import InputError
from offnormal.reader import limits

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
    notes: dict[str, None] = field(default_factory=dict)
    misfits: dict[int, int] = field(default_factory=dict)  # lines that were left out, and their number of cells
    whole: bool = False  # `read` gives one block

    def __post_init__(self) -> None:
        check_width(len(self.names), self.place)

    @cached_property
    def head(self) -> pl.DataFrame:
        """The first block, from which the layout is worked out."""
        first = next(filter(len, self.read()), None)
        if first is None:
            raise NotData(f"{self.place} has no rows of data. Check that it is the right file, and that it is whole.")
        return first

    def blocks(self) -> Iterator[pl.DataFrame]:
        return iter([self.head]) if self.whole else filter(len, self.read())

    def note(self, text: str) -> None:
        """Record an assumption, once."""
        self.notes[text] = None

    def check_lines(self, allowed: int) -> None:
        """A few lines whose cells do not fit the names are left out with a note. More are refused."""
        for line, cells in islice(self.misfits.items(), 1):
            cause = f"line {line} has {cells} cells under {len(self.names)} names"
            if len(self.misfits) > allowed:
                cure = "Put quotes around cells that hold the separator, or set separator under [read]."
                raise InputError(f"{self.place}: {cause}. {cure}")
            self.note(f"Lines that do not fit were left out ({len(self.misfits):,}): {cause}.")

    def forget(self) -> None:
        """Free the head until it is next needed."""
        self.__dict__.pop("head", None)


def check_width(columns: int, place: str) -> None:
    if columns > limits.COLUMNS:
        raise InputError(f"{place} has {columns:,} columns, and the limit is {limits.COLUMNS:,}. Export fewer tags.")


def texts(cells: pl.Series) -> pl.Series:
    """Cells as bare text, and null where they are empty. A spreadsheet's time of day loses its day zero."""
    text = cells.cast(pl.String).str.strip_chars(' \t"\u00a0').str.strip_prefix("1899-12-31 ")
    return text.set(text == "", None)
