"""The run condition: which rows are judged at all."""

from dataclasses import dataclass

import numpy as np

from offnormal.core.formula import Formula
from offnormal.core.run import Array


@dataclass(frozen=True)
class RunCondition:
    """The unit runs while a formula is true, and is judged once it has run for `settle` rows."""

    formula: Formula
    settle: int

    def running(self, values: Array, waited: Array) -> tuple[Array, Array]:
        """The rows for which the unit has run at each row: 0 while it stands. `waited` (1,) carries that on.

        Also gives the rows that lack a reading to tell by.
        """
        truth, rows = self.formula.of(values), np.arange(len(values))
        since = rows - np.maximum.accumulate(np.where(truth == 0, rows, -1 - waited[0]))
        waited[0] = since[-1]
        return since, np.isnan(truth)
