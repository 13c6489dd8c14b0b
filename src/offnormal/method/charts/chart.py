"""What a control chart is: a signal for each channel, and a time scale over which it is averaged."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import ClassVar, Literal, NamedTuple, Self, TypeVar

import numpy as np

from offnormal.core.run import Array
from offnormal.method.kernel import clip, kernel, subroutine
from offnormal.method.parts import part
from offnormal.method.predict.signals import Signals, View, ViewName

Measure = Literal["level", "change", "noise", "movement", "excursion", "rows"]


class Setting(NamedTuple):
    """What is known of a plant when its charts are chosen."""

    time_constant: float  # rows: its own time scale
    phases: int  # of its cycle; 1 without one
    hysteresis: float  # the share of its limit under which an alarm clears
    array: bool  # only its sensors are watched, and the process is meant to change


@dataclass(frozen=True, kw_only=True)
class Chart:
    """It gives each channel's *evidence*: 0 is usual, and a size of 1 is the limit, which `limits` sets.

    To add one, subclass this in a file of its own, decorate it with `@chart("its kind")`, and import the file.
    """

    kind: ClassVar[str]
    signed: ClassVar[bool] = False  # a signal that is not signed is a size, and alarms only upwards

    view: ViewName
    span: float  # rows: its time scale
    limit: Array = field(default_factory=lambda: np.empty((0, 0)))  # (modes, channels); infinite where it is off
    measure: Measure = "change"  # what its signal is, which decides the floor of its limit
    conclusive: bool = False  # only the sensor itself can have done what it sees
    reach: float = 3.0  # limits that one row counts for at most
    wind_up: float = 1.25  # limits that it remembers at most, so that an alarm ends soon after its cause

    @classmethod
    def defaults(cls, setting: Setting) -> Sequence[Self]:
        """The charts of this kind that a new model gets."""
        raise NotImplementedError

    @property
    def name(self) -> str:
        return f"{self.kind} of the {self.view}"

    @property
    def memory(self) -> float:
        """The rows that it looks back on."""
        return self.span

    def learn(self, healthy: Signals, modes: int) -> Self:
        """With whatever it must know of the held-out history, other than its limit."""
        return self

    def start(self, channels: int) -> Array:
        """Its memory of an asset, whose first line is the evidence."""
        return np.zeros((1, channels))

    def step(self, memory: Array, signals: Signals, waiting: Array) -> Array:
        """(rows, channels) float32 evidence. Where a quicker chart already alarms, this one is `waiting`."""
        raise NotImplementedError

    def forget(self, memory: Array, channels: Array) -> None:
        """Clear the evidence against these channels, which a suspect may have caused."""
        memory[0, channels] = 0.0

    def seen(self, signals: Signals) -> View:
        view: View = getattr(signals, self.view)
        return view

    def averaged(self, memory: Array, signal: Array, mode: Array, waiting: Array) -> Array:
        """An exponentially weighted moving average (EWMA) of a signal, in limits (Roberts, 1959). NaN is skipped."""
        return _averaged(self.limit, self.span, self.reach, self.wind_up, memory[0], signal, mode, waiting)


CHARTS: list[type[Chart]] = []
Kind = TypeVar("Kind", bound=type[Chart])


def chart(kind: str, version: int = 1) -> Callable[[Kind], Kind]:
    """Give every new model the class's `defaults`, and let a model file hold them."""

    def register(cls: Kind) -> Kind:
        cls.kind = kind
        CHARTS.append(part(f"{kind} chart", version)(cls))
        return cls

    return register


def by_mode(statistic: Callable[[Array], Array], values: Array, mode: Array, modes: int) -> Array:
    """(modes, ...) a statistic of the rows of each mode."""
    return np.array([statistic(values[mode == k]) for k in range(modes)], float)


def mean_of(rows: Array) -> Array:
    """Of each column's readings; 0 where it has none."""
    return np.nansum(rows, axis=0, dtype=float) / np.maximum((~np.isnan(rows)).sum(axis=0), 1)


@subroutine
def follow(evidence: float, signal: float, span: float, reach: float, wind_up: float) -> float:
    """One step of the EWMA. Both are in limits."""
    return clip(evidence + (clip(signal, -reach, reach) - evidence) * (1 / span), -wind_up, wind_up)


@kernel
def _averaged(
    limit: Array, span: float, reach: float, wind_up: float, evidence: Array, signal: Array, mode: Array, waiting: Array
) -> Array:
    out = np.empty(signal.shape, np.float32)
    for t in range(len(signal)):
        limits = limit[mode[t]]
        for j in range(len(evidence)):
            moved = follow(evidence[j], signal[t, j] / limits[j], span, reach, wind_up)
            out[t, j] = evidence[j] = evidence[j] if waiting[t, j] | np.isnan(signal[t, j]) else moved
    return out
