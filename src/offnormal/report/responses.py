"""Each gas sensor's response over the months, and when it will need replacing."""

from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from offnormal.core.run import Array, Clock
from offnormal.core.verdict import Notice
from offnormal.method.notices.ageing import AgeingMeter
from offnormal.report.course import RunningRows
from offnormal.report.log import RunLog
from offnormal.report.words import number, wait_unit

if TYPE_CHECKING:
    from offnormal.method.diagnoser import Diagnoser

PERIODS = 8  # of equal time
FEWEST = 30  # rows in a period


class SensorResponse(NamedTuple):
    channel: str
    shares: list[float | None]  # of its healthy response. None where it had failed, or rows are too few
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
    meter = AgeingMeter(model.detector)
    shares = np.array([_shares(meter, sample.take(period == k)) for k in range(PERIODS)])
    sensors = [
        SensorResponse(
            name,
            [None if np.isnan(share) else share for share in shares[:, j].tolist()],
            _when_to_replace(standing.get(name), latest.clock),
        )
        for j, name in enumerate(model.schema.channels)
        if name in model.summary.backed and name not in model.schema.inputs
    ]
    return ResponseSection(latest.clock, starts[:-1].tolist(), sensors) if sensors else None


def _shares(meter: AgeingMeter, rows: RunningRows) -> Array:
    """(channels,) each sensor's response in these rows."""
    if len(rows.time) < FEWEST:
        return np.full(len(meter.unit), np.nan)
    _, response = meter.measure(rows.residual, rows.reading)
    return np.asarray(response)


def _when_to_replace(notice: Notice | None, clock: Clock) -> str:
    """From the sensor's standing notice of its response."""
    if notice is None:
        return ""
    if notice.alarmed:
        return "now"
    if (wait := notice.time_to(notice.limit)) is None:
        return ""
    unit, length = wait_unit(wait.likely, clock)
    return f"in about {number(wait.likely / length, 2)} {unit}s" if wait.likely else "now"
