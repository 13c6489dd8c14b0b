"""What the user gave, as the tables in it."""

import os
import re
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

from offnormal.core.errors import InputError
from offnormal.reader.formats import database, delimited, foreign, json_lines, labview, parquet, serial_log, workbook
from offnormal.reader.formats.file import File, Request
from offnormal.reader.formats.frames import open_frame
from offnormal.reader.table import Table

# The first that claims a file opens it. Delimited text claims all that is left.
FORMATS = (
    database,
    workbook,
    parquet,
    json_lines,
    serial_log,
    labview,
    foreign,
    delimited,
)

_SUFFIXES = tuple(suffix for one in FORMATS for suffix in one.SUFFIXES)
_NOT_DATA = re.compile(r"(?i)[.~].*|__MACOSX|(readme|licen[cs]e|notice|changelog)(\.txt)?")
_RESULTS = re.compile(r"(rows|events|history|notices|expected|repaired|ageing|corrected)\.csv")


class Item(NamedTuple):
    data: Any  # a path, a frame, or a run that was read before
    found: bool  # in a folder, rather than named by the user


@dataclass(frozen=True, eq=False)
class Source:
    """A table that is not open yet."""

    open: Callable[[], Table]
    path: Path | None = None
    sheet: str | None = None
    found: bool = False  # in a folder or among sheets, rather than named by the user


def items(data: Any) -> list[Item]:
    """The files and frames in `data`, with each file once."""
    unique: dict[str | int, Item] = {}
    for item in _expand(data):
        unique.setdefault(os.path.realpath(item.data) if isinstance(item.data, Path) else len(unique), item)
    return list(unique.values())


def files(data: Any) -> list[Path]:
    """The files that reading `data` opens."""
    return [item.data for item in items(data) if isinstance(item.data, Path)]


def sources(item: Item, request: Request, place: str) -> list[Source]:
    """The tables in one file or frame. `place` is what messages call a frame."""
    if not isinstance(path := item.data, Path):
        return [Source(partial(open_frame, item.data, place))]
    if not workbook.is_workbook(path):
        return [Source(partial(_open, path, request), path, found=item.found)]
    sheets = workbook.sheet_names(path, request.settings)
    return [Source(partial(_open, path, request, one), path, one, item.found or len(sheets) > 1) for one in sheets]


def run_names(chosen: list[Source]) -> list[str]:
    """Each file's name without its suffix, with its sheet, folders or suffix only where that is needed to be unique."""
    sheets = Counter(source.path for source in chosen if source.sheet)
    choices = []  # for each source, from the shortest name to the longest
    for number, source in enumerate(chosen, 1):
        path = source.path.absolute() if source.path else Path(f"table-{number}")
        sheet = f"/{source.sheet}" if sheets[source.path] > 1 else ""
        stem, folders = path.name if path.is_dir() else stem_of(path), path.parts[1:-1]
        leading = ["".join(f"{part}/" for part in folders[at:]) for at in range(len(folders), -1, -1)]
        choices.append([f"{lead}{name}{sheet}" for lead in leading for name in (stem, path.name)])
    uses = Counter(name for own in choices for name in set(own))
    return [next((name for name in own if uses[name] == 1), own[-1]) for own in choices]


def stem_of(path: Path) -> str:
    return Path(re.sub(r"(?i)\.gz$", "", path.name)).stem


def _open(path: Path, request: Request, sheet: str | None = None) -> Table:
    file = File(path, request, sheet)
    return next(filter(None, (one.open_table(file) for one in FORMATS)))


def _expand(data: Any) -> Iterator[Item]:
    if isinstance(data, list | tuple | Iterator):
        for part in data:
            yield from _expand(part)
    elif not isinstance(data, str | Path):
        yield Item(data, found=False)
    elif (path := Path(data)).is_dir():
        inside = [one for one in path.rglob("*") if _is_data(one, path)]
        if not inside:
            raise InputError(f"The folder {path} holds no CSV, text, Excel or Parquet file of data. Check the name.")
        for one in sorted(inside, key=_natural_order):
            yield Item(one, found=True)
    elif path.is_file():
        yield Item(path, found=False)
    elif path.exists():
        raise InputError(f"{path} is a pipe or a device, which cannot be read again. Save it to a file first.")
    else:
        raise InputError(f"{path} does not exist. Check the name.")


def _natural_order(path: Path) -> str:
    """Day 2 comes before day 10."""
    return re.sub(r"\d+", lambda digits: digits[0].zfill(20), path.as_posix())


def _is_data(path: Path, folder: Path) -> bool:
    if not path.name.lower().endswith(_SUFFIXES) or any(map(_NOT_DATA.fullmatch, path.relative_to(folder).parts)):
        return False
    if _RESULTS.fullmatch(path.name) and path.with_name("report.html").exists():
        return False
    return path.is_file()
