"""Tables that have a channel on each line, and a sample in each column."""

from dataclasses import replace

import numpy as np
import polars as pl

from offnormal.reader.formats.frames import sliced
from offnormal.reader.table import LINE, Table


def upright(table: Table, transposed: bool | None) -> Table:
    """The table, turned if the setting says so or, without one, if it is bare numbers that lie on their side."""
    if transposed is False:
        return table
    if transposed is None and (any(table.names) or len(table.head) > len(table.names) or table.done < 1):
        return table
    cells = pl.concat([table.head.clear(), *table.read()]).drop(LINE)
    if transposed is None and not _lies_on_its_side(cells):
        return table
    table.check_whole()
    table.note("Each line is a channel, and each column a sample (setting: transposed).")
    turned = cells.transpose()
    blank = [""] * turned.width
    whole = sliced(table.place, blank, blank, turned.slice, len(turned))
    return replace(whole, decimal=table.decimal, notes=table.notes)


def _lies_on_its_side(cells: pl.DataFrame) -> bool:
    """It is far wider than long, and its lines differ in level while its columns do not."""
    if not 1 < len(cells) < cells.width / 3:
        return False
    numbers = cells.cast(pl.Float64, strict=False).to_numpy()
    if not np.isfinite(numbers).all():
        return False
    along_lines, down_columns = (np.median(np.ptp(numbers, axis=axis)) for axis in (1, 0))
    return bool(along_lines < down_columns / 4)
