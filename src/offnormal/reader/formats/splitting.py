"""Lines to cells: the separator, and the quotes. docs/architecture.md says why no sniffing library does this."""

import re
from collections.abc import Sequence
from typing import Any

import polars as pl

from offnormal.reader import limits
from offnormal.reader.formats.header import Row, kind
from offnormal.reader.formats.text import is_comment
from offnormal.reader.names import STRAY_QUOTE, clean

SEPARATORS = {"\t": "tabs", ";": "semicolons", "|": "bars", ",": "commas", " ": "spaces"}
_BETWEEN_SPACES = "|".join(
    [
        r'"[^"\t]*"',
        r"[0-9]+[-/.]\w+[-/.][0-9]+ +[0-9]+:\S+(?: [AP]M)?",  # a date keeps its time
        r"\S*[^\s,;](?: [\[(][^\])\t]{0,20}[\])])?",  # a name keeps its unit, and loses a comma after it
    ]
)


def split(text: bytes, separator: str, width: int, numeric: Sequence[int] = ()) -> pl.DataFrame:
    """The first `width` cells of each line, as text but for the `numeric` ones. The quotes must be sound."""
    if separator == " ":
        lines = pl.Series(text.decode(errors="replace").split("\n")).str.extract_all(_BETWEEN_SPACES).list.join("\t")
        text, separator = with_sound_quotes(lines.str.join("\n").item().encode(), "\t"), "\t"
    schema = dict.fromkeys(map(str, range(width)), pl.String()) | dict.fromkeys(map(str, numeric), pl.Float64())
    text = b"\n".join([separator.join(schema).encode(), text])
    encoding: Any = "utf8" if text.isascii() else "utf8-lossy"  # the first is a fifth quicker
    return pl.read_csv(text, separator=separator, schema=schema, truncate_ragged_lines=True, encoding=encoding)


def split_lines(lines: list[str], separator: str) -> list[Row]:
    """A few lines, each without the empty cells at its end."""
    text = with_sound_quotes("".join(f"{line}\n" for line in lines).encode(), separator)
    mark = None if separator == " " else separator.encode()
    width = max(len(line.split(mark)) for line in text.split(b"\n")) + 1
    rows = list(map(list, split(text, separator, min(width, limits.COLUMNS + 2)).fill_null("").rows()))
    for row in rows:
        while row and not row[-1]:
            row.pop()
    return rows


def with_sound_quotes(text: bytes, separator: str) -> bytes:
    """Each record on one line, and no quote but around a cell. People type inches, and leave quotes open."""
    if b'"' not in text:
        return text
    text = text.replace(f'{separator} "'.encode(), f'{separator}"'.encode())
    end = rf"\x{ord(separator):02x}\n"  # Polars sees five times as fast that nothing needs mending
    if pl.Series([text.decode("latin-1")]).str.contains(rf'\A(?:(?:"(?:[^"\n]|"")*"|[^"{end}]*)[{end}])*\z').item():
        return text

    opening, closing = rf'(?<![^{re.escape(separator)}\n])"', rf'"(?=[{re.escape(separator)}\n])'
    inside = r'(?>(?:[^"\n]+|"")*)'  # `(...)*+` is faulty before Python 3.11.5
    sound = rf'(?>(?:[^"]+|{opening}{inside}{closing})*)'
    over_lines = rf"{opening}{inside}(?:\n{inside}){{1,5}}{closing}"

    def mended(found: re.Match[bytes]) -> bytes:
        before, broken_cell, stray_quote = found.groups(b"")
        return before + broken_cell.replace(b"\n", b" ") + stray_quote.replace(b'"', STRAY_QUOTE.encode())

    return re.sub(rf'({sound})(?:({over_lines})|(")|\Z)'.encode(), mended, text)


def find_separator(lines: list[str]) -> str:
    """The one that splits most of the last lines, and leaves the largest share of their text in numbers and times."""
    lines = [line for line in lines if line.strip()]
    last = ([line for line in lines if not is_comment(line)] or lines)[-8:]
    shares = {}
    for separator in SEPARATORS:
        if any(separator in line for line in last):
            rows = [row[:40] for row in split_lines(last, separator) if len(row) > 1]
            if 2 * len(rows) > len(last):
                shares[separator] = _share_of_data(rows[-4:])

    # Spaces also stand inside cells, so they are the last resort.
    names_alone = len(lines) == 1 and 0 in shares.values()  # spaces would find a number in `time,Pump 1`
    if " " in shares and (names_alone or any(shares[one] and _is_sure(one, lines) for one in shares if one != " ")):
        del shares[" "]
    return max(shares, key=shares.__getitem__, default=",")


def _share_of_data(rows: list[Row]) -> float:
    cells = [clean(cell) for row in rows for cell in row]
    return sum(map(len, filter(_is_data, cells))) / max(sum(map(len, cells)), 1)


def _is_sure(separator: str, lines: list[str]) -> bool:
    """Commas may be those of numbers, unless a line of names has as many."""
    if separator != ",":
        return True
    rows = split_lines(lines, separator)
    return any(len(row) >= len(rows[-1]) > 1 and not any(map(_is_data, row)) for row in rows)


def _is_data(cell: str) -> bool:
    return kind(clean(cell)) in ("number", "time")
