"""A table's layout, wide, long or in pairs, and what each column is for in it."""

import re
from dataclasses import dataclass, field
from itertools import pairwise

from offnormal.core.errors import InputError
from offnormal.reader.columns import Role
from offnormal.reader.glance import Glance
from offnormal.reader.header import TIME_NAME
from offnormal.reader.names import distinct, listed
from offnormal.reader.quality import QUALITY, take_qualities
from offnormal.reader.roles import (
    pair_times,
    role_of,
    take_bookkeeping,
    take_devices,
    take_labels,
    take_run,
    time_columns,
)
from offnormal.reader.table import NotData

_WHEN = "(?: (?:time|date|at|date ?time|time ?stamp|utc))?"
START = rf"(?:.* )?(?:start|started|begin|onset){_WHEN}|(?:time |date )?from|time on"
END = rf"(?:.* )?(?:end|ended|stop|finish|cleared){_WHEN}|(?:time |date )?(?:to|until)|time off"
_TAGS = (
    "(tag|point|var|variable|item|signal|channel) ?(name|id|path)?",
    "field|series|metric|parameter|entity id",
    "sensor ?(name|id)?|name|measurement|key|topic|node id",
)
_VALUE = "(var |ip |tag |raw |sensor |num |numeric )?(value|val|reading|wert|valeur|valor)"
_NAMELESS = re.compile(rf"{_VALUE}|state|column \d+")
_GENERIC = re.compile(r"(?i)[ ._:/-]?(value ?y?|date ?/?time|time ?(stamp)?)$")
_RESULTS = ["run", "time", "state", "fault", "sensors"]


@dataclass
class Layout:
    """Columns are given by their place. Wide and long tables have one group, and pairs one for each tag."""

    kind: str
    names: list[str]
    groups: list[tuple[list[int], list[int]]]  # the columns of a time, and the columns that it dates
    roles: dict[int, Role] = field(default_factory=dict)  # where it is not a reading
    quality: dict[int, int] = field(default_factory=dict)  # for a column of readings
    runs: list[int] = field(default_factory=list)  # together, they name each row's run
    tag: int | None = None
    value: int | None = None
    unit: int | None = None
    unread: list[str] = field(default_factory=list)  # of a long table, those that might name runs too
    generic: str | None = None  # such as `value`, where its one column of readings was named after the file instead
    numeric: list[int] = field(default_factory=list)  # the readings that are numbers
    plain: bool = False  # it has nothing else but a time, so it suits any table with the same names


Layouts = dict[tuple[str, ...], Layout]  # plain ones, by their table's names


def find_layout(glance: Glance) -> Layout:
    _refuse_other_tables(glance)
    layout = _pairs(glance, times) if (times := pair_times(glance)) else _wide_or_long(glance)
    readings = [j for _, places in layout.groups for j in places if j not in layout.roles]
    layout.numeric = [j for j in readings if glance.kinds[j] == "number"]
    layout.plain = layout.kind == "wide" and len(layout.numeric) + len(layout.groups[0][0]) == len(layout.names)
    layout.plain &= all(glance.table.names) and not layout.generic
    if layout.runs:
        glance.table.note(
            f"Each value of {listed(glance.names[j] for j in layout.runs)} is a run (setting: run_column)."
        )
    return layout


def _wide_or_long(glance: Glance) -> Layout:
    roles = take_labels(glance)
    time = glance.take(time_columns(glance))
    runs = take_run(glance, time)
    if long := _tag_and_value(glance, time):
        glance.free = sorted(glance.free + runs)  # a device that has tags of its own is no run
        tag, value = glance.take(long)
        runs, unread = take_devices(glance, time, tag)
        qualities = [j for j in glance.free if QUALITY.fullmatch(glance.names[j])]
        quality = {value: qualities[0]} if qualities else {}
        unused = [glance.names[j] for j in glance.free if glance.kinds[j] == "number" and j not in qualities]
        rest = f" The numbers in {listed(unused)} are not read." * bool(unused)
        glance.table.note(f"Each row is a sample of the tag in {glance.names[tag]!r} (setting: layout).{rest}")
        unit = glance.first(r"(eng\w* )?units?|uom")
        groups, others = [(time, [value, *roles])], [glance.names[j] for j in unread]
        return Layout("long", glance.names, groups, roles, quality, runs, tag, value, unit, others)
    quality = take_qualities(glance)
    take_bookkeeping(glance, bool(time))
    generic, own = None, [j for j in glance.free if glance.kinds[j]]
    if time and glance.table.title and len(own) == 1 and not glance.kept and _NAMELESS.fullmatch(glance.gists[own[0]]):
        generic, glance.names[own[0]] = glance.names[own[0]], glance.table.title
    readings = [j for j in glance.free if role_of(glance.names[j], glance.settings, glance.wanted) == "reading"]
    return Layout("wide", glance.names, [(time, sorted([*readings, *roles]))], roles, quality, runs, generic=generic)


def _refuse_other_tables(glance: Glance) -> None:
    place = glance.table.place
    if glance.gists[:5] == _RESULTS:
        raise NotData(f"{place} holds the results of a diagnosis. Give the data that it was made from.")
    span = [glance.first(words, "time", "number", "") for words in (START, END)]
    if None in span or glance.kept or glance.settings.time_column or any(map(TIME_NAME.fullmatch, glance.gists)):
        return
    others = [held for j, held in enumerate(glance.kinds) if j not in span]
    if others.count("number") < (4 if "word" in others else 1):
        raise NotData(f"{place} is a log of events. Give it with --events or, if it holds readings, set time_column.")


def _pairs(glance: Glance, times: list[int]) -> Layout:
    glance.take(times)
    names, quality, free = list(glance.table.names), take_qualities(glance), set(glance.free)
    groups = [(time, [j for j in range(time, stop) if j in free]) for time, stop in pairwise([*times, len(names)])]
    for time, values in groups:
        for j in values[:1]:  # the tag's name stands over either column, or over both
            own, beside = (_GENERIC.sub("", names[i]) for i in (j, time))
            names[j] = beside if own in ("", beside) else names[j]
        names[time] = f"\0{time}"
    names = distinct(names)
    roles = {j: role for j in free if (role := role_of(names[j], glance.settings, glance.wanted))}
    chosen = [([time], [j for j in values if j in roles]) for time, values in groups if glance.kinds[time]]
    glance.table.note("Each tag has a time column of its own (setting: layout).")
    return Layout("pairs", names, [group for group in chosen if group[1]], roles, quality)


def _tag_and_value(glance: Glance, time: list[int]) -> list[int]:
    """The two columns of a long table: by their names, or as the one word that tells repeated times apart."""
    settings = glance.settings
    if settings.layout == "wide":
        return []
    forced = settings.layout or settings.tag_column or settings.value_column
    tags = [glance.given("tag_column"), *map(glance.first, _TAGS)]
    values = [glance.given("value_column"), glance.first(_VALUE + "|state" * ("entity id" in glance.gists))]
    tag, value = (next((j for j in found if j is not None), None) for found in (tags, values))
    if tag is not None and value is not None and tag != value and (forced or not glance.kept & {tag, value}):
        return [tag, value]
    rest = [j for j in glance.free if j not in (tag, value) and not QUALITY.fullmatch(glance.names[j])]
    words = [tag] if tag is not None else [j for j in rest if glance.kinds[j] == "word"]
    numbers = [value] if value is not None else [j for j in rest if glance.kinds[j] == "number"]
    named = (
        tag is not None and tag not in glance.kept and glance.kinds[tag] == "word" and glance.cells[tag].n_unique() > 1
    )
    if len(words) == len(numbers) == 1 and words != numbers and (forced or named or glance.tells_apart(words[0], time)):
        return words + numbers
    if forced:
        raise InputError(f"{glance.table.place}: set tag_column and value_column, from {listed(glance.names, 12)}.")
    return []
