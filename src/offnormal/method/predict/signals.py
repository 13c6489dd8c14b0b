"""What the predictor hands to the charts."""

from typing import Literal, NamedTuple

from offnormal.core.run import Array

ViewName = Literal["residual", "drivers", "reading"]


class View(NamedTuple):
    """How far each reading is from what it should be. Both are (rows, channels), in the mode's standard deviations."""

    value: Array  # NaN without a reading
    tolerance: Array  # the part of it that rounding, hidden channels or an unknown range could explain


class Signals(NamedTuple):
    """Consecutive rows. Those from `expected` to `impossible` are (rows, channels), and the rest (rows,)."""

    residual: View  # from what all the other channels say
    drivers: View  # from what the drivers say
    reading: View  # from the centre of the mode
    expected: Array  # by the other channels, also where there is no reading
    spread: Array  # the standard deviation of the residual
    level: Array  # the accepted offset that was taken off the reading
    raw: Array  # the readings in their units
    grain: Array  # as in `Situation`
    hidden: Array
    impossible: Array
    rounded: Array
    mode: Array
    phase: Array
    restart: Array  # bool: after a gap, or a change of mode or of accepted level
    missed: Array  # (rows,) how many rows are absent before each
