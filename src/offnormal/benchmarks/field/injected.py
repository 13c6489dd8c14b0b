"""Small faults, added to real healthy rows."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from itertools import product
from typing import NamedTuple

import numpy as np

from offnormal.core.run import HEALTHY, Array, Run, spans
from offnormal.datasets.recording import labels_of

SIZES = (0.5, 1.0, 2.0, 4.0)  # standard deviations of the channel's history
SHAPES = ("step", "ramp", "pair")
STRETCHES, CASES = 12, 4  # drawn from a set; the most cases that they come from
SHORTEST, LONGEST = 300, 1600  # rows of a stretch
VALUES = 20  # a channel with no more distinct readings is a state or a setpoint, and gets no fault

Alarms = Callable[[Run], Array]  # a run, judged from a fresh start, to the rows that alarm; further axes are kept


class Case(NamedTuple):
    """What one model learns, and what it judges."""

    healthy: Array  # (rows, channels)
    test: list[Run]


class Placement(NamedTuple):
    """Healthy test rows, and where a fault goes."""

    case: int
    run: Run
    channels: tuple[int, int]  # the faulty one, and its most correlated partner
    units: Array  # (2,) a fault of size 1 in each, with its sign
    resolution: Array  # (2,)


def draw(cases: Sequence[Case], count: int = STRETCHES, seed: int = 0) -> list[Placement]:
    """Longer healthy stretches are likelier to be drawn. A set that has none gives none."""
    rng = np.random.default_rng(seed)
    found = [
        (number, run[start:stop])
        for number, case in enumerate(cases)
        if _varied(case.healthy).any()
        for run in case.test
        for start, stop in spans(labels_of(run) == HEALTHY)
        if stop - start >= SHORTEST
    ]
    chosen = rng.permutation(sorted({number for number, _ in found}))[:CASES]
    found = [(number, run) for number, run in found if number in chosen]
    lengths, stretches = np.array([len(run) for _, run in found]), []
    for place in rng.choice(len(found), count, p=lengths / lengths.sum()) if found else []:
        number, run = found[place]
        start = rng.integers(max(len(run) - LONGEST, 0) + 1)
        stretches.append(_placed(number, cases[number].healthy, run[start : start + LONGEST], rng))
    return stretches


def _varied(healthy: Array) -> Array:
    return np.array([len(np.unique(column[~np.isnan(column)])) > VALUES for column in healthy.T])


def _placed(case: int, healthy: Array, run: Run, rng: np.random.Generator) -> Placement:
    varied = np.flatnonzero(_varied(healthy))
    clipped = healthy[:, varied].clip(*np.nanpercentile(healthy[:, varied], [1, 99], axis=0))
    centred, spread = np.nan_to_num(clipped - np.nanmean(clipped, axis=0)), np.nanstd(clipped, axis=0)
    own = rng.integers(len(varied))
    correlation = centred.T @ centred[:, own] / np.maximum(spread, 1e-30)
    correlation[own] = 0.0
    partner = np.abs(correlation).argmax()
    units = rng.choice([-1, 1]) * spread[[own, partner]] * [1, np.sign(correlation[partner])]
    channels = (int(varied[own]), int(varied[partner]))
    resolution = np.array([np.nanmin(np.diff(np.unique(healthy[:, j]))) for j in channels])
    return Placement(case, run, channels, units, resolution)


def faults(stretch: Placement) -> Iterator[tuple[float, Run]]:
    """Each size, in each shape. A fault begins in the middle, and a ramp is whole after a quarter of the stretch."""
    progress = np.arange(len(stretch.run)) / len(stretch.run)
    for size, shape in product(SIZES, SHAPES):
        course = progress >= 0.5 if shape == "step" else (4 * progress - 2).clip(0, 1)
        added = np.rint(size * np.outer(course, stretch.units) / stretch.resolution) * stretch.resolution
        values = stretch.run.values.copy()
        values[:, stretch.channels[0]] += added[:, 0]
        if shape == "pair":
            values[:, stretch.channels[1]] += added[:, 1]
        yield size, replace(stretch.run, values=values)


def found(stretches: Sequence[Placement], judges: Sequence[Alarms]) -> Array:
    """For each size, the percentage of the last quarter's rows that alarm because of the fault."""
    gains: dict[float, list[Array]] = {size: [] for size in SIZES}
    for stretch in stretches:
        judge, last_quarter = judges[stretch.case], slice(3 * len(stretch.run) // 4, None)
        untouched = judge(stretch.run)[last_quarter].mean(axis=0)
        for size, run in faults(stretch):
            gains[size].append(np.maximum(judge(run)[last_quarter].mean(axis=0) - untouched, 0.0))
    return 100 * np.array([np.mean(gains[size], axis=0) for size in SIZES])
