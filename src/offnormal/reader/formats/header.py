"""Where the data starts below titles and other preamble, and which rows hold the names and the units."""

import re
from collections import Counter
from dataclasses import dataclass
from functools import cache
from itertools import accumulate, zip_longest
from statistics import median_low

from offnormal.core.errors import InputError
from offnormal.reader.cells import is_missing, number
from offnormal.reader.formats.text import is_comment
from offnormal.reader.names import UNIT, clean, gist, units_in
from offnormal.reader.table import LeftOutLines, Table
from offnormal.reader.time.clock import zone_in
from offnormal.reader.time.stamps import is_date, is_elapsed

TIME_NAME = re.compile(
    r"((date|event|sample|local|utc|gmt|unix|epoch|elapsed|rel|relative|test|log) ?)?"
    r"(time ?stamp|time|date|epoch|elapsed|ts|zeit|zeitstempel|datum|uhrzeit|fecha|hora|tiempo|heure|temps|t stamp"
    r"|时间|時間|日期|日時)"
    r"( ?(utc|gmt|local|iso|ms|us|s|secs?|seconds|min|minutes|h|hrs?|hours|days))?|seconds|secs|millis|minutes"
)
PLAIN = re.compile(r"-?[0-9]+(\.[0-9]*)?([eE][-+]?[0-9]+)?")
_PATTERN = re.compile(r"(?i)(?:(?:dd|mm|yy|hh|ss)\W?){3,4}")  # such as MMDDYY, the unit of a date
_SURE = 5  # rows of data, after which no header is looked for
_UNLIKE = LeftOutLines("Lines of numbers before the data", "Correct them, or delete them.", spare=20)

Row = list[str]


@dataclass(frozen=True)
class Header:
    """Rows count from 0."""

    names: list[str]
    units: list[str]
    start: int  # the first row of data
    row: int | None  # of the names
    zone: str | None = None  # that the lines above the data give
    numeric: tuple[int, ...] = ()  # rows above the data that hold numbers where the data does

    def apply(self, table: Table) -> None:
        """Tell the table its zone, and which lines of numbers were passed over."""
        table.zone, names_line = self.zone, 0 if self.row is None else self.row + 1
        if above := [i + 1 for i in self.numeric if i < names_line]:
            cure = f"Split the file there or, to read only what follows, set header_row = {names_line} under [read]."
            omission = LeftOutLines("Lines of numbers above the names", cure, spare=20, share=1)
            table.leave_out(omission, len(above), above[0], f"stands above the names on line {names_line}")
        if below := [i + 1 for i in self.numeric if i >= names_line]:
            table.leave_out(_UNLIKE, len(below), below[0], f"does not begin as those from line {self.start + 1} do")


def kind(cell: str) -> str:
    """A clean cell is a `number`, a `time`, `missing`, a `word`, or empty."""
    if not cell:
        return ""
    if PLAIN.fullmatch(cell) or number(cell):
        return "number"
    if is_elapsed(cell) or is_date(cell):
        return "time"
    return "missing" if is_missing(cell) else "word"


def find_header(rows: list[Row], place: str, names_line: int | None, separator: str | None = None) -> Header:
    """The header in the top rows of a text file or, with no `separator`, of a sheet.

    `names_line` counts from 1. It is 0 where there are no names, and None where they are to be found.
    """
    top = _Top(rows, names_line or 0, spaced=separator == " ")
    start, width = top.start, top.width
    row = None
    if names_line is None:
        row = top.row_of_names()
    elif 0 < names_line <= start:
        row = names_line - 1
    names, units = ([], []) if row is None else top.names_and_units(row, as_written=names_line is not None)
    if row is None and names_line is None and start < len(rows) and _counts_from(0, top.cells(start), least=3):
        start += 1  # the 0, 1, 2 that pandas writes for names

    if top.spaced and width and len(names) != width:  # names with spaces in them cannot be told apart
        names, units, row = [], [], None
    if row is not None and 0 < len(names) < width and all(names):
        commas = "If decimal commas split the cells, export with semicolons. " if separator == "," else ""
        raise InputError(
            f"{place}, line {row + 1}: there are {len(names)} names over rows of {width} cells. "
            f"{commas}Name every column, or set header_row under [read]."
        )
    columns = max(map(_width, rows[top.start :]), default=0) if row is None and not top.spaced else width
    names += [""] * (columns - len(names))
    units = [
        unit.strip("[]() ") or own for own, unit in zip_longest(units_in(names), units[: len(names)], fillvalue="")
    ]
    numeric = tuple(i for i in range(names_line or 0, top.start) if i != row and top.holds_readings(i))
    return Header(names, units, start, row, _zone(rows[:start]), numeric)


def _zone(rows: list[Row]) -> str | None:
    said = (re.match(r"(?i)[#\s]*time ?zone\W+(.*)", " ".join(row)) for row in rows)
    return next((zone_in(found[1]) for found in said if found), None)


def _width(row: Row) -> int:
    """Up to the last cell that is filled."""
    return next((len(row) - i for i, cell in enumerate(reversed(row)) if cell.strip()), 0)


def _counts_from(first: int, cells: Row, least: int) -> bool:
    filled = list(filter(None, cells))
    return len(filled) >= least and filled == list(map(str, range(first, first + len(filled))))


class _Top:
    """A table's top rows. The last of them are surely data, and show which columns hold `times` and `numbers`."""

    def __init__(self, rows: list[Row], preamble: int, spaced: bool) -> None:
        self._rows, self.spaced = rows, spaced
        self.cells = cache(lambda i: [clean(cell) for cell in rows[i]])
        self.kinds = cache(lambda i: [kind(cell) for cell in self.cells(i)])
        filled = [i for i, row in enumerate(rows) if _width(row)]
        self._comments = {i for i in filled if is_comment(rows[i][0])}
        if len(self._comments) == len(filled):  # such a mark is then part of the data
            self._comments = set()
        filled = [i for i in filled if i not in self._comments]

        self.times, self.numbers = list[int](), list[int]()
        last = filled[len(filled) // 2 :][-8:]
        for j, count in enumerate(map(Counter, zip_longest(*map(self.kinds, last), fillvalue=""))):
            if 2 * (count["time"] + count["number"]) >= max(count["word"], 1):
                (self.times if count["time"] >= count["number"] else self.numbers).append(j)
        self.start = self._first_data(preamble)
        self.width = median_low([_width(rows[i]) for i in filled if i >= self.start] or [0])

    def row_of_names(self) -> int | None:
        """Of the rows that may be names, the one that serves best."""
        above = range(self.start)
        last_fact = max(filter(self._states_a_fact, above), default=-1)
        gaps = list(accumulate(not _width(self._rows[i]) for i in above))
        rows = [i for i in above if self._may_be_header(i) and (i > last_fact or not self._is_prose(i))]
        rows = [i for i in rows if i not in self._comments or _width(self._rows[i]) >= self.width - 1]
        best = max(rows, key=lambda i: (self._merit(i), gaps[i]), default=None)  # the block nearest to the data
        if best is not None and self.width > 2 and self.kinds(best).count("word") < 2 and not self._names_time(best):
            return None  # a title over bare numbers
        return best

    def names_and_units(self, row: int, as_written: bool) -> tuple[Row, Row]:
        beneath = [i for i in range(row + 1, self.start) if self._may_be_header(i)]
        names = self._names(row)
        if not as_written:
            names = self._described(names, [i for i in beneath if not self._are_units(i)])
        units = next((self.cells(i) for i in beneath if self._are_units(i)), [])
        numbered = [self.cells(i)[:1] for i in range(self.start, min(self.start + 2, len(self._rows)))]
        if len(names) == self.width - 1 and numbered == [["1"], ["2"]]:
            names = ["", *names]  # R gives its row numbers no name
        if self.spaced:
            names, units = self._over_spaced_cells(names, units)
        return names, units

    def holds_readings(self, i: int) -> bool:
        """Whether a row begins with a digit, and has a number wherever the data has one."""
        kinds = dict(enumerate(self.kinds(i)))
        held = {kinds.get(j) for j in self.numbers}
        return "number" in held and held <= {"number", "missing"} and self.cells(i)[0][:1].isdigit()

    def _first_data(self, preamble: int) -> int:
        """The first row that looks like the last ones, unless a wider row of words soon shows it to be preamble."""
        found, start = list[int](), None
        for i in range(preamble, len(self._rows)):
            if self._is_data(i):
                found.append(i)
                start = i if start is None else start
                if len(found) > _SURE:
                    break
            elif found and self._filled(i) > max(map(self._filled, found)) and self._rows[i] not in self._rows[:i]:
                start = None
        return start if start is not None else min(found, default=len(self._rows))

    def _is_data(self, i: int) -> bool:
        if i in self._comments:
            return False
        kinds = dict(enumerate(self.kinds(i)))
        if self.times:
            return any(kinds.get(j) == "time" for j in self.times)
        held = [kinds.get(j) for j in self.numbers]
        return ("number" in held or "missing" in held) and held[0] != "word"

    def _filled(self, i: int) -> int:
        return sum(map(bool, self.cells(i)))

    def _beside_time(self, i: int) -> Row:
        return [cell for j, cell in enumerate(self.cells(i)) if cell and j not in self.times]

    def _is_prose(self, i: int) -> bool:
        """Between spaces and in comments, any sentence may happen to have as many cells as the data."""
        return self.spaced or i in self._comments

    def _states_a_fact(self, i: int) -> bool:
        """`Range = 80 mS/cm`, `Site: north` or `## Recorder 4`. Names in prose come after all such lines."""
        if not self._is_prose(i):
            return False
        cells = list(filter(None, self.cells(i)))
        if any(cell[0] == "=" or cell[-1] == "=" for cell in cells):
            return True
        labelled = 0 < sum(cell.endswith(":") for cell in cells) < len(cells)
        return (labelled or (i in self._comments and "number" in self.kinds(i))) and not self._names_time(i)

    def _may_be_header(self, i: int) -> bool:
        """Neither a date, nor a count such as `Number of Values: 12`, nor the row of types that `#TYPES` announces."""
        cells = self.cells(i)
        if not any(cells) or "time" in self.kinds(i) or (i > 0 and self.cells(i - 1) == ["#TYPES"]):
            return False
        return not cells[0].endswith(":") or "word" in map(kind, self._beside_time(i))

    def _are_units(self, i: int) -> bool:
        first, cells = self.cells(i)[:2], self._beside_time(i)
        if re.fullmatch(r"(eng\w* ?)?units?|uom", gist(first[0])) or first == ["TS", "RN"]:  # as Campbell loggers say
            return True
        known = sum(
            cell[0] + cell[-1] in ("[]", "()") or bool(UNIT.fullmatch(cell) or _PATTERN.fullmatch(cell))
            for cell in cells
        )
        return 2 * known >= max(len(cells), 1)

    def _names_time(self, i: int) -> bool:
        columns = set(self.times or self.numbers)
        return any(TIME_NAME.fullmatch(gist(cell)) for j, cell in enumerate(self.cells(i)) if j in columns)

    def _merit(self, i: int) -> tuple[int, bool, int]:
        """How well a row serves as names: it covers the columns, names the time, is not units, and has no repeats."""
        cells, plain = self.cells(i)[: self.width or None], not self._are_units(i)
        covered = sum(bool(cell) for j, cell in enumerate(cells) if j not in self.times)
        words = {cell for cell, held in zip(cells, self.kinds(i), strict=False) if held == "word"}
        return covered + 2 * (plain and self._names_time(i)), plain, len(words)

    def _names(self, i: int) -> Row:
        """A row as names. Where they repeat, the row above tells them apart, as `Pump 1` over `Current`."""
        names, own = list(self.cells(i)), self._beside_time(i)
        if names:
            names[0] = names[0].lstrip("#% ") or names[0]
        if i > 0 and len(set(own)) < len(own) and len(set(filter(None, self.cells(i - 1)))) > 1:
            group = ""
            for j, (name, above) in enumerate(zip_longest(names, self.cells(i - 1)[: len(names)], fillvalue="")):
                group = above or group
                names[j] = f"{group} {name}".strip() if name else ""
        return names

    def _described(self, names: Row, beneath: list[int]) -> Row:
        """Where the names only number the channels, a row beneath that has another word for each names them."""
        numbered = [j for j, name in enumerate(names) if name.isdecimal()]
        if not _counts_from(1, [names[j] for j in numbered], least=1):
            return names
        for i in reversed(beneath):
            words = {j: self.cells(i)[j] for j in numbered if self.kinds(i)[j : j + 1] == ["word"]}
            if len(set(words.values())) == len(numbered):
                return [words.get(j, name) for j, name in enumerate(names)]
        return names

    def _over_spaced_cells(self, names: Row, units: Row) -> tuple[Row, Row]:
        """Between spaces, a date and its time of day are one cell under two names, and often have no unit."""
        j = self.times[0] if self.times else 0
        if len(names) == self.width + 1 and all(TIME_NAME.fullmatch(gist(name)) for name in names[j : j + 2]):
            names = [*names[:j], " ".join(names[j : j + 2]), *names[j + 2 :]]
            if len(units) > self.width:
                units = [*units[:j], " ".join(units[j : j + 2]), *units[j + 2 :]]
        if self.times and len(units) == self.width - 1:
            units = [*units[:j], "", *units[j:]]
        return names, units if len(units) == self.width else []
