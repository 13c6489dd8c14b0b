"""Healthy rows to a detector."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from offnormal.core.run import Array
from offnormal.method.alarms import AlarmRules
from offnormal.method.charts import default_charts
from offnormal.method.charts.change import Change
from offnormal.method.charts.chart import Chart, Setting
from offnormal.method.charts.flat_line import FlatLine
from offnormal.method.charts.level import Level
from offnormal.method.condition.scaling import learn_scaling, wraps
from offnormal.method.detector import Detector
from offnormal.method.isolate import Isolation
from offnormal.method.learn.history import FEWEST_READINGS, History, valid_range
from offnormal.method.learn.plant import Learned, Roles, learn_plant
from offnormal.method.learn.refit import long_enough, widened
from offnormal.method.limits import LimitRule
from offnormal.method.name.signatures import patterns_of
from offnormal.method.notices import DRIVERS, Notices
from offnormal.method.predict.regression import FOLDS
from offnormal.method.predict.signals import Signals
from offnormal.method.records import rows_of
from offnormal.method.settings import FitSettings

FEW_VALUES, MOSTLY = 4, 0.8  # a channel with no more values, or with one in more of its rows, is a command or a flag
# In an array the process is meant to change, so all that it has ever done is healthy. Gas sensors age, so their floors
# are wide. They are read directly, and not through a historian that holds a value, so a short rest already tells.
ARRAY_RULE = LimitRule(margin=3.0, quantile=1.0, level=3.0, change=2.0, noise=0.35, rows=8.0)
ARRAY_HYSTERESIS = 0.4  # a failed sensor does not mend by degrees: it only happens to agree for a while


class Health(NamedTuple):
    detector: Detector
    learned: Learned


def learn_health(history: History, values: Array, fresh: Array, settings: FitSettings) -> Health:
    """`values` are the history's healthy rows."""
    schema, array = history.schema, settings.watch == "sensors"
    calculated = np.arange(values.shape[1]) >= len(schema.measured.channels)
    ingredients = np.array([np.isin(np.arange(len(calculated)), schema.ingredients(j)) for j in range(len(calculated))])
    sources = {int(j): ~ingredients[j] & ~calculated for j in np.flatnonzero(calculated)} | history.sources()
    inputs = np.isin(schema.channels, schema.inputs)
    angle = np.array(
        [
            own.angle if own.angle is not None else found
            for own, found in zip(history.channels, wraps(values), strict=True)
        ]
    )
    valid, states = valid_range(history.channels), np.isin(schema.channels, list(schema.states))
    last_code = [len(schema.states[name]) - 1 if name in schema.states else np.inf for name in schema.channels]
    scaling = learn_scaling(values, angle, np.array([valid[0], np.minimum(valid[1], last_code)]))
    usual = np.ma.median(np.ma.masked_invalid(values), axis=0).filled(-np.inf)  # a loss cannot show near a stop
    scaling = replace(scaling, working=np.where(history.resting, usual, scaling.working))
    effects = np.isin(np.arange(len(inputs)), list(sources)) | patterns_of(settings.signature, schema).any(axis=0)
    roles = Roles(inputs, calculated, sources, effects, array)
    learned = learn_plant(values, fresh, scaling, roles, history.lasting)

    judged = ~inputs & ((~np.isnan(values)).sum(axis=0) >= FEWEST_READINGS)
    instrument = judged & _varies(values) & ~states & ~calculated
    isolation = Isolation(
        judged=judged,
        instrument=instrument,
        states=states,
        ingredients=ingredients & calculated[:, None],
        process=not array,
        sensors=settings.watch != "process",
        suspects=max((int(instrument.sum()) - 1) // 2, 1) if array else 1,
        alone=learned.time_constant,
    )
    hysteresis = settings.hysteresis or (ARRAY_HYSTERESIS if array else AlarmRules.hysteresis)
    modes, phases, _ = learned.plant.condition.modes.centre.shape
    setting = Setting(learned.time_constant, phases, hysteresis, array)
    detector = Detector(
        plant=learned.plant,
        charts=tuple(_for_stops(chart.learn(learned.held_out, modes), history) for chart in default_charts(setting)),
        rule=ARRAY_RULE if array else LimitRule(),
        rules=AlarmRules(settings.on_delay, settings.off_delay, hysteresis, learned.time_constant),
        isolation=isolation,
        direction=np.array([{"both": 0.0, "up": 1.0, "down": -1.0}[own.direction] for own in history.channels]),
        urgent=np.array(
            [{"low": np.inf, "high": 0.0}.get(own.priority, own.urgent or np.nan) for own in history.channels]
        ),
    )
    return Health(with_limits(detector, learned), learned)


def _for_stops(chart: Chart, history: History) -> Chart:
    """A change outlasts a stop. And the process can take a channel to 0 if a stop does, though no row shows it."""
    if isinstance(chart, Change):
        return replace(chart, resumes=history.condition is not None)
    if not isinstance(chart, FlatLine):
        return chart
    return replace(chart, rails=np.array([np.where(history.resting, 0.0, chart.rails[0]), chart.rails[1]]))


def _varies(values: Array) -> Array:
    """A state, or a channel that mostly rests, is a command or a flag, whose change is a matter of the process."""
    counts = [np.unique(column[~np.isnan(column)], return_counts=True)[1] for column in values.T]
    return np.array([len(one) > FEW_VALUES and one.max() < MOSTLY * one.sum() for one in counts])


def with_limits(detector: Detector, learned: Learned, folds: int = FOLDS) -> Detector:
    """With every chart's limit set from the first so many blocks of the held-out rows.

    Mode 0 judges the first rows in every other mode, so it then accepts each, however rare that is.
    """
    used, held_out = learned.fold < folds, learned.held_out
    healthy = held_out if used.all() else rows_of(held_out, used)
    charts = [_limited(detector, chart, healthy) for chart in detector.charts]
    for mode in range(1, len(detector.plant.condition.unit)):
        rows = learned.rows[used & (held_out.mode == mode)]  # places in the history, and so among mode 0's rows
        quarters = [rows_of(held_out, long_enough(quarter)) for quarter in np.array_split(rows, 4)]
        charts = [widened(chart, quarters, detector.rules.hysteresis) for chart in charts]
    return replace(detector, charts=tuple(charts))


def _limited(detector: Detector, chart: Chart, held_out: Signals) -> Chart:
    limited = detector.rule.applied(chart, held_out, detector.plant.condition, detector.rules.time_constant)
    roles = detector.isolation
    watched = roles.instrument if chart.measure == "rows" or not roles.process else roles.judged
    if chart.view == "reading" and chart.measure != "rows":  # an angle's own reading leaps as it passes north
        watched = watched & ~detector.plant.condition.scaling.angle
    return replace(limited, limit=np.where(watched, limited.limit, np.inf))


def with_warnings(detector: Detector, warnings: Array) -> Detector:
    """A warning that the user gave is the limit of the residual's level, and no smaller change of another kind alarms.

    `warnings` (channels,) are in the channels' units, and NaN where none is given.
    """
    size, charts = np.where(detector.isolation.judged, warnings, np.nan) / detector.plant.condition.unit, []
    for chart in detector.charts:
        if isinstance(chart, Level) and chart.view == "residual":
            chart = replace(chart, limit=np.where(np.isnan(size), chart.limit, size))
        elif chart.measure != "rows":
            chart = replace(chart, limit=np.fmax(chart.limit, size))
        charts.append(chart)
    return replace(detector, charts=tuple(charts))


def notices_of(detector: Detector) -> Notices:
    """A notice is a share of the way to the level charts' limits, so it has none of its own to learn."""
    gaussian, unit = detector.plant.predictor.gaussian, detector.plant.condition.unit
    warning = np.array(detector.level_limits) * unit
    drivers = detector.plant.predictor.drivers.chosen
    warning[DRIVERS, :, drivers] = np.inf  # the load and the weather may go as they like
    return Notices(
        time_constant=detector.rules.time_constant,
        unit=unit,
        warning=warning,
        urgent=np.where(
            np.isnan(detector.urgent), detector.rules.urgency * warning, np.maximum(detector.urgent, warning)
        ),
        influence=gaussian.influence(0) * unit[0, :, None] / unit[0],
        spread=gaussian.spread[0] * unit[0],
        direction=detector.direction,
        point=1.0 if detector.plant.condition.cycle.phases > 1 else Notices.point,
    )
