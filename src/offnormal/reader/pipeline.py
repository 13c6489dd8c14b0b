"""The whole way from what the user gave to chunks of runs.

`sources` opens each file or frame as a `table`. Its `layout` is found, `parsing` turns its cells into numbers, and a
`recording` puts those in order and resamples them. Here all are matched to one schema, and get their labels and notes.
"""

from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from offnormal.core.errors import InputError
from offnormal.core.run import HEALTHY, LEFT_OUT, Array, Run, Schema
from offnormal.reader.events.intervals import Events, LocalTime
from offnormal.reader.events.logbook import Logbook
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

DEFAULTS = ReadSettings()


def stream(
    data: Any,
    settings: ReadSettings = DEFAULTS,
    *,
    schema: Schema | None = None,
    events: Any = None,
    start: Any = None,
    until: Any = None,
    progress: Callable[[float], None] | None = None,
) -> Iterator[Run]:
    """Chunks of runs that share their channels, states and period: those of `schema`, or else all that they have.

    Rows from `start` and before `until` are kept. `progress` is told the share that is done, of which half is parsing.
    """
    with _opened(data, settings, schema, events, start, until, progress) as pieces:
        for piece in pieces:
            yield from piece.chunks(None)


@contextmanager
def streams(
    data: Any,
    settings: ReadSettings,
    schema: Schema,
    *,
    events: Any = None,
    start: Any = None,
    until: Any = None,
    progress: Callable[[float], None] | None = None,
) -> Iterator[list[Stream]]:
    """The rows that `stream` gives, with the runs that follow each other joined."""
    with _opened(data, settings, schema, events, start, until, progress) as pieces:
        yield list(map(Stream, pieces)) if settings.apart else join(pieces)


@contextmanager
def _opened(
    data: Any,
    settings: ReadSettings,
    schema: Schema | None,
    events: Any,
    start: Any,
    until: Any,
    progress: Callable[[float], None] | None,
) -> Iterator[list[Piece]]:
    tell, done, given = progress or (lambda _: None), 0, False
    whole, schema = schema, schema and schema.measured

    def chunks(one: _Input, run: str, name: str, carry: Carry | None) -> Iterator[Run]:
        nonlocal done, given
        for chunk, used in reading.chunks_of(one, run, name, carry):
            if len(chunk):
                given = True
                yield replace(chunk, channels=whole.channels, values=whole.completed(chunk.values)) if whole else chunk
            tell(0.5 + min((done := done + used) / size, 1) / 2)

    with closing(Spool()) as spool:
        found = Survey(data, Request(settings), schema, spool, lambda share: tell(share / 2))
        reading = _Reading(found, settings, schema, events, start, until)
        size, pieces = sum(one.part.size for one in reading.inputs), []
        for one in reading.inputs:
            terms = one.matcher.clock, one.matcher.period, one.part.span if len(one.part.runs) == 1 else None
            pieces += [Piece(name, run, *terms, partial(chunks, one, run, name)) for run, name in one.runs.items()]
        yield pieces
    if not given:
        period = f"--from {start} " * (start is not None) + f"--until {until}" * (until is not None)
        raise InputError(f"{reading.inputs[0].part.place} has no rows within {period.strip()}. Check the data's times.")


def read(data: Any, settings: ReadSettings = DEFAULTS, **options: Any) -> list[Run]:
    """Whole runs. `options` are those of `stream`."""
    runs: list[list[Run]] = []
    for chunk in stream(data, settings, **options):
        if runs and runs[-1][-1].name == chunk.name and runs[-1][-1].time[-1] < chunk.time[0]:
            runs[-1].append(chunk)
        else:
            runs.append([chunk])
    return [_whole(chunks) if len(chunks) > 1 else chunks[0] for chunks in runs]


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
        self.settings, self.fixed, self.start, self.until = settings, schema is not None, start, until
        self.labeller, self.log = Labeller(settings, suspects=not self.fixed), None
        self.schema = schema or shared_schema([(part.outline, part.rows) for part in found.parts], settings.period)
        matchers = {}
        for part, source in list(found.parts.items()):
            try:
                matchers[part] = Matcher(part, self.schema, self.fixed)
            except NotData as cause:
                found.skip(cause, source)
                del found.parts[part]
        self.inputs = [
            _Input(part, name, matchers[part]) for part, name in zip(found.parts, found.names(), strict=True)
        ]
        self.labelled = any(one.part.labelled for one in self.inputs)
        general = [f"Skipped: {cause}" for cause in found.skipped]
        if events is not None:
            order = next(filter(None, (one.matcher.clock.date_order for one in self.inputs)), None)
            runs = {name: Path(one.part.place).parent.name for one in self.inputs for name in one.runs.values()}
            self.log = Events(Logbook(events, settings, order), settings, self.labeller, runs)
            self.log.check([(one.part.span, one.local) for one in self.inputs])
            general += self.log.notes
            if self.log.services.any():  # what comes after a service must follow it
                self.inputs.sort(key=lambda one: one.part.span[0])
        own = [[*one.part.notes, *one.matcher.notes, *self._label_notes(one.part)] for one in self.inputs]
        if not self.fixed and not any(isinstance(one.part, GivenRun) for one in self.inputs):
            general += self._drop_giveaways()
        for one, named in zip(self.inputs, _addressed([one.name for one in self.inputs], own), strict=True):
            one.notes = tuple(dict.fromkeys([*one.part.outline.notes, *named, *general]))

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
            rows = "Outside the logged events, rows" if self.log else "Rows"
            cure = f" {rows} that they mark are left out: give --label-column to learn their faults."
            yield f"Labels are not sensors: {listed(suspects)} (settings: keep, ignore).{cure * (not part.labelled)}"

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
