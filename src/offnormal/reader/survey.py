"""Every table is read through before any is used, so that a mistake in the last file is found at once."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

from offnormal.core.errors import InputError
from offnormal.core.run import Clock, Run, Schema
from offnormal.reader import align, limits
from offnormal.reader.holding import Holds
from offnormal.reader.labels import Labeller
from offnormal.reader.names import match, suggestion
from offnormal.reader.recording import Recording
from offnormal.reader.roles import REPAIR, is_among
from offnormal.reader.settings import ReadSettings
from offnormal.reader.sources import Source, items, sources
from offnormal.reader.table import NotData
from offnormal.reader.times import AmbiguousDates


class Given:
    """A run that was read before, in the place of a `Recording`."""

    labelled, names, suspects, notes = False, (), (), ()

    def __init__(self, run: Run) -> None:
        self.outline, self.rows, self.place = run, len(run), run.name
        self.span = (run.time[0], run.time[-1])

    def pace(self, target: float) -> float:
        return self.outline.period

    def run_names(self, name: str) -> list[str]:
        return [name]

    def chunks(self, name: str, holds: Holds, labeller: Labeller, wary: bool) -> Iterator[Run]:
        step = align.chunk_rows(len(self.outline.channels))
        return (self.outline[at : at + step] for at in range(0, self.rows, step))


@dataclass(eq=False)
class Part:
    """A surveyed table, or a given run."""

    content: Recording | Given
    source: Source | None = None

    @property
    def optional(self) -> bool:
        return self.source is not None and self.source.found


@dataclass
class Survey:
    parts: list[Part] = field(default_factory=list)
    skipped: list[str] = field(default_factory=list)  # why, for each table in a folder or workbook that is no run

    def skip(self, cause: NotData, optional: bool) -> None:
        if not optional:
            raise cause
        self.skipped.append(str(cause))

    def check(self) -> None:
        if not self.parts:
            raise InputError(self.skipped[-1] if self.skipped else "No data was given. Give a file, folder or table.")


def survey(data: Any, settings: ReadSettings, schema: Schema | None) -> Survey:
    found: list[Source | Run] = []
    for number, (item, inside) in enumerate(items(data), 1):
        found += [item] if isinstance(item, Run) else sources(item, inside, settings, f"table-{number}")
    parts = {at: Part(Given(run)) for at, run in enumerate(found) if isinstance(run, Run) and len(run)}
    waiting = [(at, source, False) for at, source in enumerate(found) if isinstance(source, Source)]
    wanted = (*settings.keep, *settings.channels, *(schema.channels if schema else ()))
    result, order, room = Survey(), schema.clock.date_order if schema else None, limits.KEPT
    for at, source, last_try in waiting:
        try:
            table = source.open()
            if source.found and table.names[-2:] == REPAIR:
                raise NotData(f"{table.place} holds repaired readings. Name the file itself to read it.")
            recording = Recording(table, settings, wanted, order)
        except AmbiguousDates:
            if last_try:
                raise
            waiting.append((at, source, True))  # a later file may show the order
        except NotData as cause:
            result.skip(cause, source.found)
        else:
            parts[at], order = Part(recording, source), recording.outline.clock.date_order or order
            room -= recording.cells
            recording.retain(room >= 0 or len(found) == 1)
    result.parts = [parts[at] for at in sorted(parts)]
    result.check()
    if schema is None:
        _keep_one_plant(result)
        _check_names(result.parts, settings)
    return result


def _keep_one_plant(result: Survey) -> None:
    """Without a model to go by, the table with most readings says what the data is. A side table is skipped."""
    main = max((part.content for part in result.parts), key=lambda one: one.rows * len(one.outline.channels))
    for part in list(result.parts):
        own, clock, usual = part.content, part.content.outline.clock, main.outline.clock
        if all(place is None for place in match(own.outline.channels, main.outline.channels)):
            cure = "Each file is a run of one plant, so all tags must be in one table."
            cause = NotData(f"{own.place} shares no channel with {main.place}. {cure}")
            result.skip(cause, part.optional and clock.kind == "rows" and own.rows < main.rows)
            result.parts.remove(part)
        elif clock.kind != usual.kind or (clock.seconds or usual.seconds) != (usual.seconds or clock.seconds):
            raise InputError(
                f"{own.place} has {_spoken(clock)}, but {main.place} has {_spoken(usual)}. "
                "Give both the same kind of time, or set time_column = [] under [read] to number the rows."
            )


def _spoken(clock: Clock) -> str:
    numeric = f"times in units of {clock.seconds:g} s" if clock.seconds else "plain numbers for times"
    return {"dated": "dates", "numeric": numeric, "rows": "no times"}[clock.kind]


def _check_names(parts: list[Part], settings: ReadSettings) -> None:
    """A column that a setting names must be in some table."""
    names = list(dict.fromkeys(name for part in parts for name in part.content.names))
    given = {"--label-column": (settings.label_column or "",)}
    given |= {setting: getattr(settings, setting) for setting in ("channels", "ignore", "keep")}
    for setting, sought in given.items() if names else ():
        for name, place in zip(sought, match(names, sought), strict=True):
            if name and place is None and not any(is_among(one, (name,)) for one in names):
                where = parts[0].content.place
                raise InputError(f"{where} has no column {name!r}, which {setting} names. {suggestion(name, names)}")
