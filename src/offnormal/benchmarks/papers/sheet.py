"""A paper's claims, tables and figures, written as Markdown and as one page."""

import base64
import html
import io
import re
import tomllib
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal, NamedTuple

import matplotlib
from jinja2 import Environment, FileSystemLoader, StrictUndefined
from matplotlib.figure import Figure

from offnormal.benchmarks.cells import Options, Result
from offnormal.core.files import replacing
from offnormal.report.page import STATIC

_HERE = Path(__file__).parent
PRINTED: dict[str, Any] = tomllib.loads((_HERE / "printed.toml").read_text(encoding="utf-8"))
KEY = (
    "Ours, then the paper's in brackets. A dash is not yet tested, or does not apply. "
    "A name that starts with tuned/ has the tuned recipe, and any other its printed or only one."
)


class Pair(NamedTuple):
    """Our number, and the paper's."""

    ours: float | None
    paper: float | None = None
    form: str = ".2f"

    def texts(self) -> tuple[str, str]:
        ours = "\N{EN DASH}" if self.ours is None else format(self.ours, self.form)
        return ours, "" if self.paper is None else f"({self.paper:{self.form}})"


@dataclass(frozen=True)
class Table:
    """Rows by name. `detail` marks a table that the manual leaves out."""

    title: str
    note: str
    columns: Sequence[str]  # the first stands over the names
    rows: Mapping[str, Sequence[Pair]]
    detail: bool = False


class Claim(NamedTuple):
    """What a paper says, and what became of it here."""

    text: str
    verdict: Literal["held", "tied", "did not hold", "not yet tested"]
    evidence: str = ""

    def __str__(self) -> str:
        return f"{self.verdict}: {self.evidence}" if self.evidence else self.verdict


@dataclass(frozen=True)
class Sheet:
    """All that is shown of one paper."""

    title: str
    claims: Sequence[tuple[Claim, ...]]  # each under the printed recipe, then the tuned one
    headline: Table
    tables: Sequence[Table]
    figures: Iterable[tuple[str, Figure]]  # with their titles; a generator, as only the page needs them drawn


def beside(ours: Sequence[float | None] | None, paper: Sequence[float] | None, count: int) -> list[Pair]:
    """`count` pairs, either side of which may be missing."""
    missing: list[float | None] = [None] * count
    return [Pair(*both) for both in zip(ours or missing, paper or missing, strict=True)]


def reaches(text: str, ours: float | None, paper: float, form: str = "{:.2f}") -> Claim:
    """The claim of a figure."""
    if ours is None:
        return Claim(text, "not yet tested")
    return Claim(text, "held" if round(ours, 2) >= paper else "did not hold", form.format(ours))


def beats(text: str, ours: float | None, rivals: Mapping[str, float | None]) -> Claim:
    """The claim to be best: one rival can break it, but it holds only once all have run."""
    known = {name: value for name, value in rivals.items() if value is not None}
    if ours is None or not known:
        return Claim(text, "not yet tested")
    best = max(known, key=known.__getitem__)
    evidence = f"{ours:.2f} against {known[best]:.2f} for {best}"
    if len(known) < len(rivals):
        evidence += f"; {len(known)} of {len(rivals)} have run"
    if known[best] > ours:
        return Claim(text, "did not hold", evidence)
    if known[best] == ours:
        return Claim(text, "tied", evidence)
    return Claim(text, "held" if len(known) == len(rivals) else "not yet tested", evidence)


def conditions(results: Sequence[Result], budget: str) -> list[str]:
    """The budget, seeds, hardware and versions behind the results."""
    seeds = sorted({result.settings["seed"] for result in results if "seed" in result.settings})
    machines: defaultdict[str, set[str]] = defaultdict(set)
    for result in results:
        for name, value in result.machine.items():
            machines[name].add(str(value))
    extent = f"Budget: {budget}. Finished cells: {len(results)}. Seeds: {', '.join(map(str, seeds)) or 'none'}."
    return [extent, "Measured with: " + ", ".join(f"{k} {' or '.join(sorted(v))}" for k, v in machines.items()) + "."]


def markdown(sheet: Sheet, lines: Sequence[str], *, brief: bool = False) -> str:
    """The claims and tables. `brief` leaves out the details, and all that has not run."""
    claims = [[both[0].text, *map(str, both)] for both in sheet.claims]
    parts = ["## Claims", grid(("The paper's claim", "`printed`", "`tuned`"), claims), "## Tables", KEY, *lines]
    for table in [table for table in sheet.tables if not table.detail] if brief else [sheet.headline, *sheet.tables]:
        if text := table_markdown(table, brief=brief):
            parts += [f"### {table.title}", text]
    return "\n\n".join(parts) + "\n"


def table_markdown(table: Table, *, brief: bool) -> str:
    """A table with its note. `brief` leaves out the rows that have not run."""
    rows = [
        [name, *(" ".join(pair.texts()).strip() for pair in pairs)]
        for name, pairs in table.rows.items()
        if not brief or any(pair.ours is not None for pair in pairs)
    ]
    return f"{table.note}\n\n{grid(table.columns, rows)}" if rows else ""


def grid(columns: Sequence[str], rows: Sequence[Sequence[str]]) -> str:
    """A Markdown table. Text stays text."""
    lines = [columns, ["---"] * len(columns), *rows]
    return "\n".join(f"| {' | '.join(map(_plain, line))} |" for line in lines)


def _plain(text: str) -> str:
    return html.escape(re.sub(r"([|\[\\])", r"\\\1", text), quote=False)


def write_sheet(sheet: Sheet, results: Sequence[Result], options: Options) -> None:
    """`tables.md`, `index.html` and the page's figures as PNG files."""
    files, images = {}, {}
    with matplotlib.rc_context({"text.parse_math": False, "font.size": 9}):
        for title, figure in sheet.figures:
            png = io.BytesIO()
            figure.savefig(png, format="png", dpi=100)
            files[f"figures/{re.sub(r'[^a-z0-9]+', '-', title.lower()).strip('-')}.png"] = png.getvalue()
            images[title] = base64.b64encode(png.getvalue()).decode()
    if options.quick:  # one epoch on a few windows tests no claim
        claims = [tuple(Claim(claim.text, "not yet tested") for claim in both) for both in sheet.claims]
        sheet = Sheet(f"{sheet.title}: a quick run, not to be published", claims, sheet.headline, sheet.tables, ())
    lines = conditions(results, options.budget)
    pages = Environment(loader=FileSystemLoader([_HERE, STATIC]), autoescape=True, undefined=StrictUndefined)
    page = pages.get_template("page.html").render(sheet=sheet, images=images, lines=lines, key=KEY, quick=options.quick)
    files |= {"tables.md": f"# {sheet.title}\n\n{markdown(sheet, lines)}".encode(), "index.html": page.encode()}
    for name, content in files.items():
        with replacing(options.output / name) as scratch:
            scratch.write_bytes(content)
