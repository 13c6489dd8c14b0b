"""Which columns hold the time."""

import re
from itertools import pairwise, takewhile

import numpy as np

from offnormal.reader.glance import Glance
from offnormal.reader.header import TIME_NAME
from offnormal.reader.names import find
from offnormal.reader.stamps import is_date
from offnormal.reader.times import MILLISECONDS, seconds_in

CALENDAR = ("year", "month", "day", "hour", "minute", "second")
_DOTTED_CLOCK = re.compile(r"\d\d?\.\d\d\.\d\d")


def time_columns(glance: Glance) -> list[int]:
    """One column, a date and a time of day, the parts of a calendar, or none."""
    if (given := glance.settings.time_column) is not None:
        return [find(glance.names, name, "time_column", glance.table.place) for name in given]
    free = [j for j in glance.free if glance.kinds[j] and j not in glance.kept]
    named = [j for j in free if TIME_NAME.fullmatch(glance.gists[j])]
    stamps = sorted(
        (j for j in free if glance.kinds[j] == "time"), key=lambda j: (_is_fixed(glance, j), j not in named)
    )
    dates = [j for j in stamps if any(is_date(cell) for cell in glance.sample(j))]
    dates += [j for j in named if "date" in glance.gists[j] and is_date(glance.sample(j)[0])]
    dates = dates[:1] + [j for j in dates[1:] if not _DOTTED_CLOCK.fullmatch(glance.sample(j)[0])]
    sure = [j for j in named if re.search("time|date", glance.gists[j]) and j not in dates]
    counted = [j for j in sure if seconds_in(glance.names[j], glance.table.units[j])]
    if dates:
        clocks = [j for j in stamps + sure if j not in dates] + [j for j in free if glance.gists[j] in ("hour", "hr")]
        parts = [dates[0], *clocks[:1], *(j + 1 for j in clocks[:1] if j + 1 == glance.first(MILLISECONDS, "number"))]
        return [j for j in dates if any(map(_has_clock, glance.sample(j)))][:1] or counted[:1] or parts
    calendar = list(takewhile(lambda j: j is not None, (glance.first(word, "number") for word in CALENDAR)))
    if len(calendar) >= 3:
        return [j for j in calendar if j is not None]
    unsure = [*named, *(j for j in free[:1] if _may_be_time(glance, j))]
    return [*stamps, *sure, *(j for j in unsure if _ticks(glance, j))][:1]


def pair_times(glance: Glance) -> list[int]:
    """The time column before each tag's value, and perhaps its quality. Empty where the table is not in pairs."""
    used = [j for j, name in enumerate(glance.table.names) if name or glance.kinds[j]]
    times = [j for j in used if glance.kinds[j] == "time" or _times_its_neighbour(glance, j)]
    if glance.settings.layout:
        return [] if glance.settings.layout != "pairs" else times if len(times) > 1 else used[::2]
    if len(times) < 2 or times[0] != used[0] or len({glance.kinds[j] for j in times} - {""}) > 1:
        return []
    widths = {stop - start for start, stop in pairwise([*map(used.index, times), len(used)])}
    blocks = all(glance.gists[j] == glance.gists[times[0]] != "" or j - 1 not in used for j in times[1:])
    return times if widths in ({2}, {3}) or (blocks and 1 not in widths) else []


def _times_its_neighbour(glance: Glance, j: int) -> bool:
    """`Time`, or `FI1 Time` before `FI1 Value`."""
    tag, _, last = glance.gists[j].rpartition(" ")
    return bool(TIME_NAME.fullmatch(last)) and "time" in last and "".join(glance.gists[j + 1 : j + 2]).startswith(tag)


def _is_fixed(glance: Glance, j: int) -> bool:
    """A moment that never changes only says when the export began or ended."""
    return len(set(glance.sample(j))) == 1 and _has_clock(glance.sample(j)[0]) and glance.cells[j].n_unique() == 1


def _has_clock(cell: str) -> bool:
    return bool(re.search(r"\d:\d\d|\d \d\d?\.\d\d|\d{12}", re.sub(r" 0?0:00(:00)?$", "", cell)))


def _may_be_time(glance: Glance, j: int) -> bool:
    """`t`, `t [s]`, LabVIEW's `X_Value`, a count since 1970, or a column without a name that is no row counter."""
    name = glance.table.names[j]
    if name in ("t", "X_Value") or re.match(r"1\d{9}", glance.sample(j)[0]):
        return True
    if not name:
        return bool((glance.steps(j) != 1).any())
    return glance.gists[j].split()[:1] == ["t"] and bool(seconds_in(name, glance.table.units[j]))


def _ticks(glance: Glance, j: int) -> bool:
    """Whether a column rises as a clock does: always, and mostly by the same step."""
    steps = glance.steps(j)
    return len(steps) > 1 and bool(steps.min() > 0 and np.isclose(steps, np.median(steps), 0.1, 0).mean() > 0.8)
