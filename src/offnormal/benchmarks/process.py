"""Process faults on simulated plants: Tennessee Eastman and the CSTR."""

import os
import subprocess
import sys
import time
from collections.abc import Mapping, Sequence
from dataclasses import asdict
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np

from offnormal.benchmarks.cells import Cell, Options
from offnormal.benchmarks.trial import called, fault_recall, fit_options, fitted, fitted_once, headline, judged, recalls
from offnormal.core.run import HEALTHY, LEFT_OUT, Run
from offnormal.core.verdict import State, Verdicts
from offnormal.datasets import catalog, cstr
from offnormal.datasets.recording import Dataset, labels_of, leave_out
from offnormal.datasets.tennessee import BRAATZ_ONSET, FAULTS_17, label
from offnormal.evaluate import evaluate_rows

WARM_UP = 60  # rows at the start of a healthy Tennessee Eastman test run that are not scored
FAULTS_21 = tuple(range(1, 22))
DETECTABLE = tuple(fault for fault in FAULTS_21 if fault not in (3, 9, 15))
QUICK_FAULTS = (4, 6, 7)
SLOW_TO_SHOW, SLOW_ROWS = (3, 4, 5), 30  # CSTR faults that need this many rows to leave the noise

# The channels of which one must be among an event's three strongest.
BRAATZ_EVIDENCE = {
    label(4): ("XMV 10",),
    label(6): ("XMEAS 1", "XMV 3"),
    label(7): ("XMV 4",),
    label(14): ("XMV 10", "XMEAS 9", "XMEAS 21"),
}
CSTR_EVIDENCE = dict(
    zip(cstr.LABELS[1:], (("T", "CA", "TC"), ("CAF",), ("CAF",), ("CA",), ("TC", "QC"), ("QC", "T")), strict=True)
)


def scored(name: str, source: Path | None = None, faults: Sequence[int] = FAULTS_17) -> Dataset:
    """The healthy runs and those of `faults` from a Tennessee Eastman set, with the unscored test rows left out."""
    runs, labels = catalog.load(name, source), {HEALTHY, *map(label, faults)}
    train, test = ([run for run in part if _fault(run) in labels] for part in (runs.train, runs.test))
    onset = BRAATZ_ONSET if name == "te-braatz" else WARM_UP
    masked = (leave_out(run, slice(WARM_UP if _fault(run) == HEALTHY else onset)) for run in test)
    return Dataset(tuple(train), tuple(masked))


def _fault(run: Run) -> str:
    return str(labels_of(run)[-1])


def te_simulated(options: Options) -> list[Cell]:
    """The DMCA-BiGRUN paper's setting: long runs."""
    catalog.load("te-simulated", options.source)  # simulated once here, not by every worker
    data = {"name": "te-simulated", "source": None, "faults": QUICK_FAULTS if options.quick else FAULTS_17}
    network = fit_options(options, 0, process_model="dmca-bigrun")
    return [
        *(Cell("default", classify, data | fit_options(options, seed), 60) for seed in options.seeds),
        Cell("dmca-bigrun", classify, data | network, 600),
    ]


def te_braatz(options: Options) -> list[Cell]:
    """Classification with one short run of each fault."""
    source = catalog.locate("te-braatz", options.source)
    variants: list[tuple[str, tuple[int, ...], dict[str, str], int]] = [
        ("17-faults", FAULTS_17, {}, 25),
        ("21-faults", FAULTS_21, {}, 30),
        ("dmca-bigrun", FAULTS_17, {"process_model": "dmca-bigrun"}, 180),
    ]
    cells = []
    for name, faults, settings, cost in variants:
        data = {"name": "te-braatz", "source": source, "faults": QUICK_FAULTS if options.quick else faults}
        cells += [Cell(name, classify, data | fit_options(options, seed, **settings), cost) for seed in options.seeds]
    timed = {"source": source, "faults": QUICK_FAULTS if options.quick else FAULTS_17}
    return [*cells, Cell("first-fit", first_fit, timed, 60, code=(".",))]


def first_fit(folder: Path, source: Path, faults: Sequence[int]) -> dict[str, Any]:
    """The whole command with no option but the labels, as just after installing: it also compiles its loops."""
    with TemporaryDirectory(dir=folder) as scratch:
        catalog.write_dataset(Dataset(scored("te-braatz", source, faults).train, ()), Path(scratch))
        command = [sys.executable, "-m", "offnormal", "fit", "train", "-o", "model", "--label-column", "fault"]
        start, uncompiled = time.perf_counter(), os.environ | {"NUMBA_CACHE_DIR": str(Path(scratch, "compiled"))}
        subprocess.run(command, cwd=scratch, env=uncompiled, stdout=subprocess.DEVNULL, check=True)
        return {"seconds": time.perf_counter() - start, "model MB": Path(scratch, "model").stat().st_size / 1e6}


def classify(folder: Path, name: str, source: Path | None, faults: Sequence[int], **settings: Any) -> dict[str, Any]:
    runs = scored(name, source, faults)
    model, seconds = fitted_once(folder, runs.train, **settings)
    pairs = judged(model, runs.test)
    evaluation = evaluate_rows(pairs, model.classes)
    return {
        "macro recall %": 100 * evaluation.macro_recall,
        "normal called normal %": recalls(evaluation)[HEALTHY],
        **headline(evaluation),
        **calibration(pairs),
        **(evidence(pairs, BRAATZ_EVIDENCE) if name == "te-braatz" else {}),
        "fit seconds": seconds,
        "evaluation": asdict(evaluation),
    }


def calibration(pairs: Sequence[tuple[Run, Verdicts]]) -> dict[str, float]:
    """Of the scored rows that name a known fault: their mean confidence, and the share that are right."""
    columns = [
        np.stack([said.confidence, said.fault == labels_of(run)])[:, named]
        for run, said in pairs
        for named in [(said.state == State.PROCESS_FAULT) & (labels_of(run) != LEFT_OUT)]
    ]
    confidence, right = 100 * np.concatenate(columns, axis=1).mean(axis=1)
    return {"named rows: confidence %": confidence, "named rows: right %": right}


def evidence(pairs: Sequence[tuple[Run, Verdicts]], wanted: Mapping[str, Sequence[str]]) -> dict[str, Any]:
    """The three strongest channels of the event that covers most of each fault, and for how many they are right."""
    top = {}
    for run, verdicts in pairs:
        if _fault(run) in wanted:
            onset, end = run.time[labels_of(run) == _fault(run)][[0, -1]]
            lasted = [(end if e.cleared is None else e.cleared) - max(e.raised, onset) for e in verdicts.events]
            main = verdicts.events[lasted.index(max(lasted))].evidence if lasted and max(lasted) > 0 else ()
            top[_fault(run)] = [item.channel for item in main[:3]]
    right = sum(not set(channels).isdisjoint(wanted[fault]) for fault, channels in top.items())
    return {f"evidence right, of {len(top)}": right, "evidence": top}


def te_braatz_unknown(options: Options) -> list[Cell]:
    """Each fault in turn is left out of training."""
    faults = QUICK_FAULTS if options.quick else FAULTS_17
    data = {"source": catalog.locate("te-braatz", options.source), "faults": faults} | fit_options(options, 0)
    return [Cell("left-out", unknown, data | {"left_out": fault}, 20, case=f"fault-{fault:02d}") for fault in faults]


def unknown(folder: Path, source: Path, faults: Sequence[int], left_out: int, **settings: Any) -> dict[str, Any]:
    runs, unseen = scored("te-braatz", source, faults), label(left_out)
    model, _ = fitted(folder / "model.offnormal", [run for run in runs.train if _fault(run) != unseen], **settings)
    evaluation = evaluate_rows(judged(model, runs.test), model.classes)
    return {
        "called unknown %": recalls(evaluation)[unseen],
        "called a known fault %": called(evaluation, [unseen], model.classes),
        "called a failed sensor %": called(evaluation, [unseen], ["sensor_fault"]),
        "known faults called unknown %": called(evaluation, model.classes, ["unknown_fault"]),
        **headline(evaluation),
        "verdicts": evaluation.confusion[unseen],
    }


def te_braatz_detect(options: Options) -> list[Cell]:
    """Detection, from the healthy training run alone. Without labels no state depends on the seed."""
    data = {"source": catalog.locate("te-braatz", options.source)}
    return [Cell("detect", detect, data | fit_options(options, 0), 20)]


def detect(folder: Path, source: Path, **settings: Any) -> dict[str, Any]:
    runs = catalog.load("te-braatz", source)
    model, _ = fitted(folder / "model.offnormal", runs.train[:1], **settings)
    test = [runs.test[0], *(leave_out(runs.test[fault], slice(BRAATZ_ONSET)) for fault in DETECTABLE)]
    evaluation = evaluate_rows(judged(model, test), model.classes)
    return {**headline(evaluation), "evaluation": asdict(evaluation)}


def reactor(options: Options) -> list[Cell]:
    """The CSTR's six faults."""
    catalog.locate("cstr", options.source)
    return [Cell("default", classify_reactor, fit_options(options, seed), 10) for seed in options.seeds]


def classify_reactor(folder: Path, **settings: Any) -> dict[str, Any]:
    runs = cstr.dataset()
    model, seconds = fitted(folder / "model.offnormal", runs.train, **settings)
    pairs = judged(model, runs.test)
    hidden = slice(cstr.ONSET, cstr.ONSET + SLOW_ROWS)
    shown = [(leave_out(run, hidden) if n in SLOW_TO_SHOW else run, said) for n, (run, said) in enumerate(pairs)]
    evaluation, from_onset = evaluate_rows(shown, model.classes), evaluate_rows(pairs, model.classes)
    return {
        "mean recall %": fault_recall(evaluation),
        "mean recall from onset %": fault_recall(from_onset),
        **headline(evaluation),
        **evidence(pairs, CSTR_EVIDENCE),
        "fit seconds": seconds,
        "evaluation": asdict(evaluation),
        "evaluation from onset": asdict(from_onset),
    }
