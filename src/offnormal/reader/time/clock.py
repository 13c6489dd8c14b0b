"""Times on a clock: to and from text, and between a zone's wall clock and UTC."""

import math
import re
from datetime import UTC, datetime, timedelta, tzinfo
from functools import cache
from typing import Any, Literal
from zoneinfo import ZoneInfo, available_timezones

import numpy as np
import polars as pl

from offnormal.core.run import Array, Clock
from offnormal.reader.time import stamps

HOUR = 3600
_EPOCH, _WALL_EPOCH = datetime(1970, 1, 1, tzinfo=UTC), datetime(1970, 1, 1)
_LAST = 7.2e9  # seconds since 1970, in the year 2198


@cache
def zone_info(name: str | None) -> tzinfo:
    if name is None or name == "UTC":
        return UTC
    return datetime.strptime(name, "%z").tzinfo or UTC if name[0] in "+-" else ZoneInfo(name)


def offset_name(seconds: float) -> str:
    minutes = round(seconds / 60)
    return f"{'-' if minutes < 0 else '+'}{abs(minutes) // 60:02}:{abs(minutes) % 60:02}"


def zone_in(text: str) -> str | None:
    """The zone that a header names, as in `Time (UTC)`, `GMT+02:00` or `Europe/Berlin`."""
    if found := re.search(r"(?<![A-Za-z])(?:UTC|GMT)(?: ?([-+])(1[0-4]|0?\d)(?::?([0-5]\d))?)?(?![A-Za-z\d])", text):
        return f"{found[1] or '+'}{int(found[2] or 0):02}:{found[3] or '00'}"
    found = re.search(r"[A-Z][a-z]+(/[A-Z][a-z_A-Z]+)+", text)
    return found[0] if found and found[0] in available_timezones() else None


def epoch_unit(count: float) -> float:
    """How many units of a count since 1970 make a second: its size tells seconds from milliseconds and the rest."""
    return 1000.0 ** max(math.ceil(math.log10(max(count, 1) / _LAST) / 3), 0)


def as_datetime(time: Any, order: str | None = None) -> datetime | None:
    """A time that is a date, however a file may spell it. None for a number, and for all else."""
    if isinstance(time, datetime):
        return time if time == time else None  # pandas' NaT is not
    if not isinstance(time, str | np.datetime64) or (text := str(time).strip()).replace(".", "", 1).isdecimal():
        return None
    try:
        return datetime.fromisoformat(text)
    except ValueError:
        if not stamps.is_date(text):
            return None
    orders, _ = stamps.open_orders([cells := pl.Series([text])], by_sequence=False)
    if len(orders) > 1 and order not in orders:
        return None
    (wall,), (offset,) = stamps.parse_dates(cells, orders[0] if len(orders) == 1 else order)
    zone = None if math.isnan(offset) else zone_info(offset_name(offset))
    return None if math.isnan(wall) else (_EPOCH + timedelta(seconds=wall)).replace(tzinfo=zone)


def read_time(time: Any, clock: Clock, after: float = -math.inf) -> float | None:
    """One time as a number on the clock, or None where it is not one.

    A date without an offset is in the clock's zone. In the hour that autumn repeats, it is the nearer to `after`.
    """
    if clock.kind == "dated" and (date := as_datetime(time, clock.date_order)):
        if clock.zone is None:  # a wall clock, on which an offset means nothing
            number = date.replace(tzinfo=UTC).timestamp()
        elif date.tzinfo is None:
            first, second = (date.replace(tzinfo=zone_info(clock.zone), fold=fold).timestamp() for fold in (0, 1))
            number = second if second > first and after - first > (second - first) / 2 else first
        else:
            number = date.timestamp()
    else:
        try:
            number = math.nan if isinstance(time, bool | np.datetime64) else float(time)
        except (TypeError, ValueError, OverflowError):
            return None
        if clock.kind != "dated" or not math.isfinite(number):
            return number if abs(number) < 1e18 else None
        number /= epoch_unit(number) if number < 1e19 else 1
    return round(number, 6) if 0 <= number < _LAST else None


def to_utc(wall: Array, zone: str, by_order: bool = True) -> Array:
    """Local times to UTC. In the repeated hour, the order of the rows tells the two passes apart."""
    if zone[0] in "+-":
        return wall + _EPOCH.replace(tzinfo=zone_info(zone)).timestamp()
    first, second = _instants(wall, zone, "earliest"), _instants(wall, zone, "latest")
    twice = np.flatnonzero((second > first) & by_order)
    for day in np.unique(wall[twice] // stamps.DAY):
        rows = twice[wall[twice] // stamps.DAY == day]
        steps = np.diff(wall[rows])
        if len(steps) and (steps.min() < 0 or not steps.any()):
            later = rows[steps.argmin() + 1 if steps.any() else len(rows) // 2 :]
            first[later] = second[later]
    if (skipped := np.isnan(first) & ~np.isnan(wall)).any():  # the hour that spring leaves out
        first[skipped] = _instants(wall[skipped] - HOUR, zone, "earliest") + HOUR
    return first


def _instants(wall: Array, zone: str, which: Literal["earliest", "latest"]) -> Array:
    naive = pl.Series(np.round(wall * 1e6), nan_to_null=True).cast(pl.Int64).cast(pl.Datetime("us"))
    return naive.dt.replace_time_zone(zone, ambiguous=which, non_existent="null").to_physical().to_numpy() / 1e6


def to_datetime(time: float, clock: Clock) -> datetime:
    """A time of a dated clock, in the clock's zone if it has one."""
    elapsed = timedelta(microseconds=int(time * 1e6 + 0.5))
    return (_EPOCH + elapsed).astimezone(zone_info(clock.zone)) if clock.zone else _WALL_EPOCH + elapsed


def time_text(time: float, clock: Clock) -> str:
    """One time as `format_time` writes it. That function would take as long for one time as judging its row does."""
    if clock.kind != "dated":
        return repr(round(float(time), 9)).removesuffix(".0")
    stamp = to_datetime(time, clock)
    digits = "microseconds" if stamp.microsecond % 1000 else "milliseconds" if stamp.microsecond else "seconds"
    return stamp.isoformat(timespec=digits)


def format_time(time: Array, clock: Clock) -> pl.Series:
    """Times as text: ISO 8601, the file's own number, or the row number. NaN gives null."""
    numbers = pl.Series("time", np.asarray(time, dtype=np.float64), nan_to_null=True)
    if clock.kind != "dated":
        coarse = numbers.abs() > 2**53 / 1e9  # these have no ninth decimal, and rounding would add noise
        return numbers.zip_with(coarse, numbers.round(9)).cast(pl.String).str.strip_suffix(".0")
    stamps = (numbers * 1e6).round().cast(pl.Int64).cast(pl.Datetime("us"))
    zone = clock.zone
    if zone is None:
        return stamps.dt.to_string("%Y-%m-%dT%H:%M:%S%.f")
    if zone[0] in "+-":
        return (stamps + zone_info(zone).utcoffset(None)).dt.to_string("%Y-%m-%dT%H:%M:%S%.f" + zone)
    return stamps.dt.replace_time_zone("UTC").dt.convert_time_zone(zone).dt.to_string("%Y-%m-%dT%H:%M:%S%.f%:z")
