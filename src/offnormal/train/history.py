"""The rows that a fit learns from: those of a running unit, thinned to a bounded number."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, replace
from itertools import chain, pairwise

import numpy as np

from offnormal.core.errors import InputError
from offnormal.core.run import HEALTHY, LEFT_OUT, Array, Run, Schema, after_gap, overflowed, spans
from offnormal.core.summary import Period
from offnormal.method.condition import RunCondition, find_channel
from offnormal.reader import format_time, quiet_rows
from offnormal.train.settings import FitSettings

HEALTHY_CELLS, FAULT_CELLS = 6_000_000, 500_000  # rows times channels kept of a label, at most
HEALTHY_BLOCK, FAULT_BLOCK = 4096, 256  # rows: thinning keeps whole blocks, so that dynamics survive
FEWEST_HEALTHY = 50
MOST_CLASSES = 100


@dataclass(frozen=True)
class History:
    """Rows of all runs, one after another."""

    schema: Schema
    condition: RunCondition | None
    values: Array  # (rows, channels); overflows are NaN
    time: Array
    run: Array  # (rows,) an index into `runs`
    runs: tuple[str, ...]
    label: Array  # (rows,) an index into `labels`
    labels: tuple[str, ...]  # HEALTHY first
    fresh: Array  # (rows,) the row before is not its past
    notes: tuple[str, ...]

    def stretches(self, rows: Array) -> list[tuple[int, int]]:
        """The start and stop of each unbroken stretch of the chosen rows."""
        return [
            piece
            for start, stop in spans(rows)
            for cuts in [[start, *(start + 1 + np.flatnonzero(self.fresh[start + 1 : stop])).tolist(), stop]]
            for piece in pairwise(cuts)
        ]

    def periods(self, rows: Array) -> tuple[Period, ...]:
        """Those stretches as a user would name them."""
        return tuple(
            Period(self.runs[self.run[start]], *format_time(self.time[[start, stop - 1]], self.schema.clock))
            for start, stop in self.stretches(rows)
        )


def gather(chunks: Iterable[Run], settings: FitSettings) -> History:
    """Read a stream of runs that share their channels. A label with too many rows keeps evenly spaced blocks."""
    stream = iter(chunks)
    first = next(stream, None)
    if first is None:
        raise InputError("There are no rows to learn from. Check the files, --from and --until.")
    schema = Schema(first.channels, first.period, first.clock, dict(first.units), dict(first.states))
    condition = RunCondition.parse(settings.run_when, schema, settings.settle) if settings.run_when else None
    inputs = {find_channel(name, schema, "The setting inputs") for name in settings.inputs}
    inputs |= {condition.channel} if condition else set()
    sample = _Sample(len(schema.channels))
    runs, notes, states = list[str](), dict[str, None](), dict[str, tuple[str, ...]]()
    for chunk in chain([first], stream):
        if chunk.channels != schema.channels:
            raise InputError(f"{chunk.name} has other channels than {first.name}. Fit on files with the same channels.")
        if runs[-1:] != [chunk.name]:
            runs.append(chunk.name)
            waited = np.array([2**40])
        notes |= dict.fromkeys(chunk.notes)
        states |= chunk.states
        values = np.where(overflowed(chunk.values), np.nan, chunk.values)
        marks = np.full(len(chunk), HEALTHY, object) if chunk.labels is None else chunk.labels.copy()
        marks[np.isnan(np.delete(values, list(inputs), axis=1)).all(axis=1)] = LEFT_OUT
        if condition and len(chunk):
            marks[np.logical_or(*condition.apply(values, waited)) | np.isnan(values[:, condition.channel])] = LEFT_OUT
        sample.add(len(runs) - 1, chunk.time, values, marks)
    if len(inputs) == len(schema.channels):
        raise InputError("Every channel is an input, so there is nothing to watch. Name fewer inputs.")
    if sample.seen[HEALTHY] < FEWEST_HEALTHY:
        raise InputError(_too_few(sample.seen, runs, condition))

    labels = (HEALTHY, *sorted(set(sample.seen) - {HEALTHY}))
    run, time, values, label = sample.rows(labels)
    fresh = (np.diff(run, prepend=-1) != 0) | after_gap(time, schema.period)
    for name, stride in sample.strides.items():
        if stride > 1:
            kept = np.count_nonzero(label == labels.index(name))
            notes[f"Learned from {kept:,} of the {sample.seen[name]:,} rows of {name!r}, in evenly spaced blocks."] = (
                None
            )
    named, quiet = tuple(schema.channels[j] for j in sorted(inputs)), quiet_rows(schema.channels, values[label == 0])
    schema = replace(schema, states=states, inputs=named, quiet=quiet)
    return History(schema, condition, values, time, run, tuple(runs), label, labels, fresh, tuple(notes))


class _Sample:
    """Every `stride`th block of each label. A stride doubles whenever its label outgrows its room."""

    def __init__(self, channels: int) -> None:
        self.channels = channels
        self.seen: Counter[str] = Counter()
        self.strides: dict[str, int] = {}
        self.pieces: dict[str, list[tuple[int, int, Array, Array]]] = {}  # block, run, time, values

    def add(self, run: int, time: Array, values: Array, labels: Array) -> None:
        names = set(labels.tolist()) - {LEFT_OUT}
        if len(names | set(self.seen)) > MOST_CLASSES:
            raise InputError(f"The labels name more than {MOST_CLASSES} faults. Check that the right column is meant.")
        for name in sorted(names):
            cells, size = (HEALTHY_CELLS, HEALTHY_BLOCK) if name == HEALTHY else (FAULT_CELLS, FAULT_BLOCK)
            room = int(np.clip(cells // self.channels // size, 8, 48))
            rows = np.flatnonzero(labels == name)
            blocks = (self.seen[name] + np.arange(len(rows))) // size
            self.seen[name] += len(rows)
            stride = self.strides.get(name, 1)
            while blocks[-1] // stride >= room:
                stride *= 2
            self.strides[name] = stride
            self.pieces[name] = [piece for piece in self.pieces.get(name, []) if piece[0] % stride == 0]
            for block in np.unique(blocks[blocks % stride == 0]).tolist():
                self.pieces[name].append((block, run, time[rows[blocks == block]], values[rows[blocks == block]]))

    def rows(self, labels: tuple[str, ...]) -> tuple[Array, Array, Array, Array]:
        parts = [
            (np.full(len(time), run), time, values, np.full(len(time), label))
            for label, name in enumerate(labels)
            for _, run, time, values in self.pieces[name]
        ]
        run, time, values, label = (np.concatenate(column) for column in zip(*parts, strict=True))
        order = np.lexsort((time, run))
        return run[order], time[order], values[order], label[order]


def _too_few(seen: Counter[str], runs: list[str], condition: RunCondition | None) -> str:
    where = runs[0] if len(runs) == 1 else f"{runs[0]} and the other runs"
    faults = ", ".join(map(repr, sorted(set(seen) - {HEALTHY})[:8]))
    if faults and not seen[HEALTHY]:
        cure = 'Name the healthy one with --healthy, or give --healthy "" if only the faults are marked.'
        return f"No healthy rows in {where}: the labels are {faults}. {cure}"
    rows = "healthy rows" + (" that meet the run condition" if condition else "")
    return f"Too few {rows} in {where}: {seen[HEALTHY]}, and a fit needs {FEWEST_HEALTHY}. Give a longer history."
