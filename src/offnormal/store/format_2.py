"""The manifest of a format 2 model file, as today's parts.

Its description of the plant, and its trees, likelihoods and networks, carry over as they are. Each of its statistics
becomes the chart that measures the same thing, with the limit that it had. It had no view from the drivers and no slow
change charts, so those are off. It had rules for the kinds of sensor failure, which are now learned from rows that its
Gaussian makes up.
"""

from dataclasses import replace
from types import SimpleNamespace as Old
from typing import Any

import numpy as np
from scipy.signal import lfilter

from offnormal.core.run import Array, Schema
from offnormal.method import parts
from offnormal.method.alarms import AlarmRules
from offnormal.method.charts.change import Change
from offnormal.method.charts.chart import Chart
from offnormal.method.charts.flat_line import FlatLine
from offnormal.method.charts.innovation import Innovation
from offnormal.method.charts.level import Level
from offnormal.method.charts.movement import Movement
from offnormal.method.charts.recurrence import Recurrence
from offnormal.method.charts.swing import Swing
from offnormal.method.condition import Condition
from offnormal.method.condition.cycle import Cycle
from offnormal.method.condition.modes import Modes
from offnormal.method.condition.rounding import Rounding
from offnormal.method.condition.scaling import Scaling
from offnormal.method.detector import Detector
from offnormal.method.diagnoser import Diagnoser
from offnormal.method.isolate import Isolation
from offnormal.method.learn.failures import Healthy, learn_failures
from offnormal.method.learn.health import notices_of
from offnormal.method.learn.refit import with_levels
from offnormal.method.limits import LimitRule
from offnormal.method.name.classifier import Classifier
from offnormal.method.name.cusum import Cusum
from offnormal.method.name.failures import Failures
from offnormal.method.plant import Plant
from offnormal.method.predict import Predictor
from offnormal.method.predict.drivers import Drivers
from offnormal.method.predict.gaussian import Gaussian

NOTE = "This model is from an earlier release, and keeps its old limits. A new fit sees much smaller faults."
LEVEL, STEP, ROUGHNESS, GAIN, RECURRENCE, SWING, EXCURSION, _, FLAT_LINE, TREND = range(STATISTICS := 10)
UNKNOWN = -1.5  # its voter has no unknown class, which so stands at a fixed 9% of the votes
REPLACED = (
    "classifier",
    "filter",
    "model",
    "detector",
    "predictor",
    "scaling",
    "cycle",
    "modes",
    "linear",
    "limits",
    "roles",
    "alarm rules",
)
STEP_OVER_ROUGHNESS = 1.3  # the size of a residual's step, over its distance from its mean of three rows


def migrate(stored: dict[str, Any]) -> Diagnoser:
    def build(kind: str, version: int, own: dict[str, Any]) -> Any:
        if kind == "summary":
            own["time_constant"] = own.pop("pace")
        return Old(**own) if kind in REPLACED else parts.KINDS[kind][0](**own)

    return converted(parts.decode(stored, build))


def converted(old: Old) -> Diagnoser:
    """It keeps its fingerprint, so that an asset goes on with its open event."""
    for own in getattr(old, "calculated", ()):
        _take_in(old.detector, own)
    detector = _detector(old)
    return Diagnoser(
        schema=old.schema,
        watch=old.watch,
        condition=old.condition,
        quorum=old.quorum,
        detector=detector,
        notices=notices_of(detector),
        failures=_failures(detector),
        classifier=old.classifier and _classifier(old.classifier),
        network=old.network,
        probe=old.probe,
        reading=old.reading,
        summary=replace(old.summary, notes=(*old.summary.notes, NOTE)),
        fingerprint=old.fingerprint,
    )


def _classifier(old: Old) -> Classifier:
    """Its voter and likelihoods stay. Its confidence was no measured chance, so its names now have none."""
    classes = len(old.classes) + 1
    return Classifier(
        classes=old.classes,
        features=old.features,
        voter=old.voter,
        likelihoods=old.likelihoods,
        cusum=Cusum(old.filter.patience, UNKNOWN),
        shows=old.shows,
        precision=np.full(classes, np.nan),
        trials=np.ones(classes),
        occurrences=old.occurrences,
    )


def _detector(old: Old) -> Detector:
    schema, roles, rules = old.schema, old.detector.roles, old.detector.rules
    calculated = np.arange(len(schema.channels)) >= len(schema.measured.channels)
    ingredients = np.array([np.isin(np.arange(len(calculated)), schema.ingredients(j)) for j in range(len(calculated))])
    isolation = Isolation(
        judged=roles.judged,
        instrument=roles.sensor,
        states=np.isin(schema.channels, list(schema.states)),
        ingredients=ingredients & calculated[:, None],
        process=bool(roles.process),
        sensors=old.watch != "process",
        suspects=int(roles.suspects),
        alone=float(rules.pace + old.detector.predictor.cycle.profile.shape[1]),
    )
    return Detector(
        plant=_plant(old, schema, calculated),
        charts=tuple(sorted(_charts(old.detector), key=lambda chart: chart.span)),
        rule=LimitRule(),
        rules=AlarmRules(rules.on_delay, rules.off_delay, float(rules.hysteresis), float(rules.pace)),
        isolation=isolation,
        direction=old.detector.limits.direction,
        urgent=roles.urgent,
    )


def _plant(old: Old, schema: Schema, calculated: Array) -> Plant:
    was = old.detector.predictor
    valid, rails = was.scaling.valid.copy(), np.array([[-np.inf], [np.inf]]) * np.ones(len(calculated))
    for name, words in schema.states.items():
        valid[1, schema.channels.index(name)] = min(valid[1, schema.channels.index(name)], len(words) - 1)
    scaling = Scaling(
        mean=was.scaling.mean,
        scale=was.scaling.scale,
        angle=was.scaling.angle,
        valid=valid,
        rails=rails,
        working=np.full(len(calculated), -np.inf),
        step=was.scaling.step,
        resolution=np.zeros(len(calculated)),
    )
    condition = Condition(
        scaling, Rounding(float(was.scaling.grain)), Cycle(**vars(was.cycle)), Modes(**vars(was.modes))
    )
    gaussian = Gaussian(**vars(was.linear))
    drivers = Drivers(
        np.zeros((*gaussian.mean.shape, len(calculated)), np.float32), np.zeros(gaussian.trust.shape), calculated
    )
    for own in getattr(old, "calculated", ()):
        _regress(drivers, was, own)
    plant = Plant(
        condition, Predictor(gaussian, drivers, was.jitter, was.inputs & ~calculated, caution=float(was.caution))
    )
    return with_levels(plant, (was.levels * scaling.scale)[:, None])


def _charts(old: Old) -> list[Chart]:
    limit, usual, linear = old.limits.limit, old.limits.usual, old.predictor.linear
    time_constant, phases = float(old.rules.pace), old.predictor.cycle.profile.shape[1]

    def of(statistic: int, factor: float = 1.0) -> Array:
        return limit[:, statistic] * factor

    rails = np.where(np.isnan(old.limits.rails), np.inf, old.limits.rails)
    rough = {
        "view": "residual",
        "keep": np.ones(linear.trust.shape),
        "usual": usual[:, ROUGHNESS] * STEP_OVER_ROUGHNESS,
    }
    leap = np.maximum(of(STEP), np.minimum(of(LEVEL), 6 * linear.spread))  # a residual wanders further than it steps
    return [
        FlatLine(limit=of(FLAT_LINE), rails=rails),
        Level(view="residual", limit=of(LEVEL) + old.ageing / 2),
        Level(view="reading", limit=of(EXCURSION), conclusive=not old.roles.process),
        Change(view="residual", span=4.0, reach=16.0, limit=leap, usual=np.zeros(linear.extent.shape)),
        Innovation(span=8.0, reach=4.0, limit=of(ROUGHNESS, STEP_OVER_ROUGHNESS), **rough),
        Innovation(span=64.0, reach=24.0, limit=of(ROUGHNESS, STEP_OVER_ROUGHNESS), **rough),
        Swing(view="reading", span=time_constant, limit=of(SWING), usual=usual[:, SWING].copy()),
        *([Movement(view="residual", span=time_constant, limit=of(GAIN) + usual[:, GAIN])] * (not old.roles.process)),
        *(
            [Recurrence(view="residual", span=float(phases), limit=of(RECURRENCE) + usual[:, RECURRENCE])]
            * (phases > 1)
        ),
    ]


def _take_in(main: Old, own: Old) -> None:
    """A calculated channel had a detector of its own. Its scaling and limits move into the main one."""
    j, ours, theirs = own.roles.judged.argmax(), main.predictor, own.predictor
    for name in ("mean", "scale", "step"):
        getattr(ours.scaling, name)[j] = getattr(theirs.scaling, name)[j]
    ours.scaling.valid[:, j], ours.modes.scale[:, j] = theirs.scaling.valid[:, j], theirs.modes.scale[0, j]
    ours.modes.centre[:, :, j], ours.modes.reach[:, j] = theirs.modes.centre[0, :, j].mean(), np.inf
    ours.modes.pooled[j], ours.linear.extent[:, :, j] = np.inf, theirs.linear.extent[0, :, j]
    ours.linear.spread[:, j], ours.linear.trust[:, j] = theirs.linear.spread[0, j], 0.0
    covariance = _steady_covariance(theirs)
    unlagged = 1 / np.linalg.inv(covariance)[j, j] - theirs.linear.variance[0, j]  # what its lags and curves explained
    widening = 4 * np.sqrt(max(unlagged, 0.0)) + np.abs(theirs.levels[:, j]).max() / theirs.modes.scale[0, j]
    main.limits.limit[:, :, j], main.limits.usual[:, :, j] = (
        own.limits.limit[0, :, j] + widening,
        own.limits.usual[0, :, j],
    )
    main.limits.direction[j], main.roles.judged[j], main.roles.urgent[j] = (
        own.limits.direction[j],
        True,
        own.roles.urgent[j],
    )


def _steady_covariance(predictor: Old) -> Array:
    channels = len(predictor.inputs)
    return np.linalg.inv(predictor.linear.precision[0].astype(float))[:channels, :channels]


def _regress(drivers: Drivers, main: Old, own: Old) -> None:
    """Write a calculated channel's regression on the readings, moved from its own detector's scale to each mode's."""
    j, theirs = own.roles.judged.argmax(), own.predictor
    precision, mean = np.linalg.inv(_steady_covariance(theirs)), theirs.linear.mean[0, : len(theirs.inputs)]
    weights = -precision[j] / precision[j, j] * theirs.linear.trust[0, j] * (np.arange(len(mean)) != j)
    unit = theirs.modes.scale[0] * theirs.scaling.scale
    origin = theirs.scaling.mean + theirs.modes.centre[0].mean(axis=0) * theirs.scaling.scale
    used = np.abs(weights) > 1e-6  # an ignored channel has no scale
    for mode, (centre, scale) in enumerate(zip(main.modes.centre, main.modes.scale, strict=True)):
        shift = (main.scaling.mean + centre.mean(axis=0) * main.scaling.scale - origin) / unit - mean
        drivers.weights[mode, : len(mean), j] = np.where(used, weights * scale * main.scaling.scale / unit, 0.0)
        drivers.offsets[mode, j] = mean[j] + weights[used] @ shift[used]


def _failures(detector: Detector) -> Failures:
    """From made-up rows: what the others explain of a channel moves as slowly as the plant, and the rest is noise."""
    plant, time_constant, rng = detector.plant, detector.rules.time_constant, np.random.default_rng(0)
    unit, spread = plant.condition.unit[-1], plant.predictor.gaussian.spread[-1].clip(max=1)
    shape, keep = (min(int(128 * time_constant), 2_000_000 // len(unit)), len(unit)), np.exp(-1 / time_constant)
    moving = lfilter([np.sqrt(1 - keep**2)], [1, -keep], rng.normal(size=shape), axis=0) * np.sqrt(1 - spread**2)
    expected = plant.condition.origin[-1].mean(axis=0) + moving * unit
    reading = expected + rng.normal(size=shape) * spread * unit
    scaling = replace(
        plant.condition.scaling, step=np.abs(np.diff(reading, axis=0)).mean(axis=0) / plant.condition.scaling.scale
    )
    healthy = Healthy(reading, expected, (spread * unit * np.ones(shape)).astype(np.float32))
    return learn_failures(healthy, scaling, detector.isolation.instrument, time_constant, seed=0)
