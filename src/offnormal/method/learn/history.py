"""The rows that a fit learns from: those of a running unit, with the readings that can be true."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, replace
from itertools import chain, pairwise

import numpy as np

from offnormal.core.errors import InputError
from offnormal.core.run import HEALTHY, SERVICED, Array, Run, Schema, after_gap, overflowed, spans
from offnormal.core.summary import Period
from offnormal.method.condition.running import LONG_AGO, RunCondition
from offnormal.method.formulas import find_channel, parse, with_calculated
from offnormal.method.learn.sample import Sample
from offnormal.method.settings import ChannelSettings, FitSettings
from offnormal.reader import format_time, quiet_rows

FEWEST_HEALTHY = 50
SETTLE = 10  # rows after a start, by default; but no more than a tenth of the time for which the unit usually runs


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

    def starts(self, rows: Array) -> Array:
        """`fresh`, for the rows of this mask alone."""
        return (self.fresh | np.diff(rows, prepend=False))[rows]

    def stretches(self, rows: Array) -> list[tuple[int, int]]:
        """The start and stop of each unbroken stretch of the chosen rows."""
        return [
            piece
            for start, stop in spans(rows)
            for cuts in [[start, *(start + 1 + np.flatnonzero(self.fresh[start + 1 : stop])).tolist(), stop]]
            for piece in pairwise(cuts)
        ]

    def spans(self) -> dict[str, tuple[float, float]]:
        """The first and last time of each run."""
        times = {name: self.time[self.run == i] for i, name in enumerate(self.runs)}
        return {name: (float(time.min()), float(time.max())) for name, time in times.items() if len(time)}

    def period(self, start: int, stop: int) -> Period:
        """A stretch as a user would name it."""
        return Period(self.runs[self.run[start]], *format_time(self.time[[start, stop - 1]], self.schema.clock))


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
    text = settings.run_when
    condition = RunCondition(parse(text, schema, "The run condition", test=True), 0) if text else None
    inputs = {find_channel(name, schema, "The setting inputs") for name in settings.inputs}
    inputs |= {j for j, one in given.items() if one.ignore} | set(condition.formula.channels if condition else ())
    if inputs >= set(range(len(first.channels))):
        raise InputError("Every channel is an input, so there is nothing to watch. Name fewer inputs.")
    if settings.watch == "sensors" and not inputs >= set(range(len(first.channels), len(schema.channels))):
        raise InputError("A calculated channel tells of the process, which watch = 'sensors' leaves out. Watch both.")
    low, high = valid_range(channels)
    sample = Sample(len(schema.channels))
    runs, notes, states = list[str](), dict[str, None](), dict[str, tuple[str, ...]]()
    services, began = list[tuple[int, float]](), list[float]()
    for chunk in chain([first], stream):
        if chunk.channels != first.channels:
            raise InputError(f"{chunk.name} has other channels than {first.name}. Fit on files with the same channels.")
        if runs[-1:] != [chunk.name]:
            runs.append(chunk.name)
            began.append(chunk.time[0] if len(chunk) else np.inf)
            waited = np.array([LONG_AGO])
        notes |= dict.fromkeys(chunk.notes)
        states |= chunk.states
        values, running, unknown = (
            schema.completed(chunk.values),
            np.full(len(chunk), LONG_AGO),
            np.zeros(len(chunk), bool),
        )
        if condition and len(chunk):
            running, unknown = condition.running(values, waited)
        values = np.where(overflowed(values) | ~((low <= values) & (values <= high)), np.nan, values)
        kept = (running > 0) & ~unknown & ~np.isnan(np.delete(values, list(inputs), axis=1)).all(axis=1)
        if chunk.labels is not None:
            serviced = chunk.labels == SERVICED
            kept &= ~serviced
            services += [(len(runs) - 1, chunk.time[stop - 1]) for _, stop in spans(serviced)]
        labels = None if chunk.labels is None else chunk.labels[kept]
        sample.add(len(runs) - 1, chunk.time[kept], values[kept], running[kept], labels)
    if sample.seen[HEALTHY] < FEWEST_HEALTHY:
        raise InputError(_too_few(sample.seen, runs, condition))

    names = (HEALTHY, *sorted(set(sample.seen) - {HEALTHY}))
    columns = list(sample.rows(names))
    if schema.clock.kind == "dated":  # the newest level is the normal one, whatever the files are called
        order = np.argsort(began, kind="stable")
        rank, runs = np.argsort(order), [runs[at] for at in order]
        columns[0], services = rank[columns[0]], [(rank[at], when) for at, when in services]
        by_run = np.argsort(columns[0], kind="stable")
        columns = [column[by_run] for column in columns]
    run, time, values, running, label = columns
    for name, rows in zip(names, np.bincount(label).tolist(), strict=True):
        if rows < sample.seen[name]:
            notes[
                f"Learned from {rows:,} of the {sample.seen[name]:,} rows of {name!r}: the blocks that differ most."
            ] = None
    if condition:
        usual = len(running) // max(int((running == 1).sum()), 1)
        condition = replace(condition, settle=min(SETTLE, usual // 10) if settings.settle is None else settings.settle)
        run, time, values, running, label = (column[running > condition.settle] for column in columns)
        if (counts := np.bincount(label, minlength=len(names)))[0] < FEWEST_HEALTHY or not counts.all():
            raise InputError(f"Too few rows are left once the unit has run for {condition.settle} rows. Lower settle.")
    fresh = (np.diff(run, prepend=-1) != 0) | after_gap(time, schema.period)
    if condition:
        fresh |= np.diff(running, prepend=0) < 0
    for name, count in zip(schema.channels, (~np.isnan(values[label == 0])).sum(axis=0).tolist(), strict=True):
        if name in schema.calculated and schema.channels.index(name) not in inputs and count < FEWEST_HEALTHY:
            raise InputError(f"{name!r} can be calculated in only {count} healthy rows. Check its formula.")
    named, quiet = tuple(schema.channels[j] for j in sorted(inputs)), quiet_rows(schema.channels, values[label == 0])
    schema = replace(schema, states=states, inputs=named, quiet=quiet)
    after = np.unique([((run < at) | ((run == at) & (time <= when))).sum() for at, when in services])
    return History(
        schema, condition, channels, values, time, run, tuple(runs), label, names, fresh, tuple(notes), after
    )


def valid_range(channels: tuple[ChannelSettings, ...]) -> Array:
    """(2, channels) the lowest and highest possible reading. An ignored channel has none."""
    return np.array([(np.inf, -np.inf) if one.ignore else one.valid for one in channels]).T.copy()


def _too_few(seen: Counter[str], runs: list[str], condition: RunCondition | None) -> str:
    where = runs[0] if len(runs) == 1 else f"{runs[0]} and the other runs"
    faults = ", ".join(map(repr, sorted(set(seen) - {HEALTHY})[:8]))
    if faults and not seen[HEALTHY]:
        cure = 'Name the healthy one with --healthy, or give --healthy "" if only the faults are marked.'
        return f"No healthy rows in {where}: the labels are {faults}. {cure}"
    rows = "healthy rows" + (" that meet the run condition" if condition else "")
    return f"Too few {rows} in {where}: {seen[HEALTHY]}, and a fit needs {FEWEST_HEALTHY}. Give a longer history."
