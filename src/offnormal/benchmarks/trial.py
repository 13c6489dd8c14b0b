"""The steps that protocols share. Every figure comes from the rows of a model that was saved and loaded."""

import hashlib
import json
import time
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

from offnormal.api.networks import networks_of
from offnormal.benchmarks.cells import MODEL_CODE, Options, code_digest
from offnormal.core.run import HEALTHY, Run
from offnormal.core.verdict import Verdicts
from offnormal.datasets.recording import labels_of
from offnormal.evaluate import Evaluation
from offnormal.fleet.stamps import once
from offnormal.method.diagnoser import Diagnoser
from offnormal.method.engine import diagnose
from offnormal.method.fit import fit_runs
from offnormal.method.settings import FitSettings
from offnormal.store import model_file


def fit_options(options: Options, seed: int, **settings: Any) -> dict[str, Any]:
    """`fit`'s settings for one cell: the defaults, cut to one epoch in a quick run."""
    return {"seed": seed, "device": options.device, **settings} | ({"epochs": 1} if options.quick else {})


def fitted(path: Path, runs: Sequence[Run], **settings: Any) -> tuple[Diagnoser, float]:
    """A model as it comes back from its file, and the seconds that fitting and saving took."""
    start = time.perf_counter()
    chosen = FitSettings(**settings)
    model_file.save(fit_runs(list(runs), chosen, None, networks_of(chosen)), path)
    seconds = time.perf_counter() - start
    return model_file.load(path), seconds


def fitted_once(folder: Path, runs: Sequence[Run], **settings: Any) -> tuple[Diagnoser, float]:
    """As `fitted`, for the cell of `folder`. Cells beside it that ask for the same model get it without a fit."""
    path, seconds = shared_model(folder, runs, **settings)
    return model_file.load(path), seconds


def shared_model(folder: Path, runs: Sequence[Run], **settings: Any) -> tuple[Path, float]:
    """The file behind `fitted_once`, named for the runs, the settings and the code that made it."""
    made_from = [FitSettings(**settings).model_dump_json(), *map(code_digest, MODEL_CODE)]
    key = hashlib.sha256(json.dumps(made_from).encode())
    for run in runs:
        key.update(repr((run.name, run.channels, labels_of(run).tolist())).encode())
        key.update(run.time.tobytes() + run.values.tobytes())
    path = folder.parent / "models" / f"{key.hexdigest()[:16]}.offnormal"
    kept, _ = once(path.with_suffix(".json"), [], None, [path], lambda: {"seconds": fitted(path, runs, **settings)[1]})
    return path, kept["seconds"]


def judged(diagnoser: Diagnoser, runs: Iterable[Run]) -> list[tuple[Run, Verdicts]]:
    """Whole runs with their verdicts, each from a fresh start."""
    return [pair for run in runs for pair in diagnose(diagnoser, [run])]


def percent(share: float | None) -> float | None:
    return None if share is None else 100 * share


def headline(evaluation: Evaluation) -> dict[str, Any]:
    """What stands beside every figure of detection: the false alarms, as rows and as events."""
    return {
        "detection %": percent(evaluation.detection),
        "false alarms %": percent(evaluation.false_alarms),
        "false events": evaluation.false_events,
        "false events a day": evaluation.false_events_a_day,
    }


def recalls(evaluation: Evaluation) -> dict[str, float]:
    """Each label's recall, in percent."""
    return {score.label: 100 * score.recall for score in evaluation.classes}


def fault_recall(evaluation: Evaluation) -> float:
    """The mean recall of the faults, in percent."""
    shares = [recall for label, recall in recalls(evaluation).items() if label != HEALTHY]
    return sum(shares) / len(shares)


def called(evaluation: Evaluation, labels: Iterable[str], verdicts: Iterable[str]) -> float:
    """The percentage of the rows of `labels` that were given one of `verdicts`."""
    rows, wanted = [evaluation.confusion[label] for label in labels], set(verdicts)
    given = sum(count for row in rows for verdict, count in row.items() if verdict in wanted)
    return 100 * given / sum(sum(row.values()) for row in rows)
