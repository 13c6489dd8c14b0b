"""One column's cells to numbers and word codes, and, once all are counted, to readings."""

import re
from collections import Counter
from typing import Literal

import numpy as np
import polars as pl

from offnormal.core.errors import InputError
from offnormal.core.run import Array
from offnormal.reader.cells import BLANKS, SENTINELS, SWITCHES, among, is_missing, number, rescaled, state_code
from offnormal.reader.names import clean
from offnormal.reader.table import Table

NUMBER, EMPTY, BAD, OTHER = range(4)  # a cell's code; those above are a column's words, until they run out
MOST_STATES = 30
_WRAPPED = re.compile(r"^[-+]?\d[\d.,]*(?= )|(?<=[:=]) ?[-+]?\d[\d.,]*$")  # the number in `5 pulses` or `MQ2:300`

Role = Literal["reading", "label", "suspect"]  # a suspect looks like labels, but the user did not name it


class Column:
    def __init__(self, name: str, table: Table, unit: str = "", role: Role = "reading") -> None:
        self.name, self.table, self.unit, self.role = name, table, unit, role
        self.words = {"\0number": NUMBER, "": EMPTY, "bad quality": BAD, "\0other": OTHER}
        self.counts = np.zeros(256, np.int64)
        self.hits: Counter[float] = Counter()  # readings on each sentinel, and
        self.near: Counter[float] = Counter()  # those close to it

    def read(self, cells: pl.Series) -> tuple[Array, Array]:
        """Each cell's number or NaN, and its code. Polars reads plain numbers; each other spelling is read once."""
        if self.role != "reading" or cells.dtype.is_temporal():
            cells, values = cells.cast(pl.String), np.full(len(cells), np.nan)
        else:
            values = self._plain(cells)
        codes = np.zeros(len(cells), np.uint8)
        if len(odd := np.flatnonzero(~np.isfinite(values))):
            text = cells.gather(odd).cast(pl.String).fill_null("")
            spellings = text.unique(maintain_order=True)
            known = np.array([self._cell(clean(one)) for one in spellings])
            values = values.copy()
            values[odd], codes[odd] = known[text.replace_strict(spellings, range(len(spellings))).to_numpy()].T
        return values, codes

    def _plain(self, cells: pl.Series) -> Array:
        if cells.dtype != pl.String:
            return cells.cast(pl.Float64).to_numpy()
        if self.table.decimal == ",":  # there, a point may mark thousands
            cells = cells.str.replace(".", "point", literal=True)
        if self.table.decimal in (",", ""):
            cells = cells.str.replace(",", ".", literal=True)
        numbers = cells.cast(pl.Float64, strict=False)
        if numbers.null_count() > cells.null_count() + 100:
            numbers = cells.str.strip_chars(' "').cast(pl.Float64, strict=False)
        return numbers.to_numpy()

    def _cell(self, text: str) -> tuple[float, int]:
        if text.casefold() in BLANKS:
            return np.nan, EMPTY
        try:
            found = number(text, self.table.decimal) if self.role == "reading" else None
        except InputError as error:
            raise InputError(f"{self.table.place}, column {self.name!r}: {error} under [read].") from None
        if found and np.isfinite(found[0]):
            self.unit = self.unit or found[1]
            if (value := rescaled(*found, self.unit)) is not None or found[1].lstrip("°") in self.unit:
                return found[0] if value is None else value, NUMBER
        return np.nan, self.words.setdefault(text, len(self.words)) if len(self.words) < 256 else self.words.get(
            text, OTHER
        )

    def count(self, values: Array, codes: Array, sentinels: tuple[float, ...] | None) -> None:
        """Add a block to what is known of the whole column."""
        self.counts += np.bincount(codes, minlength=256)
        low = values[values <= 0.8 * max(SENTINELS)] if sentinels is None else values
        marks = () if not len(low) else SENTINELS if sentinels is None else sentinels
        others = low[~among(low, marks)] if marks and sentinels is None else low[:0]
        for mark in marks:
            self.hits[mark] += int(among(low, [mark]).sum())
            self.near[mark] += int((np.abs(others - mark) < -0.2 * mark).sum())

    @property
    def sentinels(self) -> dict[float, int]:
        """Those that occur, but not among more readings of about their size: -200 is real in a cryostat."""
        return {mark: hits for mark, hits in self.hits.items() if hits > self.near[mark]}

    @property
    def text(self) -> dict[str, int]:
        """How often each word occurs."""
        return {word: int(self.counts[code]) for word, code in self.words.items() if code >= BAD and self.counts[code]}

    def holds_numbers(self) -> bool:
        """Whether it has more than a few numbers among names or remarks."""
        return self.counts[NUMBER] > sum(count for word, count in self.text.items() if not is_missing(word)) / 100

    def states(self, expected: bool) -> tuple[str, ...]:
        """The words of a column of states, in the order of their numbers. Remarks, names and numbers are none."""
        found: Counter[str] = Counter()
        for word, count in self.text.items():
            found[word.casefold()] += 0 if is_missing(word) else count
        words, cells = sorted(+found), found.total()
        if not words or self.holds_numbers() or self.counts[OTHER]:
            return ()
        if switch := next((pair for pair in SWITCHES if set(words) <= set(pair)), None):
            return switch
        wrapped = len(words) > 1 and len({_WRAPPED.sub("#", word) for word in words}) == 1
        regular = len(words) < cells and 2 * cells >= self.counts.sum() and not wrapped
        return tuple(words) if expected or (regular and len(words) <= MOST_STATES) else ()

    def readings(self, values: Array, codes: Array, states: tuple[str, ...]) -> Array:
        if states:
            return np.array([state_code(word.casefold(), states) for word in self.words])[codes]
        return np.where(among(values, list(marks)), np.nan, values) if (marks := self.sentinels) else values
