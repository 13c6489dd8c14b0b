"""Wall clocks to UTC, and the hour that summer time repeats."""

from collections.abc import Iterable
from datetime import datetime, timedelta
from zoneinfo import ZoneInfo

import numpy as np
import polars as pl

from offnormal.core.run import Array

HOUR = 3600
# One zone for each rule of summer time, and then for each offset: what a file is taken to be in where it does not say.
_USUAL = ("Europe/Berlin", "Europe/London", "Europe/Helsinki", "America/New_York", "Australia/Sydney")
_FURTHER = (
    *(f"America/{city}" for city in ("Chicago", "Denver", "Los_Angeles", "Halifax", "Anchorage", "Santiago")),
    *("Australia/Adelaide", "Pacific/Auckland"),
)


def to_utc(wall: Array, zone: str, by_order: bool = True) -> Array:
    """Local times to UTC. In the repeated hour, the order of the rows tells the two passes apart."""
    if zone[0] in "+-":
        return wall - int(zone[0] + "1") * (HOUR * int(zone[1:3]) + 60 * int(zone[4:6]))
    first, second = _instants(wall, zone, "earliest"), _instants(wall, zone, "latest")
    twice = np.flatnonzero((second > first) & by_order)
    for day in np.unique(wall[twice] // 86_400):
        rows = twice[wall[twice] // 86_400 == day]
        steps = np.diff(wall[rows])
        if len(steps) and (steps.min() < 0 or not steps.any()):
            later = rows[steps.argmin() + 1 if steps.any() else len(rows) // 2 :]
            first[later] = second[later]
    if (skipped := np.isnan(first) & ~np.isnan(wall)).any():  # the hour that spring leaves out
        first[skipped] = _instants(wall[skipped] - HOUR, zone, "earliest") + HOUR
    return first


def repeating_zone(wall: Array, period: float) -> str | None:
    """A zone in which these local times step back just when summer time ends."""
    steps = np.diff(wall)
    back = np.flatnonzero((steps > -HOUR) & (steps <= (0 if period >= HOUR else min(5 * period - HOUR, -1))))
    if not len(back) or (steps < 0).sum() > 1 + len(steps) / 20:
        return None
    ends = np.concatenate([wall[back], wall[back + 1]])
    for zone in _USUAL:
        if (_instants(ends, zone, "latest") > _instants(ends, zone, "earliest")).reshape(2, -1).all(axis=0).any():
            return zone
    return None


def zone_showing(seen: Iterable[tuple[float, float]]) -> str:
    """A zone that has these offsets at these instants, so that times are shown as the file wrote them."""
    seen = sorted(seen)
    for zone in (*_USUAL, *_FURTHER) if len({offset for _, offset in seen}) > 1 else ():
        local = [datetime.fromtimestamp(max(instant, 0), ZoneInfo(zone)).utcoffset() for instant, _ in seen]
        if local == [timedelta(seconds=offset) for _, offset in seen]:
            return zone
    minutes = round(seen[0][1] / 60)
    return f"{'-' if minutes < 0 else '+'}{abs(minutes) // 60:02}:{abs(minutes) % 60:02}"


def _instants(wall: Array, zone: str, which: str) -> Array:
    stamps = pl.Series(np.round(wall * 1e6), nan_to_null=True).cast(pl.Int64).cast(pl.Datetime("us"))
    local = stamps.dt.replace_time_zone(zone, ambiguous=which, non_existent="null")  # type: ignore[arg-type]
    return local.to_physical().to_numpy() / 1e6
