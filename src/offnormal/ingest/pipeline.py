"""The whole way: sources to recordings, recordings to one schema, and then chunks with labels and notes."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from offnormal.core.errors import InputError
from offnormal.core.run import HEALTHY, Clock, Run, Schema
from offnormal.ingest import align, limits
from offnormal.ingest.events import EventLog
from offnormal.ingest.labels import Labeller, giveaways
from offnormal.ingest.matching import Matcher, check_period, period_on, shared_schema
from offnormal.ingest.moments import bound
from offnormal.ingest.names import listed, match, suggestion
from offnormal.ingest.recording import Recording
from offnormal.ingest.settings import ReadSettings
from offnormal.ingest.sources import Source, items, run_names, sources
from offnormal.ingest.table import NotData
from offnormal.ingest.times import AmbiguousDates
from offnormal.ingest.writing import format_time

DEFAULTS = ReadSettings()
_CLOCKS = {"dated": "dates", "numeric": "plain numbers for times", "rows": "no times"}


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

    Rows from `start` and before `until` are kept. `progress` is told the share of the rows that is done.
    """
    skipped: list[str] = []
    parts = _parts(data, settings, schema, skipped)
    reading = _Reading(parts, settings, schema, skipped, events, start, until)
    done, given = 0.0, False
    for part in reading.parts:
        for chunk in reading.chunks(part):
            done += len(chunk) * max(chunk.period / part.pace, 1)
            if progress:
                progress(min(done / reading.rows, 1.0))
            given = True
            yield chunk
    if not given:
        period = " ".join(
            f"{flag} {time}" for flag, time in (("--from", start), ("--until", until)) if time is not None
        )
        raise InputError(f"{parts[0].place} has no rows{' within ' * bool(period)}{period}. Check the data's times.")


def read(data: Any, settings: ReadSettings = DEFAULTS, **options: Any) -> list[Run]:
    """Whole runs. `options` are those of `stream`."""
    runs: list[list[Run]] = []
    for chunk in stream(data, settings, **options):
        if runs and runs[-1][-1].name == chunk.name and runs[-1][-1].time[-1] < chunk.time[0]:
            runs[-1].append(chunk)
        else:
            runs.append([chunk])
    return [_whole(chunks) for chunks in runs]


def _whole(chunks: list[Run]) -> Run:
    parts = ("time", "values", *["labels"] * (chunks[0].labels is not None)) if chunks[1:] else ()
    return replace(chunks[0], **{part: np.concatenate([getattr(one, part) for one in chunks]) for part in parts})


def describe(chunks: Iterable[Run]) -> dict[str, Any]:
    """What was read and what was assumed, as plain values. It takes runs, or a stream of chunks."""
    spans: dict[str, list[Any]] = {}
    notes: dict[str, None] = {}
    labels: dict[str, int] = defaultdict(int)
    rows = missing = 0
    for run in chunks:
        spans.setdefault(run.name, [run.time[0], None, run.clock])[1] = run.time[-1]
        notes |= dict.fromkeys(run.notes)
        rows, missing = rows + len(run), missing + np.isnan(run.values).sum(axis=0)
        for label in [] if run.labels is None else sorted(set(run.labels.tolist())):
            labels[label or "(left out)"] += int((run.labels == label).sum())
    first, last = min(spans.values(), key=lambda span: span[0]), max(spans.values(), key=lambda span: span[1])
    return {
        "runs": len(spans),
        "rows": rows,
        "channels": list(run.channels),
        "period_s": None if run.clock.kind == "rows" else run.period * (run.clock.seconds or 1),
        "first": format_time(np.array(first[:1]), first[2])[0],
        "last": format_time(np.array(last[1:2]), last[2])[0],
        "units": dict(run.units),
        "states": {name: list(words) for name, words in run.states.items()},
        "missing": {
            name: int(count) for name, count in zip(run.channels, np.atleast_1d(missing), strict=True) if count
        },
        "labels": dict(labels),
        "notes": list(notes),
    }


@dataclass
class _Part:
    """A table, or a run that was read before."""

    source: Source | None
    content: Recording | Run
    name: str = ""
    pace: float = 1.0  # the period of its own rows
    target: float = 1.0  # the period that it is brought to, on its own clock
    notes: list[str] = field(default_factory=list)

    def __post_init__(self) -> None:
        content = self.content
        self.outline, self.rows = (
            (content, len(content)) if isinstance(content, Run) else (content.outline, content.rows)
        )
        self.place = content.name if isinstance(content, Run) else content.place
        self.recording = None if isinstance(content, Run) else content


def _parts(data: Any, settings: ReadSettings, schema: Schema | None, skipped: list[str]) -> list[_Part]:
    """Survey every table first, so that a mistake in the last file is found before any work is done."""
    found: list[Source | Run] = []
    for number, (item, inside) in enumerate(items(data), 1):
        found += [item] if isinstance(item, Run) else sources(item, inside, settings, f"table-{number}")
    wanted = (*settings.keep, *settings.channels, *(schema.channels if schema else ()))
    order, kept = schema.clock.date_order if schema else None, 0
    parts: dict[int, _Part] = {}
    for at, last_try in (waiting := [(at, False) for at in range(len(found))]):
        if isinstance(source := found[at], Run):
            parts[at] = _Part(None, source, source.name)
            continue
        try:
            table = source.open()
            if source.found and table.names[-2:] == ["repaired", "uncertainty"]:
                raise NotData(f"{table.place} holds repaired readings. Name the file itself to read it.")
            recording = Recording(table, settings, wanted, order)
        except AmbiguousDates:
            if last_try:
                raise
            waiting.append((at, True))  # a later file may show the order
        except NotData as error:
            if not source.found or len(found) == 1:
                raise
            skipped.append(str(error))
        else:
            parts[at], order = _Part(source, recording), recording.outline.clock.date_order or order
            kept += recording.cells
            recording.forget() if kept > limits.KEPT and len(found) > 1 else table.forget()
    if not parts:
        raise InputError(skipped[0] if skipped else "No data was given. Give a file, a folder or a table.")
    return [parts[at] for at in sorted(parts)]


class _Reading:
    """Surveyed parts, matched to one schema."""

    def __init__(
        self,
        parts: list[_Part],
        settings: ReadSettings,
        schema: Schema | None,
        skipped: list[str],
        events: Any,
        *period: Any,
    ) -> None:
        self.settings, self.fixed, self.period, self.labeller = settings, schema is not None, period, Labeller(settings)
        if schema is None:
            parts = _of_one_plant(parts, skipped)
            _check_names(parts, settings)
        self.schema = schema or shared_schema([(part.outline, part.rows) for part in parts], settings.period)
        self.matchers: dict[int, Matcher] = {}
        self.parts = [part for part in parts if self._match(part, skipped, len(parts))]
        if not self.parts:
            raise InputError(skipped[-1])
        opened = [part for part in self.parts if part.source]
        for part, name in zip(opened, run_names([part.source for part in opened if part.source]), strict=True):
            part.name = name
        self.rows = max(sum(part.rows for part in self.parts), 1)
        self.labelled = any(part.recording.labelled for part in self.parts if part.recording)
        self.log = None if events is None else self._log(events)
        general = [f"Skipped: {cause}" for cause in skipped] + (self.log.notes if self.log else [])
        self.notes: dict[int, tuple[str, ...]] = {}
        self._spread_notes(general + self._giveaways())

    def chunks(self, part: _Part) -> Iterator[Run]:
        recording, clock = part.recording, part.outline.clock
        start, until = (
            bound(self.period[0], "--from", self._ordered(clock), -np.inf),
            bound(self.period[1], "--until", self._ordered(clock), np.inf),
        )
        own = (
            recording.chunks(part.name, part.target, self.labeller, not self.fixed)
            if recording
            else _sliced(part.outline)
        )
        within = (chunk[slice(*np.searchsorted(chunk.time, [start, until]))] for chunk in own)
        for chunk in filter(len, align.thinned(within, part.target)):
            if self.labelled and chunk.labels is None:
                chunk = replace(chunk, labels=np.full(len(chunk), HEALTHY, object))
            chunk = self.matchers[id(part)](self.log.label(chunk) if self.log else chunk)
            yield replace(chunk, clock=self._ordered(clock), notes=self.notes.get(id(part), ()))
        if recording and recording.cells > limits.KEPT / len(self.parts) and id(part) in self.notes:
            recording.forget()

    def _ordered(self, clock: Clock) -> Clock:
        return (
            replace(clock, date_order=clock.date_order or self.schema.clock.date_order)
            if clock.kind == "dated"
            else clock
        )

    def _match(self, part: _Part, skipped: list[str], count: int) -> bool:
        try:
            self.matchers[id(part)] = matcher = Matcher(part.outline, self.schema, part.place, self.fixed)
        except NotData as error:
            if count == 1 or not (part.source and part.source.found):
                raise
            skipped.append(str(error))
            return False
        clock, own = part.outline.clock, part.outline.period
        target = period_on(clock, self.schema)
        part.target = target or (own if own > 0 else 1.0)
        part.pace = part.recording.pace(part.target) if part.recording else own
        part.notes = [*(part.recording.table.notes if part.recording else ()), *matcher.notes]
        part.notes += check_period(part.pace, part.target, clock, part.place)
        if target is None and clock.kind != self.schema.clock.kind:
            part.notes.append("The sampling period cannot be compared with the model's, and was taken to be the same.")
        return True

    def _log(self, events: Any) -> EventLog:
        orders = (part.outline.clock.date_order for part in self.parts)
        log = EventLog(events, self.settings, self.labeller, next(filter(None, orders), self.schema.clock.date_order))
        log.address(
            [
                name
                for part in self.parts
                for name in (part.recording.run_names(part.name) if part.recording else [part.name])
            ]
        )
        spans = (
            part.recording.span if part.recording else part.outline.time[[0, -1]] for part in self.parts if part.rows
        )
        log.check(
            [(*span, part.outline.clock) for span, part in zip(spans, (p for p in self.parts if p.rows), strict=True)]
        )
        return log

    def _giveaways(self) -> list[str]:
        """Drop the channels that copy the label. Notes on them, and on those that nearly do."""
        if self.fixed or not (self.labelled or self.log) or not all(part.recording for part in self.parts):
            return []
        copies, telling = giveaways(chunk for part in self.parts for chunk in self.chunks(part))
        spared = set(match(copies, [*self.settings.keep, *self.settings.channels]))
        dropped = [name for j, name in enumerate(copies) if j not in spared and len(copies) < len(self.schema.channels)]
        if dropped:
            self.schema = replace(
                self.schema,
                channels=tuple(name for name in self.schema.channels if name not in dropped),
                units={name: unit for name, unit in self.schema.units.items() if name not in dropped},
                states={name: words for name, words in self.schema.states.items() if name not in dropped},
            )
            self.matchers = {id(part): Matcher(part.outline, self.schema, part.place, False) for part in self.parts}
        telling += [name for name in copies if name not in dropped]
        notes = [f"Left out, as copies of the label: {listed(dropped)} (setting: keep)."] * bool(dropped)
        cure = "If they are set after the fact, a model that uses them will fail when live (setting: ignore)."
        return notes + [f"These nearly give the label away: {listed(telling)}. {cure}"] * bool(telling)

    def _spread_notes(self, general: list[str]) -> None:
        """A note names the runs that it is about, unless it is about all."""
        about = defaultdict(list)
        for part in self.parts:
            if part.recording and not self.fixed:
                part.notes += _label_notes(part.recording, self.labelled, self.settings)
            for note in part.notes:
                about[note].append(part.name)
        for part in self.parts:
            named = (
                note if len(about[note]) == len(self.parts) else f"{_some(about[note])}: {note}" for note in part.notes
            )
            self.notes[id(part)] = tuple(dict.fromkeys([*part.outline.notes, *named, *general]))


def _some(names: Sequence[str]) -> str:
    return ", ".join(names[:3]) + (f" and {len(names) - 3:,} more" if len(names) > 3 else "")


def _label_notes(recording: Recording, labelled: bool, settings: ReadSettings) -> list[str]:
    notes = [f"There is no column {settings.label_column!r}, so the rows count as healthy."] * (
        labelled and not recording.labelled
    )
    if recording.suspects:
        cure = "" if recording.labelled else " The rows that they mark are left out: give --label-column to learn them."
        notes.append(f"Labels are not sensors: {listed(recording.suspects)} (settings: keep, ignore).{cure}")
    return notes


def _sliced(run: Run) -> Iterator[Run]:
    step = align.chunk_rows(len(run.channels))
    return (run[at : at + step] for at in range(0, len(run), step))


def _of_one_plant(parts: list[_Part], skipped: list[str]) -> list[_Part]:
    """Without a model to go by, the table with most readings says what the data is. A side table is skipped."""
    main, chosen = max(parts, key=lambda part: part.rows * len(part.outline.channels)), []
    for part in parts:
        own, other = part.outline.clock, main.outline.clock
        if all(place is None for place in match(part.outline.channels, main.outline.channels)):
            cause = f"{part.place} shares no channel with {main.place}."
            if not (part.source and part.source.found and own.kind == "rows" and part.rows < main.rows):
                raise InputError(
                    f"{cause} Each file is a run of one plant: put the tags in one table, or leave it out."
                )
            skipped.append(cause)
        elif own.kind != other.kind or (own.seconds or other.seconds) != (other.seconds or own.seconds):
            raise InputError(
                f"{part.place} has {_CLOCKS[own.kind]} and {main.place} has {_CLOCKS[other.kind]}, in other units. "
                "Give both the same kind of time, or set time_column = [] under [read] to number the rows."
            )
        else:
            chosen.append(part)
    return chosen


def _check_names(parts: list[_Part], settings: ReadSettings) -> None:
    """A column that a setting names must be in some table."""
    names = list(dict.fromkeys(name for part in parts if part.recording for name in part.recording.names))
    given = {
        "--label-column": [settings.label_column],
        "channels": settings.channels,
        "ignore": settings.ignore,
        "keep": settings.keep,
    }
    for setting, sought in given.items():
        for name in filter(None, sought) if names else ():
            if not any(match([one], [name])[0] is not None for one in names):
                raise InputError(
                    f"{parts[0].place} has no column {name!r}, which {setting} names. {suggestion(name, names)}"
                )
