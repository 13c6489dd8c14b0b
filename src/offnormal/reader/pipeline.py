"""The whole way from what the user gave to chunks of runs.

`sources` opens each file or frame as a `table`, whose `layout` is found and whose rows become `tracks`. A `recording`
puts these in order and aligns them. Here all recordings are matched to one schema, and get their labels and notes.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from offnormal.core.errors import InputError
from offnormal.core.run import HEALTHY, Run, Schema
from offnormal.reader import notes
from offnormal.reader.align import thinned
from offnormal.reader.events import Events
from offnormal.reader.holding import Holds
from offnormal.reader.labels import Labeller, giveaways
from offnormal.reader.logbook import Logbook
from offnormal.reader.matching import Matcher, shared_schema, without
from offnormal.reader.moments import bound
from offnormal.reader.recording import Recording
from offnormal.reader.roles import is_among
from offnormal.reader.settings import ReadSettings
from offnormal.reader.sources import run_names
from offnormal.reader.survey import Given, Survey, survey
from offnormal.reader.table import NotData
from offnormal.reader.totals import totals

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

    Rows from `start` and before `until` are kept. `progress` is told the share of the rows that is done.
    """
    reading = _Reading(survey(data, settings, schema), settings, schema, events, (start, until))
    rows, before, given = sum(one.content.rows for one in reading.inputs), 0, False
    for one in reading.inputs:
        done = 0.0
        for chunk in reading.chunks(one):
            done, given = done + len(chunk) * max(chunk.period / one.matcher.pace, 1), True
            if progress and done < one.content.rows:
                progress((before + done) / rows)
            yield chunk
        before += one.content.rows
        if progress:
            progress(before / rows)
    if not given:
        period = " ".join(
            f"{flag} {time}" for flag, time in (("--from", start), ("--until", until)) if time is not None
        )
        raise InputError(f"{reading.inputs[0].content.place} has no rows within {period}. Check the data's times.")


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
    return replace(chunks[0], time=np.concatenate(time), values=np.concatenate(values), labels=joined)


@dataclass
class _Input:
    content: Recording | Given
    name: str
    matcher: Matcher
    notes: tuple[str, ...] = ()


class _Reading:
    """Surveyed tables, matched to one schema: a model's, which is `fixed`, or the one that they share."""

    def __init__(
        self, found: Survey, settings: ReadSettings, schema: Schema | None, events: Any, period: tuple[Any, Any]
    ) -> None:
        self.settings, self.fixed, self.period, self.labeller = settings, schema is not None, period, Labeller(settings)
        outlines = [(part.content.outline, part.content.rows) for part in found.parts]
        self.schema = schema or shared_schema(outlines, settings.period)
        self.inputs = self._matched(found)
        self.labelled = any(one.content.labelled for one in self.inputs)
        self.log = None if events is None else self._log(events)
        general = [f"Skipped: {cause}" for cause in found.skipped] + (self.log.notes if self.log else [])
        own = [[*one.content.notes, *one.matcher.notes, *self._label_notes(one.content)] for one in self.inputs]
        if not self.fixed and not any(isinstance(one.content, Given) for one in self.inputs):
            general += self._drop_giveaways() + notes.on_totals(self._drop(totals(self._all_chunks())))
        for one, named in zip(self.inputs, notes.addressed([one.name for one in self.inputs], own), strict=True):
            one.notes = tuple(dict.fromkeys([*one.content.outline.notes, *named, *general]))

    def chunks(self, one: _Input) -> Iterator[Run]:
        clock, (start, until) = one.matcher.clock, self.period
        within = [bound(start, "--from", clock, -np.inf), bound(until, "--until", clock, np.inf)]
        holds = Holds(self.settings.hold, one.matcher.quiet, one.matcher.period)
        own = one.content.chunks(one.name, holds, self.labeller, wary=not self.fixed)
        chosen = (chunk[slice(*np.searchsorted(chunk.time, within))] for chunk in own)
        for chunk in filter(len, thinned(chosen, one.matcher.period)):
            if self.labelled and chunk.labels is None:
                chunk = replace(chunk, labels=np.full(len(chunk), HEALTHY, object))
            yield replace(one.matcher(self.log.label(chunk) if self.log else chunk), notes=one.notes)

    def _matcher(self, content: Recording | Given) -> Matcher:
        return Matcher(content.outline, content.pace, self.schema, content.place, self.fixed)

    def _matched(self, found: Survey) -> list[_Input]:
        matchers = {}
        for part in found.parts:
            try:
                matchers[part] = self._matcher(part.content)
            except NotData as cause:
                found.skip(cause, part.optional)
        found.parts = list(matchers)
        found.check()
        names = iter(run_names([part.source for part in matchers if part.source]))
        return [
            _Input(part.content, next(names) if part.source else part.content.place, matchers[part])
            for part in matchers
        ]

    def _log(self, events: Any) -> Events:
        order = next(filter(None, (one.matcher.clock.date_order for one in self.inputs)), None)
        runs = [name for one in self.inputs for name in one.content.run_names(one.name)]
        log = Events(Logbook(events, self.settings, order), self.labeller, runs)
        log.check([(one.content.span, one.matcher.clock) for one in self.inputs])
        return log

    def _label_notes(self, content: Recording | Given) -> list[str]:
        absent = self.settings.label_column if self.labelled and not content.labelled else None
        return notes.on_labels(absent, () if self.fixed else content.suspects, content.labelled)

    def _all_chunks(self) -> Iterator[Run]:
        return (chunk for one in self.inputs for chunk in self.chunks(one))

    def _drop_giveaways(self) -> list[str]:
        """Drop the channels that copy the label. Notes on them, and on those that nearly do."""
        if not (self.labelled or self.log):
            return []
        copies, telling = giveaways(self._all_chunks())
        dropped = self._drop(copies)
        return notes.on_giveaways(dropped, [name for name in (*copies, *telling) if name not in dropped])

    def _drop(self, names: list[str]) -> list[str]:
        """Take channels out of the schema, unless the settings keep them or none would be left."""
        spared = names if len(names) == len(self.schema.channels) else [*self.settings.keep, *self.settings.channels]
        if dropped := [name for name in names if not is_among(name, tuple(spared))]:
            self.schema = without(self.schema, dropped)
            for one in self.inputs:
                one.matcher = self._matcher(one.content)
        return dropped
