"""Roughness: the size of the residual about its last few rows. It sees noise, sticking and fast oscillation.

That is a high-pass filter, so slow wander does not widen its limit.
"""

from offnormal.core.run import Array
from offnormal.method.kernel import step
from offnormal.method.measure.statistic import Statistic
from offnormal.method.row import Row, origin

ROUGHNESS = Statistic("roughness", (3, 0), (8, 0), margin=1.7, floor=0.05, own=0.8, wander=0.7, ageing=0.3)


@step
def signal(row: Row, memory: Array, span: float, reach: Array, out: Array) -> None:
    for j in range(len(row.residual)):
        mean = origin(memory[0, j], row.residual[j], reach[j], row.restart[j])
        out[0, j] = row.residual[j] - mean
        memory[0, j] = memory[0, j] if row.absent[j] else mean + out[0, j] / span
