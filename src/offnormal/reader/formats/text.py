"""A text file as a table, a block of lines at a time. Blocks are UTF-8, with a newline at the end of each line."""

import codecs
import gzip
import re
import zlib
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import lru_cache
from itertools import islice, takewhile
from operator import not_
from pathlib import Path
from typing import IO, Any

import numpy as np
import polars as pl

from offnormal.core.errors import InputError
from offnormal.reader import limits
from offnormal.reader.cells import decimal_mark
from offnormal.reader.formats import logs
from offnormal.reader.formats.header import TOP, Header, Row, find_header, kind
from offnormal.reader.names import STRAY_QUOTE, clean
from offnormal.reader.settings import ReadSettings
from offnormal.reader.table import LINE, Table, check_width

_SEPARATORS = {"\t": "tabs", ";": "semicolons", "|": "bars", ",": "commas", " ": "spaces"}
# Between spaces, a date keeps its time, a name keeps its unit, and a comma after a cell is no part of it.
_SPACED = r'"[^"\t]*"|[0-9]+[-/.]\w+[-/.][0-9]+ +[0-9]+:\S+(?: [AP]M)?|\S*[^\s,;](?: [\[(][^\])\t]{0,20}[\])])?'
_MOST_CELLS = 30_000_000  # in a block: short lines under a wide header would take all the memory

Dialects = dict[str, tuple[list[str], str, Header]]  # by a first line: the lines above the data, and what they showed


def open_text(path: Path, settings: ReadSettings, known: Dialects) -> Table:
    """`known` spares the files of one export from finding the same header again."""
    encoding = _unicode(path) or settings.encoding or "cp1252"
    lines = _top(path, encoding, 2**15)
    above, separator, header = known.get("".join(lines[:1]), ([], "", None))
    if header is None or lines[: len(above)] != above:
        lines = _top(path, encoding, 2**22)
        text = (block.decode(errors="replace") for block, _ in _blocks(path, encoding))
        if records := logs.open_records(str(path), lines, text):
            return records
        separator = settings.separator or _separator(lines)
        names_row = logs.labview_names(lines) if settings.header_row is None else settings.header_row
        header = _header(lines, separator, str(path), names_row)
        if header.row is not None:
            known[lines[0]] = lines[: header.start], separator, header
    width, start = len(header.names), header.start

    def read() -> Iterator[pl.DataFrame]:
        line = start + 1
        for number, (text, table.done) in enumerate(_blocks(path, encoding)):
            text = _with_sound_quotes(text, separator)
            text = text if number else b"".join(text.split(b"\n", start)[start:])
            if width > 100 and text.count(b"\n") * width > _MOST_CELLS:
                raise InputError(f"{path}: from line {line}, lines lack most of their {width:,} cells. Check them.")
            try:
                block = _split(text, separator, width + 2, table.numeric if decimal in (".", None) else ())
            except pl.exceptions.ComputeError:  # words among the numbers: from here on, all is read as text
                block, table.numeric = _split(text, separator, width + 2), ()
            yield _fitting(block, line, table, short=separator == " ")
            line += len(block)

    cells = "\n".join(lines[start:]).replace(separator, "\n")
    cells = "\n".join(map("\n".join, _rows(lines[start:], separator))) if '"' in cells else cells
    decimal = settings.decimal or decimal_mark(cells, separator)
    table = Table(str(path), header.names, header.units, read, decimal, header.zone)
    if encoding == "cp1252" and not settings.encoding:
        table.note("The text is not Unicode, and was read as Western European. If names are garbled, set encoding.")
    if separator != ",":
        table.note(f"Cells are separated by {_SEPARATORS.get(separator, repr(separator))} (setting: separator).")
    if decimal == ",":
        table.note("Numbers have a decimal comma (setting: decimal).")
    if header.row != 0:
        where = "No line holds names" if header.row is None else f"The names are on line {header.row + 1}"
        table.note(f"{where} (setting: header_row).")
    return logs.labview(table, _rows(lines, separator)) if logs.labview_names(lines) else table


@contextmanager
def _opened(path: Path) -> Iterator[tuple[IO[bytes], Any]]:
    """The file as it is stored, and its bytes."""
    try:
        with path.open("rb") as file:
            yield file, gzip.GzipFile(fileobj=file) if path.suffix.lower() == ".gz" else file
    except (OSError, EOFError, UnicodeError, zlib.error) as error:
        cause = getattr(error, "strerror", None) or error
        raise InputError(f"Cannot read {path}: {cause}. Check that it is whole, and not open elsewhere.") from None


def _unicode(path: Path) -> str | None:
    """Code pages are not guessed: the few names in a table of numbers are too little to tell them apart."""
    with _opened(path) as (_, file):
        start = file.read(2**16)
    lines = start.splitlines()[: -1 if len(start) == 2**16 else None]
    sample = start if b"\0" in start else b"\n".join(line for line in lines if not line.isascii())
    return _encoding(sample) if sample else "utf_8"


@lru_cache(maxsize=1)
def _encoding(sample: bytes) -> str | None:
    from charset_normalizer import from_bytes

    return getattr(from_bytes(sample, cp_isolation=["utf_8", "utf_16"], threshold=9).best(), "encoding", None)


def _blocks(path: Path, encoding: str, size: int | None = None) -> Iterator[tuple[bytes, float]]:
    """Whole lines, and the share of the file that is then read."""
    with _opened(path) as (stored, file):
        source = file if encoding == "utf_8" else codecs.EncodedFile(file, "utf_8", encoding, "replace")
        size, rest, whole = size or limits.BLOCK, b"", max(path.stat().st_size, 1)
        while text := rest + (fresh := source.read(size)):
            end = len(text) if not fresh or stored.tell() == whole == len(fresh) else _line_end(text, 0, len(text) - 1)
            at = 0
            while len(text) - at > limits.LINE:
                if not (at := _line_end(text, at, at + limits.LINE + 1)):
                    raise InputError(f"{path} has a line of over {limits.LINE:,} characters. Check that it is a table.")
            text, rest = text[:end], text[end:]
            text = _with_newlines(text) if b"\r" in text else text
            for junk in (b"\0", codecs.BOM_UTF8, b"\x1a"):  # padding, byte order marks, and the end of a DOS file
                text = text.replace(junk, b"") if junk[:1] in text else text
            if text:
                yield text if text.endswith(b"\n") else text + b"\n", min(stored.tell() / whole, 1)


def _with_newlines(text: bytes) -> bytes:
    codes = np.frombuffer(text, np.uint8)
    if (codes.take(np.flatnonzero(codes == ord("\r")) + 1, mode="clip") == ord("\n")).all():
        return text.replace(b"\r", b"")  # a single byte is found ten times as fast as two
    return text.replace(b"\r\n", b"\n").replace(b"\r", b"\n")


def _line_end(text: bytes, start: int, stop: int) -> int:
    """Just past the last line that ends within a range, or 0."""
    return text.rfind(b"\n", start, stop + 1) + 1 or text.rfind(b"\r", start, stop) + 1


def _top(path: Path, encoding: str, size: int) -> list[str]:
    text = b"".join(block for block, _ in islice(_blocks(path, encoding, size), 2))
    return [line.decode(errors="replace") for line in text.split(b"\n", TOP)[:-1]]


def _with_sound_quotes(text: bytes, separator: str) -> bytes:
    """Each record on one line, and no quote but around a cell. People type inches, and leave quotes open."""
    if b'"' not in text:
        return text
    edge, inside = re.escape(separator), r'(?>(?:[^"\n]+|"")*)'  # `(...)*+` is faulty before Python 3.11.5
    cell, broken = (rf'(?<![^{edge}\n])"{inside}{more}"(?=[{edge}\n])' for more in ("", rf"(?:\n{inside}){{1,5}}"))

    def mended(found: re.Match[bytes]) -> bytes:
        return found[1] + (found[2] or b"").replace(b"\n", b" ") + STRAY_QUOTE.encode() * bool(found[3])

    text = text.replace(f'{separator} "'.encode(), f'{separator}"'.encode())
    end = rf"\x{ord(separator):02x}\n"  # Polars sees five times as fast that nothing needs mending
    if pl.Series([text.decode("latin-1")]).str.contains(rf'\A(?:(?:"(?:[^"\n]|"")*"|[^"{end}]*)[{end}])*\z').item():
        return text
    return re.sub(rf'((?>(?:[^"]+|{cell})*))(?:({broken})|(")|\Z)'.encode(), mended, text)


def _split(text: bytes, separator: str, width: int, numeric: Sequence[int] = ()) -> pl.DataFrame:
    """The first `width` cells of each line, as text but for the `numeric` ones."""
    if separator == " ":
        lines = pl.Series(text.decode(errors="replace").split("\n")).str.extract_all(_SPACED).list.join("\t")
        text, separator = _with_sound_quotes(lines.str.join("\n").item().encode(), "\t"), "\t"
    schema = dict.fromkeys(map(str, range(width)), pl.String()) | dict.fromkeys(map(str, numeric), pl.Float64())
    text = b"\n".join([separator.join(schema).encode(), text])
    encoding: Any = "utf8" if text.isascii() else "utf8-lossy"  # the first is a fifth quicker
    return pl.read_csv(text, separator=separator, schema=schema, truncate_ragged_lines=True, encoding=encoding)


def _fitting(block: pl.DataFrame, line: int, table: Table, short: bool) -> pl.DataFrame:
    """The lines whose cells fit the names. Between spaces an empty cell does not show, so `short` lines do not."""
    width = len(table.names)
    kept = block[block.columns[:width]].hstack([pl.Series(LINE, np.arange(line, line + len(block)))])
    if not short and all(block.to_series(j).null_count() == len(block) for j in range(width, block.width)):
        return kept
    places = (
        (pl.nth(j).cast(pl.String).str.strip_chars() != "") * (j + 1) for j in range(0 if short else width, block.width)
    )
    cells = block.select(pl.max_horizontal(0, *places)).to_series()
    wrong = (cells > 0) & (cells != width)
    table.misfits |= {line + at: f"has {cells[at]} cells under {width} names" for at in wrong.arg_true()}
    return kept.filter(~wrong)


def _rows(lines: list[str], separator: str) -> list[Row]:
    """A few lines, each without the empty cells at its end."""
    text = _with_sound_quotes("".join(f"{line}\n" for line in lines).encode(), separator)
    width = max(len(line.split(separator.strip(" ").encode() or None)) for line in text.split(b"\n")) + 1
    rows = _split(text, separator, min(width, limits.COLUMNS + 2)).fill_null("").rows()
    return [list(row[: len(row) - len(list(takewhile(not_, reversed(row))))]) for row in rows]


def _header(lines: list[str], separator: str, place: str, names_row: int | None) -> Header:
    rows = _rows(lines, separator)
    check_width(max(map(len, rows), default=0), place)
    header = find_header(rows, place, names_row, spaced=separator == " ")
    if separator == " " and header.row is None and header.start:  # names with spaces, between wider gaps
        rows[: header.start] = [re.split("  +", line.strip()) for line in lines[: header.start]]
        header = find_header(rows, place, names_row, spaced=True)
    return header


def _separator(lines: list[str]) -> str:
    """The one that splits most lines, and leaves the largest share of their text in numbers and times."""
    lines = [line for line in lines if line.strip()]
    last = ([line for line in lines if not line.startswith("#")] or lines)[-8:]

    def merit(separator: str) -> tuple[bool, float]:
        rows = [row[:40] for row in _rows(last, separator) if len(row) > 1]
        cells = [clean(cell) for row in rows[-4:] for cell in row]
        return 2 * len(rows) > len(last), sum(map(len, filter(_is_data, cells))) / max(sum(map(len, cells)), 1)

    def is_sure(separator: str) -> bool:
        """Spaces also stand inside cells, and commas inside numbers unless a line of names has as many."""
        rows = _rows(lines, separator) if separator == "," else []
        return not rows or any(len(row) >= len(rows[-1]) > 1 and not any(map(_is_data, row)) for row in rows)

    merits = {one: merit(one) for one in _SEPARATORS if any(one in line for line in last)}
    names_alone = len(lines) == 1 and (True, 0) in merits.values()  # spaces would find a number in `time,Pump 1`
    if " " in merits and (names_alone or any(all(merits[one]) and is_sure(one) for one in merits if one != " ")):
        del merits[" "]
    best = max(merits, key=merits.__getitem__, default=",")
    return best if merits and merits[best][0] else ","


def _is_data(cell: str) -> bool:
    return kind(clean(cell)) in ("number", "time")
