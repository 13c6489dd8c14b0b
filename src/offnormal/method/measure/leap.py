"""Step: a leap from one row to the next that the others did not call for, and that no healthy row showed.

What has leapt must leap back, so the chart holds the distance from where the residual stood.
"""

from offnormal.core.run import Array
from offnormal.method.kernel import step
from offnormal.method.measure.statistic import Statistic
from offnormal.method.row import SHIFTED, Row

STEP = Statistic("step", (4, 0), signed=True, relative=2, margin=1.5, floor=0.3, wander=100.0, ageing=0.7, peak=True)
BAND = 3.0  # standard deviations of the estimate: a residual within them is back
HOLDING, STOOD = range(2)  # of `memory`


@step
def signal(row: Row, memory: Array, span: float, reach: Array, out: Array) -> None:
    for j in range(len(row.residual)):
        if row.absent[j]:
            continue
        value, stood, leap, half = row.residual[j], memory[STOOD, j], row.leap[j], reach[j] / 2
        if memory[HOLDING, j]:
            back = abs(leap) > half and abs(value - stood) < abs(value - row.change[j] - stood) / 2
            memory[HOLDING, j] = _apart(value, stood, half, row.spread[j]) and not back
            if row.place[SHIFTED]:  # its estimate now rests on other channels
                memory[STOOD, j] += row.change[j] - leap
            out[0, j] = memory[HOLDING, j] * (value - stood)
        elif abs(leap) > reach[j] and _apart(value, stood, half, row.spread[j]):
            memory[HOLDING, j], out[0, j] = True, leap
        else:
            out[0, j] = min(max(leap, -half), half)
            memory[STOOD, j] = value if row.restart[j] else stood + (value - stood) / span


@step
def _apart(value: float, stood: float, least: float, spread: float) -> bool:
    distance = abs(value - stood)
    return distance > least and abs(value) > least and max(abs(value), distance / 2) > BAND * spread
