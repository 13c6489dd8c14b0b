"""Calibrate: every limit comes from running the real detector over blocks of time that its predictor did not see."""

from collections.abc import Sequence
from functools import reduce
from typing import NamedTuple

import numpy as np
from scipy.special import ndtri

from offnormal.core.run import Array
from offnormal.method.detector import Detector
from offnormal.method.measure import STATISTICS
from offnormal.method.measure.statistic import Statistic
from offnormal.method.track import AlarmRules

WIDE = 1e6  # a limit that nothing reaches, so that a chart shows its raw value
WORST, OWN = 0.99, 0.9  # quantiles: of a chart; of the chart of the reading itself
BLOCKS = 8  # of the history. What most of them show is a habit of the plant, however brief
HABIT = 1.2  # the limit's margin over that
SHORT = 30.0  # paces: a history of this length has seen little
CAUTION, SHORTEST = 2.6, 0.3  # the share of each margin that a short history adds, for its shortness up to this
FADES = 1.6  # of the shortness: the allowance for wander falls as the history grows
POWER = 1.5  # of the wander: a channel that only ever rose has not shown where it stops
NOMINAL = 0.001  # the false alarm rate for which the margins are set


class Healthy(NamedTuple):
    """What one mode's held-out rows showed. The first five are (statistics, channels)."""

    usual: Array
    worst: Array
    peak: Array
    habit: Array
    own: Array
    wander: Array  # (channels,) the variance between quarters of the history, over that within them
    spread: Array  # (channels,) the share of that which the other channels leave unexplained
    short: float  # near 0 for a long history


def trace(detector: Detector, values: Array, fresh: Array) -> tuple[Array, Array]:
    """The size of every chart with no limit in the way, as (rows, statistics, channels); and each row's mode."""
    limits = detector.limits._replace(usual=0 * detector.limits.usual, limit=np.full(detector.limits.limit.shape, WIDE))
    raw = detector._replace(limits=limits, ageing=0.0)
    found = raw.judge(raw.start(), np.arange(len(values), dtype=float), values, fresh, traced=True)
    charts = np.multiply(found.trace, np.float32(WIDE), out=found.trace)
    return np.abs(charts, out=charts, where=limits.signed[:, None]), found.mode


def habit_of(charts: Array, on_delay: int) -> Array:
    """The peak that most blocks of time reach, and hold for long enough to alarm."""
    delay = min(on_delay, 3, len(charts))
    lags = [np.array_split(charts[back : len(charts) - delay + 1 + back], BLOCKS) for back in range(delay)]
    return np.median([np.fmax.reduce(reduce(np.fmin, block), initial=0.0) for block in zip(*lags, strict=True)], axis=0)


def summarise(charts: Array, own: Array, deviations: Array, spread: Array, rules: AlarmRules) -> Healthy:
    """`charts` and `own` are traces: with the predictor, and of the readings alone."""
    usual, worst = _quantiles(charts, [0.5, WORST])
    sized = np.array([not (one.signed or one.count) for one in STATISTICS])[:, None]
    means = [np.nansum(part, axis=0) / len(part) for part in np.array_split(deviations, 4)]
    between = np.var(means, axis=0)
    wander = between / np.maximum(np.maximum(np.nansum(deviations**2, axis=0) / len(deviations), 1) - between, 0.03)
    short = min(SHORT * rules.pace / len(charts), 2.0) ** 0.5
    return Healthy(
        usual * sized,
        worst,
        np.fmax.reduce(charts, initial=0.0),
        habit_of(charts, rules.on_delay),
        _quantiles(own, [OWN])[0],
        wander,
        spread.clip(max=1),
        short,
    )


def limit_of(healthy: Healthy, process: bool, rate: float, statistics: Sequence[Statistic] = STATISTICS) -> Array:
    """(statistics, channels) how far above its usual value each chart alarms."""
    limits = []
    for one, usual, worst, peak, habit, own in zip(statistics, *healthy[:5], strict=True):
        if one.count:
            limit = np.hypot(one.margin * peak, one.floor)
        elif process:
            seen = one.margin * (1 + CAUTION * min(healthy.short, SHORTEST)) * ((peak if one.peak else worst) - usual)
            unseen = one.wander * healthy.short**FADES * healthy.wander**POWER * healthy.spread**one.relative
            limit = np.sqrt(seen**2 + one.floor**2 + (one.own * own) ** 2 + unseen**2) * ndtri(rate) / ndtri(NOMINAL)
        else:  # the process is meant to change, so all that it has ever done is healthy
            limit = np.hypot(one.array_margin * (peak - usual), one.ageing or np.inf) * ndtri(rate) / ndtri(NOMINAL)
        limits.append(np.maximum(limit, HABIT * habit - usual))
    return np.array(limits)


def _quantiles(charts: Array, shares: list[float]) -> Array:
    """Down the first axis, of the values that are there."""
    ranked = np.sort(charts[:: 1 + len(charts) // 10_000], axis=0)
    last = np.maximum((~np.isnan(ranked)).sum(axis=0) - 1, 0)
    places = np.rint(np.multiply.outer(shares, last)).astype(int)
    return np.nan_to_num(np.take_along_axis(ranked, places, axis=0)).astype(float)
