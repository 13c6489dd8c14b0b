"""One cell of the DMCA-BiGRUN paper: a model on the Tennessee Eastman process or the CSTR."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
import torch

from offnormal import nets
from offnormal.benchmarks.papers.measure import cell_training, confusion, embed, train_and_test
from offnormal.benchmarks.papers.scores import score
from offnormal.core.errors import InputError
from offnormal.core.run import Array, Run
from offnormal.core.verdict import State
from offnormal.datasets import cstr, tennessee
from offnormal.datasets.recording import labels_of
from offnormal.nets.examples import Batches, Examples
from offnormal.nets.network import Network

SLOW_TO_SHOW, SLOW_ROWS = (3, 4, 5), 30  # CSTR faults that need this many rows to leave the noise
HARD_FAULTS = (8, 11, 13, 16)  # the TE faults that the paper finds easy to confuse
LEAD_IN = tennessee.LEAD_IN  # rows at the start of a run that only give the first windows their history


@dataclass(frozen=True)
class Part:
    """A run of each class, the healthy one first; or several such rounds."""

    runs: tuple[Run, ...]
    onset: int
    hidden: tuple[int, ...]  # for each class, the rows after the onset that show nothing yet

    def rows(self) -> tuple[Array, Array, Array]:
        """Every row from the onset on: its place in the joined runs, its class, and whether the fault shows in it."""
        starts = np.cumsum([0, *map(len, self.runs)])
        ages = [np.arange(len(run) - self.onset) for run in self.runs]
        runs = np.repeat(np.arange(len(ages)), [len(age) for age in ages])
        age, classes = np.concatenate(ages), runs % len(self.hidden)
        return starts[runs] + self.onset + age, classes, age >= np.array(self.hidden)[classes]


@dataclass(frozen=True)
class PaperPlant:
    """The paper chooses on its test runs; we choose on further runs with seeds of their own."""

    faults: tuple[int, ...]
    train: Part
    validation: Part
    test: Part


@cache
def plant(name: str, quick: bool, rounds: int) -> PaperPlant:
    """The runs of `te`, `cstr` or `cstr-large`. A CSTR has `rounds` training runs of each class; the paper has one."""
    if name != "te":
        sizes, slow = (cstr.Sizes(), SLOW_TO_SHOW) if name == "cstr" else (cstr.NEAR_PAPER, ())
        faults = tuple(range(len(cstr.LABELS)))
        hidden = tuple(SLOW_ROWS * (fault in slow) for fault in faults)
        parts = []
        training = range(0, 100 * rounds, 100)
        for rows, onset, seeds in ((250, LEAD_IN, training), (250, LEAD_IN, [25]), (350, cstr.ONSET, [50])):
            length = onset + (50 if quick else rows)
            runs = tuple(
                cstr.simulate(fault, length, onset, seed + fault, sizes=sizes) for seed in seeds for fault in faults
            )
            parts.append(Part(runs, onset, hidden))
        return PaperPlant(faults, *parts)
    faults = (0, *(HARD_FAULTS if quick else tennessee.FAULTS_17))
    parts = []
    for part, rows, seed in (("train", 1000, 0), ("validation", 300, 200), ("test", 2000, 100)):
        rows = rows // 25 if quick else rows
        runs = tuple(tennessee.cached_run(f"{part}{fault:02d}", fault, rows, seed + fault) for fault in faults)
        parts.append(Part(runs, LEAD_IN, (0,) * len(faults)))
    return PaperPlant(faults, *parts)


def network_cell(
    folder: Path,
    data: str,
    model: str,
    seed: int,
    quick: bool,
    device: str,
    recipe: nets.Recipe,
    digest: str = "",
    noise: float = 0.0,
    window: int = 0,
    rounds: int = 1,
    **options: Any,
) -> dict[str, Any]:
    """Gaussian `noise` is a share of each channel's span in training. `digest` only keys the cell's cache."""
    runs, rng = plant(data, quick, rounds), np.random.default_rng(seed)
    length = window or recipe.window or nets.entry(model).window
    if length > LEAD_IN:
        raise InputError(f"{model} asks for windows of {length} rows. Register it with at most {LEAD_IN}, the lead-in.")
    span = np.ptp(np.concatenate([run.values for run in runs.train.runs]), axis=0)

    def examples(part: Part, hidden_too: bool = False) -> Examples:
        values = np.concatenate([run.values for run in part.runs])
        ends, classes, shows = part.rows()
        kept = np.ones_like(shows) if hidden_too else shows
        return Examples(values + span * rng.normal(0, noise, values.shape), classes[kept], ends[kept], length)

    parts = examples(runs.train), examples(runs.validation), examples(runs.test, hidden_too=True)
    with cell_training(folder, seed, quick, device) as training:
        tested = train_and_test(
            model, recipe, *parts, classes=len(runs.faults), training=training, timed_batch=1, **options
        )
    result = _scored(runs, tested.predictions[0]) | tested.record
    if model == "dmca-bigrun" and not (seed or noise or window or rounds > 1 or options):
        result["tsne"] = embed(tested.features[0], parts[2].targets)
        result["contributions"] = _contributions(tested.net, parts[2], runs.test.runs[0].channels)
    return result


def default_cell(folder: Path, data: str, seed: int, quick: bool, device: str) -> dict[str, Any]:
    """What `fit` makes of the same training runs, scored on what the operator is told."""
    from offnormal.benchmarks.trial import fitted, judged

    runs = plant(data, quick, 1)
    settings = {"epochs": 1} if quick else {}
    model, _ = fitted(folder / "model.offnormal", runs.train.runs, seed=seed, device=device, **settings)
    verdicts = [said for _, said in judged(model, runs.test.runs)]
    states, faults = (
        np.concatenate([said.state for said in verdicts]),
        np.concatenate([said.fault for said in verdicts]),
    )
    predicted = np.where(states == State.NORMAL, 0, len(runs.faults))
    for index, run in enumerate(runs.train.runs[1:], 1):
        predicted[(states == State.PROCESS_FAULT) & (faults == labels_of(run)[-1])] = index
    return _scored(runs, predicted[runs.test.rows()[0]])


def _scored(runs: PaperPlant, predicted: Array) -> dict[str, Any]:
    _, true, shows = runs.test.rows()
    counts = confusion(true[shows], predicted[shows], len(runs.faults))
    return {
        "mean recall %": score(counts).means(first=1)[1],
        "false alarms %": score(counts).false_alarms,
        "faults": list(runs.faults),
        "confusion": counts,
        "confusion_from_onset": confusion(true, predicted, len(runs.faults)),
    }


@torch.no_grad()
def _contributions(net: Network, test: Examples, channels: Sequence[str]) -> dict[str, list[float]]:
    """Each channel's mean share in each class, over every tenth window."""
    batches, shares = Batches(test, torch.device("cpu")), []
    for one in np.unique(test.targets):
        windows, _ = batches[torch.tensor(np.flatnonzero(test.targets == one)[::10].copy())]
        shares.append(net.explain(windows)["contributions"].mean(0).double().numpy())
    return dict(zip(channels, np.transpose(shares).round(3).tolist(), strict=True))
