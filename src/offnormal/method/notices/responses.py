"""A gas sensor that is losing its response has a notice, with its rate, long before that becomes an event.

The loss is that of the response chart. Its rate comes from how far a running mean lags behind it (Brown's double
exponential smoothing).
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from offnormal.core.run import Array, Schema
from offnormal.core.verdict import Notice
from offnormal.method.charts.response import Response
from offnormal.method.detector import Detector, Findings
from offnormal.method.kernel import kernel

TREND = np.dtype(
    [
        ("channel", int),
        ("since", float),  # when its loss became a notice; NaN without one
        ("until", float),
        ("loss", float),
        ("worst", float),
        ("lagging", float),  # the running mean of the loss
        ("lead", float),  # the running mean of the loss less that
        ("variance", float),  # of the same
        ("alarmed", bool),
    ],
    align=True,
)


class ResponseMemory(NamedTuple):
    chart: Array
    trends: Array


class Responses:
    """The notices of a detector that has a response chart."""

    def __init__(self, chart: Response) -> None:
        self._chart = chart

    @classmethod
    def of(cls, detector: Detector) -> "Responses | None":
        return next((cls(chart) for chart in detector.charts if isinstance(chart, Response)), None)

    def start(self) -> ResponseMemory:
        trends = np.zeros(self._chart.limit.shape[1], TREND)
        trends["channel"], trends["since"] = range(len(trends)), np.nan
        return ResponseMemory(self._chart.start(len(trends)), trends)

    def step(self, memory: ResponseMemory, time: Array, found: Findings) -> Array:
        """The notices that end in these rows. One begins halfway to the chart's alarm, and ends at half of that."""
        chart = self._chart
        loss = chart.loss(memory.chart, found.signals, np.zeros(found.evidence.shape, bool))
        begins = (chart.leeway + chart.limit[0]) / 2
        return _follow(chart.span, begins, memory.trends, time, loss, found.isolated.failed)

    def notices(self, trends: Array, run: str, schema: Schema, stand: bool) -> Sequence[Notice]:
        """Sizes are the response less 1. A running mean trails a ramp by its span, which is added back."""
        chart, notices = self._chart, []
        for one in trends[~np.isnan(trends["since"])]:
            limit = -math.expm1(-chart.leeway - chart.limit[0, one["channel"]])
            left = math.exp(-one["loss"] - one["lead"] if stand else -one["worst"])
            per_time = left / (chart.span * schema.period)
            notice = Notice(
                run=run,
                channel=schema.channels[one["channel"]],
                since=float(one["since"]),
                until=float(one["until"]),
                size=left - 1,
                rate=float(-one["lead"] * per_time) if stand else math.nan,
                rate_spread=math.sqrt(one["variance"]) * per_time if stand else math.nan,
                limit=limit,
                stands=stand,
                kind="response",
                alarmed=bool(one["alarmed"]),
            )
            notices.append(notice)
        return notices


@kernel
def _follow(span: float, begins: Array, trends: Array, time: Array, loss: Array, failed: Array) -> Array:
    ended, count = np.empty(len(trends) * (1 + len(time) // 2), TREND), 0
    for t in range(len(time)):
        for j in range(len(trends)):
            one = trends[j]
            one.loss, one.until, one.alarmed = loss[t, j], time[t], failed[t, j]
            one.lagging += (one.loss - one.lagging) / span
            one.lead += (one.loss - one.lagging - one.lead) / span
            one.variance += ((one.loss - one.lagging - one.lead) ** 2 - one.variance) / span
            one.worst = max(one.worst, one.loss)
            if np.isnan(one.since):
                if one.loss > begins[j] and not one.alarmed:
                    one.since, one.worst = time[t], one.loss
            elif one.loss < begins[j] / 2:
                ended[count], count = one, count + 1
                one.since = np.nan
    return ended[:count]
