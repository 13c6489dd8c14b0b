"""What each part of the default process model is worth: the fitted model, with that part switched off."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from offnormal.benchmarks.cells import Cell, Options
from offnormal.benchmarks.process import QUICK_FAULTS, scored
from offnormal.benchmarks.trial import fit_options, fitted_once, headline, judged
from offnormal.datasets import catalog
from offnormal.datasets.tennessee import FAULTS_17
from offnormal.evaluate import evaluate_rows
from offnormal.method.voters import Forest


def cells(options: Options) -> list[Cell]:
    data = {
        "source": catalog.locate("te-braatz", options.source),
        "faults": QUICK_FAULTS if options.quick else FAULTS_17,
    }
    return [Cell("parts", ablate, data | fit_options(options, 0), 30)]


def ablate(folder: Path, source: Path, faults: tuple[int, ...], **settings: Any) -> dict[str, Any]:
    """The check for unknown faults reads the trees and the likelihoods, so it is off in every variant."""
    runs = scored("te-braatz", source, faults)
    model, _ = fitted_once(folder, runs.train, **settings)
    assert model.process
    sure = replace(model.process, known=np.array([9.0, 0, 0, 0, 0]))
    classes = np.arange(len(sure.gates), dtype=np.int32)
    undecided = Forest(classes.astype(int), 0 * classes - 1, np.zeros(len(classes), np.float32), classes, len(classes))
    variants = {
        "all parts": sure,
        "no likelihoods": replace(sure, weight=0.0),
        "no trees": replace(sure, voter=undecided),
        "no gates": replace(sure, gates=np.ones(len(classes))),
    }
    figures = {}
    for name, process in variants.items():
        evaluation = evaluate_rows(judged(replace(model, process=process), runs.test), model.classes)
        figures[f"{name}: macro recall %"] = 100 * evaluation.macro_recall
        figures[f"{name}: false alarms %"] = headline(evaluation)["false alarms %"]
    return figures
