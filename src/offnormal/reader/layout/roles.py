"""The columns that are not sensors: times, labels, names of runs, counters, remarks, and those that are left out."""

import re
from collections.abc import Sequence
from functools import lru_cache
from itertools import pairwise, takewhile

import numpy as np

from offnormal.reader.cells import SWITCHES
from offnormal.reader.columns import Role
from offnormal.reader.formats.header import TIME_NAME
from offnormal.reader.labels import label_key
from offnormal.reader.layout.preview import Preview
from offnormal.reader.names import channel_key, find, gist, listed, split_unit
from offnormal.reader.settings import ReadSettings
from offnormal.reader.time.columns import MILLISECONDS, seconds_in
from offnormal.reader.time.stamps import is_date

RUN = r"(run|simulation run|trial|experiment|batch|asset|turbine|machine|engine|device|equipment|unit"
RUN += r"|location|site|host|station)( (id|no|nr|num|number|name))?"
REMARKS = r"description|comments?|notes?|message|remarks?|trend flags"
REPAIR = ["repaired", "uncertainty"]  # the last columns of our own repaired.csv
_OF_A_SAMPLE = rf"(.* )?({REMARKS}|quality|status|flags?|q|qc|units?|uom|type|source|mode|state|shift|operator|product"
_OF_A_SAMPLE += "|grade|result|table)"
_CALENDAR = ("year", "month", "day", "hour", "minute", "second")
_DOTTED_CLOCK = re.compile(r"\d\d?\.\d\d\.\d\d")
_VAGUE = ("class", "target", "state", "condition", "health", "diagnosis", "status")
_STATES = {"idle", "standby", *(word for pair in SWITCHES for word in pair)}
_COUNTER = r"|#|n|i|no|nr|id|idx|index|row( (id|no|num|number))?|rec(ord)?( no)?|sample( (no|number))?|seq|unnamed 0"
_LABEL = re.compile(
    r"(is |has )?(fault|faulty|anomaly|anomalous|abnormal|label|failure|attack|change ?point|outlier)s?"
    r"( (id|no|num|number|code|type|name|class|label|tag|flag|state|status|mode))?|.*ground truth|.* label"
    r"|normal attack|machine (status|failure)"
)


def role_of(name: str, settings: ReadSettings, wanted: tuple[str, ...]) -> Role | None:
    """What a column or a tag is by its name, and None if the settings leave it out. `wanted` names channels."""
    if settings.label_column and is_among(name, (settings.label_column,)):
        return "label"
    if is_among(name, settings.ignore):
        return None
    if _LABEL.fullmatch(gist(name)) and not is_among(name, wanted):
        return "suspect"
    return "reading" if not settings.channels or is_among(name, settings.channels) else None


def is_among(name: str, given: tuple[str, ...]) -> bool:
    """Whether a setting names this column, with or without its unit."""
    return bool(given) and not _keys(given).isdisjoint(map(channel_key, (name, split_unit(name)[0])))


@lru_cache(maxsize=8)
def _keys(names: Sequence[str]) -> frozenset[str]:
    return frozenset(map(channel_key, names))


def time_columns(preview: Preview) -> list[int]:
    """One column, a date and a time of day, the parts of a calendar, or none."""
    if (given := preview.settings.time_column) is not None:
        return [find(preview.names, name, "time_column", preview.table.place) for name in given]
    free = [j for j in preview.free if preview.kinds[j] and j not in preview.kept]
    named = [j for j in free if TIME_NAME.fullmatch(preview.gists[j])]
    stamps = sorted(
        (j for j in free if preview.kinds[j] == "time"), key=lambda j: (_is_fixed(preview, j), j not in named)
    )
    dates = [j for j in stamps if any(is_date(cell) for cell in preview.sample(j))]
    dates += [j for j in named if "date" in preview.gists[j] and is_date(preview.sample(j)[0])]
    dates = dates[:1] + [j for j in dates[1:] if not _DOTTED_CLOCK.fullmatch(preview.sample(j)[0])]
    sure = [j for j in named if re.search("time|date", preview.gists[j]) and j not in dates]
    counted = [j for j in sure if seconds_in(preview.names[j], preview.table.units[j])]
    if dates:
        clocks = [j for j in stamps + sure if j not in dates] + [j for j in free if preview.gists[j] in ("hour", "hr")]
        parts = [dates[0], *clocks[:1], *(j + 1 for j in clocks[:1] if j + 1 == preview.first(MILLISECONDS, "number"))]
        return [j for j in dates if any(map(_has_clock, preview.sample(j)))][:1] or counted[:1] or parts
    calendar = list(takewhile(lambda j: j is not None, (preview.first(word, "number") for word in _CALENDAR)))
    if len(calendar) >= 3:
        return [j for j in calendar if j is not None]
    unsure = [*named, *(j for j in free[:1] if _may_be_time(preview, j))]
    return [*stamps, *sure, *(j for j in unsure if _ticks(preview, j))][:1]


def pair_times(preview: Preview) -> list[int]:
    """The time column before each tag's value, and perhaps its quality. Empty where the table is not in pairs."""
    used = [j for j, name in enumerate(preview.table.names) if name or preview.kinds[j]]
    times = [j for j in used if preview.kinds[j] == "time" or _times_its_neighbour(preview, j)]
    if preview.settings.layout:
        return [] if preview.settings.layout != "pairs" else times if len(times) > 1 else used[::2]
    if len(times) < 2 or times[0] != used[0] or len({preview.kinds[j] for j in times} - {""}) > 1:
        return []
    widths = {stop - start for start, stop in pairwise([*map(used.index, times), len(used)])}
    blocks = all(preview.gists[j] == preview.gists[times[0]] != "" or j - 1 not in used for j in times[1:])
    return times if widths in ({2}, {3}) or (blocks and 1 not in widths) else []


def _times_its_neighbour(preview: Preview, j: int) -> bool:
    """`Time`, or `FI1 Time` before `FI1 Value`."""
    tag, _, last = preview.gists[j].rpartition(" ")
    return bool(TIME_NAME.fullmatch(last)) and "time" in last and "".join(preview.gists[j + 1 : j + 2]).startswith(tag)


def _is_fixed(preview: Preview, j: int) -> bool:
    """A moment that never changes only says when the export began or ended."""
    return len(set(preview.sample(j))) == 1 and _has_clock(preview.sample(j)[0]) and preview.cells[j].n_unique() == 1


def _has_clock(cell: str) -> bool:
    return bool(re.search(r"\d:\d\d|\d \d\d?\.\d\d|\d{12}", re.sub(r" 0?0:00(:00)?$", "", cell)))


def _may_be_time(preview: Preview, j: int) -> bool:
    """`t`, `t [s]`, LabVIEW's `X_Value`, a count since 1970, or a column without a name that is no row counter."""
    name = preview.table.names[j]
    if name in ("t", "X_Value") or re.match(r"1\d{9}", preview.sample(j)[0]):
        return True
    if not name:
        return bool((preview.steps(j) != 1).any())
    return preview.gists[j].split()[:1] == ["t"] and bool(seconds_in(name, preview.table.units[j]))


def _ticks(preview: Preview, j: int) -> bool:
    """Whether a column rises as a clock does: always, and mostly by the same step."""
    steps = preview.steps(j)
    return len(steps) > 1 and bool(steps.min() > 0 and np.isclose(steps, np.median(steps), 0.1, 0).mean() > 0.8)


def take_labels(preview: Preview) -> dict[int, Role]:
    roles: dict[int, Role] = {}
    for j, name in enumerate(preview.names):
        role = role_of(name, preview.settings, preview.wanted)
        if role == "reading" and j not in preview.kept and _looks_like_labels(preview, j):
            role = "suspect"
        if role in ("label", "suspect"):
            roles[j] = role
    preview.take(list(roles))
    return roles


def _looks_like_labels(preview: Preview, j: int) -> bool:
    """A vague name over cells that say `normal`. In a long table, a status is a quality."""
    name = preview.gists[j]
    if name not in _VAGUE or (name == "status" and "value" in preview.gists):
        return False
    words = {label_key(str(cell)) for cell in preview.cells[j].drop_nulls().unique().head(100)}
    return bool(words & {"normal", "healthy"}) or (name in ("class", "target") and bool(words) and words <= {"0", "1"})


def take_run(preview: Preview, time: list[int]) -> list[int]:
    """A wide table's column that tells assets or trials apart: its name says so, and it changes as no reading does."""
    found = preview.given("run_column")
    if preview.settings.run_column is None:
        named = (j for j in preview.free if j not in preview.kept and re.fullmatch(RUN, preview.gists[j]))
        found = next((j for j in named if _names_runs(preview, j, time)), None)
    return preview.take([] if found is None else [found])


def take_devices(preview: Preview, time: list[int], tag: int) -> tuple[list[int], list[int]]:
    """A long table's columns that tell apart the things which share a tag, and those that may yet do so."""
    if preview.settings.run_column is not None:
        return take_run(preview, time), []
    head, found, unread = preview.table.head, list[int](), list[int]()
    for j in preview.free:
        name, worded = preview.gists[j], preview.kinds[j] == "word"
        named = re.fullmatch(RUN, name) and not name.startswith("batch") and (name, worded) != ("unit", True)
        if preview.kinds[j] in ("", "time") or (not named and re.fullmatch(_OF_A_SAMPLE, name)):
            continue
        if head[:, [tag, *found]].n_unique() < head[:, [tag, *found, j]].n_unique() <= len(head) / 3:
            lasting = _names_runs(preview, j, []) if named else worded and "batch" not in name
            found += [j] * (lasting or preview.tells_apart(j, [*time, tag, *found]))
        elif head[:, j].n_unique() == 1 and (named or worded):  # other values may come after the head
            (found if named and preview.table.done < 1 else unread).append(j)
    return preview.take(found), unread


def _names_runs(preview: Preview, j: int, time: list[int]) -> bool:
    cells = preview.cells[j].drop_nulls()
    values = cells.unique()
    if len(values) > max(len(cells) / 3, 1) or (preview.gists[j], preview.kinds[j]) == ("unit", "word"):
        return False
    words = {label_key(str(value)) for value in values}
    switch = words <= {"0", "1"} or not words.isdisjoint(_STATES)  # `Machine` may say what it does, not which it is
    counted = " " in preview.gists[j] and preview.kinds[j] == "number"  # `Run` may be a pump's, but `Run no` is not
    ordered = len(cells.rle()) == len(values) or preview.kinds[j] == "word"
    follows_on = bool(time) and preview.gists[j].startswith("batch")  # one batch after another is still one run
    return preview.tells_apart(j, time) or (ordered and (counted or not switch) and not follows_on)


def take_bookkeeping(preview: Preview, dated: bool) -> None:
    """Row counters, further times, remarks, and the columns that a repair adds."""
    names = [
        *REPAIR * (preview.gists[-2:] == REPAIR),
        *(*_CALENDAR, "weekday", "week", "batch", "batch id", "batch no") * dated,
    ]

    def is_bookkeeping(j: int) -> bool:
        named = preview.gists[j] in names or re.fullmatch(REMARKS, preview.gists[j])
        return bool(named) or preview.kinds[j] == "time" or _counts(preview, j)

    if dropped := preview.take([j for j in preview.free if j not in preview.kept and is_bookkeeping(j)]):
        said = listed(preview.names[j] for j in dropped)
        preview.table.note(f"Counters, dates and remarks are not sensors: {said} (setting: keep).")


def _counts(preview: Preview, j: int) -> bool:
    if preview.kinds[j] != "number" or re.search("[.,]0*[1-9]", str(preview.cells[j][0])):
        return False
    if not all(re.fullmatch(r"\d+([.,]0*)?", cell) for cell in preview.sample(j)) or len(set(preview.sample(j))) < 2:
        return False
    steps, named = preview.steps(j), re.fullmatch(_COUNTER, preview.gists[j])
    steps = steps[steps != 0] if named else steps
    return len(steps) >= (1 if named else 20) and max((steps == 1).mean(), (steps == -1).mean()) >= 0.8
