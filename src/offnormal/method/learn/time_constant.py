"""The data's time constant, from which every memory is derived."""

import numpy as np

from offnormal.core.run import Array

LEAST = 16.0  # rows; fewer would leave the running means too noisy


def learn_time_constant(scaled: Array, fresh: Array) -> float:
    """The rows in which a typical channel makes half of its swing.

    The swing is where its variogram first levels off, so that a daily cycle sets the result, and not the seasons.
    """
    stretch = np.cumsum(fresh)
    longest = min(len(scaled) / 16, np.median(np.bincount(stretch)[stretch]) / 4)
    if longest <= LEAST:
        return LEAST
    lags = np.unique(np.sqrt(2.0 ** np.arange(2 * np.log2(longest))).astype(int))  # the same for any length of history
    every = len(scaled) // 5000 + 1
    changes = []
    for lag in lags:
        change = (scaled[lag::every] - scaled[:-lag:every])[stretch[lag::every] == stretch[:-lag:every]]
        changes.append(np.nansum(change**2, axis=0) / np.maximum(np.isfinite(change).sum(axis=0), 1) / 2)
    time_constants = []
    for variogram in np.transpose(changes):
        rise = variogram - variogram[0]
        level = np.flatnonzero((rise[2:] < 1.3 * rise[:-2]) & (rise[:-2] > 0.05))
        swing = rise[level[0]] if len(level) else rise[-1]
        if variogram.any():
            time_constants.append(lags[np.argmax(rise >= swing / 2)] if swing > 0.05 or variogram[0] < 0.5 else 1)
    return max(float(np.median(time_constants or [0])), LEAST)
