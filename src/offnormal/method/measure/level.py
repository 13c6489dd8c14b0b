"""Level: does it stand where the others say? It sees offsets, drifts and broken balances."""

from offnormal.core.run import Array
from offnormal.method.kernel import step
from offnormal.method.measure.statistic import Statistic
from offnormal.method.row import Row

LEVEL = Statistic("level", averaged=(8, 0), signed=True, margin=1.9, floor=1.6, wander=100.0, ageing=2.5)
TREND = Statistic("trend", averaged=(0, 8), signed=True, margin=1.0, floor=0.15, wander=10.0, ageing=0.5)  # for notices


@step
def signal(row: Row, memory: Array, span: float, reach: Array, out: Array) -> None:
    for j in range(len(row.residual)):
        out[0, j] = row.residual[j]
