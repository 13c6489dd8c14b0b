"""`benchmark dmca-bigrun`: its cells."""

from itertools import product
from typing import Any

from offnormal import nets
from offnormal.benchmarks.cells import Cell, Options
from offnormal.benchmarks.papers.measure import PREFIXES, users_models
from offnormal.benchmarks.papers.process import default_cell, network_cell
from offnormal.core.errors import InputError

DATA = {"te": "Tennessee Eastman", "cstr": "CSTR", "cstr-large": "CSTR near the paper's sizes"}
ABLATIONS = ("dmcan", "dmc-bigrun", "dca-bigrun")
COMPARISONS = ("cnn-gru", "mrcnn", "bcnn", "att-cnn-gru", "mrcnn-lstm")
NOISES = (0.001, 0.002, 0.003)
WINDOWS = (4, 8, 16)
ROUNDS = (4, 16)  # training runs of each class on the CSTR, where the paper has one
HIDDEN = (32, 64, 128, 256)
KERNELS = {"large": (16, 17, 18, 19), "medium": (5, 7, 9), "fine": (3, 4, 5)}
CHOSEN = {"large": 17, "medium": 9, "fine": 5, "hidden": 64}
SEEDS = {"cstr": 5, "cstr-large": 5, "te": 3}  # of the tuned recipe's main tables; all else has one, as in the paper

_SECONDS = {"printed": {"te": 660, "cstr": 55, "cstr-large": 55}, "tuned": {"te": 130, "cstr": 30, "cstr-large": 30}}
_QUICK_SECONDS = 0.5


def grid_name(**changed: int) -> str:
    """The model in which some of the paper's chosen sizes are changed."""
    sizes = CHOSEN | changed
    return "dmca-bigrun" if sizes == CHOSEN else "grid-{large}-{medium}-{fine}-{hidden}".format(**sizes)


def grid() -> dict[str, dict[str, Any]]:
    """The layers of each such model, but for the chosen one."""
    tried = [CHOSEN | {k: size, "hidden": hidden} for k in KERNELS for size in KERNELS[k] for hidden in HIDDEN]
    return {
        grid_name(**one): {"coarse": (one["large"], one["medium"]), "fine": one["fine"], "hidden": one["hidden"]}
        for one in tried
        if one != CHOSEN
    }


def cells(options: Options) -> list[Cell]:
    """The paper's experiments under each recipe, and ours on the printed recipe's window and training runs."""
    if options.source:
        raise InputError("Both plants of dmca-bigrun are simulated, and read no files. Leave out --source.")
    common: dict[str, Any] = {"seed": 0, "quick": options.quick, "device": options.device}
    found = []

    def add(data: str, name: str, recipe: str = "printed", cost: float = 1.0, **settings: Any) -> None:
        seconds = _QUICK_SECONDS if options.quick else cost * _SECONDS[recipe][data]
        settings = {"data": data, "model": "dmca-bigrun"} | common | settings
        settings["recipe"] = nets.entry(settings["model"]).recipe_called(recipe)
        found.append(Cell(f"{data}/{PREFIXES[recipe]}{name}", network_cell, settings, seconds, code=None))

    for data, recipe in product(DATA, PREFIXES):
        for seed in range(SEEDS[data] if recipe == "tuned" and not options.quick else 1):
            for model in ("dmca-bigrun", *ABLATIONS, "dmca-bigrun-row", *COMPARISONS):
                add(data, model, recipe, 0.3 if model in COMPARISONS else 1.0, model=model, seed=seed)
    for data in ("cstr", "te"):
        for model, digest in users_models("process").items():
            add(data, model, model=model, digest=digest)
        found.append(Cell(f"{data}/default", default_cell, {"data": data} | common, 20 if options.quick else 120))
        for recipe, noise in product(PREFIXES, NOISES):
            add(data, f"noise-{noise}", recipe, noise=noise)
        for rows in WINDOWS:
            add(data, f"window-{rows}", window=rows)
    for rounds in ROUNDS:
        add("cstr", f"runs-{rounds}", cost=rounds, rounds=rounds)
    for recipe, (name, layers) in product(PREFIXES, grid().items()):
        add("te", name, recipe, **layers)
    return found
