"""Text in which each line names its values, as a table. The format says how one line is parsed."""

from collections.abc import Callable, Iterable, Iterator
from itertools import islice

import polars as pl

from offnormal.core.errors import InputError
from offnormal.reader import limits
from offnormal.reader.formats.frames import open_frame
from offnormal.reader.formats.header import kind
from offnormal.reader.formats.text import Text
from offnormal.reader.names import distinct
from offnormal.reader.table import LeftOutLines, Table, check_width

Record = dict[str, str | None]
Parse = Callable[[str], Record | None]

_BATCH = 10_000  # rows
_CHATTER = LeftOutLines("Other lines", "", spare=0, share=float("inf"))
_NAMELESS = LeftOutLines("Lines of bare numbers", "Give each kind of line a file of its own.", spare=20, share=1)


def record(cells: list[tuple[str, str | None]]) -> Record:
    """A name that a line gives twice is two channels, as it is in a header."""
    if len(named := dict(cells)) == len(cells):
        return named
    names, values = zip(*cells, strict=True)
    return dict(zip(distinct(names), values, strict=True))


def holds_records(text: Text, parse: Parse) -> bool:
    """Whether most of the last of its first lines are records, with a number among them."""
    last = list(islice(filter(None, map(str.strip, reversed(text.first_lines))), 8))
    records = list(filter(None, map(parse, last)))
    cells = (cell for one in records for cell in one.values() if cell)
    return 2 * len(records) > len(last) and "number" in map(kind, cells)


def open_records(
    text: Text, parse: Parse, name: str, rows: Callable[[Iterable[Record]], Iterator[Record]] = iter
) -> Table:
    """`name` is that of the format. `rows` joins the records of a format in which a row may take several lines."""
    place, others = str(text.path), {_CHATTER: list[int](), _NAMELESS: list[int]()}

    def records() -> Iterator[Record]:
        for number, line in enumerate(map(str.strip, text.lines()), 1):
            if line and (found := parse(line)):
                yield found
            elif line:
                others[_NAMELESS if line[0].isdigit() and line[-1].isdigit() else _CHATTER].append(number)

    table = open_frame(_frame(rows(records()), place), place)
    table.note(f"The file was read as {name}.")
    for omission, lines in others.items():
        if lines:
            table.leave_out(omission, len(lines), lines[0], "is no record like the rest")
    return table


def _frame(rows: Iterator[Record], place: str) -> pl.DataFrame:
    parts, names, count = list[pl.DataFrame](), dict[str, None](), 0
    while batch := list(islice(rows, _BATCH)):
        names |= dict.fromkeys(name for row in batch for name in row)
        count += len(batch)
        check_width(len(names), place)
        if count * len(names) > limits.SAMPLES:
            raise InputError(f"{place} has more than {limits.SAMPLES:,} cells. Split it, or export it as CSV.")
        parts.append(pl.DataFrame(batch, dict.fromkeys(names, pl.String)))
    return pl.concat(parts, how="diagonal")
