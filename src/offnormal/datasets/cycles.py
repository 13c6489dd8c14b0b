"""The MAM-Net paper's preparation: long heater cycles at stable concentrations, then its four sets of windows."""

from collections.abc import Iterable
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
from scipy.interpolate import make_interp_spline

from offnormal.core.errors import InputError
from offnormal.core.run import Array, Run
from offnormal.datasets.faults import PAPER_KINDS, Windows, paper_windows
from offnormal.datasets.mox import CO_STEP, SENSORS

LENGTH = 75
LEVELS = tuple(range(2, 10))  # the eight highest concentrations, in steps of CO_STEP
# Windows of each class at each of those levels. The paper gives no counts for its imbalanced set, and the recording
# has as many exposures of one level as of another, so ours falls evenly from Ds1's count to Ds3's.
SETS = {"Ds1": (266,) * 8, "Ds2": (140,) * 8, "Ds3": (70,) * 8, "imbalanced": tuple(range(266, 69, -28))}

_EDGE = 0.55  # V: halfway between the heater's two levels
_LONG = (24.0, 26.0)  # s
_SETTLED, _TOLERANCE = 120.0, 0.3  # s and ppm: how long, and how closely, a stable concentration has been held


@dataclass(frozen=True)
class Cycles:
    """Healthy heater cycles, in time order."""

    values: Array  # (cycles, sensors, LENGTH)
    level: Array  # (cycles,) the CO concentration, in steps of CO_STEP


def cut_cycles(runs: Iterable[Run]) -> Cycles:
    """Cut out every long heater cycle at a stable concentration, from one rising edge of the heater to the next.

    Args:
        runs: The days of `gas-modulated` or `gas-simulated`, in time order.

    Returns:
        A record whose `values` are the cycles, resampled to the shape (cycles, 14, 75).

    Example:
        >>> from offnormal.datasets import catalog, cycles
        >>> cycles.cut_cycles(catalog.load("gas-simulated").test).values.shape[1:]
        (14, 75)
    """
    cycles, levels = [], []
    for run in runs:
        heater, co = (run.values[:, run.channels.index(name)] for name in ("Heater voltage", "CO"))
        sensors = run.values[:, [run.channels.index(name) for name in SENSORS]]
        for start, stop in pairwise(1 + np.flatnonzero((heater[:-1] <= _EDGE) & (heater[1:] > _EDGE))):
            held = co[np.searchsorted(run.time, run.time[start] - _SETTLED) : stop]
            level = np.rint(co[start] / CO_STEP)
            stable = (np.abs(held - level * CO_STEP) < _TOLERANCE).all() and np.isfinite(sensors[start:stop]).all()
            if stable and _LONG[0] < run.time[stop] - run.time[start] < _LONG[1]:
                time = run.time[start:stop] - run.time[start]
                cycles.append(make_interp_spline(time, sensors[start:stop], k=1)(np.linspace(0, time[-1], LENGTH)).T)
                levels.append(level)
    return Cycles(np.reshape(cycles, (-1, len(SENSORS), LENGTH)), np.array(levels, dtype=int))


def paper_set(cycles: Cycles, name: str, seed: int = 0) -> tuple[Windows, Windows, Windows]:
    """Make one of the MAM-Net paper's sets of windows. The cycles are split 8:1:1 by time, and only then get faults.

    Args:
        cycles: What `cut_cycles` gave.
        name: `Ds1`, `Ds2`, `Ds3` or `imbalanced`.
        seed: The same seed gives the same windows.

    Returns:
        The training, validation and test windows. Each part has `values` and `answers`, which are a classifier's `X`
        and `y`.

    Example:
        >>> from offnormal.datasets import catalog, cycles
        >>> days = catalog.load("gas-simulated")
        >>> train, validation, test = cycles.paper_set(cycles.cut_cycles(days.train + days.test), "Ds3")
        >>> test.values.shape
        (336, 14, 75)
    """
    rng = np.random.default_rng(seed)
    part_of = np.searchsorted([0.8, 0.9], np.arange(len(cycles.level)) / len(cycles.level), side="right")
    peak = cycles.values[part_of == 0].max(axis=(0, 2), initial=0)
    parts = []
    for part, (start, stop) in enumerate(pairwise((0, 0.8, 0.9, 1))):
        injected = []
        for level, total in zip(LEVELS, SETS[name], strict=True):
            count = round(total * stop) - round(total * start)
            found = np.flatnonzero((part_of == part) & (cycles.level == level))
            if len(found) < count:
                raise InputError(
                    f"{name} needs {count} stable cycles at {level * CO_STEP:.1f} ppm between {start:.0%} and "
                    f"{stop:.0%} of the recording, which has {len(found)}. Give all of its days."
                )
            healthy = list(cycles.values[rng.choice(found, count, replace=False)].transpose(0, 2, 1))
            injected.append(paper_windows(healthy, count * (1 + len(PAPER_KINDS)), rng, length=LENGTH, peak=peak))
        columns = zip(*((windows.values, windows.kind, windows.sensor) for windows in injected), strict=True)
        parts.append(Windows(*map(np.concatenate, columns)))
    return parts[0], parts[1], parts[2]
