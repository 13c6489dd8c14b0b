"""The `name: value` lines of a serial port, such as `12:00:01 -> Temp: 19.8 C, Hum: 45 %`."""

import re
from collections.abc import Iterable, Iterator

from offnormal.reader.formats.file import File
from offnormal.reader.formats.header import kind
from offnormal.reader.formats.records import Record, holds_records, open_records, record
from offnormal.reader.formats.text import with_gzip
from offnormal.reader.names import UNIT
from offnormal.reader.table import Table

SUFFIXES = with_gzip(".txt", ".log")

_TIME = re.compile(r"\[?(\d[-\d/.:T ]{0,30}?)\]? *(?:->|[-:>,;|\t ]) *(?=[^\W\d][^:=]*[:=])")
_PAIR = re.compile(
    rf"[\s,;|]*([^\W\d][^:=,;|\t]{{0,60}}?) *[:=] *"  # a name,
    rf"((?:[-+.\d]\S*?|[^\W\d]+)(?: ?(?:{UNIT.pattern})(?! *[:=]))?)(?=[\s,;|]|$)"  # a number or a word, and a unit
)


def open_table(file: File) -> Table | None:
    return open_records(file.text, _parse, "name: value lines", _rows) if holds_records(file.text, _parse) else None


def _parse(line: str) -> Record | None:
    cells, at = list[tuple[str, str | None]](), 0
    if time := _TIME.match(line):
        if kind(time[1]) != "time":
            return None
        cells, at = [("time", time[1])], time.end()
    while pair := _PAIR.match(line, at):
        cells.append((pair[1], pair[2]))
        at = pair.end()
    return None if line[at:].strip(" ,;|") else record(cells)


def _rows(lines: Iterable[Record]) -> Iterator[Record]:
    """A row lasts until one of its names comes again."""
    row: Record = {}
    for line in lines:
        if not row.keys().isdisjoint(line):
            yield row
            row = {}
        row |= line
    yield row
