"""Text that is no plain table: JSON Lines, the `name: value` lines of a serial port, and LabVIEW's files."""

import re
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from itertools import islice
from typing import Any

import polars as pl
from pydantic_core import from_json

from offnormal.core.errors import InputError
from offnormal.reader import limits
from offnormal.reader.cells import number
from offnormal.reader.formats.frames import open_frame
from offnormal.reader.formats.header import Row, kind
from offnormal.reader.names import UNIT, distinct
from offnormal.reader.table import NotData, Table, check_width

_FORMATS = {
    r'\[\s*(\{|\[|")|\{\s*("|\'|$)': "JSON, but not one sound record on each line",
    r"<[?!a-zA-Z][^\n]*>\s*<": "XML or HTML",
    r"%PDF": "a PDF document",
    r"PK\x03\x04": "a zip archive or a workbook",
    r".PNG": "an image",
    r"SQLite format": "an SQLite database",
    r"MATLAB \d": "a MATLAB file",
    r"TDSm": "a TDMS file",
}
_PAIR = re.compile(
    rf"[\s,;|]*([^\W\d][^:=,;|\t]{{0,60}}?) *[:=] *"  # a name, then a number or a word, and a unit
    rf"((?:[-+.\d]\S*?|[^\W\d]+)(?: ?(?:{UNIT.pattern})(?! *[:=]))?)(?=[\s,;|]|$)"
)
_STAMPED = re.compile(r"\[?(\d[-\d/.:T ]{0,30}?)\]? *(?:->|[-:>,;|\t ]) *(?=[^\W\d][^:=]*[:=])")

Record = dict[str, str | None]


def open_records(place: str, top: list[str], blocks: Iterable[str]) -> Table | None:
    """The table of a file whose lines name their values, and None for other text."""
    last = [line.strip() for line in top if line.strip()][-8:]
    for name, parse in (("JSON Lines", _json), ("name: value lines", _pairs)):
        records = [record for line in last if (record := parse(line))]
        if 2 * len(records) > len(last) and any(
            kind(cell or "") == "number" for one in records for cell in one.values()
        ):
            return _table(place, (line for text in blocks for line in text[:-1].split("\n")), parse, name)
    for start, name in _FORMATS.items():
        if re.match(start, "".join(top[:3]).lstrip()[:500]):
            raise NotData(f"{place} is {name}. Export it as CSV, JSON Lines, Excel or Parquet.")
    return None


def _json(line: str) -> Record | None:
    line = re.sub(r", ?\},?$|\},$", "}", line)  # a program that prints its own JSON may end each part with a comma
    try:
        return _record(list(_flat(from_json(line)))) if line[0] == "{" else None
    except ValueError:
        return None


def _flat(record: dict[str, Any], prefix: str = "") -> Iterator[tuple[str, str | None]]:
    for name, value in record.items():
        if isinstance(value, dict):
            yield from _flat(value, "" if name in ("values", "fields", "tags") else f"{prefix}{name}.")
        else:
            yield prefix + name, None if value is None or isinstance(value, list) else str(value)


def _pairs(line: str) -> Record | None:
    stamp = _STAMPED.match(line)
    if stamp and kind(stamp[1]) != "time":
        return None
    cells: list[tuple[str, str | None]] = [("time", stamp[1])] if stamp else []
    at = stamp.end() if stamp else 0
    while pair := _PAIR.match(line, at):
        cells.append((pair[1], pair[2]))
        at = pair.end()
    return None if line[at:].strip(" ,;|") else _record(cells)


def _record(cells: list[tuple[str, str | None]]) -> Record:
    """A name that a line gives twice is two channels, as it is in a header."""
    if len(record := dict(cells)) == len(cells):
        return record
    names, values = zip(*cells, strict=True)
    return dict(zip(distinct(names), values, strict=True))


def _table(place: str, lines: Iterable[str], parse: Callable[[str], Record | None], name: str) -> Table:
    strays, parts, names, rows = list[int](), list[pl.DataFrame](), dict[str, None](), 0

    def records() -> Iterator[Record]:
        row: Record = {}
        for at, line in enumerate(map(str.strip, lines), 1):
            if not (record := line and parse(line)):
                strays.extend([at] * bool(line))
            elif parse is _pairs and row.keys().isdisjoint(record):  # a row may take several lines
                row |= record
            else:
                yield from [row] * bool(row)
                row = record
        yield row

    found = records()
    while batch := list(islice(found, 10_000)):
        names |= dict.fromkeys(name for record in batch for name in record)
        check_width(len(names), place)
        if (rows := rows + len(batch)) * len(names) > limits.SAMPLES:
            raise InputError(f"{place} has more than {limits.SAMPLES:,} cells. Split it, or export it as CSV.")
        parts.append(pl.DataFrame(batch, dict.fromkeys(names, pl.String)))
    table = open_frame(pl.concat(parts, how="diagonal"), place)
    table.note(f"The file was read as {name}.")
    if strays:
        table.note(f"Other lines were left out ({len(strays):,}), first line {strays[0]}.")
    return table


def labview_names(lines: list[str]) -> int | None:
    """The line of a LabVIEW file's names, from 1."""
    if not lines or not lines[0].startswith("LabVIEW Measurement"):
        return None
    return next((at for at, line in enumerate(lines, 1) if line.startswith("X_Value")), None)


def labview(table: Table, top: list[Row]) -> Table:
    """Its header has the units, and the step of time where no column does. Each segment may repeat the header."""
    facts = {row[0]: row[1:] for row in reversed(top) if row}
    start, step = ((number("".join(facts.get(name, [])[:1])) or (0.0,))[0] for name in ("X0", "Delta_X"))

    def read() -> Iterator[pl.DataFrame]:
        rows = 0
        for block in table.read():
            block = block.filter(~pl.first().fill_null("").str.contains(r"^[A-Za-z*]") & pl.nth(1).is_not_null())
            if facts.get("X_Columns") == ["No"]:
                block = block.with_columns((start + step * (rows + pl.int_range(len(block)))).round(9).alias("0"))
            rows += len(block)
            yield block

    units = ["", *facts.get("Y_Unit_Label", []), *[""] * len(table.names)][: len(table.names)]
    names = ["Time [s]" if name == "X_Value" else name for name in table.names]
    return replace(table, names=names, units=units, read=read)
