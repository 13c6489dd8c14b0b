"""How fast does a notice grow? Its rate is the slope of a line through the points of the scale where that is surest.

Long means are nearly independent, as rows are not, so their scatter gives the slope an honest error. Statisticians
call this the method of batch means.
"""

import math
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from offnormal.core.run import Array
from offnormal.core.verdict import Notice


class Lines(NamedTuple):
    """Least-squares lines. The last axis is the scale."""

    slope: Array
    error: Array  # the standard error of the slope
    mean: Array
    scatter: Array  # of the points about the line


class Growth(NamedTuple):
    """What the points show. The last axis is the scale, and growth is a rise."""

    line: Lines
    newer: Array  # the slope of the newer half of the points
    rising: Array  # bool: the slope is sure, and is no mere step


def growth_of(times: Array, points: Array, sure: float) -> Growth:
    """`times` is (scales, points), oldest first, and `points` (..., scales, points). `sure` is in standard errors."""
    half = times.shape[1] // 2
    line, newer = _lines(times, points), _lines(times[:, half:], points[..., half:])
    gradual = 3 * np.median(np.diff(points) / np.diff(times), axis=-1) > line.slope  # a step also tilts a line
    return Growth(line, newer.slope, gradual & (line.slope > sure * line.error))


def with_growth(notice: Notice, growth: Growth, lag: float) -> Notice:
    """The notice with its rate, if it rises at some scale. `lag` is the time by which its size trails the last row."""
    line, rising = growth.line, np.flatnonzero(growth.rising)
    if not len(rising):
        return notice
    scale = rising[np.argmin(line.error[rising] / line.slope[rising])]
    size, slope = abs(notice.size), line.slope[scale]
    share = max(slope / max(line.mean[scale], size / 2), growth.newer[scale] / size)  # of the size, in a unit of time
    by_now = size + slope * lag if notice.alarmed else min(size + slope * lag, max(size, notice.limit))
    noise = 2 * np.hypot(line.scatter[0], line.scatter[scale])
    return replace(
        notice,
        size=math.copysign(by_now, notice.size),
        rate=math.copysign(slope, notice.size),
        rate_spread=float(line.error[scale]),
        bounds=(float(by_now - noise), float((size + noise) * np.exp(share * lag))),
        doubling=float(np.log(2) / share),
    )


def _lines(times: Array, values: Array) -> Lines:
    times, mean = times - times.mean(axis=-1, keepdims=True), values.mean(axis=-1)
    width = np.linalg.norm(times, axis=-1)
    slope = (times * values).sum(axis=-1) / width**2
    misses = values - mean[..., None] - slope[..., None] * times
    scatter = np.linalg.norm(misses, axis=-1) / np.sqrt(times.shape[-1] - 2)
    return Lines(slope, scatter / width, mean, scatter)
