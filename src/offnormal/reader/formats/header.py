"""Where the data starts below titles and other preamble, and which rows hold the names and the units."""

import re
from collections import Counter
from dataclasses import dataclass
from itertools import zip_longest
from statistics import median_low

from offnormal.core.errors import InputError
from offnormal.reader.cells import is_missing, number
from offnormal.reader.names import UNIT, clean, gist, units_in
from offnormal.reader.time.clock import zone_in
from offnormal.reader.time.stamps import is_date, is_elapsed

TOP = 300  # rows that are looked at
TIME_NAME = re.compile(
    r"((date|event|sample|local|utc|gmt|unix|epoch|elapsed|rel|relative|test|log) ?)?"
    r"(time ?stamp|time|date|epoch|elapsed|ts|zeit|zeitstempel|datum|uhrzeit|fecha|hora|tiempo|heure|temps|t stamp"
    r"|时间|時間|日期|日時)"
    r"( ?(utc|gmt|local|iso|ms|us|s|secs?|seconds|min|minutes|h|hrs?|hours|days))?|seconds|secs|millis|minutes"
)
PLAIN = re.compile(r"-?[0-9]+(\.[0-9]*)?([eE][-+]?[0-9]+)?")

Row = list[str]


@dataclass(frozen=True)
class Header:
    names: list[str]
    units: list[str]
    start: int  # the first row of data
    row: int | None  # of the names
    zone: str | None = None  # that the lines above the data give


def kind(cell: str) -> str:
    """A clean cell is a `number`, a `time`, `missing`, a `word`, or empty."""
    if not cell:
        return ""
    if PLAIN.fullmatch(cell) or number(cell):
        return "number"
    return "time" if is_elapsed(cell) or is_date(cell) else "missing" if is_missing(cell) else "word"


def find_header(raw: list[Row], place: str, names_row: int | None, spaced: bool = False) -> Header:
    """The header in a table's top rows. In a `spaced` table, names with spaces in them cannot be told apart."""
    rows = _Rows(raw)
    start = rows.first_data(names_row or 0)
    body = [width for row in raw[start:] if (width := _reach(row))]
    width = median_low(body) if body else 0
    above = [i for i in range(start) if rows.may_be_names(i)]
    row = max(above, key=lambda i: rows.merit(i, width), default=None)
    if names_row is not None:
        row = names_row - 1 if 0 < names_row <= start else None
    elif row is not None and width > 2 and rows.kinds(row).count("word") < 2 and not rows.names_time(row):
        row = None  # a title over bare numbers
    if row is None and names_row is None and start < len(raw) and _counts_up(rows[start]):
        start += 1  # the 0, 1, 2 that pandas writes for names
    names = rows.names(row) if row is not None else []
    if len(names) == width - 1 and [rows[i][:1] for i in range(start, min(start + 2, len(raw)))] == [["1"], ["2"]]:
        names = ["", *names]  # R's row names
    if len(names) < width and all(names) and names and not spaced:
        raise InputError(
            f"{place}, line {(row or 0) + 1}: there are {len(names)} names over rows of {width} cells. If decimal "
            "commas split the cells, export with semicolons. Otherwise set separator or header_row under [read]."
        )
    if spaced and body and len(names) != width:
        names, row = [], None
    names += [""] * (max(body if row is None else [width], default=0) - len(names))
    beneath = next((rows[i] for i in above if row is not None and i > row and rows.are_units(i)), [])
    units = [
        unit.strip("[]() ") or own for own, unit in zip_longest(units_in(names), beneath[: len(names)], fillvalue="")
    ]
    said = (re.match(r"(?i)[#\s]*time ?zone\W+(.*)", " ".join(line)) for line in raw[:start])
    return Header(names, units, start, row, next((zone_in(found[1]) for found in said if found), None))


def _reach(row: Row) -> int:
    return next((len(row) - i for i, cell in enumerate(reversed(row)) if cell.strip()), 0)


def _counts_up(row: Row) -> bool:
    filled = list(filter(None, row))
    return len(filled) > 2 and filled == list(map(str, range(len(filled))))


class _Rows:
    """The top rows, cleaned as they are asked for, and the columns that hold data in the last of them."""

    def __init__(self, raw: list[Row]) -> None:
        self.raw = raw
        last = [i for i, row in enumerate(raw) if _reach(row)]
        columns = zip_longest(*map(self.kinds, last[len(last) // 2 :][-8:]), fillvalue="")
        self.data: dict[int, str] = {}
        for j, count in enumerate(map(Counter, columns)):
            if 2 * (count["time"] + count["number"]) >= max(count["word"], 1):
                self.data[j] = "time" if count["time"] >= count["number"] else "number"
        self.times = [j for j, held in self.data.items() if held == "time"]

    def __getitem__(self, i: int) -> Row:
        return [clean(cell) for cell in self.raw[i]]

    def kinds(self, i: int) -> list[str]:
        return [kind(cell) for cell in self[i]]

    def is_data(self, i: int) -> bool:
        kinds = dict(enumerate(self.kinds(i)))
        if self.times:
            return any(kinds.get(j) == "time" for j in self.times)
        found = [kinds.get(j) for j in self.data]
        return bool({"number", "missing"} & set(found)) and found[0] != "word"

    def first_data(self, skip: int) -> int:
        """The first row that looks like the last ones, unless a wider row of words soon shows it to be preamble."""
        found: list[int] = []
        start = None
        for i in range(skip, len(self.raw)):
            if self.is_data(i):
                found.append(i)
                start = i if start is None else start
                if len(found) > 5:
                    break
            elif found and self._filled(i) > max(map(self._filled, found)) and self.raw[i] not in self.raw[:i]:
                start = None
        return start if start is not None else found[0] if found else len(self.raw)

    def _filled(self, i: int) -> int:
        return sum(map(bool, self[i]))

    def _beside_time(self, i: int) -> Row:
        return [cell for j, cell in enumerate(self[i]) if cell and j not in self.times]

    def may_be_names(self, i: int) -> bool:
        """Neither a date, nor a fact such as `Number of Values: 12`, nor the row of types that `#TYPES` announces."""
        fact = self[i][:1] != [] and self[i][0].endswith(":") and "word" not in map(kind, self._beside_time(i))
        return any(self[i]) and "time" not in self.kinds(i) and not fact and (not i or self[i - 1] != ["#TYPES"])

    def are_units(self, i: int) -> bool:
        cells = self._beside_time(i)
        known = sum(cell[0] + cell[-1] in ("[]", "()") or bool(UNIT.fullmatch(cell)) for cell in cells)
        said = re.fullmatch(r"(eng\w* ?)?units?|uom", gist(self[i][0])) or self[i][:2] == ["TS", "RN"]
        return 2 * known >= max(len(cells), 1) or bool(said)

    def names_time(self, i: int) -> bool:
        return any(TIME_NAME.fullmatch(gist(cell)) for j, cell in enumerate(self[i]) if j in (self.times or self.data))

    def merit(self, i: int, width: int) -> tuple[int, bool, int, int]:
        """How well a row serves as names: it covers the columns, names the time, is not units, and has no repeats."""
        row, plain = self[i][: width or None], not self.are_units(i)
        covered = sum(bool(cell) for j, cell in enumerate(row) if j not in self.times)
        words = {cell for cell, held in zip(row, self.kinds(i), strict=False) if held == "word"}
        gaps = sum(not _reach(above) for above in self.raw[:i])  # the block of rows nearest to the data
        return covered + 2 * (plain and self.names_time(i)), plain, len(words), gaps

    def names(self, i: int) -> Row:
        """A row as names. Where they repeat, the row above tells them apart."""
        names = self[i]
        names[:1] = [name.lstrip("#% ") or name for name in names[:1]]
        own = self._beside_time(i)
        if i and len(set(own)) < len(own) and len(set(filter(None, self[i - 1]))) > 1:
            group = ""
            for j, above in enumerate((self[i - 1] + [""] * len(names))[: len(names)]):
                group = above or group
                names[j] = f"{group} {names[j]}".strip() if names[j] else ""
        return names
