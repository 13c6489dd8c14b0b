"""Chart: signals to each channel's evidence, in limits. Each kind of chart is one file, imported here."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from offnormal.core.run import Array
from offnormal.method.charts import (  # noqa: F401
    change,
    flat_line,
    innovation,
    level,
    movement,
    open_circuit,
    recurrence,
    response,
    straight_line,
    swing,
)
from offnormal.method.charts.chart import CHARTS, Chart, Setting
from offnormal.method.kernel import kernel
from offnormal.method.predict.signals import Signals


class Charted(NamedTuple):
    """The largest among the charts, as (rows, channels)."""

    strongest: Array
    own: Array  # of those that see the reading alone, and so cannot be misled by another channel
    conclusive: Array  # of those that only a failed sensor sets off


def default_charts(setting: Setting) -> list[Chart]:
    """The quickest first. Of two that are as quick, that of a level leads, so that no other learns a large fault."""
    charts = [one for kind in CHARTS for one in kind.defaults(setting)]
    return sorted(charts, key=lambda one: (one.span, not one.signed))


def step(charts: Sequence[Chart], memories: Sequence[Array], signals: Signals, direction: Array) -> Charted:
    """A chart waits while a quicker one has the channel in alarm, so a large fault clears as quickly as it was seen.

    `direction` (channels,) is 1 or -1 where only a rise or a fall matters, and else 0.
    """
    strongest, own, conclusive = np.zeros((3, *signals.raw.shape), np.float32)
    waiting = np.zeros(signals.raw.shape, bool)
    for one, memory in zip(charts, memories, strict=True):
        values = one.step(memory, signals, waiting)
        _gather(values, one.signed, direction, strongest, waiting)
        if one.view == "reading":
            np.fmax(own, values, out=own)
        if one.conclusive:
            np.fmax(conclusive, values, out=conclusive)
    return Charted(strongest, own, conclusive)


def forget(charts: Sequence[Chart], memories: Sequence[Array], channels: Array) -> None:
    """Clear the evidence against these channels that another one may have caused."""
    for one, memory in zip(charts, memories, strict=True):
        if one.view != "reading":
            one.forget(memory, channels)


@kernel
def _gather(values: Array, signed: bool, direction: Array, strongest: Array, waiting: Array) -> None:
    """Turn a chart's `values` into sizes, and add them to the strongest so far."""
    for t in range(len(values)):
        for j in range(len(direction)):
            size, way = values[t, j], direction[j]
            if signed:
                size = abs(size) if way == 0 else size * way
            largest = max(strongest[t, j], size)
            values[t, j], strongest[t, j], waiting[t, j] = size, largest, largest > 1
