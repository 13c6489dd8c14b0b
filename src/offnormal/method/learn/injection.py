"""Sensor faults that last, injected into a healthy signal."""

import numpy as np

from offnormal.core.run import Array

# Each kind's size when it is mild and when it is severe: in standard deviations, or as a factor or a share of the rows.
SIZES = {
    "spikes": (5, 20),
    "noise": (1, 8),
    "gain": (1.4, 3),
    "offset": (3, 12),
    "drift": (4, 20),
    "saturation": (0.6, 0.15),
    "low_sensitivity": (0.3, 0.03),
    "other": (1, 4),
}
SPIKED = (0.02, 0.1)  # of the rows
BURSTS = 20  # of dropouts, at least


def fault(signal: Array, kind: str, mean: float, spread: float, size: float, rng: np.random.Generator) -> Array:
    """`signal` from the onset on, under a fault that lasts to its end.

    `mean` and `spread` are the sensor's healthy mean and standard deviation. `size` runs from 0, mild, to 1, severe.
    """

    def between(mild: float, severe: float) -> float:
        return float(mild * (severe / mild) ** size)

    rows, sign, amount = len(signal), rng.choice([-1.0, 1.0]), between(*SIZES.get(kind, (1, 1)))
    match kind:
        case "dead":
            return np.zeros(rows)
        case "stuck":
            return np.full(rows, signal[0])
        case "spikes":
            struck = rng.random(rows) < between(*SPIKED)
            struck[0] = True
            return signal + struck * sign * spread * amount * rng.uniform(0.7, 1.3, rows)
        case "noise":
            return signal + rng.normal(0, spread * amount, rows)
        case "gain":
            return signal * amount
        case "offset":
            return signal + sign * spread * amount
        case "drift":
            return signal + np.linspace(0, sign * spread * amount, rows)
        case "saturation":
            return np.minimum(signal, np.quantile(signal, amount))
        case "low_sensitivity":
            return mean + (signal - mean) * amount
        case "dropouts":
            return np.where(bursts(rows, 1, max(2, rows // BURSTS), rng), 0.0, signal)
        case "other":
            return signal[0] + amount * random_walk(rows, spread, rng)
    raise ValueError(kind)


def bursts(rows: int, shortest: float, longest: float, rng: np.random.Generator) -> Array:
    """True half of the time, from the first row on, in stretches of `shortest` to `longest` rows."""
    edges = np.cumsum(rng.uniform(shortest, longest, int(rows / shortest) + 1))
    return np.searchsorted(edges, np.arange(rows), side="right") % 2 == 0


def random_walk(rows: int, spread: float, rng: np.random.Generator) -> Array:
    """A walk from 0, scaled to a standard deviation of `spread`."""
    walk = np.cumsum(rng.normal(size=rows))
    return (walk - walk[0]) * spread / (walk.std() or 1.0)
