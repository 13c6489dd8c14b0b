"""The field board: real plants, with no settings.

A set is a folder with `train/` and `test/`, or a folder of such cases. Each file is a run with a column `label`:
`normal`, a fault's name, or nothing for a row that is neither learned nor scored.
"""

from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

import offnormal
from offnormal.benchmarks.cells import Cell, Options, Result
from offnormal.benchmarks.field import naming, textbook
from offnormal.benchmarks.field.board import write_board
from offnormal.benchmarks.field.sets import cases_of, find_sets, healthy_model, scored, test_runs
from offnormal.benchmarks.trial import fit_options
from offnormal.core.run import HEALTHY, Array, Run
from offnormal.core.verdict import FAULT_STATES, State
from offnormal.method.diagnoser import Diagnoser
from offnormal.method.measure import STATISTICS, TREND
from offnormal.method.monitor import diagnose

ATTENDED = 60  # normal rows for which an alarm stands before an engineer accepts it
CANDIDATES, APART = 40, 0.25  # sets of limits to choose from; the standard deviation of their factors' logarithms
CODE = ("core", "reader", "method", "store", "api", "benchmarks/field")


def cells(options: Options) -> list[Cell]:
    """Detection by us, unattended and attended, and by three textbook methods; and naming where faults are taught."""
    methods: dict[str, tuple[Callable[..., dict[str, Any]], dict[str, str], int]] = {
        "offnormal": (unattended, {}, 3),
        **{name: (textbook.detect, {"method": name}, 4) for name in textbook.METHODS},
        "attended": (attended, {}, 12),
    }
    sets = find_sets(options.source)
    taught = [name for name, folder in sets.items() if naming.is_taught(folder)]
    return [
        *(
            Cell(method, compute, {"source": folder} | settings, seconds, CODE, name)
            for method, (compute, settings, seconds) in methods.items()
            for name, folder in sets.items()
        ),
        *(Cell("naming", naming.named, {"source": sets[name]}, 15, CODE, name) for name in taught),
    ]


def with_network(options: Options) -> list[Cell]:
    """Naming, with DMCA-BiGRUN in place of the trees."""
    settings, code = fit_options(options, 0, process_model="dmca-bigrun"), (*CODE, "nets")
    sets = {name: folder for name, folder in find_sets(options.source).items() if naming.is_taught(folder)}
    return [Cell("naming", naming.named, {"source": sets[name]} | settings, 120, code, name) for name in sets]


def study(options: Options) -> list[Cell]:
    """What each statistic is worth, what choosing the limits is worth, and each taught fault as a new one."""
    sets = find_sets(options.source)
    return [
        *(
            Cell("variants", variants, {"source": folder, "quick": options.quick}, 15, CODE, name)
            for name, folder in sets.items()
        ),
        *(
            Cell("left-out", naming.left_out, {"source": folder, "fault": fault}, 15, CODE, f"{name}/{fault}")
            for name, folder in sets.items()
            for fault in naming.rivals(folder)
        ),
    ]


def publish(results: Sequence[Result], options: Options) -> str:
    return write_board(results, options.output / "board.md")


def unattended(folder: Path, source: Path) -> dict[str, Any]:
    return scored(source, [pair for model, test in _models(folder, source) for pair in _alarms(model.diagnoser, test)])


def attended(folder: Path, source: Path) -> dict[str, Any]:
    """Through `Model.monitor`, with an engineer who says "this is fine"."""
    return scored(source, [(run, _attend(model, run)) for model, test in _models(folder, source) for run in test])


def variants(folder: Path, source: Path, quick: bool) -> dict[str, Any]:
    """The fitted models with each statistic switched off, and with each one's limits moved by a seeded factor."""
    models, figures = _models(folder, source), {}
    off = {
        f"without {one.name}": np.where(np.arange(len(STATISTICS)) == s, np.inf, 1.0)
        for s, one in enumerate(STATISTICS[:TREND])
    }
    drawn = np.exp(np.random.default_rng(0).normal(0, APART, (2 if quick else CANDIDATES, len(STATISTICS))))
    for name, factors in (
        {"all": np.ones(len(STATISTICS))} | off | {f"candidate {n}": one for n, one in enumerate(drawn)}
    ).items():
        figures[name] = scored(
            source, [pair for model, test in models for pair in _alarms(_times(model.diagnoser, factors), test)]
        )
    return {"set": source.name, "variants": figures}


def _models(folder: Path, source: Path) -> list[tuple[offnormal.Model, list[Run]]]:
    return [(model := healthy_model(folder, case), test_runs(model, case)) for case in cases_of(source)]


def _times(model: Diagnoser, factors: Array) -> Diagnoser:
    limits = model.detector.limits
    return replace(
        model, detector=model.detector._replace(limits=limits._replace(limit=limits.limit * factors[:, None]))
    )


def _alarms(model: Diagnoser, test: list[Run]) -> list[tuple[Run, Array]]:
    return [(run, (said.state > State.NORMAL) & (said.state < State.WARMING_UP)) for run, said in diagnose(model, test)]


def _attend(model: offnormal.Model, run: Run) -> Array:
    assert run.labels is not None
    monitor, alarms, standing = model.monitor(), np.zeros(len(run), bool), 0
    for at, (time, values) in enumerate(zip(run.time.tolist(), run.values.tolist(), strict=True)):
        alarms[at] = monitor.update(values, time)["state"] in FAULT_STATES
        standing = standing + 1 if alarms[at] and run.labels[at] == HEALTHY else 0
        if standing == ATTENDED:
            monitor.accept()
            standing = 0
    return alarms
