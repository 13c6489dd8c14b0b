"""Teach the kinds of sensor failure, by injecting each into held-out rows of the history.

A failed sensor is hidden, so its expected value does not depend on its reading. That is why the injection needs no
engine: it changes one column, and leaves the expected values as they are.
"""

from typing import NamedTuple

import numpy as np

from offnormal.core.run import Array
from offnormal.method.condition.scaling import Scaling
from offnormal.method.learn.injection import fault
from offnormal.method.name.failures import LEARNED, NOTHING, Failures, blank_records, describe
from offnormal.method.name.forest import grow

INJECTIONS, MOMENTS = 48, 8  # of each kind; the rows of each that are learned, from its first to its last
MEMORY, LONGEST = 16.0, 128.0  # time constants: of the features; of an injection, which must far outlast them
TREES, DEPTH = 24, 10
BASELINE = 2.0  # standard deviations from a gas sensor's mean to its reading in clean air
POISONED = (0.3, 0.7)  # the share of its response that a poisoned sensor has left
SMALLER = ("offset", "drift", "noise")  # these are found far below the size that `inject` calls mild


class Healthy(NamedTuple):
    """(rows, channels) in the channels' units."""

    reading: Array
    expected: Array
    spread: Array


def learn_failures(healthy: Healthy, scaling: Scaling, sensors: Array, time_constant: float, seed: int) -> Failures:
    """The first three quarters of the rows teach, and injections into the last show how often it is then right."""
    rng, cut = np.random.default_rng(seed), 3 * len(healthy.reading) // 4
    channels = np.flatnonzero(sensors if sensors.any() else ~np.isnan(healthy.reading).all(axis=0))
    taught = _examples(Healthy(*(one[:cut] for one in healthy)), scaling, channels, time_constant, INJECTIONS, rng)
    forest = grow(*taught, len(LEARNED), TREES, seed, max_depth=DEPTH, max_features=0.5)
    features, label = _examples(
        Healthy(*(one[cut:] for one in healthy)), scaling, channels, time_constant, INJECTIONS // 3, rng
    )
    votes = forest.tally(features)
    return Failures(
        forest, _calibration(votes.max(axis=1), votes.argmax(axis=1) == label), len(sensors), MEMORY * time_constant
    )


def _calibration(shares: Array, right: Array) -> Array:
    """In each of a few groups by the share of the votes, that share and Laplace's estimate of being right."""
    groups = np.array_split(np.argsort(shares, kind="stable"), MOMENTS)
    chances = [(right[group].sum() + MOMENTS) / (len(group) + 2 * MOMENTS) for group in groups]
    return np.array([[shares[group].mean() for group in groups], np.maximum.accumulate(chances)])


def _examples(
    healthy: Healthy, scaling: Scaling, channels: Array, time_constant: float, count: int, rng: np.random.Generator
) -> tuple[Array, Array]:
    features, labels = [], []
    for label in np.tile(np.arange(len(LEARNED)), count):
        j, length = rng.choice(channels), int(time_constant * LONGEST ** rng.uniform(1 / 3, 1))
        start = rng.integers(max(len(healthy.reading) - length, 0) + 1)
        reading, expected, spread = (one[start : start + length, j] for one in healthy)
        true = np.where(np.isnan(reading), expected, reading)
        failed = _injected(true, LEARNED[label], scaling.mean[j], scaling.scale[j], rng)
        shows = (np.abs(failed - true) > spread) | (np.diff(failed, prepend=np.nan) == 0)
        age = 1 + np.arange(len(failed)) - shows.argmax()  # rows since it first showed
        onset = np.where(age > 0, 0.0, np.nan)
        wanted = np.isin(age, np.geomspace(min(MOMENTS, age[-1]), age[-1], MOMENTS).astype(int))
        columns = (np.ascontiguousarray(one[:, None]) for one in (failed, expected, spread, onset, wanted))
        features.append(
            describe(MEMORY * time_constant, scaling.scale[[j]], scaling.step[[j]], blank_records(1), *columns)
        )
        labels += [label] * len(features[-1])
    return np.concatenate(features), np.array(labels)


def _injected(true: Array, kind: str, mean: float, scale: float, rng: np.random.Generator) -> Array:
    """An open circuit often reads a little noise and not quite nothing, and a sensor may leap as it sticks."""
    if kind == "stuck" and rng.random() < 0.5:
        true = fault(true, "offset", mean, scale, rng.uniform(-1, 1), rng)
    if kind == "low_sensitivity" and rng.random() < 0.5:
        return _poisoned(true, mean + rng.choice([-BASELINE, BASELINE]) * scale, rng)
    failed = fault(true, kind, mean, scale, rng.uniform(-1 if kind in SMALLER else 0, 1), rng)
    if kind in ("dead", "dropouts") and rng.random() < 0.5:
        return np.where(failed == 0, mean * NOTHING * rng.uniform(0, 0.5, len(true)), failed)
    return failed


def _poisoned(true: Array, baseline: float, rng: np.random.Generator) -> Array:
    """It has lost a part of its distance from the baseline, so its mean has moved too."""
    return baseline + (true - baseline) * rng.uniform(*POISONED)
