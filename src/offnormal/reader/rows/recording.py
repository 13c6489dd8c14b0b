"""A parsed table's runs, given out in chunks of rows."""

from bisect import bisect_right
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

import numpy as np

from offnormal.core.errors import InputError
from offnormal.core.run import Array, Run
from offnormal.reader import limits
from offnormal.reader.columns import Column
from offnormal.reader.labels import Labeller
from offnormal.reader.layout.parsed import TRACKS, Parsed
from offnormal.reader.layout.preview import REPEATS
from offnormal.reader.rows.ordering import Sampling, arrange, refuse_mixed_runs, usual_step
from offnormal.reader.rows.resample import SAME, Carry, Resampled, Resampler
from offnormal.reader.settings import ReadSettings

_THINNED = "Of samples that come faster than the period, the nearest to each period makes a row (setting: period)."


class Recording:
    """`outline` is a run without rows that has its channels, units, states, clock and period.

    `zone` is that of its local times. It has about `rows` rows, and `size` lines or readings.
    """

    def __init__(self, parsed: Parsed, settings: ReadSettings, zone: str | None) -> None:
        self.parsed, self.place, self.notes, self.shifts = parsed, parsed.place, parsed.notes, parsed.shifts
        self.labels = [column for column in parsed.columns if column.role != "reading"]
        self.labelled = any(column.role == "label" for column in self.labels)
        self.rows, self.size = max(column.cells for column in parsed.columns), len(parsed.numbers())
        channels, clock, self.hold = parsed.channels, parsed.clock, settings.hold
        if not parsed.wide and self.rows * max(len(channels), 5) > limits.GRID:
            raise InputError(
                f"{self.place} aligns to {self.rows:,} rows of {len(channels):,} channels, and the limit is "
                f"{limits.GRID:,} cells. Choose fewer with channels under [read], or split the file."
            )
        zone = zone if clock.kind == "dated" and not clock.zone else None
        self._order = {} if parsed.in_order and not zone else arrange(parsed, zone)
        times = {run: time for run, (_, time) in self._order.items()} or {parsed.runs[0]: parsed.numbers()[:, 0]}
        self.runs = list(times)
        self.span = min(time[0] for time in times.values()), max(time[-1] for time in times.values())
        longest = max(times, key=lambda run: len(times[run]))
        time, keys, cells = next(self._chunks(longest))
        if not parsed.wide:
            steps = np.diff(time)
        elif self._order:
            steps = np.diff(times[longest])
        else:
            steps = parsed.steps
        self._sampling = sampling = Sampling(parsed, usual_step(steps), time, keys, cells)
        if settings.run_column is None:
            refuse_mixed_runs(parsed, time, cells, sampling.samples > REPEATS * sampling.distinct)
        self._slow = set(channels) if parsed.wide and settings.hold is not None else sampling.slow
        names, clock = tuple(column.name for column in channels), replace(clock, zone=zone or clock.zone)
        units = {column.name: column.unit for column in channels if column.unit}
        states = {column.name: words for column, words in channels.items() if words}
        self.outline = Run(
            "", names, np.empty(0), np.empty((0, len(names))), clock, sampling.period, None, units, states
        )

    def own_period(self, target: float) -> float:
        """The period of its samples, where rows at `target` are wanted."""
        own = self.outline.period
        return target if not own > 0 or (own > target and self._sampling.finest <= SAME * target) else own

    @property
    def dense(self) -> Array:
        """Which channels are meant to have a reading in every row, and so are not logged on a change alone."""
        parsed = self.parsed
        return np.array([parsed.wide and one.filled > 0 and one not in self._slow for one in parsed.channels])

    def first_entries(self, run: str, after: float) -> Array:
        """The time of each channel's first entry after a time, or infinity."""
        places = [self.parsed.columns.index(column) for column in self.parsed.channels]
        first = np.full(len(self.parsed.columns), np.inf)
        for time, keys, cells in self._chunks(run):
            if self.parsed.wide:
                rows, keys = np.nonzero(~np.isnan(cells))
                time = time[rows]
            np.minimum.at(first, keys[time > after], time[time > after])
            if np.isfinite(first[places]).all():
                break
        return first[places]

    def chunks(
        self,
        run: str,
        channels: Sequence[int],
        period: float,
        holds: Mapping[int, float] | None,
        labeller: Labeller,
        carry: Carry | None = None,
    ) -> Iterator[tuple[Run, int]]:
        """A run's rows of some channels, and how much of `size` each chunk used. A model gives `holds`."""
        every, width = list(self.parsed.channels), len(channels)
        columns = [*(every[j] for j in channels), *self.labels]
        of_model = {every[j]: hold for j, hold in (holds or {}).items()}
        resampler = Resampler(period, np.array([self._hold(one, of_model) for one in columns]), len(self.labels))
        thin = holds is not None or self.outline.period * SAME <= period  # at its own period, a table keeps its rows
        coded = [(j, column) for j, column in enumerate(columns[:width]) if column.is_coded()]
        names = [column.name for column in columns]
        resampler.take_up(carry or {}, names)
        for (time, values), used in self._resampled(run, columns, resampler, thin):
            for j, column in coded:
                values[:, j] = column.readings(values[:, j], self.parsed.channels[column])
            labels = labeller.of_rows(self.labels, values[:, width:])
            notes = (_THINNED,) if resampler.skipped else ()
            readings = np.ascontiguousarray(values[:, :width])
            yield replace(self.outline, time=time, values=readings, labels=labels, notes=notes), used
        if carry is not None:
            resampler.leave(carry, names, np.array([one.role == "reading" and not one.is_coded() for one in columns]))

    def _resampled(
        self, run: str, columns: list[Column], resampler: Resampler, thin: bool
    ) -> Iterator[tuple[Resampled, int]]:
        own = {column: j for j, column in enumerate(self.parsed.columns)}
        places, dense = [own[one] for one in columns], np.array([one not in self._slow for one in columns])
        channel_of = np.full(len(own), -1)
        channel_of[places] = range(len(columns))
        taken = resampler.newest  # from the file before
        for time, keys, cells in self._chunks(run):
            if time[-1] <= taken:
                continue
            new = slice(np.searchsorted(time, taken, "right"), None)
            time, keys, cells = time[new], keys[new], cells[new]
            if not self.parsed.wide:
                channel, value, at = channel_of[keys], cells[:, 0], slice(None)
                if (empty := np.isnan(value)).any() or len(own) > len(columns):
                    repeats = self._sampling.samples > self._sampling.distinct  # of those, an empty cell never counts
                    order = np.lexsort((~empty, time)) if repeats else np.arange(len(time))
                    at = order[((channel >= 0) & (~empty | dense[channel]))[order]]
                yield resampler.add_readings(time[at], channel[at], value[at]), len(time)
            elif (first := np.diff(time, prepend=-np.inf) > 0).all() and dense.all():
                yield (
                    (resampler.add_samples if thin else Resampled)(time, cells[:, _as_slice(places)].copy()),
                    len(time),
                )
            else:
                row, channel = np.nonzero(~np.isnan(cells := cells[:, places]) | (dense & first[:, None]))
                yield resampler.add_readings(time[row], channel, cells[row, channel]), len(time)
        if resampler.waiting:
            yield resampler.flush(), 0

    def _chunks(self, run: str) -> Iterator[tuple[Array, Array, Array]]:
        """A run's times, the columns of its readings, and its cells. Those of one time stay together."""
        rows, time = self._order.get(run, (None, None))
        count, start = self.size if rows is None else len(rows), 0
        step = max(limits.BLOCK // 8 // max(len(self.parsed.columns) * self.rows // self.size, 4), 1)
        while start < count:
            numbers = self.parsed.numbers()
            times, stop = numbers[:, 0] if time is None else time, min(start + step, count)
            if stop < count and times[stop] == times[stop - 1]:
                stop = bisect_right(times, times[stop], stop, count)
            numbers = numbers[start:stop] if rows is None else numbers.take(rows[start:stop], axis=0)
            yield np.array(times[start:stop]), numbers[:, 1].astype(int) & TRACKS - 1, numbers[:, 2:]
            start = stop

    def _hold(self, column: Column, of_model: Mapping[Column, float]) -> float:
        """How long a reading stands. In a long table, labels, states and switches stand until they change."""
        if self.parsed.wide and column not in self._slow:
            return 0.0
        if self.hold is not None and column.role == "reading":
            return self.hold
        if column.role != "reading" or column in self._sampling.switches or self.parsed.channels[column]:
            return np.inf
        return (
            of_model[column]
            if column in of_model
            else self._sampling.overdue_after(column, self.span[1] - self.span[0])
        )


class GivenRun:
    """A run that was read before, in the place of a `Recording`."""

    runs, labelled, labels, notes, shifts = ("",), False, (), (), ()

    def __init__(self, run: Run) -> None:
        self.outline, self.place, self.rows, self.size = run, run.name, len(run), len(run)
        self.span = run.time[0], run.time[-1]

    def own_period(self, target: float) -> float:
        return self.outline.period

    def chunks(self, run: str, channels: Sequence[int], period: float, *_: object) -> Iterator[tuple[Run, int]]:
        whole, resampler = self.outline, Resampler(period, np.zeros(1))
        for at in range(0, self.rows, step := max(limits.BLOCK // 8 // len(whole.channels), 1)):
            chunk = whole[at : at + step]
            if whole.period * SAME <= period:
                chunk = chunk[resampler.add_samples(chunk.time, np.arange(len(chunk))[:, None]).values[:, 0]]
            values = np.ascontiguousarray(chunk.values[:, _as_slice(channels)], float)
            yield replace(chunk, values=values, notes=()), min(step, self.rows - at)


def _as_slice(places: Sequence[int]) -> slice | list[int]:
    """Columns that lie side by side are taken many times faster as a slice."""
    span = range(places[0], places[0] + len(places))
    return slice(span.start, span.stop) if list(places) == list(span) else list(places)
