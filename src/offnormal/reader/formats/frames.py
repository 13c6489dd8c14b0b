"""Parquet files, and pandas, Polars and NumPy tables, as tables."""

from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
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
            block = rows(at, step)
            lines = pl.int_range(above + at + 1, above + at + 1 + len(block), eager=True).alias(LINE)
            yield pl.DataFrame([*(_plain(cells).alias(str(j)) for j, cells in enumerate(block)), lines])

    return Table(place, names, units, read)


def open_parquet(path: Path) -> Table:
    def collected(query: Callable[[pl.LazyFrame], pl.LazyFrame]) -> pl.DataFrame:
        try:
            return query(pl.scan_parquet(path, glob=False, hive_partitioning=False)).collect()
        except (pl.exceptions.PolarsError, pl.exceptions.PanicException, OSError):
            raise InputError(f"Cannot read {path} as Parquet. Check that it is whole.") from None

    names, height = collected(lambda scan: scan.head(0)).columns, collected(lambda scan: scan.select(pl.len())).item()
    return _named(str(path), names, lambda at, rows: collected(lambda scan: scan.slice(at, rows)), height)


def open_frame(data: Any, place: str) -> Table:
    try:
        names, columns = _columns(data)
        frame = pl.DataFrame([_series(column).alias(str(j)) for j, column in enumerate(columns)])
    except (TypeError, ValueError, pl.exceptions.PolarsError) as error:
        raise InputError(
            f"{place} ({type(data).__name__}) is not a table of rows and columns. "
            "Give a file, a folder, or a pandas, Polars or NumPy table."
        ) from error
    return _named(place, names, frame.slice, len(frame))


def _named(place: str, names: list[str], rows: Slicer, height: int) -> Table:
    names = ["" if name.startswith("__index_level_") else clean(name) for name in names]
    return sliced(place, names, units_in(names), rows, height)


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
    if hasattr(data, "iloc"):  # pandas: an index with a name, or of times, is data too
        table = data.to_frame() if data.ndim == 1 else data
        levels = [table.index.get_level_values(i) for i in range(table.index.nlevels)]
        levels = [level for level in levels if level.name is not None or level.dtype.kind in "MmfO"]
        numbered = list(table.columns) == list(range(table.shape[1]))
        names = ["" if numbered else " ".join(map(str, np.atleast_1d(name))) for name in table.columns]
        leading = [str(level.name or ("time" if level.dtype.kind == "f" else "")) for level in levels]
        return leading + names, [*levels, *(table.iloc[:, j] for j in range(table.shape[1]))]
    raise TypeError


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
