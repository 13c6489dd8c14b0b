"""CSV and other delimited text, a block of lines at a time. Any text that no other format claims comes here."""

import re
from collections.abc import Iterator

import numpy as np
import polars as pl

from offnormal.core.errors import InputError
from offnormal.reader.cells import decimal_mark
from offnormal.reader.formats.file import Dialect, File
from offnormal.reader.formats.header import find_header
from offnormal.reader.formats.splitting import SEPARATORS, find_separator, split, split_lines, with_sound_quotes
from offnormal.reader.formats.text import USUAL_CODE_PAGE, with_gzip
from offnormal.reader.formats.transposed import upright
from offnormal.reader.table import LINE, LeftOutLines, Table, check_width

SUFFIXES = with_gzip(".csv", ".tsv", ".tab", ".txt", ".dat", ".log", ".prn", ".asc")

_MOST_CELLS = 30_000_000  # in a block: short lines under a wide header would take all the memory
_SPARE_CELLS = 2  # that are split beyond the names, to see whether a line has too many
_TOO_MANY_CELLS = LeftOutLines(
    "Lines that do not fit", "Put quotes around cells that hold the separator, or set separator under [read].", spare=1
)
_SHIFTED_CELLS = LeftOutLines(
    "Lines that do not fit", "Between spaces an empty cell does not show: export it with commas or tabs.", spare=1
)


def open_table(file: File) -> Table:
    return upright(open_delimited(file, file.settings.header_row), file.settings.transposed)


def open_delimited(file: File, names_line: int | None) -> Table:
    """`names_line` counts from 1. It is 0 where there are no names, and None where they are to be found."""
    dialect, lines = _dialect(file, names_line)
    separator, header = dialect.separator, dialect.header
    decimal = file.settings.decimal or _decimal_mark(lines[header.start :], separator)
    table = Table(str(file.path), header.names, header.units, lambda: _blocks(file, dialect, table), decimal)
    header.apply(table)

    if file.text.encoding == USUAL_CODE_PAGE and not file.settings.encoding:
        table.note("The text is not Unicode, and was read as Western European. If names are garbled, set encoding.")
    if separator != ",":
        table.note(f"Cells are separated by {SEPARATORS.get(separator, repr(separator))} (setting: separator).")
    if decimal == ",":
        table.note("Numbers have a decimal comma (setting: decimal).")
    if header.row != 0:
        where = "No line holds names" if header.row is None else f"The names are on line {header.row + 1}"
        table.note(f"{where} (setting: header_row).")
    return table


def _dialect(file: File, names_line: int | None) -> tuple[Dialect, list[str]]:
    """The dialect, which is that of an earlier file if they begin alike, and the lines that were looked at."""
    lines = file.text.first_lines
    known = file.request.dialects.get(lines[0]) if lines else None
    if known and lines[: len(known.lines)] == known.lines:
        return known, lines

    lines, place = file.text.top(names_line or 0), str(file.path)
    separator = file.settings.separator or find_separator(lines)
    rows = split_lines(lines, separator)
    check_width(max(map(len, rows), default=0), place)
    header = find_header(rows, place, names_line, separator)
    if separator == " " and header.row is None and header.start:  # names with spaces, between wider gaps
        rows[: header.start] = [re.split("  +", line.strip()) for line in lines[: header.start]]
        header = find_header(rows, place, names_line, separator)
    dialect = Dialect(lines[: header.start], separator, header)
    if header.row is not None:
        file.request.dialects[lines[0]] = dialect
    return dialect, lines


def _decimal_mark(lines: list[str], separator: str) -> str | None:
    cells = "\n".join(lines).replace(separator, "\n")
    if '"' in cells:
        cells = "\n".join(map("\n".join, split_lines(lines, separator)))
    return decimal_mark(cells, separator)


def _blocks(file: File, dialect: Dialect, table: Table) -> Iterator[pl.DataFrame]:
    separator, start, width = dialect.separator, dialect.header.start, len(table.names)
    line = start + 1
    for number, (text, table.done) in enumerate(file.text.blocks()):
        text = with_sound_quotes(text, separator)
        if number == 0:
            text = b"".join(text.split(b"\n", start)[start:])
        if width > 100 and text.count(b"\n") * width > _MOST_CELLS:
            raise InputError(f"{file.path}: from line {line}, lines lack most of their {width:,} cells. Check them.")
        try:
            block = split(text, separator, width + _SPARE_CELLS, table.numeric if table.decimal in (".", None) else ())
        except pl.exceptions.ComputeError:  # words among the numbers: from here on, all is read as text
            block, table.numeric = split(text, separator, width + _SPARE_CELLS), ()
        yield _fitting(block, line, table, spaced=separator == " ")
        line += len(block)


def _fitting(block: pl.DataFrame, line: int, table: Table, spaced: bool) -> pl.DataFrame:
    """The lines whose cells fit the names. Short lines do, but not between spaces, where their cells may have moved."""
    width = len(table.names)
    rows = block.clone()
    spare = [rows.drop_in_place(str(j)) for j in range(width, block.width)]
    rows.hstack([pl.Series(LINE, np.arange(line, line + len(block)))], in_place=True)
    if not spaced and all(cells.null_count() == len(block) for cells in spare):
        return rows
    places = range(0 if spaced else width, block.width)
    filled = ((pl.nth(j).cast(pl.String).str.strip_chars() != "") * (j + 1) for j in places)
    cells = block.select(pl.max_horizontal(0, *filled)).to_series()  # up to the last that is filled
    wrong = (cells > 0) & (cells != width)
    if len(misfits := wrong.arg_true()):
        why = f"has {cells[misfits[0]]} cells under {width} names"
        table.leave_out(_SHIFTED_CELLS if spaced else _TOO_MANY_CELLS, len(misfits), line + misfits[0], why)
    return rows.filter(~wrong)
