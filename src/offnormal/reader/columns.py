"""Cells to numbers, and, once all of a column's are counted, those numbers to readings.

A block of cells is one array. NaN is an empty cell, and a number from `WORD` up stands for one of its column's words.
"""

import re
from collections import defaultdict
from collections.abc import Sequence
from typing import Literal

import numpy as np
import polars as pl

from offnormal.core.errors import InputError
from offnormal.core.run import Array
from offnormal.reader.cells import (
    BLANKS,
    SENTINELS,
    SWITCHES,
    among,
    is_missing,
    may_be_sentinel,
    number,
    rescaled,
    state_code,
)
from offnormal.reader.names import clean
from offnormal.reader.table import each_spelling

WORD = 2.0**1000
BAD, OTHER = WORD, 2 * WORD  # a reading of bad quality, and any word past the most that a column tells apart
MOST_WORDS, MOST_STATES = 254, 30
# The number in `5 pulses`, `5NTU` or `MQ2:300`
_WRAPPED = re.compile(r"^[-+]?\d[\d.,]*(?= |[^\W\d]{2})|(?<=[:=]) ?[-+]?\d[\d.,]*$")

Role = Literal["reading", "label", "suspect"]  # a suspect looks like labels, but the user did not name it


class Column:
    """A column of a table, or a tag of a long one. It counts what its cells hold while they are read."""

    def __init__(self, name: str, place: str, unit: str = "", role: Role = "reading") -> None:
        self.name, self.place, self.unit, self.role = name, place, unit, role
        self.second_unit = ""  # that a column of units gives it, beside its first
        self.words = {"bad quality": BAD, "\0other": OTHER}
        self.cells = self.filled = 0
        self._units: dict[str, str] = {}  # the word that stands for the cells in each other unit
        self._said: dict[float, int] = defaultdict(int)  # each word's count
        self._hits: dict[float, int] = defaultdict(int)  # readings on each sentinel, and
        self._near: dict[float, int] = defaultdict(int)  # those close to it

    def read(self, text: str, decimal: str | None) -> float:
        """A clean cell's number, or the code of its word."""
        if text.casefold() in BLANKS:
            return np.nan
        try:
            found = number(text, decimal) if self.role == "reading" else None
        except InputError as error:
            raise InputError(f"{self.place}, column {self.name!r}: {error} under [read].") from None
        if found and np.isfinite(found[0]):
            self.unit = self.unit or found[1]
            if (value := rescaled(*found, self.unit)) is not None:
                return min(max(value, -WORD / 2), WORD / 2)
            text = self._units.setdefault(found[1], f"in {found[1]}")
        if len(self.words) < MOST_WORDS:
            return self.words.setdefault(text, (len(self.words) + 1) * WORD)
        return self.words.get(text, OTHER)

    def count(self, values: Array, sentinels: Sequence[float] | None) -> None:
        """Add its words, and the numbers that may be sentinels."""
        for code, count in zip(*np.unique(values[values >= WORD], return_counts=True), strict=True):
            self._said[code] += int(count)
        on = among(values, marks := SENTINELS if sentinels is None else sentinels)
        hits, others = values[on], np.sort(values[~on & (sentinels is None)])
        for mark in marks:
            if len(hits) and (count := int(among(hits, [mark]).sum())):
                self._hits[mark] += count
            self._near[mark] += int(np.diff(np.searchsorted(others, [1.2 * mark, 0.8 * mark]))[0])

    @property
    def sentinels(self) -> dict[float, int]:
        """Those that occur, but not among more readings of about their size: -200 is real in a cryostat."""
        return {mark: hits for mark, hits in self._hits.items() if hits > self._near[mark]}

    @property
    def text(self) -> dict[str, int]:
        """How often each word occurs."""
        return {word: self._said[code] for word, code in self.words.items() if code in self._said}

    @property
    def other_units(self) -> dict[str, int]:
        """How many cells give each unit that is not its own."""
        return {unit: self.text.get(word, 0) for unit, word in self._units.items()}

    def is_coded(self) -> bool:
        """Whether any of its numbers stand for words, or for missing data."""
        return bool(self._said or self._hits)

    def holds_numbers(self) -> bool:
        """Whether it has more than a few numbers among names or remarks."""
        remarks = sum(count for word, count in self.text.items() if not is_missing(word))
        return self.filled - sum(self._said.values()) > remarks / 100

    def states(self, expected: bool) -> tuple[str, ...]:
        """The words of a column of states, in the order of their numbers. Remarks, names and numbers are none."""
        found = {word: count for word, count in self.text.items() if not is_missing(word)}
        words, cells = sorted(set(map(str.casefold, found))), sum(found.values())
        if not words or self.holds_numbers() or OTHER in self._said:
            return ()
        if switch := next((pair for pair in SWITCHES if set(words) <= set(pair)), None):
            return switch
        wrapped = len(words) > 1 and len({_WRAPPED.sub("#", word) for word in words}) == 1
        regular = len(words) < cells and 2 * cells >= self.cells and not wrapped
        return tuple(words) if expected or (regular and len(words) <= MOST_STATES) else ()

    def meanings(self, values: Array, of_words: Sequence[object], otherwise: object, kind: type = float) -> Array:
        """For each cell, the meaning of its word."""
        return np.array([otherwise, *of_words], kind)[np.where(values >= WORD, values / WORD, 0).astype(int)]

    def readings(self, values: Array, states: tuple[str, ...]) -> Array:
        if states:
            return self.meanings(values, [state_code(word.casefold(), states) for word in self.words], np.nan)
        return np.where((values >= WORD) | among(values, list(self.sentinels)), np.nan, values)


def read_cells(cells: pl.DataFrame, decimal: str | None, columns: Sequence[Column], owners: Array) -> Array:
    """A block's numbers. `owners` broadcasts to each cell's place among `columns`.

    Polars reads plain numbers, and each other spelling is read once.
    """
    numbers = cells if set(cells.dtypes) == {pl.Float64} else _plain(cells, decimal)
    values = numbers.to_numpy(order="c", writable=True)
    odd = ~((values < WORD) & (values > -WORD))
    if any(labels := [column.role != "reading" for column in columns]):
        odd |= np.array(labels)[owners]

    def read(owned: str) -> float:
        owner, _, text = owned.partition(" ")
        return columns[int(owner)].read(clean(text), decimal)

    if not odd.any() or np.count_nonzero(odd) == sum(empty := cells.null_count().row(0)):
        return values
    for j in np.flatnonzero(odd.sum(axis=0) > empty).tolist():
        rows = np.flatnonzero(odd[:, j])
        owner = pl.Series(np.broadcast_to(owners, values.shape)[rows, j]).cast(pl.String)
        values[rows, j] = each_spelling(owner + " " + cells.to_series(j)[rows].cast(pl.String).fill_null(""), read)
    return values


def count_cells(values: Array, columns: Sequence[Column], owners: Array, sentinels: Sequence[float] | None) -> None:
    """Add a block to what is known of whole columns."""
    coded = (values >= WORD) | may_be_sentinel(values, sentinels)
    everyone = np.broadcast_to(owners, values.shape)
    cells = np.bincount(owners.ravel(), minlength=len(columns)) * (values.size // max(owners.size, 1))
    filled = cells
    if (empty := np.isnan(values)).any():
        by_owner = empty.sum(axis=0) if len(owners) == 1 else empty.ravel()
        filled = cells - np.bincount(owners.ravel(), by_owner, len(columns)).astype(int)
    for column, own, full in zip(columns, cells.tolist(), filled.tolist(), strict=True):
        column.cells, column.filled = column.cells + own, column.filled + full
    if coded.any():
        for j, own in grouped(everyone[coded], values[coded]):
            columns[j].count(own, sentinels)


def grouped(keys: Array, values: Array) -> list[tuple[int, Array]]:
    """The values of each key, in their order. Keys are whole numbers from 0."""
    if not len(keys):
        return []
    if (keys[1:] < keys[:-1]).any():
        order = np.argsort(keys.astype(np.min_scalar_type(int(keys.max()))), kind="stable")  # by radix, if small
        keys, values = keys[order], values[order]
    starts = np.flatnonzero(keys[1:] != keys[:-1]) + 1
    return list(zip(keys[np.r_[0, starts]].tolist(), np.split(values, starts), strict=True))


def _plain(cells: pl.DataFrame, decimal: str | None) -> pl.DataFrame:
    """The numbers that need no second look, and null for other cells."""
    text = pl.col(pl.String)
    if not all(kind.is_numeric() or kind == pl.String for kind in cells.dtypes):
        cells = cells.cast({pl.selectors.temporal(): pl.String})
    if decimal in (",", ""):  # beside a decimal comma, a point may mark thousands
        pointless = text.str.replace(".", "point", literal=True) if decimal else text
        cells = cells.with_columns(pointless.str.replace(",", ".", literal=True))
    numbers = cells.cast(pl.Float64, strict=False)
    lost = zip(cells.columns, numbers.get_columns(), cells.get_columns(), strict=True)
    if padded := [name for name, read, given in lost if read.null_count() > given.null_count() + 100]:
        numbers = numbers.with_columns(cells.select(pl.col(padded).str.strip_chars(' "').cast(float, strict=False)))
    return numbers


def numbers_in(cells: pl.Series, column: Column, decimal: str | None) -> Array:
    """One column's numbers, and NaN for all else."""
    values = read_cells(cells.to_frame("0"), decimal, [column], np.zeros((1, 1), int))[:, 0]
    return np.where(np.abs(values) < 1e19, values, np.nan)
