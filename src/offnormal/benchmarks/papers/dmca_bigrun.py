"""The DMCA-BiGRUN paper's claims, tables and figures, from whichever cells have finished."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from itertools import product
from typing import Any, TypeAlias

import numpy as np
from matplotlib.figure import Figure

from offnormal.benchmarks.cells import Options, Result
from offnormal.benchmarks.papers import figures
from offnormal.benchmarks.papers.dmca_cells import (
    ABLATIONS,
    CHOSEN,
    COMPARISONS,
    DATA,
    HIDDEN,
    KERNELS,
    NOISES,
    ROUNDS,
    WINDOWS,
    cells,
    grid,
    grid_name,
)
from offnormal.benchmarks.papers.measure import PREFIXES, TUNED, both_recipes
from offnormal.benchmarks.papers.process import HARD_FAULTS
from offnormal.benchmarks.papers.scores import score
from offnormal.benchmarks.papers.sheet import (
    PRINTED,
    UNTESTED,
    Claim,
    Pair,
    PaperTable,
    Sheet,
    beats,
    beside,
    reaches,
    write_sheet,
)

__all__ = ["cells", "publish", "sheet"]

Done: TypeAlias = Mapping[str, dict[str, Any]]  # each finished cell's figures, by name

MAIN = "dmca-bigrun"
PAPER = PRINTED[MAIN]
# The variables that a fault acts on, or that its controller moves in answer. One should be among its top three.
AFFECTED = {
    "te": {4: ("XMV 10",), 6: ("XMEAS 1", "XMV 3"), 7: ("XMV 4",), 14: ("XMV 10", "XMEAS 9", "XMEAS 21")},
    "cstr": {1: ("T", "CA", "TC"), 2: ("CAF",), 3: ("CAF",), 4: ("CA",), 5: ("TC", "QC"), 6: ("QC", "T")},
}


def publish(results: Sequence[Result], options: Options) -> None:
    """Write the tables and the page."""
    write_sheet(sheet(results), results, options)


def sheet(results: Sequence[Result]) -> Sheet:
    done = _pooled(results)
    users = [result.settings["model"] for result in results if "digest" in result.settings]
    papers = both_recipes([MAIN, *ABLATIONS, *COMPARISONS, "dmca-bigrun-row"])
    models = list(dict.fromkeys([*papers, *users, "default"]))
    tables = [_means(done, data, models if data != "cstr-large" else papers) for data in DATA]
    tables += [*_per_fault(done, "te", models, "Table 1"), *_per_fault(done, "cstr", models, "Tables 6 and 8")]
    tables += [
        _contributions(done),
        _sizes(done, models[:-1]),
        _noise(done),
        _windows(done),
        _rounds(done),
        _grid(done),
    ]
    claims = list(zip(*(_claims(done, prefix) for prefix in PREFIXES.values()), strict=True))
    return Sheet("DMCA-BiGRUN beside its paper", claims, _headline(done), tables, _figures(done, models))


def _pooled(results: Sequence[Result]) -> Done:
    """Each cell's first seed, with the answers of all its seeds counted together: a recall is then their mean."""
    done: dict[str, dict[str, Any]] = {}
    for result in results:
        cell = done.setdefault(result.name, result.figures | {"seeds": 0, "confusion": 0, "confusion_from_onset": 0})
        cell["seeds"] += 1
        for key in ("confusion", "confusion_from_onset"):
            cell[key] = np.add(cell[key], result.figures[key]).tolist()
    return done


def _paper(name: str) -> dict[str, Any]:
    """What the paper prints for a cell of either recipe."""
    return dict(PAPER.get(name.replace(TUNED, "").replace("cstr-large/", "cstr/"), {}))


def _seeds(done: Done, name: str) -> Pair:
    return Pair(done.get(name, {}).get("seeds"), None, "d")


def _headline(done: Done) -> PaperTable:
    rows = {}
    for (data, place), (recipe, prefix) in product(DATA.items(), PREFIXES.items()):
        name = f"{data}/{prefix}{MAIN}"
        recall = Pair(_mean(done, name), _paper(name)["mean"][1])
        rows[f"{place}: {recipe}"] = [recall, _false_alarms(done, name), _seeds(done, name)]
    note = "In percent, with the paper's figure in brackets."
    return PaperTable("DMCA-BiGRUN", note, ["Plant and recipe", "Mean recall", "False alarms", "Seeds"], rows)


def _mean(done: Done, name: str, which: int = 1) -> float | None:
    """A cell's mean precision (0), recall (1) or F1 (2) over the faults, as the paper averages."""
    return score(done[name]["confusion"]).means(first=1)[which] if name in done else None


def _accuracy(done: Done, name: str) -> float | None:
    return score(done[name]["confusion"]).accuracy if name in done else None


def _false_alarms(done: Done, name: str) -> Pair:
    return Pair(score(done[name]["confusion"]).false_alarms if name in done else None)


def _means(done: Done, data: str, models: Sequence[str]) -> PaperTable:
    rows = {}
    for model in models:
        name = f"{data}/{model}"
        rows[model] = beside([_mean(done, name, which) for which in range(3)], _paper(name).get("mean"), 3)
        rows[model] += [_false_alarms(done, name), _seeds(done, name)]
        if data == "cstr":
            rows[model].append(Pair(score(done[name]["confusion_from_onset"]).means(1)[1] if name in done else None))
    columns = [
        "Model",
        "Precision",
        "Recall",
        "F1",
        "False alarms",
        "Seeds",
        *(["Recall from onset"] if data == "cstr" else []),
    ]
    note = (
        "Percent. False alarms are the healthy test run's rows that were given any other answer. "
        "The default is what offnormal fit makes of the same runs, scored after its alarm logic."
    )
    return PaperTable(f"{DATA[data]}: means over the faults", note, columns, rows)


def _per_fault(done: Done, data: str, models: Sequence[str], source: str) -> Iterator[PaperTable]:
    """A table for each measure, with a column for each model that has run."""
    names = {model: f"{data}/{model}" for model in models if f"{data}/{model}" in done}
    for measure in ("recall", "precision", "F1") if names else ():
        rows = defaultdict(list)
        for name in names.values():
            ours = getattr(score(done[name]["confusion"]), measure.lower())
            paper = dict(zip(PAPER["faults"][data], _paper(name).get(measure.lower(), ()), strict=False))
            for fault, value in zip(done[name]["faults"][1:], ours[1:], strict=True):
                rows[str(fault)].append(Pair(value, paper.get(fault), ".1f"))
        title = f"{DATA[data]}: {measure} of each fault ({source})"
        yield PaperTable(title, "Percent.", ["Fault", *names], rows, detail=True)


def _sizes(done: Done, models: Sequence[str]) -> PaperTable:
    rows = {}
    for model in models:
        cell, paper = done.get(f"te/{model}", {}), _paper(f"te/{model}")
        rows[model] = [
            Pair(cell.get("parameters"), paper.get("parameters"), ","),
            Pair(cell["training_s"] / 60 if cell else None, paper.get("training_min"), ".1f"),
            Pair(len(cell["curve"]) if cell else None, 110 if "training_min" in paper else None, "d"),
            Pair(cell.get("kept_epoch"), None, "d"),
            Pair(1000 * cell["test_s"] if cell else None, 1000 * paper["test_s"] if "test_s" in paper else None),
        ]
    columns = ["Model", "Parameters", "Training, min", "Epochs", "Epoch kept", "One window, ms"]
    note = "On Tennessee Eastman. Processor time in eager PyTorch; the paper does not name its hardware."
    return PaperTable("Parameters and times (Table 2)", note, columns, rows)


def _ranks(done: Done, prefix: str) -> Iterator[tuple[str, int, float]]:
    """For each fault in `AFFECTED`: its name with those variables, and the place and share of the highest of them."""
    for data, faults in AFFECTED.items():
        cell = done.get(f"{data}/{prefix}{MAIN}", {})
        if "contributions" not in cell:
            continue
        for fault, affected in faults.items():
            shares = {name: one[cell["faults"].index(fault)] for name, one in cell["contributions"].items()}
            highest = max(shares[name] for name in affected)
            place = sum(share >= highest for share in shares.values())
            yield f"{data}/{prefix}fault {fault}: {' or '.join(affected)}", place, highest


def _contributions(done: Done) -> PaperTable:
    rows = {
        name: [Pair(place, None, "d"), Pair(100 * share, None, ".0f")]
        for prefix in PREFIXES.values()
        for name, place, share in _ranks(done, prefix)
    }
    note = "Where the variable that a fault affects stands among all, by its mean share of the test run, on one seed."
    return PaperTable("Contributions (section 3.2)", note, ["Fault and its variables", "Place", "Share, %"], rows)


def _noise(done: Done) -> PaperTable:
    rows = {}
    for data, prefix in product(("te", "cstr"), PREFIXES.values()):
        for noise, paper in zip((0, *NOISES), PAPER["noise"][data], strict=True):
            name = f"{data}/{prefix}noise-{noise}" if noise else f"{data}/{prefix}{MAIN}"
            rows[name] = [*beside([_accuracy(done, name), _mean(done, name, 2)], paper, 2), _false_alarms(done, name)]
    note = "Percent. Without noise, the paper's accuracy is the mean precision of its other tables."
    return PaperTable("Noise (Tables 3 and 7)", note, ["Cell", "Accuracy", "F1", "False alarms"], rows)


def _windows(done: Done) -> PaperTable:
    rows = {}
    for data, length in product(("te", "cstr"), (*WINDOWS, 32)):
        name = f"{data}/window-{length}" if length in WINDOWS else f"{data}/{MAIN}"
        rows[f"{DATA[data]}, {length} rows"] = [Pair(_mean(done, name)), _false_alarms(done, name)]
    note = "Percent, with the printed recipe. The paper leaves the length open."
    return PaperTable("The window's length", note, ["Plant and window", "Recall", "False alarms"], rows)


def _rounds(done: Done) -> PaperTable:
    names = {"1": f"cstr/{MAIN}"} | {str(rounds): f"cstr/runs-{rounds}" for rounds in ROUNDS}
    rows = {rounds: [Pair(_mean(done, name)), _false_alarms(done, name)] for rounds, name in names.items()}
    note = "Percent, with the printed recipe on the same test runs. The paper has one training run of each class."
    return PaperTable("More training runs on the CSTR", note, ["Runs of each class", "Recall", "False alarms"], rows)


def _surfaces(done: Done, prefix: str) -> dict[str, dict[int, list[float | None]]]:
    return {
        f"{prefix}{kernel} kernel": {
            size: [_accuracy(done, f"te/{prefix}{grid_name(**{kernel: size}, hidden=hidden)}") for hidden in HIDDEN]
            for size in sizes
        }
        for kernel, sizes in KERNELS.items()
    }


def _grid(done: Done) -> PaperTable:
    rows = {}
    for prefix in PREFIXES.values():
        cells = {name: f"te/{prefix}{name}" for name in grid()}
        if done.keys() & cells.values():
            chosen = "grid-{large}-{medium}-{fine}-{hidden} (the paper's choice)".format(**CHOSEN)
            for name, cell in ({chosen: f"te/{prefix}{MAIN}"} | cells).items():
                rows[prefix + name] = [Pair(_accuracy(done, cell)), _false_alarms(done, cell), _seeds(done, cell)]
    note = "Percent, on Tennessee Eastman. A name gives the large, medium and fine kernels, and the hidden size."
    return PaperTable("Kernel and hidden sizes (Figure 11)", note, ["Sizes", "Accuracy", "False alarms", "Seeds"], rows)


def _claims(pooled: Done, prefix: str) -> Iterator[Claim]:
    """Under one recipe, which a network shares with its rivals."""
    done = {name.replace(TUNED, ""): cell for name, cell in pooled.items() if (TUNED in name) == bool(prefix)}
    for data, place, compared in (("te", "Tennessee Eastman", COMPARISONS[2:]), ("cstr", "the CSTR", COMPARISONS)):
        ours, paper = _mean(done, f"{data}/{MAIN}"), PAPER[f"{data}/{MAIN}"]["mean"][1]
        yield reaches(f"Its mean recall is {paper} on {place}", ours, paper)
        for group, rivals in (("its three ablations", ABLATIONS), ("the other models", compared)):
            recalls = {model: _mean(done, f"{data}/{model}") for model in rivals}
            yield beats(f"It beats {group} on {place}", ours, recalls)
        clean, noisy = (_mean(done, f"{data}/{cell}", 2) for cell in (MAIN, f"noise-{NOISES[-1]}"))
        change = None if clean is None or noisy is None else noisy - clean
        cost = round(PAPER["noise"][data][0][1] - PAPER["noise"][data][-1][1], 2)
        text = f"Noise of {NOISES[-1]} costs at most {cost} points of F1 on {place}"
        yield reaches(text, change, -cost, "F1 changes by {:+.2f}")
    text, places = "The attention shows each variable's contribution", [rank[1] for rank in _ranks(pooled, prefix)]
    found = sum(place <= 3 for place in places)
    evidence = f"an affected variable is in the top three for {found} of {len(places)} faults"
    yield Claim(text, "held" if found == len(places) else "did not hold", evidence) if places else Claim(text, UNTESTED)
    text = "Mixed convolutions leave 41% of the parameters of plain ones"
    if f"te/{MAIN}" in done and "te/dca-bigrun" in done:
        share = done[f"te/{MAIN}"]["parameters"] / done["te/dca-bigrun"]["parameters"]
        yield Claim(text, "held" if round(share, 2) <= 0.41 else "did not hold", f"{share:.0%}")
    else:
        yield Claim(text, UNTESTED)
    others = {name: _accuracy(done, f"te/{name}") for name in grid()}
    yield beats("Kernels of 17, 9 and 5 with 64 hidden units are the best", _accuracy(done, f"te/{MAIN}"), others)


def _figures(done: Done, models: Sequence[str]) -> Iterator[tuple[str, Figure]]:
    curves, shown = {}, [*both_recipes([MAIN, *ABLATIONS]), "default"]
    for data in ("te", "cstr"):
        cells = {model: done[f"{data}/{model}"] for model in models if f"{data}/{model}" in done}
        if not cells:
            continue
        faults = next(iter(cells.values()))["faults"]
        classes = [f"fault {fault}" if fault else "normal" for fault in faults]
        if networks := {model: cell["curve"] for model, cell in cells.items() if "curve" in cell}:
            curves[DATA[data]] = {m: [100 * e["validation_accuracy"] for e in curve] for m, curve in networks.items()}
        if matrices := {m: cell["confusion"] for m, cell in cells.items() if m in shown}:
            yield f"{DATA[data]}: confusion matrices, in percent", figures.confusions(matrices, list(map(str, faults)))
        if data == "te":
            hard = [faults.index(fault) for fault in HARD_FAULTS]
            f1 = {model: score(cell["confusion"]).f1[hard].tolist() for model, cell in cells.items()}
            f1["the paper"] = [PAPER[f"te/{MAIN}"]["f1"][PAPER["faults"]["te"].index(f)] for f in HARD_FAULTS]
            yield "F1 of the hard faults", figures.bars(f1, [classes[at] for at in hard], "F1, %")
        for model in (model for model in both_recipes([MAIN]) if "tsne" in cells.get(model, ())):
            yield f"{DATA[data]}: t-SNE of {model}", figures.embeddings({model: cells[model]["tsne"]}, classes)
        for model in (model for model in both_recipes([MAIN]) if "contributions" in cells.get(model, ())):
            yield f"{DATA[data]}: contributions of {model}", figures.shares(cells[model]["contributions"], classes)
    if curves:
        yield "Accuracy curves", figures.lines(curves, "Epoch", "Validation accuracy, %")
    for recipe, prefix in PREFIXES.items():
        if any(name.startswith(f"te/{prefix}grid") for name in done):
            surfaces = figures.surfaces(_surfaces(done, prefix), HIDDEN, "Hidden size")
            yield f"Accuracy by kernel and hidden size, {recipe}", surfaces
