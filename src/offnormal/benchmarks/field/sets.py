"""The sets of a field folder, and the figures of detection."""

from collections.abc import Iterable
from dataclasses import replace
from itertools import groupby
from pathlib import Path
from typing import Any

import numpy as np

import offnormal
from offnormal.benchmarks.field.injected import Case
from offnormal.core.errors import InputError
from offnormal.core.run import HEALTHY, LEFT_OUT, Array, Run, spans
from offnormal.datasets.recording import labels_of

OCCURRENCE = 10  # consecutive rows with one fault's label
READING: dict[str, Any] = {"label_column": "label", "healthy": HEALTHY}


def find_sets(source: Path | None) -> dict[str, Path]:
    """A folder of sets, or one case."""
    if source is None or not source.is_dir():
        raise InputError("Give --source a folder of sets, each with the folders train and test.")
    folders = [source] if _is_case(source) else sorted(one for one in source.iterdir() if one.is_dir())
    if not (sets := {folder.name: folder for folder in folders if cases_of(folder)}):
        raise InputError(f"{source} holds no set. A set is a folder with train and test, or with several such cases.")
    return sets


def cases_of(folder: Path) -> list[Path]:
    return [folder] if _is_case(folder) else sorted(filter(_is_case, folder.iterdir()))


def _is_case(folder: Path) -> bool:
    return (folder / "train").is_dir() and (folder / "test").is_dir()


def train_runs(case: Path, keep: Iterable[str] | None = None) -> list[Run]:
    """With only the labels of `keep`, if that is given."""
    runs = offnormal.read(case / "train", **READING)
    if keep is None:
        return runs
    return [replace(run, labels=np.where(np.isin(run.labels, list(keep)), run.labels, LEFT_OUT)) for run in runs]  # type: ignore[arg-type]


def saved(folder: Path, runs: list[Run], **settings: Any) -> offnormal.Model:
    """A model as it comes back from its file."""
    offnormal.fit(runs, **settings).save(folder / "model.offnormal")
    return offnormal.load(folder / "model.offnormal")


def healthy_model(folder: Path, case: Path) -> offnormal.Model:
    return saved(folder, train_runs(case, [HEALTHY]))


def test_runs(model: offnormal.Model, case: Path) -> list[Run]:
    """Each file whole, and by itself."""
    runs = []
    for path in sorted((case / "test").iterdir()):
        for _, group in groupby(model.chunks(path, labelled=True, **READING), key=lambda chunk: chunk.name):
            chunks = list(group)
            columns = zip(*((chunk.time, chunk.values, labels_of(chunk)) for chunk in chunks), strict=True)
            time, values, labels = map(np.concatenate, columns)
            runs.append(replace(chunks[0], time=time, values=values, labels=labels))
    return runs


def read_cases(source: Path) -> list[Case]:
    """The healthy history and the test runs of each case, in the history's channels."""
    cases = []
    for case in cases_of(source):
        train = train_runs(case)
        test = [run for path in sorted((case / "test").iterdir()) for run in offnormal.read(path, **READING)]
        healthy = np.concatenate([run.values[run.labels == HEALTHY] for run in train])
        cases.append(Case(healthy, [_in_channels(run, train[0].channels) for run in test]))
    return cases


def _in_channels(run: Run, channels: tuple[str, ...]) -> Run:
    columns, missing = dict(zip(run.channels, run.values.T, strict=True)), np.full(len(run), np.nan)
    return replace(run, channels=channels, values=np.column_stack([columns.get(name, missing) for name in channels]))


def scored(pairs: Iterable[tuple[Run, Array]], injected: Array | None = None) -> dict[str, Any]:
    """From each run with the rows in which it alarmed, and from what was found of each size of injected fault."""
    shares, false, events = [], [], 0
    for run, alarms in pairs:
        labels = labels_of(run)
        false.append(alarms[labels == HEALTHY])
        events += sum(labels[start] == HEALTHY for start, _ in spans(alarms))
        for fault in set(labels.tolist()) - {HEALTHY, LEFT_OUT}:
            shares += [alarms[a:b].mean() for a, b in spans(labels == fault) if b - a >= OCCURRENCE]
    healthy = np.concatenate(false)
    return {
        "detected %": 100 * float(np.mean(shares)) if shares else None,
        "false rows %": 100 * float(healthy.mean()) if len(healthy) else None,
        "false events": int(events),
        "injected %": None if injected is None else float(injected.mean()),
        "injected by size %": None if injected is None else injected.tolist(),
    }
