"""Recurrence: a residual that comes back in the same phase of the next cycle, as a valve that lags gives for a row."""

from offnormal.core.run import Array
from offnormal.method.kernel import step
from offnormal.method.measure.statistic import Statistic
from offnormal.method.row import PHASE, Row

RECURRENCE = Statistic("recurrence", margin=1.5, floor=0.5, wander=2.0, ageing=2.0)


@step
def signal(row: Row, memory: Array, span: float, reach: Array, out: Array) -> None:
    """The worst of the last cycle. `memory` holds that, its age, and then each phase's last residual."""
    phases = len(memory) - 4
    for j in range(len(row.residual) if phases > 1 else 0):
        now, before = row.residual[j], memory[2 + row.place[PHASE], j]
        again = min(abs(now), abs(before)) if now * before > 0 else 0.0
        memory[2 + row.place[PHASE], j], memory[1, j] = now, memory[1, j] + 1
        if again > memory[0, j] or memory[1, j] >= phases:
            memory[0, j], memory[1, j] = again, 0
        out[0, j] = memory[0, j]
