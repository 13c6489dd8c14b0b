"""A diagnosis as tables in memory, or as files that a stream of any length fills."""

import hashlib
import shutil
import sys
from collections.abc import Iterable, Iterator
from contextlib import ExitStack
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import count
from pathlib import Path
from typing import TYPE_CHECKING, Any

import polars as pl

from offnormal import evaluate, reader
from offnormal.api.job_report import JobReport
from offnormal.api.streams import Streaming
from offnormal.api.tables import AGEING, CORRECTED, EXPECTED, HISTORY, REPAIRED, ROWS, pieces
from offnormal.core.errors import InputError
from offnormal.core.files import protect, replacing
from offnormal.core.run import Clock, Run
from offnormal.core.text import printable
from offnormal.core.verdict import Verdicts
from offnormal.method.diagnoser import Diagnoser
from offnormal.report import Report
from offnormal.report.tables import Style, events_table, notices_table

if TYPE_CHECKING:
    from offnormal.api.job_state import JobState

__all__ = ["EVENTS", "FILES", "NOTICES", "OPTIONS", "PAGE", "REPAIRED", "ROWS", "Diagnosis", "Evaluation"]

EVENTS, NOTICES, PAGE = "events.csv", "notices.csv", "report.html"
OPTIONS = {REPAIRED: "--repair", EXPECTED: "--expected", AGEING: "--ageing", CORRECTED: "--ageing"}  # that ask for each
FILES = (ROWS, EVENTS, NOTICES, PAGE, *OPTIONS)


@dataclass(frozen=True, repr=False, eq=False)
class Diagnosis:
    """What the command `diagnose` writes, as Polars tables. Each table is made when it is first asked for.

    Attributes:
        notes: What was assumed in reading the data, as sentences.

    Example:
        >>> import offnormal
        >>> result = offnormal.load("demo/plant.offnormal").diagnose("demo/new/failed-sensor.csv")
        >>> result.events.select("state", "fault", "sensors").rows()
        [('sensor_fault', 'stuck', 'TC [K]')]
    """

    notes: tuple[str, ...]
    report: Report
    _pairs: list[tuple[Run, Verdicts]]
    _typed: bool = False

    def typed(self) -> "Diagnosis":
        """The same diagnosis, with real times, lists and numbers where `rows`, `events` and `repaired` have text.

        Example:
            >>> import offnormal
            >>> result = offnormal.load("demo/plant.offnormal").diagnose("demo/new/failed-sensor.csv")
            >>> result.typed().events["sensors"].to_list()
            [['TC [K]']]
        """
        return replace(self, _typed=True)

    @cached_property
    def rows(self) -> pl.DataFrame:
        """The verdict for each sample."""
        return self._table(ROWS, self._typed)

    @cached_property
    def events(self) -> pl.DataFrame:
        """One row for each problem."""
        return _events(self.report, self._clock if self._typed else None)

    @cached_property
    def repaired(self) -> pl.DataFrame:
        """The readings, with estimates for those that are missing or have surely failed."""
        return self._table(REPAIRED, self._typed)

    @cached_property
    def expected(self) -> pl.DataFrame:
        """For each sample and channel: the reading, what it should be, its spread, and its share of the score."""
        return self._table(EXPECTED)

    @cached_property
    def notices(self) -> pl.DataFrame:
        """Lasting changes of single channels, with the time that is left until each alarms or is urgent."""
        return _notices(self.report, self._clock)

    @cached_property
    def ageing(self) -> pl.DataFrame:
        """Each sensor's offset and response over time. This needs a model that watches only sensors."""
        return self._table(AGEING)

    @cached_property
    def corrected(self) -> pl.DataFrame:
        """The repaired readings, corrected for that ageing."""
        return self._table(CORRECTED)

    def plot(self, run: str | None = None, event: int | None = None) -> Any:
        """Draw a run's states and score, or the trends behind an event.

        Args:
            run: The name of the run to draw.
            event: The event to draw instead, as its row in `events`, from 0.

        Returns:
            A Plotly figure. A notebook shows it; in a script, call its `show()` or `write_html(path)`.

        Example:
            >>> import offnormal
            >>> result = offnormal.load("demo/plant.offnormal").diagnose("demo/new/known-fault.csv")
            >>> result.plot(event=0).write_html("event.html")
        """
        from offnormal.report.figures import plot

        return plot(self.report, run=run, event=event)

    def html(self) -> str:
        """The text of `report.html`.

        Example:
            >>> import offnormal
            >>> "catalyst decay" in offnormal.load("demo/plant.offnormal").diagnose("demo/new/known-fault.csv").html()
            True
        """
        return self.report.html()

    def __repr__(self) -> str:
        return f"Diagnosis(events={self.events!r}, notes={self.notes!r})"

    def _repr_html_(self) -> str:
        return self.events._repr_html_()

    @property
    def _clock(self) -> Clock:
        """A column has one type: runs in several zones meet in UTC, and runs with and without dates in numbers."""
        clocks = {Clock(log.clock.kind, log.clock.zone, log.clock.seconds) for log in self.report.runs()}
        if len(clocks) == 1:
            return clocks.pop()
        return Clock("dated", "UTC") if all(clock.kind == "dated" for clock in clocks) else Clock("numeric")

    def _table(self, name: str, typed: bool = True) -> pl.DataFrame:
        made = pieces(self.report.diagnoser, self._pairs, [name], self._clock if typed else None)
        return pl.concat([piece for _, piece in made], how="vertical_relaxed")


class Evaluation(evaluate.Evaluation):
    """How well a model's verdicts match the labels, with the fields that `evaluate --json` prints.

    Shares run from 0 to 1, and are None where there was no row to count.

    Attributes:
        detection: The share of faulty rows that alarm.
        false_alarms: The share of healthy rows that alarm.
        false_events: The number of events that were raised on a healthy row.
        false_events_a_day: The same for each healthy day, where the rows have dates.
        macro_recall: The share of a label's rows that got the right verdict, averaged over the labels.
        macro_f1: F1, averaged over the labels.
        classes: A record for each `label`, with its `rows`, `precision`, `recall`, `f1` and `delay`.
        confusion: The number of rows for each label and verdict.
        learned: The runs that hold rows on which the model was fitted, and so flatter it.

    Example:
        >>> import offnormal
        >>> scores = offnormal.load("demo/plant.offnormal").evaluate("demo/new/known-fault.csv", label_column="fault")
        >>> [one.label for one in scores.classes]
        ['normal', 'catalyst decay']
    """

    def plot(self) -> Any:
        """Draw the confusion matrix.

        Returns:
            A Plotly figure.

        Example:
            >>> import offnormal
            >>> model = offnormal.load("demo/plant.offnormal")
            >>> model.evaluate("demo/new/known-fault.csv", label_column="fault").plot().write_html("confusion.html")
        """
        from offnormal.report.figures import plot_evaluation

        return plot_evaluation(self)


def collect(
    diagnoser: Diagnoser, pairs: Iterable[tuple[Run, Verdicts]], job_state: "JobState | None" = None
) -> Diagnosis:
    """All of a stream, in memory. `job_state` is the state folder that judges it, if any."""
    report = JobReport(diagnoser, "Diagnosis")
    # Copies, since the arrays of a run may be the caller's own, and change before a table is made.
    kept = [
        (replace(chunk, time=chunk.time.copy(), values=chunk.values.copy()), verdicts)
        for chunk, verdicts in _reported(report, pairs)
    ]
    if job_state:
        report.standings, report.stalled = job_state.standings, job_state.stalled
        job_state.save()
    return Diagnosis((*report.remarks(), *report.notes()), report, kept)


def result_names(repair: bool = False, expected: bool = False, ageing: bool = False) -> list[str]:
    """The files of a diagnosis with these options."""
    optional = {REPAIRED: repair, EXPECTED: expected, AGEING: ageing, CORRECTED: ageing}
    return [ROWS, EVENTS, NOTICES, PAGE, *(name for name, wanted in optional.items() if wanted)]


def write_results(
    model: Streaming,
    data: Any,
    folder: Path,
    repair: bool = False,
    expected: bool = False,
    ageing: bool = False,
    shared: bool = False,
    job_state: "JobState | None" = None,
    **options: Any,
) -> Report:
    """Write a diagnosis into `folder`. Earlier results stay as they were until all of the new ones are whole.

    With the `job_state` of a state folder, they also stay until that is saved.
    """
    names = result_names(repair, expected, ageing)
    sources = reader.files(data)
    protect(sources, [folder / name for name in names])
    if (folder / EVENTS).exists() and not any((folder / name).exists() for name in (ROWS, PAGE)):
        raise InputError(f"{folder / EVENTS} is not part of an earlier diagnosis. Move it, or choose another folder.")
    title = sources[0].name if len(sources) == 1 else f"{len(sources)} files" if sources else "Diagnosis"
    report = JobReport(model.diagnoser, title)
    with ExitStack() as results:
        scratch = {name: results.enter_context(replacing(folder / name)) for name in names}
        with ExitStack() as opened:
            files = {name: opened.enter_context(scratch[name].open("wb")) for name in names if name != PAGE}
            going_on: dict[str, Any] = (
                {"judge": job_state.judge, "since": job_state.since(model.diagnoser)} if job_state else {}
            )
            pairs = model.stream(data, labelled=False, **going_on | options)
            for name, piece in pieces(model.diagnoser, _reported(report, pairs), names):
                reader.write_csv(piece, files[name], header=not files[name].tell())
            reader.write_csv(_events(report), files[EVENTS])
            reader.write_csv(_notices(report), files[NOTICES])
        if job_state:
            report.standings, report.stalled = job_state.standings, job_state.stalled
        scratch[PAGE].write_bytes(report.html(shared).encode() + _seal(scratch[EVENTS]))
        if job_state:
            if job_state.standings:
                job_state.write_history(
                    model.diagnoser.schema.units, results.enter_context(replacing(folder / HISTORY))
                )
            job_state.save()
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


def _reported(report: Report, pairs: Iterable[tuple[Run, Verdicts]]) -> Iterator[tuple[Run, Verdicts]]:
    for pair in pairs:
        report.add(*pair)
        yield pair
    if not report.runs():
        raise InputError("There are no rows to diagnose. Check the files, --from and --until.")


def _events(report: Report, typed: Clock | None = None) -> pl.DataFrame:
    return pl.concat(
        events_table(log.events.values(), report.diagnoser.schema, Style(typed or log.clock, typed is not None))
        for log in report.runs()
    )


def _notices(report: Report, typed: Clock | None = None) -> pl.DataFrame:
    return pl.concat(
        notices_table(log.notices.values(), report.diagnoser.schema, Style(typed or log.clock, typed is not None))
        for log in report.runs()
    )
