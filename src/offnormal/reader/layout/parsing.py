"""The one pass over a table, in which its cells become numbers."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from unicodedata import normalize

import numpy as np
import polars as pl

from offnormal.core.errors import InputError
from offnormal.core.run import Array
from offnormal.core.threads import ahead
from offnormal.reader import limits
from offnormal.reader.cells import CUT_SHORT, MISSING, is_missing
from offnormal.reader.columns import BAD, Column, Role, count_cells, read_cells
from offnormal.reader.layout.check import check_channels, check_lines, excerpt
from offnormal.reader.layout.parsed import TRACKS, Parsed, Spool
from offnormal.reader.layout.preview import Preview
from offnormal.reader.layout.quality import Quality
from offnormal.reader.layout.roles import role_of
from offnormal.reader.layout.shape import Layouts, find_layout
from offnormal.reader.names import UNIT, clean, listed, match, split_unit, unit_key
from offnormal.reader.settings import ReadSettings
from offnormal.reader.table import LINE, LeftOutLines, NotData, Table, each_spelling, texts
from offnormal.reader.time.columns import TimeReader, shared_zone
from offnormal.reader.time.stamps import DAY

_SYMBOL = 2  # letters. In so short a name the case has a meaning, as in T and t
_BEGINS_WITH_NUMBER = r"^\W*\d"
_NUMBER_OR_MISSING = rf'(?i)^[\s"]*(?:\W?[.,]?\d|(?:{MISSING}|nan|null|n/?a)[\s"]*$)'
_OUT_OF_PLACE = LeftOutLines(
    "Lines of other numbers", "Split the file there, or set separator and header_row under [read].", spare=20, share=1
)


class Parser:
    """`model` names the channels of the model that will judge the table, if any. A plain layout is added to `plain`."""

    def __init__(self, table: Table, settings: ReadSettings, model: Sequence[str], plain: Layouts) -> None:
        self.table, self.settings, self._for_model = table, settings, bool(model)
        self.wanted = tuple(dict.fromkeys((*settings.keep, *settings.channels, *model)))  # whatever they look like
        self.layout = layout = plain.get(tuple(table.names)) or find_layout(Preview(table, settings, self.wanted))
        table.numeric = layout.numeric
        if layout.plain:
            plain[tuple(table.names)] = layout
        self.times = [TimeReader(table, group.time, settings) for group in layout.groups if group.time]
        if not self.times:
            table.note("No column holds the time, so rows are numbered from 0 (setting: time_column).")

        self.columns: list[Column] = []
        self._places: dict[int | str, int] = {}  # in `columns`, by a place in the table or by a tag; -1 if left out
        for j in (j for group in layout.groups for j in group.columns if j != layout.value):
            self._places[j] = self._add(layout.names[j], table.units[j], layout.roles.get(j, "reading"))
        self._spellings: dict[str, str] = {}  # the first of each tag, by its letters whatever their case
        self._quality = Quality(table, settings.good_quality)
        self._runs: dict[str, int] = {}
        self._with_unit: set[Column] = set()  # those whose unit a column of units has given
        self._rows = 0
        self._steps = [np.empty(0)]  # a sample of those between the lines of a wide table
        self._last_time, self._in_order = -np.inf, True

    @property
    def tags(self) -> list[str]:
        """Those that it has met, also where the settings leave them out."""
        return [name for name in self._places if isinstance(name, str)]

    def parse(self, date_order: str | None, spool: Spool, progress: Callable[[float], None]) -> Parsed:
        """`date_order` is that of other files, which settles ambiguous dates."""
        table, layout = self.table, self.layout
        for time in self.times:
            date_order = time.settle_order(date_order) or date_order
        blocks = self._blocks(progress)
        numbers = spool.keep(ahead(blocks) if table.has_more_blocks else blocks)
        wide, runs = layout.kind == "wide", list(self._runs) or [""]
        parsed = Parsed(table.place, self.columns, runs, numbers, wide, excerpt(table, layout), notes=table.notes)
        parsed.unread, parsed.generic = layout.unread, layout.generic
        parsed.in_order = self._in_order and len(runs) == 1 and (wide or bool(self.times))
        parsed.steps = np.concatenate(self._steps)
        check_lines(table, parsed, self._rows)
        parsed.channels = self._channels()
        self._set_clock(parsed)
        check_channels(table, parsed, self.wanted, only_wanted=self._for_model)
        return parsed

    def _set_clock(self, parsed: Parsed) -> None:
        used = [time for time in self.times if time.used]
        if used:
            parsed.clock = used[0].finish()
            parsed.of_day = used[0].form == "elapsed" and parsed.numbers()[:, 0].max(initial=0) <= DAY
            clocks = ((time, replace(time.clock, zone="UTC" if time.shifts else None)) for time in used)
            parsed.zone = shared_zone([(f"{parsed.place}, {time.name!r}", clock, time.zone) for time, clock in clocks])
            parsed.shifts = sorted(shift for time in used for shift in time.shifts)

    def _blocks(self, progress: Callable[[float], None]) -> Iterator[Array]:
        """The rows of `Parsed.numbers`."""
        wide, samples = self.layout.kind == "wide", 0
        for block in self.table.blocks():
            for at, (_, places) in enumerate(self.layout.groups):
                rows, time = self._dated(block, self.times[at], places) if self.times else self._numbered(block)
                if not len(rows) or not places:
                    continue
                self._rows += len(rows)
                run_keys = self._run_keys(rows) if self.layout.runs else np.zeros(len(rows))
                for columns in [places] if wide else [[j] for j in places]:
                    numbers = self._numbers(rows, columns, time, run_keys)
                    self._follow_order(numbers[:, 0])
                    samples += len(numbers)
                    yield numbers
            if samples > limits.SAMPLES and not (wide and self._in_order and len(self._runs) < 2):
                cure = "Split it, or export it in time order with a column for each tag."
                raise InputError(f"{self.table.place} has more than {limits.SAMPLES:,} samples to put in order. {cure}")
            progress(self.table.done)

    def _follow_order(self, time: Array) -> None:
        if not len(time):
            return
        steps, self._last_time = np.diff(time, prepend=self._last_time), time[-1]
        if self.layout.kind == "wide":
            self._in_order &= bool((steps > 0).all())
            self._steps.append(np.sort(steps[1:])[:: len(steps) // 1000 + 1].copy())
        else:
            self._in_order &= bool((steps >= 0).all())

    def _numbers(self, rows: pl.DataFrame, places: list[int], time: Array, run_keys: Array) -> Array:
        layout = self.layout
        if places == [layout.value]:
            owners = each_spelling(tags := rows[str(layout.tag)], lambda tag: self._tag(tag, tags, time))[:, None]
            if not (read := owners[:, 0] >= 0).all():
                rows, time, run_keys, owners = rows.filter(read), time[read], run_keys[read], owners[read]
        else:
            owners = np.array([[self._places[j] for j in places]])
        for j in layout.units.keys() & places:
            self._take_units(rows[str(layout.units[j])], np.broadcast_to(owners[:, places.index(j)], len(rows)))
        values = read_cells(rows[list(map(str, places))], self.table.decimal, self.columns, owners)

        qualities = {layout.quality[j] for j in places if j in layout.quality and len(rows)}
        bad = {j: self._quality.bad(rows, j) for j in qualities}
        for at, j in enumerate(places):
            if layout.quality.get(j) in bad and j not in layout.roles:
                values[bad[layout.quality[j]], at] = BAD
        count_cells(values, self.columns, owners, self.settings.sentinels)
        return np.column_stack([time, run_keys if layout.kind == "wide" else run_keys + owners[:, 0], values])

    def _run_keys(self, rows: pl.DataFrame) -> Array:
        names = rows.select(pl.concat_str([texts(rows[str(j)]).fill_null("") for j in self.layout.runs], separator=" "))
        return each_spelling(names.to_series(), lambda run: self._runs.setdefault(clean(run), len(self._runs))) * TRACKS

    def _dated(self, block: pl.DataFrame, reader: TimeReader, places: list[int]) -> tuple[pl.DataFrame, Array]:
        """The rows that have a time. Others that hold a number are counted, unlike empty rows and repeated names."""
        time = reader.instants(block)
        if (known := ~np.isnan(time)).all():
            return block, time
        timeless = block.filter(~known)
        self._check_repeated_names(timeless, reader.columns[0])
        numeric = pl.col(map(str, {*reader.columns, *places})).cast(pl.String).str.contains(_BEGINS_WITH_NUMBER)
        if len(lost := timeless.filter(pl.any_horizontal(numeric))):
            cell = (reader.cells(lost[:1]).cast(pl.String)[0] or "")[:60]
            why = f"has no time, but {cell!r} in {reader.name!r}"
            self.table.leave_out(
                LeftOutLines("Rows without a time", reader.cure, spare=5), len(lost), lost[LINE][0], why
            )
        return block.filter(known), time[known]

    def _check_repeated_names(self, rows: pl.DataFrame, j: int) -> None:
        """Exports that were pasted end to end must have the same columns."""
        again = rows.filter(texts(rows.to_series(j)) == self.table.names[j]).cast(pl.String)
        for *cells, line in again.head(1000).fill_null("").iter_rows():
            if not all(name.endswith(clean(cell)) for name, cell in zip(self.table.names, cells, strict=True)):
                raise InputError(f"{self.table.place}, line {line}: a header with other names. Split the file there.")

    def _numbered(self, block: pl.DataFrame) -> tuple[pl.DataFrame, Array]:
        """Where there are no times, a row of text is data if it holds a number, or says that it has none."""
        numeric = list(map(str, self.layout.numeric))
        as_text = numeric and all(block[name].dtype == pl.String for name in numeric)
        if as_text and block[numeric[0]].cast(float, strict=False).has_nulls():
            is_data = pl.any_horizontal(pl.col(numeric).str.contains(_NUMBER_OR_MISSING)).fill_null(False)
            block, others = block.filter(is_data), block.filter(~is_data)
            if len(lost := others.filter(pl.first().cast(pl.String).str.contains(r"^\W*\d\S*\s+\W?\d"))):
                self.table.leave_out(_OUT_OF_PLACE, len(lost), lost[LINE][0], "has numbers, but not under the names")
        return block, self._rows + np.arange(len(block), dtype=float)

    def _tag(self, spelled: str, tags: pl.Series, time: Array) -> int:
        """The place of a tag. `FLOW` is another spelling of `Flow`, unless this block has both at one time."""
        name = clean(spelled)
        if name in self._places:
            return self._places[name]
        first = self._spellings.setdefault(normalize("NFKC", name).casefold(), spelled)
        if first != spelled and len(name) > _SYMBOL and not {name, clean(first)} <= set(self.wanted):
            own, other = (time[(tags.cast(pl.String) == one).fill_null(False).to_numpy()] for one in (spelled, first))
            if not np.isin(own, other).any():
                self._places[name] = self._places[clean(first)]
                return self._places[name]
        role = role_of(name, self.settings, self.wanted) if name else None
        self._places[name] = self._add(name, split_unit(name)[1], role) if role else -1
        return self._places[name]

    def _take_units(self, cells: pl.Series, owners: Array) -> None:
        """Give channels the units that stand beside their readings."""
        pairs = pl.DataFrame({"owner": owners, "unit": cells}).unique(maintain_order=True)
        for owner, unit in zip(pairs["owner"], texts(pairs["unit"]), strict=True):
            column = self.columns[owner]
            if unit and column not in self._with_unit:
                column.unit = unit
                self._with_unit.add(column)
            elif (
                unit
                and unit_key(unit) != unit_key(column.unit)
                and UNIT.fullmatch(unit)
                and UNIT.fullmatch(column.unit)
            ):
                column.second_unit = unit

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
        nameless = not any(table.names)  # such columns are matched by their order, so an empty one stays
        channels: dict[Column, tuple[str, ...]] = {}
        for j, column in enumerate(columns):
            if column.filled and not column.is_coded():
                channels[column] = ()
                continue
            states, silent = column.states(j in expected), all(map(is_missing, column.text))
            if states or column.holds_numbers() or (silent and (j in expected or nameless)):
                channels[column] = states

        if not any(column.filled for column in channels):
            said = {word for column in columns for word in column.text}
            if said and all(map(is_missing, said)):
                raise NotData(
                    f"{table.place}: every reading is {listed(sorted(said))}. Check the source of the export."
                )
            raise NotData(
                f"{table.place} has no column of readings. Check that it is the right file, and its separator."
            )
        if idle := [
            one.name for one in columns if one not in channels and (one.text or not one.name.startswith("column_"))
        ]:
            table.note(f"Left out, as they hold no readings: {listed(idle)}.")
        _note_missing_data(table, channels)
        return channels


def _note_missing_data(table: Table, channels: dict[Column, tuple[str, ...]]) -> None:
    reasons, affected = Counter[str](), []
    for column, states in channels.items():
        if column.is_coded():
            lost = {word: count for word, count in column.text.items() if word.casefold() not in states}
            lost |= {f"{mark:g}": count for mark, count in column.sentinels.items()}
            if lost:
                reasons.update(lost)
                affected.append(column.name)
    if reasons:
        causes = ", ".join(f"{word[:40]!r} ({count:,})" for word, count in reasons.most_common(6))
        setting = " (setting: sentinels)" if any(column.sentinels for column in channels) else ""
        table.note(f"Read as missing data: {causes}, in {listed(affected)}{setting}.")
    if any(word.casefold() == CUT_SHORT for word in reasons):
        table.note("The export is cut short: it says 'Resize to show all values'.")
