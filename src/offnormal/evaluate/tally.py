"""Counting verdicts against labels, chunk by chunk."""

from bisect import bisect_right
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable
from dataclasses import dataclass, field
from functools import lru_cache
from itertools import pairwise
from statistics import fmean

import numpy as np

from offnormal.core.errors import InputError
from offnormal.core.run import HEALTHY, LEFT_OUT, SERVICED, Array, Clock, Run
from offnormal.core.verdict import FAULT_STATES, STATES, State, Verdicts
from offnormal.datasets.recording import labels_of
from offnormal.evaluate.evaluation import ClassScore, Evaluation
from offnormal.reader import match

ANY_FAULT = "any_fault"


def evaluate_rows(pairs: Iterable[tuple[Run, Verdicts]], classes: Collection[str]) -> Evaluation:
    """Score the chunks of labelled runs, whose channels are in the model's order. Any chunking gives the same.

    `classes` are the faults that the model knows by name. For another label the right verdict is `unknown_fault`, or
    any fault state if it knows none. A label such as `s03: dead`, which `inject` writes, calls for `sensor_fault`
    on that channel.
    """
    tally = _Tally(frozenset(classes))
    for run, verdicts in pairs:
        if len(run):
            tally.add(run, verdicts)
    return tally.evaluation()


@lru_cache(maxsize=1024)
def failed_sensors(label: str, channels: tuple[str, ...]) -> dict[int, str]:
    """The kind for each channel that a label such as `s03: dead|s07: drift` names; empty for any other label."""
    named = [part.rpartition(": ") for part in label.split("|")]
    kinds = {place: kind for name, _, kind in named for place in match(channels, [name]) if place is not None}
    return kinds if len(kinds) == len(named) else {}


@dataclass
class _Label:
    answer: str
    said: Counter[str] = field(default_factory=Counter)
    right: int = 0
    right_kind: int = 0
    alarmed: int = 0
    onsets: int = 0
    delays: list[float] = field(default_factory=list)
    diagnosis_delays: list[float] = field(default_factory=list)


@dataclass
class _Stretch:
    """The scored rows since the label last changed."""

    label: str
    start: float
    alarmed: bool = False
    diagnosed: bool = False


class _Tally:
    def __init__(self, classes: frozenset[str]) -> None:
        self.classes = classes
        self.labels: dict[str, _Label] = {}
        self.given: Counter[tuple[str, str]] = Counter()  # rows of each answer; the second part is a class's name
        self.unjudged = self.false_events = 0
        self.healthy_time = 0.0
        self.clock = Clock()
        self.runs: dict[str, tuple[float, float]] = {}
        self.position: tuple[str, float] | None = None  # the run and the time of the last row
        self.stretch: _Stretch | None = None
        self.raised: dict[int, float] = {}  # of this run's events, by number
        self.alarms: list[tuple[float, bool]] = []  # this run's scored alarms: when each began, and whether falsely

    def add(self, run: Run, verdicts: Verdicts) -> None:
        if self.position is None or self.position[0] != run.whole or self.position[1] >= run.time[0]:
            self._end_run()
        self.position, self.clock = (run.whole, run.time[-1]), run.clock
        times = [*self.runs.get(run.name, ()), float(run.time[0]), float(run.time[-1])]
        self.runs[run.name] = min(times), max(times)
        labels = labels_of(run)
        judged = ~np.isin(verdicts.state, (State.OFF, State.NO_DATA))
        self.unjudged += int((~judged & (labels != LEFT_OUT)).sum())
        healthy = judged & (labels == HEALTHY)
        self.healthy_time += int(healthy.sum()) * run.period
        self.raised.update((event.number, event.raised) for event in verdicts.events)

        labels = np.where(judged & (labels != SERVICED), labels, LEFT_OUT)
        changes = (verdicts.failed[1:] != verdicts.failed[:-1]).any(axis=1)
        for column in (labels, verdicts.state, verdicts.fault):
            changes |= column[1:] != column[:-1]
        for start, stop in pairwise([0, *(1 + np.flatnonzero(changes)).tolist(), len(run)]):
            if labels[start] != LEFT_OUT:
                verdict = STATES[verdicts.state[start]], verdicts.fault[start], verdicts.failed[start]
                self._count(str(labels[start]), run.channels, float(run.time[start]), stop - start, *verdict)

    def _end_run(self) -> None:
        """Events are counted only now: one may be raised on unscored rows, or be dated back to an earlier chunk."""
        raised = sorted(self.raised.values())
        first = {bisect_right(raised, time): false for time, false in reversed(self.alarms)}
        self.false_events += sum(first.values())
        self.stretch, self.raised, self.alarms = None, {}, []

    def _count(
        self, label: str, channels: tuple[str, ...], time: float, rows: int, state: str, fault: str, failed: Array
    ) -> None:
        """Consecutive rows with one label and one verdict."""
        sensors = {} if label in self.classes else failed_sensors(label, channels)
        if label not in self.labels:
            self.labels[label] = _Label(self._answer(label, bool(sensors)))
        counts, alarm = self.labels[label], state in FAULT_STATES
        name = fault if state == "process_fault" else ""
        right = alarm if counts.answer == ANY_FAULT else (state, name) == self._key(label)
        right = right and bool(failed[list(sensors)].all())
        counts.said[name or state] += rows
        counts.right += rows * right
        counts.right_kind += rows * (right and fault in sensors.values())
        counts.alarmed += rows * alarm
        self.given[state, name] += rows
        self.given[ANY_FAULT, ""] += rows * alarm
        if alarm:
            self.alarms.append((time, label == HEALTHY))

        if self.stretch is None or self.stretch.label != label:
            self.stretch = _Stretch(label, time)
            counts.onsets += label != HEALTHY
        if label != HEALTHY and alarm and not self.stretch.alarmed:
            self.stretch.alarmed = True
            counts.delays.append(time - self.stretch.start)
        if label != HEALTHY and right and not self.stretch.diagnosed:
            self.stretch.diagnosed = True
            counts.diagnosis_delays.append(time - self.stretch.start)

    def _answer(self, label: str, names_sensors: bool) -> str:
        if label == HEALTHY:
            return "normal"
        if label in self.classes:
            return "process_fault"
        if names_sensors:
            return "sensor_fault"
        return "unknown_fault" if self.classes else ANY_FAULT

    def _key(self, label: str) -> tuple[str, str]:
        answer = self.labels[label].answer
        return answer, label if answer == "process_fault" else ""

    def _score(self, label: str) -> ClassScore:
        counts, key = self.labels[label], self._key(label)
        rows = counts.said.total()
        if counts.answer == ANY_FAULT:
            deserved = sum(other.alarmed for name, other in self.labels.items() if name != HEALTHY)
        else:
            deserved = sum(other.right for name, other in self.labels.items() if self._key(name) == key)
        others_alone = deserved and not counts.right  # it would be the precision of the labels that share its answer
        precision, recall = None if others_alone else _share(deserved, self.given[key]), counts.right / rows
        return ClassScore(
            label=label,
            answer=counts.answer,
            rows=rows,
            precision=precision,
            recall=recall,
            f1=2 * precision * recall / (precision + recall) if precision else 0.0,
            detected=counts.alarmed / rows,
            onsets=counts.onsets,
            missed=counts.onsets - len(counts.delays),
            delay=fmean(counts.delays) if counts.delays else None,
            diagnosis_delay=fmean(counts.diagnosis_delays) if counts.diagnosis_delays else None,
            right_kind=_share(counts.right_kind, counts.right) if counts.answer == "sensor_fault" else None,
        )

    def evaluation(self) -> Evaluation:
        self._end_run()
        if not self.labels:
            raise InputError("No row can be scored: each has an empty label, no data, or a unit that is off.")
        scores = tuple(map(self._score, sorted(self.labels, key=lambda label: (label != HEALTHY, label))))
        rows: defaultdict[bool, int] = defaultdict(int)  # by whether they are healthy
        alarmed: defaultdict[bool, int] = defaultdict(int)
        for label, counts in self.labels.items():
            rows[label == HEALTHY] += counts.said.total()
            alarmed[label == HEALTHY] += counts.alarmed
        days = self.healthy_time / 86_400 if self.clock.kind == "dated" else None
        return Evaluation(
            rows=sum(rows.values()),
            unjudged=self.unjudged,
            runs=self.runs,
            clock=self.clock,
            classes=scores,
            macro_recall=fmean(score.recall for score in scores),
            macro_f1=fmean(score.f1 for score in scores),
            detection=_share(alarmed[False], rows[False]),
            false_alarms=_share(alarmed[True], rows[True]),
            false_events=self.false_events,
            healthy_days=days,
            false_events_a_day=_share(self.false_events, days or 0),
            confusion={score.label: dict(sorted(self.labels[score.label].said.items())) for score in scores},
        )


def _share(part: float, whole: float) -> float | None:
    return part / whole if whole else None
