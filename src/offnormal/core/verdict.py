"""What a model says: verdicts for rows, and events for problems."""

import math
from dataclasses import dataclass
from enum import IntEnum
from hashlib import sha256
from typing import NamedTuple

from offnormal.core.run import Array


class State(IntEnum):
    """The state of a row. Files and the service spell it as `state.name.lower()`."""

    NORMAL = 0
    PROCESS_FAULT = 1
    UNKNOWN_FAULT = 2
    SENSOR_FAULT = 3
    WARMING_UP = 4
    OFF = 5
    NO_DATA = 6


STATES = tuple(state.name.lower() for state in State)
FAULT_STATES = ("process_fault", "unknown_fault", "sensor_fault")
SEVERITIES = ("warning", "urgent")


def event_id(asset: str, raised: float) -> int:
    """The same in every job and route. It has 11 digits: Excel shows a longer number rounded, and saves it so."""
    digest = sha256(f"{asset}\n{raised:.4f}".encode(errors="replace")).digest()
    return 10**10 + int.from_bytes(digest) % (8 * 10**10)


@dataclass(frozen=True)
class Evidence:
    """A channel behind an event, in its own units, where it was farthest off."""

    channel: str
    measured: float
    expected: float
    deviation: float  # how far apart they were, in healthy standard deviations


@dataclass(frozen=True)
class Event:
    """One problem, from its onset until it clears. Its times are numbers, like those of `Run.time`.

    Attributes:
        id: A number that stays the same from job to job.
        onset: When the problem is estimated to have begun.
        raised: When the alarm began.
        cleared: When the alarm ended, or None while it stands.
        state: `process_fault`, `unknown_fault` or `sensor_fault`.
        fault: The name of the fault, or the kind of a sensor's failure.
        sensors: The channels whose sensors have failed.
        confidence: The chance that `fault` is right, or None where that was not measured.
        severity: `warning` or `urgent`.
        evidence: A record for each `channel` behind it, with its `measured` and `expected` value.
    """

    run: str
    number: int  # from 0 within the run; it stays the same while the event grows
    onset: float  # when the problem is estimated to have begun
    raised: float
    cleared: float | None  # None while it lasts
    state: str  # one of FAULT_STATES
    fault: str
    sensors: tuple[str, ...]
    confidence: float | None  # the chance that `fault` is right, where that was measured
    evidence: tuple[Evidence, ...]  # strongest first
    runner_up: str = ""  # the next best diagnosis
    remark: str = ""  # a sentence, such as that the data cannot tell a sensor from the process here
    attention: tuple[float, ...] = ()  # a network's weight on each part of its window, oldest first
    severity: str = "warning"  # one of SEVERITIES
    similar: tuple[int, ...] = ()  # the taught occurrences that are most like it, as places in the classifier's
    key: int | None = None  # its id, where it got that under another name than `run`
    contributions: tuple[tuple[str, float], ...] = ()  # channels with their shares of a network's attention, by size

    @property
    def id(self) -> int:
        return self.key or event_id(self.run, self.raised)


class Wait(NamedTuple):
    """The time until a growing change reaches a level."""

    likely: float  # if its rate holds
    soonest: float
    latest: float


@dataclass(frozen=True)
class Notice:
    """A lasting change of a channel. Times are on the run's clock.

    Sizes are in the channel's unit. Where the `kind` is "response", they are shares of the sensor's healthy response.
    """

    run: str
    channel: str
    since: float
    until: float  # the last row in which it stood
    size: float  # reading less expected, by then; of one that has ended, at its largest
    rate: float  # for each unit of time; NaN unless it is sure
    rate_spread: float  # the standard error of that
    limit: float  # the warning level: the size at which it alarms
    stands: bool
    kind: str = "level"
    urgent: float = math.inf  # the urgent level
    alarmed: bool = False  # the channel is in alarm, so this is the outlook of an open event
    bounds: tuple[float, float] | None = None  # the least and the most that it may really be off, without a sign
    doubling: float | None = None  # the time in which it would double, if it grew in proportion to its size

    @property
    def growing(self) -> bool:
        return self.stands and self.rate * self.size > 0 and abs(self.rate) > 2 * self.rate_spread

    def time_to(self, level: float) -> Wait | None:
        """None unless it surely grows.

        Wear feeds on itself, so at the soonest the size keeps doubling from its upper bound. At the latest it grows
        steadily from its lower bound, at its rate less two standard errors.
        """
        if not self.growing or math.isinf(level):
            return None
        size, rate = abs(self.size), abs(self.rate)
        (least, most), likely = self.bounds or (size, size), max(level - size, 0.0) / rate
        soonest = (self.doubling or math.log(2) * size / rate) * math.log2(max(level / most, 1))
        return Wait(likely, min(soonest, likely), max(level - least, 0.0) / (rate - 2 * self.rate_spread))


@dataclass(frozen=True)
class Verdicts:
    """The verdicts for consecutive rows of one run, after the alarm logic. Channels are in the schema's order."""

    time: Array  # (rows,)
    state: Array  # (rows,) State
    fault: Array  # (rows,) str objects; "" where there is none
    failed: Array  # (rows, channels) bool: judged a failed sensor
    repairable: Array  # (rows, channels) bool: so surely that its reading may give way to `expected`
    confidence: Array  # (rows,) the chance that `fault` is right; NaN where that was not measured
    score: Array  # (rows,) 1 is the alarm limit; NaN where nothing was judged
    expected: Array  # (rows, channels) what it should read; NaN where nothing was judged
    spread: Array  # (rows, channels) the standard deviation of `expected`
    evidence: Array  # (rows, channels) each channel's own score
    ageing: Array  # (channels,) how far each sensor has aged by the last row, in healthy standard deviations
    events: tuple[Event, ...]  # every event that was open in these rows, as it stands after the last of them
    notices: tuple[Notice, ...] = ()  # those that ended in these rows, and those that stand after them
    outside: Array | None = None  # (rows, channels) bool: an input beyond the range of its history

    @property
    def share(self) -> Array:
        """(rows, channels) each channel's share of the squared evidence."""
        squares = self.evidence**2
        return squares / (squares.sum(axis=1, keepdims=True) + 1e-12)
