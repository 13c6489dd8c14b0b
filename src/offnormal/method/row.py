"""One row on its way through the stages, and the running mean that they share."""

from typing import NamedTuple

import numpy as np

from offnormal.core.run import Array
from offnormal.method.kernel import step

MODE, PHASE, SHIFTED = 0, 1, 2  # of `Row.place`


class Row(NamedTuple):
    """Each field is (channels,). From `deviation` on, sizes are in standard deviations of the row's operating mode."""

    reading: Array  # in the channel's unit
    scaled: Array  # in standard deviations of the whole history, from its mean
    absent: Array  # bool: missing, or no possible reading
    coarse: Array  # the step to which it was rounded, scaled, where that is coarser than in the history; else 0
    hidden: Array  # bool: not used to predict the others
    restart: Array  # bool: the row before is not its past
    place: Array  # (3,) the operating mode, the phase of the cycle, and 1 if other channels are hidden than before
    deviation: Array  # from the mode's centre
    expected: Array  # what that should be
    spread: Array  # the standard deviation of `expected`
    slack: Array  # the part of the deviation that rounding, its phase or strange inputs could explain
    doubt: Array  # the part of the residual that those, gaps or an unknown range could explain
    residual: Array  # deviation less expected, less the doubt
    change: Array  # of the residual, from the last row that had a reading
    leap: Array  # the lesser of that and the change of the deviation: a step that the others did not call for
    moved: Array  # the recent movement of the reading
    called: Array  # and that which the others call for

    @classmethod
    def blank(cls, channels: int) -> "Row":
        floats, (absent, hidden, restart) = np.zeros((13, channels)), np.zeros((3, channels), bool)
        return cls(floats[0], floats[1], absent, floats[2], hidden, restart, np.zeros(3, np.int64), *floats[3:])


@step
def origin(mean: float, value: float, reach: float, restart: bool) -> float:
    """The mean from which to judge `value`. A leap of over `reach` back towards normal leaves no echo."""
    return value if restart or (abs(value - mean) > reach and max(abs(value), reach) < abs(mean)) else mean


@step
def shrink(value: float, by: float) -> float:
    """`value`, brought towards 0."""
    return value - min(max(value, -by), by)
