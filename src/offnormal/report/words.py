"""Numbers, times, lists and diagnoses as a reader would say them."""

import math
from collections.abc import Iterable, Mapping, Sequence
from datetime import UTC, datetime, timedelta, tzinfo
from zoneinfo import ZoneInfo

from offnormal.core.run import Clock
from offnormal.core.summary import Acceptance
from offnormal.core.verdict import Event, Evidence

EPOCH = datetime(1970, 1, 1, tzinfo=UTC)


def spoken(name: str) -> str:
    """One of our own names, such as a state, as words."""
    return name.replace("_", " ").capitalize()


def number(value: float | None, digits: int = 4) -> str:
    if value is None or not math.isfinite(value):
        return "n/a"
    return f"{value:,.0f}" if 10 ** (digits - 1) <= abs(value) < 1e12 else f"{value:,.{digits}g}"


def percent(share: float | None, decimals: int = 0) -> str:
    """A share that is rounded to none or to all only if it is."""
    if share is None or not math.isfinite(share):
        return "n/a"
    step = 10.0**-decimals
    if 0 < share * 100 < step:
        return f"<{step:g}%"
    if 100 - step < share * 100 < 100:
        return f">{100 - step:g}%"
    return f"{share * 100:.{decimals if 0 < share < 1 else 0}f}%"


def count(many: int, noun: str) -> str:
    return f"{many:,} {noun}{'' if many == 1 else 's'}"


def listing(names: Sequence[str], most: int = 6) -> str:
    if len(names) > most:
        return f"{', '.join(names[: most - 1])} and {len(names) - most + 1:,} more"
    return " and ".join(filter(None, [", ".join(names[:-1]), *names[-1:]]))


def diagnoses(events: Iterable[Event], most: int) -> str:
    """Parted by semicolons, since a diagnosis may itself be a list."""
    names = list(dict.fromkeys(map(diagnosis, events)))
    return "; ".join(names[:most]) + (f"; and {len(names) - most:,} more" if len(names) > most else "")


def unnamed_unit(channel: str, unit: str | None) -> str:
    """The unit, unless the channel's name holds it already."""
    return unit if unit and not channel.endswith((f"[{unit}]", f"({unit})")) else ""


def with_unit(channel: str, unit: str | None) -> str:
    return f"{channel} ({unit})" if unnamed_unit(channel, unit) else channel


def local(time: float, clock: Clock) -> datetime:
    """A dated time in the clock's zone."""
    zone: tzinfo | None = UTC
    if clock.zone and clock.zone != "UTC":
        zone = datetime.strptime(clock.zone, "%z").tzinfo if clock.zone[0] in "+-" else ZoneInfo(clock.zone)
    return (EPOCH + timedelta(seconds=round(time))).astimezone(zone)


def time_unit(clock: Clock) -> str:
    return {0.001: "ms", 1: "s", 60: "min", 3600: "h", 86400: "d"}.get(clock.seconds or 0, "")


def rate_unit(clock: Clock) -> tuple[str, float]:
    """The unit of time in which rates are given, and its length on the clock."""
    seconds = 1.0 if clock.kind == "dated" else clock.seconds if clock.kind == "numeric" else None
    return ("day", 86400 / seconds) if seconds else ("row" if clock.kind == "rows" else "time unit", 1.0)


def wait_unit(wait: float, clock: Clock) -> tuple[str, float]:
    """As `rate_unit`, but hours or minutes for a short wait."""
    unit, day = rate_unit(clock)
    if unit != "day" or wait >= 2 * day:
        return unit, day
    return ("hour", day / 24) if wait >= day / 12 else ("minute", day / 1440)


def moment(time: float, clock: Clock) -> str:
    if clock.kind == "dated":
        return f"{local(time, clock):%Y-%m-%d %H:%M:%S}".removesuffix(":00")
    return f"row {time:,.0f}" if clock.kind == "rows" else f"time {time:,.10g} {time_unit(clock)}".rstrip()


def duration(length: float, clock: Clock) -> str:
    """A length of time. A file's own numeric time has a known unit only where its name gives one."""
    if clock.kind == "rows":
        return count(round(length), "row")
    if clock.kind == "numeric":
        if clock.seconds is None:
            return f"{number(length)} time {'unit' if length == 1 else 'units'}"
        length *= clock.seconds
    seconds = round(length)
    for large, name, small, lesser in ((86400, "d", 3600, "h"), (3600, "h", 60, "min"), (60, "min", 1, "s")):
        if seconds >= large:
            whole, rest = divmod(round(seconds / small), large // small)
            return (f"{whole} {name} {rest} {lesser}" if rest else f"{whole} {name}").replace(" ", "\N{NO-BREAK SPACE}")
    return f"{length:.3g} s"


def acceptance(record: Acceptance) -> str:
    period, meaning = record.period, "the new normal" if record.serviced else "healthy too"
    rows = f"{count(record.rows, 'row')} of the run {period.run}, from {period.start} to {period.end}"
    changed = listing(record.channels, 12) or "no channel"
    return f"Accepted {rows}, as {meaning}. That changed {changed} of the model {record.parent}."


def diagnosis(event: Event) -> str:
    if event.state == "process_fault":
        return event.fault
    if event.state == "sensor_fault":
        if len(event.sensors) > 1 or event.fault in ("", "other"):  # the kind is that of the first to fail
            return f"{listing(event.sensors, 3)} failed"
        return f"{listing(event.sensors)}: {event.fault.replace('_', ' ')}"
    return f"Abnormal, mostly in {event.evidence[0].channel}" if event.evidence else "Abnormal"


def worst_first(evidence: Iterable[Evidence]) -> list[Evidence]:
    """By how far each was off. A reading that was lost comes first."""
    return sorted(evidence, key=lambda one: (math.isfinite(one.measured), -one.deviation))


def evidence_text(evidence: Iterable[Evidence], units: Mapping[str, str]) -> str:
    """An event's evidence, for a cell of a table."""
    return "; ".join(_clue(one, f" {units.get(one.channel, '')}".rstrip()) for one in evidence)


def _clue(item: Evidence, unit: str) -> str:
    parts = ["missing" if math.isnan(item.measured) else f"{item.measured:.5g}{unit}"]
    if not math.isnan(item.expected):
        parts.append(f"expected {item.expected:.5g}{unit}")
    if math.isfinite(apart := item.measured - item.expected):
        parts.append(f"off by {apart:+.3g}{unit}")
    return f"{item.channel}: {', '.join(parts)}"
