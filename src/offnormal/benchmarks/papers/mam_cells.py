"""`benchmark mam-net`: its cells."""

from offnormal.benchmarks.cells import Cell, Options
from offnormal.benchmarks.papers.measure import users_models
from offnormal.benchmarks.papers.sensor import MIXTURES, examples_cell, network_cell
from offnormal.datasets import catalog
from offnormal.datasets.cycles import SETS

SIZES = ("Ds1", "Ds2", "Ds3")
SINGLE_TASK = ("mlp", "lenet", "densenet", "repvgg", "cnn", "inception", "cnn-lstm")  # a network for each task
COMPARISONS = (*SINGLE_TASK, "mtl-cnn", "mfsmtp")
DEPTHS = ("resnet18", "resnet34", "resnet50", "resnet34-1d")
ATTENTIONS = ("resnet34-se", "resnet34-drsn", "resnet34-cbam")
ONE_HEAD = ("mam-net-detect", "mam-net-identify", "mam-net-locate")
ABLATIONS = (*DEPTHS, *ATTENTIONS, "bi-lstm", *ONE_HEAD)
DEFAULT = "shape-net"  # the network of our default sensor model
CENTRED = "mam-net-centred"  # on the gas mixtures, whose levels dwarf what a stuck sensor changes
EXAMPLES = "examples"
SEEDS = 5  # as in the paper

# Minutes of one core for a cell of Ds3's size; a model that is not listed takes about as long as MAM-Net.
_MINUTES = {
    DEFAULT: 1, "mlp": 1, "bi-lstm": 4, "lenet": 9, "mtl-cnn": 7, "cnn": 12, "cnn-lstm": 13, "mfsmtp": 18,
    "densenet": 15, "resnet18": 20, "resnet34-1d": 10, "resnet50": 60, "repvgg": 35, "inception": 65,
}  # fmt: skip
_MAM_NET_MINUTES, _QUICK_SECONDS = 45, 1.5


def cells(options: Options) -> list[Cell]:
    """Seed by seed, so that every table has a first figure early. `--source` is the UCI 487 recording."""
    source = options.source and catalog.locate("gas-modulated", options.source)
    users, found = users_models("sensor"), [Cell(EXAMPLES, examples_cell, {"source": source}, 3, code=None)]
    for seed in range(1 if options.quick else SEEDS):
        for data in (MIXTURES, *reversed(SIZES), "imbalanced"):
            amount = sum(SETS.get(data, SETS["Ds3"])) / sum(SETS["Ds3"])
            for model in ("mam-net", *COMPARISONS, *(ABLATIONS if data in SIZES else ()), *users, DEFAULT):
                settings = {
                    "data": data,
                    "model": model,
                    "seed": seed,
                    "quick": options.quick,
                    "device": options.device,
                }
                settings |= {"source": None if data == MIXTURES else source, "separate": model in SINGLE_TASK}
                settings |= {"digest": users[model]} if model in users else {}
                seconds = _QUICK_SECONDS if options.quick else 60 * amount * _MINUTES.get(model, _MAM_NET_MINUTES)
                code = ("nets",) if model == DEFAULT else None  # the papers' networks are fixed, and take hours
                found.append(Cell(f"{data}/{model}", network_cell, settings, seconds, code))
                if (data, model) == (MIXTURES, "mam-net"):
                    found.append(Cell(f"{data}/{CENTRED}", network_cell, settings | {"centred": True}, seconds, code))
    return found
