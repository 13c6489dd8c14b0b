"""Excursion: is the reading itself far from all that it has been? It sees channels that go wrong together."""

from offnormal.core.run import Array
from offnormal.method.kernel import step
from offnormal.method.measure.statistic import Statistic
from offnormal.method.row import Row, shrink

EXCURSION = Statistic(
    "excursion", averaged=(8, 0), signed=True, relative=0, margin=1.65, floor=0.3, wander=70.0, ageing=50.0
)


@step
def signal(row: Row, memory: Array, span: float, reach: Array, out: Array) -> None:
    for j in range(len(row.deviation)):
        out[0, j] = shrink(row.deviation[j], row.slack[j])
