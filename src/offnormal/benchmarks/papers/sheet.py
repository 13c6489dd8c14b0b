"""A paper's claims, tables and figures, written as Markdown and as one page."""

import base64
import html
import io
import re
import tomllib
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Final, Literal, NamedTuple

import matplotlib
from jinja2 import Environment, FileSystemLoader, StrictUndefined
from matplotlib.figure import Figure

from offnormal.benchmarks.cells import Options, Result
from offnormal.core.files import replacing
from offnormal.report.page import STATIC

_HERE = Path(__file__).parent
PRINTED: dict[str, Any] = tomllib.loads((_HERE / "printed.toml").read_text(encoding="utf-8"))
KEY = (
    "Our figure comes first, and the paper's follows in brackets. A dash marks a figure that does not apply. "
    "A name with tuned/ in it has the tuned recipe, and any other has its printed or only recipe."
)
UNTESTED: Final = "not yet tested"


class Pair(NamedTuple):
    """Our number, and the paper's."""

    ours: float | None
    paper: float | None = None
    form: str = ".2f"

    def texts(self) -> tuple[str, str]:
        ours = "\N{EN DASH}" if self.ours is None else format(self.ours, self.form)
        return ours, "" if self.paper is None else f"({self.paper:{self.form}})"


@dataclass(frozen=True)
class PaperTable:
    """Rows by name. `detail` marks a table that the manual leaves out."""

    title: str
    note: str
    columns: Sequence[str]  # the first stands over the names
    rows: Mapping[str, Sequence[Pair]]
    detail: bool = False

    def measured(self) -> "PaperTable":
        """Without the rows that have not run."""
        rows = {name: pairs for name, pairs in self.rows.items() if any(pair.ours is not None for pair in pairs)}
        return replace(self, rows=rows)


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
    headline: PaperTable
    tables: Sequence[PaperTable]
    figures: Iterable[tuple[str, Figure]]  # with their titles; a generator, as only the page needs them drawn

    def measured(self) -> list[PaperTable]:
        """The tables, as far as they have run."""
        return [table for table in map(PaperTable.measured, self.tables) if table.rows]

    def tested(self) -> list[tuple[Claim, ...]]:
        """The claims on which something has run."""
        return [both for both in self.claims if any(claim.evidence for claim in both)]


def beside(ours: Sequence[float | None] | None, paper: Sequence[float] | None, count: int) -> list[Pair]:
    """`count` pairs, either side of which may be missing."""
    missing: list[float | None] = [None] * count
    return [Pair(*both) for both in zip(ours or missing, paper or missing, strict=True)]


def reaches(text: str, ours: float | None, paper: float, form: str = "{:.2f}") -> Claim:
    """The claim of a figure."""
    if ours is None:
        return Claim(text, UNTESTED)
    return Claim(text, "held" if round(ours, 2) >= paper else "did not hold", form.format(ours))


def beats(text: str, ours: float | None, rivals: Mapping[str, float | None]) -> Claim:
    """The claim to be best: one rival can break it, but it holds only once all have run."""
    known = {name: value for name, value in rivals.items() if value is not None}
    if ours is None or not known:
        return Claim(text, UNTESTED)
    best = max(known, key=known.__getitem__)
    evidence = f"{ours:.2f} against {known[best]:.2f} for {best}"
    if len(known) < len(rivals):
        evidence += f"; only {len(known)} of its {len(rivals)} rivals have been trained"
    if known[best] > ours:
        return Claim(text, "did not hold", evidence)
    if known[best] == ours:
        return Claim(text, "tied", evidence)
    return Claim(text, "held" if len(known) == len(rivals) else UNTESTED, evidence)


def conditions(results: Sequence[Result], budget: str) -> list[str]:
    """The budget, seeds, hardware and versions behind the results."""
    seeds = sorted({result.settings["seed"] for result in results if "seed" in result.settings})
    machines: defaultdict[str, set[str]] = defaultdict(set)
    for result in results:
        for name, value in result.machine.items():
            machines[name].add(str(value))
    extent = f"Budget: {budget}. Finished cells: {len(results)}. Seeds: {', '.join(map(str, seeds)) or 'none'}."
    return [extent, "Measured with: " + ", ".join(f"{k} {' or '.join(sorted(v))}" for k, v in machines.items()) + "."]


def claims_markdown(sheet: Sheet) -> str:
    """Each claim on which something has run, with its verdict under each recipe."""
    rows = [[both[0].text, *map(str, both)] for both in sheet.tested()]
    return grid(("The paper's claim", "`printed`", "`tuned`"), rows)


def tables_markdown(tables: Iterable[PaperTable], lines: Sequence[str]) -> str:
    """The key, the `lines` of conditions, and each table under its title."""
    return "\n\n".join([KEY, *lines, *(f"## {table.title}\n\n{table_markdown(table)}" for table in tables)])


def table_markdown(table: PaperTable) -> str:
    """A table with its note."""
    rows = [[name, *(" ".join(pair.texts()).strip() for pair in pairs)] for name, pairs in table.rows.items()]
    return f"{table.note}\n\n{grid(table.columns, rows)}"


def grid(columns: Sequence[str], rows: Sequence[Sequence[str]]) -> str:
    """A Markdown table. Text stays text."""
    lines = [columns, ["---"] * len(columns), *rows]
    return "\n".join(f"| {' | '.join(map(_plain, line))} |" for line in lines)


def _plain(text: str) -> str:
    return html.escape(re.sub(r"([|\[\\])", r"\\\1", text), quote=False)


def pictures(sheet: Sheet) -> dict[str, bytes]:
    """Each figure as a PNG, by its title."""
    drawn = {}
    with matplotlib.rc_context({"text.parse_math": False, "font.size": 9}):
        for title, figure in sheet.figures:
            png = io.BytesIO()
            figure.savefig(png, format="png", dpi=100)
            drawn[title] = png.getvalue()
    return drawn


def picture_name(title: str) -> str:
    """The file of a figure."""
    return re.sub(r"[^a-z0-9]+", "-", title.lower()).strip("-") + ".png"


def write_sheet(sheet: Sheet, results: Sequence[Result], options: Options) -> None:
    """`tables.md`, `index.html` and the page's figures as PNG files."""
    if options.quick:  # one epoch on a few windows tests no claim
        sheet = replace(sheet, title=f"{sheet.title}: a quick run, not to be published", claims=())
    tables = [table for table in (sheet.headline.measured(), *sheet.measured()) if table.rows]
    drawn, lines = pictures(sheet), conditions(results, options.budget)
    images = {title: base64.b64encode(png).decode() for title, png in drawn.items()}
    pages = Environment(loader=FileSystemLoader([_HERE, STATIC]), autoescape=True, undefined=StrictUndefined)
    page = pages.get_template("page.html").render(
        sheet=sheet, tables=tables, images=images, lines=lines, key=KEY, quick=options.quick
    )
    text = f"# {sheet.title}\n\n{claims_markdown(sheet)}\n\n{tables_markdown(tables, lines)}\n"
    files = {f"figures/{picture_name(title)}": png for title, png in drawn.items()}
    for name, content in (files | {"tables.md": text.encode(), "index.html": page.encode()}).items():
        with replacing(options.output / name) as scratch:
            scratch.write_bytes(content)
