"""Timelines: the state of a run, or of a sensor, as spans of time."""

from typing import TypedDict

import numpy as np

from offnormal.core.run import GAP, Array, Schema
from offnormal.core.verdict import FAULT_STATES, STATES, State
from offnormal.report.thinning import Intervals

LANES = 24  # on a map of sensors
FAULTS = [STATES.index(state) for state in FAULT_STATES]


class Lane(TypedDict):
    name: str
    spans: list[tuple[float, float, str]]


def gaps(intervals: Intervals, period: float) -> Array:
    """Which intervals come after a gap that is long enough to be seen."""
    start, end = intervals.start, intervals.end
    if len(start) < 2:
        return np.zeros(0, int)
    return np.flatnonzero(start[1:] - end[:-1] > max(GAP * period, np.median(end - start))) + 1


def state_lane(name: str, intervals: Intervals, period: float) -> Lane:
    """A single row of a fault marks its whole interval; other states go by the majority."""
    faults = intervals.states[:, FAULTS]
    state = np.where(faults.any(axis=1), np.take(FAULTS, faults.argmax(axis=1)), intervals.states.argmax(axis=1))
    return _lane(name, state, intervals, period)


def sensor_lanes(schema: Schema, intervals: Intervals, period: float) -> list[Lane]:
    """A lane for each sensor. Where they are many or all is well, the untroubled ones share a lane."""
    usual = intervals.states.argmax(axis=1)
    usual[np.isin(usual, FAULTS)] = State.NORMAL
    missing = intervals.missing > intervals.states.sum(axis=1, keepdims=True) / 2
    state = np.where(intervals.failed, State.SENSOR_FAULT, np.where(missing, State.NO_DATA, usual[:, None]))
    sensors = [i for i, name in enumerate(schema.channels) if name not in schema.inputs]
    shown, failed, unusual = sensors, intervals.failed.sum(axis=0), (state != usual[:, None]).sum(axis=0)
    if len(sensors) > LANES or (len(sensors) > 1 and not unusual[sensors].any()):
        shown = sorted((i for i in sensors if unusual[i]), key=lambda i: (-failed[i], -unusual[i]))[: LANES - 1]
    lanes = [_lane(schema.channels[i], state[:, i], intervals, period) for i in shown]
    if rest := sorted(set(sensors) - set(shown)):
        worst = np.where(intervals.failed[:, rest].any(axis=1), State.SENSOR_FAULT, usual)
        lanes.append(_lane(f"{'The other' if shown else 'All'} {len(rest)} sensors", worst, intervals, period))
    return lanes


def _lane(name: str, state: Array, intervals: Intervals, period: float) -> Lane:
    holes = gaps(intervals, period)
    start = np.insert(intervals.start, holes, intervals.end[holes - 1] + period)
    state = np.insert(state, holes, State.NO_DATA)
    changes = np.flatnonzero(np.diff(state, prepend=-1))
    edges = [*start[changes].tolist(), float(intervals.end[-1] + period)]
    return Lane(name=name, spans=[(edges[i], edges[i + 1], STATES[code]) for i, code in enumerate(state[changes])])
