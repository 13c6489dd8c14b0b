"""A text file as a table, a block of lines at a time."""

import csv
import gzip
import re
import zlib
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from itertools import chain
from pathlib import Path
from typing import IO, Any

import polars as pl
from charset_normalizer import from_bytes

from offnormal.core.errors import InputError
from offnormal.reader import limits
from offnormal.reader.cells import decimal_mark
from offnormal.reader.header import TOP, Row, find_header, kind
from offnormal.reader.names import clean
from offnormal.reader.settings import ReadSettings
from offnormal.reader.table import LINE, Table, check_width

_SEPARATORS = {"\t": "tabs", ";": "semicolons", "|": "bars", ",": "commas", " ": "spaces"}
# Between spaces, a date keeps its time, a name keeps its unit, and a comma after a cell is no part of it.
_SPACED = r'"[^"]*"|[0-9]+[-/.]\w+[-/.][0-9]+ +[0-9]+:\S+(?: [AP]M)?|\S*[^\s,;](?: [\[(][^\])]{0,20}[\])])?'
_SPACE = re.compile(_SPACED)
_MOST_CELLS = 30_000_000  # in a block: short lines under a wide header would take all the memory


def open_text(path: Path, settings: ReadSettings) -> Table:
    encoding = _unicode(path) or settings.encoding or "cp1252"
    top = _top(path, encoding)
    separator = settings.separator or _separator(top.split("\n", TOP)[:TOP])
    lines = _joined(top, separator).split("\n", TOP)[:TOP]
    rows = [_split(line, separator) for line in lines]
    check_width(max(map(len, rows)), str(path))
    header = find_header(rows, str(path), settings.header_row, spaced=separator == " ")
    if separator == " " and header.row is None and header.start:  # names with spaces, between wider gaps
        rows[: header.start] = [re.split("  +", line.strip()) for line in lines[: header.start]]
        header = find_header(rows, str(path), settings.header_row, spaced=True)
    width = max([len(header.names), *map(len, rows[header.start : header.start + 1])])

    def read() -> Iterator[pl.DataFrame]:
        line = 1
        for text in _blocks(path, encoding):
            text = _joined(text, separator)
            if line == 1:
                text, line = "".join(text.split("\n", header.start)[header.start :]), header.start + 1
            height = text.count("\n")
            yield _cells(text, separator, width, range(line, line + height), table)
            line += height

    decimal = settings.decimal or decimal_mark(chain.from_iterable(rows[header.start :]), separator)
    small = path.suffix.lower() != ".gz" and path.stat().st_size < limits.BLOCK
    table = Table(str(path), header.names, header.units, read, decimal, whole=small)
    if encoding == "cp1252" and not settings.encoding:
        table.note("The text is not Unicode, and was read as Western European. If names are garbled, set encoding.")
    if separator != ",":
        table.note(f"Cells are separated by {_SEPARATORS.get(separator, repr(separator))} (setting: separator).")
    if decimal == ",":
        table.note("Numbers have a decimal comma (setting: decimal).")
    if header.row != 0:
        where = "No line holds names" if header.row is None else f"The names are on line {header.row + 1}"
        table.note(f"{where} (setting: header_row).")
    return table


@contextmanager
def _opened(path: Path, mode: str, **options: Any) -> Iterator[IO[Any]]:
    opener: Any = gzip.open if path.suffix.lower() == ".gz" else open
    try:
        with opener(path, mode, **options) as file:
            yield file
    except (OSError, EOFError, UnicodeError, zlib.error) as error:
        cause = getattr(error, "strerror", None) or error
        raise InputError(f"Cannot read {path}: {cause}. Check that it is whole, and not open elsewhere.") from None


def _unicode(path: Path) -> str | None:
    """Code pages are not guessed: the few names in a table of numbers are too little to tell them apart."""
    with _opened(path, "rb") as file:
        start = file.read(2**16)
    whole = start if len(start) < 2**16 or b"\0" in start else start.rpartition(b"\n")[0]
    return getattr(from_bytes(whole, cp_isolation=["utf_8", "utf_16"], threshold=9).best(), "encoding", None)


def _blocks(path: Path, encoding: str, size: int | None = None) -> Iterator[str]:
    """Whole lines, each with a newline at its end."""
    with _opened(path, "rt", encoding=encoding, errors="replace") as file:
        while text := file.read(size or limits.BLOCK):
            text += file.readline(limits.LINE + 1)
            at = 0
            while len(text) - at > limits.LINE:
                if not (at := text.rfind("\n", at, at + limits.LINE + 1) + 1):
                    raise InputError(f"{path} has a line of over {limits.LINE:,} characters. Check that it is a table.")
            for junk in "\0\ufeff\x1a":  # padding, byte order marks, and the end of a DOS file
                text = text.replace(junk, "") if junk in text else text
            yield text if text.endswith("\n") else text + "\n"


def _top(path: Path, encoding: str) -> str:
    text = ""
    for block in _blocks(path, encoding, 2**15):
        text += block
        if text.count("\n") >= TOP or len(text) > 4 * limits.LINE:
            break
    return text


def _joined(text: str, separator: str) -> str:
    """Each record on one line: a line break inside a cell's quotes becomes a space. A quote left open stays so."""
    if '"' not in text:
        return text
    edge = re.escape(separator)
    cell = rf'(?m)(?<![^{edge}\n])"(?:[^"\n]|"")*+(?:\n(?:[^"\n]|"")*+){{1,5}}"(?={edge}|$)'
    odd = any(line.count('"') % 2 for line in text.split("\n"))
    return re.sub(cell, lambda found: found[0].replace("\n", " "), text) if odd else text


def _split(line: str, separator: str) -> Row:
    if separator == " ":
        return _SPACE.findall(line)
    if '"' in line:
        with suppress(csv.Error):
            return next(csv.reader([line], delimiter=separator, skipinitialspace=True))
    return line.split(separator)


def _separator(lines: list[str]) -> str:
    """The one that splits most lines, and leaves the largest share of their text in numbers and times."""
    lines = [line for line in lines if line.strip()]
    last = lines[-8:]

    def merit(separator: str) -> tuple[bool, float]:
        rows = [row[:40] for line in last if len(row := _split(line, separator)) > 1]
        cells = [clean(cell) for row in rows[-4:] for cell in row]
        return 2 * len(rows) > len(last), sum(map(len, filter(_is_data, cells))) / max(sum(map(len, cells)), 1)

    def is_sure(separator: str) -> bool:
        """Spaces also stand inside cells, and commas inside numbers unless a line of names has as many."""
        widths = {len(_split(line, separator)) for line in last[-2:]}
        rows = (_split(line, separator) for line in lines)
        return separator != "," or any(len(row) in widths and not any(map(_is_data, row)) for row in rows)

    merits = {separator: merit(separator) for separator in _SEPARATORS}
    if merits[" "][0] and any(all(merits[other]) and is_sure(other) for other in _SEPARATORS if other != " "):
        del merits[" "]
    best = max(merits, key=merits.__getitem__)
    return best if merits[best][0] else ","


def _is_data(cell: str) -> bool:
    return kind(clean(cell)) in ("number", "time")


def _cells(text: str, separator: str, width: int, lines: range, table: Table) -> pl.DataFrame:
    """The cells under the names. Polars splits sound lines, and a block with an odd one is split line by line."""
    if len(lines) * width > _MOST_CELLS:
        raise InputError(f"{table.place}: from line {lines[0]}, lines lack most of their {width:,} cells. Check them.")
    if separator == " ":
        text, separator = _tabbed(text, lines, table), "\t"
    columns, named = list(map(str, range(width))), len(table.names)
    with suppress(pl.exceptions.PolarsError):
        block = pl.read_csv(f"{separator.join(columns)}\n{text}".encode(), separator=separator, infer_schema=False)
        beyond = any((block[name].str.strip_chars() != "").any() for name in columns[named:])
        if len(block) == len(lines) and not beyond:
            return block.select(*columns[:named], pl.int_range(lines.start, lines.stop).alias(LINE))
    rows = []
    for line, row in zip(lines, (_split(one, separator) for one in text.split("\n")), strict=False):
        if not any(map(str.strip, row[named:])):
            rows.append([*row[:named], *[""] * (named - len(row)), line])
        else:
            table.misfits[line] = len(row)
    return pl.DataFrame(rows, dict.fromkeys(columns[:named], pl.String) | {LINE: pl.Int64}, orient="row")


def _tabbed(text: str, lines: range, table: Table) -> str:
    """Between spaces an empty cell does not show, so the cells of a short line have no known place."""
    cells = pl.Series(text.split("\n")).str.extract_all(_SPACED)
    counts, joined = cells.list.len(), cells.list.join("\t")
    short = (counts > 0) & (counts < len(table.names))
    table.misfits.update({lines[at]: counts[at] for at in short.arg_true()})
    return str(joined.set(short, "").str.join("\n").item())
