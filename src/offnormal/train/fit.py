"""Runs to a model."""

import hashlib
from collections.abc import Iterable
from dataclasses import asdict, replace
from importlib.metadata import version
from itertools import compress
from typing import Any

import numpy as np

from offnormal.core.run import Array, Run
from offnormal.core.summary import Summary
from offnormal.method import archive
from offnormal.method.alarm import AlarmRules
from offnormal.method.diagnoser import Diagnoser
from offnormal.method.sensors.records import SUSPICION
from offnormal.method.voters import Network
from offnormal.train.baseline import fit_baseline
from offnormal.train.history import History, gather
from offnormal.train.process import fit_process
from offnormal.train.settings import FitSettings
from offnormal.train.validation import with_false_alarms, with_recall

DEFAULTS = FitSettings()
PROBE_ROWS = 96


def fit_runs(runs: Iterable[Run], settings: FitSettings = DEFAULTS, reading: dict[str, Any] | None = None) -> Diagnoser:
    """Fit on runs, or on a stream of their chunks. `reading` holds the settings that they were read with."""
    _check_names(settings)
    history = gather(runs, settings)
    schema, healthy = history.schema, history.label == 0
    alarm = AlarmRules(settings.on_delay, settings.off_delay, settings.hysteresis)
    counts = dict(zip(history.labels, np.bincount(history.label).tolist(), strict=True))
    summary = Summary(version("offnormal"), settings.seed, history.runs, counts, notes=history.notes)
    fitted = process = sensors = None

    if settings.watch != "sensors":
        fresh = history.fresh | np.diff(healthy, prepend=False)
        inputs = np.isin(schema.channels, schema.inputs)
        fitted = fit_baseline(history.values[healthy], fresh[healthy], inputs, settings.false_alarm_rate)
        healthy[healthy] = fitted.trusted
        summary = replace(
            with_false_alarms(summary, alarm, schema, fitted.scores),
            modes=len(fitted.baseline.level_limits),
            distrusted=history.periods((history.label == 0) & ~healthy),
            wandering=tuple(compress(schema.channels, fitted.wandering)),
        )

    suspect = np.zeros(history.values.shape, np.int8)
    if settings.watch != "process":
        from offnormal.train.sensors import fit_sensor_model

        stretches = [history.values[start:stop] for start, stop in history.stretches(healthy)]
        name, steady = settings.sensor_model, settings.watch == "both"
        sensors, report = fit_sensor_model(stretches, schema, name=name, steady=steady, training=settings.training)
        watched = ~np.isin(schema.channels, schema.inputs)
        summary = replace(
            summary,
            sensor_model=name,
            backed=tuple(compress(schema.channels, watched & sensors.backed)),
            shape_only=tuple(compress(schema.channels, watched & ~sensors.backed)),
            sensor_validation=report["validation"],
            curves={"sensor model": report["curves"]} if report["curves"] else {},
        )
        if not steady:
            alarm = replace(alarm, warm_up=0)  # a sensor is judged from its first reading
        elif len(history.labels) > 1:
            suspect = SUSPICION[sensors.advance(sensors.start(), history.values, history.fresh).kind]

    if fitted and len(history.labels) > 1:
        classified = fit_process(history, fitted, suspect, settings)
        process = classified.model
        summary = replace(with_recall(summary, alarm, history, classified), process_model=settings.process_model)
        if isinstance(process.voter, Network):
            alarm = replace(alarm, warm_up=process.voter.window - 1)
            summary = replace(summary, curves={"process model": classified.curve} | summary.curves)

    baseline, probe = fitted.baseline if fitted else None, _probe(history)
    parts = (baseline, process, sensors, history.condition, alarm)
    model = Diagnoser(schema, settings.watch, *parts, probe, reading or {}, summary)
    return replace(model, fingerprint=hashlib.sha256(archive.pack(asdict(model))).hexdigest()[:16])


def _check_names(settings: FitSettings) -> None:
    """A misspelt name is refused before the work, not after it."""
    if (settings.process_model, settings.sensor_model, settings.device) != ("default", "default", "auto"):
        from offnormal import nets
        from offnormal.nets.loop import choose_device

        choose_device(settings.device)
        if settings.process_model != "default":
            nets.entry(settings.process_model, "process")
        if settings.sensor_model != "default":
            nets.entry(settings.sensor_model, "sensor")


def _probe(history: History) -> Array:
    """Noise about the healthy means: a model file holds none of the user's rows."""
    healthy = np.ma.masked_invalid(history.values[history.label == 0])
    noise = np.random.default_rng(0).normal(size=(PROBE_ROWS, healthy.shape[1]))
    erratic = np.flatnonzero(~np.isin(history.schema.channels, history.schema.inputs))[0]
    noise[-PROBE_ROWS // 3 :, erratic] *= 30  # so that the sensor network is asked too
    probe = healthy.mean(axis=0).filled(0.0) + noise * healthy.std(axis=0).filled(0.0)
    if history.condition:
        probe[:, history.condition.channel] = np.ma.median(healthy[:, history.condition.channel])
    return probe
