"""Every table is parsed before any is used, so that a mistake in the last file is found at once."""

from collections import Counter, defaultdict
from collections.abc import Callable
from dataclasses import replace
from itertools import chain
from pathlib import Path
from typing import Any

from offnormal.core.errors import InputError
from offnormal.core.run import Run, Schema
from offnormal.core.threads import ahead
from offnormal.reader.formats.file import Request
from offnormal.reader.formats.sources import Source, items, run_names, sources, stem_of
from offnormal.reader.layout.parsed import Parsed, Spool
from offnormal.reader.layout.parsing import Parser
from offnormal.reader.layout.roles import REPAIR, is_among
from offnormal.reader.layout.shape import Layouts
from offnormal.reader.layout.tag_files import are_tags, as_one_table, holds_one_tag
from offnormal.reader.names import find, match
from offnormal.reader.rows.recording import GivenRun, Recording
from offnormal.reader.table import NotData, Table
from offnormal.reader.time.columns import AmbiguousDates, check_clocks


class Survey:
    """`parts` has each table or given run, with its source if it has one. `schema` is that of a model, if any."""

    def __init__(
        self, data: Any, request: Request, schema: Schema | None, spool: Spool, progress: Callable[[float], None]
    ) -> None:
        self.parts: dict[Recording | GivenRun, Source | None] = {}
        self.skipped: list[NotData] = []  # for each table in a folder or workbook that is no run
        self._settings, self._model = request.settings, schema.channels if schema else ()
        self._date_order = schema.clock.date_order if schema else None
        self._plain = Layouts()
        self._names: dict[str, None] = {}  # of all columns and tags
        self._parsed: dict[Source, Parsed] = {}
        self._folders = defaultdict[Path, list[Source]](list)  # the tables of each folder or workbook

        given = list[Source | Run]()
        for number, item in enumerate(items(data), 1):
            given += [item.data] if isinstance(item.data, Run) else sources(item, request, f"table-{number}")
        self._parse_all(given, spool, progress)
        self._record(given, schema)
        if schema is None and self.names():
            self._keep_one_plant()
            self._check_settings()

    def skip(self, cause: NotData, source: Source | None) -> None:
        """What the user named is never skipped."""
        if not (source and source.found):
            raise cause
        self.skipped.append(cause)

    def names(self) -> list[str]:
        """The name of each part."""
        if not self.parts:
            raise self.skipped[-1] if self.skipped else InputError("No data was given. Give a file, folder or table.")
        names = iter(run_names(list(filter(None, self.parts.values()))))
        return [next(names) if source else part.place for part, source in self.parts.items()]

    def _parse_all(self, given: list[Source | Run], spool: Spool, progress: Callable[[float], None]) -> None:
        tables, postponed = [one for one in given if isinstance(one, Source)], list[Source]()
        sheets = Counter(one.path for one in tables if one.sheet)
        for source, table in chain(ahead(map(self._opened, tables)), map(self._opened, postponed)):
            if isinstance(table, NotData):
                self.skip(table, source)
                continue
            folder = None
            if source.path and sheets[source.path] > 1:
                folder, table.title = source.path, str(source.sheet)
            elif source.path and len(given) > 1:
                folder, table.title = source.path.absolute().parent, stem_of(source.path)
            try:
                self._parse(source, table, spool, lambda done: progress((len(self._parsed) + done) / len(given)))
                if folder:
                    self._folders[folder].append(source)
            except AmbiguousDates:
                if source in postponed:
                    raise
                postponed.append(source)  # a later file may show the order
            except NotData as cause:
                self.skip(cause, source)

    def _opened(self, source: Source) -> tuple[Source, Table | NotData]:
        """Where its layout is known, its first block is parsed too, while the table before it is still in work."""
        try:
            table = source.open()
            if layout := self._plain.get(tuple(table.names)):
                table.numeric = layout.numeric
                _ = table.head
        except NotData as cause:
            return source, cause
        return source, table

    def _parse(self, source: Source, table: Table, spool: Spool, progress: Callable[[float], None]) -> None:
        if source.found and table.names[-2:] == REPAIR:
            raise NotData(f"{table.place} holds repaired readings. Name the file itself to read it.")
        parser = Parser(table, self._settings, self._model, self._plain)
        self._names |= dict.fromkeys([*table.names, *parser.layout.names])
        self._parsed[source] = parsed = parser.parse(self._date_order, spool, progress)
        self._names |= dict.fromkeys(parser.tags)
        self._date_order = parsed.clock.date_order or self._date_order

    def _record(self, given: list[Source | Run], schema: Schema | None) -> None:
        """Fill `parts`, in the order in which they were given."""
        homes = {first: folder for folder, own in self._folders.items() if (first := self._join_tags(own, folder))}
        zone = schema.clock.zone if schema and "/" in str(schema.clock.zone) else None
        for one in given:
            if isinstance(one, Run) and len(one):
                self.parts[GivenRun(one)] = None
            elif isinstance(one, Source) and (parsed := self._parsed.get(one)):
                source = replace(one, path=homes[one], sheet=None) if one in homes else one
                self.parts[Recording(parsed, self._settings, parsed.zone or zone)] = source

    def _join_tags(self, tables: list[Source], folder: Path) -> Source | None:
        """Put a folder's files that hold a tag each in the place of the first, as one table. Gives that first."""
        members = [one for one in tables if holds_one_tag(self._parsed[one])]
        if are_tags([self._parsed[one] for one in members], self._model):
            parts = [self._parsed.pop(one) for one in members]
            self._parsed[members[0]] = as_one_table(parts, str(folder))
            return members[0]
        for part in (self._parsed[one] for one in tables):  # they are days or trials of one tag, after all
            if part.generic:
                next(iter(part.channels)).name = part.generic
        return None

    def _keep_one_plant(self) -> None:
        """Without a model to go by, the table with most readings says what the data is. A side table is skipped."""
        main = max(self.parts, key=lambda one: one.rows * len(one.outline.channels))
        for part, source in list(self.parts.items()):
            if all(place is None for place in match(part.outline.channels, main.outline.channels)):
                cure = "Each file is a run of one plant, or else holds one tag."
                is_side = part.outline.clock.kind == "rows" and part.rows < main.rows
                self.skip(
                    NotData(f"{part.place} shares no channel with {main.place}. {cure}"), source if is_side else None
                )
                del self.parts[part]
        check_clocks((part.place, part.outline.clock) for part in (main, *self.parts))

    def _check_settings(self) -> None:
        """A column that a setting names must be in some table."""
        settings, names = self._settings, list(self._names)
        if not names:
            return
        given: dict[str, tuple[str, ...]] = {"--label-column": (settings.label_column or "",)}
        given |= {"channels": settings.channels, "ignore": settings.ignore, "keep": settings.keep}
        for setting, sought in given.items():
            for name in sought:
                if name and not any(is_among(one, (name,)) for one in names):
                    find(names, name, setting, next(iter(self.parts)).place)
