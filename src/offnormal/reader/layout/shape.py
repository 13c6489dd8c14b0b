"""A table's layout, wide, long or in pairs, and what each column is for in it."""

import re
from dataclasses import dataclass, field
from itertools import pairwise
from typing import Literal, NamedTuple

from offnormal.core.errors import InputError
from offnormal.reader.columns import Role
from offnormal.reader.formats.header import TIME_NAME
from offnormal.reader.layout.preview import Preview
from offnormal.reader.layout.quality import QUALITY, only_says_quality, take_qualities
from offnormal.reader.layout.roles import (
    UNITS,
    role_of,
    take_bookkeeping,
    take_devices,
    take_labels,
    take_run,
    take_units,
)
from offnormal.reader.layout.timing import pair_times, time_columns
from offnormal.reader.names import distinct, listed
from offnormal.reader.table import NotData

_WHEN = "(?: (?:time|date|at|date ?time|time ?stamp|utc))?"
START = rf"(?:.* )?(?:start|started|begin|onset){_WHEN}|(?:time |date )?from|time on"
END = rf"(?:.* )?(?:end|ended|stop|finish|cleared){_WHEN}|(?:time |date )?(?:to|until)|time off"
_TAG = "(tag|point|var|variable|item|signal|channel)"
_TAGS = (  # the best first
    f"{_TAG} ?(name|path)?",
    "sensor ?name",
    f"{_TAG} ?id",
    "field|series|metric|parameter|entity id",
    "sensor ?(id)?|name|measurement|key|topic|node id",
)
_VALUE = "(var |ip |tag |raw |sensor |num |numeric )?(value|val|reading|wert|valeur|valor)"
_NAMELESS = re.compile(rf"{_VALUE}|state|column \d+")
_GENERIC = re.compile(r"(?i)[ ._:/-]?(value ?y?|date ?/?time|time ?(stamp)?)$")
_RESULTS = ["run", "time", "state", "fault", "sensors"]


class Group(NamedTuple):
    time: list[int]  # the columns of a time
    columns: list[int]  # those that it dates


@dataclass
class Layout:
    """Columns are given by their place. Wide and long tables have one group, and pairs one for each tag."""

    kind: Literal["wide", "long", "pairs"]
    names: list[str]
    groups: list[Group]
    roles: dict[int, Role] = field(default_factory=dict)  # where it is not a reading
    quality: dict[int, int] = field(default_factory=dict)  # for a column of readings, that of its qualities
    units: dict[int, int] = field(default_factory=dict)  # and that of its units
    runs: list[int] = field(default_factory=list)  # together, they name each row's run
    tag: int | None = None
    value: int | None = None
    unread: list[str] = field(default_factory=list)  # of a long table, those that might name runs too
    generic: str | None = None  # such as `value`, where its one column of readings was named after the file instead
    numeric: list[int] = field(default_factory=list)  # the readings that are numbers
    plain: bool = False  # it has nothing else but a time, so it suits any table with the same names


Layouts = dict[tuple[str, ...], Layout]  # plain ones, by their table's names


def find_layout(preview: Preview) -> Layout:
    _refuse_other_tables(preview)
    layout = _pairs(preview, times) if (times := pair_times(preview)) else _wide_or_long(preview)
    readings = [j for group in layout.groups for j in group.columns if j not in layout.roles]
    layout.numeric = [j for j in readings if preview.kinds[j] == "number"]
    if layout.kind == "wide" and all(preview.table.names) and not layout.generic:
        layout.plain = len(layout.groups[0].time) + len(layout.numeric) == len(layout.names)
    if layout.runs:
        names = listed(preview.names[j] for j in layout.runs)
        preview.table.note(f"Each value of {names} is a run (setting: run_column).")
    return layout


def _refuse_other_tables(preview: Preview) -> None:
    place = preview.table.place
    if preview.gists[:5] == _RESULTS:
        raise NotData(f"{place} holds the results of a diagnosis. Give the data that it was made from.")
    span = [preview.first(words, "time", "number", "") for words in (START, END)]
    if None in span or preview.kept or preview.settings.time_column or any(map(TIME_NAME.fullmatch, preview.gists)):
        return
    others = [held for j, held in enumerate(preview.kinds) if j not in span]
    if others.count("number") < (4 if "word" in others else 1):
        raise NotData(f"{place} is a log of events. Give it with --events or, if it holds readings, set time_column.")


def _wide_or_long(preview: Preview) -> Layout:
    roles = take_labels(preview)
    time = preview.take(time_columns(preview))
    runs = take_run(preview, time)
    if tag_and_value := _tag_and_value(preview, time, runs):
        preview.free = sorted(preview.free + runs)  # a device that has tags of its own is no run
        tag, value = preview.take(tag_and_value)
        return _long(preview, time, roles, tag, value)
    return _wide(preview, time, roles, runs)


def _wide(preview: Preview, time: list[int], roles: dict[int, Role], runs: list[int]) -> Layout:
    layout = Layout("wide", preview.names, [], roles, take_qualities(preview), take_units(preview), runs)
    take_bookkeeping(preview, dated=bool(time))
    if time and preview.table.title and not preview.kept:
        _name_after_file(preview, layout)
    readings = [j for j in preview.free if role_of(preview.names[j], preview.settings, preview.wanted) == "reading"]
    layout.groups = [Group(time, sorted([*readings, *roles]))]
    return layout


def _name_after_file(preview: Preview, layout: Layout) -> None:
    """A file or sheet that has only a column such as `value`, and perhaps its status, may be named after its tag."""
    statuses = [j for j in preview.free if only_says_quality(preview, j)]
    filled = [j for j in preview.free if preview.kinds[j] and j not in statuses]
    if len(filled) == 1 and _NAMELESS.fullmatch(preview.gists[value := filled[0]]):
        layout.generic, layout.names[value] = layout.names[value], preview.table.title
        if preview.take(statuses):
            layout.quality[value] = statuses[0]


def _long(preview: Preview, time: list[int], roles: dict[int, Role], tag: int, value: int) -> Layout:
    runs, unread = take_devices(preview, time, tag)
    layout = Layout("long", preview.names, [Group(time, [value, *roles])], roles, runs=runs, tag=tag, value=value)
    layout.unread = [preview.names[j] for j in unread]
    qualities = [j for j in preview.free if QUALITY.fullmatch(preview.names[j])]
    if qualities:
        layout.quality[value] = qualities[0]
    if (unit := preview.first(UNITS)) is not None:
        layout.units[value] = unit

    note = f"Each row is a sample of the tag in {preview.names[tag]!r} (setting: layout)."
    if unused := [preview.names[j] for j in preview.free if preview.kinds[j] == "number" and j not in qualities]:
        note += f" The numbers in {listed(unused)} are not read."
    preview.table.note(note)
    return layout


def _pairs(preview: Preview, times: list[int]) -> Layout:
    preview.take(times)
    names, quality, free = list(preview.table.names), take_qualities(preview), set(preview.free)
    blocks = [(time, [j for j in range(time, stop) if j in free]) for time, stop in pairwise([*times, len(names)])]
    for time, values in blocks:
        for j in values[:1]:  # the tag's name stands over either column, or over both
            own, beside = (_GENERIC.sub("", names[i]) for i in (j, time))
            names[j] = beside if own in ("", beside) else names[j]
        names[time] = f"\0{time}"  # so that no tag is numbered as a repeat of its time column's name
    names = distinct(names)
    roles = {j: role for j in free if (role := role_of(names[j], preview.settings, preview.wanted))}
    groups = [Group([time], [j for j in values if j in roles]) for time, values in blocks if preview.kinds[time]]
    preview.table.note("Each tag has a time column of its own (setting: layout).")
    return Layout("pairs", names, [group for group in groups if group.columns], roles, quality)


def _tag_and_value(preview: Preview, time: list[int], runs: list[int]) -> list[int]:
    """The two columns of a long table: by their names, or as the one word that tells repeated times apart."""
    settings = preview.settings
    if settings.layout == "wide":
        return []
    forced = settings.layout or settings.tag_column or settings.value_column
    tags = [preview.given("tag_column"), *map(preview.first, _TAGS)]
    values = [
        preview.given("value_column"),
        preview.first(f"{_VALUE}|state" if "entity id" in preview.gists else _VALUE),
    ]
    tag, value = (next((j for j in found if j is not None), None) for found in (tags, values))
    if tag is not None and value is not None and tag != value and (forced or not preview.kept & {tag, value}):
        return [tag, value]

    rest = [j for j in preview.free if j not in (tag, value) and not QUALITY.fullmatch(preview.names[j])]
    words = [tag] if tag is not None else [j for j in rest if preview.kinds[j] == "word"]
    numbers = [value] if value is not None else [j for j in rest if preview.kinds[j] == "number"]
    if len(words) > 1 and sum(preview.kinds[j] == "number" for j in preview.free) == 1:
        words = [j for j in words if not re.fullmatch(UNITS, preview.gists[j]) and preview.tells_apart(j, time + runs)]
    if len(words) == len(numbers) == 1 and words != numbers:
        (word,) = words
        named = word == tag and tag not in preview.kept and preview.kinds[word] == "word"
        if forced or (named and preview.combinations(word) > 1) or preview.tells_apart(word, time):
            return words + numbers
    if forced:
        raise InputError(f"{preview.table.place}: set tag_column and value_column, from {listed(preview.names, 12)}.")
    return []
