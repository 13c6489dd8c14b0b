"""Readings to standard deviations of the history: units, angles that wrap, and readings that cannot be."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from offnormal.core.run import OVERFLOWS, Array
from offnormal.method.kernel import kernel
from offnormal.method.parts import part

FINEST = 1e-6  # of a reading: single precision resolves no less, so no scale is smaller
TURN = 360.0  # degrees
WIDEST_ANGLE = 20.0  # degrees: a vane that has been all round is no less exact for that
NEARLY_A_TURN = 0.9 * TURN


@part("scaling")
@dataclass(frozen=True)
class Scaling:
    """Arrays are (channels,), in the channels' units."""

    mean: Array
    scale: Array
    angle: Array  # bool
    valid: Array  # (2, channels) the lowest and highest possible reading
    rails: Array  # (2, channels) the ends of its range at which it has rested, as a valve does; else infinite
    working: Array  # for a channel that often rests at its lowest, as power at night: its median otherwise. Else -inf
    step: Array  # the usual one from row to row, scaled
    resolution: Array  # the least difference between two of its readings; 0 for a constant

    @cached_property
    def bounds(self) -> Array:
        """(2, channels) the range of an estimate: what is possible, and within the rails. An angle has none."""
        bounded = ~self.angle & (self.valid[0] < self.valid[1]) & (self.rails[0] < self.rails[1])
        ends = [np.maximum(self.valid[0], self.rails[0]), np.minimum(self.valid[1], self.rails[1])]
        return np.where(bounded, ends, [[-np.inf], [np.inf]])

    def scaled(self, values: Array) -> tuple[Array, Array]:
        """The scaled readings, with NaN for those that are missing or impossible; and which are impossible."""
        return _scale(self.mean, self.scale, self.angle, self.valid, values)


def learn_scaling(values: Array, angle: Array, valid: Array) -> Scaling:
    """From healthy rows. A constant has shown no scale, so any change that is not rounding is far."""
    known = np.ma.masked_invalid(values)
    mean, spread = known.mean(axis=0).filled(0.0), known.std(axis=0).filled(0.0)
    for j in np.flatnonzero(angle):
        mean[j] = np.angle(np.nansum(np.exp(1j * np.radians(values[:, j]))), deg=True) % TURN
        spread[j] = min(np.nanstd((values[:, j] - mean[j] + TURN / 2) % TURN), WIDEST_ANGLE)
    spread = np.maximum(spread, FINEST * np.maximum(np.abs(mean), FINEST))
    step = np.abs(np.diff(known, axis=0)).mean(axis=0).filled(0.0) / spread
    gaps = np.ma.masked_invalid(np.diff(np.sort(values, axis=0), axis=0))
    resolution = np.ma.masked_equal(gaps, 0).min(axis=0).filled(0.0)
    return Scaling(mean, spread, angle, valid, _rails(values, angle), _working(values), step, resolution)


def _rails(values: Array, angle: Array) -> Array:
    ends = np.array([np.fmin.reduce(values), np.fmax.reduce(values)])
    rests = np.array([((values[1:] == end) & (values[:-1] == end)).sum(axis=0) for end in ends])
    return np.where((rests >= 3) & ~angle, ends, [[-np.inf], [np.inf]])


def _working(values: Array) -> Array:
    above = np.ma.masked_invalid(np.where(values > np.fmin.reduce(values), values, np.nan))
    share = above.count(axis=0) / np.maximum((~np.isnan(values)).sum(axis=0), 1)
    return np.where(np.abs(share - 0.5) < 1 / 4, np.ma.median(above, axis=0).filled(0.0), -np.inf)


def wraps(values: Array) -> Array:
    """Which channels are angles: they keep within one turn, and pass from one end of it straight to the other."""
    known = np.ma.masked_invalid(values)
    low, high, steps = known.min(axis=0), known.max(axis=0), np.abs(np.diff(known, axis=0))
    within = ((low >= 0) & (high <= TURN)) | ((low >= -TURN / 2) & (high <= TURN / 2))
    across, far = (steps > NEARLY_A_TURN).sum(axis=0), (steps > TURN / 2).sum(axis=0)
    return np.ma.filled(within & (high - low > 0.97 * TURN) & (across > far / 4), False)


@kernel
def _scale(mean: Array, scale: Array, angle: Array, valid: Array, values: Array) -> tuple[Array, Array]:
    """A row's angles go round together with its first one, so that their differences survive the passing of north."""
    scaled, impossible = np.empty(values.shape), np.empty(values.shape, np.bool_)
    for t in range(len(values)):
        lead = np.nan
        for j in range(len(mean)):
            value = values[t, j]
            overflowed = value == OVERFLOWS[0] or value == OVERFLOWS[1] or abs(value) > 1e30
            impossible[t, j] = overflowed or value < valid[0, j] or value > valid[1, j]
            offset = np.nan if impossible[t, j] else value - mean[j]
            if angle[j]:
                offset -= TURN * np.rint((offset - (0.0 if np.isnan(lead) else lead)) / TURN)
                lead = offset if np.isnan(lead) else lead
            scaled[t, j] = offset / scale[j]
    return scaled, impossible
