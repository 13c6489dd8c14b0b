"""Sensor faults, injected into healthy signals."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from offnormal.core.run import Array

# The MAM-Net paper calls these broken circuit, bias, spike, noise and gain.
PAPER_KINDS = ("dead", "stuck", "spikes", "noise", "gain")
KINDS = (*PAPER_KINDS, "offset", "drift", "saturation", "low_sensitivity", "dropouts", "other")
LEAST_FAULTY = 8  # samples of a paper's window that follow the onset


@dataclass(frozen=True)
class Windows:
    """Windows of an array, each with at most one failed sensor."""

    values: Array  # (windows, channels, time) float32, in the sensors' own units
    kind: Array  # (windows,) 0 for none, else 1 + the index into PAPER_KINDS
    sensor: Array  # (windows,) 0 for none, else 1 + the channel

    @property
    def answers(self) -> Array:
        """(windows, 3) what a sensor network should say: 1 for a fault, its kind, and its sensor."""
        return np.column_stack([self.kind > 0, self.kind, self.sensor])


def paper_fault(signal: Array, kind: str, peak: float, rng: np.random.Generator, size: float = 1.0) -> Array:
    """`signal` from the onset on, under Table 1 of the MAM-Net paper. `peak` is the sensor's largest healthy value.

    `size` scales the spikes, the noise, the gain's excess over 1, and the step with which a sensor sticks.
    """
    rows = len(signal)
    match kind:
        case "dead":
            return np.zeros(rows)
        case "stuck":
            return np.full(rows, signal[0] * (1 + size * rng.uniform(-0.05, 0.05)))
        case "spikes":
            spiked, where = signal.copy(), rng.choice(rows, rng.integers(1, 4), replace=False)
            spiked[where] += size * peak * rng.uniform(0.40, 0.45, len(where))
            return spiked
        case "noise":
            return signal * (1 + size * rng.uniform(-0.4, 0.4, rows))
        case "gain":  # a "constant ratio" in the prose that "varies with time" in the table: so it varies slowly
            return signal * (1 + size * np.linspace(rng.uniform(0.5, 1.0), rng.uniform(0.5, 1.0), rows))
    raise ValueError(kind)


def paper_windows(
    healthy: Sequence[Array],
    count: int,
    rng: np.random.Generator,
    *,
    length: int = 75,
    peak: Array | None = None,
    channels: Sequence[int] | None = None,
    size: float = 1.0,
) -> Windows:
    """`count` random windows, with the paper's faults.

    `healthy` holds (rows, channels) stretches, and no window crosses the end of one. Split before calling this.
    """
    if peak is None:
        peak = np.max([np.abs(stretch).max(axis=0) for stretch in healthy], axis=0)
    return with_paper_faults(draw_windows(healthy, count, length, rng), peak, rng, channels, size)


def with_paper_faults(
    healthy: Array, peak: Array, rng: np.random.Generator, channels: Sequence[int] | None = None, size: float = 1.0
) -> Windows:
    """Six balanced classes: none, and the paper's five faults, each on one of `channels` from a random onset."""
    values, (count, width, length) = healthy.astype(float), healthy.shape
    kinds = rng.permutation(np.arange(count) % (len(PAPER_KINDS) + 1))
    sensors = np.where(kinds > 0, 1 + rng.choice(width if channels is None else channels, count), 0)
    for index in np.flatnonzero(kinds):
        channel, onset = sensors[index] - 1, rng.integers(max(length - LEAST_FAULTY, 0) + 1)
        signal = values[index, channel, onset:]
        signal[:] = paper_fault(signal, PAPER_KINDS[kinds[index] - 1], peak[channel], rng, size)
    return Windows(values.astype(np.float32), kinds, sensors)


def draw_windows(stretches: Sequence[Array], count: int, length: int, rng: np.random.Generator) -> Array:
    """(count, channels, length) copies, every start as likely as any other."""
    starts = np.array([max(len(stretch) - length + 1, 0) for stretch in stretches])
    chosen = rng.choice(len(stretches), count, p=starts / starts.sum())
    firsts = rng.integers(starts[chosen])
    return np.array([stretches[i][first : first + length].T for i, first in zip(chosen, firsts, strict=True)], float)


def lagged(signal: Array, rows: float) -> Array:
    """`signal` through a first-order lag whose time constant is `rows`."""
    from scipy.signal import lfilter  # it takes longer to load than `offnormal inject` takes to run

    keep = np.exp(-1 / rows)
    return signal[0] + lfilter([1 - keep], [1, -keep], signal - signal[0])
