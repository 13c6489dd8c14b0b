"""The pages for a model, and for its evaluation on labelled data."""

import math
from typing import TYPE_CHECKING, Any

from offnormal.core.verdict import FAULT_STATES
from offnormal.evaluate.evaluation import Evaluation
from offnormal.report.charts import Chart
from offnormal.report.page import render

if TYPE_CHECKING:
    from offnormal.method.diagnoser import Diagnoser


def model_page(diagnoser: "Diagnoser", title: str = "Model") -> str:
    """What a model learned from, what it chose, and how it did on held-out rows."""
    curves = [chart for network, epochs in diagnoser.summary.curves.items() for chart in _curves(network, epochs)]
    return render("model.html", title=title, kind="Model", plots=bool(curves), model=diagnoser, curves=curves)


def evaluation_page(evaluation: Evaluation, diagnoser: "Diagnoser", title: str = "Evaluation") -> str:
    """How well a model's verdicts match the labels."""
    right = {
        score.label: {"process_fault": [score.label], "any_fault": FAULT_STATES}.get(score.answer, [score.answer])
        for score in evaluation.classes
    }
    untested = [fault for fault in diagnoser.classes if fault not in right]
    context: dict[str, Any] = {"result": evaluation, "right": right, "untested": untested}
    return render("evaluation.html", title=title, kind="Evaluation", model=diagnoser, **context)


def _curves(network: str, epochs: list[dict[str, float]]) -> list[Chart]:
    """A chart for each measure, with its training and validation lines."""
    measures: dict[str, dict[str, list[float | None]]] = {}
    for key in dict.fromkeys(key for epoch in epochs for key in epoch if key != "epoch"):
        measure = key.removeprefix("validation_")
        values = [epoch.get(key, math.nan) for epoch in epochs]
        line = "training" if measure == key else "validation"
        measures.setdefault(measure, {})[line] = [value if math.isfinite(value) else None for value in values]
    x = list(range(1, len(epochs) + 1))
    return [
        {"name": f"{network}: {measure.replace('_', ' ')}", "axis": "epoch", "x": x, "series": series}
        for measure, series in measures.items()
    ]
