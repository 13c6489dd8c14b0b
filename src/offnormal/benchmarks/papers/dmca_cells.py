"""`benchmark dmca-bigrun`: its cells."""

from typing import Any

from offnormal.benchmarks.cells import Cell, Options
from offnormal.benchmarks.papers.measure import users_models
from offnormal.benchmarks.papers.process import default_cell, network_cell
from offnormal.core.errors import InputError

DATA = {"cstr": "CSTR", "te": "Tennessee Eastman"}
ABLATIONS = ("dmcan", "dmc-bigrun", "dca-bigrun")
COMPARISONS = ("cnn-gru", "mrcnn", "bcnn", "att-cnn-gru", "mrcnn-lstm")
NOISES = (0.001, 0.002, 0.003)
WINDOWS = (4, 8, 16)
ROUNDS = (4, 16)  # training runs of each class on the CSTR, where the paper has one
HIDDEN = (32, 64, 128, 256)
KERNELS = {"large": (16, 17, 18, 19), "medium": (5, 7, 9), "fine": (3, 4, 5)}
CHOSEN = {"large": 17, "medium": 9, "fine": 5, "hidden": 64}

_SECONDS = {"cstr": 55, "te": 660}  # of DMCA-BiGRUN; its comparisons take about a third
_QUICK_SECONDS = 0.5


def grid_name(**changed: int) -> str:
    """The cell in which some of the paper's chosen sizes are changed."""
    sizes = CHOSEN | changed
    return "te/dmca-bigrun" if sizes == CHOSEN else "te/grid-{large}-{medium}-{fine}-{hidden}".format(**sizes)


def cells(options: Options) -> list[Cell]:
    """One seed each, as in the paper."""
    if options.source:
        raise InputError("Both plants of dmca-bigrun are simulated, and read no files. Leave out --source.")
    common = {"seed": 0, "quick": options.quick, "device": options.device}

    def cell(name: str, model: str, cost: float = 1.0, **settings: Any) -> Cell:
        data = name.split("/")[0]
        seconds = _QUICK_SECONDS if options.quick else cost * _SECONDS[data]
        return Cell(name, network_cell, {"data": data, "model": model} | common | settings, seconds, code=None)

    found = []
    for data in DATA:
        found += [cell(f"{data}/{model}", model) for model in ("dmca-bigrun", *ABLATIONS, "dmca-bigrun-row")]
        found += [cell(f"{data}/{model}", model, 0.3) for model in COMPARISONS]
        found += [cell(f"{data}/{model}", model, digest=digest) for model, digest in users_models("process").items()]
        found.append(Cell(f"{data}/default", default_cell, {"data": data} | common, 20 if options.quick else 120))
        found += [cell(f"{data}/noise-{noise}", "dmca-bigrun", noise=noise) for noise in NOISES]
        found += [cell(f"{data}/window-{rows}", "dmca-bigrun", window=rows) for rows in WINDOWS]
    found += [cell(f"cstr/runs-{rounds}", "dmca-bigrun", rounds, rounds=rounds) for rounds in ROUNDS]
    for kernel, choices in KERNELS.items():
        for sizes in (CHOSEN | {kernel: size, "hidden": hidden} for size in choices for hidden in HIDDEN):
            if grid_name(**sizes) not in [one.name for one in found]:
                layers = {"coarse": (sizes["large"], sizes["medium"]), "fine": sizes["fine"], "hidden": sizes["hidden"]}
                found.append(cell(grid_name(**sizes), "dmca-bigrun", 1.0, **layers))
    return found
