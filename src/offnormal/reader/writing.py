"""Tables as text that a spreadsheet shows as written, and that reads back the same."""

from pathlib import Path
from typing import IO

import polars as pl

# An apostrophe before such a start keeps a spreadsheet from running the cell. One already there gets another.
FORMULA = r"'*[=+\-@\t\r]"


def write_csv(frame: pl.DataFrame, file: IO[bytes] | Path, header: bool = True) -> None:
    """Write `frame` as UTF-8 CSV in which no name or text cell can act as a formula."""
    frame = pl.DataFrame(list(map(_cells, frame)))
    if header:
        frame.columns = _cells(pl.Series(frame.columns, dtype=pl.String)).to_list()
    frame.write_csv(file, include_header=header)


def _cells(column: pl.Series) -> pl.Series:
    if column.dtype.is_float():
        return column.fill_nan(None)
    if column.dtype not in (pl.String, pl.Categorical, pl.Enum):
        return column
    text = column.cast(pl.String)
    if text.str.contains(f"^{FORMULA}").any():
        number = text.str.contains(r"^-\d+(\.\d+)?$")  # a negative time or label: no formula, so it stays a number
        text = text.zip_with(number, text.str.replace(f"^({FORMULA})", "'$1"))
    return text.zip_with(text != "", pl.Series([None], dtype=pl.String))  # where Polars would write two quotes
