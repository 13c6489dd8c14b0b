"""Recorded samples, and what a model knows of their channels."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any, Literal, TypeAlias

import numpy as np
from numpy.typing import NDArray

from offnormal.core.formula import Formula

Array: TypeAlias = NDArray[Any]

HEALTHY = "normal"  # the label of a healthy row, however the file spelled it
LEFT_OUT = ""  # the label of a row that is neither learned nor scored
SERVICED = "serviced"  # the label of a row that is no fault, and not learned: what follows it is the new normal
UNKNOWN_STATE = "unknown state"  # a word that a text channel's history never had; its code follows the last word's
GAP = 5.0  # a step of more than this many periods ends every window
OVERFLOWS = (2.0**31 - 1, 2.0**32 - 1)  # what a 32-bit register reads when it overflows


@dataclass(frozen=True)
class Clock:
    """What the numbers in `Run.time` mean.

    `dated`: seconds since 1970, in UTC where `zone` is set and on the wall clock where it is not.
    `numeric`: the file's own numbers. `rows`: the row number from 0.
    """

    kind: Literal["dated", "numeric", "rows"] = "rows"
    zone: str | None = None  # for display: an IANA name, or an offset such as +02:00
    seconds: float | None = None  # in one unit of a numeric clock, where its name or `time_unit` says
    date_order: str | None = None  # dmy or mdy, as the file wrote its dates: it settles a later, ambiguous file


@dataclass(frozen=True)
class Run:
    """One recording, such as a file or a sheet, in rising time order. The chunks of a long run share its name.

    Attributes:
        name: That of the file or the sheet.
        channels: The names of the channels.
        time: A number for each row: seconds since 1970, the file's own numeric time, or the row's number.
        values: The readings, of shape (rows, channels). NaN is missing data.
        period: The usual step of `time`.
        labels: None, or for each row `normal`, a fault's name, or an empty text for a row that is left out.
        units: The unit of each channel that has one.
        notes: What was assumed in reading it, as sentences.
    """

    name: str
    channels: tuple[str, ...]
    time: Array  # (rows,) float64
    values: Array  # (rows, channels) float64; NaN is missing data
    clock: Clock = Clock()
    period: float = 1.0  # the usual step of `time`
    labels: Array | None = None  # (rows,) str objects: HEALTHY, LEFT_OUT or a fault's name
    units: Mapping[str, str] = field(default_factory=dict)
    states: Mapping[str, tuple[str, ...]] = field(default_factory=dict)  # text channels: value i stands for word i
    notes: tuple[str, ...] = ()  # what was assumed in reading it
    stream: str = ""  # the name that it shares with the runs that it follows or precedes; see `whole`

    @property
    def whole(self) -> str:
        """The name of all that one monitor judges with it."""
        return self.stream or self.name

    def __len__(self) -> int:
        return len(self.time)

    def __getitem__(self, rows: slice | Array) -> "Run":
        labels = None if self.labels is None else self.labels[rows]
        return replace(self, time=self.time[rows], values=self.values[rows], labels=labels)


@dataclass(frozen=True)
class Schema:
    """The channels of a model, in the order of every array that it takes or gives."""

    channels: tuple[str, ...]
    period: float = 1.0
    clock: Clock = Clock()
    units: dict[str, str] = field(default_factory=dict)
    states: dict[str, tuple[str, ...]] = field(default_factory=dict)
    inputs: tuple[str, ...] = ()  # they help to predict the others, and are never blamed or repaired
    quiet: dict[str, float] = field(default_factory=dict)  # healthy rows for each change of a channel's reading
    calculated: dict[str, Formula] = field(default_factory=dict)  # they are the last of `channels`

    @property
    def measured(self) -> "Schema":
        """Without the calculated channels: what files and samples hold."""
        if not self.calculated:
            return self
        return replace(self, channels=self.channels[: -len(self.calculated)], calculated={})

    def completed(self, values: Array) -> Array:
        """Rows that begin with the measured channels, with the calculated ones worked out."""
        if not self.calculated:
            return values
        first, whole = len(self.channels) - len(self.calculated), np.empty((len(values), len(self.channels)))
        whole[:, :first] = np.where(overflowed(values[:, :first]), np.nan, values[:, :first])
        for j, formula in enumerate(self.calculated.values(), first):
            whole[:, j] = formula.of(whole)
        whole[:, :first], whole[:, first:][overflowed(whole[:, first:])] = values[:, :first], np.nan
        return whole

    def ingredients(self, place: int) -> list[int]:
        """The places of the measured channels that a channel is calculated from; for one of those, its own."""
        found = {place}
        for j, formula in reversed(
            list(enumerate(self.calculated.values(), len(self.channels) - len(self.calculated)))
        ):
            found = found - {j} | set(formula.channels) if j in found else found
        return sorted(found)


def after_gap(time: Array, period: float, previous: float = -np.inf) -> Array:
    """Which rows start afresh: no window reaches back past them. `previous` is the time of the row before."""
    return time - np.concatenate([[previous], time[:-1]]) > GAP * period  # quicker than np.diff for one row


def overflowed(values: Array) -> Array:
    """Which readings are a register's overflow: a failed sensor, never a value to learn."""
    return (values == OVERFLOWS[0]) | (values == OVERFLOWS[1]) | (np.abs(values) > 1e30)


def spans(mask: Array) -> list[tuple[int, int]]:
    """The start and stop of each unbroken stretch of true rows."""
    edges = np.flatnonzero(np.diff(mask.astype(np.int8), prepend=0, append=0))
    return list(zip(edges[::2].tolist(), edges[1::2].tolist(), strict=True))
