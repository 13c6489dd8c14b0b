"""Naming on the field sets: the model learns all of `train/`, with its labels."""

from pathlib import Path
from typing import Any

import numpy as np

from offnormal.benchmarks.field.sets import cases_of, saved, test_runs, train_runs
from offnormal.core.run import HEALTHY, LEFT_OUT, Array
from offnormal.core.verdict import STATES, State
from offnormal.datasets.recording import labels_of
from offnormal.method.monitor import diagnose

THIRDS = (0.5, 2 / 3, 5 / 6, 1.01)  # of the range of a name's confidence
RIVALS = 5  # taught faults, for each to be tried as a new one


def taught(source: Path) -> list[str]:
    """The faults of a set with one case."""
    runs = train_runs(source) if cases_of(source) == [source] else []
    return sorted({label for run in runs for label in labels_of(run).tolist()} - {HEALTHY, LEFT_OUT})


def is_taught(source: Path) -> bool:
    return bool(taught(source))


def rivals(source: Path) -> list[str]:
    return faults if len(faults := taught(source)) >= RIVALS else []


def named(folder: Path, source: Path, **settings: Any) -> dict[str, Any]:
    """Macro recall over the taught classes and health, and each third of the confidence against the share right."""
    truth, said, state, confidence = _verdicts(folder, source, None, **settings)
    recalls = {name: 100 * (said[truth == name] == name).mean() for name in (HEALTHY, *taught(source)) if name in truth}
    third = np.where((state == State.PROCESS_FAULT) & (truth != LEFT_OUT), np.digitize(confidence, THIRDS), 0)
    return {
        "set": source.name,
        "macro recall %": float(np.mean(list(recalls.values()))),
        "normal called normal %": recalls.get(HEALTHY),
        "normal given a name %": 100 * (state[truth == HEALTHY] == State.PROCESS_FAULT).mean(),
        "thirds": [
            [int((rows := third == n).sum()), confidence[rows].sum(), int((said == truth)[rows].sum())]
            for n in (1, 2, 3)
        ],
        "recalls": recalls,
    }


def left_out(folder: Path, source: Path, fault: str) -> dict[str, Any]:
    """One fault is not taught."""
    truth, _, state, _ = _verdicts(folder, source, [HEALTHY, *(name for name in taught(source) if name != fault)])
    shares = 100 * np.bincount(state[truth == fault], minlength=len(State)) / max((truth == fault).sum(), 1)
    return {
        "set": source.name,
        "called unknown %": shares[State.UNKNOWN_FAULT],
        "given a name %": shares[State.PROCESS_FAULT],
    }


def _verdicts(folder: Path, source: Path, keep: list[str] | None, **settings: Any) -> list[Array]:
    model, states = saved(folder, train_runs(source, keep), **settings), np.array(STATES, object)
    columns = [
        (
            labels_of(run),
            np.where(said.state == State.PROCESS_FAULT, said.fault, states[said.state]),
            said.state,
            said.confidence,
        )
        for run, said in diagnose(model.diagnoser, test_runs(model, source))
    ]
    return [np.concatenate(column) for column in zip(*columns, strict=True)]
