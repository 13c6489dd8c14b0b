"""A table's time columns to one number a row."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import replace
from itertools import chain, islice

import numpy as np
import polars as pl

from offnormal.core.errors import InputError
from offnormal.core.run import Array, Clock
from offnormal.reader.columns import Column, numbers_in
from offnormal.reader.names import clean, gist, seconds_per, split_unit
from offnormal.reader.settings import ReadSettings
from offnormal.reader.table import Table, texts
from offnormal.reader.time import stamps
from offnormal.reader.time.clock import epoch_unit, offset_name, zone_in
from offnormal.reader.time.parts import joiner

_MEANINGS = {"number": "plain numbers", "epoch": "a count since 1970 in UTC", "excel": "a spreadsheet's days"}
_EXCEL_1970 = 25_569  # a spreadsheet's days
_EXCEL_DAYS = 30_000, 60_000  # from 1982 to 2064
_EPOCH_1990 = 6.3e8  # seconds: a smaller count is a time that has elapsed


class AmbiguousDates(InputError):
    """Day or month first: another file may settle it."""


def seconds_in(name: str, unit: str = "") -> float | None:
    """The seconds in one unit of a column of times, where its name says."""
    return seconds_per(unit or split_unit(name)[1] or gist(name).rpartition(" ")[2])


def check_clocks(tables: Iterable[tuple[str, Clock]], zones: bool = False) -> None:
    """Stop where times cannot be compared with the first. With `zones`, they must all have an offset, or none."""

    def spoken(clock: Clock) -> str:
        numeric = f"times in units of {clock.seconds:g} s" if clock.seconds else "plain numbers for times"
        dated = "dates with an offset from UTC" if zones and clock.zone else "dates"
        return {"dated": dated, "numeric": numeric, "rows": "no times"}[clock.kind]

    (first, usual), *others = tables
    for place, clock in others:
        unknown_unit = clock.kind == usual.kind == "numeric" and not (clock.seconds and usual.seconds)
        if spoken(clock) != spoken(usual) and not unknown_unit:
            raise InputError(
                f"{place} has {spoken(clock)}, but {first} has {spoken(usual)}. "
                "Give both the same kind of time, or set time_column = [] under [read] to number the rows."
            )


def shared_zone(tags: Sequence[tuple[str, Clock, str | None]]) -> str | None:
    """The zone that headers give for the local times of tags which go into the same rows, and so need one clock."""
    check_clocks(((place, clock) for place, clock, _ in tags), zones=True)
    zones = {zone: place for place, clock, zone in tags if zone and clock.kind == "dated" and not clock.zone}
    if len(zones) > 1:
        (zone, place), (other, elsewhere), *_ = zones.items()
        raise InputError(f"{elsewhere} has times in {other}, but {place} in {zone}. Export all tags in one zone.")
    return next(iter(zones), None)


class TimeReader:
    """Reads the time that stands in `columns`: one, a date and a time of day, or year, month, day and so on."""

    def __init__(self, table: Table, columns: Sequence[int], settings: ReadSettings) -> None:
        self.table, self.columns, self.settings = table, columns, settings
        self.name = " + ".join(table.names[j] or f"column_{j + 1}" for j in columns)
        self.order: str | None = settings.date_order
        self.zone = settings.timezone or table.zone or zone_in(self.name)  # of its local times
        self.used = False  # whether it has given any time
        self.shifts: list[tuple[float, float]] = []  # wall times at which the offset from UTC is known
        self._joined = joiner(table, columns, settings.time_format)
        cells = self._joined(table.head)
        self._type = cells.dtype
        first = (cells.drop_nulls() if cells.has_nulls() else cells).head(200).cast(pl.String).to_list()
        self._sample = list(islice(filter(None, map(clean, first)), 20))
        self._ranges = _are_ranges(cells, "".join(self._sample[:1]))
        if self._ranges:
            self._sample = [re.sub(stamps.RANGE_END, "", cell) for cell in self._sample]
        self._year_first = _year_comes_first(cells)
        self.form, self.clock = self._form(cells)

    @property
    def cure(self) -> str:
        """What to do about cells that it cannot read."""
        if self.settings.time_format:
            return f"Check that time_format = {self.settings.time_format!r} fits them, or correct them."
        if self.form == "number" and len(self.columns) > 1:
            return 'Under [read], set time_format for both cells, such as "%m%d%y %H%M%S", or "excel" for its days.'
        if self.form == "number":
            return 'Under [read], set time_format, such as "%d.%m.%Y %H:%M", or name another time_column.'
        if self.settings.date_order:
            return f"Check that date_order = {self.settings.date_order!r} fits them, or correct them."
        return "Spell all the times alike, or delete those lines."

    def cells(self, block: pl.DataFrame) -> pl.Series:
        """The time of each row, as one cell. That of an interval is its start."""
        cells = self._joined(block)
        return cells.str.replace(stamps.RANGE_END, "") if self._ranges else cells

    def settle_order(self, known: str | None, by_sequence: bool = True) -> str | None:
        """Decide whether day or month comes first: by the dates, the column's name, or the order `known` elsewhere."""
        if self.form != "date" or self.order or self._year_first:
            return self.order
        blocks = chain([self.table.head], islice(filter(len, self.table.read()), 1, None))
        orders, sample = stamps.open_orders((texts(self.cells(block)) for block in blocks), by_sequence)
        said = None
        if hint := re.search(r"(?i)\b(dd\Wmm|mm\Wdd)\b", " ".join([self.name, *self.table.units])):
            said = "dmy" if hint[1][0] in "dD" else "mdy"
        self.order = orders[0] if len(orders) == 1 else next((one for one in (said, known) if one in orders), None)
        if orders and not self.order:
            raise AmbiguousDates(
                f"{self.table.place}: dates such as {sample!r} in {self.name!r} can be read day first or month first. "
                'Set date_order = "dmy" or "mdy" under [read] in a file given with --config.'
            )
        return self.order

    def instants(self, block: pl.DataFrame) -> Array:
        """Each row's time, in UTC if the times say their offset. NaN where it has none."""
        wall, offset = self.read(block)
        self.used = self.used or not np.isnan(wall).all()
        if len(said := np.flatnonzero(~np.isnan(wall + offset))):
            changes = np.flatnonzero(np.diff(offset[said]))
            ends = said[np.r_[0, changes, changes + 1]]
            self.shifts += zip(wall[ends].tolist(), offset[ends].tolist(), strict=True)
        return wall - np.nan_to_num(offset, nan=self.shifts[0][1]) if self.shifts else wall

    def finish(self) -> Clock:
        """The clock, once all is read, with notes on what was assumed. It has a zone if the times are in UTC."""
        if meaning := _MEANINGS.get(self.form):
            self.table.note(f"The time is {self.name!r}, read as {meaning} (settings: time_column, time_format).")
        if self.form == "date" and self.order and not self.settings.date_order:
            first = {"d": "day", "m": "month", "y": "year"}[self.order[0]]
            self.table.note(f"Dates are read {first} first (setting: date_order).")
        zone = self.settings.timezone or getattr(self._type, "time_zone", None)
        if not zone and len({offset for _, offset in self.shifts}) > 1:
            self.table.note("The offset from UTC changes, and all times are shown with the first (setting: timezone).")
        zone = (zone or offset_name(min(self.shifts)[1])) if self.shifts else None
        return replace(self.clock, zone=zone, date_order=self.order)

    def read(self, block: pl.DataFrame) -> tuple[Array, Array]:
        """The time on the file's clock, and how many seconds that clock is ahead of UTC. NaN where it is not known."""
        cells = self.cells(block)
        if cells.dtype == pl.String and len(cells) > 1000 and len(cells.head(100).rle()) < 50:  # as in a long table
            spans = cells.rle().struct
            wall, offset = self._read(spans["value"])
            return wall.repeat(spans["len"].to_numpy()), offset.repeat(spans["len"].to_numpy())
        return self._read(cells)

    def _read(self, cells: pl.Series) -> tuple[Array, Array]:
        offset = np.full(len(cells), np.nan)
        if self.form == "date":
            return stamps.parse_dates(cells.cast(pl.String), self.order)
        if self.form == "elapsed":
            return stamps.parse_elapsed(texts(cells)), offset
        if self.form == "duration":
            return cells.dt.total_microseconds().to_numpy() / 1e6, offset
        if self.form in ("typed", "pattern"):
            wall, offset = self._typed(cells)
            return stamps.plausible(wall), offset
        numbers = self._numbers(cells)
        if self.form == "number":
            return numbers, offset
        if self.form == "excel":
            return stamps.plausible(np.round((numbers - _EXCEL_1970) * stamps.DAY, self._decimals)), offset
        return stamps.plausible(np.round(numbers / self._per_second * 1e6) / 1e6), np.zeros(len(cells))

    def _numbers(self, cells: pl.Series) -> Array:
        return numbers_in(cells, Column(self.name, self.table.place), self.table.decimal)

    def _typed(self, cells: pl.Series) -> tuple[Array, Array]:
        if self.form == "pattern":
            try:
                cells = texts(cells).str.to_datetime(self.settings.time_format, strict=False)
            except pl.exceptions.PolarsError:
                raise InputError(f"time_format {self.settings.time_format!r} is not a strftime pattern.") from None
        if not getattr(cells.dtype, "time_zone", None):
            return cells.cast(pl.Datetime("us")).to_physical().to_numpy() / 1e6, np.full(len(cells), np.nan)
        wall, utc = (one.dt.epoch("us").to_numpy() for one in (cells.dt.replace_time_zone(None), cells))
        return wall / 1e6, (wall - utc) / 1e6

    def _form(self, cells: pl.Series) -> tuple[str, Clock]:
        given, dated, timed = self.settings.time_format, Clock("dated"), Clock("numeric", seconds=1.0)
        if cells.dtype.is_temporal() and cells.dtype != pl.Time:
            return ("duration", timed) if cells.dtype == pl.Duration else ("typed", dated)
        if given not in (None, "excel", "epoch", "number"):
            return "pattern", dated
        sample = [cell.removeprefix("1899-12-31 ") for cell in self._sample]
        if not given and any(
            stamps.is_date(cell) and not re.fullmatch(r"\d{9,11}|\d{13}|\d+\.\d+", cell) for cell in sample
        ):
            return "date", dated
        if not given and any(map(stamps.is_elapsed, sample)):
            return "elapsed", timed
        return self._numeric_form(self._numbers(cells))

    def _numeric_form(self, numbers: Array) -> tuple[str, Clock]:
        """A count since 1970, a spreadsheet's days, or plain numbers: by the settings, or else by their size."""
        numbers = np.unique(numbers[~np.isnan(numbers)])
        usual = np.median(numbers) if len(numbers) else 0.0
        step = np.median(np.diff(numbers)) if len(numbers) > 1 else 1.0
        given, unit = self.settings.time_format, seconds_per(self.settings.time_unit or "")
        self._per_second = 1 / unit if unit else epoch_unit(usual)
        self._decimals = 0 if step * stamps.DAY > 9 else 3  # of a second: spreadsheets round their days
        if given == "epoch" or (not given and usual / self._per_second > _EPOCH_1990):
            return "epoch", Clock("dated")

        seconds = unit or seconds_in(self.name, self.table.units[self.columns[0]])
        fractions_of_a_day = step < 0.05 and abs(round(step, 3) - step) > 1e-7
        like_days = re.search("date|stamp", self.name.casefold()) or fractions_of_a_day
        if given == "excel" or (not given and not seconds and _EXCEL_DAYS[0] < usual < _EXCEL_DAYS[1] and like_days):
            return "excel", Clock("dated")
        return "number", Clock("numeric", seconds=seconds)


def _year_comes_first(cells: pl.Series) -> bool:
    """Whether it does so in the first cell, in the last, and in a few between, so that no order need be sought."""
    places = {*range(0, len(cells), len(cells) // 8 + 1), len(cells) - 1}
    dates = [cell for at in places if re.match(r"\W*\d", cell := str(cells[at]))]
    return bool(dates) and all(re.match(r"\W*\d{4}-", cell) for cell in dates)


def _are_ranges(cells: pl.Series, first: str) -> bool:
    """Whether times end as in 13:00-13:30. An offset from UTC looks the same, but has at most two values."""
    if cells.dtype != pl.String or not re.search(stamps.RANGE_END, first):
        return False
    return cells.head(10_000).str.extract(f"({stamps.RANGE_END})").drop_nulls().n_unique() > 2
