"""Flat line: the rows for which a reading has not changed (the flat line test of QARTOD)."""

from offnormal.core.run import Array
from offnormal.method.kernel import step
from offnormal.method.measure.statistic import Statistic
from offnormal.method.row import Row

FLAT_LINE = Statistic("flat line", relative=0, margin=3.5, floor=4.0, count=True)


@step
def signal(row: Row, memory: Array, span: float, reach: Array, out: Array) -> None:
    """A reading that is rounded more coarsely than in the history rests for longer, so its rests are not counted."""
    for j in range(len(row.reading)):
        if not row.absent[j]:
            rests = row.reading[j] == memory[0, j] and row.coarse[j] < 0.05
            memory[0, j], memory[1, j] = row.reading[j], memory[1, j] + 1 if rests else 0.0
        out[0, j] = memory[1, j]
