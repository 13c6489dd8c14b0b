"""Gain: does it move as the others call for? A sensor that has aged stands elsewhere, but still moves with them.

It sees a sensor that is sluggish, too weak, too strong, or wired to something else. Where the process is watched,
the level sees those, and this only names them.
"""

from math import inf

from offnormal.core.run import Array
from offnormal.method.kernel import step
from offnormal.method.measure.statistic import Statistic
from offnormal.method.row import SHIFTED, Row

GAIN = Statistic("gain", (0, 0.5), (0, 1), floor=inf, ageing=0.04, array_margin=4.3, wind_up=2.5)
TOLERANCE = 0.35  # a sound sensor moves by the called-for amount, give or take this share of it


@step
def signal(row: Row, memory: Array, span: float, reach: Array, out: Array) -> None:
    """Movement is a fast running mean less a slow one. Only rows that move can show that it is sound again."""
    fast = max(span / 8, 2.0)
    for j in range(len(row.deviation)):
        if row.absent[j]:
            continue
        afresh = row.restart[j] or abs(row.deviation[j] - memory[0, j]) > 1 + 3 * min(reach[j], 0.5) + row.doubt[j]
        if row.place[SHIFTED]:  # the estimate now rests on other channels, and that is no movement
            for k in (1, 3):
                memory[k, j] += row.expected[j] - row.deviation[j] - memory[4, j]
        memory[4, j] = row.expected[j] - row.deviation[j]
        for k, value in enumerate((row.deviation[j], row.expected[j])):
            memory[k, j] += (value - memory[k, j]) / (1.0 if afresh else fast)
            memory[k + 2, j] += (value - memory[k + 2, j]) / (1.0 if afresh else span)
        moved = row.moved[j] = memory[0, j] - memory[2, j]
        called = row.called[j] = memory[1, j] - memory[3, j]
        out[0, j] = max(
            abs(moved - called) - TOLERANCE * abs(called) - row.spread[j] * max(abs(moved), abs(called)), 0.0
        )
        shown = out[0, j] + (min(abs(moved), abs(called)) if moved * called > 0 else 0.0)
        out[1, j] = 1 - row.spread[j] / (shown + 1.02 * row.spread[j])
