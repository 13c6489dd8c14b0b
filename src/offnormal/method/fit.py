"""Runs to a model."""

from collections.abc import Callable, Iterable
from dataclasses import replace
from importlib.metadata import version
from itertools import compress
from typing import Any, NamedTuple

import numpy as np

from offnormal.core.run import Array, Run, Schema, spans
from offnormal.core.summary import Omission, Summary
from offnormal.method.condition.experience import learn_experience
from offnormal.method.detector import Detector
from offnormal.method.diagnoser import Diagnoser
from offnormal.method.learn import quiet, sight
from offnormal.method.learn.classifier import learn_classifier
from offnormal.method.learn.distrust import bad_stretches
from offnormal.method.learn.examples import gather_examples
from offnormal.method.learn.failures import Healthy, learn_failures
from offnormal.method.learn.health import Health, learn_health, notices_of, with_warnings
from offnormal.method.learn.history import DAY, History, gather, rows_in
from offnormal.method.learn.readings import check_readings
from offnormal.method.learn.refit import refitted
from offnormal.method.learn.voters import VoterTrainer
from offnormal.method.name.signatures import learn_signatures, patterns_of
from offnormal.method.name.waveform import SensorNetwork
from offnormal.method.predict.regression import in_folds
from offnormal.method.records import rows_of
from offnormal.method.settings import FitSettings

PROBE_ROWS, PROBE_FAULT = 96, 30.0  # and the noise in its last third, in standard deviations


class Networks(NamedTuple):
    """How to train the networks that the settings name. It is handed in, so that nothing here needs torch."""

    process: VoterTrainer | None = None
    sensors: Callable[[list[Array], Array], tuple[SensorNetwork | None, dict[str, Any]]] | None = None


class Cleaned(NamedTuple):
    """The history without what is not to be learned as healthy."""

    values: Array  # all rows
    healthy: Array  # (rows,) bool
    omissions: list[Omission]
    notes: list[str]


def fit_runs(
    runs: Iterable[Run],
    settings: FitSettings = FitSettings(),  # noqa: B008
    reading: dict[str, Any] | None = None,
    networks: Networks = Networks(),  # noqa: B008
) -> Diagnoser:
    """Fit on runs, or on a stream of their chunks. `reading` holds the settings that they were read with."""
    return fit_history(gather(runs, settings), settings, reading, networks)


def fit_history(
    history: History,
    settings: FitSettings,
    reading: dict[str, Any] | None = None,
    networks: Networks = Networks(),  # noqa: B008
) -> Diagnoser:
    patterns = patterns_of(settings.signature, history.schema)
    health, cleaned = _learn_health(history, settings)
    values, fresh = cleaned.values[cleaned.healthy], history.starts(cleaned.healthy)

    rate, warnings = settings.false_alarm_rate, np.array([one.warning or np.nan for one in history.channels])
    factor = quiet.factor_for(rate, quiet.trials(health.detector, health, values, fresh)) if rate else 1.0
    detector = _with_rare_health(health.detector, values, fresh, history.lasting)
    detector = with_warnings(quiet.scaled(detector, factor), warnings)
    judged, time_constant = detector.isolation.judged, detector.rules.time_constant
    caught = sight.smallest_caught(quiet.trials(detector, health, values, fresh), judged & np.isnan(warnings))
    summary = replace(
        _summary(history, cleaned, health, settings),
        detectable=sight.as_summary(history.schema.channels, np.where(judged, np.fmin(caught, warnings), np.inf)),
        **_false_alarms(quiet.last_quarter(health, _without_new_tags(values), fresh, factor), history.schema),
    )

    whole = rows_of(health.learned.held_out, slice(len(values)))
    estimates = Healthy(whole.raw, *detector.plant.in_units(whole, whole.expected))
    scaling, instruments = detector.plant.condition.scaling, detector.isolation.instrument
    failures = learn_failures(estimates, scaling, instruments, time_constant, settings.seed)

    classifier = network = signatures = None
    if settings.signature:
        signatures = learn_signatures(tuple(settings.signature), patterns, detector, health.learned.held_out)
    if settings.watch != "sensors" and len(history.labels) > 1:
        examples = gather_examples(history, cleaned.values, cleaned.healthy, detector, failures, health.learned)
        classifier, figures = learn_classifier(examples, history.labels, detector, settings.seed, networks.process)
        summary = replace(summary, process_model=settings.process_model, **figures)
    if settings.watch != "process" and networks.sensors:
        stretches = [cleaned.values[start:stop] for start, stop in history.stretches(cleaned.healthy)]
        network, figures = networks.sensors(stretches, instruments)
        summary = replace(summary, **figures | {"curves": summary.curves | figures["curves"]})
    return Diagnoser(
        schema=history.schema,
        watch=settings.watch,
        condition=history.condition,
        quorum=max((int(np.median((~np.isnan(values[:, judged])).sum(axis=1))) + 1) // 2, 1),
        detector=detector,
        notices=notices_of(detector),
        failures=failures,
        classifier=classifier,
        network=network,
        probe=_probe(detector, history),
        reading=reading or {},
        summary=summary,
        signatures=signatures,
        experience=learn_experience(values, detector.plant.predictor.inputs) if history.schema.inputs else None,
    ).sealed()


def _learn_health(history: History, settings: FitSettings) -> tuple[Health, Cleaned]:
    """Wrong readings go first. Bad stretches show only under a detector, so it is learned again without them."""
    healthy, process = history.label == 0, settings.watch != "sensors"
    values, omissions, notes = check_readings(history, process)
    health = learn_health(history, values[healthy], history.starts(healthy), settings)
    if process and (bad := bad_stretches(health, history.lasting)).any():
        healthy[healthy] = ~bad
        health = learn_health(history, values[healthy], history.starts(healthy), settings)
    return health, Cleaned(values, healthy, omissions, notes)


def _with_rare_health(detector: Detector, values: Array, fresh: Array, lasting: float) -> Detector:
    """Accept what lasted in the history, but was too rare for the limits to allow for it."""
    for start, stop in spans(detector.alarmed(values, fresh)):
        if stop - start >= lasting:
            detector, _ = refitted(detector, values[start:stop], fresh[start:stop], serviced=False)
    return detector


def _summary(history: History, cleaned: Cleaned, health: Health, settings: FitSettings) -> Summary:
    plant, judged, channels = health.detector.plant, health.detector.isolation.judged, history.schema.channels
    backed = plant.predictor.gaussian.spread[-1] ** 2 < 0.5
    distrusted = history.stretches((history.label == 0) & ~cleaned.healthy)
    brief = [] if settings.watch == "sensors" else _brief_faults(history, health.learned.time_constant)
    return Summary(
        version=version("offnormal"),
        seed=settings.seed,
        runs=history.runs,
        rows=dict(zip(history.labels, np.bincount(history.label).tolist(), strict=True)),
        sensor_model=None if settings.watch == "process" else settings.sensor_model,
        modes=max(len(plant.condition.unit) - 1, 1),
        cycle=plant.condition.cycle.phases,
        time_constant=health.learned.time_constant,
        spans=history.spans(),
        services=tuple(history.period(row, row + 1) for row in history.services if row < len(history.time)),
        checksums=history.checksums(),
        distrusted=tuple(history.period(*stretch) for stretch in distrusted),
        wandering=tuple(compress(channels, judged & health.learned.wandering)),
        backed=tuple(compress(channels, judged & backed)),
        shape_only=tuple(compress(channels, judged & ~backed)),
        drivers=tuple(compress(channels, health.learned.drivers)),
        omitted=tuple(cleaned.omissions),
        notes=(*history.notes, *cleaned.notes, *brief),
    )


def _brief_faults(history: History, time_constant: float) -> list[str]:
    return [
        f"The fault {name!r} has too few rows to be known again with any certainty: {rows}. Label more of it."
        for name, rows in zip(history.labels[1:], np.bincount(history.label)[1:].tolist(), strict=True)
        if rows < time_constant
    ]


def _without_new_tags(values: Array) -> Array:
    """A tag that began in the last quarter cannot be tested there on what the first three taught."""
    return np.where(np.isnan(values[: in_folds(len(values))[-1].start]).all(axis=0), np.nan, values)


def _false_alarms(alarmed: Array, schema: Schema) -> dict[str, Any]:
    day = rows_in(DAY, schema)
    a_day = len(spans(alarmed)) / len(alarmed) * day if day else None
    return {"held_out": len(alarmed), "false_alarms": float(alarmed.mean()), "false_events_a_day": a_day}


def _probe(detector: Detector, history: History) -> Array:
    """Noise about the healthy means: a model file holds none of the user's rows."""
    scaling = detector.plant.condition.scaling
    noise = np.random.default_rng(0).normal(size=(PROBE_ROWS, len(scaling.mean)))
    noise[-PROBE_ROWS // 3 :, detector.isolation.judged.argmax()] *= PROBE_FAULT  # so that every stage has a say
    probe = scaling.mean + noise * scaling.scale
    if history.condition:
        named = [k for j in history.condition.formula.channels for k in history.schema.ingredients(j)]
        probe[:, named] = np.ma.median(np.ma.masked_invalid(history.values[:, named]), axis=0).filled(np.nan)
    return probe
