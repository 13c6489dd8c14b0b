"""The one scoring path: rows of a running unit through the sensor model, the baseline and the process model."""

from typing import TYPE_CHECKING

import numpy as np

from offnormal.core.run import HEALTHY, Array, overflowed
from offnormal.core.verdict import State, Verdicts
from offnormal.method.alarm import PROCESS, UNKNOWN, Signs
from offnormal.method.events import Details
from offnormal.method.findings import Findings
from offnormal.method.sensors.records import KINDS, OVERFLOW, SUSPICION
from offnormal.method.voters import signals

if TYPE_CHECKING:
    from offnormal.method.diagnoser import Diagnoser

States = dict[str, dict[str, Array]]


def start(model: "Diagnoser") -> States:
    """The state of each part of the model before an asset's first row."""
    parts = {"baseline": model.baseline, "process": model.process, "sensors": model.sensors}
    states = {name: part.start() for name, part in parts.items() if part}
    return states | {"alarm": model.alarm.start(len(model.schema.channels))}


def judge(model: "Diagnoser", states: States, time: Array, values: Array, fresh: Array) -> tuple[Verdicts, Details]:
    """Verdicts without their events, and what those need."""
    rows, baseline, process = len(time), model.baseline, model.process
    findings = model.sensors.advance(states["sensors"], values, fresh) if model.sensors else _overflows(model, values)
    blamed = findings.kind > 0
    none, ones = np.zeros(rows, np.int64), np.ones(rows)
    best, second, trust, gate, attention = none, none, ones, ones, np.empty((rows, 0))
    if baseline is None:
        hidden, score = blamed, 0 * ones
        moved = apart = np.zeros(values.shape)
    else:
        scaled = baseline.scaled(values)
        if process:
            fits = process.likelihoods.advance(states["process"], scaled, SUSPICION[findings.kind], fresh)
            blamed &= ~fits.excused
        hidden = blamed | np.isnan(values)
        residuals = baseline.residuals(states["baseline"], scaled, hidden, fresh)
        score = baseline.score(states["baseline"], residuals, fresh)
        moved, apart = baseline.moved(states["baseline"], residuals, hidden, score), residuals.level
        if process:
            votes, attention = process.voter.vote(states["process"], signals(residuals, process.shown), fresh)
            opinions = process.decide(states["process"], votes, fits, fresh)
            best, second, (trust, gate) = opinions.best, opinions.second, process.weigh(states["process"], opinions)

    signs = Signs(time, fresh, score, best, trust, gate, blamed, findings.broken, hidden)
    state, fault, trust, failed, onset = model.alarm.advance(states["alarm"], signs, baseline.calm if baseline else 0.0)
    names = np.array(["", *model.classes], object)
    abnormal = 1 - 1 / (1 + score**4)
    named = trust / process.alike.sum(axis=1)[fault] if process else trust
    confidence = np.choose(state, [1 - abnormal, named, np.maximum(abnormal, 0.5) * (1 - trust), 0.0, 0.0])
    runner_up = names[np.where(fault > 0, second, np.where(best > 0, best, second))]
    fault, unsure = names[fault], np.zeros(rows, bool)
    if baseline:
        expected, spread = baseline.expected(residuals, (state == PROCESS) | (state == UNKNOWN))
    else:
        expected, spread, score = findings.estimate, findings.spread, findings.score
        confidence[state == State.NORMAL] = 1 / (1 + score[state == State.NORMAL] ** 4)
    if failed.any():
        expected, spread = np.where(failed, findings.estimate, expected), np.where(failed, findings.spread, spread)
        at = np.flatnonzero(state == State.SENSOR_FAULT)
        worst = np.where(failed[at], findings.age[at], -1).argmax(axis=1)  # the first to fail names the row
        kinds = np.array(model.sensors.kinds if model.sensors else KINDS, object)
        fault[at], confidence[at] = kinds[findings.kind[at, worst]], findings.confidence[at, worst]
        onset[at] = time[at] - np.where(failed[at], findings.age[at], 2**30).min(axis=1) * model.schema.period
        score[at] = np.maximum(np.maximum(score[at], findings.score[at]), 1.0)
        unsure[at] = ~findings.broken[at, worst] & np.isnan(findings.estimate[at, worst])
        runner_up[at] = np.where(findings.broken[at, worst], "", "a change in the process" if baseline else HEALTHY)
    verdicts = Verdicts(time, state, fault, failed, confidence, score, expected, spread, findings.ageing, ())
    return verdicts, Details(values, moved, apart, onset, runner_up, unsure, attention)


def _overflows(model: "Diagnoser", values: Array) -> Findings:
    """Without a sensor model an overflow is still no reading of the process."""
    failed = overflowed(values)
    if model.schema.inputs and failed.any():
        failed &= ~np.isin(model.schema.channels, model.schema.inputs)
    nothing, zeros = np.full(values.shape, np.nan), np.zeros(values.shape, np.int8)
    return Findings(failed * np.int8(OVERFLOW), failed, failed, zeros, nothing, nothing, zeros[:, 0], nothing[0])
