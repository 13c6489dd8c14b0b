"""The columns that are not sensors: labels, names of runs, units, counters, remarks, and those that are left out."""

import re
from collections.abc import Sequence
from functools import lru_cache
from itertools import pairwise

from offnormal.reader.cells import SWITCHES
from offnormal.reader.columns import Role
from offnormal.reader.labels import label_key
from offnormal.reader.layout.preview import Preview
from offnormal.reader.layout.timing import CALENDAR
from offnormal.reader.names import UNIT, channel_key, gist, listed, split_unit
from offnormal.reader.settings import ReadSettings

RUN = r"(run|simulation run|trial|experiment|batch|asset|turbine|machine|engine|device|equipment|unit"
RUN += r"|location|site|host|station)( (id|no|nr|num|number|name))?"
REMARKS = r"description|comments?|notes?|message|remarks?|trend flags"
REPAIR = ["repaired", "uncertainty"]  # the last columns of our own repaired.csv
UNITS = r"(eng\w* ?)?units?|uom"
_OF_A_SAMPLE = (  # columns that say something about a sample, and do not name the device that it comes from
    rf"(.* )?({REMARKS}|quality|status|flags?|q|qc|units?|uom|type|source|mode|state|shift|operator|product|grade"
    "|result|table)"
)
_PARTS_OF_A_TIME = (*CALENDAR, "weekday", "week", "milliseconds", "microseconds", "nanoseconds", "nanos")
_BATCH = ("batch", "batch id", "batch no")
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
    found, unread = list[int](), list[int]()
    for j in preview.free:
        name, worded = preview.gists[j], preview.kinds[j] == "word"
        named = re.fullmatch(RUN, name) and not name.startswith("batch") and not (name == "unit" and worded)
        if preview.kinds[j] in ("", "time") or (not named and re.fullmatch(_OF_A_SAMPLE, name)):
            continue
        if preview.combinations(tag, *found) < preview.combinations(tag, *found, j) <= len(preview.table.head) / 3:
            lasting = _names_runs(preview, j, []) if named else worded and "batch" not in name
            if lasting or preview.tells_apart(j, [*time, tag, *found]):
                found.append(j)
        elif (named or worded) and preview.combinations(j) == 1:  # other values may come after the head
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


def take_units(preview: Preview) -> dict[int, int]:
    """For a wide table's column of readings, the column after it that gives their unit in each row."""
    found = {}
    for before, j in pairwise(preview.free):
        named = re.fullmatch(UNITS, preview.gists[j]) and j not in preview.kept
        if named and preview.kinds[before] == "number" and any(map(UNIT.fullmatch, preview.sample(j))):
            found[before] = j
    preview.take(list(found.values()))
    return found


def take_bookkeeping(preview: Preview, dated: bool) -> None:
    """Row counters, further times, remarks, and the columns that a repair adds."""
    names = [*_PARTS_OF_A_TIME, *_BATCH] if dated else []
    if preview.gists[-2:] == REPAIR:
        names += REPAIR

    def is_bookkeeping(j: int) -> bool:
        named = preview.gists[j] in names or re.fullmatch(REMARKS, preview.gists[j])
        return bool(named) or preview.kinds[j] == "time" or _counts_rows(preview, j)

    if dropped := preview.take([j for j in preview.free if j not in preview.kept and is_bookkeeping(j)]):
        said = listed(preview.names[j] for j in dropped)
        preview.table.note(f"Counters, dates and remarks are not sensors: {said} (setting: keep).")


def _counts_rows(preview: Preview, j: int) -> bool:
    """Whether a column goes up or down by one from row to row. Unless its name says so, 20 rows must show it."""
    if preview.kinds[j] != "number" or re.search("[.,]0*[1-9]", str(preview.cells[j][0])):
        return False
    if not all(re.fullmatch(r"\d+([.,]0*)?", cell) for cell in preview.sample(j)):
        return False
    named = re.fullmatch(_COUNTER, preview.gists[j])
    if len(set(preview.sample(j))) < 2:
        return bool(named and preview.table.names[j]) and len(preview.table.head) == 1
    steps = preview.steps(j)
    steps = steps[steps != 0] if named else steps
    return len(steps) >= (1 if named else 20) and max((steps == 1).mean(), (steps == -1).mean()) >= 0.8
