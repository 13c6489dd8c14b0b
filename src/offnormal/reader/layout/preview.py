"""A first look at a table's columns, from which each step of the layout takes those that it recognises."""

import re
from collections import Counter
from functools import cache

import numpy as np
import polars as pl

from offnormal.core.run import Array
from offnormal.reader.formats.header import PLAIN, kind
from offnormal.reader.names import clean, distinct, find, gist, match
from offnormal.reader.settings import ReadSettings
from offnormal.reader.table import Table

REPEATS = 1.3  # rows for each time, from which times are said to repeat


class Preview:
    """Columns are given by their place. Those that `wanted` names are `kept`: channels, whatever they look like."""

    def __init__(self, table: Table, settings: ReadSettings, wanted: tuple[str, ...]) -> None:
        self.table, self.settings, self.wanted = table, settings, wanted
        self.names = distinct(table.names)
        self.gists = [gist(name) for name in table.names]
        self.cells = table.head.get_columns()[:-1]
        self.sample = cache(lambda j: [clean(str(cell)) for cell in self.cells[j].drop_nulls().head(9)])
        first = enumerate(table.head.row(0)[:-1])
        self.kinds = ["number" if PLAIN.fullmatch(str(cell)) else self._kind(j) for j, cell in first]
        self.kept = {j for j in match(self.names, self.wanted) if j is not None and table.names[j]}
        self.free = list(range(len(self.names)))  # those that no step has taken yet

    def take(self, columns: list[int]) -> list[int]:
        """These columns have their use, and are no longer free."""
        taken = set(columns)
        self.free = [j for j in self.free if j not in taken]
        return columns

    def first(self, pattern: str, *kinds: str) -> int | None:
        """The first free column with such a name, and, if any are given, of one of these kinds."""
        fits = re.compile(pattern).fullmatch
        return next((j for j in self.free if fits(self.gists[j]) and (not kinds or self.kinds[j] in kinds)), None)

    def given(self, setting: str) -> int | None:
        """The column that a setting names."""
        name = getattr(self.settings, setting)
        return find(self.names, name, setting, self.table.place) if name else None

    def steps(self, j: int) -> Array:
        """From each of a column's first numbers to the next."""
        cells = self.cells[j].head(2000)
        cells = cells.str.strip_chars().str.replace(",", ".") if cells.dtype == pl.String else cells
        numbers = cells.cast(pl.Float64, strict=False).to_numpy()
        return np.diff(numbers[np.abs(numbers) < 1e19])

    def combinations(self, *columns: int) -> int:
        """How many different rows these columns have."""
        return self.table.head[:, list(set(columns))].n_unique()

    def tells_apart(self, j: int, time: list[int]) -> bool:
        """Whether times repeat, and this column tells their rows apart."""
        return bool(time) and self.combinations(*time, j) > REPEATS * self.combinations(*time)

    def _kind(self, j: int) -> str:
        """What most of a column's first cells hold. One number among them, or mostly numbers later, makes it those."""
        kinds = Counter(map(kind, self.sample(j)))
        if kinds["time"] > kinds["number"] and 2 * kinds["time"] >= kinds["word"]:
            return "time"
        if kinds["number"]:
            return "number"
        if not kinds["word"] and not kinds["missing"]:
            return ""
        later = self.cells[j].head(2000).drop_nulls().cast(pl.String)
        return "number" if 2 * later.str.contains(r"^ *-?\d+([.,]\d+)? *$").sum() > len(later) > 0 else "word"
