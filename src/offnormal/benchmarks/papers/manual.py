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
    """Every architecture, and every departure from its source."""
    records, parts = catalogue(), []
    for task, (channels, classes) in SIZED_FOR.items():
        parts.append(f"## {task.capitalize()} models\n\nSizes are for {channels} channels and {classes} classes.")
        for source in dict.fromkeys(record["source"] for record in records if record["task"] == task):
            rows = []
            for one in (record for record in records if (record["task"], record["source"]) == (task, source)):
                marks = " (reconstruction)" * one["reconstruction"] + " (benchmarks only)" * (not one["diagnoses"])
                rows.append([f"`{one['name']}`", one["summary"] + marks, f"{one['parameters']:,}", str(one["window"])])
            parts += [f"Source: {source}.", grid(["Name", "What it is", "Parameters", "Window"], rows)]
    names: dict[tuple[str, ...], list[str]] = {}
    for record in records:
        for departure in record["departures"]:
            names.setdefault(tuple(departure.values()), []).append(f"`{record['name']}`")
    parts += [
        "## Recipes",
        "A paper's network shares both recipes with its ablations and comparisons.",
        _recipes(records),
    ]
    parts += ["## Departures from the papers", "An ablation shares the departures of the model that it comes from."]
    parts.append(grid(["Model", "The paper", "We", "Why"], [[", ".join(who), *what] for what, who in names.items()]))
    return "\n\n".join(parts) + "\n"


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
