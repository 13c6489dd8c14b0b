"""An event log's file to intervals, each with its cause and perhaps its run."""

import re
from collections.abc import Callable
from typing import Any

import numpy as np
import polars as pl

from offnormal.core.errors import InputError
from offnormal.core.run import HEALTHY, LEFT_OUT, SERVICED, Array
from offnormal.reader.columns import Column, numbers_in
from offnormal.reader.formats.file import Request
from offnormal.reader.formats.frames import open_frame
from offnormal.reader.formats.sources import items, sources
from offnormal.reader.labels import HEALTHY_WORDS, label_key
from offnormal.reader.layout.roles import REMARKS, RUN
from offnormal.reader.layout.shape import END, START
from offnormal.reader.names import clean, find, gist, listed
from offnormal.reader.settings import ReadSettings
from offnormal.reader.table import LINE, Table, texts
from offnormal.reader.time.clock import zone_in
from offnormal.reader.time.columns import TimeReader, seconds_in
from offnormal.reader.time.stamps import DAY, is_date, is_elapsed, parse_elapsed

IGNORED = ("ignore", "ignored", "exclude", "maintenance", "planned maintenance", "test", "testing", "calibration")
_CAUSES = (
    "(root )?cause|fault( (name|type))?|label|reason|failure( mode)?",
    "category|class|type|kind",
    "message",
    "(.* )?(category|cat|class|type|kind)",
    "event( name)?|problem|alarm|state|status|name",
    REMARKS,
    "(.* )?code",
)
_OWNER = f"{RUN}|file( name)?"
_OPEN = ("", "ongoing", "open", "now", "active", "nat", "nan", "null", "none", "n/a", "?")
_NO_END = ("-", "--", "\u2013", "\u2014")  # the event is a moment


class Logbook:
    """`start` and `end` each hold wall times and their offsets from UTC. An open end is NaN."""

    def __init__(self, log: Any, settings: ReadSettings, date_order: str | None) -> None:
        self._settings, self._table = settings, _open(log, settings)
        self.place, self._gists = self._table.place, [gist(name) for name in self._table.names]
        self.ours = self._gists[:4] == ["run", "onset", "raised", "cleared"]
        self._rows = self._chosen_rows()
        starts, ends, lasting = self._time_columns()
        self.dated: bool | None = None
        self.zone: str | None = None  # that its header gives
        self.start, self.end = np.empty((2, 2, 0))
        if len(self._rows):
            self._read_times(starts, ends, lasting, date_order)
        owner = self._named(_OWNER)[:1]
        self.owners = self._words(*owner) if owner else [""] * len(self._rows)
        self.owner_column = self._table.names[owner[0]] if owner else ""
        self.causes, self.cause_column = self._causes([*starts, *ends, *lasting, *owner])

    def _named(self, pattern: str, setting: str = "") -> list[int]:
        if name := getattr(self._settings, setting, None):
            return [find(self._table.names, name, setting, self.place)]
        return [j for j, words in enumerate(self._gists) if re.fullmatch(pattern, words)]

    def _words(self, j: int) -> list[str]:
        return [clean(cell or "") for cell in texts(self._rows.to_series(j))]

    def _holds(self, j: int, test: Callable[[str], bool]) -> bool:
        return any(map(test, texts(self._rows.to_series(j)).drop_nulls().head(5)))

    def _chosen_rows(self) -> pl.DataFrame:
        """The rows that pass the filter. A row that is empty, or one remark with no digit, is no event."""
        blank = pl.DataFrame(schema=[*map(str, range(len(self._gists))), LINE])
        self._rows = pl.concat(list(filter(len, self._table.read())) or [blank])
        self._table.check_whole()  # no event may be lost
        if len(self._rows):
            cells = pl.DataFrame([texts(column) for column in self._rows.drop(LINE)])
            several = pl.sum_horizontal(pl.all().is_not_null()) > 1
            self._rows = self._rows.filter(
                cells.select(several | pl.any_horizontal(pl.all().str.contains(r"\d"))).to_series()
            )
        if not len(self._rows):
            return self._rows
        for name, value in self._settings.event_filter.items():
            words = self._words(find(self._table.names, name, "event_filter", self.place))
            if not any(chosen := [label_key(word) == label_key(value) for word in words]):
                known = listed(sorted(set(words)))
                raise InputError(f"{self.place} has no {value!r} in {name!r}, but {known}. Check event_filter.")
            self._rows = self._rows.filter(chosen)
        return self._rows

    def _time_columns(self) -> tuple[list[int], list[int], list[int]]:
        """Those of starts, of ends and of durations: by their names, or else the first two of dates."""
        starts, ends = self._named(START, "event_start"), self._named(END, "event_end")
        lasting = self._named("(duration|downtime)( .*)?")[:1]
        dates = [j for j in range(len(self._gists)) if j not in starts + ends and self._holds(j, is_date)]
        starts, dates = (starts, []) if starts else (dates[:1], dates[1:])
        ends = ends or ([] if lasting else dates[:1])
        for found, what in ((starts, "start"), (ends + lasting, "end")):
            if not found:
                raise InputError(
                    f"{self.place} has no column of {what} times among {listed(self._table.names, 12) or 'its lines'}. "
                    f"Call one {what!r}, or set event_{what} under [read]."
                )
        return starts, ends, lasting

    def _read_times(self, starts: list[int], ends: list[int], lasting: list[int], date_order: str | None) -> None:
        began, ended = self._stamps(starts), self._stamps(ends) if ends else texts(self._rows.to_series(lasting[0]))
        both = open_frame({self._table.names[starts[0]]: pl.concat([began, ended if ends else began])}, self.place)
        both.decimal = self._table.decimal
        timer = TimeReader(both, [0], ReadSettings(date_order=self._settings.date_order))
        timer.settle_order(date_order, by_sequence=False)
        self.dated = timer.clock.kind == "dated"
        self.zone = self._table.zone or zone_in(self._table.names[starts[0]])
        self.start, self.end = np.hsplit(np.hstack([timer.read(block) for block in both.blocks()]), 2)
        if not ends:
            self.end[0] += self._durations(ended, lasting[0])
        elif timer.form == "date":
            days = (self.end[0] % DAY == 0) & ~ended.fill_null("").str.contains(r":|\d{9}").to_numpy()
            self.end[0] += days * (DAY - 1e-3)  # a day without a time lasts to its end
            if len(ends) == 1 and self._holds(ends[0], is_elapsed):
                self.end[0] += DAY * (self.end[0] < self.start[0])  # the night shift
        moment = ended.fill_null("").is_in(_NO_END).to_numpy()
        self.end[:, moment] = self.start[:, moment]
        unknown = ended.fill_null("").str.to_lowercase().is_in(_OPEN).to_numpy()
        self._refuse(np.isnan(self.start[0]), began, "is not a time")
        self._refuse(np.isnan(self.end[0]) & ~unknown, ended, "is not a time")
        start, end = (wall - np.nan_to_num(offset) for wall, offset in (self.start, self.end))
        self._refuse(end < start, ended, "ends before it starts")

    def _stamps(self, columns: list[int]) -> pl.Series:
        """A time as one cell, also where its date stands in another column."""
        clocks = [texts(self._rows.to_series(j)) for j in columns if self._holds(j, is_elapsed)]
        days = [j for j in columns + self._named("date|day") if self._holds(j, is_date)]
        first = texts(self._rows.to_series(days[0] if days and (clocks or days[0] in columns) else columns[0]))
        if not clocks or not days:
            return first
        joined = first.str.strip_suffix(" 00:00:00") + " " + clocks[0]
        return joined.zip_with(clocks[0].fill_null("").str.contains(":"), clocks[0])

    def _durations(self, cells: pl.Series, j: int) -> Array:
        name = self._table.names[j]
        numbers = numbers_in(cells, column := Column(name, self.place), self._table.decimal)
        unit = seconds_in(name, self._table.units[j] or column.unit) if self.dated else 1.0
        if unit is None and not np.isnan(numbers).all():
            raise InputError(f"{self.place}: {name!r} has no unit. Call it 'duration [min]' or the like.")
        return np.where(np.isnan(numbers), parse_elapsed(cells), numbers.clip(-1e12, 1e12) * (unit or 1))

    def _refuse(self, wrong: Array, cells: pl.Series, cause: str) -> None:
        if wrong.any():
            at = int(wrong.argmax())
            cell = "an empty cell" if cells[at] is None else repr(cells[at][:60])
            raise InputError(f"{self.place}, line {self._rows[LINE][at]}: {cell} {cause}. Correct or delete that line.")

    def _causes(self, used: list[int]) -> tuple[list[str], str | None]:
        """Each event's cause, HEALTHY or LEFT_OUT, and the column that was taken for them where that is a guess."""
        found = [j for pattern in _CAUSES for j in self._named(pattern, "event_cause")]
        found += [
            j for j in range(len(self._gists)) if j not in used and self._holds(j, lambda cell: cell[0].isalpha())
        ]
        causes = self._words(found[0]) if found else ["fault"] * len(self._rows)
        if corrected := self.ours and {"state", "sensors"} <= set(self._gists):
            states, sensors = (self._words(self._gists.index(name)) for name in ("state", "sensors"))
            causes = list(map(_corrected, states, causes, sensors))
        special = dict.fromkeys(HEALTHY_WORDS - {"0"} if self._settings.healthy else HEALTHY_WORDS, HEALTHY)
        if self._settings.leave_out is None:
            special |= dict.fromkeys(IGNORED, LEFT_OUT)
        guessed = len(set(found)) > 1 and not corrected and not self._settings.event_cause
        return [special.get(label_key(one), one) for one in causes], self._table.names[found[0]] if guessed else None


def _open(log: Any, settings: ReadSettings) -> Table:
    """The log has a dialect of its own. Of a workbook, it is the first sheet that has starts."""
    if len(given := items(log)) != 1:
        raise InputError(f"--events takes one log, but was given {len(given)}. Name the file.")
    request = Request(ReadSettings(encoding=settings.encoding))
    tables = [one.open() for one in sources(given[0], request, "The log")]
    return next((one for one in tables if any(re.fullmatch(START, gist(name)) for name in one.names)), tables[0])


def _corrected(state: str, fault: str, sensors: str) -> str:
    """A row of our own events.csv. A failed sensor's rows are neither healthy nor a fault of the process."""
    if {label_key(state), label_key(fault)} & HEALTHY_WORDS - {"0"}:
        return HEALTHY
    if SERVICED in (label_key(state), label_key(fault)):
        return SERVICED
    if label_key(state) in IGNORED or (state == "sensor_fault" and sensors):
        return LEFT_OUT
    return fault if fault or state.endswith("_fault") else state
