"""Parquet files."""

from collections.abc import Callable

import polars as pl

from offnormal.core.errors import InputError
from offnormal.reader.formats.file import File
from offnormal.reader.formats.frames import named
from offnormal.reader.table import Table

SUFFIXES = (".parquet", ".pq")


def open_table(file: File) -> Table | None:
    if file.suffix not in SUFFIXES:
        return None

    def collected(query: Callable[[pl.LazyFrame], pl.LazyFrame]) -> pl.DataFrame:
        try:
            return query(pl.scan_parquet(file.path, glob=False, hive_partitioning=False)).collect()
        except (pl.exceptions.PolarsError, pl.exceptions.PanicException, OSError):
            raise InputError(f"Cannot read {file.path} as Parquet. Check that it is whole.") from None

    names = collected(lambda scan: scan.head(0)).columns
    height = collected(lambda scan: scan.select(pl.len())).item()
    return named(str(file.path), names, lambda at, rows: collected(lambda scan: scan.slice(at, rows)), height)
