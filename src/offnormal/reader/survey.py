"""Every table is parsed before any is used, so that a mistake in the last file is found at once."""

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from offnormal.core.errors import InputError
from offnormal.core.run import Clock, Run, Schema
from offnormal.reader.layout import VALUE
from offnormal.reader.names import channel_key, gist, match, suggestion
from offnormal.reader.parsed import Parsed, Spool, as_tags
from offnormal.reader.parsing import Parser
from offnormal.reader.recording import Given, Recording
from offnormal.reader.roles import REPAIR, is_among
from offnormal.reader.settings import ReadSettings
from offnormal.reader.sources import Source, items, run_names, sources, stem_of
from offnormal.reader.table import NotData
from offnormal.reader.text import Dialects
from offnormal.reader.times import AmbiguousDates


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
    found, known = list[Source | Run](), Dialects()
    for number, (item, inside) in enumerate(items(data), 1):
        found += [item] if isinstance(item, Run) else sources(item, inside, settings, f"table-{number}", known)
    wanted = (*settings.keep, *settings.channels, *(schema.channels if schema else ()))
    result, order, parsed = Survey(), schema.clock.date_order if schema else None, dict[Source, Parsed]()
    waiting, parser = [(source, False) for source in found if isinstance(source, Source)], None
    for source, last_try in waiting:
        try:
            table = source.open()
            if source.found and table.names[-2:] == REPAIR:
                raise NotData(f"{table.place} holds repaired readings. Name the file itself to read it.")
            parser = Parser(table, settings, wanted, parser)
            parsed[source] = parser.parse(order, spool, lambda done: progress((len(parsed) + done) / len(found)))
            order = parsed[source].clock.date_order or order
        except AmbiguousDates:
            if last_try:
                raise
            waiting.append((source, True))  # a later file may show the order
        except NotData as cause:
            result.skip(cause, source)
    folders = _tag_folders({one: parsed[one] for one in found if isinstance(one, Source) and one in parsed}, wanted)
    of_model = schema and "/" in (schema.clock.zone or "") and schema.clock.zone
    for one in found:
        if isinstance(one, Run):
            result.parts |= {Given(one): None} if len(one) else {}
        elif one in parsed and (whole := folders.get(one, (one, parsed[one]))):
            result.parts[Recording(whole[1], settings, whole[1].zone or of_model or None)] = whole[0]
    if schema is None and result.names():
        _keep_one_plant(result)
        _check_names([part for part in result.parts if isinstance(part, Recording)], settings)
    return result


def _tag_folders(parsed: dict[Source, Parsed], wanted: tuple[str, ...]) -> dict[Source, tuple[Source, Parsed] | None]:
    """The files of a folder that hold a tag each over the same time, as one table in the place of the first."""
    folders, merged = defaultdict[Path, list[Source]](list), dict[Source, tuple[Source, Parsed] | None]()
    sheets = Counter(source.path for source in parsed)  # a workbook may have a sheet for each
    for source, part in parsed.items():
        if source.path and len(part.channels) == len(part.runs) == 1 and part.clock.kind != "rows":
            folders[source.path if sheets[source.path] > 1 else source.path.absolute().parent].append(source)
    for folder, members in folders.items():
        parts = [parsed[source] for source in members]
        own = [next(iter(part.channels)).name for part in parts]
        unnamed = [
            part.clock.kind == "dated" and _is_generic(name, wanted) for part, name in zip(parts, own, strict=True)
        ]
        stems = [stem_of(one.path) if one.path and one.path != folder else str(one.sheet) for one in members]
        names = [stem if generic else name for stem, name, generic in zip(stems, own, unnamed, strict=True)]
        if len(set(map(channel_key, names))) == len(names) > 1 and _overlap(parts):
            _check_clocks(((part.place, part.clock) for part in parts), zones=True)
            merged |= dict.fromkeys(members)
            merged[members[0]] = replace(members[0], path=folder, sheet=None), as_tags(parts, names, str(folder))
    return merged


def _is_generic(name: str, wanted: tuple[str, ...]) -> bool:
    return bool(re.fullmatch(rf"{VALUE}|state|column \d+", gist(name))) and not is_among(name, wanted)


def _overlap(parts: list[Parsed]) -> bool:
    """Whether they cover the same time, unlike the files of one tag for one day after another."""
    spans = [(time.min(), time.max()) for time in (part.numbers()[:, 0] for part in parts)]
    return sum(last - first for first, last in spans) > 1.1 * (max(last for _, last in spans) - min(spans)[0])


def _keep_one_plant(result: Survey) -> None:
    """Without a model to go by, the table with most readings says what the data is. A side table is skipped."""
    main = max(result.parts, key=lambda one: one.rows * len(one.outline.channels))
    for part, source in list(result.parts.items()):
        if all(place is None for place in match(part.outline.channels, main.outline.channels)):
            cure = "Each file is a run of one plant, or else holds one tag."
            side = part.outline.clock.kind == "rows" and part.rows < main.rows
            result.skip(NotData(f"{part.place} shares no channel with {main.place}. {cure}"), source if side else None)
            del result.parts[part]
    _check_clocks((part.place, part.outline.clock) for part in (main, *result.parts))


def _check_clocks(tables: Iterable[tuple[str, Clock]], zones: bool = False) -> None:
    def spoken(clock: Clock) -> str:
        numeric = f"times in units of {clock.seconds:g} s" if clock.seconds else "plain numbers for times"
        dated = "dates with an offset from UTC" if zones and clock.zone else "dates"
        return {"dated": dated, "numeric": numeric, "rows": "no times"}[clock.kind]

    (first, usual), *others = tables
    for place, clock in others:
        if spoken(clock) != spoken(usual) and not (
            clock.kind == usual.kind == "numeric" and not (clock.seconds and usual.seconds)
        ):
            raise InputError(
                f"{place} has {spoken(clock)}, but {first} has {spoken(usual)}. "
                "Give both the same kind of time, or set time_column = [] under [read] to number the rows."
            )


def _check_names(parts: list[Recording], settings: ReadSettings) -> None:
    """A column that a setting names must be in some table."""
    names = list(dict.fromkeys(name for part in parts for name in part.parsed.names))
    given = {"--label-column": (settings.label_column or "",)}
    given |= {setting: getattr(settings, setting) for setting in ("channels", "ignore", "keep")}
    for setting, sought in given.items() if names else ():
        for name, place in zip(sought, match(names, sought), strict=True):
            if name and place is None and not any(is_among(one, (name,)) for one in names):
                raise InputError(
                    f"{parts[0].place} has no column {name!r}, which {setting} names. {suggestion(name, names)}"
                )
