"""Which kind of failure does a failed sensor have? Trees tell it from how the sensor has behaved since its onset.

They learn that from faults which are injected into the user's own history, as MAM-Net does.
"""

from dataclasses import dataclass

import numpy as np

from offnormal.core.run import Array, overflowed
from offnormal.method.detector import Findings
from offnormal.method.kernel import kernel, subroutine
from offnormal.method.name.forest import Forest
from offnormal.method.parts import part
from offnormal.method.plant import Plant

LEARNED = (
    "dead", "stuck", "spikes", "noise", "gain", "offset", "drift", "saturation", "low_sensitivity", "dropouts", "other",
)  # fmt: skip
KINDS = ("", *LEARNED, "overflow", "out_of_range")
FEATURES = 20
NOTHING = 0.05  # of what it should read: a sensor that reads less reads nothing
DECIMALS = 4  # of a feature, so that no tree splits on the noise of arithmetic
TINY = 1e-6  # standard deviations; it keeps ratios finite

_STATE = ("onset", "rows", "first", "last", "last_expected", "rested", "recent")
# Running means since the onset. x is the reading, e its expected value, r their difference, and n the row's number.
_MEANS = ("zero", "resting", "off", "x", "xx", "e", "ee", "xe", "r", "rr", "n", "nn", "rn", "dx", "dr", "drdr")
RECORD = np.dtype([(name, float) for name in (*_STATE, *_MEANS)])


@part("failures")
@dataclass(frozen=True)
class Failures:
    forest: Forest  # its classes are those of LEARNED
    calibration: Array  # (2, points) shares of the votes, and how often the winner was right on held-out injections
    channels: int
    memory: float  # rows

    def start(self) -> Array:
        return blank_records(self.channels)

    def name(self, records: Array, plant: Plant, found: Findings) -> tuple[Array, Array]:
        """(rows, channels) each failed sensor's place in KINDS, or 0; and the chance that this is the right kind."""
        signals, failed, scaling = found.signals, found.isolated.failed, plant.condition.scaling
        kind, confidence = np.zeros(failed.shape, np.int8), np.ones(failed.shape)
        if not np.count_nonzero(np.isfinite(found.alarms.onset)):
            return kind, confidence
        expected, spread = plant.in_units(signals, signals.expected)
        reading, onset = np.where(signals.impossible, np.nan, signals.raw), found.alarms.onset
        features = describe(self.memory, scaling.scale, scaling.step, records, reading, expected, spread, onset, failed)
        if len(features):
            votes = self.forest.tally(features)
            chance = np.interp(votes.max(axis=1), *self.calibration)
            likely = chance >= 0.5
            kind[failed] = np.where(likely, 1 + votes.argmax(axis=1), KINDS.index("other"))
            confidence[failed] = np.where(likely, chance, np.nan)
            impossible = failed & np.isnan(reading) & ~np.isnan(signals.raw)
            overflow = overflowed(signals.raw[impossible])
            kind[impossible] = np.where(overflow, KINDS.index("overflow"), KINDS.index("out_of_range"))
            confidence[impossible] = 1.0
        return kind, confidence


def blank_records(channels: int) -> Array:
    records = np.zeros(channels, RECORD)
    records["onset"] = np.nan
    return records


@subroutine
def _note(record: np.record, memory: float, x: float, e: float, spread: float) -> None:
    """Add a row. Sizes are in the channel's standard deviations."""
    if record.rows == 0:
        record.first, record.last, record.last_expected, record.rested = x - e, x, e, 0
    record.rows += 1
    rate, r, n = 1 / min(record.rows, memory), x - e, record.rows
    dx = abs(x - record.last)
    dr = abs(r - record.last + record.last_expected)
    record.rested = record.rested + 1 if dx == 0 else 0
    record.last, record.last_expected = x, e
    record.recent += max(rate, 1 / 8) * (r - record.recent)
    record.zero += rate * ((abs(x) < NOTHING * abs(e)) - record.zero)
    record.resting += rate * ((dx == 0) - record.resting)
    record.off += rate * ((abs(r) > 1 + 3 * spread) - record.off)
    record.x += rate * (x - record.x)
    record.xx += rate * (x * x - record.xx)
    record.e += rate * (e - record.e)
    record.ee += rate * (e * e - record.ee)
    record.xe += rate * (x * e - record.xe)
    record.r += rate * (r - record.r)
    record.rr += rate * (r * r - record.rr)
    record.n += rate * (n - record.n)
    record.nn += rate * (n * n - record.nn)
    record.rn += rate * (r * n - record.rn)
    record.dx += rate * (dx - record.dx)
    record.dr += rate * (dr - record.dr)
    record.drdr += rate * (dr * dr - record.drdr)


@subroutine
def _deviation(mean: float, square: float) -> float:
    return np.sqrt(max(square - mean * mean, 0.0)) + TINY


@subroutine
def _features(record: np.record, memory: float, spread: float, step: float) -> tuple[float, ...]:
    moved, called = _deviation(record.x, record.xx), _deviation(record.e, record.ee)
    scatter, size = _deviation(record.r, record.rr), abs(record.r) + TINY
    together = np.tanh((record.xe - record.x * record.e) / (moved * called))
    trend = (record.rn - record.r * record.n) / (scatter * _deviation(record.n, record.nn))
    return (
        record.zero,
        record.resting,
        record.rested / record.rows,
        record.off,
        together,
        np.tanh(trend * np.sign(record.r)),
        np.tanh(record.first / (record.recent + TINY)),
        np.tanh(record.r / (record.e + TINY)),
        np.tanh(np.log(moved / called)),
        np.tanh(np.log(moved / called * (abs(record.e) + TINY) / (abs(record.x) + TINY))),  # 0 for a true gain
        scatter / (scatter + size),
        scatter / (scatter + spread),
        size / (size + 1),
        called / (called + spread),
        record.dr / (record.dr + scatter),
        record.dr / (np.sqrt(record.drdr) + TINY),
        record.dx / (record.dx + step + TINY),
        record.dr / (record.dr + step + TINY),
        np.log(min(record.rows, memory) + 1),
        spread,
    )


@kernel
def describe(
    memory: float,
    scale: Array,
    step: Array,
    records: Array,
    reading: Array,
    expected: Array,
    spread: Array,
    onset: Array,
    wanted: Array,
) -> Array:
    """(cells, FEATURES) of the `wanted` cells, row by row. A channel's record begins anew with each onset."""
    features, cell = np.zeros((np.count_nonzero(wanted), FEATURES), np.float32), 0
    for t in range(len(reading)):
        for j in range(len(records)):
            if np.isnan(onset[t, j]) and not wanted[t, j]:
                continue
            record, sigma = records[j], spread[t, j] / scale[j]
            if onset[t, j] != record.onset:
                record.onset, record.rows = onset[t, j], 0
            if not np.isnan(reading[t, j]):
                _note(record, memory, reading[t, j] / scale[j], expected[t, j] / scale[j], sigma)
            if wanted[t, j] and record.rows:
                for place, feature in enumerate(_features(record, memory, sigma, step[j])):
                    features[cell, place] = round(feature, DECIMALS)
            cell += wanted[t, j]
    return features
