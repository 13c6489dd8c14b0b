"""Measure: readings and expected values, to each channel's evidence. It is in limits: 0 is usual, and 1 alarms."""

from typing import NamedTuple

import numpy as np

from offnormal.core.run import Array
from offnormal.method.kernel import step
from offnormal.method.measure import excursion, flat_line, gain, leap, level, recurrence, roughness, spikes, swing
from offnormal.method.row import MODE, Row

STATISTICS = (
    level.LEVEL, leap.STEP, roughness.ROUGHNESS, gain.GAIN, recurrence.RECURRENCE,
    swing.SWING, excursion.EXCURSION, spikes.SPIKES, flat_line.FLAT_LINE, level.TREND,
)  # fmt: skip
LEVEL, STEP, ROUGHNESS, GAIN, RECURRENCE, SWING, EXCURSION, SPIKES, FLAT_LINE, TREND = range(len(STATISTICS))
RELATIVE = SWING  # those before it depend on the other channels, and so may be misled by them


class Limits(NamedTuple):
    """How each of STATISTICS is charted."""

    span: Array  # (statistics,) rows of its own memory
    averaged: Array  # (statistics,) rows of its EWMA
    signed: Array  # (statistics,) bool
    wind_up: Array  # (statistics,) limits
    usual: Array  # (modes, statistics, channels) its healthy median
    limit: Array  # (modes, statistics, channels) above that; infinite where it is not judged
    direction: Array  # (channels,) 1 or -1 where only a rise or a fall matters, else 0
    rails: Array  # (2, channels) ends of the range at which it has rested, as a valve does; else NaN
    reach: float = 3.0  # limits that one row counts for at most, so that one spike raises no alarm

    def start(self, phases: int) -> "Charts":
        shape = self.limit.shape[1:]
        memory = np.zeros((shape[0], 4 + phases, shape[1]))
        return Charts(memory, np.zeros(shape), np.zeros(shape[1]), np.zeros((3, shape[1])))


class Charts(NamedTuple):
    """What the statistics remember of an asset."""

    memory: Array  # (statistics, 4 + phases, channels)
    value: Array  # (statistics, channels) in limits
    evidence: Array  # (channels,) the worst of those that alarm
    out: Array  # (3, channels) room for a signal, its weight and its reach


@step
def measure(limits: Limits, charts: Charts, row: Row) -> None:
    """Take a row into every chart."""
    mode, out = row.place[MODE], charts.out
    for j in range(len(row.residual)):
        charts.evidence[j] = 0.0
    for s in range(len(limits.span)):
        usual, limit, value, memory, span = (
            limits.usual[mode, s],
            limits.limit[mode, s],
            charts.value[s],
            charts.memory[s],
            limits.span[s],
        )
        for j in range(len(value)):
            out[0, j], out[1, j], out[2, j] = 0.0, 1.0, usual[j] + limit[j]
        if s in (LEVEL, TREND):
            level.signal(row, memory, span, out[2], out)
        elif s == STEP:
            leap.signal(row, memory, span, out[2], out)
        elif s == ROUGHNESS:
            roughness.signal(row, memory, span, out[2], out)
        elif s == GAIN:
            gain.signal(row, memory, span, out[2], out)
        elif s == RECURRENCE:
            recurrence.signal(row, memory, span, out[2], out)
        elif s == SWING:
            swing.signal(row, memory, span, out[2], out)
        elif s == SPIKES:
            spikes.signal(row, memory, span, out[2], out)
        elif s == EXCURSION:
            excursion.signal(row, memory, span, out[2], out)
        else:
            flat_line.signal(row, memory, span, out[2], out)
            for j in range(len(value)):
                out[0, j] *= (row.reading[j] != limits.rails[0, j]) & (row.reading[j] != limits.rails[1, j])
        signed, rate, most, reach = limits.signed[s], 1 / limits.averaged[s], limits.wind_up[s], limits.reach
        for j in range(len(value)):
            signal = min(max(((out[0, j] if signed else abs(out[0, j])) - usual[j]) / limit[j], -reach), reach)
            weight, before = rate * out[1, j], value[j]
            value[j] = min(max(before if row.absent[j] else before + weight * (signal - before), -most), most)
        for j in range(len(value) if s != TREND else 0):
            way, size = limits.direction[j], value[j]
            size = size if not signed else size * way if way else abs(size)
            charts.evidence[j] = max(charts.evidence[j], size)
