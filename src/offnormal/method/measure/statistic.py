"""What a statistic declares about itself."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Statistic:
    """A signal for each channel, averaged into an EWMA chart (Roberts, 1959). `calibrate` sets its limit.

    Its file has `signal(row, memory, span, reach, out)`. `memory` is (5 or more, channels), `span` is the rows of
    that memory, `reach` is a change that no healthy row shows, and `out` is (2, channels): the signal, and how much
    the row has to say, from 0 to 1.
    """

    name: str
    memory: tuple[float, float] = (1, 0)  # rows and paces, which add up to `span`
    averaged: tuple[float, float] = (1, 0)  # rows and paces of the EWMA
    signed: bool = False  # a signal that is not signed is a size, which alarms only upwards
    relative: int = 1  # the allowance for wander shrinks as this power of the share that the others leave unexplained
    margin: float = 2.0  # times the worst of the held-out healthy rows
    floor: float = 0.0  # the least limit, in the channel's standard deviations: relations shift a little over years
    own: float = 0.0  # and as a share of what the reading itself shows, were nothing to predict it
    wander: float = 0.0  # and in standard deviations for each unit of a short history's wander
    ageing: float | None = None  # the floor where only the sensors are watched; None if it is then not judged
    array_margin: float = 2.0  # there, times the highest peak of the held-out rows
    peak: bool = False  # the worst is the greatest ever, and not a high quantile
    count: bool = False  # it counts rows or spikes, whatever is watched
    wind_up: float = 1.25  # limits that its chart remembers at most, so that an alarm ends when its cause does
