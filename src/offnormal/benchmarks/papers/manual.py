"""The generated parts of the manual: `python -m offnormal.benchmarks.papers.manual DOCS [RESULTS]`.

RESULTS holds the output folders `dmca-bigrun` and `mam-net` of full benchmarks. Their cells join those in DOCS/cells,
so that nobody has to repeat hours of training to add a row.
"""

import json
import re
import sys
from dataclasses import fields
from pathlib import Path
from typing import Any

from offnormal.benchmarks.cells import Options, Result, finished, folder_of
from offnormal.benchmarks.papers import dmca_bigrun, mam_net
from offnormal.benchmarks.papers.sheet import conditions, grid, markdown, table_markdown
from offnormal.core.files import replacing
from offnormal.nets.catalogue import SIZED_FOR, catalogue
from offnormal.nets.registry import Recipe

PAPERS = {"dmca-bigrun": dmca_bigrun, "mam-net": mam_net}
_UNPUBLISHED = {"tsne", "attention", "epoch", "loss", "accuracy", "validation_loss"}  # bulky, and in no table
_MARKED = "<!-- generated -->\n{}<!-- end -->"
_GENERATED = re.compile(_MARKED.format(".*?"), re.DOTALL)


def models_markdown() -> str:
    """Every architecture's name, the papers' recipes, and every departure from a paper."""
    records = catalogue()
    parts = ["## The networks", "`offnormal models` describes each one and gives its size; `--json` adds its recipes."]
    for task in SIZED_FOR:
        names = [f"`{one['name']}`" + "\\*" * one["reconstruction"] for one in records if one["task"] == task]
        parts.append(f"**{task.capitalize()} networks:** {', '.join(names)}.")
    parts += [
        "A star marks our reconstruction of a network that the paper only names or sketches. `shape-net` is our own.",
        "## Recipes",
        "`printed` is the paper's own recipe, and `tuned` is the one that `fit` uses. "
        "A paper's ablations and comparisons share both.",
        _recipes(records),
        "## Departures from the papers",
        "An ablation shares the departures of the network that it comes from.",
    ]
    return "\n\n".join(parts + _departures(records)) + "\n"


def _departures(records: list[dict[str, Any]]) -> list[str]:
    """A table for each paper's own network, and one for those that it is compared with."""
    columns, parts = ["The paper", "We", "Why"], []
    others: dict[tuple[str, ...], list[str]] = {}
    for one in records:
        rows = [list(departure.values()) for departure in one["departures"]]
        if one["name"] in PAPERS:
            parts += [f"### `{one['name']}`", grid(columns, rows)]
        else:
            for row in rows:
                others.setdefault(tuple(row), []).append(f"`{one['name']}`")
    shared = [[", ".join(names), *row] for row, names in others.items()]
    return [*parts, "### Comparison networks", grid(["Network", *columns], shared)]


def _recipes(records: list[dict[str, Any]]) -> str:
    recipes = {
        f"`{one['name']}`, {name}": one[key] | {"window": one[key]["window"] or one["window"]}
        for one in records
        if one["name"] in PAPERS
        for name, key in (("printed", "printed"), ("tuned", "recipe"))
    }
    rows = [[f"`{field.name}`", *(str(one[field.name]) for one in recipes.values())] for field in fields(Recipe)]
    return grid(["Setting", *recipes], rows)


def published(docs: Path, name: str) -> list[Result]:
    """The cells behind a paper's page."""
    lines = (docs / "cells" / f"{name}.jsonl").read_text(encoding="utf-8").splitlines()
    return [Result(**json.loads(line)) for line in lines]


def paper_markdown(docs: Path, name: str) -> list[str]:
    """A paper's short table; then its claims and its long tables."""
    done = published(docs, name)
    sheet = PAPERS[name].sheet(done)
    return [table_markdown(sheet.headline, brief=True) + "\n", markdown(sheet, conditions(done, "full"), brief=True)]


def _publish(docs: Path, name: str, output: Path) -> None:
    """Add the finished cells of the full budget. Each replaces an earlier one of the same name and seed."""
    cells = [cell for cell in PAPERS[name].cells(Options(output)) if "seed" in cell.settings]
    done = [*published(docs, name), *filter(None, (finished(output, folder_of(cell)) for cell in cells))]
    latest = {(result.name, result.settings["seed"]): _lean(vars(result)) for result in done}
    _write(docs / "cells" / f"{name}.jsonl", "".join(json.dumps(latest[key]) + "\n" for key in sorted(latest)))


def _lean(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _lean(inner) for key, inner in value.items() if key not in _UNPUBLISHED}
    return list(map(_lean, value)) if isinstance(value, list) else value


def _write(path: Path, text: str) -> None:
    with replacing(path) as scratch:
        scratch.write_text(text, encoding="utf-8", newline="\n")


def refresh(docs: Path, results: Path | None = None) -> None:
    """Publish the cells under `results`, and rewrite what stands between each pair of a page's marks."""
    if results is not None:
        for name in PAPERS:
            _publish(docs, name, results / name)
    texts = {"models": [models_markdown()]} | {name: paper_markdown(docs, name) for name in PAPERS}
    for name, generated in texts.items():
        first, *written = _GENERATED.split((docs / f"{name}.md").read_text(encoding="utf-8"))
        pairs = zip(generated, written, strict=True)
        _write(docs / f"{name}.md", first + "".join(_MARKED.format(f"\n{text}\n") + after for text, after in pairs))


if __name__ == "__main__":
    refresh(*map(Path, sys.argv[1:]))
