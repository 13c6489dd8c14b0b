"""One time to text and back. `reader.format_time` does columns; for a single time it costs as much as judging a row."""

from datetime import UTC, datetime, timedelta, tzinfo
from functools import cache
from typing import Any
from zoneinfo import ZoneInfo

from offnormal.core.run import Clock

EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
LAST_DATE = 1e11  # seconds since 1970, in the year 5138: a larger number is surely in milliseconds


@cache
def _zone(name: str | None) -> tzinfo | None:
    if name is None or name == "UTC":
        return UTC
    return datetime.strptime(name, "%z").tzinfo if name[0] in "+-" else ZoneInfo(name)


def time_text(time: float, clock: Clock) -> str:
    """As in rows.csv."""
    if clock.kind != "dated":
        return repr(float(time)).removesuffix(".0")
    stamp = (EPOCH + timedelta(microseconds=int(time * 1e6 + 0.5))).astimezone(_zone(clock.zone))
    digits = "microseconds" if stamp.microsecond % 1000 else "milliseconds" if stamp.microsecond else "seconds"
    return (stamp if clock.zone else stamp.replace(tzinfo=None)).isoformat(timespec=digits)


def utc_text(seconds: float | None) -> str | None:
    """A time by the service's own clock."""
    return None if seconds is None else datetime.fromtimestamp(seconds, UTC).isoformat(timespec="seconds")


def zone_of(time: Any) -> str | None:
    """The zone in which to show an asset's times, where its model has none: that of its first sample."""
    try:
        offset = datetime.fromisoformat(time).strftime("%z")
    except (TypeError, ValueError):
        return "UTC"
    return f"{offset[:3]}:{offset[3:5]}" if offset else None


def read_time(time: Any, clock: Clock) -> float | None:
    """A sample's time on the clock, or None where it is not one."""
    try:
        number = float(time) if clock.kind != "dated" or not isinstance(time, str) else _dated(time, clock)
    except (TypeError, ValueError, OverflowError):
        return None
    if isinstance(time, bool):
        return None
    if clock.kind == "dated":
        return round(number, 6) if 0 <= number < LAST_DATE else None
    return number if abs(number) < 1e18 else None


def _dated(text: str, clock: Clock) -> float:
    if text.replace(".", "", 1).isdecimal():  # seconds, in quotes
        return float(text)
    stamp = datetime.fromisoformat(text)
    if stamp.tzinfo is None or clock.zone is None:
        stamp = stamp.replace(tzinfo=_zone(clock.zone))
    return stamp.timestamp()
