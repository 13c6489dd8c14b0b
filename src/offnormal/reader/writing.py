"""Tables as text that a spreadsheet shows as written, and that reads back the same."""

from pathlib import Path
from typing import IO

import polars as pl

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
