"""Which rows are judged at all: those with enough readings, while the run condition holds."""

from dataclasses import dataclass

import numpy as np

from offnormal.core.formula import Formula
from offnormal.core.run import Array
from offnormal.core.verdict import State
from offnormal.method.kernel import kernel
from offnormal.method.parts import part

LONG_AGO = 2**40  # rows: a unit that was never seen to stand has been running for so long
_OFF, _NO_DATA = int(State.OFF), int(State.NO_DATA)


@part("run condition")
@dataclass(frozen=True)
class RunCondition:
    """The unit runs while a formula is true, and is judged once it has run for `settle` rows."""

    formula: Formula
    settle: int

    @property
    def inputs(self) -> list[int]:
        """The channels that cannot be judged: if one dies, the unit is off. Alternatives vouch for each other."""
        return [] if self.formula.steps[-1] == "or" and len(self.formula.channels) > 1 else self.formula.channels

    def running(self, values: Array, waited: Array) -> tuple[Array, Array]:
        """The rows for which the unit has run at each row: 0 while it stands. `waited` (1,) carries that on.

        Also gives the rows that lack a reading to tell by.
        """
        truth, rows = self.formula.of(values), np.arange(len(values))
        since = rows - np.maximum.accumulate(np.where(truth == 0, rows, -1 - waited[0]))
        waited[0] = since[-1]
        return since, np.isnan(truth)


@kernel
def admit(watched: Array, quorum: int, period: float, last: Array, time: Array, values: Array, idle: Array) -> Array:
    """A row with too few readings has no data. Gives the rows that were missed before each one that is judged."""
    missed = np.zeros(len(time))
    for t in range(len(time)):
        present = 0
        for j in range(len(watched)):
            present += watched[j] & (not np.isnan(values[t, j]))
        if present < quorum and idle[t] != _OFF:
            idle[t] = _NO_DATA
        elif not idle[t]:
            missed[t], last[0] = max(np.rint((time[t] - last[0]) / period) - 1, 0.0), time[t]
    return missed
