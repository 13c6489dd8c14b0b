"""Each gas sensor's response over the months, and when it will need replacing."""

from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from offnormal.core.run import Array, Clock
from offnormal.core.verdict import Notice
from offnormal.report.course import RunningRows
from offnormal.report.log import RunLog
from offnormal.report.words import number, wait_unit

if TYPE_CHECKING:
    from offnormal.method.diagnoser import Diagnoser

PERIODS = 8  # of equal time
FEWEST = 30  # rows in a period


class SensorResponse(NamedTuple):
    channel: str
    shares: list[float | None]  # of its healthy response. None where it had failed, or nothing moved
    replace: str


class ResponseSection(NamedTuple):
    clock: Clock
    starts: list[float]  # of the periods
    sensors: list[SensorResponse]


def responses(model: "Diagnoser", sample: RunningRows | None, logs: list[RunLog]) -> ResponseSection | None:
    """Of the sensors that others back. None unless the runs are on one line of time."""
    if not model.responses or sample is None or (len(logs) > 1 and any(log.clock.kind != "dated" for log in logs)):
        return None
    latest, starts = max(logs, key=lambda log: log.last), np.linspace(sample.time.min(), sample.time.max(), PERIODS + 1)
    standing = {one.channel: one for one in latest.notices.values() if one.stands and one.kind == "response"}
    period = np.searchsorted(starts[1:-1], sample.time, "right")
    sensors = [
        SensorResponse(
            name,
            _shares(period, sample.reading[:, j], sample.residual[:, j]),
            _when_to_replace(standing.get(name), latest.clock),
        )
        for j, name in enumerate(model.schema.channels)
        if name in model.summary.backed and name not in model.schema.inputs
    ]
    return ResponseSection(latest.clock, starts[:-1].tolist(), sensors) if sensors else None


def _shares(period: Array, reading: Array, residual: Array) -> list[float | None]:
    """In each period, the slope of a sensor's reading against its expected value."""
    expected = reading - residual
    found: list[float | None] = []
    for rows in ((period == k) & np.isfinite(expected) for k in range(PERIODS)):
        moves = np.count_nonzero(rows) >= FEWEST and np.ptp(expected[rows]) > 0
        found.append(float(np.polyfit(expected[rows] - expected[rows].mean(), reading[rows], 1)[0]) if moves else None)
    return found


def _when_to_replace(notice: Notice | None, clock: Clock) -> str:
    """From the sensor's standing notice of its response."""
    if notice is None:
        return ""
    if notice.alarmed:
        return "now"
    if (wait := notice.time_to(notice.limit)) is None:
        return "it is weak, but not surely getting weaker"
    unit, length = wait_unit(wait.likely, clock)
    return f"in about {number(wait.likely / length, 2)} {unit}s" if wait.likely else "now"
