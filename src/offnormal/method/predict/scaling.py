"""Readings to standard deviations: units, angles that wrap, rounding, and readings that cannot be."""

from typing import NamedTuple

import numpy as np

from offnormal.core.run import OVERFLOWS, Array
from offnormal.method.kernel import kernel, step
from offnormal.method.row import Row

FARTHEST = 1e4  # standard deviations; keeps single precision finite
FINEST = 1e-6  # of a reading: single precision resolves no less, so no scale is smaller
TURN = 360.0
WIDEST_ANGLE = 20.0  # degrees: a vane that has been all round is no less exact for that


class Scaling(NamedTuple):
    """Arrays are (channels,), in the channels' units."""

    mean: Array
    scale: Array
    angle: Array  # bool
    valid: Array  # (2, channels) the lowest and highest possible reading
    step: Array  # the usual one from row to row, scaled
    grain: float  # the last decimal place that the history used


def learn_scaling(values: Array, angle: Array, valid: Array) -> Scaling:
    """From healthy rows. A constant has shown no scale, so any change that is not rounding is far."""
    known = np.ma.masked_invalid(values)
    mean, spread = known.mean(axis=0).filled(0.0), known.std(axis=0).filled(0.0)
    for j in np.flatnonzero(angle):
        mean[j] = np.angle(np.nansum(np.exp(1j * np.radians(values[:, j]))), deg=True) % TURN
        spread[j] = min(np.nanstd((values[:, j] - mean[j] + TURN / 2) % TURN), WIDEST_ANGLE)
    grains = [_grain_of(row) for row in values[:: 1 + len(values) // 200]]
    spread = np.maximum(spread, np.maximum(FINEST * np.abs(mean), 1e-12))
    return Scaling(
        mean, spread, angle, valid, np.abs(np.diff(known, axis=0)).mean(axis=0).filled(0.0) / spread, min(grains)
    )


def wraps(values: Array) -> Array:
    """Which channels are angles: they keep within one turn, and pass from one end of it straight to the other."""
    known = np.ma.masked_invalid(values)
    low, high, steps = known.min(axis=0), known.max(axis=0), np.abs(np.diff(known, axis=0))
    within = ((low >= 0) & (high <= TURN)) | ((low >= -TURN / 2) & (high <= TURN / 2))
    across, far = (steps > 0.9 * TURN).sum(axis=0), (steps > 0.5 * TURN).sum(axis=0)
    return np.ma.filled(within & (high - low > 0.97 * TURN) & (across > far / 4), False)


def scaled(scaling: Scaling, values: Array) -> Array:
    """Many rows, with NaN for what is absent."""
    out = np.empty(values.shape)
    _scale_all(scaling, np.ascontiguousarray(values, float), Row.blank(values.shape[1]), out)
    return out


@step
def scale(scaling: Scaling, values: Array, row: Row) -> None:
    """Take a row in. Angles go round together, so that their differences survive the passing of north."""
    grain, lead = _grain(values, scaling.grain), np.nan
    for j in range(len(values)):
        value = row.reading[j] = values[j]
        row.absent[j] = not (scaling.valid[0, j] <= value <= scaling.valid[1, j]) or overflows(value)
        offset = 0.0 if row.absent[j] else value - scaling.mean[j]
        if scaling.angle[j] and not row.absent[j]:
            offset -= TURN * np.rint((offset - (0.0 if np.isnan(lead) else lead)) / TURN)
            lead = offset if np.isnan(lead) else lead
        row.scaled[j] = min(max(offset / scaling.scale[j], -FARTHEST), FARTHEST)
        row.coarse[j] = grain / scaling.scale[j] if grain > scaling.grain else 0.0
        if row.coarse[j] > FARTHEST:  # the two are clipped alike
            row.scaled[j], row.coarse[j] = min(max(offset / grain, -9.0), 9.0) * FARTHEST, FARTHEST


@step
def overflows(reading: float) -> bool:
    """`core.run.overflowed`, for one reading."""
    return reading == OVERFLOWS[0] or reading == OVERFLOWS[1] or abs(reading) > 1e30


@step
def _grain(values: Array, finest: float) -> float:
    """The last decimal place of a row. An export rounds all its channels alike, and a sensor that sticks does not."""
    places = 1.0
    for j in range(len(values)):
        while abs(values[j] * places - np.rint(values[j] * places)) > 1e-3:
            places *= 10
            if places * finest > 0.5:
                return finest
    return 1 / places


@kernel
def _grain_of(values: Array) -> float:
    return _grain(values, FINEST)


@kernel
def _scale_all(scaling: Scaling, values: Array, row: Row, out: Array) -> None:
    for t in range(len(values)):
        scale(scaling, values[t], row)
        for j in range(out.shape[1]):
            out[t, j] = np.nan if row.absent[j] else row.scaled[j]
