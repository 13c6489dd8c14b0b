"""The sheets of an Excel workbook."""

import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Literal

import numpy as np
import polars as pl

from offnormal.core.errors import InputError
from offnormal.reader import limits
from offnormal.reader.cells import decimal_mark
from offnormal.reader.formats.file import File
from offnormal.reader.formats.frames import sliced
from offnormal.reader.formats.header import find_header
from offnormal.reader.names import match, suggestion
from offnormal.reader.settings import ReadSettings
from offnormal.reader.table import Table, check_width
from offnormal.reader.time.stamps import open_orders, parse_dates

SUFFIXES = (".xlsx", ".xlsm", ".xls")

_SIGNATURES = (b"PK", b"\xd0\xcf")  # of a zip archive, and of the older compound file
_TRUE_DATE = r"^(?P<y>[0-9]{4})-(?P<m>[0-9]{2})-(?P<d>[0-9]{2}) "  # as the parser spells a cell that holds a date
_TYPED_DATE = r"^ *[0-9]{1,2}[-/.][0-9]{1,2}[-/.][0-9]{2}"
_DAY_ZERO = r"^(1899|190[0-4])-[0-9]{2}-[0-9]{2} "  # a duration comes as a date soon after the workbook's first day


def is_workbook(path: Path) -> bool:
    """Some loggers write delimited text and call it .xls, so that Excel opens it."""
    if path.suffix.lower() != ".xls":
        return path.suffix.lower() in SUFFIXES
    with _opened(path), path.open("rb") as file:
        return file.read(2) in _SIGNATURES


def sheet_names(path: Path, settings: ReadSettings) -> list[str]:
    """The sheets to read, once the workbook is known to be within the limits."""
    import fastexcel

    with _opened(path):
        if zipfile.is_zipfile(path):
            _check_size(path)
        names = fastexcel.read_excel(path).sheet_names
    places = match(names, settings.sheets)
    if settings.sheets and all(place is None for place in places):
        raise InputError(f"{path} has no sheet {settings.sheets[0]!r}. {suggestion(settings.sheets[0], names)}")
    return [name for i, name in enumerate(names) if i in places or not settings.sheets]


def open_table(file: File) -> Table | None:
    if file.sheet is None:
        return None
    place = f"{file.path}, sheet {file.sheet!r}"
    text = _load(file, "string")
    check_width(text.width, place)
    used = [column.name for column in text if column.null_count() < len(text)]
    cells = pl.DataFrame(list(map(_unrounded, text[used], _load(file, "float")[used])))
    dates = [column.name for column in cells if column.str.contains(_TRUE_DATE).any()]
    if durations := [name for name in dates if cells[name].str.contains(_DAY_ZERO).any()]:
        cells = cells.with_columns(list(map(_as_elapsed, cells[durations], _load(file, "duration")[durations])))
    retyped = [column for name in dates if (column := _as_typed(cells[name])) is not None]
    cells = cells.with_columns(retyped)

    rows = list(map(list, cells.head((file.settings.header_row or 0) + limits.TOP).fill_null("").iter_rows()))
    header = find_header(rows, place, file.settings.header_row)
    commas = "\n".join(cell for row in rows[header.start :] for cell in row if "," in cell)
    decimal = file.settings.decimal or decimal_mark(commas)
    if decimal == ",":  # numbers stored as text; only a cell that holds a true number reads as a boolean
        pairs = zip(cells, _load(file, "boolean")[used], strict=True)
        cells = pl.DataFrame([one.zip_with(true.is_null(), one.str.replace(r"\.", ",")) for one, true in pairs])

    body = cells[header.start :, : len(header.names)]
    table = sliced(place, header.names, header.units, body.slice, len(body), header.start)
    table.decimal = decimal
    header.apply(table)
    if retyped:
        table.note("Excel had turned only some of the dates from text into dates. All are read as they were typed.")
    return table


def _load(file: File, kind: Literal["string", "float", "boolean", "duration"]) -> pl.DataFrame:
    """Every cell of the sheet as one type, and null where it is of another."""
    import fastexcel

    with _opened(file.path):
        book = fastexcel.read_excel(file.path)
        return book.load_sheet(str(file.sheet), header_row=None, skip_rows=0, dtypes=kind).to_polars()


def _as_elapsed(text: pl.Series, durations: pl.Series) -> pl.Series:
    """Times of day and durations as `30:15:00.000`, and other cells as they are."""
    milliseconds = durations.dt.total_milliseconds()
    hours, rest = milliseconds // 3_600_000, (milliseconds % 3_600_000).cast(pl.Datetime("ms"))
    elapsed = hours.cast(pl.String).str.zfill(2) + rest.dt.to_string(":%M:%S%.f")
    is_duration = (hours.is_between(0, 50 * 365 * 24) & text.str.contains(_TRUE_DATE)).fill_null(False)
    return elapsed.zip_with(is_duration, text).alias(text.name)


def _as_typed(cells: pl.Series) -> pl.Series | None:
    """A column of true dates and dates in text, all as text. None for any other column.

    Where Excel expects the other order, it turns days 1 to 12 into dates with day and month swapped, and leaves the
    rest as text. Of the two ways to read its dates, the right one is that in which the time jumps less.
    """
    typed = cells.filter(cells.str.contains(_TYPED_DATE))
    orders, _ = open_orders([typed], by_sequence=False) if len(typed) else ([], "")
    if orders not in (["dmy"], ["mdy"]):
        return None
    spellings = [cells.str.replace(_TRUE_DATE, spelling) for spelling in ("$d/$m/$y ", "$m/$d/$y ")]

    def unrest(dates: pl.Series) -> tuple[int, float]:
        wall, _ = parse_dates(dates, orders[0])
        return int(np.isnan(wall).sum()), np.abs(np.diff(wall[~np.isnan(wall)])).sum()

    return min(spellings, key=unrest)


def _unrounded(text: pl.Series, exact: pl.Series) -> pl.Series:
    """A sheet gives its numbers as text with nine decimals at most."""
    rounded = (text.cast(pl.Float64, strict=False) != exact).fill_null(False)
    return exact.cast(pl.String).zip_with(rounded, text) if rounded.any() else text


def _check_size(path: Path) -> None:
    with zipfile.ZipFile(path) as archive:
        if sum(member.file_size for member in archive.infolist()) > limits.WORKBOOK:
            raise InputError(f"{path} unpacks to more than {limits.WORKBOOK // 10**6} MB. Save it as CSV or Parquet.")
        for name in archive.namelist():
            if name.endswith(".xml") and _area(archive, name) > limits.SHEET:
                raise InputError(
                    f"{path} has a sheet that spans more than {limits.SHEET:,} cells. "
                    "Delete stray cells far from the data, or save it as CSV."
                )


def _area(archive: zipfile.ZipFile, name: str) -> int:
    """The cells from A1 to the farthest that holds something: the parser makes room for all of them."""
    rows = columns = 0
    with archive.open(name) as file:
        while text := file.read(limits.BLOCK) + file.readline(200):
            found = pl.Series([text.decode("latin-1")]).str.extract_all(r'r="[A-Z]{1,3}[0-9]{1,9}"(?:[^>]*[^/>])?>')
            places = found.explode().drop_nulls().str.extract_groups(r"(?P<column>[A-Z]+)(?P<row>[0-9]+)").struct
            if len(letters := places["column"].unique()):
                rows = max(rows, int(places["row"].cast(int).max()))  # type: ignore[arg-type]
                columns = max(columns, *map(_column_number, letters))
    return rows * columns


def _column_number(letters: str) -> int:
    """A is 1, and AA is 27."""
    return sum((ord(letter) - ord("A") + 1) * 26**power for power, letter in enumerate(reversed(letters)))


@contextmanager
def _opened(path: Path) -> Iterator[None]:
    try:
        yield
    except InputError:
        raise
    except Exception as error:  # a damaged archive fails in many ways, in two libraries
        raise InputError(f"Cannot read {path} as a workbook. Save it again as .xlsx, with no password.") from error
