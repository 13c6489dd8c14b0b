"""Readings with estimates in place of those that failed or are missing.

An alarm comes after its onset, so rows are held back until no later verdict can reach them.
"""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import polars as pl

from offnormal.core.run import Array, Run, Schema, spans
from offnormal.core.verdict import State, Verdicts
from offnormal.report.tables import Repaired

REACH = 10_000  # rows: the farthest that a repair goes back from an alarm
SETTLING = 500  # further rows, in which an event's onset may still be revised
INTERMITTENT = ("spikes", "dropouts")  # kinds of failure
MEMORY = 1000  # sound rows, over which a channel's recent errors are averaged


class RepairRows(NamedTuple):
    """What a repair needs of each row. All but the first two are (rows, channels)."""

    file: Array  # its run's place among the names
    time: Array
    values: Array
    expected: Array
    spread: Array
    repairable: Array
    stands: Array  # bool: in an alarm, it would be kept: it agrees with the others, or the process could explain it
    spared: Array  # bool: see `between_bursts`
    sound: Array  # bool: nothing speaks against it or its estimate

    def take(self, rows: slice) -> "RepairRows":
        return RepairRows(*(column[rows] for column in self))


class Repairer:
    """Takes each stream's chunks in order, and gives them back repaired, in multiples of `block` rows."""

    def __init__(self, schema: Schema, block: int = 1) -> None:
        self._schema, self._block = schema, block
        self._run: Run | None = None
        self._held: list[RepairRows] = []
        self._count = 0
        self._names: dict[str, int] = {}
        self._recent = np.zeros((2, len(schema.channels)))  # running means of squared errors, and of their weight
        self._onsets: dict[float, float] = {}  # of each event, by the time at which it was raised

    def add(self, chunk: Run, verdicts: Verdicts) -> Iterator[Repaired]:
        if self._run is not None and self._run.whole != chunk.whole:
            yield from self.close()
        self._run, self._count = chunk, self._count + len(chunk)
        self._onsets.update((event.raised, event.onset) for event in verdicts.events)
        calm = np.isin(verdicts.state, (State.NORMAL, State.WARMING_UP, State.SENSOR_FAULT))[:, None]
        stands = verdicts.failed | (verdicts.evidence <= 1)
        estimates = verdicts.expected, verdicts.spread, verdicts.repairable
        file = np.full(len(chunk), self._names.setdefault(chunk.name, len(self._names)))
        spared, sound = between_bursts(chunk.values, vars(verdicts)), calm & ~verdicts.failed
        self._held.append(RepairRows(file, chunk.time, chunk.values, *estimates, stands, spared, sound))
        if (ready := self._count - REACH - SETTLING) >= max(REACH, self._block):
            yield self._release(chunk, ready - ready % self._block)

    def close(self) -> Iterator[Repaired]:
        """The rest of the stream."""
        if self._run is not None:
            yield self._release(self._run, self._count)
        self._run, self._held, self._names, self._onsets = None, [], {}, {}
        self._recent[:] = 0

    def _release(self, run: Run, count: int) -> Repaired:
        held = RepairRows(*map(np.concatenate, zip(*self._held, strict=True)))
        self._held, self._count = [held.take(slice(count, None))], self._count - count
        rows, wrong = held.take(slice(count)), _from_onsets(held, self._onsets)[:count]
        estimated = replaced(self._schema, rows.values, rows.expected, wrong & ~rows.spared)
        values = self._schema.completed(np.where(estimated, rows.expected, rows.values))
        mended = replace(run, time=rows.time, values=values, labels=None)
        # Until its alarm, a failed sensor was still predicting the others.
        misled = (wrong & ~rows.repairable).any(axis=1, keepdims=True)
        usable = rows.sound & ~wrong & ~misled & np.isfinite(rows.values)
        residual = np.where(usable, rows.values - rows.expected, np.nan)
        names = pl.Series(list(self._names)).gather(rows.file)
        return Repaired(names, mended, estimated, np.fmax(rows.spread, self._errors(residual)), residual)

    def _errors(self, residual: Array) -> Array:
        """The root mean square of each channel's recent errors. A plant moves on from its history, and they show it."""
        counted = np.where(np.isfinite(residual), 1.0, np.nan)
        terms = np.vstack([self._recent.ravel(), np.hstack([residual**2, counted])])
        running = pl.all().ewm_mean(alpha=1 / MEMORY, adjust=False, ignore_nulls=True).forward_fill()
        means = pl.DataFrame(terms, orient="row", nan_to_null=True).select(running).to_numpy()
        self._recent[:] = means[-1].reshape(2, -1)
        squares, weights = np.hsplit(means[1:], 2)
        errors: Array = np.sqrt(squares / np.maximum(weights, 1e-12))
        return errors


def replaced(schema: Schema, values: Array, expected: Array, wrong: Array) -> Array:
    """The readings that give way to their estimates: those of sensors, where they are `wrong` or missing."""
    sensors = ~np.isin(schema.channels, [*schema.inputs, *schema.calculated])
    return (wrong | np.isnan(values)) & np.isfinite(expected) & sensors


def between_bursts(values: Array, columns: Mapping[str, Array]) -> Array:
    """The readings of a sensor that only spikes or drops out, where they agree with its estimate. They are better."""
    lone = np.isin(columns["fault"], INTERMITTENT) & (columns["failed"].sum(axis=1) == 1)
    return np.asarray(lone[:, None] & (np.abs(values - columns["expected"]) < 2 * columns["spread"]))


def _from_onsets(rows: RepairRows, onsets: dict[float, float]) -> Array:
    """The repairable readings, and those that lead up to them from their event's onset."""
    wrong, raised = rows.repairable.copy(), sorted(onsets)
    for j in np.flatnonzero(wrong.any(axis=0) & bool(onsets)):
        free = 0  # the first row after its last failure
        for start, stop in spans(rows.repairable[:, j]):
            alarm = raised[max(int(np.searchsorted(raised, rows.time[start], "right")) - 1, 0)]
            back = slice(max(int(np.searchsorted(rows.time, onsets[alarm])), start - REACH, free), start)
            stuck = rows.values[back, j] == rows.values[start, j]
            kept = np.flatnonzero((rows.time[back] >= alarm) & rows.stands[back, j] & ~stuck)
            wrong[back.start + kept.max(initial=-1) + 1 : start, j], free = True, stop
    return wrong
