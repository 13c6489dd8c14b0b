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
    fast, count, afresh = max(span / 8, 2.0), len(row.deviation), out[0]
    for j in range(count):
        far = abs(row.deviation[j] - memory[0, j]) > 1 + 3 * min(reach[j], 0.5) + row.doubt[j]
        afresh[j] = row.restart[j] | far
    for j in range(count if row.place[SHIFTED] else 0):  # the estimate now rests on other channels: that is no movement
        shift = 0.0 if row.absent[j] else row.expected[j] - row.deviation[j] - memory[4, j]
        memory[1, j] += shift
        memory[3, j] += shift
    for k in range(2):
        value, movement = (row.expected, row.called) if k else (row.deviation, row.moved)
        quick, slow = memory[k], memory[k + 2]
        for j in range(count):
            if not row.absent[j]:
                quick[j] += (value[j] - quick[j]) * (1.0 if afresh[j] else 1 / fast)
                slow[j] += (value[j] - slow[j]) * (1.0 if afresh[j] else 1 / span)
        for j in range(count):
            movement[j] = quick[j] - slow[j]
    for j in range(count):
        if not row.absent[j]:
            memory[4, j] = row.expected[j] - row.deviation[j]
    for j in range(count):
        moved, called, spread = row.moved[j], row.called[j], row.spread[j]
        miss = max(abs(moved - called) - TOLERANCE * abs(called) - spread * max(abs(moved), abs(called)), 0.0)
        shown = miss + (min(abs(moved), abs(called)) if moved * called > 0 else 0.0)
        out[0, j], out[1, j] = miss, 1 - spread / (shown + 1.02 * spread)
