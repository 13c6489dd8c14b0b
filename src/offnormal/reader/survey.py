"""Every table is parsed before any is used, so that a mistake in the last file is found at once."""

from collections import Counter, defaultdict
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np

from offnormal.core.errors import InputError
from offnormal.core.run import Run, Schema
from offnormal.core.threads import ahead
from offnormal.reader import limits
from offnormal.reader.formats.sources import Source, items, run_names, sources, stem_of
from offnormal.reader.formats.text import Dialects
from offnormal.reader.layout.parsed import Parsed, Spool
from offnormal.reader.layout.parsing import Parser
from offnormal.reader.layout.roles import REPAIR, is_among
from offnormal.reader.layout.shape import Layouts
from offnormal.reader.names import channel_key, find, match
from offnormal.reader.rows.recording import Given, Recording
from offnormal.reader.settings import ReadSettings
from offnormal.reader.table import NotData, Table
from offnormal.reader.time.columns import AmbiguousDates, check_clocks, shared_zone


@dataclass
class Survey:
    """Each table or given run, with its source if it has one."""

    parts: dict[Recording | Given, Source | None] = field(default_factory=dict)
    skipped: list[str] = field(default_factory=list)  # why, for each table in a folder or workbook that is no run

    def skip(self, cause: NotData, source: Source | None) -> None:
        if not (source and source.found):
            raise cause
        self.skipped.append(str(cause))

    def names(self) -> list[str]:
        """The name of each part."""
        if not self.parts:
            raise InputError(self.skipped[-1] if self.skipped else "No data was given. Give a file, folder or table.")
        names = iter(run_names(list(filter(None, self.parts.values()))))
        return [next(names) if source else part.place for part, source in self.parts.items()]


def survey(
    data: Any, settings: ReadSettings, schema: Schema | None, spool: Spool, progress: Callable[[float], None]
) -> Survey:
    found, known, result, names = list[Source | Run](), Dialects(), Survey(), dict[str, None]()
    for number, (item, inside) in enumerate(items(data), 1):
        found += [item] if isinstance(item, Run) else sources(item, inside, settings, f"table-{number}", known)
    sheets = Counter(one.path for one in found if isinstance(one, Source) and one.sheet)
    wanted = (*settings.keep, *settings.channels, *(schema.channels if schema else ()))
    order, plain, parsed = schema.clock.date_order if schema else None, Layouts(), dict[Source, Parsed]()
    tables, again, folders = [one for one in found if isinstance(one, Source)], list[Source](), defaultdict(list)
    opened = partial(_opened, plain=plain)
    for source, table in chain(ahead(map(opened, tables)), map(opened, again)):
        try:
            if isinstance(table, NotData):
                raise table
            folder = None
            if source.found and table.names[-2:] == REPAIR:
                raise NotData(f"{table.place} holds repaired readings. Name the file itself to read it.")
            if (path := source.path) and len(found) > 1:
                folder, table.title = (
                    (path, str(source.sheet)) if sheets[path] > 1 else (path.absolute().parent, stem_of(path))
                )
            parser = Parser(table, settings, wanted, plain)
            names |= dict.fromkeys([*table.names, *parser.layout.names])
            parsed[source] = parser.parse(order, spool, lambda done: progress((len(parsed) + done) / len(found)))
            names |= dict.fromkeys(parser.tags)
            order = parsed[source].clock.date_order or order
            folders[folder].append(source)
        except AmbiguousDates:
            if source in again:
                raise
            again.append(source)  # a later file may show the order
        except NotData as cause:
            result.skip(cause, source)
    homes = {
        members[0]: folder for folder, own in folders.items() if folder and (members := _join(own, parsed, folder))
    }
    zone = schema.clock.zone if schema and "/" in str(schema.clock.zone) else None
    for one in found:
        if isinstance(one, Run) and len(one):
            result.parts[Given(one)] = None
        elif isinstance(one, Source) and one in parsed:
            source = replace(one, path=homes[one], sheet=None) if one in homes else one
            result.parts[Recording(parsed[one], settings, parsed[one].zone or zone)] = source
    if schema is None and result.names():
        _keep_one_plant(result)
        _check_names(list(names), settings, next(iter(result.parts)).place)
    return result


def _opened(source: Source, plain: Layouts) -> tuple[Source, Table | NotData]:
    """Where its layout is known, its first block is parsed too, while the table before it is still in work."""
    try:
        table = source.open()
        if layout := plain.get(tuple(table.names)):
            table.numeric = layout.numeric
            _ = table.head
    except NotData as cause:
        return source, cause
    return source, table


def _join(sources: list[Source], parsed: dict[Source, Parsed], folder: Path) -> list[Source]:
    """Put a folder's files that hold a tag each in the place of the first, as one table. Gives those files."""
    members = [one for one in sources if _is_one_tag(parsed[one])]
    parts = [parsed[one] for one in members]
    names = {channel_key(column.name) for part in parts for column in part.channels}
    generic = any(part.generic for part in parts)
    if len(names) == len(parts) > 1 and (not generic or (parts[0].clock.kind == "dated" and _overlap(parts))):
        for one in members:
            del parsed[one]
        parsed[members[0]] = _as_tags(parts, str(folder))
        return members
    for part in (parsed[one] for one in sources):  # they are days or trials of one tag, after all
        if part.generic:
            next(iter(part.channels)).name = part.generic
    return []


def _as_tags(parts: list[Parsed], place: str) -> Parsed:
    """Tables of one channel each as one long table."""
    if sum(len(part.numbers()) for part in parts) > limits.SAMPLES:
        raise InputError(f"{place} has more than {limits.SAMPLES:,} samples to put in order. Split it by time.")
    zone = shared_zone([(part.place, part.clock, part.zone) for part in parts])
    whole = replace(parts[0], place=place, zone=zone, channels={}, wide=False, in_order=False, shifts=[], notes={})
    readings = []
    for part in parts:
        numbers, own = part.numbers(), part.columns.index(next(iter(part.channels)))
        readings.append(numbers[:, [0, 1, 2 + own]] if part.wide else numbers[numbers[:, 1] == own])
        readings[-1][:, 1] = len(whole.channels)
        whole.channels |= part.channels
        whole.notes |= part.notes
        whole.shifts += part.shifts
    numbers = np.concatenate(readings)
    whole.note("Each file holds one tag, so they are one run together (setting: keep, to name their column).")
    return replace(whole, columns=list(whole.channels), numbers=lambda: numbers, shifts=sorted(whole.shifts))


def _is_one_tag(part: Parsed) -> bool:
    labelled = any(column.role != "reading" for column in part.columns)
    return len(part.channels) == len(part.runs) == 1 and part.clock.kind != "rows" and not labelled


def _overlap(parts: list[Parsed]) -> bool:
    """Whether the middle of any lies within another, unlike in the files of one tag for one day after another."""
    first, last = np.array([(time.min(), time.max()) for time in (part.numbers()[:, 0] for part in parts)]).T
    middle = (first + last)[:, None] / 2
    return bool(((first < middle) & (middle < last) & ~np.eye(len(parts), dtype=bool)).any())


def _keep_one_plant(result: Survey) -> None:
    """Without a model to go by, the table with most readings says what the data is. A side table is skipped."""
    main = max(result.parts, key=lambda one: one.rows * len(one.outline.channels))
    for part, source in list(result.parts.items()):
        if all(place is None for place in match(part.outline.channels, main.outline.channels)):
            cure = "Each file is a run of one plant, or else holds one tag."
            side = part.outline.clock.kind == "rows" and part.rows < main.rows
            result.skip(NotData(f"{part.place} shares no channel with {main.place}. {cure}"), source if side else None)
            del result.parts[part]
    check_clocks((part.place, part.outline.clock) for part in (main, *result.parts))


def _check_names(names: list[str], settings: ReadSettings, where: str) -> None:
    """A column that a setting names must be in some table."""
    given = {"--label-column": (settings.label_column or "",)}
    given |= {setting: getattr(settings, setting) for setting in ("channels", "ignore", "keep")}
    for setting, sought in given.items() if names else ():
        for name in sought:
            if name and not any(is_among(one, (name,)) for one in names):
                find(names, name, setting, where)
