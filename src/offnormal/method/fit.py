"""Runs to a model."""

from collections.abc import Callable, Iterable
from dataclasses import replace
from importlib.metadata import version
from itertools import compress, pairwise
from typing import Any, NamedTuple

import numpy as np

from offnormal.core.run import Array, Run, Schema, spans
from offnormal.core.summary import Summary
from offnormal.method import calculated, parts
from offnormal.method.accept import accept
from offnormal.method.calibrate import limit_of, summarise
from offnormal.method.classify.learn import VoterTrainer, learn_classes
from offnormal.method.classify.lesson import prepare
from offnormal.method.decide import Roles
from offnormal.method.detector import Detector
from offnormal.method.diagnoser import Diagnoser
from offnormal.method.distrust import bad_stretches, strays
from offnormal.method.health import WANDERS, HeldOut, learn_health
from offnormal.method.history import History, gather, valid_range
from offnormal.method.measure import FLAT_LINE, LEVEL
from offnormal.method.predict.regression import in_folds
from offnormal.method.predict.scaling import learn_scaling, wraps
from offnormal.method.services import find_step
from offnormal.method.settings import FitSettings
from offnormal.method.track import AlarmRules
from offnormal.method.waveform import SensorNetwork

DAY = 86_400.0
LASTING = 0.05  # of the history, or a day if that is less: what lasts so long is a way of running
LASTING_ROWS = 2000  # for a day, where rows have no time
PROBE_ROWS = 96


class Networks(NamedTuple):
    """How to train the networks that the settings name. It is handed in, so that nothing here needs torch."""

    process: VoterTrainer | None = None
    sensors: Callable[[list[Array], Array], tuple[SensorNetwork | None, dict[str, Any]]] | None = None


def fit_runs(
    runs: Iterable[Run],
    settings: FitSettings = FitSettings(),  # noqa: B008
    reading: dict[str, Any] | None = None,
    networks: Networks = Networks(),  # noqa: B008
) -> Diagnoser:
    """Fit on runs, or on a stream of their chunks. `reading` holds the settings that they were read with."""
    history = gather(runs, settings)
    model = _fit(calculated.measured(history), settings, reading, networks)
    for own in calculated.own_histories(history):
        model = calculated.joined(model, _fit(own, settings, None, Networks()))
    return parts.sealed(model)


def _fit(history: History, settings: FitSettings, reading: dict[str, Any] | None, networks: Networks) -> Diagnoser:
    schema, healthy, values = history.schema, history.label == 0, history.values.copy()
    stray = np.zeros(values.shape, bool)
    stray[healthy] = strays(values[healthy])
    values[stray] = np.nan
    lasting = min(LASTING * healthy.sum(), DAY / seconds if (seconds := _row_seconds(schema)) else LASTING_ROWS)
    steps = _level(history, values, healthy) if settings.watch != "sensors" else []
    detector, held_out = _learn(history, values[healthy], history.starts(healthy), settings, lasting)
    if settings.watch != "sensors" and (bad := bad_stretches(held_out, int(healthy.sum()), lasting)).any():
        healthy[healthy] = ~bad
        detector, held_out = _learn(history, values[healthy], history.starts(healthy), settings, lasting)
    time, seen, fresh = history.time[healthy], values[healthy], history.starts(healthy)
    for start, stop in spans(detector.judge(detector.start(), time, seen, fresh).alarmed):
        if stop - start >= lasting:  # too rare for the limits to allow for it, but said to be healthy
            detector = accept(detector, seen[start:stop], fresh[start:stop] | (np.arange(stop - start) == 0), False)[0]
    detector = _with_settings(detector, history)

    judged, backed = detector.roles.judged, detector.predictor.linear.spread[-1] < 0.5**0.5
    notes = [
        f"{count:,} stray readings of {name!r} were not learned."
        for name, count in zip(schema.channels, stray.sum(axis=0).tolist(), strict=True)
        if count
    ]
    summary = Summary(
        version("offnormal"), settings.seed, history.runs,
        dict(zip(history.labels, np.bincount(history.label).tolist(), strict=True)),
        sensor_model=None if settings.watch == "process" else settings.sensor_model,
        modes=max(len(held_out) - 1, 1),
        cycle=detector.predictor.cycle.profile.shape[1],
        pace=detector.rules.pace,
        spans=history.spans(),
        distrusted=tuple(history.period(*stretch) for stretch in history.stretches((history.label == 0) & ~healthy)),
        wandering=tuple(compress(schema.channels, judged & (held_out[-1].healthy.wander > WANDERS))),
        backed=tuple(compress(schema.channels, judged & backed)),
        shape_only=tuple(compress(schema.channels, judged & ~backed)),
        detectable=detector.detectable(schema.channels),
        notes=(*history.notes, *notes, *steps),
        **_false_alarms(held_out, seen, settings, schema),
    )  # fmt: skip

    classifier = network = None
    if settings.watch != "sensors" and len(history.labels) > 1:
        lesson = prepare(history, values, healthy, detector, held_out)
        classifier, figures = learn_classes(lesson, history.labels, detector, settings.seed, networks.process)
        summary = replace(summary, process_model=settings.process_model, **figures)
    if settings.watch != "process" and networks.sensors:
        network, figures = networks.sensors([values[a:b] for a, b in history.stretches(healthy)], detector.roles.sensor)
        summary = replace(summary, **figures | {"curves": summary.curves | figures["curves"]})
    quorum = max((int(np.median((~np.isnan(seen[:, judged])).sum(axis=1))) + 1) // 2, 1)
    learned = (detector, classifier, network, history.condition, quorum, _probe(detector, history))
    return Diagnoser(schema, settings.watch, *learned, reading or {}, summary)


def _level(history: History, values: Array, healthy: Array) -> list[str]:
    """Move the rows before each service, and before any other lasting step, to the newest level. Gives the notes."""
    places, notes, told = np.flatnonzero(healthy), [], history.services
    for row, stop in pairwise([*np.unique(np.searchsorted(places, told)).tolist(), None, None, None]):
        if row not in (0, len(places)) and (step := find_step(values[places[:stop]], row)):  # up to the next service
            values[: places[step.row]] += step.sizes
            moved = [
                f"{name!r} by {size:.3g}"
                for name, size in zip(history.schema.channels, step.sizes, strict=True)
                if size
            ]
            when = history.period(places[step.row], places[step.row] + 1)
            notes.append(
                f"{', '.join(moved)} stepped for good at {when.start} in {when.run}. The new level is the normal one."
            )
    return notes


def _row_seconds(schema: Schema) -> float | None:
    seconds = 1.0 if schema.clock.kind == "dated" else schema.clock.seconds
    return seconds and seconds * schema.period


def _learn(
    history: History, values: Array, fresh: Array, settings: FitSettings, lasting: float
) -> tuple[Detector, list[HeldOut]]:
    schema, process = history.schema, settings.watch != "sensors"
    judged = ~np.isin(schema.channels, schema.inputs) & ((~np.isnan(values)).sum(axis=0) >= 20)
    # A state, or a channel that mostly rests, is a command or a flag, whose change is a matter of the process.
    counts = [
        np.unique(column[~np.isnan(column)], return_counts=True)[1] for column in values[:: 1 + len(values) // 20_000].T
    ]
    varies = np.array([len(one) > 2 and one.max() < 0.8 * one.sum() for one in counts])
    sensor = judged & varies & ~np.isin(schema.channels, list(schema.states))
    urgent = [{"low": np.inf, "high": 0.0}.get(one.priority, one.urgent or np.nan) for one in history.channels]
    roles = Roles(judged, sensor, np.array(urgent), 1 if process else max((int(sensor.sum()) - 1) // 2, 1), process)
    angle = np.array(
        [found if one.angle is None else one.angle for one, found in zip(history.channels, wraps(values), strict=True)]
    )
    rules = AlarmRules(settings.on_delay, settings.off_delay, settings.hysteresis, period=float(schema.period))
    scaling = learn_scaling(values, angle, valid_range(history.channels))
    return learn_health(values, fresh, scaling, roles, rules, settings.false_alarm_rate, lasting)


def _with_settings(detector: Detector, history: History) -> Detector:
    """A warning that the user gave is the limit of the level, and no smaller change of another kind alarms."""
    limit, predictor = detector.limits.limit.copy(), detector.predictor
    for j, one in enumerate(history.channels):
        if one.warning and detector.roles.judged[j]:
            size = one.warning / (predictor.modes.scale[:, j] * predictor.scaling.scale[j])
            limit[:, :FLAT_LINE, j] = np.maximum(limit[:, :FLAT_LINE, j], size[:, None])
            limit[:, LEVEL, j] = size
    direction = np.array([{"both": 0.0, "up": 1.0, "down": -1.0}[one.direction] for one in history.channels])
    return detector._replace(limits=detector.limits._replace(limit=limit, direction=direction))


def _false_alarms(held_out: list[HeldOut], values: Array, settings: FitSettings, schema: Schema) -> dict[str, Any]:
    """The real detector on the last quarter of each mode, with relations and limits from the first three."""
    alarms = []
    for mode in held_out[len(held_out) > 1 :]:
        fold, last = mode.folds[-1], in_folds(len(mode.rows))[-1]
        earlier = (one[: last.start] for one in (mode.charts, mode.own, mode.deviations))
        healthy = summarise(*earlier, fold.predictor.linear.spread[0], fold.rules)  # type: ignore[call-arg, arg-type]
        limit = np.where(
            np.isinf(fold.limits.limit), np.inf, limit_of(healthy, fold.roles.process, settings.false_alarm_rate)
        )
        limit[:, FLAT_LINE] = np.maximum(limit[:, FLAT_LINE], fold.limits.limit[:, FLAT_LINE] / 2)
        fold = fold._replace(limits=fold.limits._replace(usual=healthy.usual[None], limit=limit))
        at = mode.rows[last]
        alarms.append(fold.judge(fold.start(), 1.0 * at, values[at], mode.fresh[last]).alarmed)
    rows, events, seconds = sum(map(len, alarms)), sum(len(spans(one)) for one in alarms), _row_seconds(schema)
    a_day = events / (rows * seconds / DAY) if seconds else None
    return {"held_out": rows, "false_alarms": float(np.concatenate(alarms).mean()), "false_events_a_day": a_day}


def _probe(detector: Detector, history: History) -> Array:
    """Noise about the healthy means: a model file holds none of the user's rows."""
    scaling = detector.predictor.scaling
    noise = np.random.default_rng(0).normal(size=(PROBE_ROWS, len(scaling.mean)))
    noise[-PROBE_ROWS // 3 :, detector.roles.judged.argmax()] *= 30  # so that every stage has something to say
    probe = scaling.mean + noise * scaling.scale
    if history.condition:
        named = [k for j in history.condition.formula.channels for k in history.schema.ingredients(j)]
        probe[:, named] = np.ma.median(np.ma.masked_invalid(history.values[:, named]), axis=0).filled(np.nan)
    return probe
