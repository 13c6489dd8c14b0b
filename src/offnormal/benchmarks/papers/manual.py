"""The generated parts of the manual: `python -m offnormal.benchmarks.papers.manual DOCS [RESULTS]`.

RESULTS holds the output folders `dmca-bigrun` and `mam-net` of full benchmarks. Without it only models.md is written.
"""

import re
import sys
from pathlib import Path

from offnormal.benchmarks.cells import Options, finished, folder_of
from offnormal.benchmarks.papers import dmca_bigrun, mam_net
from offnormal.benchmarks.papers.sheet import conditions, grid, markdown
from offnormal.core.files import replacing
from offnormal.nets.catalogue import SIZED_FOR, catalogue

_GENERATED = re.compile(r"(?<=<!-- generated -->\n).*(?=<!-- end -->)", re.DOTALL)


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
    parts += ["## Departures from the papers", "An ablation shares the departures of the model that it comes from."]
    parts.append(grid(["Model", "The paper", "We", "Why"], [[", ".join(who), *what] for what, who in names.items()]))
    return "\n\n".join(parts) + "\n"


def refresh(docs: Path, results: Path | None = None) -> None:
    """Rewrite what stands between a page's two marks. Only finished cells of the full budget are read."""
    texts = {"models": models_markdown()}
    for name, paper in (("dmca-bigrun", dmca_bigrun), ("mam-net", mam_net)):
        if results is None or not (results / name).is_dir():
            continue
        options = Options(results / name)
        done = [result for cell in paper.cells(options) if (result := finished(options.output, folder_of(cell)))]
        texts[name] = markdown(paper.sheet(done), conditions(done, options), brief=True)
    for name, text in texts.items():
        before, after = _GENERATED.split((docs / f"{name}.md").read_text(encoding="utf-8"))
        with replacing(docs / f"{name}.md") as scratch:
            scratch.write_text(f"{before}\n{text}\n{after}", encoding="utf-8", newline="\n")


if __name__ == "__main__":
    refresh(*map(Path, sys.argv[1:]))
