"""Spikes: the recent count of readings that leapt and came straight back (the spike test of QARTOD)."""

from offnormal.core.run import Array
from offnormal.method.kernel import step
from offnormal.method.measure.statistic import Statistic
from offnormal.method.row import Row

SPIKES = Statistic("spikes", memory=(80, 0.5), relative=0, margin=2.0, floor=2.2, count=True)
TALL = 5.0  # a spike is this many standard deviations of the estimate, and one of the channel
APART = 8  # rows: a burst is roughness, and counts here once


@step
def signal(row: Row, memory: Array, span: float, reach: Array, out: Array) -> None:
    """`memory` holds the count, the last deviation and residual, the last step that both made, and a wait."""
    for j in range(len(row.residual)):
        if not row.absent[j]:
            own, unexplained = row.deviation[j] - memory[1, j], row.residual[j] - memory[2, j]
            leap = 0.0 if row.restart[j] else own if abs(own) < abs(unexplained) else unexplained
            spiked = (
                memory[4, j] <= 0
                and leap * memory[3, j] < 0
                and min(abs(leap), abs(memory[3, j])) > 1 + TALL * row.spread[j]
            )
            memory[0, j] = min(memory[0, j] * (1 - 1 / span) + spiked, 1.6 * reach[j])
            memory[4, j] = APART if spiked else memory[4, j] - 1
            memory[1, j], memory[2, j], memory[3, j] = row.deviation[j], row.residual[j], 0.0 if spiked else leap
        out[0, j] = memory[0, j]
