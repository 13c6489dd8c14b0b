"""Dates and times of day, in their usual spellings, to seconds.

Polars takes a column's cells apart with one pattern, and each different day is then read once. docs/architecture.md
says why no library of dates does this.
"""

import re
from collections.abc import Iterable
from datetime import date
from functools import lru_cache

import numpy as np
import polars as pl

from offnormal.core.run import Array
from offnormal.reader.table import each_spelling, texts

DAY = 86_400
ORDERS = ("dmy", "mdy", "ymd")
_MONTHS = "jan|jän|ene|gen fe[bv]|fév mar|mär|mrz|mrt a[pbv]r ma[yig]|mei jun|juin|giu jul|juil|lug aug|ao[uû]|ago"
_MONTHS += " se[pt] o[ckut]t nov d[eé][cz]|dic"
_ZONES = {"Z": 0, "UTC": 0, "GMT": 0, "WET": 0, "WEST": 1, "BST": 1, "CET": 1, "MEZ": 1, "CEST": 2, "MESZ": 2, "EET": 2}
_ZONES |= {"EEST": 3, "EST": -5, "EDT": -4, "CST": -6, "CDT": -5, "MST": -7, "MDT": -6, "PST": -8, "PDT": -7}

_N, _WORD, _YEAR = "[0-9]{1,2}", "[A-Za-zÀ-ÿ]{3,10}", "(?:[0-9]{4}|[0-9]{2})"
_DAY_OR_MONTH_FIRST = rf"{_N}[-/.] ?{_N}[-/.] ?{_YEAR}"
_DATES = (
    rf"[0-9]{{4}}[-/.年] ?(?:{_N}|{_WORD})[-/.月] ?{_N}日?",  # 2024-01-15
    _DAY_OR_MONTH_FIRST,  # 15.01.2024
    rf"{_N}(?:st|nd|rd|th)?\.?[-/ ]?{_WORD}\.?,?[-/ ]?{_YEAR}",  # 15-Jan-24
    rf"{_WORD}\.?[-/ ]{_N}(?:st|nd|rd|th)?,?(?:[-/ ][0-9]{{4}})?",  # January 15, 2024
    r"(?:19|20)[0-9]{2}[01][0-9][0-3][0-9]",  # 20240115
)
_CLOCK = rf"(?P<h>{_N})(?:[:.h]?(?P<m>{_N})(?:[:.]?(?P<s>{_N})(?:[.,:](?P<f>[0-9]+))?)?)?"
_STAMP = rf"^(?:[A-Za-z]{{2,9}}\.?,? )??(?P<date>{'|'.join(_DATES)})(?:[T_:,@ -]*{_CLOCK})?(?P<tail>.{{0,40}})$"
_RESPELLED = {
    r"(?:上午|午前|오전) ?([0-9:.]+)": r" \1 AM",
    r"(?:下午|午後|오후) ?([0-9:.]+)": r" \1 PM",
    r"([T_ ][0-9]{2})-([0-9]{2})-([0-9]{2})$": r"\1:\2:\3",
    r"^([0-9]{1,2}:[0-9:.]+(?: ?[AaPp][Mm])?),? +([0-9A-Za-z].{4,18}[0-9])$": r"\2 \1",  # the time before the date
}
_ISO = re.compile(r"\d{4}-\d\d-\d\d([T ])\d\d:\d\d:\d\d(\.\d+)?(Z|[-+]\d\d:\d\d)?")
_TAIL = re.compile(
    r" ?(?:(?P<half>[ap])\.? ?m\.?)? ?(?:(?:UTC|GMT)?(?P<sign>[-+])(?P<h>[01]?[0-9])(?::?(?P<m>[0-5][0-9]))?)?"
    r" ?(?:[(\[]?(?P<zone>Z|[A-Z]{3,4}|[A-Z]+/[A-Z_]+)[)\]]?)? ?(?P<year>[0-9]{4})?",
    re.IGNORECASE,
)
_ELAPSED = (
    r"^(?:(?P<d>[0-9]{1,6}) ?(?:days?|d),? )?(?P<h>[0-9]{1,6}):(?P<m>[0-5]?[0-9])(?::(?P<s>[0-5]?[0-9]))?"
    r"(?:[.,](?P<f>[0-9]+))? ?(?P<half>[AaPp][Mm])?$"
)
RANGE_END = r" ?[-\u2013] ?[0-9]{1,2}:[0-9]{2}(?::[0-9]{2})?$"  # of a meter's interval, as in 13:00-13:30
_IS_STAMP, _IS_ELAPSED, _RANGE_END = map(re.compile, (_STAMP, _ELAPSED, RANGE_END))


def is_date(text: str) -> bool:
    """Whether a cell holds a date, with or without a time."""
    text = _RANGE_END.sub("", text[:99])
    for spelled, plain in _RESPELLED.items():
        text = re.sub(spelled, plain, text)
    found = _IS_STAMP.match(text)
    return found is not None and any(_midnight(f"{found['date']}|{found['tail']}", order) for order in ORDERS)


def is_elapsed(text: str) -> bool:
    """Whether a cell holds a time of day or a duration, with no date."""
    return bool(_IS_ELAPSED.match(_RANGE_END.sub("", text[:99])))


def plausible(wall: Array) -> Array:
    """Seconds since 1970, with NaN for those outside the years 1900 to 2198."""
    return np.where(np.abs(wall - 2.5e9) < 4.7e9, wall, np.nan)


def parse_dates(text: pl.Series, order: str | None) -> tuple[Array, Array]:
    """Seconds since 1970 on the wall clock, and the seconds that it is ahead of UTC. NaN where either is unknown."""
    if found := _ISO.fullmatch(str(text.first())):  # most files, and many times as fast
        pattern = f"%Y-%m-%d{found[1]}%H:%M:%S{'%.f' if found[2] else ''}{found[3] or ''}"
        wall = text.str.to_datetime(pattern, time_unit="us", strict=False, cache=False).to_physical().to_numpy() / 1e6
        if not np.isnan(plausible(wall)).any() and (day := _midnight(f"2000-01-01|{found[3] or ''}", None)):
            return wall, np.full(len(wall), day[1])
    parts = _parts(texts(text))
    midnight, offset, half = each_spelling(parts["day"], lambda day: (day and _midnight(day, order)) or (np.nan,) * 3).T
    hour, minute, second, micro = _numbers(parts)
    valid = (hour * 3600 + minute * 60 + second <= DAY) & (minute < 60) & (second <= 60)
    valid &= (hour <= 12) | (half != 0)  # 13:00 PM is only redundant, but 13:00 AM is wrong
    hour = np.where(np.isnan(half), hour, hour % 12 + 12 * half)
    wall = ((midnight + hour * 3600 + minute * 60 + second) * 1e6 + micro) / 1e6
    return np.where(valid, wall, np.nan), offset


def parse_elapsed(text: pl.Series) -> Array:
    """Times of day and durations, in seconds. `05:07.5` is in minutes, as a spreadsheet shows it."""
    parts = text.str.extract_groups(_ELAPSED).struct.unnest()
    hour, minute, second, micro = _numbers(parts)
    half = parts["half"].str.contains("[Pp]").cast(pl.Float64).to_numpy()
    hour = np.where(np.isnan(half), hour, hour % 12 + 12 * half) + 24 * parts["d"].cast(int).fill_null(0).to_numpy()
    short = (parts["s"].is_null() & parts["f"].is_not_null()).to_numpy()
    seconds = np.where(short, hour * 60 + minute, hour * 3600 + minute * 60 + second) + micro / 1e6
    return np.where(parts["h"].is_null().to_numpy(), np.nan, seconds)


def open_orders(blocks: Iterable[pl.Series], by_sequence: bool = True) -> tuple[list[str], str]:
    """The orders of day and month that these times allow, and one such date. No order matters where there is none.

    With `by_sequence`, an order in which the days follow each other rules the others out.
    """
    days: dict[str, None] = {}
    orders, timed = list(ORDERS), False
    for text in blocks:
        parts = _parts(text).filter(pl.col("day").str.contains(f"^{_DAY_OR_MONTH_FIRST}\\|"))
        timed = timed or parts["h"].n_unique() > 1
        days |= dict.fromkeys(day for day in parts["day"].unique(maintain_order=True) if is_date(day.partition("|")[0]))
        if not days:
            break
        read = {order: [one[0] for day in days if (one := _midnight(day, order))] for order in ORDERS}
        orders = [order for order in ORDERS if len(read[order]) == max(map(len, read.values()))]
        if len(orders) == 1:
            break
    if not days:
        return [], ""
    sample = next(iter(days)).partition("|")[0]
    daily = [order for order in orders if set(np.diff(np.unique(read[order]))) == {DAY}]
    if by_sequence and len(daily) == 1 and (timed or daily == ["ymd"]):
        return daily, sample
    orders = [order for order in orders if order != "ymd"] or orders
    if len(orders) == 2 and read["dmy"] == read["mdy"]:
        return [], ""
    return ["dmy"] if "." in sample and "dmy" in orders else orders, sample


def _parts(text: pl.Series) -> pl.DataFrame:
    if text.str.contains("|".join(_RESPELLED)).any():
        for spelled, plain in _RESPELLED.items():
            text = text.str.replace(spelled, plain.replace("\\", "$"))
    parts = text.str.replace("  +", " ").str.extract_groups(_STAMP).struct.unnest()
    return parts.with_columns(day=pl.col("date") + "|" + pl.col("tail"))


def _numbers(parts: pl.DataFrame) -> Array:
    micro = (("0." + pl.col("f")).cast(pl.Float64) * 1e6).round().alias("f")
    return parts.select(pl.col("h", "m", "s").cast(pl.Float64), micro).fill_null(0).to_numpy().T


@lru_cache(maxsize=2**14)
def _midnight(text: str, order: str | None) -> tuple[float, float, float] | None:
    """For a date and what follows its time: the day's start, the offset from UTC, and 0 for AM or 1 for PM."""
    day, _, rest = text.partition("|")
    if not (tail := _TAIL.fullmatch(rest)):
        return None
    numbers = [day[:4], day[4:6], day[6:]] if day.isdigit() else re.findall("[0-9]+", day)
    if word := re.search(_WORD, re.sub(r"(?<=\d)(st|nd|rd|th)", "", day)):
        month = next((i for i, names in enumerate(_MONTHS.split(), 1) if re.match(names, word[0].lower())), 0)
        numbers, order = [numbers[0], str(month), *numbers[1:], tail["year"] or "0000"][:3], "dmy"
    parts = dict(zip("ymd" if len(numbers[0]) == 4 else order or "dmy", numbers, strict=True))
    year = int(parts["y"])
    if len(parts["y"]) == 2:
        year += 1900 if year > 68 else 2000  # as POSIX has it
    try:
        start = (date(year, int(parts["m"]), int(parts["d"])) - date(1970, 1, 1)).days * DAY
    except ValueError:
        return None
    hours = _ZONES.get((tail["zone"] or "").upper(), np.nan)
    if tail["sign"]:
        hours = int(tail["sign"] + "1") * (int(tail["h"]) + int(tail["m"] or 0) / 60)
    half = "ap".index(tail["half"].lower()) if tail["half"] else np.nan
    return (start, round(hours * 3600, 0), half) if 1900 <= year < 2200 else None
