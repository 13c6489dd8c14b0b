"""How a suspect sensor has behaved since it fell under suspicion, and the name for that."""

from typing import NamedTuple

import numpy as np

from offnormal.core.run import Array
from offnormal.method.kernel import step
from offnormal.method.row import Row

KINDS = (
    "", "dead", "stuck", "spikes", "noise", "gain", "offset", "drift", "saturation", "low_sensitivity", "dropouts",
    "other", "overflow", "out_of_range",
)  # fmt: skip
DEAD, STUCK, SPIKES, NOISE, GAIN, OFFSET, DRIFT, SATURATION, LOW_SENSITIVITY, DROPOUTS, OTHER, OVERFLOW, INVALID = (
    range(1, len(KINDS))
)


class Record(NamedTuple):
    """Each field is (channels,). From `zero` on they are means over the rows under suspicion."""

    rows: Array
    leaps: Array  # rows with a step that no healthy row shows
    woke: Array  # 1 if it has moved since it came to rest at `rest`: a rail is left and met again
    rest: Array  # the reading at which it last rested
    zero: Array  # it reads nothing
    resting: Array  # it repeats its reading
    off: Array  # it is beyond its limit
    moved: Array  # squares and products of its movement, and of that called for
    called: Array
    both: Array

    @classmethod
    def blank(cls, count: int) -> "Record":
        return cls(*np.zeros((len(cls._fields), count)))._replace(rest=np.full(count, np.nan))


@step
def note(
    record: Record, j: int, row: Row, leapt: bool, zero: bool, resting: bool, flat: bool, off: bool, memory: float
) -> None:
    """Add a row."""
    record.leaps[j] = leapt + (record.leaps[j] * (1 - 1 / memory) if record.rows[j] else 0.0)
    if flat:
        record.woke[j], record.rest[j] = record.woke[j] * (row.reading[j] == record.rest[j]), row.reading[j]
    elif not resting:
        record.woke[j] = 1.0
    record.rows[j] += 1
    rate = 1 / min(record.rows[j], memory)
    record.zero[j] += rate * (zero - record.zero[j])
    record.resting[j] += rate * (resting - record.resting[j])
    record.off[j] += rate * (off - record.off[j])
    record.moved[j] += rate * (row.moved[j] ** 2 - record.moved[j])
    record.called[j] += rate * (row.called[j] ** 2 - record.called[j])
    record.both[j] += rate * (row.moved[j] * row.called[j] - record.both[j])


@step
def name(record: Record, j: int, flat: bool, rough: bool, abrupt: bool, compared: bool) -> int:
    """An index into KINDS. `compared` says that the others have called for enough movement to judge by."""
    if record.zero[j] > 0.85:
        return DEAD
    if record.leaps[j] > 2.5 and (record.zero[j] > 0.15 or record.resting[j] > 0.15) and record.off[j] > 0.15:
        return DROPOUTS
    if flat and not record.woke[j]:
        return STUCK
    if flat or (record.resting[j] > 0.3 and record.moved[j] < 0.8 * record.called[j]):
        return SATURATION
    if record.leaps[j] > 1.5 and record.off[j] < 0.25:
        return SPIKES
    if rough and record.leaps[j] > 2.5:
        return NOISE
    if compared and record.moved[j] < 0.3 * record.called[j]:
        return LOW_SENSITIVITY
    if compared and record.both[j] < 0.6 * np.sqrt(record.moved[j] * record.called[j]):
        return OTHER
    if compared and record.both[j] > 1.3 * record.called[j]:
        return GAIN
    return OFFSET if abrupt else NOISE if rough else DRIFT
