"""Limits: one rule for every chart, from blocks of the history that the predictor did not see."""

from dataclasses import dataclass, replace

import numpy as np

from offnormal.core.run import Array
from offnormal.method.charts.chart import Chart
from offnormal.method.condition import Condition
from offnormal.method.parts import part
from offnormal.method.predict.signals import Signals

WIDE = 2.0**40  # a limit that nothing reaches, so that a chart shows its signal as it is


@part("limit rule")
@dataclass(frozen=True)
class LimitRule:
    """A limit is a margin over how far the chart went on healthy rows, and at least a floor.

    A healthy plant goes further than its history has shown, the more so where the chart only ever drifted, and where
    the history is short beside the chart's memory and the plant's time constant. The floor allows for relations that
    shift a little over the years, and is at least half of the reading's resolution.
    """

    margin: float = 2.3
    wandering: float = 0.3
    shortness: float = 6.0
    # The floor for each `Chart.measure`. All but `rows` are in standard deviations of the channel.
    level: float = 0.8
    change: float = 0.2
    noise: float = 0.2
    movement: float = 0.04
    excursion: float = 50.0
    rows: float = 30.0
    quantile: float = 0.99
    blocks: int = 8

    def seen(self, sizes: Array) -> Array:
        """How far a healthy chart goes: a high quantile, or the peak that three blocks of time reach."""
        peaks = np.sort([block.max(axis=0, initial=0.0) for block in np.array_split(sizes, self.blocks)], axis=0)
        return np.maximum(np.quantile(sizes, self.quantile, axis=0), peaks[-3])

    def applied(self, chart: Chart, healthy: Signals, condition: Condition, time_constant: float) -> Chart:
        """The chart with a limit for each mode and channel."""
        values, limits = trace(chart, healthy, len(condition.unit)), []
        counts = chart.measure == "rows"  # a count of rows is about the sensor, which is the same in every mode
        for mode, unit in enumerate(condition.unit):
            own = healthy.mode == (0 if counts else mode)
            rows, readings = _without_gaps(values[own], ~np.isnan(healthy.raw[own]))
            reach = self.margin * self.seen(sizes_of(chart, rows)) * (1 + self.wandering * wander(rows))
            floor = np.hypot(getattr(self, chart.measure), 0 if counts else condition.scaling.resolution / unit / 2)
            limits.append(np.hypot(reach, floor) * (1 + self.shortness * (chart.memory + time_constant) / readings))
        return replace(chart, limit=np.array(limits, float))


def _without_gaps(values: Array, read: Array) -> tuple[Array, Array]:
    """Each column's rows that have a reading, stretched to its full length; and their number.

    A chart stands still without readings, and that says nothing of how far it goes.
    """
    values, readings = values.copy(), read.sum(axis=0)
    for j in np.flatnonzero((readings > 0) & (readings < len(read))):
        values[:, j] = values[read[:, j], j][np.arange(len(read)) * readings[j] // len(read)]
    return values, readings.clip(1)


def trace(chart: Chart, signals: Signals, modes: int) -> Array:
    """(rows, channels) a chart's averaged signal, with no limit in its way."""
    channels = signals.raw.shape[1]
    unlimited = replace(chart, limit=np.full((modes, channels), WIDE))
    return unlimited.step(unlimited.start(channels), signals, np.zeros(signals.raw.shape, bool)) * np.float32(WIDE)


def sizes_of(chart: Chart, values: Array) -> Array:
    return np.abs(values) if chart.signed else values.clip(0)


def wander(values: Array) -> Array:
    """Each column's variance between the quarters of its rows, over that within them. A steady climb has 15."""
    quarters = np.array_split(values, 4)
    between = np.var([quarter.mean(axis=0, dtype=float) for quarter in quarters], axis=0)
    within = np.mean([quarter.var(axis=0, dtype=float) for quarter in quarters], axis=0)
    return between / np.maximum(within, np.maximum(between / 30, np.finfo(float).tiny))
