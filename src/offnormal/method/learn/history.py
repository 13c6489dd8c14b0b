"""The rows that a fit learns from: those of a running unit, with the readings that can be true."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, replace
from datetime import timedelta
from itertools import chain, pairwise
from textwrap import shorten

import numpy as np

from offnormal.core.errors import InputError
from offnormal.core.run import HEALTHY, Array, Run, Schema, after_gap, overflowed, spans
from offnormal.core.summary import Period
from offnormal.method.condition.running import LONG_AGO, RunCondition
from offnormal.method.formulas import find_channel, parse, with_calculated
from offnormal.method.learn.sample import Reservoir, Rows
from offnormal.method.learn.stops import find_stops, warm_up
from offnormal.method.records import rows_of
from offnormal.method.settings import ALWAYS, ChannelSettings, FitSettings, OmitSettings
from offnormal.reader import format_time, quiet_rows
from offnormal.reader.rows.joining import marks
from offnormal.reader.time.clock import read_time

DAY = timedelta(days=1)
LASTING = 0.05  # of the history, or a day if that is less: what lasts so long is a way of running
LASTING_ROWS = 2000  # for a day, where rows have no time
FEWEST_TO_ACCEPT = 10  # rows
FEWEST_HEALTHY = 50  # rows: fewer give no limit that means anything
FEWEST_READINGS = 20  # of a channel, for it to be judged
LONGEST_LIST = 200  # characters of labels in a message
SETTLE = 10  # the least rows of warming up under a user's run condition, whose history may hold no start at all
CHECKSUMS = 100  # rows by which the history is known again


@dataclass(frozen=True)
class History:
    """Rows of all runs, one after another."""

    schema: Schema
    condition: RunCondition | None
    channels: tuple[ChannelSettings, ...]
    values: Array  # (rows, channels) NaN for what cannot be a reading
    time: Array
    run: Array  # (rows,) an index into `runs`
    runs: tuple[str, ...]
    label: Array  # (rows,) an index into `labels`
    labels: tuple[str, ...]  # HEALTHY first
    fresh: Array  # (rows,) the row before is not its past
    notes: tuple[str, ...]
    services: Array  # the first row after each that the labels tell of
    resting: Array  # (channels,) bool: it falls to 0 in a stop, and only then

    @property
    def lasting(self) -> float:
        """The rows for which something must last, to be a way of running and no mere episode."""
        share = LASTING * np.count_nonzero(self.label == 0)
        return max(min(share, rows_in(DAY, self.schema) or LASTING_ROWS), FEWEST_TO_ACCEPT)

    def starts(self, rows: Array) -> Array:
        """`fresh`, for the rows of this mask alone."""
        return (self.fresh | np.diff(rows, prepend=False))[rows]

    def stretches(self, rows: Array) -> list[tuple[int, int]]:
        """The start and stop of each unbroken stretch of the chosen rows."""
        return _cut(rows, self.fresh)

    def occurrences(self, label: int) -> list[tuple[int, int]]:
        """The start and stop of each stretch with a label. Only a gap that is `lasting` ends one."""
        breaks = (np.diff(self.run) != 0) | (np.diff(self.time) > self.lasting * self.schema.period)
        return _cut(self.label == label, np.append(True, breaks))

    def sources(self) -> dict[int, Array]:
        """For each channel with `predict_from`, the channels that it names, as a mask."""
        sources = {}
        for j, own in enumerate(self.channels):
            named = [find_channel(name, self.schema, "The setting predict_from") for name in own.predict_from]
            if j in named:
                raise InputError(f"{self.schema.channels[j]!r} is to be predicted from itself. Name other channels.")
            if named:
                sources[j] = np.isin(np.arange(len(self.channels)), named)
        return sources

    def spans(self) -> dict[str, tuple[float, float]]:
        """The first and last time of each run."""
        times = {name: self.time[self.run == i] for i, name in enumerate(self.runs)}
        return {name: (float(time.min()), float(time.max())) for name, time in times.items() if len(time)}

    def moment(self, row: int) -> str:
        """A row as a user would name it."""
        period = self.period(row, row + 1)
        return period.start if len(self.runs) == 1 else f"{period.start} in {period.run}"

    def checksums(self) -> tuple[tuple[float, float], ...]:
        """The time and a checksum of some evenly spaced rows."""
        rows = np.linspace(0, len(self.time), CHECKSUMS + 2).astype(int)[1:-1]
        time, _, checksum = marks(self.time[rows], self.values[rows, : len(self.schema.measured.channels)])
        return tuple(zip(time.tolist(), checksum.tolist(), strict=True))

    def period(self, start: int, stop: int) -> Period:
        """A stretch as a user would name it."""
        return Period(self.runs[self.run[start]], *format_time(self.time[[start, stop - 1]], self.schema.clock))


def _cut(rows: Array, breaks: Array) -> list[tuple[int, int]]:
    """The start and stop of each stretch of true `rows`. A new one begins at each of the `breaks`."""
    pieces: list[tuple[int, int]] = []
    for start, stop in spans(rows):
        inner = start + 1 + np.flatnonzero(breaks[start + 1 : stop])
        pieces += pairwise([start, *inner.tolist(), stop])
    return pieces


def gather(chunks: Iterable[Run], settings: FitSettings) -> History:
    """Read a stream of runs that share their channels."""
    stream = iter(chunks)
    first = next(stream, None)
    if first is None:
        raise InputError("There are no rows to learn from. Check the files, --from and --until.")
    schema = Schema(first.channels, first.period, first.clock, dict(first.units), dict(first.states))
    schema = with_calculated(schema, settings.calculated)
    given = {find_channel(name, schema, "The setting channel"): one for name, one in settings.channel.items()}
    channels = tuple(given.get(j, ChannelSettings()) for j in range(len(schema.channels)))
    condition = _given_condition(schema, settings)
    schema = replace(schema, inputs=_inputs(schema, channels, condition, settings))

    sample, schema, notes = _sampled(chain([first], stream), schema, channels, condition, settings)
    if sample.seen[HEALTHY] < FEWEST_HEALTHY:
        raise InputError(_too_few(sample.seen, sample.runs, condition))
    labels = (HEALTHY, *sorted(set(sample.seen) - {HEALTHY}))
    rows, runs, services = sample.in_order(labels, by_date=schema.clock.kind == "dated")
    for name, kept in zip(labels, np.bincount(rows.label).tolist(), strict=True):
        if kept < sample.seen[name]:
            notes.append(
                f"Learned from {kept:,} of the {sample.seen[name]:,} rows of {name!r}: the blocks that differ most."
            )

    if settings.run_when is None and settings.watch != "sensors":
        condition, rows = _with_stops(rows, schema)
    if condition:
        condition = replace(condition, settle=_settle(rows, settings))
        rows = rows_of(rows, rows.running > condition.settle)
        if not _suffice(rows.label, len(labels)):
            raise InputError(f"Too few rows are left once the unit has run for {condition.settle} rows. Lower settle.")
    fresh = (np.diff(rows.run, prepend=-1) != 0) | after_gap(rows.time, schema.period)
    fresh[1:] |= (np.diff(rows.running) <= 0) & (rows.running[1:] < LONG_AGO)

    healthy = rows.values[rows.label == 0]
    for name, count in zip(schema.channels, (~np.isnan(healthy)).sum(axis=0).tolist(), strict=True):
        if name in schema.calculated and name not in schema.inputs and count < FEWEST_HEALTHY:
            raise InputError(f"{name!r} can be calculated in only {count} healthy rows. Check its formula.")
    after = [((rows.run < run) | ((rows.run == run) & (rows.time <= time))).sum() for run, time in services]
    return History(
        schema=replace(schema, quiet=quiet_rows(schema.channels, healthy)),
        condition=condition,
        channels=channels,
        values=rows.values,
        time=rows.time,
        run=rows.run,
        runs=runs,
        label=rows.label,
        labels=labels,
        fresh=fresh,
        notes=tuple(notes),
        services=np.unique(after),
        resting=(sample.lowest <= 0) & (np.fmin.reduce(rows.values) > 0) & bool(condition),
    )


def rows_in(time: timedelta, schema: Schema) -> float | None:
    """None where rows carry no time."""
    seconds = 1.0 if schema.clock.kind == "dated" else schema.clock.seconds
    return seconds and time.total_seconds() / (seconds * schema.period)


def valid_range(channels: tuple[ChannelSettings, ...]) -> Array:
    """(2, channels) the lowest and highest possible reading. An ignored channel has none."""
    return np.array([(np.inf, -np.inf) if one.ignore else one.valid for one in channels]).T.copy()


def _given_condition(schema: Schema, settings: FitSettings) -> RunCondition | None:
    if not settings.run_when or settings.run_when.strip().lower() == ALWAYS:
        return None
    return RunCondition(parse(settings.run_when, schema, "The run condition", test=True), 0)


def _inputs(
    schema: Schema, channels: tuple[ChannelSettings, ...], condition: RunCondition | None, settings: FitSettings
) -> tuple[str, ...]:
    inputs = {find_channel(name, schema, "The setting inputs") for name in settings.inputs}
    inputs |= {j for j, one in enumerate(channels) if one.ignore} | set(condition.inputs if condition else ())
    measured = len(schema.measured.channels)
    if inputs >= set(range(measured)):
        raise InputError("Every channel is an input, so there is nothing to watch. Name fewer inputs.")
    if settings.watch == "sensors" and not inputs >= set(range(measured, len(schema.channels))):
        raise InputError("A calculated channel tells of the process, which watch = 'sensors' leaves out. Watch both.")
    return tuple(schema.channels[j] for j in sorted(inputs))


def _sampled(
    chunks: Iterable[Run],
    schema: Schema,
    channels: tuple[ChannelSettings, ...],
    condition: RunCondition | None,
    settings: FitSettings,
) -> tuple[Reservoir, Schema, list[str]]:
    """The rows that can be learned, the schema with every state that was read, and the reader's notes."""
    sample, notes, states = Reservoir(len(schema.channels)), dict[str, None](), dict[str, tuple[str, ...]]()
    (low, high), watched = valid_range(channels), ~np.isin(schema.channels, schema.inputs)
    for chunk in chunks:
        if chunk.channels != schema.measured.channels:
            other = sample.runs[0]
            raise InputError(f"{chunk.name} has other channels than {other}. Fit on files with the same channels.")
        if sample.runs[-1:] != [chunk.name]:
            waited = np.array([LONG_AGO])
        notes |= dict.fromkeys(chunk.notes)
        states |= chunk.states
        values = schema.completed(chunk.values)
        running, unknown = np.full(len(chunk), LONG_AGO), np.zeros(len(chunk), bool)
        if condition and len(chunk):
            running, unknown = condition.running(values, waited)
        possible = ~overflowed(values) & (low <= values) & (values <= high)
        values = np.where(possible & ~_left_out(chunk, schema, settings.omit), values, np.nan)
        sample.add(chunk, values, running, (running > 0) & ~unknown & ~np.isnan(values[:, watched]).all(axis=1))
    return sample, replace(schema, states=states), list(notes)


def _left_out(chunk: Run, schema: Schema, stretches: tuple[OmitSettings, ...]) -> Array:
    """(rows, channels) bool. A calculated channel goes with its ingredients."""
    out = np.zeros((len(chunk), len(schema.channels)), bool)
    for one in stretches:
        start, end = (read_time(time, chunk.clock) for time in (one.start, one.end))
        if start is None or end is None or end < start:
            raise InputError(f"omit from {one.start} to {one.end} is no stretch of the data's time. Check both.")
        named = {find_channel(name, schema, "The setting omit") for name in one.channels}
        columns = [not named or not named.isdisjoint([j, *schema.ingredients(j)]) for j in range(out.shape[1])]
        if one.run in (None, chunk.name):
            out |= np.outer((start <= chunk.time) & (chunk.time <= end), columns)
    return out


def _with_stops(rows: Rows, schema: Schema) -> tuple[RunCondition | None, Rows]:
    """The run condition that the healthy rows show, and the rows that meet it. It may hide no taught fault."""
    usable = [j for j, name in enumerate(schema.measured.channels) if name not in schema.states]
    if not (
        formula := find_stops(
            rows.values[rows.label == 0], schema.channels, usable, rows_in(timedelta(hours=1), schema) or np.inf
        )
    ):
        return None, rows
    condition = RunCondition(formula, 0)
    runs = np.split(rows.values, np.flatnonzero(np.diff(rows.run)) + 1)
    running, unknown = map(
        np.concatenate, zip(*(condition.running(one, np.array([LONG_AGO])) for one in runs), strict=True)
    )
    kept = rows_of(rows._replace(running=running), (running > 0) & ~unknown)
    settled = kept.running > warm_up(kept.values[kept.label == 0], kept.running[kept.label == 0])
    return (condition, kept) if _suffice(kept.label[settled], rows.label.max() + 1) else (None, rows)


def _settle(rows: Rows, settings: FitSettings) -> int:
    if settings.settle is not None:
        return settings.settle
    seen = warm_up(rows.values[rows.label == 0], rows.running[rows.label == 0])
    usual = len(rows.running) // max(int((rows.running == 1).sum()), 1)
    return max(seen, min(SETTLE, usual // SETTLE)) if settings.run_when else seen  # short runs wait less


def _suffice(label: Array, labels: int) -> bool:
    counts = np.bincount(label, minlength=labels)
    return bool(counts[0] >= FEWEST_HEALTHY and counts.all())


def _too_few(seen: Counter[str], runs: list[str], condition: RunCondition | None) -> str:
    where = runs[0] if len(runs) == 1 else f"{runs[0]} and the other runs"
    faults = shorten(", ".join(map(repr, sorted(set(seen) - {HEALTHY}))), LONGEST_LIST)
    if faults and not seen[HEALTHY]:
        cure = 'Name the healthy one with --healthy, or give --healthy "" if only the faults are marked.'
        return f"No healthy rows in {where}: the labels are {faults}. {cure}"
    rows = "healthy rows" + (" that meet the run condition" if condition else "")
    return f"Too few {rows} in {where}: {seen[HEALTHY]}, and a fit needs {FEWEST_HEALTHY}. Give a longer history."
