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


class Evidence(NamedTuple):
    """The largest among the charts, as (rows, channels)."""

    strongest: Array
    own: Array  # of those that see the reading alone, and so cannot be misled by another channel
    conclusive: Array  # of those that only a failed sensor sets off


def default_charts(setting: Setting) -> list[Chart]:
    """The quickest first."""
    return sorted((one for kind in CHARTS for one in kind.defaults(setting)), key=lambda one: one.span)


def step(charts: Sequence[Chart], memories: Sequence[Array], signals: Signals, direction: Array) -> Evidence:
    """A chart waits while a quicker one has the channel in alarm, so a large fault clears as quickly as it was seen.

    `direction` (channels,) is 1 or -1 where only a rise or a fall matters, and else 0.
    """
    evidence, waiting = Evidence(*np.zeros((3, *signals.raw.shape), np.float32)), np.zeros(signals.raw.shape, bool)
    for one, memory in zip(charts, memories, strict=True):
        values = one.step(memory, signals, waiting)
        _gather(values, one.signed, one.view == "reading", one.conclusive, direction, *evidence, waiting)
    return evidence


def forget(charts: Sequence[Chart], memories: Sequence[Array], channels: Array) -> None:
    """Clear the evidence against these channels that another one may have caused."""
    for one, memory in zip(charts, memories, strict=True):
        if one.view != "reading":
            one.forget(memory, channels)


@kernel
def _gather(
    values: Array,
    signed: bool,
    is_own: bool,
    is_conclusive: bool,
    direction: Array,
    strongest: Array,
    own: Array,
    conclusive: Array,
    waiting: Array,
) -> None:
    for t in range(len(values)):
        for j in range(len(direction)):
            size = values[t, j]
            if signed:
                values[t, j] = size = abs(size) if direction[j] == 0 else size * direction[j]
            strongest[t, j] = max(strongest[t, j], size)
            waiting[t, j] = strongest[t, j] > 1
        if is_own:
            for j in range(len(direction)):
                own[t, j] = max(own[t, j], values[t, j])
        if is_conclusive:
            for j in range(len(direction)):
                conclusive[t, j] = max(conclusive[t, j], values[t, j])
