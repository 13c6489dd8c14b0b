"""An asset's open events, and the rule that only newer readings or a person can end one.

Monitors come and go: a model is replaced, an accept is undone, a clock is set back. An event outlasts the monitor that
raised it. It passes to the next monitor if that sees the same problem, and otherwise waits for normal rows.
"""

import math
from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import dataclass, replace

from offnormal.core.run import Array, spans
from offnormal.core.verdict import Event, State

UNSEEN = -1  # the number of an event that the present monitor does not follow
NORMAL_ROWS = 10  # in a row, which end such an event; a new monitor needs a few to find a fault again


@dataclass(eq=False)
class Alarm:
    """An event, and what it takes to end it."""

    event: Event
    held_until: float = -math.inf  # rows up to this time cannot end it: they may be older than those that showed it
    normal_rows: int = 0  # the latest, while it is unseen

    @property
    def unseen(self) -> bool:
        return self.event.number == UNSEEN


class OpenAlarms:
    """`unused_id` gives the id for a new event, from the one that it would like."""

    def __init__(self, standing: Iterable[Alarm], unused_id: Callable[[int], int]) -> None:
        self.open, self._unused_id = list(standing), unused_id

    def follow(self, events: Sequence[Event], time: Array, state: Array) -> list[Alarm]:
        """Take what a monitor says of new rows: the events that ended in them, and all that stand.

        Gives every alarm that was open in those rows.
        """
        numbers = {event.number for event in events}
        self.lose(alarm for alarm in self.open if alarm.event.number not in numbers)
        ends = {alarm: _count_normal(alarm, time, state) for alarm in self.open if alarm.unseen}
        followed = []
        for event in events:
            followed.append(alarm := self._take(event, ends))
            if alarm.unseen:  # its monitor has ended it too early
                ends[alarm] = _count_normal(alarm, time, state)
        for alarm, end in ends.items():
            alarm.event = replace(alarm.event, cleared=end)
        self.open = [alarm for alarm in self.open if alarm.event.cleared is None]
        return list(dict.fromkeys([*ends, *followed]))

    def lose(self, alarms: Iterable[Alarm]) -> None:
        """Their monitor has gone."""
        for alarm in alarms:
            alarm.event = replace(alarm.event, number=UNSEEN)

    def end(self, ids: Collection[int], time: float, remark: str) -> list[Alarm]:
        """A person ends these. Gives those that were open."""
        ended = [alarm for alarm in self.open if alarm.event.id in ids]
        self.open = [alarm for alarm in self.open if alarm not in ended]
        for alarm in ended:
            alarm.event = replace(alarm.event, cleared=time, remark=remark)
        return ended

    def _take(self, event: Event, ends: dict[Alarm, float | None]) -> Alarm:
        alarm = next((one for one in self.open if one.event.number == event.number), None) or _heir(event, ends)
        if alarm is None:
            self.open.append(alarm := Alarm(replace(event, key=self._unused_id(event.id))))
            return alarm
        old = alarm.event
        onset = event.onset if event.raised == old.raised else old.onset  # an earlier monitor saw more of its past
        alarm.event, alarm.normal_rows = replace(event, key=old.id, onset=onset, raised=old.raised), 0
        if event.cleared is not None and event.cleared <= alarm.held_until:
            alarm.event = replace(alarm.event, cleared=None, number=UNSEEN)
        return alarm


def _heir(event: Event, ends: dict[Alarm, float | None]) -> Alarm | None:
    """The unseen alarm that is the same problem, and was still open when the event was raised. It leaves `ends`."""
    for alarm, end in ends.items():
        if (end is None or event.raised <= end) and same_problem(alarm.event, event):
            del ends[alarm]
            return alarm
    return None


def same_problem(one: Event, other: Event) -> bool:
    """Two models may name a problem differently, but they find it in some of the same channels."""
    first, second = ({*event.sensors, *(item.channel for item in event.evidence)} for event in (one, other))
    return bool(first & second) or not (first and second)


def _count_normal(alarm: Alarm, time: Array, state: Array) -> float | None:
    """The time of the row that ends an unseen alarm, if it is among these."""
    before, normal = alarm.normal_rows, (state == State.NORMAL) & (time > alarm.held_until)
    if len(time):
        alarm.normal_rows = 0
    for start, stop in spans(normal):
        first = start if start else -before
        if stop - first >= NORMAL_ROWS:
            return float(time[first + NORMAL_ROWS - 1])
        if stop == len(time):
            alarm.normal_rows = stop - first
    return None
