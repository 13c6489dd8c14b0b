"""Tags that speak only when they change, turned into a sample each period."""

from collections import deque
from dataclasses import dataclass
from typing import Any

from offnormal.core.run import GAP
from offnormal.service.samples import Sample

SKEW = 60.0  # seconds by which a source's clock may lead ours, and its leap still be believed
JITTER = 0.1  # periods by which a change may come after its row's time


@dataclass
class _Change:
    channel: str
    value: Any
    stamp: float  # by the source's clock
    arrived: float  # by ours
    followed: bool = False


class Timeline:
    """One asset over one connection. Source timestamps drive its time, and our clock carries it on between them."""

    def __init__(self, delay: float) -> None:
        self._delay = delay  # how long a row waits for the other tags' changes
        self._changes: deque[_Change] = deque()
        self._values: dict[str, Any] = {}
        self._stamps: dict[str, float] = {}  # each tag's last
        self._subscribed: float | None = None  # when the first value arrived
        self._resting = 0.0  # the newest stamp among the values that the tags had then
        self._next: float | None = None  # the time of the next row
        self._lead = 0.0  # the source's clock less ours

    def add(self, channel: str, value: Any, stamp: float, arrived: float) -> None:
        """Take a notification. `value` is None where its quality is bad, and `stamp` is 0 where it has none."""
        self._subscribed = self._subscribed or arrived
        if channel in self._stamps:
            moved = stamp > self._stamps[channel]  # some servers change the value and not its timestamp
            self._changes.append(_Change(channel, value, stamp if moved else arrived + self._lead, arrived))
        else:  # the value that it had already: its stamp says when it last changed, not what the time is
            self._values[channel] = value
            if stamp <= arrived + SKEW:
                self._resting = max(self._resting, stamp)
        self._stamps[channel] = stamp

    def samples(self, now: float, period: float) -> list[Sample]:
        """The samples that are complete by `now`."""
        now -= self._delay
        for change in sorted(self._changes, key=lambda change: change.stamp):
            if change.arrived <= now and not change.followed:
                self._follow(change, period)
        if self._next is None:
            if self._changes or self._subscribed is None or now < self._subscribed + period:
                return []
            self._next = round(now, 3)  # nothing changes, so no source tells the time
        self._changes = changes = deque(sorted(self._changes, key=lambda change: change.stamp))
        samples, horizon = [], now + self._lead
        while self._next <= horizon:
            ahead = min(changes[0].stamp, horizon) if changes else horizon
            if ahead - self._next > GAP * period:  # a clock has leapt: leave a gap, and invent no rows
                self._next = ahead
            while changes and changes[0].stamp <= self._next + min(JITTER * period, self._delay / 2):
                change = changes.popleft()
                self._values[change.channel] = change.value
            samples.append(Sample(time=self._next, values=self._values))
            self._next = round(self._next + period, 6)
        return samples

    def _follow(self, change: _Change, period: float) -> None:
        change.followed = True
        present = change.arrived + self._lead
        if change.stamp > max(change.arrived + SKEW, present + GAP * period):
            change.stamp = present
        lead = change.stamp - change.arrived
        if self._next is None:
            self._next = self._resting if 0 < change.stamp - self._resting <= GAP * period else change.stamp
            self._lead = lead
        self._lead = max(self._lead, lead)
