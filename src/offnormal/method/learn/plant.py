"""Healthy rows to a description of the plant, and to its signals on rows that it has not seen."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from offnormal.core.run import Array
from offnormal.method.charts.chart import mean_of
from offnormal.method.condition import Condition
from offnormal.method.condition.cycle import by_phase, learn_cycle
from offnormal.method.condition.modes import find_groups, learn_modes
from offnormal.method.condition.rounding import learn_rounding
from offnormal.method.condition.scaling import Scaling
from offnormal.method.learn.time_constant import LEAST, learn_time_constant
from offnormal.method.limits import wander
from offnormal.method.plant import Plant
from offnormal.method.predict import Predictor
from offnormal.method.predict.drivers import Drivers, choose_drivers, regress
from offnormal.method.predict.gaussian import stacked, terms_of
from offnormal.method.predict.regression import FOLDS, LEAST_SPREAD, completed, in_folds, learn_gaussian
from offnormal.method.predict.signals import Signals
from offnormal.method.records import joined, rows_of

ARRAY_RIDGE = 0.01  # the least ridge in a sensor array: each estimate then rests on several sensors, which age apart
FEWEST_IN_A_MODE = 50  # rows


class Roles(NamedTuple):
    """What the settings say of the channels."""

    inputs: Array  # (channels,) bool
    calculated: Array  # (channels,) bool: it would predict its ingredients exactly, so it predicts nothing
    sources: dict[int, Array]  # the channels that a channel is predicted from, where that is given
    effects: Array  # (channels,) bool: the settings say that other things move it, so it is no driver
    array: bool  # only the sensors are watched


class Learned(NamedTuple):
    """Mode 0 holds every row, so the rows of the other modes are held out twice."""

    plant: Plant
    folds: list[Plant]  # each without one block of each mode's rows
    time_constant: float
    drivers: Array  # (channels,) bool
    held_out: Signals  # each row under the fold that did not learn it, mode by mode
    rows: Array  # its place in the history
    fold: Array

    @property
    def fold_of_rows(self) -> Array:
        """For each row of the history, the fold that did not learn it in its own mode."""
        fold = np.zeros(self.rows.max() + 1, int)
        fold[self.rows] = self.fold  # mode 0 comes first, so a row's own mode has the last word
        return fold

    @property
    def wandering(self) -> Array:
        """(channels,) bool: its level drifts when healthy."""
        mode = self.held_out.mode
        return wander(np.nan_to_num(self.held_out.reading.value[mode == mode[-1]])) > 1 / 3


def learn_plant(values: Array, fresh: Array, scaling: Scaling, roles: Roles, lasting: float) -> Learned:
    """`lasting` rows make a way of running; a shorter visit may have been a fault."""
    condition, time_constant = _learn_condition(values, fresh, scaling, roles, lasting)
    found, whole = condition.run(values, fresh), condition.run(values, fresh, mode=np.zeros(len(values), np.int64))
    members = [np.flatnonzero((found.mode == k) | (k == 0)) for k in range(len(condition.modes.scale))]
    modes = [  # mode 0 judges the rows after each change of mode, so it must learn with the restarts that those bring
        rows_of(found if k else whole, rows)._replace(restart=found.restart[rows] | (np.diff(rows, prepend=-2) > 1))
        for k, rows in enumerate(members)
    ]

    measured = [(np.where(roles.calculated, np.float32("nan"), mode.deviation), mode.restart) for mode in modes]
    fits = learn_gaussian(measured, time_constant, ARRAY_RIDGE if roles.array else 0.0)
    drivers = choose_drivers(measured[0][0], roles.inputs, ~roles.effects)
    sources = drivers & ~np.eye(len(drivers), dtype=bool)
    for channel, given in roles.sources.items():
        sources[channel] = given
    filled, regressions = [completed(mode.deviation) for mode in modes], []
    for mode, rows, fit in zip(modes, filled, fits, strict=True):
        terms = terms_of(fit.whole.spans, fit.whole.extent[0], rows, mode.restart)
        regressions.append(regress(terms, rows, sources, in_folds(len(rows))))

    sole, jitter = np.isin(np.arange(len(drivers)), list(roles.sources)), np.zeros(condition.modes.centre.shape)
    extent, predictors = np.array([[rows.min(axis=0), rows.max(axis=0)] for rows in filled], float), []
    for f in range(FOLDS + 1):  # the last has learned all rows
        gaussian = replace(stacked([(*fit.folds, fit.whole)[f] for fit in fits]), extent=extent)
        weights, offsets = map(np.array, zip(*(mode[f] for mode in regressions), strict=True))
        predictors.append(Predictor(gaussian, Drivers(weights, offsets, sole), jitter, roles.inputs))

    def held_out() -> Signals:
        blocks = []
        for mode in modes:
            for predictor, block in zip(predictors, in_folds(len(mode.mode)), strict=False):
                rows = rows_of(mode, block)
                rows = rows._replace(restart=rows.restart | (np.arange(len(rows.restart)) == 0))
                blocks.append(predictor.step(predictor.start(), rows))
        return joined(blocks)

    signals = held_out()
    if sole.any() or condition.cycle.phases > 1:  # their spreads show only now
        residuals = [rows_of(signals, signals.mode == k) for k in range(len(modes))]
        spread = np.sqrt([mean_of(one.residual.value**2) for one in residuals]).clip(LEAST_SPREAD)
        spread = np.where(sole, spread, predictors[0].gaussian.spread)
        jitter = np.array([_jitter(one, condition.cycle.phases) for one in residuals])
        predictors = [replace(one, gaussian=replace(one.gaussian, spread=spread), jitter=jitter) for one in predictors]
        signals = held_out()
    driven = np.sqrt([mean_of(signals.drivers.value[signals.mode == k] ** 2) for k in range(len(modes))])
    predictors = [replace(one, drivers=replace(one.drivers, spread=driven.clip(LEAST_SPREAD))) for one in predictors]
    *folds, plant = (Plant(condition, one) for one in predictors)
    fold = [np.full(block.stop - block.start, f) for rows in members for f, block in enumerate(in_folds(len(rows)))]
    return Learned(plant, folds, time_constant, drivers, signals, np.concatenate(members), np.concatenate(fold))


def _learn_condition(
    values: Array, fresh: Array, scaling: Scaling, roles: Roles, lasting: float
) -> tuple[Condition, float]:
    """The cycle, the modes and the time constant. A cycle is its own: only a whole one shows how the plant stands."""
    scaled, _ = scaling.scaled(values)
    cycle = learn_cycle(scaled, fresh)
    phase = cycle.run(scaled, fresh)
    steady = np.where(roles.calculated, np.nan, scaled - by_phase(scaled, phase, cycle.phases, np.zeros(1))[phase])
    least = max(FEWEST_IN_A_MODE, 3 * values.shape[1])
    groups = [np.arange(len(values))] if roles.array else find_groups(np.nan_to_num(steady), least)
    if cycle.phases > 1:
        time_constant = max(float(cycle.phases), LEAST)
    else:
        time_constant = learn_time_constant(_within(groups, steady), fresh)
    modes = learn_modes(scaled, fresh, phase, [rows for rows in groups if len(rows) >= lasting], time_constant)
    return Condition(scaling, learn_rounding(values), cycle, modes), time_constant


def _within(groups: list[Array], scaled: Array) -> Array:
    """Each row's deviation from the mean of its group, in standard deviations of that."""
    deviations = scaled.copy()
    for rows in groups:
        deviations[rows] -= np.nansum(scaled[rows], axis=0) / len(rows)
    spread = np.sqrt(np.nansum(deviations**2, axis=0) / len(deviations))
    return deviations / np.where(spread > 0, spread, 1.0)


def _jitter(mode: Signals, phases: int) -> Array:
    """(phases, channels) the residual's variance in each phase, beyond twice that of the usual phase."""
    squares = by_phase(mode.residual.value.astype(float) ** 2, mode.phase, phases, np.zeros(1))
    return (squares - 2 * np.median(squares, axis=0)).clip(0)
