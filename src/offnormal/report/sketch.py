"""A finding's thumbnail trend, as SVG paths: it shows at once, and where scripts do not run."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from offnormal.core.run import Array, spans
from offnormal.core.verdict import Event
from offnormal.report.charts import extent
from offnormal.report.lanes import gaps
from offnormal.report.log import Detail
from offnormal.report.thinning import join, thin

POINTS = 150


class Sketch(NamedTuple):
    """In a box of 100 by 100."""

    measured: str
    band: str
    onset: float


def sketch(event: Event, detail: Detail | None, period: float) -> Sketch | None:
    """The event's first channel against its expected band, if there is anything to draw."""
    if detail is None or not detail.channels:
        return None
    course = thin(join([detail.before, detail.onset, detail.course]).channels([0]), POINTS, period)
    values = np.hstack([course.low, course.high, course.lower, course.upper]).astype(float).clip(-1e38, 1e38).T
    if len(course.start) < 2 or np.isnan(values).all():
        return None
    told = [one.measured for one in event.evidence[:1] if abs(one.measured) < 1e9]
    middle, y = (course.start + course.end) / 2, _heights(values, told)
    x = np.interp([*middle, event.onset], middle[[0, -1]], [0, 100])
    holes = gaps(course, period)
    x, onset, y = np.insert(x[:-1], holes, np.nan), float(x[-1]), np.insert(y, holes, np.nan, axis=1)
    return Sketch(_outline(x, *y[:2]), _outline(x, *y[2:]), round(onset, 1))


def likeness(trend: Array) -> list[str]:
    """The lines of a taught occurrence's (2, points) readings and expected values."""
    x = np.linspace(0, 100, trend.shape[1])
    return [
        "".join("M" + " ".join(f"{x[i]:.0f},{y[i]:.0f}" for i in range(*span)) for span in spans(~np.isnan(y)))
        for y in _heights(trend)
    ]


def _heights(values: Array, shown: Sequence[float] = ()) -> Array:
    least, most = extent(values, shown) or np.fmin.reduce(values, axis=None) + np.array([-1, 1])
    heights: Array = (100 - 100 * (values - least) / (most - least or 1)).clip(0, 100)
    return heights


def _outline(x: Array, low: Array, high: Array) -> str:
    """Along the highs and back along the lows of each unbroken stretch."""
    shapes = []
    for start, stop in spans(~np.isnan(low + high)):
        points = [(x[i], high[i]) for i in range(start, stop)] + [(x[i], low[i]) for i in reversed(range(start, stop))]
        shapes.append(f"M{' '.join(f'{across:.1f},{down:.1f}' for across, down in points)}Z")
    return "".join(shapes)
