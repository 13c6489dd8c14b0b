"""The whole way from what the user gave to chunks of runs.

`formats` opens each file or frame as a `Table` of cells. `layout` finds what its columns are for, turns its cells into
numbers, and checks the result. `rows` puts those in order and resamples them. Here all the tables are matched to one
schema, and get their labels and notes.
"""

from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass, replace
from datetime import datetime, timedelta
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from offnormal.core.errors import InputError
from offnormal.core.run import HEALTHY, LEFT_OUT, Array, Run, Schema
from offnormal.reader.events.intervals import LabelledIntervals, LocalTime
from offnormal.reader.events.logbook import Logbook
from offnormal.reader.formats.database import is_query
from offnormal.reader.formats.file import Request
from offnormal.reader.labels import Labeller
from offnormal.reader.layout.giveaways import copies_of_label, totals
from offnormal.reader.layout.parsed import Spool
from offnormal.reader.layout.roles import is_among
from offnormal.reader.names import listed
from offnormal.reader.rows.joining import Piece, Stream, join
from offnormal.reader.rows.matching import Matcher, shared_schema, without
from offnormal.reader.rows.recording import GivenRun, Recording
from offnormal.reader.rows.resample import Carry
from offnormal.reader.settings import ReadSettings
from offnormal.reader.survey import Survey
from offnormal.reader.table import NotData
from offnormal.reader.time.clock import as_datetime

DEFAULTS = ReadSettings()


def read(data: Any, settings: ReadSettings = DEFAULTS, **options: Any) -> list[Run]:
    """Whole runs. `options` are those of `stream`."""
    runs: list[list[Run]] = []
    for chunk in stream(data, settings, **options):
        if runs and runs[-1][-1].name == chunk.name and runs[-1][-1].time[-1] < chunk.time[0]:
            runs[-1].append(chunk)
        else:
            runs.append([chunk])
    return [_whole(chunks) if len(chunks) > 1 else chunks[0] for chunks in runs]


def stream(
    data: Any, settings: ReadSettings = DEFAULTS, *, schema: Schema | None = None, **options: Any
) -> Iterator[Run]:
    """Chunks of runs that share their channels, states and period: those of `schema`, or else all that they have.

    The options are:

    - `events`, a log that labels the rows.
    - `start` and `until`: rows from the one and before the other are kept.
    - `since`, the last time that was judged, for a query's `:since`. With no row after it, `NoNewRows` is raised.
    - `progress`, which is told the share that is done. Half of it is parsing.
    """
    with _opened(data, settings, schema, **options) as pieces:
        for piece in pieces:
            yield from piece.chunks(None)


@contextmanager
def streams(data: Any, settings: ReadSettings, schema: Schema, **options: Any) -> Iterator[list[Stream]]:
    """The rows that `stream` gives, with the runs that follow each other joined."""
    with _opened(data, settings, schema, **options) as pieces:
        yield list(map(Stream, pieces)) if settings.apart else join(pieces)


@contextmanager
def _opened(
    data: Any,
    settings: ReadSettings,
    schema: Schema | None,
    *,
    events: Any = None,
    start: Any = None,
    until: Any = None,
    since: datetime | None = None,
    progress: Callable[[float], None] | None = None,
) -> Iterator[list[Piece]]:
    tell, measured = progress or (lambda _: None), schema.measured if schema else None
    done, any_rows = 0, False

    def chunks(one: _Input, run: str, name: str, carry: Carry | None) -> Iterator[Run]:
        nonlocal done, any_rows
        for chunk, used in reading.chunks_of(one, run, name, carry):
            if len(chunk):
                any_rows = True
                yield (
                    replace(chunk, channels=schema.channels, values=schema.completed(chunk.values)) if schema else chunk
                )
            done += used
            tell(0.5 + min(done / size, 1) / 2)

    with closing(Spool()) as spool:
        request = Request(settings, since or _day_before(start), judged=since is not None)
        found = Survey(data, request, measured, spool, lambda share: tell(share / 2))
        reading = _Reading(found, settings, measured, events, start, until)
        size, pieces = sum(one.part.size for one in reading.inputs), []
        for one in reading.inputs:
            clock, period = one.matcher.clock, one.matcher.period
            span = one.part.span if len(one.part.runs) == 1 else None
            queried = is_query(Path(one.part.place))
            for run, name in one.runs.items():
                pieces.append(Piece(name, run, clock, period, span, partial(chunks, one, run, name), queried))
        yield pieces
    if not any_rows:
        within = " ".join(
            f"{name} {time}" for name, time in (("--from", start), ("--until", until)) if time is not None
        )
        raise InputError(f"{reading.inputs[0].part.place} has no rows within {within}. Check the data's times.")


def _day_before(start: Any) -> datetime | None:
    """A query needs no earlier row than this, whatever the zone of its times turns out to be."""
    date = as_datetime(start)
    return date - timedelta(days=1) if date and date.year > 1970 else None


def _whole(chunks: list[Run]) -> Run:
    time, values, labels = zip(*((one.time, one.values, one.labels) for one in chunks), strict=True)
    joined = None if labels[0] is None else np.concatenate(labels)
    return replace(chunks[-1], time=np.concatenate(time), values=np.concatenate(values), labels=joined)


@dataclass
class _Input:
    part: Recording | GivenRun
    name: str
    matcher: Matcher
    notes: tuple[str, ...] = ()

    @property
    def runs(self) -> dict[str, str]:
        """Each run's name, by what the run column says."""
        return {run: f"{self.name}/{run}" if len(self.part.runs) > 1 else self.name for run in self.part.runs}

    @property
    def local(self) -> LocalTime:
        return LocalTime(self.matcher.clock, self.part.shifts)


class _Reading:
    """Surveyed tables, matched to one schema: a model's, which is `fixed`, or the one that they share."""

    def __init__(
        self, found: Survey, settings: ReadSettings, schema: Schema | None, events: Any, start: Any, until: Any
    ) -> None:
        self.settings, self.start, self.until = settings, start, until
        self.fixed = schema is not None
        self.schema = schema or shared_schema([(part.outline, part.rows) for part in found.parts], settings.period)
        self.inputs = self._matched(found)
        self.labeller = Labeller(settings, suspects=not self.fixed)
        self.labelled = any(one.part.labelled for one in self.inputs)
        self.log = None if events is None else self._open_log(events)

        general = [*(f"Skipped: {cause}" for cause in found.skipped), *(self.log.notes if self.log else ())]
        own = [[*one.part.notes, *one.matcher.notes, *self._label_notes(one.part)] for one in self.inputs]
        if not self.fixed and not any(isinstance(one.part, GivenRun) for one in self.inputs):
            general += self._drop_giveaways()
        for one, named in zip(self.inputs, _addressed([one.name for one in self.inputs], own), strict=True):
            one.notes = tuple(dict.fromkeys([*one.part.outline.notes, *named, *general]))

    def _matched(self, found: Survey) -> list[_Input]:
        matchers = {}
        for part, source in list(found.parts.items()):
            try:
                matchers[part] = Matcher(part, self.schema, self.fixed)
            except NotData as cause:
                found.skip(cause, source)
                del found.parts[part]
        return [_Input(part, name, matchers[part]) for part, name in zip(found.parts, found.names(), strict=True)]

    def _open_log(self, events: Any) -> LabelledIntervals:
        order = next(filter(None, (one.matcher.clock.date_order for one in self.inputs)), None)
        folders = {name: Path(one.part.place).parent.name for one in self.inputs for name in one.runs.values()}
        log = LabelledIntervals(Logbook(events, self.settings, order), self.settings, self.labeller, folders)
        log.check([(one.part.span, one.local) for one in self.inputs])
        if log.services.any():  # what comes after a service must follow it
            self.inputs.sort(key=lambda one: one.part.span[0])
        return log

    def chunks(self) -> Iterator[tuple[Run, int]]:
        """Each chunk, which may be empty, and how much of its table's `size` it used."""
        for one in self.inputs:
            for run, name in one.runs.items():
                yield from self.chunks_of(one, run, name)

    def chunks_of(self, one: _Input, run: str, name: str, carry: Carry | None = None) -> Iterator[tuple[Run, int]]:
        within = one.local.bound(self.start, "--from", -np.inf), one.local.bound(self.until, "--until", np.inf)
        for chunk, used in one.matcher.chunks(run, self.labeller, carry):
            chunk = chunk[slice(*np.searchsorted(chunk.time, within))]
            chunk = replace(chunk, name=name, notes=one.notes + chunk.notes, labels=self._labels(chunk, one))
            yield self.log.label(chunk, one.local) if self.log and len(chunk) else chunk, used
        if carry and one.part.span[1] >= within[1]:  # it has read past --until, and those rows are yet to be judged
            carry.clear()

    def _labels(self, chunk: Run, one: _Input) -> Array | None:
        if self._lacks_labels(one.part) and self.settings.unlabelled == "leave_out":
            return np.full(len(chunk), LEFT_OUT, object)
        return np.full(len(chunk), HEALTHY, object) if self.labelled and chunk.labels is None else chunk.labels

    def _lacks_labels(self, part: Recording | GivenRun) -> bool:
        return self.labelled and not part.labelled and part.outline.labels is None

    def _label_notes(self, part: Recording | GivenRun) -> Iterator[str]:
        name, rule = self.settings.label_column, self.settings.unlabelled
        if self._lacks_labels(part):
            if not rule and not self.log:
                raise InputError(
                    f"{part.place} has no column {name!r}, as the other files do. Under [read], set "
                    'unlabelled = "healthy" if such files are healthy throughout, or "leave_out" to leave them out.'
                )
            fate = "are left out" if rule == "leave_out" else "count as healthy"
            yield f"There is no column {name!r}, so the rows {fate}."
        if not self.fixed and (suspects := [column.name for column in part.labels if column.role == "suspect"]):
            note = f"Labels are not sensors: {listed(suspects)} (settings: keep, ignore)."
            if not part.labelled:
                rows = "Outside the logged events, rows" if self.log else "Rows"
                note += f" {rows} that they mark are left out: give --label-column to learn their faults."
            yield note

    def _drop_giveaways(self) -> Iterator[str]:
        """Drop the channels that copy the label, and running totals. Gives the notes."""
        if self.labelled or self.log:
            copies, telling = copies_of_label(chunk for chunk, _ in self.chunks() if len(chunk))
            if dropped := self._drop(copies):
                yield f"Left out, as copies of the label: {listed(dropped)} (setting: keep)."
            if telling := [name for name in (*copies, *telling) if name not in dropped]:
                cure = "If they are filled in after the fact, a model that uses them fails when live (setting: ignore)."
                yield f"These nearly give the label away: {listed(telling)}. {cure}"
        if dropped := self._drop(totals(chunk for chunk, _ in self.chunks() if len(chunk))):
            yield f"Left out, as running totals that only rise: {listed(dropped)} (setting: keep)."

    def _drop(self, names: list[str]) -> list[str]:
        """Take channels out of the schema, unless the settings keep them or none would be left."""
        spared = names if len(names) == len(self.schema.channels) else [*self.settings.keep, *self.settings.channels]
        if dropped := [name for name in names if not is_among(name, tuple(spared))]:
            self.schema = without(self.schema, dropped)
            for one in self.inputs:
                one.matcher = Matcher(one.part, self.schema, self.fixed)
        return dropped


def _addressed(names: list[str], notes: list[list[str]]) -> list[list[str]]:
    """Each table's notes, naming the tables that a note is about unless it is about all."""
    about = defaultdict(list)
    for name, own in zip(names, notes, strict=True):
        for note in own:
            about[note].append(name)
    spoken = {}
    for note, some in about.items():
        more = f" and {len(some) - 3:,} more" if len(some) > 3 else ""
        spoken[note] = note if len(some) == len(names) else f"{', '.join(some[:3])}{more}: {note}"
    return [[spoken[note] for note in own] for own in notes]
