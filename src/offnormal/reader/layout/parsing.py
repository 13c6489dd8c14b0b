"""The one pass over a table, in which its cells become numbers."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace

import numpy as np
import polars as pl

from offnormal.core.errors import InputError
from offnormal.core.run import Array
from offnormal.reader import limits
from offnormal.reader.cells import CUT_SHORT, MISSING, is_missing
from offnormal.reader.columns import BAD, Column, Role, count_cells, read_cells
from offnormal.reader.layout.parsed import TRACKS, Parsed, Spool
from offnormal.reader.layout.preview import Preview
from offnormal.reader.layout.quality import Quality
from offnormal.reader.layout.roles import role_of
from offnormal.reader.layout.shape import Layouts, find_layout
from offnormal.reader.names import UNIT, clean, listed, match, split_unit, unit_key
from offnormal.reader.settings import ReadSettings
from offnormal.reader.table import LINE, NotData, Table, each_spelling, texts
from offnormal.reader.time.columns import Timer, shared_zone


class Parser:
    """`wanted` names columns that are channels, whatever they look like. A plain layout is added to `plain`."""

    def __init__(self, table: Table, settings: ReadSettings, wanted: Sequence[str], plain: Layouts) -> None:
        self.table, self.settings, self.wanted = table, settings, tuple(dict.fromkeys(wanted))
        self.layout = layout = plain.get(tuple(table.names)) or find_layout(Preview(table, settings, self.wanted))
        table.numeric = layout.numeric
        if layout.plain:
            plain[tuple(table.names)] = layout
        self.timers = [Timer(table, time, settings) for time, _ in layout.groups if time]
        if not self.timers:
            table.note("No column holds the time, so rows are numbered from 0 (setting: time_column).")
        self.columns: list[Column] = []
        self._places: dict[int | str, int] = {}  # in `columns`, by a place in the table or by a tag; -1 if left out
        for j in (j for _, places in layout.groups for j in places if j != layout.value):
            self._places[j] = self._add(layout.names[j], table.units[j], layout.roles.get(j, "reading"))
        self._quality, self._runs = Quality(table, settings.good_quality), dict[str, int]()
        self._steps, self._units = [np.empty(0)], dict[Column, str]()
        self._rows, self._strays, self._first_stray, self._last, self._in_order = 0, 0, "", -np.inf, True

    def parse(self, date_order: str | None, spool: Spool, progress: Callable[[float], None]) -> Parsed:
        table, wide = self.table, self.layout.kind == "wide"
        for each in self.timers:
            date_order = each.settle_order(date_order) or date_order
        numbers = spool.keep(self._blocks(progress))
        table.check_lines(self._rows // 20 + 1)
        if self._strays > max(self._rows / 20, 5) or (self._strays and not self._rows):
            raise InputError(f"{table.place}, {self._first_stray}. Set time_format or time_column under [read].")
        if self._strays:
            table.note(f"Rows without a time were left out ({self._strays:,}), first at {self._first_stray}.")
        channels, runs = self._channels(), list(self._runs) or [""]
        parsed = Parsed(
            table.place, self.columns, channels, runs, numbers, wide, self.layout.unread, self.layout.generic
        )
        parsed.in_order = self._in_order and len(runs) == 1 and (wide or bool(self.timers))
        if used := [timer for timer in self.timers if timer.used]:
            parsed.clock, parsed.of_day = used[0].finish(), used[0].form == "elapsed"
            clocks = ((one, replace(one.clock, zone="UTC" if one.shifts else None)) for one in used)
            parsed.zone = shared_zone([(f"{table.place}, {one.name!r}", clock, one.zone) for one, clock in clocks])
        parsed.shifts = sorted(shift for timer in self.timers for shift in timer.shifts)
        parsed.notes, parsed.steps = table.notes, np.concatenate(self._steps)
        return parsed

    @property
    def tags(self) -> list[str]:
        """Those that it has met, also where the settings leave them out."""
        return [name for name in self._places if isinstance(name, str)]

    def _blocks(self, progress: Callable[[float], None]) -> Iterator[Array]:
        layout, wide, samples = self.layout, self.layout.kind == "wide", 0
        for block in self.table.blocks():
            for at, (_, places) in enumerate(layout.groups):
                rows, time = self._dated(block, self.timers[at], places) if self.timers else self._numbered(block)
                if not len(rows) or not places:
                    continue
                self._rows += len(rows)
                key = self._keys(rows) if layout.runs else np.zeros(len(rows))
                for part in [places] if wide else [[j] for j in places]:
                    numbers = self._numbers(rows, part, time, key)
                    steps = np.diff(numbers[:, 0], prepend=self._last)
                    self._in_order &= bool((steps > 0).all() if wide else (steps >= 0).all())
                    self._steps += [np.sort(steps[1:])[:: len(steps) // 1000 + 1].copy()] if wide else []
                    self._last, samples = numbers[-1, 0] if len(numbers) else self._last, samples + len(numbers)
                    yield numbers
            if samples > limits.SAMPLES and not (wide and self._in_order and len(self._runs) < 2):
                cure = "Split it, or export it in time order with a column for each tag."
                raise InputError(f"{self.table.place} has more than {limits.SAMPLES:,} samples to put in order. {cure}")
            progress(self.table.done)

    def _numbers(self, rows: pl.DataFrame, places: list[int], time: Array, key: Array) -> Array:
        layout = self.layout
        if places == [layout.value]:
            owners = each_spelling(rows[str(layout.tag)], self._tag)[:, None]
            if layout.unit is not None:
                self._take_units(rows[str(layout.unit)], owners[:, 0])
            if (left_out := owners[:, 0] < 0).any():
                rows, time, key, owners = rows.filter(~left_out), time[~left_out], key[~left_out], owners[~left_out]
        else:
            owners = np.array([[self._places[j] for j in places]])
        values = read_cells(rows[list(map(str, places))], self.table.decimal, self.columns, owners)
        qualities = {layout.quality[j] for j in places if j in layout.quality and len(rows)}
        bad = {j: self._quality.bad(rows, j) for j in qualities}
        for at, j in enumerate(places):
            if layout.quality.get(j) in bad and j not in layout.roles:
                values[bad[layout.quality[j]], at] = BAD
        count_cells(values, self.columns, owners, self.settings.sentinels)
        return np.column_stack([time, key if layout.kind == "wide" else key + owners[:, 0], values])

    def _keys(self, rows: pl.DataFrame) -> Array:
        names = rows.select(pl.concat_str([texts(rows[str(j)]).fill_null("") for j in self.layout.runs], separator=" "))
        return each_spelling(names.to_series(), lambda run: self._runs.setdefault(clean(run), len(self._runs))) * TRACKS

    def _dated(self, block: pl.DataFrame, timer: Timer, places: list[int]) -> tuple[pl.DataFrame, Array]:
        """The rows that have a time. Others that hold a number are counted, unlike empty rows and repeated names."""
        time = timer.instants(block)
        if (known := ~np.isnan(time)).all():
            return block, time
        lost, j = block.filter(~known), timer.columns[0]
        again = lost.filter(texts(lost.to_series(j)) == self.table.names[j]).cast(pl.String)
        for *cells, line in again.head(1000).fill_null("").iter_rows():  # exports pasted end to end
            if not all(name.endswith(clean(cell)) for name, cell in zip(self.table.names, cells, strict=True)):
                raise InputError(f"{self.table.place}, line {line}: a header with other names. Split the file there.")
        digits = pl.col(map(str, {*timer.columns, *places})).cast(pl.String).str.contains(r"^\W*\d")
        if len(strays := lost.filter(pl.any_horizontal(digits))):
            cause = f"{(timer.cells(strays[:1]).cast(pl.String)[0] or '')[:60]!r} in {timer.name!r} is not a time"
            self._strays += len(strays)
            self._first_stray = self._first_stray or f"line {strays[LINE][0]}: {cause}"
        return block.filter(known), time[known]

    def _numbered(self, block: pl.DataFrame) -> tuple[pl.DataFrame, Array]:
        """Where there are no times, a row of text is data if it holds a number, or says that it has none."""
        numeric = list(map(str, self.layout.numeric))
        worded = numeric and all(block[name].dtype == pl.String for name in numeric)
        if worded and block[numeric[0]].cast(float, strict=False).has_nulls():
            data = pl.col(numeric).str.contains(rf'(?i)^[\s"]*(?:\W?[.,]?\d|(?:{MISSING}|nan|null|n/?a)[\s"]*$)')
            block = block.filter(pl.any_horizontal(data))
        return block, self._rows + np.arange(len(block), dtype=float)

    def _tag(self, spelled: str) -> int:
        if (name := clean(spelled)) not in self._places:
            role = role_of(name, self.settings, self.wanted) if name else None
            self._places[name] = self._add(name, split_unit(name)[1], role) if role else -1
        return self._places[name]

    def _take_units(self, cells: pl.Series, owners: Array) -> None:
        """Give the tags of a long table the units that stand beside them. A tag keeps to one."""
        pairs = pl.DataFrame({"owner": owners, "unit": cells}).unique(maintain_order=True)
        for owner, unit in zip(pairs["owner"], texts(pairs["unit"]), strict=True):
            if owner >= 0 and unit:
                column = self.columns[owner]
                column.unit = first = self._units.setdefault(column, unit)
                if unit_key(unit) != unit_key(first) and UNIT.fullmatch(unit) and UNIT.fullmatch(first):
                    raise InputError(f"{column.place}: {column.name!r} is both in {first} and in {unit}. Convert it.")

    def _add(self, name: str, unit: str, role: Role) -> int:
        self.columns.append(Column(name, self.table.place, unit, role))
        if len(self.columns) > limits.CHANNELS and (
            len(self.columns) > limits.COLUMNS or sum(one.role == "reading" for one in self.columns) > limits.CHANNELS
        ):
            cure = "Choose some with channels under [read], or fit a model for each unit of the plant."
            raise InputError(f"{self.table.place} has more than {limits.CHANNELS:,} channels. {cure}")
        return len(self.columns) - 1

    def _channels(self) -> dict[Column, tuple[str, ...]]:
        """The columns that hold numbers or states, and those of `wanted` that say why they have none."""
        table, columns = self.table, [column for column in self.columns if column.role == "reading"]
        expected = set(match([column.name for column in columns], self.wanted))
        chosen, reasons, affected = dict[Column, tuple[str, ...]](), Counter[str](), []
        for j, column in enumerate(columns):
            if column.filled and not column.is_coded():
                chosen[column] = ()
                continue
            words, silent = column.states(j in expected), all(map(is_missing, column.text))
            if words or column.holds_numbers() or (silent and (j in expected or not any(table.names))):
                chosen[column] = words  # columns without names are matched by their order, so an empty one stays
                lost = {word: count for word, count in column.text.items() if word.casefold() not in words}
                if lost := lost | {f"{mark:g}": count for mark, count in column.sentinels.items()}:
                    reasons.update(lost)
                    affected.append(column.name)
        if not any(column.filled for column in chosen):
            said = {word for column in columns for word in column.text}
            cause = " has no column of readings. Check that it is the right file, and its separator."
            if said and all(map(is_missing, said)):
                cause = f": every reading is {listed(sorted(said))}. Check the source of the export."
            raise NotData(table.place + cause)
        idle = [one.name for one in columns if one not in chosen and (one.text or not one.name.startswith("column_"))]
        if idle:
            table.note(f"Left out, as they hold no readings: {listed(idle)}.")
        if reasons:
            causes = ", ".join(f"{word[:40]!r} ({count:,})" for word, count in reasons.most_common(6))
            setting = " (setting: sentinels)" * any(column.sentinels for column in chosen)
            table.note(f"Read as missing data: {causes}, in {listed(affected)}{setting}.")
        if any(word.casefold() == CUT_SHORT for word in reasons):
            table.note("The export is cut short: it says 'Resize to show all values'.")
        return chosen
