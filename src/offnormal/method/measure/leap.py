"""Step: a leap from one row to the next that the others did not call for, and that no healthy row showed.

What has leapt must leap back, so the chart holds the distance from where the residual stood.
"""

from offnormal.core.run import Array
from offnormal.method.kernel import step
from offnormal.method.measure.statistic import Statistic
from offnormal.method.row import SHIFTED, Row

STEP = Statistic("step", (4, 0), signed=True, relative=2, margin=1.5, floor=0.3, wander=100.0, ageing=0.7, peak=True)
BAND = 3.0  # standard deviations of the estimate: a residual within them is back
HOLDING, STOOD, DEVIATION, RESIDUAL = range(4)  # of `memory`


@step
def signal(row: Row, memory: Array, span: float, reach: Array, out: Array) -> None:
    for j in range(len(row.residual)):
        if row.absent[j]:
            continue
        value, stood, last = row.residual[j], memory[STOOD, j], memory[RESIDUAL, j]
        own = row.deviation[j] - memory[DEVIATION, j]
        leap = 0.0 if row.restart[j] else own if abs(own) < abs(value - last) else value - last
        band, distance = BAND * row.spread[j], abs(value - stood)
        apart = distance > reach[j] / 2 and abs(value) > reach[j] / 2 and max(abs(value), distance / 2) > band
        if memory[HOLDING, j]:
            back = abs(leap) > reach[j] / 2 and abs(value - stood) < abs(last - stood) / 2
            memory[HOLDING, j] = apart and not back
            if row.place[SHIFTED]:  # its estimate now rests on other channels
                memory[STOOD, j] += value - last - leap
            leap = memory[HOLDING, j] * (value - stood)
        else:
            memory[HOLDING, j] = abs(leap) > reach[j] and apart
            if not memory[HOLDING, j]:
                leap = min(max(leap, -reach[j] / 2), reach[j] / 2)
                memory[STOOD, j] = value if row.restart[j] else stood + (value - stood) / span
        out[0, j], memory[DEVIATION, j], memory[RESIDUAL, j] = leap, row.deviation[j], value
