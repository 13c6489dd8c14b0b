"""pandas, Polars and NumPy tables, and any other rows that can be had in slices."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Any

import numpy as np
import polars as pl

from offnormal.core.errors import InputError
from offnormal.reader import limits
from offnormal.reader.names import clean, units_in
from offnormal.reader.table import LINE, Table

Slicer = Callable[[int, int], pl.DataFrame]


def sliced(place: str, names: list[str], units: list[str], rows: Slicer, height: int, above: int = 0) -> Table:
    """A table whose rows can be had in any slice. `above` of the file's rows come before them."""
    step = max(limits.BLOCK // 8 // max(len(names), 1), 1)

    def read() -> Iterator[pl.DataFrame]:
        for at in range(0, height if names else 0, step):
            yield as_block(rows(at, step), above + at + 1)

    return Table(place, names, units, read)


def named(place: str, names: list[str], rows: Slicer, height: int) -> Table:
    """As `sliced`, for columns that carry their own names."""
    names = ["" if name.startswith("__index_level_") else clean(name) for name in names]
    return sliced(place, names, units_in(names), rows, height)


def as_block(columns: Iterable[pl.Series], first_line: int) -> pl.DataFrame:
    """Columns of any type as a table's block."""
    cells = [_plain(column).alias(str(j)) for j, column in enumerate(columns)]
    return pl.DataFrame([*cells, pl.int_range(first_line, first_line + len(cells[0]), eager=True).alias(LINE)])


def open_frame(data: Any, place: str) -> Table:
    try:
        names, columns = _columns(data)
        frame = pl.DataFrame([_series(column).alias(str(j)) for j, column in enumerate(columns)])
    except (TypeError, ValueError, pl.exceptions.PolarsError) as error:
        raise InputError(
            f"{place} ({type(data).__name__}) is not a table of rows and columns. "
            "Give a file, a folder, or a pandas, Polars or NumPy table."
        ) from error
    return named(place, names, frame.slice, len(frame))


def _columns(data: Any) -> tuple[list[str], list[Any]]:
    if isinstance(data, pl.LazyFrame | pl.DataFrame | pl.Series):
        frame = data.collect() if isinstance(data, pl.LazyFrame) else pl.DataFrame(data)
        return frame.columns, frame.get_columns()
    if isinstance(data, Mapping):
        return list(map(str, data)), list(data.values())
    if isinstance(data, np.ndarray):
        if data.dtype.names:
            return list(data.dtype.names), [data[name] for name in data.dtype.names]
        if data.ndim in (1, 2):
            return [""] * len(columns := list(np.atleast_2d(data.T))), columns
    if hasattr(data, "iloc"):
        return _pandas_columns(data.to_frame() if data.ndim == 1 else data)
    raise TypeError


def _pandas_columns(table: Any) -> tuple[list[str], list[Any]]:
    """An index with a name, or of times, is data too."""
    levels = [table.index.get_level_values(i) for i in range(table.index.nlevels)]
    levels = [level for level in levels if level.name is not None or level.dtype.kind in "MmfO"]
    leading = [str(level.name or ("time" if level.dtype.kind == "f" else "")) for level in levels]
    numbered = list(table.columns) == list(range(table.shape[1]))
    names = ["" if numbered else " ".join(map(str, np.atleast_1d(name))) for name in table.columns]
    return leading + names, [*levels, *(table.iloc[:, j] for j in range(table.shape[1]))]


def _series(column: Any) -> pl.Series:
    """A column of anything. pandas is asked only for NumPy arrays, as its other ways out need pyarrow."""
    if isinstance(column, pl.Series):
        return column
    if zone := getattr(getattr(column, "dtype", None), "tz", None):
        utc = pl.Series(column.array.tz_convert(None).to_numpy("datetime64[us]")).dt.replace_time_zone("UTC")
        return utc.dt.convert_time_zone(str(zone)) if "/" in str(zone) else _series(column.astype(str))
    cells = np.asarray(column, dtype=object if isinstance(column, list | tuple) else None)
    if cells.ndim != 1:
        raise TypeError
    if cells.dtype.kind in "Mm":
        return pl.Series(cells.astype(f"{cells.dtype.kind}8[us]"))
    if cells.dtype.kind in "biuf":
        return pl.Series(cells.astype(float) if cells.dtype.kind == "f" else cells)
    return pl.Series([None if cell is None else str(cell) for cell in cells.tolist()], dtype=pl.String)


def _plain(cells: pl.Series) -> pl.Series:
    """Numbers, times or text. A column of lists or bytes holds nothing that we can read."""
    if cells.dtype.is_nested() or cells.dtype in (pl.Binary, pl.Object):
        return pl.repeat(None, len(cells), dtype=pl.String, eager=True)
    return cells if cells.dtype.is_numeric() or cells.dtype.is_temporal() else cells.cast(pl.String)
