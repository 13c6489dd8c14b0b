"""The MAM-Net paper's claims, tables and figures, from whichever cells have finished."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from itertools import product
from statistics import fmean
from typing import Any, TypeAlias

from matplotlib.figure import Figure

from offnormal import nets
from offnormal.benchmarks.cells import Options, Result
from offnormal.benchmarks.papers import figures
from offnormal.benchmarks.papers.mam_cells import (
    ABLATIONS,
    ATTENTIONS,
    COMPARISONS,
    DEPTHS,
    EXAMPLES,
    ONE_HEAD,
    OURS,
    SIZES,
    cells,
)
from offnormal.benchmarks.papers.measure import PREFIXES, TUNED, both_recipes
from offnormal.benchmarks.papers.scores import Scores, score
from offnormal.benchmarks.papers.sensor import FAULT_NAMES, HARD_MIXTURES, MIXTURES, SLOW_MIXTURES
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
from offnormal.nets import HEADS

__all__ = ["cells", "publish", "sheet"]

Done: TypeAlias = Mapping[str, list[dict[str, Any]]]  # each finished cell's figures by name, a record a seed

MAIN = "mam-net"
PAPER = PRINTED[MAIN]
TASKS = dict(zip(HEADS, ("Detection", "Identification", "Localization"), strict=True))
HEATER_CYCLE = 25.0  # s: how often the paper's array gives a window


def publish(results: Sequence[Result], options: Options) -> None:
    """Write the tables and the page."""
    write_sheet(sheet(results), results, options)


def sheet(results: Sequence[Result]) -> Sheet:
    done = defaultdict(list)
    for result in results:
        done[result.name].append(result.figures)
    real = any(result.settings.get("source") for result in results)
    array = "real array" if real else "simulated array"
    users = [result.settings["model"] for result in results if "digest" in result.settings]
    models = list(dict.fromkeys([*both_recipes([*COMPARISONS, MAIN]), *users, OURS]))
    fusion = both_recipes([*ATTENTIONS, "bi-lstm", MAIN])
    hard = list(dict.fromkeys([*both_recipes(ABLATIONS), *models]))
    tables = [
        _accuracies(done, "10", "The real gas mixtures", models, [MIXTURES]),
        _accuracies(done, "10", "The real gas mixtures, a row every 3 s", models, [SLOW_MIXTURES]),
        _accuracies(done, "", "The hard gas mixtures", hard, [HARD_MIXTURES]),
        _accuracies(done, "3", f"Depth and dimension, on the {array}", both_recipes(DEPTHS), SIZES),
        _accuracies(done, "4", f"Attention and fusion, on the {array}", fusion, SIZES),
        _accuracies(done, "5", f"One task or three, on the {array}", both_recipes([*ONE_HEAD, MAIN]), SIZES),
        _precision(done, models, array),
        _accuracies(done, "8", f"More data, on the {array}", models, SIZES[:2]),
        _accuracies(done, "9", f"Imbalanced concentrations, on the {array}", models, ["imbalanced"]),
        _times(done, models),
    ]
    claims = list(zip(*(_claims(done, prefix, array) for prefix in PREFIXES.values()), strict=True))
    return Sheet("MAM-Net beside its paper", claims, _headline(done, array), tables, _figures(done, models, array))


def _paper(number: str, model: str) -> list[float] | None:
    """What a table of the paper prints for a model of either recipe."""
    return PAPER.get(number, {}).get(model.removeprefix(TUNED))


def _headline(done: Done, array: str) -> PaperTable:
    rows = {}
    for data, place in ((MIXTURES, "Gas mixtures"), (SLOW_MIXTURES, "Gas mixtures at 3 s")):
        for recipe, prefix in PREFIXES.items():
            ours = [_accuracy(done, prefix + MAIN, data, [task]) for task in HEADS]
            rows[f"{place}: {recipe}"] = beside(ours, _paper("10", MAIN), 3) + _context(done, f"{data}/{prefix}{MAIN}")
    for recipe, prefix in PREFIXES.items():
        ours = [_macro(done, prefix + MAIN, task, 2) for task in HEADS]
        rows[f"Ds3 ({array}): {recipe}"] = beside(ours, PAPER["7"][MAIN][2::3], 3) + _context(
            done, f"Ds3/{prefix}{MAIN}"
        )
    note = "Accuracy on the gas mixtures and F1 on Ds3, in percent, with the paper's figure in brackets."
    return PaperTable("MAM-Net", note, ["Data and recipe", *TASKS.values(), "False alarms", "Seeds"], rows)


def _over_seeds(done: Done, name: str, task: str, pick: Callable[[Scores], float]) -> float | None:
    values = [pick(score(cell["tasks"][task]["confusion"])) for cell in done.get(name, ()) if task in cell["tasks"]]
    return fmean(values) if values else None


def _accuracy(done: Done, model: str, data: str, tasks: Sequence[str] = HEADS) -> float | None:
    """The mean over seeds and tasks, where all of those tasks have run."""
    values = [_over_seeds(done, f"{data}/{model}", task, lambda scores: scores.accuracy) for task in tasks]
    return None if None in values else fmean(value for value in values if value is not None)


def _macro(done: Done, model: str, task: str, which: int) -> float | None:
    """The mean precision (0), recall (1) or F1 (2) over a task's classes, on Ds3."""
    return _over_seeds(done, f"Ds3/{model}", task, lambda scores: scores.means()[which])


def _context(done: Done, name: str) -> list[Pair]:
    """The false alarms and the number of seeds."""
    false_alarms = _over_seeds(done, name, "detect", lambda scores: scores.false_alarms)
    return [Pair(false_alarms), Pair(len(done.get(name, ())) or None, None, "d")]


def _accuracies(done: Done, number: str, title: str, models: Sequence[str], sets: Sequence[str]) -> PaperTable:
    """Beside the paper's table of that `number`, which gives each task for each of `sets`."""
    rows = {}
    for (column, data), model in product(enumerate(sets), models):
        printed, ours = _paper(number, model), [_accuracy(done, model, data, [task]) for task in HEADS]
        tasks = nets.entry(model.removeprefix(TUNED)).heads if printed else ()
        paper = dict(zip(tasks, (printed or [])[column :: len(sets)], strict=True))
        name = f"{data}/{model}"
        rows[name if len(sets) > 1 else model] = [*map(Pair, ours, map(paper.get, HEADS)), *_context(done, name)]
    note = "Accuracy in percent. False alarms are the healthy test windows that were called faulty."
    columns = ["Model", *TASKS.values(), "False alarms", "Seeds"]
    return PaperTable(f"{title} (Table {number})" if number else title, note, columns, rows)


def _precision(done: Done, models: Sequence[str], array: str) -> PaperTable:
    rows = {}
    for model in models:
        ours = [_macro(done, model, task, which) for task in HEADS for which in range(3)]
        rows[model] = beside(ours, _paper("7", model), 9) + _context(done, f"Ds3/{model}")
    columns = ["Model", *(f"{task} {letter}" for task in TASKS.values() for letter in ("P", "R", "F1"))]
    note = "Percent, as means over each task's classes."
    return PaperTable(f"Ds3, on the {array} (Table 7)", note, [*columns, "False alarms", "Seeds"], rows)


def _networks(done: Done, model: str) -> list[dict[str, Any]]:
    """A model's networks on Ds3, as the paper times them, or else on the gas mixtures."""
    return next((done[name][0]["networks"] for name in (f"Ds3/{model}", f"{MIXTURES}/{model}") if done.get(name)), [])


def _times(done: Done, models: Sequence[str]) -> PaperTable:
    rows = {}
    for model in models:
        networks, paper = _networks(done, model), _paper("11", model)
        batch, parameters, training = (sum(n[key] for n in networks) for key in ("test_s", "parameters", "training_s"))
        rows[model] = [
            Pair(batch if networks else None, sum(paper) if paper else None, ".4f"),
            Pair(parameters if networks else None, None, ","),
            Pair(training / 60 if networks else None, None, ".1f"),
            Pair(max((len(network["curve"]) for network in networks), default=None), 50 if paper else None, "d"),
        ]
    note = (
        "All three tasks, so the sum of three networks for a single-task model. Ours is processor time in eager "
        "PyTorch, on Ds3 where that has run and else on the gas mixtures. The paper's machine had a GTX 1080 Ti."
    )
    return PaperTable(
        "Times (Table 11)", note, ["Model", "32 windows, s", "Parameters", "Training, min", "Epochs"], rows
    )


def _claims(every: Done, prefix: str, array: str) -> Iterator[Claim]:
    """Under one recipe, which a network shares with its rivals. Only the hard mixtures can rank the ablations."""
    done = {name.replace(TUNED, ""): cells for name, cells in every.items() if (TUNED in name) == bool(prefix)}

    def best(text: str, model: str, rivals: Sequence[str], data: str, tasks: Sequence[str] = HEADS) -> Claim:
        others = {rival: _accuracy(done, rival, data, tasks) for rival in rivals}
        return beats(text, _accuracy(done, model, data, tasks), others)

    accuracies = [_accuracy(done, MAIN, MIXTURES, [task]) for task in HEADS]
    yield _reaches_all("It reaches its accuracies on the gas mixtures", accuracies, PAPER["10"][MAIN])
    f1 = [_macro(done, MAIN, task, 2) for task in HEADS]
    yield _reaches_all(f"It reaches its F1 scores on Ds3 ({array})", f1, PAPER["7"][MAIN][2::3])
    yield best("It is the best of ten on the gas mixtures", MAIN, COMPARISONS, MIXTURES)
    for data in (*reversed(SIZES), "imbalanced"):
        yield best(
            f"It is the best of ten on {data if data in SIZES else 'the imbalanced set'}", MAIN, COMPARISONS, data
        )
    yield best("34 layers beat 18 and 50", "resnet34", ["resnet18", "resnet50"], HARD_MIXTURES)
    yield best("Two dimensions beat one", "resnet34", ["resnet34-1d"], HARD_MIXTURES)
    yield best("CBAM is the best attention", "resnet34-cbam", ATTENTIONS[:2], HARD_MIXTURES)
    yield best("Fusion beats each encoder alone", MAIN, ["resnet34-cbam", "bi-lstm"], HARD_MIXTURES)
    for task, rival in zip(HEADS[:2], ONE_HEAD, strict=False):  # the paper finds one task better at localization
        yield best(f"Three tasks beat one at {TASKS[task].lower()}", MAIN, [rival], HARD_MIXTURES, [task])
    text = "A window is diagnosed well within its heater cycle"
    if networks := _networks(done, MAIN):
        seconds = networks[0]["test_s"]
        evidence = f"32 windows in {seconds:.2f} s; a cycle is {HEATER_CYCLE:.0f} s"
        yield Claim(text, "held" if seconds < HEATER_CYCLE else "did not hold", evidence)
    else:
        yield Claim(text, UNTESTED)


def _reaches_all(text: str, ours: Sequence[float | None], paper: Sequence[float]) -> Claim:
    """The claim of a figure for each task."""
    each = [reaches(text, *both) for both in zip(ours, paper, strict=True)]
    worst = next((claim for claim in each if claim.verdict != "held"), each[0])
    return worst._replace(evidence=", ".join(claim.evidence for claim in each if claim.evidence))


def _figures(done: Done, models: Sequence[str], array: str) -> Iterator[tuple[str, Figure]]:
    for examples in done.get(EXAMPLES, ()):
        yield f"Each sensor's heater cycle ({array})", figures.lines(examples["sensors"], "Sample", "MOhm", 5)
        yield f"Each fault ({array})", figures.lines(examples["faults"], "Sample", "MOhm", 3)
    ours = [*both_recipes([MAIN]), OURS]
    places = {MIXTURES: "Real gas mixtures", HARD_MIXTURES: "Hard gas mixtures", "Ds3": f"Ds3 ({array})"}
    for data, place in places.items():
        cells = {model: done[f"{data}/{model}"][0] for model in models if done.get(f"{data}/{model}")}
        if not cells:
            continue
        sensors = range(1, len(next(iter(cells.values()))["tasks"]["locate"]["confusion"]))
        classes = {"detect": ["healthy", "faulty"], "identify": FAULT_NAMES, "locate": ["none", *map(str, sensors)]}
        for task, names in classes.items():
            shown = {m: cell["tasks"][task] for m, cell in cells.items() if task == "detect" or m in ours}
            if matrices := {model: figure["confusion"] for model, figure in shown.items()}:
                yield f"{place}: {TASKS[task].lower()}, in percent", figures.confusions(matrices, names)
            if points := {m: cell["tasks"][task]["tsne"] for m, cell in cells.items() if "tsne" in cell["tasks"][task]}:
                yield f"{place}: t-SNE for {TASKS[task].lower()}", figures.embeddings(points, names)
        curves = {
            model: [100 * epoch["validation_accuracy"] for epoch in cell["networks"][0]["curve"]]
            for model, cell in cells.items()
            if len(cell["networks"]) == 1
        }
        if curves:
            panels = {"Mean of the three tasks": curves}
            yield f"{place}: accuracy curves", figures.lines(panels, "Epoch", "Validation accuracy, %")
