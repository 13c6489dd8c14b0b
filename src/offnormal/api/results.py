"""A diagnosis as tables in memory, or as files that a stream of any length fills."""

import hashlib
import shutil
import sys
from collections.abc import Iterable
from contextlib import ExitStack
from dataclasses import dataclass, field
from itertools import count
from pathlib import Path
from typing import TYPE_CHECKING, Any

import polars as pl

from offnormal import evaluate, reader
from offnormal.core.errors import InputError
from offnormal.core.files import protect, replacing
from offnormal.core.run import Run
from offnormal.core.text import printable
from offnormal.core.verdict import Verdicts
from offnormal.method.diagnoser import Diagnoser
from offnormal.report import Report, plot, plot_evaluation
from offnormal.report.tables import events_table, repaired_table, rows_table

if TYPE_CHECKING:
    from offnormal.api.model import Model

ROWS, EVENTS, REPAIRED, PAGE = "rows.csv", "events.csv", "repaired.csv", "report.html"


@dataclass(frozen=True)
class Diagnosis:
    """What `offnormal diagnose` writes, as Polars tables."""

    rows: pl.DataFrame = field(repr=False)
    events: pl.DataFrame
    repaired: pl.DataFrame = field(repr=False)
    notes: tuple[str, ...]  # what was assumed in reading the data
    report: Report = field(repr=False)

    def plot(self, run: str | None = None, event: int | None = None) -> Any:
        """A Plotly figure of a run's states and score, or of the trends behind a row of `events`."""
        return plot(self.report, run=run, event=event)

    def html(self) -> str:
        """The content of report.html."""
        return self.report.html()

    def _repr_html_(self) -> str:
        return self.events._repr_html_()


class Evaluation(evaluate.Evaluation):
    """What `offnormal evaluate --json` prints."""

    def plot(self) -> Any:
        """A Plotly figure of the confusion matrix."""
        return plot_evaluation(self)


def collect(diagnoser: Diagnoser, pairs: Iterable[tuple[Run, Verdicts]]) -> Diagnosis:
    """All of a stream, in memory."""
    report, rows, repaired = Report(diagnoser, "Diagnosis"), [], []
    notes: dict[str, None] = {}
    for chunk, verdicts in pairs:
        report.add(chunk, verdicts)
        rows.append(rows_table(chunk.name, chunk.clock, diagnoser.schema, verdicts))
        repaired.append(repaired_table(chunk, verdicts))
        notes |= dict.fromkeys(chunk.notes)
    events = _events(diagnoser, report)
    return Diagnosis(pl.concat(rows), events, pl.concat(repaired, how="vertical_relaxed"), tuple(notes), report)


def write_results(model: "Model", data: Any, folder: Path, repair: bool = False, **options: Any) -> Report:
    """Write a diagnosis into `folder`. Earlier results stay as they were until all of the new ones are whole."""
    names = [ROWS, EVENTS, PAGE, *[REPAIRED] * repair]
    sources, schema = reader.files(data), model.diagnoser.schema
    protect(sources, [folder / name for name in names])
    if (folder / EVENTS).exists() and not any((folder / name).exists() for name in (ROWS, PAGE)):
        raise InputError(f"{folder / EVENTS} is not part of an earlier diagnosis. Move it, or choose another folder.")
    title = sources[0].name if len(sources) == 1 else f"{len(sources)} files" if sources else "Diagnosis"
    report = Report(model.diagnoser, title)
    with ExitStack() as results:
        scratch = {name: results.enter_context(replacing(folder / name)) for name in names}
        with ExitStack() as opened:
            files = {name: opened.enter_context(scratch[name].open("wb")) for name in names if name != PAGE}
            for number, (chunk, verdicts) in enumerate(model.stream(data, labelled=False, **options)):
                report.add(chunk, verdicts)
                reader.write_csv(rows_table(chunk.name, chunk.clock, schema, verdicts), files[ROWS], not number)
                if repair:
                    reader.write_csv(repaired_table(chunk, verdicts), files[REPAIRED], not number)
            reader.write_csv(_events(model.diagnoser, report), files[EVENTS])
        scratch[PAGE].write_bytes(report.html().encode() + _seal(scratch[EVENTS]))
        _keep_corrections(folder)
    return report


def _seal(events: Path) -> bytes:
    """The last line of report.html, by which a later diagnosis knows whether events.csv was edited."""
    return f"\n<!-- {EVENTS} {hashlib.sha256(events.read_bytes()).hexdigest()} -->\n".encode()


def _keep_corrections(folder: Path) -> None:
    """Users correct events.csv to teach the model, and their work must outlast the next diagnosis."""
    events, page = folder / EVENTS, folder / PAGE
    if events.exists() and not (page.exists() and page.read_bytes().endswith(_seal(events))):
        kept = next(path for n in count(1) if not (path := folder / f"events-edited-{n}.csv").exists())
        shutil.copy2(events, kept)
        print(printable(f"- The earlier {events} may hold your corrections, and is kept as {kept}."), file=sys.stderr)


def _events(diagnoser: Diagnoser, report: Report) -> pl.DataFrame:
    if not report.runs():
        raise InputError("There are no rows to diagnose. Check the files, --from and --until.")
    return pl.concat(events_table(log.events.values(), log.clock, diagnoser.schema) for log in report.runs())
