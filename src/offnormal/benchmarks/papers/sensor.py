"""One cell of the MAM-Net paper: a model on windows of a gas sensor array, with the paper's five faults injected."""

from functools import cache
from pathlib import Path
from typing import Any

import numpy as np

from offnormal import nets
from offnormal.benchmarks.papers.measure import cell_training, confusion, embed, train_and_test
from offnormal.benchmarks.papers.scores import score
from offnormal.core.run import Array
from offnormal.datasets import catalog, cycles
from offnormal.datasets.faults import PAPER_KINDS, Windows, paper_fault, paper_windows
from offnormal.datasets.mox import CO_STEP, SENSORS
from offnormal.nets.examples import Examples

MIXTURES = "mixtures"  # the paper's second data set; the others are `cycles.SETS`
FAULT_NAMES = ("healthy", "broken circuit", "bias", "spike", "noise", "gain")  # the paper's words
CLASSES = len(FAULT_NAMES)
MIXTURE_WINDOWS = (2688, 600, 3000)  # training, as many as in Ds3; validation; test


@cache
def heater_cycles(source: Path | None) -> cycles.Cycles:
    """From the UCI 487 recording where it is given, and else from the simulated array."""
    days = catalog.load("gas-simulated") if source is None else catalog.load("gas-modulated", source)
    return cycles.cut_cycles(days.train + days.test)


@cache
def _mixture_rows() -> list[Array]:
    """Every sixth row, 0.3 s apart, split 8:1:1 by time."""
    values = catalog.load("gas-mixtures").train[0].values[::6]
    return np.split(values, [len(values) * 8 // 10, len(values) * 9 // 10])


def _mixture_windows(part: int, seed: int) -> Windows:
    rows = _mixture_rows()
    rng = np.random.default_rng([seed, part])
    return paper_windows([rows[part]], MIXTURE_WINDOWS[part], rng, peak=np.abs(rows[0]).max(axis=0))


@cache
def windows(data: str, source: Path | None) -> tuple[Windows, ...]:
    """Training, validation and test windows."""
    if data == MIXTURES:
        return tuple(_mixture_windows(part, 0) for part in range(3))
    return cycles.paper_set(heater_cycles(source), data)


def examples_cell(folder: Path, source: Path | None) -> dict[str, Any]:
    """Each sensor's mean heater cycle at each concentration, and each fault on one cycle of the first sensor."""
    found, rng = heater_cycles(source), np.random.default_rng(0)
    means = {f"{level * CO_STEP:.1f} ppm": found.values[found.level == level].mean(axis=0) for level in cycles.LEVELS}
    sensors = {
        name: {ppm: mean[at].round(3).tolist() for ppm, mean in means.items()} for at, name in enumerate(SENSORS)
    }
    signal, onset, peak = found.values[-1, 0], cycles.LENGTH // 2, found.values[:, 0].max()
    faults = {FAULT_NAMES[0]: {"healthy": signal.tolist()}}
    for name, kind in zip(FAULT_NAMES[1:], PAPER_KINDS, strict=True):
        faulty = np.concatenate([signal[:onset], paper_fault(signal[onset:], kind, peak, rng)])
        faults[name] = {"faulty": faulty.tolist(), "healthy": signal.tolist()}
    return {"simulated": source is None, "sensors": sensors, "faults": faults}


def network_cell(
    folder: Path,
    data: str,
    model: str,
    seed: int,
    quick: bool,
    device: str,
    source: Path | None = None,
    separate: bool = False,
    digest: str = "",
    centred: bool = False,
) -> dict[str, Any]:
    """Each sensor divided by its largest healthy training value. `digest` only keys the cell's cache.

    With `separate`, each task has a network of its own. `centred` takes each sensor's mean off each window.
    A quick cell has one window of each class in each part.
    """
    parts = windows(data, source)
    peak = np.abs(parts[0].values[parts[0].kind == 0]).max(axis=(0, 2))
    sizes = dict(zip(nets.HEADS, (2, CLASSES, len(peak) + 1), strict=True))

    def examples(part: Windows, heads: tuple[str, ...]) -> Examples:
        targets = dict(zip(nets.HEADS, (part.kind > 0, part.kind, part.sensor), strict=True))
        kept = np.unique(part.kind, return_index=True)[1] if quick else slice(None)
        values = part.values[kept] / peak[:, None]
        if centred:
            values -= values.mean(axis=2, keepdims=True)
        return Examples(values, np.column_stack([targets[head] for head in heads])[kept])

    result: dict[str, Any] = {"simulated": data != MIXTURES and source is None, "tasks": {}, "networks": []}
    with cell_training(folder, seed, quick, device) as training:
        for heads in [(head,) for head in nets.HEADS] if separate else [nets.entry(model).heads]:
            train, validation, test = (examples(part, heads) for part in parts)
            options: dict[str, Any] = {"heads": heads} if separate else {}
            tested = train_and_test(
                model, train, validation, test, classes=CLASSES, training=training, timed_batch=32, **options
            )
            result["networks"].append(tested.record)
            for head, true, predicted, features in zip(
                heads, test.targets.T, tested.predictions, tested.features, strict=True
            ):
                counts = confusion(true, predicted, sizes[head])
                result["tasks"][head], result[f"{head} accuracy %"] = {"confusion": counts}, score(counts).accuracy
                if head == "detect":
                    result["false alarms %"] = score(counts).false_alarms
                if data in ("Ds3", MIXTURES) and head != "detect":
                    result["tasks"][head]["tsne"] = embed(features, true)
    return result
