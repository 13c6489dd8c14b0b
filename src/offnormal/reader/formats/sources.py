"""What the user gave, as the tables in it."""

import re
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from offnormal.core.errors import InputError
from offnormal.reader.formats.frames import open_frame, open_parquet, sliced
from offnormal.reader.formats.text import Dialects, open_text
from offnormal.reader.settings import ReadSettings
from offnormal.reader.table import LINE, Table

_WORKBOOKS = (".xlsx", ".xlsm", ".xls")
_PARQUET = (".parquet", ".pq")
_DATA = re.compile(r"(?i).*(\.(csv|tsv|tab|txt|dat|log|prn|asc|lvm|jsonl|ndjson)(\.gz)?|\.(xls[xm]?|parquet|pq))")
_NOT_DATA = re.compile(r"(?i)[.~].*|__MACOSX|(readme|licen[cs]e|notice|changelog)(\.txt)?")
_RESULTS = re.compile(r"(rows|events|history|notices|expected|repaired|ageing|corrected)\.csv")


@dataclass(frozen=True, eq=False)
class Source:
    """A table that is not open yet."""

    open: Callable[[], Table]
    path: Path | None = None
    sheet: str | None = None
    found: bool = False  # in a folder or among sheets, rather than named by the user


def items(data: Any) -> list[tuple[Any, bool]]:
    """Each file once and each table, and whether it was found in a folder."""
    found: dict[Any, tuple[Any, bool]] = {}
    for item, inside in _expand(data):
        found.setdefault(item.resolve() if isinstance(item, Path) else len(found), (item, inside))
    return list(found.values())


def files(data: Any) -> list[Path]:
    """The files that reading `data` opens."""
    return [item for item, _ in items(data) if isinstance(item, Path)]


def sources(item: Any, found: bool, settings: ReadSettings, place: str, known: Dialects) -> list[Source]:
    """The tables in one file or frame. `place` names a frame."""
    if not isinstance(item, Path):
        return [Source(partial(open_frame, item, place))]
    if item.suffix.lower() in _WORKBOOKS:
        from offnormal.reader.formats.workbook import open_sheet, sheet_names

        names = sheet_names(item, settings)
        return [
            Source(partial(open_sheet, item, name, settings), item, name, found or len(names) > 1) for name in names
        ]
    if item.suffix.lower() in _PARQUET:
        return [Source(partial(open_parquet, item), item, found=found)]
    return [Source(lambda: _upright(open_text(item, settings, known), settings.transposed), item, found=found)]


def run_names(chosen: list[Source]) -> list[str]:
    """Each file's name without its suffix, with its sheet, folders or suffix only where that is needed to be unique."""
    sheets = Counter(source.path for source in chosen if source.sheet)
    spellings = []
    for number, source in enumerate(chosen, 1):
        path = source.path.absolute() if source.path else Path(f"table-{number}")
        sheet = f"/{source.sheet}" if sheets[source.path] > 1 else ""
        stem, folders = path.name if path.is_dir() else stem_of(path), path.parts[1:-1]
        leading = ["".join(f"{part}/" for part in folders[at:]) for at in range(len(folders), -1, -1)]
        spellings.append([f"{lead}{name}{sheet}" for lead in leading for name in (stem, path.name)])
    names = pl.Series([name for own in spellings for name in dict.fromkeys(own)], dtype=pl.String)
    shared = set(names.filter(names.is_duplicated()))
    return [next((name for name in own if name not in shared), own[-1]) for own in spellings]


def stem_of(path: Path) -> str:
    return Path(re.sub(r"(?i)\.gz$", "", path.name)).stem


def _expand(data: Any) -> Iterator[tuple[Any, bool]]:
    if isinstance(data, list | tuple | Iterator):
        for part in data:
            yield from _expand(part)
    elif not isinstance(data, str | Path):
        yield data, False
    elif (path := Path(data)).is_dir():
        inside = [one for one in path.rglob("*") if _is_data(one, path)]
        if not inside:
            raise InputError(f"The folder {path} holds no CSV, text, Excel or Parquet file of data. Check the name.")
        for one in sorted(inside, key=lambda one: re.sub(r"\d+", lambda digits: digits[0].zfill(20), one.as_posix())):
            yield one, True
    elif path.is_file():
        yield path, False
    elif path.exists():
        raise InputError(f"{path} is a pipe or a device, which cannot be read again. Save it to a file first.")
    else:
        raise InputError(f"{path} does not exist. Check the name.")


def _is_data(path: Path, folder: Path) -> bool:
    if not _DATA.fullmatch(path.name) or any(map(_NOT_DATA.fullmatch, path.relative_to(folder).parts)):
        return False
    if _RESULTS.fullmatch(path.name) and path.with_name("report.html").exists():
        return False
    return path.is_file()


def _upright(table: Table, transposed: bool | None) -> Table:
    """Bare numbers with a channel on each line are turned: there the lines differ in level, and the columns do not."""
    if transposed is False or (
        not transposed and (any(table.names) or len(table.head) > len(table.names) or table.done < 1)
    ):
        return table
    cells = pl.concat([table.head.clear(), *table.read()]).drop(LINE)
    if not transposed:
        numbers = cells.cast(pl.Float64, strict=False).to_numpy() if 1 < len(cells) < cells.width / 3 else np.nan
        if (
            not np.isfinite(numbers).all()
            or np.median(np.ptp(numbers, axis=1)) >= np.median(np.ptp(numbers, axis=0)) / 4
        ):
            return table
    table.check_lines(0)
    turned = cells.transpose()
    blank = [""] * turned.width
    table.note("Each line is a channel, and each column a sample (setting: transposed).")
    return replace(
        sliced(table.place, blank, blank, turned.slice, len(turned)), decimal=table.decimal, notes=table.notes
    )
