"""One check of what was read, whatever the format. A table that is not shown to be understood stops the reading.

Each question below gives what is wrong and how to mend it, or None. The first lines then show how they were understood.
"""

import re
from collections.abc import Sequence

import numpy as np

from offnormal.core.errors import InputError
from offnormal.reader.cells import number
from offnormal.reader.columns import Column
from offnormal.reader.formats.header import kind
from offnormal.reader.layout.parsed import Parsed
from offnormal.reader.layout.shape import Layout
from offnormal.reader.names import clean, gist, listed, match
from offnormal.reader.table import Table
from offnormal.reader.time.stamps import DAY

_SHOWN_ROWS, _SHOWN_COLUMNS, _SHOWN_LETTERS = 3, 6, 30
_ODD_CELLS, _ODD_SHARE = 5, 0.05  # of a channel's cells: so many in another unit are typing errors, and missing data

_CLOCK_NAME = re.compile(r"\b(time\w*|date|epoch|clock|julian|doy|elapsed|uptime|sec(ond)?s|minutes|hours|hrs|days)\b")
_CLOCK_UNITS = np.array([1e-9, 1e-6, 1e-3, 1, 60, 3600, DAY])  # seconds
_CLOCK_ERROR = 0.02  # of its rate, for a clock that is rounded
_SPREADSHEET_DAY = 30_000  # in 1982. A count since 1970 is larger still
_LONG_RAMP = 100  # rows


def check_lines(table: Table, parsed: Parsed, rows: int) -> None:
    """Note the lines that were dropped, or stop. `rows` is the number of lines that became rows."""
    if fault := _lost_lines(table, rows):
        raise refusal(parsed, fault)
    for part in table.left_out():
        table.note(f"{part.omission.lines} were left out ({part.lines:,}), first line {part.first}, which {part.why}.")


def check_channels(table: Table, parsed: Parsed, wanted: Sequence[str], only_wanted: bool) -> None:
    """Stop unless the channels are sensors with names and one unit each. Further clocks are left out.

    Those in `wanted` are channels whatever they look like. With `only_wanted`, no others will be used.
    """
    columns = list(parsed.channels)
    known = {columns[j] for j in match([column.name for column in columns], wanted) if j is not None}
    faults = [None if known else _data_for_names(table)]
    faults += [_several_units(column, parsed.wide) for column in columns if column in known or not only_wanted]
    if fault := next(filter(None, faults), None):
        raise refusal(parsed, fault)

    clocks = [column for column in _clocks(parsed) if column not in known]
    if 0 < len(clocks) < len(columns):
        for column in clocks:
            del parsed.channels[column]
        table.note(
            f"These only count the time, and are not sensors: {listed(one.name for one in clocks)} (setting: keep)."
        )


def refusal(parsed: Parsed, fault: str) -> InputError:
    return InputError(f"{parsed.place}{fault}\nIts first lines were understood like this:\n{_aligned(parsed.excerpt)}")


def excerpt(table: Table, layout: Layout) -> list[list[str]]:
    """The first few cells, under each column's name and what it was taken for."""
    uses: dict[int | None, str] = {j: layout.roles.get(j, "reading") for group in layout.groups for j in group.columns}
    uses |= {j: "time" for group in layout.groups for j in group.time}
    for use, columns in (("quality", layout.quality.values()), ("unit", layout.units.values()), ("run", layout.runs)):
        uses.update(dict.fromkeys(columns, use))
    uses[layout.tag] = "tag"
    shown = range(min(len(table.names), _SHOWN_COLUMNS))
    rows = map(table.head.row, range(min(len(table.head), _SHOWN_ROWS)))  # each ends with its line
    return [
        ["", *(table.names[j] or "(no name)" for j in shown)],
        ["line", *(f"({uses.get(j, 'left out').replace('suspect', 'label')})" for j in shown)],
        *(["" if cell is None else str(cell)[:99] for cell in (row[-1], *row[: len(shown)])] for row in rows),
    ]


def _aligned(rows: list[list[str]]) -> str:
    rows = [[clean(cell)[:_SHOWN_LETTERS] for cell in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return "\n".join("  " + " | ".join(map(str.ljust, row, widths)).rstrip() for row in rows)


def _lost_lines(table: Table, rows: int) -> str | None:
    """Did the lines of numbers become rows, and if not, why?"""
    for omission, lines, first, why in table.left_out():
        if lines > (omission.spare + omission.share * rows if rows else 0):
            return f": line {first} {why}. Such lines would be lost: {lines:,} of {lines + rows:,}. {omission.cure}"
    return None


def _data_for_names(table: Table) -> str | None:
    """Are the names names? Tags may be numbered, and a spectrum's wavelengths rise."""
    names = [name for name in table.names if name]
    if len(names) < 2 or sum(name[0].isalpha() for name in names) > len(names) / 4:
        return None
    numbers = [found[0] for name in names if (found := number(name))]
    measured = any(value % 1 for value in numbers) and numbers != sorted(numbers) and 2 * len(numbers) >= len(names)
    if measured or any(kind(name) == "time" for name in names):
        cure = "Name its columns or, for a file, set header_row under [read] to the line of the names, or 0 for none."
        return f" has data for names: {listed(names, 3)}. {cure}"
    return None


def _several_units(column: Column, wide: bool) -> str | None:
    """Does one channel hold several units?"""
    if column.second_unit:
        cure = "Convert it, or leave it out with ignore under [read]."
        if wide:
            cure = "If its rows are different tags, set tag_column and value_column under [read]. Otherwise convert it."
        return f": {column.name!r} is both in {column.unit} and in {column.second_unit}. {cure}"
    for unit, cells in column.other_units.items():
        if cells > _ODD_CELLS + _ODD_SHARE * column.filled:
            cure = "Convert it, or leave it out with ignore under [read]."
            return f": {column.name!r} is both in {column.unit} and in {unit}. {cure}"
    return None


def _clocks(parsed: Parsed) -> list[Column]:
    """Is a sensor really a clock? It rises with the time at one rate, and its name, its size or that rate shows why."""
    numbers = parsed.numbers()
    if not parsed.wide or len(numbers) < 6:
        return []
    lag = min(max(len(numbers) // 32, 1), 60)  # rows, over which a clock's rounding is small
    spread = slice(None, None, len(numbers) // 32 + 1)
    with np.errstate(all="ignore"):
        steps = numbers[lag:][spread] - numbers[:-lag][spread]
        rates = steps[:, 2:] / steps[:, :1]
        usual = np.sort(rates, axis=0)[len(rates) // 2]
        steady = (np.abs(rates - usual) < _CLOCK_ERROR * usual).sum(axis=0) >= 0.9 * len(rates)
    seconds = 1.0 if parsed.clock.kind == "dated" else parsed.clock.seconds

    def is_clock(j: int) -> bool:
        if _CLOCK_NAME.search(gist(parsed.columns[j].name)):
            return True
        counts_a_unit = seconds and np.isclose(seconds / usual[j], _CLOCK_UNITS, _CLOCK_ERROR, 0).any()
        return bool(counts_a_unit) and (numbers[0, 2 + j] > _SPREADSHEET_DAY or len(numbers) >= _LONG_RAMP)

    clocks = [parsed.columns[j] for j in np.flatnonzero(steady).tolist() if is_clock(j)]
    return [column for column in clocks if column in parsed.channels]
