"""A model's test of its own false alarms, and limits for a rate that the user asks for."""

from collections.abc import Sequence
from dataclasses import replace

from scipy.special import ndtri

from offnormal.core.run import Array
from offnormal.method.detector import Detector
from offnormal.method.learn.health import Health, with_limits
from offnormal.method.learn.sight import Trial
from offnormal.method.predict.regression import FOLDS, in_folds

FEWEST = 30  # rows in alarm: a rate that allows fewer in the history cannot be measured on it
NOMINAL = 1e-3  # the rate for which the usual limits then stand
TIGHTEST, WIDEST, HALVINGS = 2.0**-8, 4.0, 8  # factors on the limits; the steps of the search between them


def trials(detector: Detector, health: Health, values: Array, fresh: Array) -> list[Trial]:
    """Each block of the history, with the detector whose predictor did not learn it.

    Where modes follow each other, a mode's own relations have seen some of the block, which flatters the test.
    """
    found = []
    for plant, rows in zip(health.learned.folds, in_folds(len(values)), strict=True):
        unseen = replace(plant, predictor=replace(plant.predictor, levels=detector.plant.predictor.levels))
        found.append(Trial(replace(detector, plant=unseen), values[rows], fresh[rows]))
    return found


def last_quarter(health: Health, values: Array, fresh: Array, factor: float) -> Array:
    """The rows of the last block that alarm, with relations and limits from the first three."""
    earlier = with_limits(health.detector, health.learned, FOLDS - 1)
    trial = trials(scaled(earlier, factor), health, values, fresh)[-1]
    return trial.detector.alarmed(trial.values, trial.fresh)


def scaled(detector: Detector, factor: float) -> Detector:
    """With all limits times this, but for the counts of rows: a shorter rest is no smaller fault."""
    charts = [
        chart if chart.measure == "rows" else replace(chart, limit=chart.limit * factor) for chart in detector.charts
    ]
    return replace(detector, charts=tuple(charts))


def factor_for(rate: float, held_out: Sequence[Trial]) -> float:
    """The least factor on the limits at which no more than this share of the held-out rows alarms.

    Rows alarm in runs, so the count is known only roughly. Two standard errors are added to it.
    """
    rows = sum(len(trial.values) for trial in held_out)
    if rate * rows < FEWEST:  # so the tail is taken to be a normal one
        return max(float(ndtri(rate) / ndtri(NOMINAL)), 1.0)
    tight, wide = TIGHTEST, WIDEST
    for _ in range(HALVINGS):
        middle = (tight * wide) ** 0.5
        alarms = sum(scaled(one.detector, middle).alarmed(one.values, one.fresh).sum() for one in held_out)
        tight, wide = (middle, wide) if alarms + 2 * (alarms * FEWEST) ** 0.5 > rate * rows else (tight, middle)
    return wide
