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
    """`memory` holds the count, the last leap, and a wait."""
    count, last, wait, spiked = memory[0], memory[1], memory[2], out[0]
    for j in range(len(count)):
        back = (row.leap[j] * last[j] < 0) & (min(abs(row.leap[j]), abs(last[j])) > 1 + TALL * row.spread[j])
        spiked[j] = back & (wait[j] <= 0)
    for j in range(len(count)):
        if not row.absent[j]:
            wait[j], last[j] = APART if spiked[j] else wait[j] - 1, (1 - spiked[j]) * row.leap[j]
    for j in range(len(count)):
        if not row.absent[j]:
            count[j] = min(count[j] * (1 - 1 / span) + spiked[j], 1.6 * reach[j])
        out[0, j] = count[j]
