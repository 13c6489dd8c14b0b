"""The detector's findings and the classifier's names, as one verdict for each row."""

from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np

from offnormal.core.run import Array
from offnormal.core.verdict import State
from offnormal.method.classify import Names
from offnormal.method.detector import Findings
from offnormal.method.diagnoser import Diagnoser
from offnormal.method.events import Details
from offnormal.method.failure import KINDS, OVERFLOW
from offnormal.method.kernel import Call, kernel

SURE, UNSURE = 0.95, 0.5  # the confidence in a sensor that the process cannot explain, and in one that it could
_NORMAL, _PROCESS_FAULT, _UNKNOWN_FAULT, _SENSOR_FAULT = map(int, list(State)[:4])
_UNNAMED = np.empty(0, np.int64), np.empty(0), np.empty(0, bool), np.empty(0), np.empty((0, 0), bool)
_FIRST_CLASS = len(KINDS) - 1  # class 1 follows the kinds of failure


class _Concluded(NamedTuple):
    state: Array
    fault: Array  # a place among the kinds of failure and the classes
    failed: Array
    repairable: Array
    confidence: Array
    onset: Array
    unsure: Array


def conclude(
    model: Diagnoser, values: Array, found: Findings, named: Names | None, attention: Array | None, call: Call
) -> tuple[dict[str, Any], Details]:
    """The columns of `Verdicts`, and what events need beside them."""
    rows, cells, empty = len(values), values.shape, np.empty
    out = _Concluded(
        empty(rows, np.int8), empty(rows, np.int64), empty(cells, bool), empty(cells, bool),
        empty(rows), empty(rows), empty(rows, bool),
    )  # fmt: skip
    names = (named.best, named.chance, named.known, named.onset, named.accounted) if named else _UNNAMED
    call(_conclude, found, model.watch == "process", *names, out)
    columns = {
        "state": out.state, "fault": _faults(model.classes)[out.fault], "failed": out.failed,
        "repairable": out.repairable, "confidence": out.confidence, "score": found.score,
        "expected": found.expected, "spread": found.spread, "evidence": found.evidence,
    }  # fmt: skip
    return columns, Details(values, out.onset, out.unsure, found.urgent, named, attention)


@lru_cache
def _faults(classes: tuple[str, ...]) -> Array:
    return np.array([*KINDS, *classes], object)


@kernel
def _conclude(
    found: Findings, process_only: bool,
    best: Array, chance: Array, known: Array, since: Array, accounted: Array, out: _Concluded,
) -> None:  # fmt: skip
    named = len(best) > 0
    for t in range(len(out.state)):
        upset, sensor = found.upset[t], -1
        for j in range(found.kind.shape[1]):
            out.failed[t, j] = out.repairable[t, j] = False
        for j in range(found.kind.shape[1] if found.newest[t] >= 0 else 0):
            if process_only and 0 < found.kind[t, j] < OVERFLOW:
                upset = True
            elif found.kind[t, j] and not (named and accounted[t, j]):
                out.failed[t, j], out.repairable[t, j] = True, found.sure[t, j]
                sensor = j if sensor < 0 or j == found.newest[t] else sensor
        normal = 1 / (1 + min(found.score[t], 1e3) ** 4)
        state, fault, confidence, onset, unsure = _NORMAL, 0, normal, found.onset[t], False
        if named and known[t]:
            state, fault, confidence, onset = (
                _PROCESS_FAULT,
                _FIRST_CLASS + best[t],
                chance[t],
                np.fmin(onset, since[t]),
            )
        elif upset:
            state, confidence = _UNKNOWN_FAULT, max(1 - normal, 0.5) * (1 - chance[t] if named else 1.0)
        elif sensor >= 0:
            unsure = not found.sure[t, sensor]
            state, fault, confidence = _SENSOR_FAULT, found.kind[t, sensor], UNSURE if unsure else SURE
        out.state[t], out.fault[t], out.confidence[t], out.onset[t], out.unsure[t] = (
            state,
            fault,
            confidence,
            onset,
            unsure,
        )
