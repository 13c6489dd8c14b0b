"""The notifications of tags that speak only when they change, as samples on the source's clock."""

import math
from collections import defaultdict
from dataclasses import dataclass
from operator import attrgetter
from typing import Any

from offnormal.core.run import GAP
from offnormal.service.samples import SentSample

SKEW = 60.0  # seconds by which a source's clock may lead ours, and its leap still be believed
QUIET = 1.5  # periods without a change, after which the values are known to have stood for one


@dataclass
class _Change:
    channel: str
    value: Any
    stamp: float  # by the source's clock
    arrived: float  # by ours


class Timeline:
    """One asset over one connection. Source timestamps drive its time, and our clock carries it on between them."""

    def __init__(self, delay: float) -> None:
        self._delay = delay  # how long a change waits for those of other tags that came before it
        self._changes: list[_Change] = []
        self._values: dict[str, Any] = {}
        self._stamps: dict[str, float] = {}  # each tag's last
        self._subscribed = math.inf  # when the first value arrived
        self._resting = 0.0  # the newest stamp among the values that the tags had then
        self._unchanged: set[str] = set()
        self._began = self._told = -math.inf  # the times of the first and the last sample
        self._lead = 0.0  # the source's clock less ours

    def add(self, channel: str, value: Any, stamp: float, arrived: float) -> None:
        """Take a notification. `value` is None where its quality is bad, and `stamp` is 0 where it has none."""
        self._subscribed = min(self._subscribed, arrived)
        if channel in self._stamps:
            moved = stamp > self._stamps[channel]  # some servers change the value and not its timestamp
            self._changes.append(_Change(channel, value, stamp if moved else arrived + self._lead, arrived))
        else:  # the value that it had already: its stamp says when it last changed, not what the time is
            self._values[channel] = value
            self._unchanged.add(channel)
            if stamp <= arrived + SKEW:
                self._resting = max(self._resting, stamp)
        self._stamps[channel] = stamp

    def samples(self, now: float, period: float) -> list[SentSample]:
        """The changes that have waited long enough by `now`, and all values again for each period without one."""
        now, made = now - self._delay, defaultdict[float, dict[str, Any]](dict)
        ripe = max((change.stamp for change in self._changes if change.arrived <= now), default=-math.inf)
        ready = sorted((change for change in self._changes if change.stamp <= ripe), key=attrgetter("stamp"))
        self._changes, told = [change for change in self._changes if change.stamp > ripe], self._told
        for change in ready:
            time = self._time(change, period)
            if self._told == -math.inf:
                self._began = self._told = self._resting if 0 < time - self._resting <= GAP * period else time
                made[self._told] = dict(self._values)
            if time - self._told <= GAP * period:
                self._carry(made, time, period)
            time = time if time > told else told + 1e-3
            self._values[change.channel] = made[time][change.channel] = change.value
            self._unchanged.discard(change.channel)
            self._told = max(self._told, time)
            if time - self._began > GAP * period:  # again, since the first samples of a connection may count as late
                made[time] |= {channel: self._values[channel] for channel in self._unchanged}
                self._unchanged.clear()
        if not self._changes and now >= self._subscribed + period:
            if now + self._lead - self._told > (GAP + QUIET) * period:  # no rows are invented for a stall of ours
                self._told = round(now + self._lead - QUIET * period, 3)
            self._carry(made, now + self._lead, period)
        return [SentSample(time=time, values=values) for time, values in made.items()]

    def _time(self, change: _Change, period: float) -> float:
        """A stamp that leaps into the future, or lies in a period that is past, counts from its arrival."""
        present, first = change.arrived + self._lead, self._told == -math.inf
        believed = self._told - period <= change.stamp <= max(change.arrived + SKEW, present + GAP * period)
        time = change.stamp if believed else present
        self._lead = time - change.arrived if first else max(self._lead, time - change.arrived)
        return time

    def _carry(self, made: dict[float, dict[str, Any]], until: float, period: float) -> None:
        while self._told + QUIET * period <= until:
            self._told = round(self._told + period, 6)
            made[self._told] = dict(self._values)
