"""New data that is rounded more coarsely than the history was, as a spreadsheet saves it.

An export rounds all its channels alike, and a sensor that sticks does not.
"""

from dataclasses import dataclass

import numpy as np

from offnormal.core.run import Array
from offnormal.method.condition.scaling import FINEST
from offnormal.method.kernel import kernel, subroutine
from offnormal.method.parts import part


@part("rounding")
@dataclass(frozen=True)
class Rounding:
    """A row of round numbers may be chance, or a frozen plant. Only readings that go on changing confirm it."""

    grain: float  # the last decimal place that the history used
    confirmed: int = 4  # rows

    def start(self, channels: int) -> tuple[Array, Array]:
        """The last row, and the count of changing rows since one had finer digits."""
        return np.full(channels, np.nan), np.zeros(1, np.int64)

    def step(self, memory: tuple[Array, Array], values: Array) -> tuple[Array, Array]:
        """Each row's last decimal place, or 0 if it is as fine as the history's; and whether that is confirmed."""
        return _follow(self.grain, self.confirmed, *memory, values)


def learn_rounding(values: Array) -> Rounding:
    rounding = Rounding(FINEST)
    grain, _ = rounding.step(rounding.start(values.shape[1]), values)
    return Rounding(max(float(grain.min()), FINEST))


@subroutine
def _whole(value: float) -> bool:
    """As nearly as single precision can say. A small reading is not a rounded zero."""
    return not abs(value - np.rint(value)) > min(FINEST * abs(value), 1e-3)


@subroutine
def _grain(values: Array, finest: float) -> float:
    places = 1.0
    for value in values:
        while places * finest < 0.5 and not _whole(value * places):
            places *= 10
    return 1 / places if places * finest < 0.5 else 0.0


@kernel
def _follow(finest: float, needed: int, last: Array, count: Array, values: Array) -> tuple[Array, Array]:
    grain, confirmed = np.empty(len(values)), np.empty(len(values), np.bool_)
    for t in range(len(values)):
        grain[t], changes, repeats = _grain(values[t], finest), False, False
        for j in range(len(last)):
            changes |= abs(values[t, j] - last[j]) > 0
            repeats |= values[t, j] == last[j]
            last[j] = values[t, j]
        count[0] = count[0] + changes if grain[t] else 0
        confirmed[t] = count[0] >= needed
        if repeats and not (changes or confirmed[t]):  # a plant that stands at zero must not be excused
            grain[t] = 0.0
    return grain, confirmed
