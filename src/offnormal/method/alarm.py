"""One state a row: the baseline's score, the best class and the suspect sensors, through delays and hysteresis."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from offnormal.core.run import Array
from offnormal.core.verdict import State
from offnormal.method.kernel import kernel

TENURE = 20  # rows for which a sensor must disagree alone to stay blamed once the process is upset too
NORMAL, PROCESS, UNKNOWN, SENSOR, WARMING = (int(state) for state in list(State)[:5])


class Signs(NamedTuple):
    """What the alarm logic weighs, for each row."""

    time: Array
    fresh: Array
    score: Array  # without the blamed sensors
    best: Array  # the best class; 0 is healthy
    trust: Array  # in that class
    gate: Array  # the score at which that class raises the alarm
    blamed: Array  # (rows, channels) suspect sensors that no class accounts for
    broken: Array  # (rows, channels) their own signal shows it
    hidden: Array  # (rows, channels) blamed or missing


class Alarms(NamedTuple):
    """What the operator is told, for each row."""

    state: Array
    fault: Array  # the class, in a process fault
    trust: Array  # in that class
    failed: Array  # (rows, channels)
    onset: Array  # when the score last left its calm


@dataclass(frozen=True)
class AlarmRules:
    """Delays are in rows."""

    on_delay: int = 3
    off_delay: int = 5
    hysteresis: float = 0.8  # a raised alarm clears under this share of its limit
    warm_up: int = 10

    def start(self, count: int) -> dict[str, Array]:
        """An asset's state before its first row."""
        return {"counters": np.zeros(4, np.int64), "marks": np.zeros(2), "tenure": np.zeros(count, np.int64)}

    def advance(self, state: dict[str, Array], signs: Signs, calm: float) -> Alarms:
        """Judge rows."""
        rules = (self.on_delay, self.off_delay, self.hysteresis, self.warm_up, calm)
        return Alarms(*_advance(*rules, state["counters"], state["marks"], state["tenure"], *signs))


@kernel
def _advance(
    on_delay: int,
    off_delay: int,
    hysteresis: float,
    warm_up: int,
    calm: float,
    counters: Array,
    marks: Array,
    tenure: Array,
    time: Array,
    fresh: Array,
    score: Array,
    best: Array,
    trust: Array,
    gate: Array,
    blamed: Array,
    broken: Array,
    hidden: Array,
) -> tuple[Array, Array, Array, Array, Array]:
    rows, count = blamed.shape
    states, faults, failed = np.zeros(rows, np.int8), np.zeros(rows, np.int64), np.zeros((rows, count), np.bool_)
    trusts, onsets = np.zeros(rows), np.zeros(rows)
    raised, streak, fault, age = counters[0], counters[1], counters[2], counters[3]
    onset, trusted = marks[0], marks[1]  # the onset is NaN while the score is calm
    for t in range(rows):
        if fresh[t]:
            raised, streak, fault, age, onset = 0, 0, 0, 0, np.nan
        age += 1
        known = best[t] > 0 and trust[t] >= 0.5
        whole = True
        for j in range(count):
            whole &= not hidden[t, j]
        limit = gate[t] if known and (raised or whole) else 1.0  # a gap must not pass for a small fault
        streak = streak + 1 if (score[t] < hysteresis * limit if raised else score[t] > limit) else 0
        if streak >= (off_delay if raised else on_delay):
            raised, streak = 1 - raised, 0
        if known or score[t] > 1 or not raised:  # a fault that fades keeps its name until it clears
            fault, trusted = best[t] if known else 0, trust[t] if best[t] else 0.0
        if score[t] <= min(calm, limit) and not raised:
            onset = np.nan
        elif np.isnan(onset):
            onset = time[t]

        state = NORMAL if age > warm_up else WARMING
        for j in range(count):
            tenure[j] = tenure[j] + 1 - raised if blamed[t, j] else 0
            failed[t, j] = blamed[t, j] and (not raised or broken[t, j] or tenure[j] >= TENURE)
            if failed[t, j]:
                state = SENSOR
        if raised and age > warm_up:
            state, faults[t] = PROCESS if fault else UNKNOWN, fault
        states[t], trusts[t], onsets[t] = state, trusted, time[t] if np.isnan(onset) else onset
    counters[0], counters[1], counters[2], counters[3] = raised, streak, fault, age
    marks[0], marks[1] = onset, trusted
    return states, faults, trusts, failed, onsets
