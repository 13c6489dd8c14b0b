"""The stages' findings and names, as one verdict for each row."""

from typing import Any, NamedTuple

import numpy as np

from offnormal.core.run import Array
from offnormal.core.verdict import State
from offnormal.method.assess import Assessment
from offnormal.method.detector import Findings
from offnormal.method.name.classifier import Names
from offnormal.method.name.failures import KINDS
from offnormal.method.name.signatures import Matches


class Kinds(NamedTuple):
    """(rows, channels)"""

    kind: Array  # each failed sensor's place in `failures.KINDS`, or 0
    confidence: Array


def conclude(
    found: Findings, assessed: Assessment, kinds: Kinds, named: Names | None, classes: tuple[str, ...]
) -> dict[str, Any]:
    """The columns of `Verdicts`. A taught fault comes before an upset process, and that before a failed sensor.

    `confidence` is the measured chance that `fault` is right. It is NaN where no fault is named, and where the process
    could explain a sensor's failure, since nothing measures how often it does.
    """
    upset, failed, rows = found.isolated.upset, found.isolated.failed, len(assessed.score)
    state, fault = np.zeros(rows, np.int8), np.full(rows, "", object)
    confidence = np.full(rows, np.nan)
    if named:
        failed = failed & ~named.accounted
    if np.count_nonzero(failed):
        sensor = failed.any(axis=1)
        newest = np.arange(rows), np.where(failed, found.alarms.onset, -np.inf).argmax(axis=1)
        state[sensor], fault[sensor] = State.SENSOR_FAULT, np.array(KINDS, object)[kinds.kind[newest][sensor]]
        confidence = np.where(sensor & found.isolated.sure[newest], kinds.confidence[newest], np.nan)
    if np.count_nonzero(upset):
        state[upset], fault[upset], confidence[upset] = State.UNKNOWN_FAULT, "", np.nan
    if named and np.count_nonzero(named.known):
        state[named.known] = State.PROCESS_FAULT
        fault[named.known] = np.array(classes, object)[named.best[named.known] - 1]
        confidence = np.where(named.known, named.chance, confidence)
    return {
        "state": state,
        "fault": fault,
        "failed": failed,
        "repairable": failed & found.isolated.sure,
        "confidence": confidence,
        "score": assessed.score,
        "expected": assessed.expected,
        "spread": assessed.spread,
        "evidence": assessed.evidence,
    }


def signed(columns: dict[str, Any], matches: Matches, names: tuple[str, ...]) -> dict[str, Any]:
    """The columns that change where a signature fits. Only a sensor that has surely failed is still blamed.

    No example has measured how often a signature is right, so it has no confidence.
    """
    fits = matches.best >= 0
    return {
        "state": np.where(fits, np.int8(State.PROCESS_FAULT), columns["state"]),
        "fault": np.where(fits, np.array(names, object)[matches.best], columns["fault"]),
        "failed": np.where(fits[:, None], columns["repairable"], columns["failed"]),
        "confidence": np.where(fits, np.nan, columns["confidence"]),
    }


def unjudged(state: Array, shape: tuple[int, ...]) -> dict[str, Any]:
    """The same columns, for rows that are off, warming up or without data."""
    return {
        "state": state,
        "fault": np.full(len(state), "", object),
        "failed": np.zeros(shape, bool),
        "repairable": np.zeros(shape, bool),
        "confidence": np.full(len(state), np.nan),
        "score": np.full(len(state), np.nan),
        "expected": np.full(shape, np.nan),
        "spread": np.full(shape, np.nan, np.float32),
        "evidence": np.full(shape, np.nan, np.float32),
        "outside": np.zeros(shape, bool),
    }
