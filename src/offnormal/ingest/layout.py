"""What each column of a table is for: time, tag, run, quality, label or readings."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import pairwise

import numpy as np
import polars as pl

from offnormal.core.errors import InputError
from offnormal.ingest.columns import Role
from offnormal.ingest.header import TIME_NAME, kind
from offnormal.ingest.labels import HEALTHY_WORDS, label_key
from offnormal.ingest.names import channel_key, clean, distinct, find, gist, listed, match, split_unit
from offnormal.ingest.settings import ReadSettings
from offnormal.ingest.stamps import is_date
from offnormal.ingest.table import LINE, NotData, Table
from offnormal.ingest.times import seconds_in

START = r"(?:.* )?(?:start|started|begin|onset)(?: (?:time|date|at|date ?time|time ?stamp|utc))?|(?:time |date )?from|time on"
END = r"(?:.* )?(?:end|ended|stop|finish|cleared)(?: (?:time|date|at|date ?time|time ?stamp|utc))?|(?:time |date )?(?:to|until)|time off"
RUN = r"(run|simulation run|trial|experiment|batch|asset|turbine|machine|engine|device|equipment)( (id|no|num|number|name))?"
RUN += r"|unit (id|no|nr|number)"
_TAGS = (r"(tag|point|var|variable|item|signal|channel) ?(name|id|path)?", "field|series|metric|parameter|entity id")
_TAGS += (r"sensor ?(name|id)?|name|measurement|key|topic|node id",)
_VALUE = r"(var |ip |tag |raw |sensor |num |numeric )?(value|val|reading|wert|valeur|valor)"
_GENERIC = re.compile(r"(?i)[ ._:/-]*(value ?y?|date ?/?time|time ?(stamp)?)$")
_QUALITY = re.compile(r"(?i)(.*?)[ ._:/-]*(quality|validity|status|(?<![a-z])(?:q|qc|flag|is ?good))(?: ?code)?")
_COUNTER = (
    r"|#|n|i|no|nr|id|idx|index|row( (id|no|num|number))?|rec(ord)?( no)?|sample( (no|number))?|scan|seq|unnamed 0"
)
_CALENDAR = ("year", "month", "day", "hour", "minute", "second")
_LABEL = re.compile(
    r"(is |has )?(fault|faulty|anomaly|anomalous|abnormal|label|failure|attack|change ?point|outlier)s?"
    r"( (id|no|num|number|code|type|name|class|label|flag|state|status|mode))?|.*ground truth|.* label|normal attack"
    r"|machine (status|failure)"
)
_RESULTS = ["run", "time", "state", "fault", "sensors"]


@dataclass
class Layout:
    """Columns are given by their place. Wide and long tables have one group, and pairs one for each tag."""

    kind: str
    names: list[str]
    groups: list[tuple[list[int], list[int]]]  # the columns of a time, and the columns that it dates
    roles: dict[int, Role] = field(default_factory=dict)  # of labels
    quality: dict[int, int] = field(default_factory=dict)  # for a column of readings
    run: int | None = None
    tag: int | None = None
    value: int | None = None
    unit: int | None = None


def role_of(name: str, settings: ReadSettings, wanted: Sequence[str]) -> Role | None:
    """What a column or a tag is by its name, and None if the settings leave it out. `wanted` names channels."""
    if settings.label_column and _named(name, [settings.label_column]):
        return "label"
    if _named(name, settings.ignore):
        return None
    if _LABEL.fullmatch(gist(name)) and not _named(name, wanted):
        return "suspect"
    return "reading" if not settings.channels or _named(name, settings.channels) else None


def _named(name: str, names: Sequence[str]) -> bool:
    own = {channel_key(name), channel_key(split_unit(name)[0])} if names else set()
    return any(channel_key(other) in own for other in names)


class Finder:
    """Works out a table's layout from its names and its first block. `wanted` names columns that are channels."""

    def __init__(self, table: Table, settings: ReadSettings, wanted: Sequence[str] = ()) -> None:
        self.table, self.settings, self.wanted = table, settings, wanted
        self.names, self.gists = distinct(table.names), [gist(name) for name in table.names]
        self.cells = table.head.drop(LINE).get_columns()
        self.samples = [[clean(str(cell)) for cell in cells.drop_nulls().head(9)] for cells in self.cells]
        self.kinds = [_kind(sample) for sample in self.samples]
        self.kept = set(match(self.names, list(dict.fromkeys(wanted))))
        self.free = list(range(len(self.names)))

    def layout(self) -> Layout:
        self._refuse_other_tables()
        roles = self._labels()
        if self.settings.layout in (None, "pairs") and (pairs := self._pairs(roles)):
            return pairs
        time = self._take(self._time())
        layout = Layout("wide", self.names, [], roles, run=self._run(time))
        if long := self.settings.layout != "wide" and self._long(time):
            layout.kind, (layout.tag, layout.value) = "long", long
            layout.unit = self._first(r"(eng\w* )?units?|uom")
            qualities = [j for j in self.free if _QUALITY.fullmatch(self.names[j])]
            layout.quality, self.free = dict.fromkeys([long[1]], qualities[0]) if qualities else {}, [long[1]]
            self.table.note(f"Each row is one sample of the tag in {self.names[long[0]]!r} (setting: layout).")
        else:
            layout.quality = self._qualities()
            self._drop_bookkeeping(bool(time))
            self.free = [j for j in self.free if role_of(self.names[j], self.settings, self.wanted)]
        layout.groups = [(time, [*self.free, *roles])]
        return layout

    def _take(self, columns: list[int]) -> list[int]:
        self.free = [j for j in self.free if j not in columns]
        return columns

    def _first(self, pattern: str, *kinds: str) -> int | None:
        fitting = (j for j in self.free if not kinds or self.kinds[j] in kinds)
        return next((j for j in fitting if re.fullmatch(pattern, self.gists[j])), None)

    def _given(self, setting: str) -> int | None:
        name = getattr(self.settings, setting)
        return find(self.names, name, setting, self.table.place) if name else None

    def _numbers(self, j: int) -> np.ndarray:
        return self.cells[j].head(2000).cast(pl.Float64, strict=False).drop_nulls().to_numpy()

    def _refuse_other_tables(self) -> None:
        if self.gists[:5] == _RESULTS:
            raise NotData(f"{self.table.place} holds the results of a diagnosis. Give the data that it was made from.")
        dated = all(self._first(words, "time") is not None for words in (START, END))
        numbers = [j for j, held in enumerate(self.kinds) if held == "number"]
        spanned = all(self._first(words) is not None for words in (START, END)) and "word" in self.kinds
        if not self.settings.time_column and ((dated and len(numbers) < 3) or (spanned and len(numbers) < 5)):
            raise NotData(f"{self.table.place} is a log of events, with starts and ends. Give it with --events.")

    def _labels(self) -> dict[int, Role]:
        roles: dict[int, Role] = {}
        for j, name in enumerate(self.names):
            role = role_of(name, self.settings, [name] if j in self.kept else [])
            if role == "reading" and j not in self.kept and self.gists[j] in ("class", "target"):
                role = "suspect" if {label_key(cell) for cell in self.samples[j]} & {*HEALTHY_WORDS, "1"} else role
            if role in ("label", "suspect"):
                roles[j] = role
        self._take(list(roles))
        return roles

    def _pairs(self, roles: dict[int, Role]) -> Layout | None:
        """A time before each tag's value, and perhaps its quality."""
        used = [j for j, name in enumerate(self.table.names) if name or self.kinds[j]]
        times = [j for j in used if self.kinds[j] == "time" or re.search(r"\btime( ?stamp)?$", self.gists[j])]
        if self.settings.layout == "pairs" and len(times) < 2:
            times = used[::2]
        sizes = {stop - start for start, stop in pairwise([*times, used[-1] + 1])}
        alike = len({self.kinds[j] for j in times} - {""}) == 1 and all(map(self._steady, times))
        if not self.settings.layout and (len(times) < 2 or times[0] != used[0] or sizes not in ({2}, {3}) or not alike):
            return None
        self._take(times)
        names, quality = list(self.table.names), self._qualities()
        groups = [
            ([time], [j for j in range(time, stop) if j in self.free or j in roles])
            for time, stop in pairwise([*times, len(names)])
        ]
        for (time,), values in groups:
            for j in values[:1]:
                own, beside = (_GENERIC.sub("", names[i]) for i in (j, time))
                names[j] = beside if own in ("", beside) else names[j]
            names[time] = f"{time}\0"
        names = distinct(names)
        roles = {
            j: role for _, values in groups for j in values if (role := role_of(names[j], self.settings, self.wanted))
        }
        groups = [(time, [j for j in values if j in roles]) for time, values in groups if self.kinds[time[0]]]
        self.table.note("Each tag has a time column of its own (setting: layout).")
        return Layout("pairs", names, [group for group in groups if group[1]], roles, quality)

    def _steady(self, j: int) -> bool:
        """Whether a column mostly goes one way, as time does."""
        steps = np.sign(np.diff(self._numbers(j))) if self.kinds[j] == "number" else np.zeros(0)
        return not len(steps) or (steps.any() and min((steps > 0).sum(), (steps < 0).sum()) <= len(steps) / 5)

    def _time(self) -> list[int]:
        if self.settings.time_column is not None:
            return [find(self.names, name, "time_column", self.table.place) for name in self.settings.time_column]
        named = [j for j in self.free if TIME_NAME.fullmatch(self.gists[j]) and j not in self.kept and self.kinds[j]]
        stamps = sorted((j for j in self.free if self.kinds[j] == "time"), key=lambda j: j not in named)
        dates = [j for j in stamps if any(map(is_date, self.samples[j])) and not self.samples[j][-1].startswith("1899")]
        dates += [j for j in named if "date" in self.gists[j] and is_date(self.samples[j][0]) and j not in dates]
        timed = [
            j
            for j in dates
            if any(re.search(r"\d:\d\d|\d{12}", re.sub(r" 0?0:00(:00)?$", "", cell)) for cell in self.samples[j])
        ]
        clocks = [j for j in stamps if j not in dates] + [j for j in self.free if self.gists[j] in ("hour", "hr")]
        if dates:
            return timed[:1] or [dates[0], *clocks[:1]]
        parts = [self._first(word, "number") for word in _CALENDAR]
        if None not in parts[:3]:
            return [j for j in parts[: [*parts, None].index(None)] if j is not None]
        sure = [j for j in named if re.search("time|date", self.gists[j])]
        for j in [*stamps, *sure, *filter(self._steady, named), *filter(self._rises_as_time, self.free[:1])]:
            return [j]
        self.table.note("No column holds the time, so rows are numbered from 0 (setting: time_column).")
        return []

    def _rises_as_time(self, j: int) -> bool:
        """For a first column called `t`, or with no name."""
        name, numbers = self.table.names[j], self._numbers(j)
        steps = np.diff(numbers)
        if j in self.kept or len(steps) < 2 or not (steps > 0).all():
            return False
        if name:
            return name == "t" or (
                self.gists[j].partition(" ")[0] == "t" and bool(seconds_in(name, self.table.units[j]))
            )
        return bool(numbers[0] > 6.3e8 or (steps[0] != 1 and np.allclose(steps, steps[0], rtol=0.01)))

    def _run(self, time: list[int]) -> int | None:
        """A column that tells assets or trials apart: its name says so, and it changes as no reading does."""
        found = self._given("run_column")
        for j in self.free if self.settings.run_column is None else ():
            if found is None and j not in self.kept and re.fullmatch(RUN, self.gists[j]):
                cells = self.cells[j].drop_nulls()
                switch = {label_key(str(cell)) for cell in cells.unique()} <= {"0", "1", "on", "off", "true", "false"}
                blocks = cells.rle().len() == cells.n_unique() <= max(len(cells) / 3, 1)
                shared = bool(time) and 1 < cells.n_unique() <= len(cells) / 3 and self._keyed(time, j)
                found = j if (blocks or shared) and not switch else None
        self._take([] if found is None else [found])
        return found

    def _keyed(self, time: list[int], j: int) -> bool:
        """Whether times repeat, and this column tells their rows apart."""
        head = self.table.head
        return head[:, [*time, j]].n_unique() > 1.3 * head[:, time].n_unique()

    def _long(self, time: list[int]) -> tuple[int, int] | None:
        tag, value = self._given("tag_column"), self._given("value_column")
        forced = self.settings.layout == "long" or tag is not None or value is not None
        value = self._first(_VALUE) if value is None else value
        for pattern in _TAGS:
            tag = self._first(pattern) if tag is None else tag
        words = [
            j for j in self.free if self.kinds[j] == "word" and j != value and not _QUALITY.fullmatch(self.names[j])
        ]
        numbers = [
            j for j in self.free if self.kinds[j] == "number" and j != tag and not _QUALITY.fullmatch(self.names[j])
        ]
        if not forced and (tag is None or value is None):
            tag = words[0] if tag is None and len(words) == 1 else tag
            if tag is None or len(numbers) != 1 or not time or not self._keyed(time, tag):
                return None
        tag, value = (
            next(iter(words), None) if tag is None else tag,
            next(iter(numbers), None) if value is None else value,
        )
        if tag is None or value is None:
            raise InputError(f"{self.table.place}: set tag_column and value_column, from {listed(self.names, 12)}.")
        return self._take([tag, value])[0], value

    def _qualities(self) -> dict[int, int]:
        """Quality columns beside readings. `Pump Status` with 0 and 1, or a product's `Quality`, is a channel."""
        found = {}
        for j in self.free:
            if j not in self.kept and (named := _QUALITY.fullmatch(self.table.names[j][:300])):
                (owner,) = match([re.sub(r"(?i)[ ._]value$", "", name) for name in self.names], [named[1]])
                worded = any(re.match("(?i)good|bad|uncertain", cell) for cell in self.samples[j])
                repeated = self.table.names.count(self.table.names[j]) > 1
                coded = named[2].lower() in ("quality", "validity") or self.settings.good_quality
                if worded or (coded and (owner is not None or repeated or self.settings.good_quality)):
                    found[j] = [owner] if owner is not None else [j - 1] if repeated or named[1] else self.free
        self._take(list(found))
        return {owner: j for j, owners in found.items() for owner in owners}

    def _drop_bookkeeping(self, dated: bool) -> None:
        """Row counters, further times, and the columns that a repair adds."""
        dropped = []
        for j in (j for j in self.free if j not in self.kept):
            calendar = dated and self.gists[j] in (*_CALENDAR, "weekday", "week")
            ours = self.gists[-2:] == ["repaired", "uncertainty"] and j >= len(self.gists) - 2
            if self.kinds[j] == "time" or calendar or ours or (self.kinds[j] == "number" and self._counts(j)):
                dropped.append(j)
        if self._take(dropped):
            names = listed(self.names[j] for j in dropped)
            self.table.note(f"Counters and dates are not sensors: {names} (setting: keep).")

    def _counts(self, j: int) -> bool:
        if not all(re.fullmatch(r"\d+(\.0*)?", cell) for cell in self.samples[j]) or len(set(self.samples[j])) < 2:
            return False
        steps = np.diff(self._numbers(j))
        steps = steps[steps != 0] if re.fullmatch(_COUNTER, self.gists[j]) else steps if len(steps) >= 20 else steps[:0]
        return bool(len(steps)) and max((steps == 1).mean(), (steps == -1).mean()) >= 0.8


def _kind(sample: list[str]) -> str:
    """What most cells hold. A column with any numbers in it holds numbers."""
    kinds = Counter(map(kind, sample))
    if kinds["time"] > kinds["number"] and 2 * kinds["time"] >= kinds["word"]:
        return "time"
    return "number" if kinds["number"] else "word" if kinds["word"] or kinds["missing"] else ""
