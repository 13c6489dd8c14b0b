"""What an asset asks of its record, and a record in memory. That in a state folder is in `stored.py`."""

import math
from bisect import bisect_left, bisect_right
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NamedTuple, Protocol

import numpy as np

from offnormal.asset.alarms import Alarm
from offnormal.core.run import GAP, Array
from offnormal.core.verdict import Event
from offnormal.method.engine import Engine


class JudgedRows(NamedTuple):
    """Consecutive rows, judged."""

    time: Array
    values: Array
    columns: Mapping[str, Any]  # of `Verdicts`
    events: Sequence[Event] | None  # those that ended in them, and all that stand; None where nobody has looked


class Snapshot(NamedTuple):
    """A monitor, as it was after some row."""

    model: str = ""  # its fingerprint
    time: float = -math.inf  # of that row
    state: bytes | None = None


class Record(Protocol):
    def write(self, rows: JudgedRows, late: bool = False) -> list[str]:
        """Keep rows, and give them as a state folder holds them. `late` ones are older than the newest."""

    def readings(self, after: float) -> tuple[Array, Array]:
        """The times and values of the kept rows after a time."""

    def recall(self, time: float) -> tuple[float, Array] | None:
        """The time and the readings of the first kept row at or after a time."""

    def lacks(self, time: Array) -> Array:
        """Which of these times, all before the newest row, are known never to have been judged."""

    def withdraw(self, since: float) -> int:
        """Drop the rows from a time on, and give their number."""

    def unused_id(self, wanted: int) -> int:
        """The id for a new event."""

    def fault(self, event: int) -> Event | None:
        """The event with an id, if it is kept."""

    def note(self, alarms: Iterable[Alarm]) -> None:
        """Keep how these stand now."""

    def note_past(self, events: Iterable[Event]) -> None:
        """Keep events that were found in late rows. They are over."""

    def snapshot(self, monitor: Engine, time: float) -> None:
        """Keep a monitor whose last row has this time."""


class MemoryRecord:
    """It holds at least the last `keep` rows, and the event that ended last."""

    def __init__(self, period: float, keep: int = 0) -> None:
        self._period, self._keep = period, keep
        self._times: list[float] = []
        self._values: list[Array] = []
        self._late = -math.inf, -math.inf  # the first and last time of the latest late rows
        self.ended: Event | None = None

    def write(self, rows: JudgedRows, late: bool = False) -> list[str]:
        for at, time in enumerate(rows.time.tolist() if self._keep else ()):
            place = bisect_left(self._times, time) if late else len(self._times)
            self._times.insert(place, time)
            self._values.insert(place, rows.values[at])
        if late:
            self._late = rows.time.item(0), rows.time.item(-1)
        if len(self._times) > 2 * self._keep:
            del self._times[: -self._keep], self._values[: -self._keep]
        return []

    def readings(self, after: float) -> tuple[Array, Array]:
        first = bisect_right(self._times, after)
        return np.array(self._times[first:]), np.array(self._values[first:])

    def recall(self, time: float) -> tuple[float, Array] | None:
        at = bisect_left(self._times, time)
        return (self._times[at], self._values[at]) if at < len(self._times) else None

    def lacks(self, time: Array) -> Array:
        """Those in a gap between two kept rows, or in what late rows have left of one."""
        return np.array([self._in_gap(one) for one in time.tolist()], bool)

    def withdraw(self, since: float) -> int:
        first, count = bisect_left(self._times, since), len(self._times)
        del self._times[first:], self._values[first:]
        return count - first

    def unused_id(self, wanted: int) -> int:
        return wanted

    def fault(self, event: int) -> Event | None:
        return self.ended if self.ended and self.ended.id == event else None

    def note(self, alarms: Iterable[Alarm]) -> None:
        for alarm in alarms:
            if alarm.event.cleared is not None:
                self.ended = alarm.event

    def note_past(self, events: Iterable[Event]) -> None:
        for event in events:
            if self.ended is None or event.raised >= self.ended.raised:
                self.ended = event

    def snapshot(self, monitor: Engine, time: float) -> None:
        """No monitor outlasts its process."""

    def _in_gap(self, time: float) -> bool:
        if not 0 < (at := bisect_left(self._times, time)) < len(self._times):
            return False
        before, after = self._times[at - 1], self._times[at]
        apart = min(time - before, after - time) > self._period / 2
        return apart and (after - before > GAP * self._period or before == self._late[1] or after == self._late[0])
