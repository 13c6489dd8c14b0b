"""One cell of the MAM-Net paper: a model on windows of a gas sensor array, with the paper's five faults injected."""

from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from offnormal import nets
from offnormal.benchmarks.papers.measure import cell_training, confusion, embed, train_and_test
from offnormal.benchmarks.papers.scores import score
from offnormal.datasets import catalog, cycles
from offnormal.datasets.faults import PAPER_KINDS, Windows, paper_fault, paper_windows
from offnormal.datasets.mox import CO_STEP, SENSORS
from offnormal.nets.examples import Examples

FAULT_NAMES = ("healthy", "broken circuit", "bias", "spike", "noise", "gain")  # the paper's words
CLASSES = len(FAULT_NAMES)


class Mixture(NamedTuple):
    """How windows are made of the paper's second data set, the gas mixtures. Its others are `cycles.SETS`."""

    every: int = 6  # rows of the recording, 0.05 s apart, to one of ours: the paper gives no rate
    counts: tuple[int, int, int] = (2688, 600, 3000)  # windows for training, as many as in Ds3; validation; test
    size: float = 1.0  # of the faults, as a multiple of the paper's


MIXTURES, SLOW_MIXTURES, HARD_MIXTURES = "mixtures", "mixtures-3s", "mixtures-hard"
MIXTURE_SETS = {
    MIXTURES: Mixture(),
    SLOW_MIXTURES: Mixture(every=60),
    HARD_MIXTURES: Mixture(counts=(672, 168, 3000), size=0.25),  # ours, as good networks are perfect on the others
}


@cache
def heater_cycles(source: Path | None) -> cycles.Cycles:
    """From the UCI 487 recording where it is given, and else from the simulated array."""
    days = catalog.load("gas-simulated") if source is None else catalog.load("gas-modulated", source)
    return cycles.cut_cycles(days.train + days.test)


@cache
def windows(data: str, source: Path | None) -> tuple[Windows, ...]:
    """Training, validation and test windows, split 8:1:1 by time."""
    if data not in MIXTURE_SETS:
        return cycles.paper_set(heater_cycles(source), data)
    every, counts, size = MIXTURE_SETS[data]
    values = catalog.load("gas-mixtures").train[0].values[::every]
    parts = np.split(values, [len(values) * 8 // 10, len(values) * 9 // 10])
    peak = np.abs(parts[0]).max(axis=0)
    return tuple(
        paper_windows([rows], count, np.random.default_rng([0, part]), peak=peak, size=size)
        for part, (rows, count) in enumerate(zip(parts, counts, strict=True))
    )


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
    recipe: nets.Recipe,
    source: Path | None = None,
    separate: bool = False,
    digest: str = "",
) -> dict[str, Any]:
    """With `separate`, each task has a network of its own. `digest` only keys the cell's cache.

    A quick cell has one window of each class in each part.
    """
    parts = windows(data, source)
    sizes = dict(zip(nets.HEADS, (2, CLASSES, parts[0].values.shape[1] + 1), strict=True))

    def examples(part: Windows, heads: tuple[str, ...]) -> Examples:
        kept = np.unique(part.kind, return_index=True)[1] if quick else slice(None)
        return Examples(part.values[kept], part.answers[kept][:, list(map(nets.HEADS.index, heads))])

    result: dict[str, Any] = {"simulated": data not in MIXTURE_SETS and source is None, "tasks": {}, "networks": []}
    with cell_training(folder, seed, quick, device) as training:
        for heads in [(head,) for head in nets.HEADS] if separate else [nets.entry(model).heads]:
            train, validation, test = (examples(part, heads) for part in parts)
            options: dict[str, Any] = {"heads": heads} if separate else {}
            tested = train_and_test(
                model, recipe, train, validation, test, classes=CLASSES, training=training, timed_batch=32, **options
            )
            result["networks"].append(tested.record)
            for head, true, predicted, features in zip(
                heads, test.targets.T, tested.predictions, tested.features, strict=True
            ):
                counts = confusion(true, predicted, sizes[head])
                result["tasks"][head], result[f"{head} accuracy %"] = {"confusion": counts}, score(counts).accuracy
                if head == "detect":
                    result["false alarms %"] = score(counts).false_alarms
                if data in ("Ds3", MIXTURES, HARD_MIXTURES) and head != "detect":
                    result["tasks"][head]["tsne"] = embed(features, true)
    return result
