"""An event log to labels."""

import re
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl

from offnormal.core.errors import InputError
from offnormal.core.run import HEALTHY, LEFT_OUT, Array, Clock, Run
from offnormal.ingest import stamps
from offnormal.ingest.columns import Column
from offnormal.ingest.labels import HEALTHY_WORDS, Labeller, label_key
from offnormal.ingest.layout import END, RUN, START
from offnormal.ingest.moments import on_clock
from offnormal.ingest.names import clean, find, gist, listed
from offnormal.ingest.settings import ReadSettings
from offnormal.ingest.sources import items, sources
from offnormal.ingest.table import LINE, Table, texts
from offnormal.ingest.times import Timer, seconds_in

IGNORED = ("ignore", "ignored", "exclude", "maintenance", "planned maintenance", "test", "testing", "calibration")
_CAUSES = (r"(root )?cause|fault( (name|type))?|label|reason|failure( mode)?", r"(.* )?(category|cat|class|type|kind)")
_CAUSES += (
    r"event( name)?|problem|alarm|(fault )?code|name|state|status",
    r"description|comments?|notes?|message|remarks?",
)
_OPEN = ("", "ongoing", "open", "now", "active", "nat", "nan", "null", "none", "n/a", "-", "?")


class EventLog:
    """Intervals with causes. Where they overlap, one to ignore wins, and then the shortest."""

    def __init__(self, log: Any, settings: ReadSettings, labeller: Labeller, date_order: str | None) -> None:
        self.settings, self.notes = ReadSettings(date_order=settings.date_order), list[str]()
        self.table = table = _open(log, settings)
        self.gists = [gist(name) for name in table.names]
        self.ours = self.gists[:4] == ["run", "onset", "raised", "cleared"]
        starts, ends = (
            self._columns(settings.event_start, "event_start", START),
            self._columns(settings.event_end, "event_end", END),
        )
        lasting = self._columns(None, "", "duration( .*)?|downtime( .*)?")
        for found, what, setting in ((starts, "start", "event_start"), (ends + lasting, "end", "event_end")):
            if not found:
                raise InputError(
                    f"{table.place} has no column of {what} times among {listed(table.names, 12)}. "
                    f"Call one {what!r}, or set {setting} under [read]."
                )
        self.rows = self._chosen(settings.event_filter)
        self.causes, self.owners = self._causes(settings, labeller), np.full(len(self.rows), "", object)
        if len(self.rows):
            self.dated, self.start, self.end = self._intervals(starts, ends, lasting, date_order)
            owner = self._columns(None, "", f"{RUN}|file( name)?|unit")
            self.owners = np.array(self._words(owner[0]), object) if owner else self.owners

    def address(self, runs: Sequence[str]) -> None:
        """Events that name a run apply to that run. If none names any of `runs`, all apply to every run."""
        owners = set(self.owners) - {""}
        if not any(_is_run(owner, run) for owner in owners for run in runs):
            if len(owners) > 1 and not self.dated:
                raise InputError(
                    f"{self.table.place} names the runs {listed(sorted(owners))}, but the data has {listed(runs)}."
                )
            if len(owners) > 1:
                self.notes.append(f"The log names {listed(sorted(owners))}, and all apply (setting: event_filter).")
            self.owners[:] = ""

    def check(self, spans: Sequence[tuple[float, float, Clock]]) -> None:
        """Note a log that misses the data altogether: its dates, or their order, may be wrong."""
        times = ((first, last, *self._on(clock)) for first, last, clock in spans)
        if len(self.rows) and not any(((start <= last) & (end >= first)).any() for first, last, start, end in times):
            self.notes.append(f"No event of {self.table.place} falls within the data. Check its dates.")

    def label(self, chunk: Run) -> Run:
        labels = np.full(len(chunk), HEALTHY, object) if chunk.labels is None else chunk.labels.copy()
        if len(self.rows):
            start, end = self._on(chunk.clock)
            first, stop = (
                np.searchsorted(chunk.time, start),
                np.searchsorted(chunk.time, end, "left" if self.ours else "right"),
            )
            order = np.lexsort((start - end, self.causes == LEFT_OUT))
            for i in order[((first < stop) & (self.causes != HEALTHY))[order]]:
                if not self.owners[i] or _is_run(self.owners[i], chunk.name):
                    labels[first[i] : stop[i]] = self.causes[i]
        return replace(chunk, labels=labels)

    def _on(self, clock: Clock) -> tuple[Array, Array]:
        if self.dated != (clock.kind == "dated"):
            log, data = ("dates", "none") if self.dated else ("plain numbers for times", "dates")
            raise InputError(f"{self.table.place} has {log}, but the data has {data}. Give both the same kind of time.")
        return on_clock(*self.start, clock), np.nan_to_num(on_clock(*self.end, clock), nan=np.inf)

    def _columns(self, given: str | None, setting: str, pattern: str) -> list[int]:
        if given:
            return [find(self.table.names, given, setting, self.table.place)]
        return [j for j, words in enumerate(self.gists) if re.fullmatch(pattern, words)]

    def _words(self, j: int) -> list[str]:
        return [clean(cell or "") for cell in texts(self.rows.to_series(j))]

    def _chosen(self, wanted: dict[str, str]) -> pl.DataFrame:
        """The rows that are not empty, and that pass the filter."""
        self.rows = pl.concat(list(self.table.blocks()) or [pl.DataFrame()]) if self.table.names else pl.DataFrame()
        if len(self.rows):
            self.rows = self.rows.filter(
                pl.any_horizontal(texts(cells).is_not_null() for cells in self.rows.drop(LINE))
            )
        for name, value in wanted.items() if len(self.rows) else ():
            words = self._words(find(self.table.names, name, "event_filter", self.table.place))
            self.rows = self.rows.filter(pl.Series([label_key(word) == label_key(value) for word in words], dtype=bool))
            if not len(self.rows):
                raise InputError(
                    f"{self.table.place} has no {value!r} in {name!r}, but {listed(sorted(set(words)))}. Check event_filter."
                )
        return self.rows

    def _causes(self, settings: ReadSettings, labeller: Labeller) -> Array:
        found = [j for pattern in _CAUSES for j in self._columns(settings.event_cause, "event_cause", pattern)]
        if not len(self.rows):
            return np.empty(0, object)
        if not found:  # any column of words
            words = ((j, self.rows.to_series(j).cast(pl.String)) for j in range(len(self.gists)))
            found = [
                j
                for j, cells in words
                if cells.str.contains(r"^\D+$").all()
                and cells.count()
                and not re.fullmatch(f"{RUN}|{END}", self.gists[j])
            ]
        causes = self._words(found[0]) if found else ["fault"] * len(self.rows)
        if self.ours and {"state", "sensors"} <= set(self.gists):
            states, sensors = (self._words(self.gists.index(name)) for name in ("state", "sensors"))
            causes = [_corrected(*row) for row in zip(states, causes, sensors, strict=True)]
        elif found:
            self.notes.append(f"The log's causes are in {self.table.names[found[0]]!r} (setting: event_cause).")
        ignored = IGNORED if settings.leave_out is None else ()
        special = dict.fromkeys(HEALTHY_WORDS, HEALTHY) | dict.fromkeys(ignored, LEFT_OUT)
        return np.array([special.get(label_key(cause), labeller.label(cause)) for cause in causes], object)

    def _intervals(
        self, starts: list[int], ends: list[int], lasting: list[int], order: str | None
    ) -> tuple[bool, Array, Array]:
        """Whether the times are dates; and starts and ends, each as wall time and offset. An open end is NaN."""
        began, ended = self._text(starts), self._text(ends or lasting)
        unknown = ended.fill_null("").str.to_lowercase().is_in(_OPEN).to_numpy()
        both = pl.concat([began, ended] if ends else [began]).alias("0").to_frame().with_row_index(LINE)[:, ::-1]
        table = Table(self.table.place, [self.table.names[starts[0]]], [""], lambda: iter([both]), self.table.decimal)
        timer = Timer(table, [0], self.settings)
        timer.settle_order(order, by_sequence=False)
        start, end = np.array(timer.read(both)).reshape(2, -1, len(began))[:, [0, -1]].swapaxes(0, 1)
        dated = timer.clock.kind == "dated"
        if not ends:
            end[0] += self._durations(ended, lasting[0], dated)
        elif dated:
            days = ~ended.str.contains(r":|\d{9}|\d[.,]\d+$|\d[. ]\d\d\.\d\d$").fill_null(True).to_numpy() & (
                end[0] % stamps.DAY == 0
            )
            end[0] += days * (stamps.DAY - 1e-3)  # a day without a time lasts to its end
            if any(map(stamps.is_elapsed, self._words(ends[-1]))) and len(ends) == 1:
                end[0] += stamps.DAY * (end[0] < start[0])  # the night shift
        self._refuse(np.isnan(start[0]), began, "is not a time")
        self._refuse(np.isnan(end[0]) & ~unknown, ended, "is not a time")
        self._refuse(
            end[0] - np.nan_to_num(end[1]) < start[0] - np.nan_to_num(start[1]), ended, "ends before it starts"
        )
        return dated, start, end

    def _text(self, columns: list[int]) -> pl.Series:
        """A time as one cell, also where its date stands in another column."""
        cells = [texts(self.rows.to_series(j)) for j in columns + self._columns(None, "", "date|day")]
        clocks = [one for one in cells[: len(columns)] if any(map(stamps.is_elapsed, one.drop_nulls().head(5)))]
        days = [one for one in cells if any(map(stamps.is_date, one.drop_nulls().head(5)))]
        if not clocks or not days:
            return (days or cells)[0] if len(columns) > 1 else cells[0]
        joined = days[0].str.strip_suffix(" 00:00:00") + " " + clocks[0]
        return joined.zip_with(clocks[0].str.contains(":").fill_null(False), clocks[0])

    def _durations(self, cells: pl.Series, j: int, dated: bool) -> Array:
        numbers = Column(self.table.names[j], self.table).read(cells)[0]
        unit = seconds_in(self.table.names[j], self.table.units[j]) if dated else 1.0
        if unit is None and not np.isnan(numbers).all():
            raise InputError(
                f"{self.table.place}: {self.table.names[j]!r} has no unit. Call it 'duration [min]' or the like."
            )
        return np.where(np.isnan(numbers), stamps.parse_elapsed(cells), numbers * (unit or 1))

    def _refuse(self, wrong: Array, cells: pl.Series, cause: str) -> None:
        if wrong.any():
            at = int(wrong.argmax())
            cell = "an empty cell" if cells[at] is None else repr(cells[at][:60])
            raise InputError(
                f"{self.table.place}, line {self.rows[LINE][at]}: {cell} {cause}. Correct or delete that line."
            )


def _open(log: Any, settings: ReadSettings) -> Table:
    """The log has a dialect of its own. Of a workbook, it is the first sheet that has starts."""
    own = ReadSettings()
    (item, _), *others = items(log) or [(None, False)]
    if others:
        raise InputError(f"--events takes one log, and {log} holds several. Name the file.")
    tables = [source.open() for source in sources(item, False, own, "The event log")]
    table = next((one for one in tables if any(re.fullmatch(START, gist(name)) for name in one.names)), tables[0])
    return replace(table, whole=False)


def _is_run(owner: str, run: str) -> bool:
    """A run's name has its folder only where others need that, so it may have had more or less of it then."""
    owner, run = (f"/{name.casefold()}" for name in (re.sub(r"\.(csv|xlsx|parquet)$", "", owner), run))
    return owner.endswith(run) or run.endswith(owner)


def _corrected(state: str, fault: str, sensors: str) -> str:
    """A row of our own events.csv. A failed sensor's rows are neither healthy nor a fault of the process."""
    if {label_key(state), label_key(fault)} & HEALTHY_WORDS - {"0"}:
        return HEALTHY
    if label_key(state) in IGNORED or (state == "sensor_fault" and sensors):
        return LEFT_OUT
    return fault if fault or state.endswith("_fault") else state
