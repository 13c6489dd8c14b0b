"""Naming on the field sets. Where `train/` has no faults, some occurrences of `test/` are taught and others scored."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

import offnormal
from offnormal.benchmarks.field.sets import OCCURRENCE, READING, cases_of, saved, test_runs, train_runs
from offnormal.core.run import HEALTHY, LEFT_OUT, Array, Run, spans
from offnormal.core.verdict import STATES, State
from offnormal.datasets.recording import labels_of
from offnormal.method.engine import diagnose
from offnormal.method.records import joined

THIRDS = (0, 2 / 3, 5 / 6)  # where each band of a name's confidence begins
RIVALS = 5  # taught faults, for each to be tried as a new one
TURNS = 3  # occurrences of each fault that are left out in turn
SENSOR, SENSORS = "sensor:", "several sensors"  # labels of failed sensors; the first is followed by the channel


class Said(NamedTuple):
    """For each row."""

    truth: Array
    answer: Array  # the fault's name, a failed sensor's label, or else the state
    state: Array
    confidence: Array


def taught(source: Path) -> list[str]:
    """The process faults in `train/` of a set with one case."""
    runs = train_runs(source) if cases_of(source) == [source] else []
    return [name for name in _faults(runs) if not name.startswith((SENSOR, SENSORS))]


def is_taught(source: Path) -> bool:
    return bool(taught(source))


def rivals(source: Path) -> list[str]:
    return faults if len(faults := taught(source)) >= RIVALS else []


def recurs(source: Path) -> bool:
    """Whether nothing is taught, and a fault has two occurrences in `test/`."""
    return not is_taught(source) and bool(_recurring(_pooled(source)[1]))


def named(folder: Path, source: Path, **settings: Any) -> dict[str, Any]:
    """Macro recall over the taught classes and health, and each band of the confidence against the share right."""
    model = saved(folder, train_runs(source), **settings)
    return _figures(source, _said(model, test_runs(model, source)), taught(source))


def left_out(folder: Path, source: Path, fault: str) -> dict[str, Any]:
    """One fault is not taught."""
    model = saved(folder, train_runs(source, [HEALTHY, *(name for name in taught(source) if name != fault)]))
    said = _said(model, (run for run in test_runs(model, source) if fault in labels_of(run)))
    states = said.state[said.truth == fault]
    shares = 100 * np.bincount(states, minlength=len(State)) / max(len(states), 1)
    return {
        "set": source.name,
        "called unknown %": shares[State.UNKNOWN_FAULT],
        "given a name %": shares[State.PROCESS_FAULT],
    }


def by_occurrence(folder: Path, source: Path) -> dict[str, Any]:
    """The figures of `named`. Each turn scores one occurrence of each recurring fault, and teaches all the others."""
    train, test = _pooled(source)
    recurring, parts = _recurring(test), []
    for turn in range(min(max(recurring.values()), TURNS)):
        shown = [np.full(len(run), LEFT_OUT, object) for run in test]
        scored = [np.where(labels_of(run) == HEALTHY, labels_of(run), LEFT_OUT) for run in test]
        for fault in _faults(test):
            for number, (at, rows) in enumerate(_occurrences(test, fault)):
                (scored if number == turn and fault in recurring else shown)[at][rows] = fault
        model = saved(folder, [*train, *_labelled(test, shown)])
        parts.append(_said(model, _labelled(test, scored)))
    return _figures(source, joined(parts), list(recurring))


def _pooled(source: Path) -> tuple[list[Run], list[Run]]:
    """The training and test runs of all the cases that have the set's commonest channels."""
    parts = [
        [replace(run, name=f"{case.name}-{path.stem}") for case in cases_of(source) for path, run in _runs(case / part)]
        for part in ("train", "test")
    ]
    [(channels, _)] = Counter(run.channels for run in parts[1]).most_common(1)
    train, test = ([run for run in runs if run.channels == channels] for runs in parts)
    return train, test


def _runs(folder: Path) -> list[tuple[Path, Run]]:
    return [(path, run) for path in sorted(folder.iterdir()) for run in offnormal.read(path, **READING)]


def _faults(runs: Iterable[Run]) -> list[str]:
    return sorted({label for run in runs for label in labels_of(run).tolist()} - {HEALTHY, LEFT_OUT})


def _occurrences(runs: Sequence[Run], fault: str) -> list[tuple[int, slice]]:
    """Each one's run and rows."""
    stretches = ((at, a, b) for at, run in enumerate(runs) for a, b in spans(labels_of(run) == fault))
    return [(at, slice(a, b)) for at, a, b in stretches if b - a >= OCCURRENCE]


def _recurring(runs: Sequence[Run]) -> dict[str, int]:
    return {fault: found for fault in _faults(runs) if (found := len(_occurrences(runs, fault))) > 1}


def _labelled(runs: Sequence[Run], labels: Sequence[Array]) -> list[Run]:
    return [replace(run, labels=own) for run, own in zip(runs, labels, strict=True) if (own != LEFT_OUT).any()]


def _said(model: offnormal.Model, runs: Iterable[Run]) -> Said:
    states, sensors = np.array(STATES, object), np.array([SENSOR + name for name in model.channels], object)
    parts = []
    for run, verdicts in diagnose(model.diagnoser, runs):
        failed = np.where(verdicts.failed.sum(axis=1) > 1, SENSORS, sensors[verdicts.failed.argmax(axis=1)])
        answer = np.where(verdicts.state == State.SENSOR_FAULT, failed, states[verdicts.state])
        answer = np.where(verdicts.state == State.PROCESS_FAULT, verdicts.fault, answer)
        parts.append(Said(labels_of(run), answer, verdicts.state, verdicts.confidence))
    return joined(parts)


def _figures(source: Path, said: Said, faults: Sequence[str]) -> dict[str, Any]:
    truth, answer, state, confidence = said
    recalls = {name: 100 * (answer[truth == name] == name).mean() for name in (HEALTHY, *faults) if name in truth}
    rated = (state == State.PROCESS_FAULT) & (truth != LEFT_OUT) & ~np.isnan(confidence)
    third = np.where(rated, np.digitize(confidence, THIRDS), 0)
    return {
        "set": source.name,
        "macro recall %": float(np.mean(list(recalls.values()))),
        "normal called normal %": recalls.get(HEALTHY),
        "normal given a name %": 100 * (state[truth == HEALTHY] == State.PROCESS_FAULT).mean(),
        "thirds": [
            [int((rows := third == n).sum()), confidence[rows].sum(), int((answer == truth)[rows].sum())]
            for n in (1, 2, 3)
        ],
        "recalls": recalls,
    }
