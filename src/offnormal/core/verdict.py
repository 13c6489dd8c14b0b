"""What a model says: verdicts for rows, and events for problems."""

from dataclasses import dataclass
from enum import IntEnum
from hashlib import sha256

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
    """The same in every job and route. It has 15 digits, which JavaScript and spreadsheets hold exactly."""
    digest = sha256(f"{asset}\n{raised:.4f}".encode(errors="replace")).digest()
    return 10**14 + int.from_bytes(digest) % (8 * 10**14)


@dataclass(frozen=True)
class Evidence:
    """A channel behind an event, in its own units, where it was farthest off."""

    channel: str
    measured: float
    expected: float
    deviation: float  # how far apart they were, in healthy standard deviations


@dataclass(frozen=True)
class Event:
    """One problem. Times are on the run's clock."""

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


@dataclass(frozen=True)
class Notice:
    """A change that is sure, but too small to alarm. Sizes are in the channel's unit, and times on the run's clock."""

    run: str
    channel: str
    since: float
    until: float  # the last row in which it stood
    size: float  # reading less expected, by then
    rate: float  # for each unit of time
    rate_spread: float  # the standard error of that
    limit: float  # the size at which it alarms
    stands: bool

    def time_to_limit(self, errors: float = 0.0) -> float | None:
        """At its rate plus so many standard errors. None if it is not surely growing."""
        rate = (self.rate if self.size > 0 else -self.rate) + errors * self.rate_spread
        growing = self.stands and self.rate * self.size > 0 and abs(self.rate) > 2 * self.rate_spread
        return max(self.limit - abs(self.size), 0.0) / rate if growing and rate > 0 else None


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
