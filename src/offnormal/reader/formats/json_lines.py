"""JSON Lines: an object on each line."""

import re
from collections.abc import Iterator
from typing import Any

from pydantic_core import from_json

from offnormal.reader.formats.file import File
from offnormal.reader.formats.records import Record, holds_records, open_records, record
from offnormal.reader.formats.text import with_gzip
from offnormal.reader.table import Table

SUFFIXES = with_gzip(".jsonl", ".ndjson")

_WRAPPERS = ("values", "fields", "tags")  # objects whose name is no part of their members' names
_LAST_COMMA = re.compile(r", ?\},?$|\},$")  # a program that prints its own JSON may end each part with a comma


def open_table(file: File) -> Table | None:
    return open_records(file.text, _parse, "JSON Lines") if holds_records(file.text, _parse) else None


def _parse(line: str) -> Record | None:
    if not line.startswith("{"):
        return None
    try:
        return record(list(_flat(from_json(_LAST_COMMA.sub("}", line)))))
    except ValueError:
        return None


def _flat(members: dict[str, Any], prefix: str = "") -> Iterator[tuple[str, str | None]]:
    for name, value in members.items():
        if isinstance(value, dict):
            yield from _flat(value, "" if name in _WRAPPERS else f"{prefix}{name}.")
        else:
            yield prefix + name, None if value is None or isinstance(value, list) else str(value)
