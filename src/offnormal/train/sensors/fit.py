"""Learn the habits and the panels, set the limits on held-out rows, and train the network."""

from dataclasses import replace
from itertools import pairwise
from typing import Any

import numpy as np

from offnormal.core.run import Array, Schema
from offnormal.core.training import Training
from offnormal.method.sensors import SensorModel
from offnormal.method.sensors.agreement import BACKED
from offnormal.method.sensors.signal import smoothing
from offnormal.train.sensors.habits import drop_glitches, learn_habits, learn_pace, peak_of, running_mean, usual_peak
from offnormal.train.sensors.panels import learn_panels, relatives

FOLDS = 4
MOST_READINGS = 4_000_000  # for the panels and their limits; a longer history is sampled in 32 stretches
MARGINS = (1.5, 1.5, 2.0)  # of a limit, over the highest held-out evidence
UNLIMITED = 1e6


def fit_sensor_model(
    healthy: list[Array], schema: Schema, *, name: str = "default", steady: bool, training: Training
) -> tuple[SensorModel, dict[str, Any]]:
    """A model from unbroken healthy stretches in time order, with its training curves and validation figures."""
    from offnormal.train.sensors.network import fit_network

    values = np.concatenate(healthy, dtype=float)
    fresh = np.concatenate([np.arange(len(stretch)) == 0 for stretch in healthy])
    drop_glitches(values)
    model, validation = fit_evidence(values, fresh, schema, steady)
    network, curves, accuracy = fit_network(values, fresh, model, name, training)
    return replace(model, network=network), {"curves": curves, "validation": validation | accuracy}


def fit_evidence(values: Array, fresh: Array, schema: Schema, steady: bool) -> tuple[SensorModel, dict[str, float]]:
    """The model without its network, and the share of held-out rows in which it blames a sensor."""
    habits = learn_habits(values, fresh, schema, steady)
    judged = habits["judged"] > 0
    values, fresh = _sample(values, fresh)
    scaled = (values - habits["mean"]) / habits["scale"]
    pace = learn_pace(scaled[:, judged], fresh)
    level, slow = (_smooth(scaled, fresh, rows) for rows in smoothing(pace))
    habits["jitter"], habits["movement"] = _mean_square(scaled - level), np.sqrt(_mean_square(level - slow)) + 1e-6

    folds = [slice(*edges) for edges in pairwise(np.linspace(0, len(values), FOLDS + 1).astype(int))]
    levels, fold_levels = learn_panels(level, folds, judged, BACKED)
    movements, fold_movements = learn_panels((level - slow) / habits["movement"], folds, judged, 0.7)

    habits["backed"] = levels.members[:, 0] >= 0
    habits["due"] = 0.3 * np.minimum(1 / movements.precision[:, -1, -1], 1) ** 2

    # A level that differs from one part of the history to the next has not yet shown how far it goes.
    between = np.mean([_mean(level[fold]) ** 2 for fold in folds], axis=0)
    habits["wandering"] = np.interp(between / (_mean_square(level) + 1e-9), [0.3, 0.7], [1 if steady else 1.4, 5])
    habits["slack"] = 5 * (1 + np.sqrt(4 * pace / len(values))) if steady else 6  # few rows: less sure
    habits["reach"] = [max(1.5 * peak_of(np.nan_to_num(np.abs(one))), 1) for one in level.T] * habits["wandering"]
    related = relatives(level, np.where(fresh[1:, None], np.nan, np.diff(scaled, axis=0)))
    model = SensorModel(_table(habits), levels, movements, related, pace, steady)
    held_out = [replace(model, levels=a, movements=b) for a, b in zip(fold_levels, fold_movements, strict=True)]

    limits = ("apart", "discord", "mute")
    lenient = habits.copy()
    for field in (*limits, "rest", "rail_rest", "jump", "rough"):
        lenient[field] = UNLIMITED
    peaks = []
    for one, fold in zip(held_out, folds, strict=True):
        one = replace(one, habits=_table(lenient))
        state = one.start()
        for rows in np.array_split(np.arange(fold.start, fold.stop), 4):
            peaks.append(one.measure(state, values[rows], fresh[rows])[1] * UNLIMITED)
    leasts = (1, max(0.4, 24 / pace), max(0.7, 48 / pace))
    for field, least, margin, peak in zip(limits, leasts, MARGINS, usual_peak(np.array(peaks)).T, strict=True):
        habits[field] = np.maximum(margin * peak, least)

    blamed = 0
    for one, fold in zip(held_out, folds, strict=True):
        one = replace(one, habits=_table(habits))
        blamed += one.advance(one.start(), values[fold], fresh[fold]).kind.any(axis=1).sum()
    return replace(model, habits=_table(habits)), {"healthy_rows_blamed": float(blamed / len(values))}


def _sample(values: Array, fresh: Array) -> tuple[Array, Array]:
    most = max(MOST_READINGS // values.shape[1], 16_000)
    if len(values) <= most:
        return values, fresh
    rows = (np.linspace(0, len(values) - most // 32, 32).astype(int)[:, None] + np.arange(most // 32)).ravel()
    return values[rows], fresh[rows] | (np.diff(rows, prepend=-2) > 1)


def _smooth(scaled: Array, fresh: Array, rows: float) -> Array:
    """Running means that start again after a gap, hold through missing readings, and are missing where they are."""
    missing = np.isnan(scaled)
    smooth = np.empty_like(scaled)
    for start, stop in pairwise([*np.flatnonzero(fresh), len(scaled)]):
        absent = missing[start:stop]
        latest = np.maximum.accumulate(np.where(absent, absent.argmin(axis=0), np.arange(stop - start)[:, None]))
        held = np.nan_to_num(np.take_along_axis(scaled[start:stop], latest, axis=0))
        smooth[start:stop] = running_mean(held, rows, held[0])
    smooth[missing] = np.nan
    return smooth


def _mean(view: Array) -> Array:
    return np.nansum(view, axis=0) / np.maximum(np.isfinite(view).sum(axis=0), 1)


def _mean_square(view: Array) -> Array:
    return _mean(view**2)


def _table(habits: Array) -> dict[str, Array]:
    return {field: habits[field].copy() for field in habits.dtype.names or ()}
