"""Tables and times as text that a spreadsheet shows as written, and that reads back the same."""

from pathlib import Path
from typing import IO

import numpy as np
import polars as pl

from offnormal.core.run import Array, Clock

# An apostrophe before such a start keeps a spreadsheet from running the cell. One already there gets another.
FORMULA = r"'*[=+\-@\t\r]"


def write_csv(frame: pl.DataFrame, file: IO[bytes] | Path, header: bool = True) -> None:
    """Write `frame` as UTF-8 CSV in which no name or text cell can act as a formula."""
    words = pl.selectors.by_dtype(pl.String) | pl.selectors.categorical() | pl.selectors.enum()
    frame = frame.with_columns(_guard(words.as_expr().cast(pl.String)), pl.selectors.float().fill_nan(None))
    frame.columns = pl.select(_guard(pl.lit(pl.Series(frame.columns, dtype=pl.String)))).to_series().to_list()
    frame.write_csv(file, include_header=header)


def _guard(text: pl.Expr) -> pl.Expr:
    number = text.str.contains(r"^-\d+(\.\d+)?$")  # a negative time or label: no formula, and it should stay a number
    guarded = pl.when(number).then(text).otherwise(text.str.replace(f"^({FORMULA})", "'$1"))
    return pl.when(text != "").then(guarded)  # an empty cell, where Polars would write two quotes


def format_time(time: Array, clock: Clock) -> pl.Series:
    """Times as text: ISO 8601, the file's own number, or the row number. NaN gives null."""
    numbers = pl.Series("time", np.asarray(time, dtype=np.float64), nan_to_null=True)
    if clock.kind != "dated":
        return numbers.round(9).cast(pl.String).str.strip_suffix(".0")
    stamps = (numbers * 1e6).round().cast(pl.Int64).cast(pl.Datetime("us"))
    zone = clock.zone
    if zone is None:
        return stamps.dt.to_string("%Y-%m-%dT%H:%M:%S%.f")
    if zone[0] in "+-":
        minutes = int(zone[0] + "1") * (60 * int(zone[1:3]) + int(zone[4:6]))
        return stamps.dt.offset_by(f"{minutes}m").dt.to_string("%Y-%m-%dT%H:%M:%S%.f" + zone)
    return stamps.dt.replace_time_zone("UTC").dt.convert_time_zone(zone).dt.to_string("%Y-%m-%dT%H:%M:%S%.f%:z")
