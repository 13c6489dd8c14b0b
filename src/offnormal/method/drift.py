"""Slow change. A sure one that is too small to alarm is a notice, and in a sensor array it is ageing."""

from typing import NamedTuple

import numpy as np

from offnormal.core.run import Array
from offnormal.method.kernel import record_of, step
from offnormal.method.measure import LEVEL, TREND, Charts, Limits
from offnormal.method.predict import Predictor
from offnormal.method.row import MODE, Row

CHANNEL, SINCE, UNTIL, SIZE, RATE, RATE_SPREAD, LIMIT = range(NOTICE := 7)  # a notice's columns


class Drift(NamedTuple):
    """Each array but the last two is (channels,), in the channel's unit."""

    offset: Array  # the slow mean of reading less expected
    variance: Array  # and about that
    weight: Array  # the rows in these means
    since: Array  # when its trend chart left its calm
    noticed: Array  # bool
    sums: Array  # (6, channels) for the least-squares line since then: of 1, t, t², r, t r and r²
    notices: Array  # (channels, 7) as each stands

    @classmethod
    def blank(cls, count: int) -> "Drift":
        return record_of(
            cls, *np.zeros((4, count)), np.zeros(count, bool), np.zeros((6, count)), np.zeros((count, NOTICE))
        )


@step
def follow_drift(
    predictor: Predictor, limits: Limits, drift: Drift, charts: Charts,
    row: Row, j: int, miss: float, pace: float, time: float,
) -> bool:  # fmt: skip
    """Take a sound channel's reading less expected. Says whether its notice has just ended."""
    drift.weight[j] = min(drift.weight[j] + 1, limits.averaged[TREND])
    share = 1 / drift.weight[j]
    offset = drift.offset[j] = drift.offset[j] + share * (miss - drift.offset[j])
    drift.variance[j] += share * ((miss - offset) ** 2 - drift.variance[j])
    way, sums, was = limits.direction[j], drift.sums, drift.noticed[j]
    trend = charts.value[TREND, j] * way if way else abs(charts.value[TREND, j])
    if trend < 0.5:
        drift.since[j], drift.noticed[j], sums[0, j] = time, False, 0.0
        return was
    drift.noticed[j] = was or (trend > 1 and not _explained(predictor, drift, row.place[MODE], j))
    age, keep = time - drift.since[j], 1 - 1 / max(sums[0, j] * 2, 1.0) if sums[0, j] else 0.0  # the older half fades
    for k, value in enumerate((1.0, age, age * age, miss, age * miss, miss * miss)):
        sums[k, j] = keep * sums[k, j] + value
    if drift.noticed[j]:
        rows, when, mean = sums[0, j], sums[1, j] / sums[0, j], sums[3, j] / sums[0, j]
        spread = max(sums[2, j] / rows - when**2, 1e-30)
        rate = (sums[4, j] / rows - when * mean) / spread
        scatter = max(sums[5, j] / rows - mean**2 - rate**2 * spread, 0.0)
        notice = drift.notices[j]
        notice[CHANNEL], notice[SINCE], notice[UNTIL], notice[SIZE] = (
            j,
            drift.since[j],
            time,
            mean + rate * (age - when),
        )
        notice[RATE], notice[RATE_SPREAD] = rate, np.sqrt(scatter / spread * pace / rows)  # one sample in each pace
        notice[LIMIT] = limits.limit[row.place[MODE], LEVEL, j] * _unit(predictor, row.place[MODE], j)
    return False


@step
def _unit(predictor: Predictor, mode: int, j: int) -> float:
    return predictor.modes.scale[mode, j] * predictor.scaling.scale[j]


@step
def _explained(predictor: Predictor, drift: Drift, mode: int, j: int) -> bool:
    """Whether a clearer drift of another channel gives this one half of its own, by misleading its estimate."""
    precision, own = predictor.linear.precision[mode], abs(drift.offset[j]) / _unit(predictor, mode, j)
    for i in range(len(drift.offset)):
        other = abs(drift.offset[i]) / _unit(predictor, mode, i)
        clearer = other**2 * precision[i, i] > own**2 * precision[j, j]
        if i != j and clearer and 2 * other * abs(precision[j, i]) > own * precision[j, j]:
            return True
    return False
