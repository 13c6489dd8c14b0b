"""Which of an asset's kept rows an accept learns, and which events it ends."""

import math
from collections.abc import Sequence
from typing import NamedTuple

from offnormal import reader
from offnormal.asset.life import Asset
from offnormal.asset.lineage import ROUNDING
from offnormal.core.errors import InputError
from offnormal.core.run import Array, Run
from offnormal.core.verdict import Event


class Choice(NamedTuple):
    rows: Run
    mask: Array  # where they are among the kept rows
    ends: list[int]  # the ids of open events
    left_out: str  # a sentence on the rows that were left out, if any were


def choose(
    asset: Asset, events: Sequence[Event], others: Sequence[Event], since: float | None, until: float | None
) -> Choice:
    """The rows of the `events` that a person accepts, or else those between two times, but none of the `others`.

    `since` and `until` take the place of the events' own times.
    """
    first = min((event.onset for event in events), default=-math.inf) if since is None else since
    last = max(map(_last_row, events), default=math.inf) if until is None else until
    times, values = asset.record.readings(after=-math.inf)
    mask, left_out = (first - ROUNDING <= times) & (times <= last + ROUNDING), ""
    for other in others:
        if (own := mask & (other.onset <= times) & (times <= _last_row(other))).any():
            began = reader.time_text(other.onset, asset.lineage.clock)
            mask, left_out = mask & ~own, f"The rows of another event, which began at {began}, are left out."
    if not mask.any():
        raise InputError(f"No kept row is left to accept. {left_out or 'Give another time.'}")
    ends = [alarm.event.id for alarm in asset.alarms.open]
    if events or not mask[-1]:  # whoever names no event, and accepts the newest rows, accepts what they show
        ends = [event.id for event in events if event.id in ends]
    lineage, channels = asset.lineage, asset.model.schema.channels
    rows = Run(asset.name, channels, times[mask], values[mask], lineage.clock, lineage.period)
    return Choice(rows, mask, ends, left_out)


def _last_row(event: Event) -> float:
    return math.inf if event.cleared is None else event.cleared - 2 * ROUNDING
