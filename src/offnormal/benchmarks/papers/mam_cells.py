"""`benchmark mam-net`: its cells."""

from itertools import product

from offnormal import nets
from offnormal.benchmarks.cells import Cell, Options
from offnormal.benchmarks.papers.measure import PREFIXES, users_models
from offnormal.benchmarks.papers.sensor import HARD_MIXTURES, MIXTURE_SETS, Mixture, examples_cell, network_cell
from offnormal.datasets import catalog
from offnormal.datasets.cycles import SETS

SIZES = ("Ds1", "Ds2", "Ds3")
SINGLE_TASK = ("mlp", "lenet", "densenet", "repvgg", "cnn", "inception", "cnn-lstm")  # a network for each task
COMPARISONS = (*SINGLE_TASK, "mtl-cnn", "mfsmtp")
DEPTHS = ("resnet18", "resnet34", "resnet50", "resnet34-1d")
ATTENTIONS = ("resnet34-se", "resnet34-drsn", "resnet34-cbam")
ONE_HEAD = ("mam-net-detect", "mam-net-identify", "mam-net-locate")
ABLATIONS = (*DEPTHS, *ATTENTIONS, "bi-lstm", *ONE_HEAD)
OURS = "shape-net"
EXAMPLES = "examples"
SEEDS = 5  # as in the paper

# Minutes of one core for a cell of Ds3's size; a model that is not listed takes about as long as MAM-Net.
_MINUTES = {
    OURS: 1, "mlp": 1, "bi-lstm": 4, "lenet": 9, "mtl-cnn": 7, "cnn": 12, "cnn-lstm": 13, "mfsmtp": 18,
    "densenet": 15, "resnet18": 20, "resnet34-1d": 10, "resnet50": 60, "repvgg": 35, "inception": 65,
}  # fmt: skip
_MAM_NET_MINUTES, _TUNED_SHARE, _QUICK_SECONDS = 45, 0.2, 1.5


def _amount(data: str) -> float:
    """Its training windows, as a multiple of Ds3's."""
    if data in MIXTURE_SETS:
        return MIXTURE_SETS[data].counts[0] / Mixture().counts[0]
    return sum(SETS[data]) / sum(SETS["Ds3"])


def cells(options: Options) -> list[Cell]:
    """Seed by seed, so that every table has a first figure early. `--source` is the UCI 487 recording."""
    source = options.source and catalog.locate("gas-modulated", options.source)
    users, found = users_models("sensor"), [Cell(EXAMPLES, examples_cell, {"source": source}, 3, code=None)]
    for seed, data in product(range(1 if options.quick else SEEDS), (*MIXTURE_SETS, *reversed(SIZES), "imbalanced")):
        amount = _amount(data)
        papers = ("mam-net", *COMPARISONS, *(ABLATIONS if data in (*SIZES, HARD_MIXTURES) else ()))
        for recipe, model in [*product(PREFIXES, papers), *product(["printed"], (*users, OURS))]:
            settings = {"data": data, "model": model, "seed": seed, "quick": options.quick}
            settings |= {"recipe": nets.entry(model).recipe_called(recipe)}
            settings |= {"device": options.device, "source": None if data in MIXTURE_SETS else source}
            settings |= {"separate": model in SINGLE_TASK} | ({"digest": users[model]} if model in users else {})
            minutes = amount * _MINUTES.get(model, _MAM_NET_MINUTES) * (_TUNED_SHARE if recipe == "tuned" else 1)
            code = ("nets",) if model == OURS else None  # the papers' networks are fixed, and take hours
            name = f"{data}/{PREFIXES[recipe]}{model}"
            found.append(Cell(name, network_cell, settings, _QUICK_SECONDS if options.quick else 60 * minutes, code))
    return found
