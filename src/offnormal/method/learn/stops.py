"""When does the machine rest, and for how long does it then warm up?

A flow, a speed or a power falls to zero when the machine stops. The machine is taken to run while *any* such channel
is above zero, or while a driver such as the wind calls for output. So one dead sensor is no stop, and an inverter that
stands in the sun is judged. A wrong condition would hide faults, so in doubt there is none.
"""

import numpy as np

from offnormal.core.formula import Formula
from offnormal.core.run import Array, spans
from offnormal.method.formulas import quoted
from offnormal.method.predict.drivers import RIDGE
from offnormal.method.predict.regression import MOST_TESTED

ZERO = 0.05  # of a channel's full scale: standby power and the offset of a sensor stay below this
RARE = 0.05  # of the rows: less is an exception, and no way of running
STILL = 0.1  # of that band about zero: a channel at rest piles up this closely, and one that passes through does not
RECURS = 3  # times, for a rest to be the plant's own: fewer may have been trips, or a logger at fault
SHORTEST = 3  # rows in the usual stop: a briefer one is a way of running, at no load
LONGEST_WARM_UP = 0.25  # of the usual run, so that most of it is judged
MOST_NAMED = 6  # channels, so that the condition can be read


def find_stops(values: Array, channels: tuple[str, ...], usable: list[int], hour: float) -> Formula | None:
    """The run condition that healthy rows show. It names only `usable` channels. An `hour` has so many rows."""
    resting = {j: level for j in usable if (level := _running_level(values[:, j])) is not None}
    if not (levels := _with_partners(values, resting)):
        return None
    stopped = _stopped(values, levels)
    lengths = [stop - start for start, stop in spans(stopped)]
    if len(lengths) < RECURS or np.median(lengths) < SHORTEST or not RARE < stopped.mean() < 1 - RARE:
        return None
    intervals = np.diff([start for start, _ in spans(stopped)])
    if np.mean(np.abs(intervals - np.median(intervals)) <= 1) > 1 - RARE and np.median(intervals) < hour:
        return None  # a pause that comes like clockwork, and so often, is a phase of a cycle
    change, varying = _shift(values, stopped), np.fmax.reduce(values) > np.fmin.reduce(values)
    if (np.abs(change) > 1).sum() <= varying.sum() / 2:
        return None  # one pump of many has stopped, and the plant has not
    if (change[list(resting)] > 1).any():
        return None  # something else has started, as cooling does when heating ends
    return _any_above(levels | _calling(values, stopped, [j for j in usable if j not in resting]), channels)


def _shift(values: Array, stopped: Array) -> Array:
    """(channels,) each one's mean at rest less that at work, in standard deviations."""
    rest, work = (np.ma.masked_invalid(values[rows]) for rows in (stopped, ~stopped))
    pooled = np.ma.sqrt((rest.var(axis=0) + work.var(axis=0)) / 2) + RIDGE * np.ma.vstack([rest, work]).std(axis=0)
    return np.ma.filled((rest.mean(axis=0) - work.mean(axis=0)) / pooled, 0.0)


def warm_up(values: Array, running: Array) -> int:
    """The rows after a start until the channels agree as they usually do. `running` counts the rows since a stop.

    Rows are given up one by one, for as long as the first that is left lies unusually far from the rest.
    """
    starts = np.flatnonzero(np.diff(running) < 0)
    longest = int(LONGEST_WARM_UP * np.median(np.diff(starts))) if len(starts) > 1 else 0
    known = np.ma.masked_invalid(values)
    scaled = np.ma.filled((known - known.mean(axis=0)) / known.std(axis=0), 0.0)
    for rows in range(longest):
        first, rest = scaled[running == rows + 1], scaled[running > rows + 1]
        if not len(first) or not len(rest) or _distance(first, rest) <= 2 * _distance(rest, rest):
            return rows
    return longest


def _distance(rows: Array, others: Array) -> float:
    """The median squared Mahalanobis distance of `rows` from the `others`."""
    rows, others = rows[:: 1 + len(rows) // MOST_TESTED], others[:: 1 + len(others) // MOST_TESTED]
    precision = np.linalg.inv(np.cov(others, rowvar=False, bias=True) + RIDGE * np.eye(rows.shape[1]))
    centred = rows - others.mean(axis=0)
    return float(np.median(((centred @ precision) * centred).sum(axis=1)))


def _running_level(column: Array) -> float | None:
    """The level above which a channel is at work, if it often rests at zero. It lies midway in any gap."""
    known = column[~np.isnan(column)]
    band = ZERO * np.quantile(known, 1 - RARE) if len(known) else 0.0
    resting = known[known <= band]
    if band <= 0 or len(resting) < RARE * len(known) or np.quantile(resting, RARE) < -band:
        return None
    if spread(resting) > STILL * band:
        return None
    return float(max(band, np.quantile(known[known > band], RARE) / 2))


def _with_partners(values: Array, levels: dict[int, float]) -> dict[int, float]:
    """Those that rest together with another. One that rests alone, as the wind does, tells of no machine.

    Of many, the least alike are kept: the sun and a string, and not six strings.
    """
    places = list(levels)
    if len(places) < 2:
        return {}
    alike = np.atleast_2d(np.corrcoef(values[:, places] > list(levels.values()), rowvar=False))
    left = np.flatnonzero((alike > 0.5).sum(axis=1) > 1).tolist()
    while len(left) > MOST_NAMED:
        others = alike[np.ix_(left, left)] - np.eye(len(left))
        del left[others.max(axis=1).argmax()]
    return {places[k]: levels[places[k]] for k in left}


def _calling(values: Array, stopped: Array, candidates: list[int]) -> dict[int, float]:
    """Drivers that rise to one level before each start, and are never high in a stop; and what calls for output.

    A bearing's temperature is low in a stop too, but it falls until the start. The air's rises, but to any level.
    """
    stops, levels = spans(stopped), {}
    for j in candidates:
        column = np.nan_to_num(values[:, j], nan=np.fmin.reduce(values[:, j]))
        last = column[[stop - 1 for _, stop in stops]]
        rises = np.median(last) > np.quantile(column[stopped], 2 / 3) and spread(last) < spread(column[stopped]) / 2
        peak = np.quantile([column[start:stop].max() for start, stop in stops], 1 - RARE)
        if rises and peak < np.quantile(column[~stopped], 1 / 3):
            levels[j] = float(peak + np.median(column[~stopped])) / 2
    return levels


def _stopped(values: Array, levels: dict[int, float]) -> Array:
    return np.logical_and.reduce([values[:, j] <= level for j, level in levels.items()])


def _any_above(levels: dict[int, float], channels: tuple[str, ...]) -> Formula:
    """As a user would write it."""
    rounded = sorted((j, float(f"{level:.3g}")) for j, level in levels.items())
    text = " or ".join(f"{quoted(channels[j])} > {level:g}" for j, level in rounded)
    return Formula(text, (*(step for j, level in rounded for step in (j, level, ">")), *["or"] * (len(rounded) - 1)))


def spread(readings: Array) -> float:
    """The median absolute deviation."""
    return float(np.nanmedian(np.abs(readings - np.nanmedian(readings))))
