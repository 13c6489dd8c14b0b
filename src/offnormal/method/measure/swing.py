"""Swing: how far the reading strays from its slow mean. It sees a slow oscillation that all channels share."""

from offnormal.core.run import Array
from offnormal.method.kernel import step
from offnormal.method.measure.statistic import Statistic
from offnormal.method.row import Row, origin, shrink

SWING = Statistic("swing", memory=(0, 1), averaged=(0, 1), relative=0, margin=2.3, floor=0.4, wander=3.7)


@step
def signal(row: Row, memory: Array, span: float, reach: Array, out: Array) -> None:
    for j in range(len(row.deviation)):
        mean = origin(memory[0, j], row.deviation[j], reach[j], row.restart[j])
        out[0, j] = shrink(row.deviation[j] - mean, row.slack[j])
        memory[0, j] = memory[0, j] if row.absent[j] else mean + (row.deviation[j] - mean) / span
