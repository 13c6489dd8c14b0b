"""Results on standard output and progress on standard error. Users' text is never markup or an escape sequence."""

import json
import sys
import threading
import time
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import asdict
from pathlib import Path
from typing import Any

from offnormal.core.files import prepare, replacing
from offnormal.core.text import printable
from offnormal.evaluate import Evaluation
from offnormal.method.diagnoser import Diagnoser
from offnormal.report import Report
from offnormal.report.findings import extent, outlook
from offnormal.report.words import (
    acceptance,
    count,
    diagnosis,
    duration,
    listing,
    moment,
    number,
    percent,
    spoken,
    unnamed_unit,
)

MOST_LINES = 15  # of events or notes; the files hold them all
LOG_FIRST, LOG_LONGEST = 10.0, 120.0  # seconds between two lines of progress in a log: at first, and at most


def say(text: str, stderr: bool = False) -> None:
    """A line of results."""
    print(printable(text), file=sys.stderr if stderr else sys.stdout, flush=True)


def tell(text: str) -> None:
    """A line of progress."""
    say(text, stderr=True)


def show_json(record: Any) -> None:
    print(json.dumps(record, indent=2, default=asdict))


def show_table(headers: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    from rich.console import Console
    from rich.table import Table

    table = Table(box=None)
    for header in headers:
        table.add_column(printable(header), overflow="fold")
    for row in rows:
        table.add_row(*(printable(str(cell)) for cell in row))
    console = Console(markup=False, highlight=False, emoji=False)
    console.width = console.width if console.is_terminal else 200
    console.print(table)


def prepare_page(path: Path) -> None:
    prepare(path, "an HTML page", lambda old: old.suffix.lower() in (".html", ".htm"))


def write_page(path: Path, html: str) -> None:
    with replacing(path) as scratch:
        scratch.write_text(html, encoding="utf-8")
    tell(f"The page is in {path}")


@contextmanager
def progress_bar(title: str) -> Iterator[Callable[[float], None]]:
    """Yields what to call with the share that is done."""
    if not (sys.stderr and sys.stderr.isatty()):
        latest = deque([0.0], 1)
        with progress_lines(title, lambda: latest[0]):
            yield latest.append
        return
    from rich.console import Console
    from rich.progress import Progress

    with Progress(console=Console(stderr=True), transient=True) as bar:
        task = bar.add_task(title, total=1.0)
        yield lambda share: bar.update(task, completed=share)


@contextmanager
def progress_lines(title: str, share: Callable[[], float] = float) -> Iterator[None]:
    """Where there is no terminal, tell the log now and then that the work goes on, and how far it is."""
    began, done = time.monotonic(), threading.Event()

    def report() -> None:
        while not done.wait(min(max(LOG_FIRST, (time.monotonic() - began) / 2), LOG_LONGEST)):
            progress = f"{share():.0%} after " if share() else ""
            tell(f"{title}: {progress}{time.monotonic() - began:,.0f} s")

    if not (sys.stderr and sys.stderr.isatty()):
        threading.Thread(target=report, daemon=True).start()
    try:
        yield
    finally:
        done.set()


def show_data(described: dict[str, Any]) -> None:
    for name, value in described.items():
        if name != "notes" and value not in (None, [], {}):
            say(f"{spoken(name)}: {_flat(value)}")
    for note in described["notes"]:
        say(f"- {note}")


def show_model(model: Diagnoser) -> None:
    summary, schema = model.summary, model.schema
    learned = f"{count(sum(summary.rows.values()), 'row')} of {count(len(schema.channels), 'channel')}"
    say(f"Learned from {learned} in {count(len(summary.runs), 'run')}.")
    cycle = f", a cycle of {summary.cycle:,} rows" if summary.cycle > 1 else ""
    modes = count(summary.modes, "operating mode")
    say(f"Health: {modes}{cycle}, and a time constant of {summary.time_constant:,.0f} rows.")
    if summary.false_alarms is not None:
        a_day = "" if summary.false_events_a_day is None else f", {number(summary.false_events_a_day, 2)} events a day"
        rows = f"{summary.held_out:,} held-out" if summary.held_out else "held-out"
        say(f"False alarms on {rows} healthy rows: {percent(summary.false_alarms, 1)}{a_day}.")
    sizes = [
        f"{name} {number(size)} {unnamed_unit(name, schema.units.get(name))}".strip()
        for name, size in summary.detectable.items()
    ]
    say(f"The smallest lasting change that alarms: {listing(sizes, 60)}.")
    if summary.process_model:
        chosen = "extra trees with class likelihoods" if summary.process_model == "default" else summary.process_model
        say(f"Process model: {chosen}, for {count(len(model.classes), 'known fault')}.")
        recall = {name: percent(share) for name, share in summary.recall.items()}
        lines = [
            (name, f"{rows:,}", recall.get(name, "untested: one occurrence")) for name, rows in summary.rows.items()
        ]
        show_table(["Class", "Rows", "Recall on held-out occurrences"], lines)
    elif model.watch != "sensors" and not model.signatures:
        say("No labelled faults: whatever is wrong with the process is an unknown_fault.")
    if model.network:
        figures = "".join(f" {spoken(name)}: {percent(share, 1)}." for name, share in summary.sensor_validation.items())
        say(f"Sensor model: {summary.sensor_model}.{figures}")
    lists = {
        "Named by their signatures": model.signatures.names if model.signatures else [],
        "Cannot tell apart": [f"{one} from {other}" for one, other in summary.confusable],
        "Backed by other channels": summary.backed,
        "Judged by their shape alone": summary.shape_only,
        **{f"{name} is calculated as": [formula.text] for name, formula in schema.calculated.items()},
        "Judged while": [model.condition.formula.text] if model.condition else [],
        "Warming up after each start": [count(model.condition.settle, "row")] if model.condition else [],
        "Drivers, which move the rest": summary.drivers if model.watch != "sensors" else [],
        "Inputs, never blamed": schema.inputs,
        "Wander when healthy, so their limits are wide": summary.wandering,
        "Distrusted, and left out": [f"{one.run} from {one.start} to {one.end}" for one in summary.distrusted],
    }
    for title, names in lists.items():
        if names:
            say(f"{title}: {listing(names, 60)}.")
    for one in summary.accepted:
        say(acceptance(one))
    _show_notes(summary.notes)


def show_events(report: Report) -> None:
    _show_notes(report.notes())
    cases, headline = report.cases(), report.headline()
    say(" ".join([f"{headline.headline}.", *headline.sentences]))
    rows = [
        (
            case.event.run,
            moment(case.event.onset, case.log.clock),
            "still open" if case.event.cleared is None else moment(case.event.cleared, case.log.clock),
            case.event.state,
            case.event.severity,
            diagnosis(case.event),
            "" if case.event.confidence is None else percent(case.event.confidence),
        )
        for case in sorted(sorted(cases, key=lambda one: one.weight)[-MOST_LINES:], key=lambda one: one.place)
    ]
    if rows:
        show_table(["Run", "Onset", "Cleared", "State", "Severity", "Diagnosis", "Confidence"], rows)
    if len(cases) > MOST_LINES:
        say(f"These are the {MOST_LINES} longest or still open; events.csv has all {len(cases):,}.")
    _show_notices(report)


def show_evaluation(evaluation: Evaluation) -> None:
    rows = [
        (
            f"{place}. {one.label}",
            f"{one.rows:,}",
            *(percent(share, 1) for share in (one.precision, one.recall, one.f1)),
            "" if one.delay is None else duration(one.delay, evaluation.clock),
        )
        for place, one in enumerate(evaluation.classes, 1)
    ]
    show_table(["Class", "Rows", "Precision", "Recall", "F1", "Detection delay"], rows)
    places = {one.label: str(place) for place, one in enumerate(evaluation.classes, 1)}
    told = evaluation.verdicts()
    say("Rows of each class, by the verdict that they got:")
    lines = [(places[label], *(evaluation.confusion[label].get(one, ".") for one in told)) for label in places]
    show_table(["", *(places.get(one, one) for one in told)], lines)
    a_day = "" if evaluation.false_events_a_day is None else f", {number(evaluation.false_events_a_day, 2)} a day"
    if evaluation.learned:
        say(f"This scores training data: the model was fitted on rows of {listing(evaluation.learned)}.")
    if evaluation.detection is None:
        say("No row is labelled faulty.")
    else:
        say(f"Macro recall {percent(evaluation.macro_recall, 1)}, macro F1 {percent(evaluation.macro_f1, 1)}.")
        say(f"Detected {percent(evaluation.detection, 1)} of faulty rows.")
    events = count(evaluation.false_events, "event")
    say(f"False alarms in {percent(evaluation.false_alarms, 1)} of healthy rows: {events}{a_day}.")


def _show_notices(report: Report) -> None:
    notices, schema = report.notices(), report.diagnoser.schema
    rows = [
        (
            one.run,
            one.channel,
            moment(one.since, log.clock),
            extent(one.size, one, schema),
            outlook(one, schema, log.clock),
        )
        for log, one in notices
        if one.stands
    ]
    if notices:
        say(f"{count(len(notices), 'notice')} of a lasting change, {len(rows):,} standing: see notices.csv.")
    if rows:
        show_table(["Run", "Channel", "Since", "Off by", "Outlook"], rows[:MOST_LINES])


def _show_notes(notes: Sequence[str]) -> None:
    for note in notes[:MOST_LINES]:
        tell(f"- {note}")
    if len(notes) > MOST_LINES:
        tell(f"- and {len(notes) - MOST_LINES:,} more notes: `offnormal inspect` shows them all.")


def _flat(value: Any) -> str:
    if isinstance(value, dict):
        return ", ".join(f"{name} ({_flat(item)})" for name, item in value.items())
    return ", ".join(map(_flat, value)) if isinstance(value, list | tuple) else str(value)
