"""Which columns hold the time."""

import re
from itertools import pairwise

import numpy as np

from offnormal.reader.formats.header import TIME_NAME
from offnormal.reader.layout.preview import Preview
from offnormal.reader.names import find
from offnormal.reader.time.columns import seconds_in
from offnormal.reader.time.parts import MILLISECONDS
from offnormal.reader.time.stamps import is_date

CALENDAR = ("year", "month", "day", "hour", "minute", "second")
_DOTTED_CLOCK = re.compile(r"\d\d?\.\d\d\.\d\d")  # 10.05.00 is a date too, but not beside another
_EPOCH = re.compile(r"1\d{9}")


def time_columns(preview: Preview) -> list[int]:
    """One column, a date and a time of day, the parts of a calendar, or none."""
    if (given := preview.settings.time_column) is not None:
        return [find(preview.names, name, "time_column", preview.table.place) for name in given]
    free = [j for j in preview.free if preview.kinds[j] and j not in preview.kept]
    named = [j for j in free if TIME_NAME.fullmatch(preview.gists[j])]
    surely_named = [j for j in named if re.search("time|date", preview.gists[j])]
    stamps = [j for j in free if preview.kinds[j] == "time"]
    stamps.sort(key=lambda j: (_is_fixed(preview, j), j not in named))

    if dated := _dated(preview, stamps, surely_named, free) or _calendar(preview):
        return dated
    ticking = (j for j in (*named, *free[:1]) if (j in named or _may_be_time(preview, j)) and _ticks(preview, j))
    return [*stamps, *surely_named, *ticking][:1]


def _dated(preview: Preview, stamps: list[int], named: list[int], free: list[int]) -> list[int]:
    """Where a column holds dates: that column if it has the time of day too, and otherwise those that do with it."""
    dates = [j for j in stamps if any(map(is_date, preview.sample(j)))]
    called_date = [j for j in named if "date" in preview.gists[j]]
    dates += [j for j in called_date if is_date(preview.sample(j)[0])]
    dates = dates[:1] + [j for j in dates[1:] if not _DOTTED_CLOCK.fullmatch(preview.sample(j)[0])]
    if whole := [j for j in dates if any(map(_has_clock, preview.sample(j)))]:
        return whole[:1]

    hours = [j for j in free if preview.gists[j] in ("hour", "hr")]
    packed = [j for j in called_date if re.fullmatch(r"\d{5,8}", preview.sample(j)[0])]  # 51424, or a spreadsheet's day
    clocks = [j for j in (*stamps, *named, *hours) if j not in (dates or packed)]
    if not dates and not (packed and clocks):
        return []
    if counted := [j for j in clocks if j in named and _counts_time(preview, j)]:
        return counted[:1]
    parts = [(dates or packed)[0], *clocks[:1]]
    if clocks and preview.first(MILLISECONDS, "number") == clocks[0] + 1:
        parts.append(clocks[0] + 1)
    return parts


def _calendar(preview: Preview) -> list[int]:
    """A column each for the year, the month, the day, and as many smaller parts as there are."""
    parts = []
    for word in CALENDAR:
        if (j := preview.first(word, "number")) is None:
            break
        parts.append(j)
    return parts if len(parts) >= 3 else []


def pair_times(preview: Preview) -> list[int]:
    """The time column before each tag's value, and perhaps its quality. Empty where the table is not in pairs."""
    used = [j for j, name in enumerate(preview.table.names) if name or preview.kinds[j]]
    times = [j for j in used if preview.kinds[j] == "time" or _times_its_neighbour(preview, j)]
    if preview.settings.layout == "pairs":
        return times if len(times) > 1 else used[::2]
    if preview.settings.layout or len(times) < 2 or times[0] != used[0]:
        return []
    if len({preview.kinds[j] for j in times} - {""}) > 1:
        return []
    widths = {stop - start for start, stop in pairwise([*map(used.index, times), len(used)])}
    side_by_side = all(preview.gists[j] == preview.gists[times[0]] != "" or j - 1 not in used for j in times[1:])
    return times if widths in ({2}, {3}) or (side_by_side and 1 not in widths) else []


def _times_its_neighbour(preview: Preview, j: int) -> bool:
    """`Time`, or `FI1 Time` before `FI1 Value`."""
    tag, _, last = preview.gists[j].rpartition(" ")
    return bool(TIME_NAME.fullmatch(last)) and "time" in last and "".join(preview.gists[j + 1 : j + 2]).startswith(tag)


def _is_fixed(preview: Preview, j: int) -> bool:
    """A moment that never changes only says when the export began or ended."""
    return len(set(preview.sample(j))) == 1 and _has_clock(preview.sample(j)[0]) and preview.cells[j].n_unique() == 1


def _has_clock(cell: str) -> bool:
    return bool(re.search(r"\d:\d\d|\d \d\d?\.\d\d|\d{12}", re.sub(r" 0?0:00(:00)?$", "", cell)))


def _counts_time(preview: Preview, j: int) -> bool:
    """Whether a column counts a unit of time, and so needs no date."""
    return bool(seconds_in(preview.names[j], preview.table.units[j]) or _EPOCH.match(preview.sample(j)[0]))


def _may_be_time(preview: Preview, j: int) -> bool:
    """`t`, `t [s]`, LabVIEW's `X_Value`, a count since 1970, or a column without a name that is no row counter."""
    name = preview.table.names[j]
    if name in ("t", "X_Value") or _EPOCH.match(preview.sample(j)[0]):
        return True
    if not name:
        return len(steps := preview.steps(j)) > 1 and bool((steps != 1).any())
    return preview.gists[j].split()[:1] == ["t"] and _counts_time(preview, j)


def _ticks(preview: Preview, j: int) -> bool:
    """Whether a column rises as a clock does: always, and mostly by the same step."""
    steps = preview.steps(j)
    if not len(steps):
        return preview.kinds[j] == "number" and len(preview.table.head) == 1
    return bool(steps.min() > 0 and np.isclose(steps, np.median(steps), 0.1, 0).mean() > 0.8)
