"""A time that stands in several columns, joined into one cell."""

import re
from collections.abc import Callable, Sequence
from functools import partial

import polars as pl

from offnormal.reader.names import gist
from offnormal.reader.table import Table, texts
from offnormal.reader.time.stamps import DAY, parse_elapsed

MILLISECONDS = "millitm|ms|msec|millis(econds?)?"  # a column of them, beside a date and a time of day
_PACKED = re.compile(r"(?i)\b(?:ddmmyy|mmddyy|yymmdd|ddmmyyyy|mmddyyyy)\b")  # a header that spells out its dates


def joiner(table: Table, columns: Sequence[int], time_format: str | None) -> Callable[[pl.DataFrame], pl.Series]:
    """What gives the cells of a block's times. The table's head shows how its columns go together."""
    if len(columns) == 1:
        return lambda block: block.to_series(columns[0])

    def parts(block: pl.DataFrame) -> list[pl.Series]:
        return [texts(block.to_series(j)).str.replace(r"( 00:00:00\.?0*|\.0)$", "") for j in columns]

    days, clocks, *_ = parts(table.head.head(10_000))
    join: Callable[..., pl.Series]
    if len(columns) > 2 and not re.fullmatch(MILLISECONDS, gist(table.names[columns[2]])):
        join = _calendar
    elif time_format == "excel" or (days.str.contains(r"^\d{5}$").all() and clocks.str.contains(r"^0[.,]\d+$").any()):
        join = _spreadsheet_days
    else:
        digits = max((len(cell) + len(cell) % 2 for cell in clocks.str.extract(r"^(\d{1,6})$") if cell), default=0)
        packed = None if time_format else _PACKED.search(f"{table.names[columns[0]]} {table.units[columns[0]]}")
        join = partial(_day_and_clock, digits=digits, packed=packed[0].lower() if packed else None)
    return lambda block: join(*parts(block))


def _calendar(year: pl.Series, *smaller: pl.Series) -> pl.Series:
    stamp = year
    for mark, part in zip("-- ::", smaller, strict=False):
        stamp = stamp + mark + part.str.zfill(2)
    return stamp


def _spreadsheet_days(day: pl.Series, clock: pl.Series, *_: pl.Series) -> pl.Series:
    """The time of day is a fraction of the day, or is spelled out."""
    fraction = clock.str.replace(",", ".").cast(pl.Float64, strict=False)
    return day.cast(pl.Float64, strict=False) + fraction.fill_null(pl.Series(parse_elapsed(clock) / DAY))


def _day_and_clock(
    day: pl.Series,
    clock: pl.Series,
    milliseconds: pl.Series | None = None,
    *_: pl.Series,
    digits: int,
    packed: str | None,
) -> pl.Series:
    """A report may give the day only where it changes. As numbers, 051424 and 090500 have lost their first zero."""
    day = day.forward_fill()
    if len(str(day.first())) <= 8:
        day = day.str.replace(r"^(\d{5}|\d{7})$", "0$1")
    if packed:
        pattern = packed.replace("yyyy", "%Y").replace("yy", "%y").replace("mm", "%m").replace("dd", "%d")
        day = day.str.to_date(pattern, strict=False).cast(pl.String).fill_null(day)
    stamp = day + " " + clock.str.zfill(digits)
    return stamp if milliseconds is None else stamp + "." + milliseconds.fill_null("0").str.zfill(3)
