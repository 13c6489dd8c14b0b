"""The detector's findings and the classifier's names, as one verdict for each row."""

from typing import Any

import numpy as np

from offnormal.core.run import Array
from offnormal.core.verdict import State
from offnormal.method.classify import Names
from offnormal.method.detector import Findings
from offnormal.method.diagnoser import Diagnoser
from offnormal.method.events import Details
from offnormal.method.failure import KINDS, OVERFLOW

SURE, UNSURE = 0.95, 0.5  # the confidence in a sensor that the process cannot explain, and in one that it could
_KINDS = np.array(KINDS, object)


def conclude(model: Diagnoser, values: Array, found: Findings, named: Names | None) -> tuple[dict[str, Any], Details]:
    """The columns of `Verdicts`, and what events need beside them."""
    rows = len(values)
    failed, upset, onset = found.kind > 0, found.upset, found.onset
    if model.watch == "process":
        upset, failed = upset | (failed & (found.kind < OVERFLOW)).any(axis=1), found.kind >= OVERFLOW
    if named:
        failed &= ~named.accounted
    sensor = failed.any(axis=1)
    state = np.where(upset, np.int8(State.UNKNOWN_FAULT), sensor * np.int8(State.SENSOR_FAULT))
    abnormal = 1 - 1 / (1 + np.minimum(found.score, 1e3) ** 4)
    confidence = np.where(upset, np.maximum(abnormal, 0.5), 1 - abnormal)
    fault, unsure = np.full(rows, "", object), np.zeros(rows, bool)
    if named:
        names, known = np.array(["", *model.classes], object), named.known
        state[known], fault[known], onset = (
            State.PROCESS_FAULT,
            names[named.best[known]],
            np.fmin(onset, np.where(known, named.onset, np.nan)),
        )
        confidence = np.where(known, named.chance, confidence * np.where(upset, 1 - named.chance, 1.0))
    if sensor.any():
        at = np.flatnonzero(state == State.SENSOR_FAULT)
        channel = np.where(failed[at, found.newest[at]], found.newest[at], failed[at].argmax(axis=1))
        fault[at], unsure[at] = _KINDS[found.kind[at, channel]], ~found.sure[at, channel]
        confidence[at] = np.where(unsure[at], UNSURE, SURE)
    columns = {
        "state": state, "fault": fault, "failed": failed, "repairable": failed & found.sure, "confidence": confidence,
        "score": found.score, "expected": found.expected, "spread": found.spread, "evidence": found.evidence,
    }  # fmt: skip
    return columns, Details(values, onset, unsure, found.urgent, named)
