"""Writes the generated parts of the papers' pages, and their pictures: `make papers [RUNS=FOLDER]`.

FOLDER holds the output folders `dmca-bigrun` and `mam-net` of full benchmarks. Their cells join those in docs/cells,
so that nobody has to repeat hours of training to add a row.
"""

import json
import re
import sys
from dataclasses import fields
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Any

from offnormal.benchmarks.cells import Result
from offnormal.benchmarks.papers import dmca_bigrun, mam_net
from offnormal.benchmarks.papers.mam_cells import EXAMPLES
from offnormal.benchmarks.papers.sensor import examples_cell
from offnormal.benchmarks.papers.sheet import (
    UNTESTED,
    Sheet,
    claims_markdown,
    conditions,
    grid,
    picture_name,
    pictures,
    table_markdown,
    tables_markdown,
)
from offnormal.core.files import replacing
from offnormal.nets.catalogue import SIZED_FOR, catalogue
from offnormal.nets.registry import Recipe

DOCS = Path(__file__).parents[1] / "docs"
PAPERS = {"dmca-bigrun": dmca_bigrun, "mam-net": mam_net}
_PICTURED = ("*/dmca-bigrun", "*/mam-net", "*/grid-*")  # with every model in it, a picture is too crowded to read
_UNPUBLISHED = {"epoch", "loss", "accuracy", "validation_loss"}  # bulky, and in no table or picture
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
    rows = [[f"`{field.name}`", *(_setting(one[field.name]) for one in recipes.values())] for field in fields(Recipe)]
    return grid(["Setting", *recipes], rows)


def _setting(value: Any) -> str:
    if isinstance(value, bool):
        return "yes" if value else "no"
    return "all" if value is None else str(value)


def published(docs: Path, name: str) -> list[Result]:
    """The cells behind a paper's page."""
    lines = (docs / "cells" / f"{name}.jsonl").read_text(encoding="utf-8").splitlines()
    return [Result(**json.loads(line)) for line in lines]


def generated(docs: Path) -> dict[str, list[str]]:
    """For each page, the text between each pair of its marks."""
    texts = {"recipes.md": [models_markdown()]}
    for name, paper in PAPERS.items():
        done = published(docs, name)
        sheet = paper.sheet(done)
        tables = [table for table in sheet.measured() if not table.detail]
        texts[f"{name}.md"] = [
            f"{table_markdown(sheet.headline.measured())}\n\n{_verdicts(sheet)}",
            claims_markdown(sheet),
        ]
        texts[f"{name}-tables.md"] = [tables_markdown(tables, conditions(done, "full"))]
    return texts


def _verdicts(sheet: Sheet) -> str:
    """The claims under the tuned recipe, those that held first. Those that are open follow the table."""
    claims = [tuned for _, tuned in sheet.claims]
    rows = [
        [claim.text, verdict.capitalize()]
        for verdict in ("held", "tied", "did not hold")
        for claim in claims
        if claim.verdict == verdict
    ]
    table = grid(["The paper claims", "With `tuned`"], rows)
    untested = [f"*{claim.text}.*" for claim in claims if claim.verdict == UNTESTED]
    return f"{table}\n\nThese claims are still open. {' '.join(untested)}" if untested else table


def publish(docs: Path, runs: Path) -> None:
    """Add the finished cells of the full budget. Each replaces an earlier one of the same name and seed."""
    records = [json.loads(path.read_text(encoding="utf-8")) for path in runs.glob("*/results.json")]
    records = [record for record in records if record["benchmark"] in PAPERS and record["budget"] == "full"]
    if not records:
        sys.exit(f"No folder in {runs} holds the results.json of a paper's benchmark with the full budget.")
    for record in records:
        cells = [*map(vars, published(docs, record["benchmark"])), *record["cells"]]
        latest = {(cell["name"], cell["settings"]["seed"]): cell for cell in cells if "seed" in cell["settings"]}
        lines = []
        for (name, seed), cell in sorted(latest.items()):
            pictured = not seed and name.endswith(f"/{record['benchmark']}")
            lines.append(json.dumps(_without(_UNPUBLISHED if pictured else _UNPUBLISHED | {"tsne"}, cell)) + "\n")
        _write(docs / "cells" / f"{record['benchmark']}.jsonl", "".join(lines).encode())


def _without(keys: set[str], value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _without(keys, inner) for key, inner in value.items() if key not in keys}
    return [_without(keys, inner) for inner in value] if isinstance(value, list) else value


def rewrite(docs: Path) -> None:
    """Rewrite what stands between each pair of a page's marks."""
    for page, texts in generated(docs).items():
        first, *written = _GENERATED.split((docs / page).read_text(encoding="utf-8"))
        parts = [_MARKED.format(f"\n{text.strip()}\n\n") + after for text, after in zip(texts, written, strict=True)]
        _write(docs / page, "".join([first, *parts]).encode())


def draw(docs: Path) -> None:
    """Draw each picture that a paper's page shows. Its file is named for its title in the benchmark's own page."""
    for name, paper in PAPERS.items():
        cells = [cell for cell in published(docs, name) if any(fnmatchcase(cell.name, one) for one in _PICTURED)]
        if paper is mam_net:
            cells.append(Result(EXAMPLES, {}, examples_cell(docs, None), 0.0, {}, ""))
        drawn = {picture_name(title): png for title, png in pictures(paper.sheet(cells)).items()}
        for file in re.findall(rf"\({name}/(.+?\.png)\)", (docs / f"{name}.md").read_text(encoding="utf-8")):
            _write(docs / name / file, drawn[file])


def _write(path: Path, content: bytes) -> None:
    with replacing(path) as scratch:
        scratch.write_bytes(content)


if __name__ == "__main__":
    for folder in sys.argv[1:]:
        publish(DOCS, Path(folder))
    rewrite(DOCS)
    draw(DOCS)
