"""What each channel's own healthy signal does: its range, its rests, its steps and its pace."""

import numpy as np
from scipy.signal import lfilter

from offnormal.core.run import Array, Schema
from offnormal.method.sensors.records import HABITS
from offnormal.method.sensors.signal import LASTING, ROUGH_ROWS

BLOCKS = 16
LEAST_PACE = 24.0  # rows; fewer would leave the running means too noisy


def usual_peak(blocks: Array) -> Array:
    """The largest of the blocks' peaks (axis 0), unless one stands alone: a glitch must not set a limit."""
    ranked = np.sort(blocks, axis=0)
    return np.minimum(ranked[-1], 3 * ranked[-2]) if len(ranked) > 1 else ranked[-1]


def peak_of(sizes: Array) -> float:
    """`usual_peak` of a series."""
    return float(usual_peak(np.array([block.max(initial=0) for block in np.array_split(sizes, BLOCKS)])))


def drop_glitches(values: Array) -> None:
    """Blank the rare readings that lie far outside the rest of their channel."""
    for column in values.T:
        if np.isfinite(column).any():
            low, high = np.nanquantile(column, [0.002, 0.998])
            if high > low:
                column[np.abs(column - (low + high) / 2) > 3 * (high - low)] = np.nan


def learn_habits(values: Array, fresh: Array, schema: Schema, steady: bool) -> Array:
    """The HABITS that need no other channel. The rest are left at 1."""
    habits = np.ones(len(schema.channels), HABITS)
    stretch = np.cumsum(fresh)
    for habit, name, column in zip(habits, schema.channels, values.T, strict=True):
        rows = np.flatnonzero(~np.isnan(column))
        readings = column[rows] if len(rows) else np.zeros(1)
        distinct, counts = np.unique(readings, return_counts=True)
        habit["blamable"] = name not in schema.inputs
        varies = len(distinct) > 2 and counts.max() < 0.8 * len(rows) and len(rows) >= 20
        habit["judged"] = habit["blamable"] and varies and name not in schema.states
        habit["mean"], habit["scale"] = readings.mean(), readings.std() if len(distinct) > 1 else 1.0
        habit["lowest"], habit["highest"] = distinct[[0, -1]]
        habit["peaky"] = habit["lowest"] >= 0 and habit["highest"] > 2 * habit["mean"] > 0
        if not habit["judged"]:
            continue
        starts = np.flatnonzero(np.diff(readings, prepend=np.nan) != 0)
        rests, railed = np.diff(starts, append=len(readings)), np.isin(readings[starts], distinct[[0, -1]])
        habit["rest"] = max(3 * peak_of(rests[~railed]), 1.5 * rests[~railed].max()) + 3
        habit["rail_rest"] = max(habit["rest"], 3 * rests[railed].max())
        steps = np.diff(readings) / np.diff(rows) / habit["scale"]
        steps[np.diff(stretch[rows]) > 0] = np.nan
        lasting = np.minimum(
            np.abs(steps[:-LASTING]), np.abs(readings[LASTING + 1 :] - readings[: -LASTING - 1]) / habit["scale"]
        )
        bends = np.diff(steps)
        steps, bends = np.abs(steps[~np.isnan(steps)]), np.abs(bends[~np.isnan(bends)])
        if len(bends) < 10:  # rows too scattered to show a shape
            habit["jump"] = habit["rough"] = 1e6
            continue
        habit["jump"] = max(2.5 * peak_of(steps), 1.2 * np.nanmax(lasting, initial=0), 0.5)
        habit["rough"] = max((2 if steady else 3) * peak_of(running_mean(bends, ROUGH_ROWS, bends.mean())), 0.05)
    return habits


def running_mean(values: Array, rows: float, start: Array | float) -> Array:
    """The exponential mean down axis 0, as the runtime keeps it."""
    return start + lfilter([1 / rows], [1, 1 / rows - 1], values - start, axis=0)


def learn_pace(scaled: Array, fresh: Array) -> float:
    """The rows in which a typical channel makes half of its swing.

    The swing is where its variogram first levels off, so that a daily cycle sets the pace, and not the seasons.
    """
    stretch = np.cumsum(fresh)
    longest = min(len(scaled) / 16, np.median(np.bincount(stretch)[stretch]) / 4)
    if longest <= LEAST_PACE or not scaled.shape[1]:
        return LEAST_PACE
    lags, every = (
        np.unique(np.geomspace(1, longest, int(2 * np.log2(longest)) + 1).astype(int)),
        len(scaled) // 5000 + 1,
    )
    changes = []
    for lag in lags:
        change = (scaled[lag::every] - scaled[:-lag:every])[stretch[lag::every] == stretch[:-lag:every]]
        changes.append(np.nansum(change**2, axis=0) / np.maximum(np.isfinite(change).sum(axis=0), 1) / 2)
    paces = []
    for variogram in np.transpose(changes):
        rise = variogram - variogram[0]
        level = np.flatnonzero((rise[2:] < 1.3 * rise[:-2]) & (rise[:-2] > 0.05))
        swing = rise[level[0]] if len(level) else rise[-1]
        paces.append(lags[np.argmax(rise >= swing / 2)] if swing > 0.05 or variogram[0] < 0.5 else 1)
    return max(float(np.median(paces)), LEAST_PACE)
