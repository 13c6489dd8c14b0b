"""The sheets of a workbook as tables."""

import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Literal

import fastexcel
import polars as pl

from offnormal.core.errors import InputError
from offnormal.reader import limits
from offnormal.reader.cells import decimal_mark
from offnormal.reader.formats.frames import sliced
from offnormal.reader.formats.header import TOP, find_header
from offnormal.reader.names import match, suggestion
from offnormal.reader.settings import ReadSettings
from offnormal.reader.table import Table, check_width


def sheet_names(path: Path, settings: ReadSettings) -> list[str]:
    """The sheets to read, once the workbook is known to be within the limits."""
    with _opened(path):
        if path.suffix.lower() != ".xls":
            _check_size(path)
        names = fastexcel.read_excel(path).sheet_names
    places = match(names, settings.sheets)
    if settings.sheets and not any(place is not None for place in places):
        raise InputError(f"{path} has no sheet {settings.sheets[0]!r}. {suggestion(settings.sheets[0], names)}")
    return [name for i, name in enumerate(names) if i in places or not settings.sheets]


def open_sheet(path: Path, sheet: str, settings: ReadSettings) -> Table:
    def load(kind: Literal["string", "float", "boolean"]) -> pl.DataFrame:
        with _opened(path):
            return fastexcel.read_excel(path).load_sheet(sheet, header_row=None, skip_rows=0, dtypes=kind).to_polars()

    text, place = load("string"), f"{path}, sheet {sheet!r}"
    check_width(text.width, place)
    used = [column.name for column in text if column.null_count() < len(text)]
    cells = pl.DataFrame(list(map(_unrounded, text[used], load("float")[used])))
    rows = [list(row) for row in cells.head(TOP).fill_null("").iter_rows()]
    header = find_header(rows, place, settings.header_row)
    mark = settings.decimal or decimal_mark(
        "\n".join(cell for row in rows[header.start :] for cell in row if "," in cell)
    )
    if mark == ",":  # numbers stored as text; only a cell that holds a true number reads as a boolean
        pairs = zip(cells, load("boolean")[used], strict=True)
        cells = pl.DataFrame([one.zip_with(true.is_null(), one.str.replace(r"\.", ",")) for one, true in pairs])
    body = cells[header.start :, : len(header.names)]
    return replace(
        sliced(place, header.names, header.units, body.slice, len(body), header.start), decimal=mark, zone=header.zone
    )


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
                numbers = (sum((ord(c) - 64) * 26**i for i, c in enumerate(reversed(one))) for one in letters)
                columns = max(columns, *numbers)
    return rows * columns


@contextmanager
def _opened(path: Path) -> Iterator[None]:
    try:
        yield
    except InputError:
        raise
    except Exception as error:  # a damaged archive fails in many ways, in two libraries
        raise InputError(f"Cannot read {path} as a workbook. Save it again as .xlsx, with no password.") from error
