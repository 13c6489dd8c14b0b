"""report.html: what is wrong, since when, how sure, and what to look at."""

from collections import defaultdict
from typing import TYPE_CHECKING

import numpy as np

from offnormal.core.run import Array, Run
from offnormal.core.verdict import STATES, Notice, Verdicts
from offnormal.report import charts, findings
from offnormal.report.course import Course
from offnormal.report.findings import Banner, ListedEvent
from offnormal.report.health import CONDITIONS, SensorHealth
from offnormal.report.log import POINTS, RunLog, Shortlist, leads
from offnormal.report.page import render
from offnormal.report.responses import responses
from offnormal.report.sketch import likeness, sketch

if TYPE_CHECKING:
    from offnormal.method.diagnoser import Diagnoser

# What the page may hold, so that it stays near 12 MB at most.
TREND_POINTS = 40_000  # intervals, over all events
SCORE_POINTS = 40_000  # intervals, over all runs
SPANS = 25_000  # of timelines and sensor maps
RUNS = 300
NOTES = 100
OUTSIDE = "The input {!r} left the range of its history. Those rows were judged, and rows.csv marks them as outside."


class Report:
    """Takes each run's chunks in order, run after run, and keeps only what the page will draw."""

    def __init__(self, diagnoser: "Diagnoser", title: str = "Diagnosis") -> None:
        self.diagnoser, self.title = diagnoser, title
        self.shortlist = Shortlist()
        self._logs: list[RunLog] = []
        self._open: RunLog | None = None
        self._health = SensorHealth(diagnoser.schema)
        self._course = Course()
        self._notes: defaultdict[str, dict[str, None]] = defaultdict(dict)  # note -> the runs that it is about

    def add(self, run: Run, verdicts: Verdicts) -> None:
        for note in run.notes:
            self._notes[note][run.name] = None
        if not len(run):
            return
        if verdicts.outside is not None:
            for j in np.flatnonzero(verdicts.outside.any(axis=0)):
                self._notes[OUTSIDE.format(self.diagnoser.schema.channels[j])][run.name] = None
        if self._open is None or self._open.name != run.whole:
            self._end_run()
            self._open = RunLog(run, self.diagnoser.schema, self.shortlist)
        self._open.files[run.name] = None
        self._open.add(run.values, verdicts)
        self._health.add(run.values, verdicts)
        self._course.add(len(self._logs), run.values, verdicts)

    def runs(self) -> list[RunLog]:
        """Every run. Asking ends the last of them."""
        self._end_run()
        return self._logs

    def cases(self) -> list[ListedEvent]:
        """Every event, in the order of events.csv."""
        pairs = [(log, event) for log in self.runs() for _, event in sorted(log.events.items())]
        return [ListedEvent(place, log, event) for place, (log, event) in enumerate(pairs, 1)]

    def notices(self) -> list[tuple[RunLog, Notice]]:
        """Every notice with its run: the most pressing first."""
        pairs = [(log, notice) for log in self.runs() for notice in log.notices.values()]
        return sorted(pairs, key=lambda pair: findings.pressing(pair[1]))

    def readings(self) -> Array:
        """An even sample of the running rows, in no order. A sensor that had surely failed has NaN."""
        return self._course.readings(len(self.diagnoser.schema.channels))

    def headline(self) -> Banner:
        """The answer in one line, and what qualifies it."""
        return findings.banner(self.runs(), self.cases(), self._health.silent())

    def judged_little(self) -> bool:
        """Whether so few rows were judged that the lack of an alarm says nothing."""
        return findings.judged_little(self.runs())

    def notes(self) -> list[str]:
        """What was assumed in reading the data, each note once."""
        return list(self._notes)

    def html(self, shared: bool = False) -> str:
        """The page. One that is `shared` holds no chart code: see `share_plotly`."""
        model, logs, cases = self.diagnoser, self.runs(), self.cases()
        details = {case: self.shortlist.details.get((case.event.run, case.event.number)) for case in cases}
        points = min(TREND_POINTS // max(len(self.shortlist.details), 1), 3 * POINTS // 2)
        trends = {
            case: charts.trends(case.log, case.event, detail, model.schema, points)
            for case, detail in details.items()
            if detail is not None
        }
        drawn = _drawn(logs)
        return render(
            "report.html",
            title=self.title,
            kind="Diagnosis",
            plots=bool(logs),
            shared=shared,
            model=model,
            banner=self.headline(),
            findings=findings.findings(cases),
            cases=cases,
            trends=trends,
            sketch=lambda case: sketch(case.event, details[case], case.log.period),
            likeness=likeness,
            notices=self.notices(),
            responses=responses(model, self._course.sample(), logs),
            views=self._course.views(model, logs),
            logs=logs,
            several=sum(len(log.files) for log in logs) > 1,
            scores={log: charts.score(log, SCORE_POINTS // len(drawn)) for log in drawn},
            maps=[log for log, mapped in drawn.items() if mapped and model.watch != "process"],
            rows={state: sum(int(log.states[code]) for log in logs) for code, state in enumerate(STATES)},
            sensors=self._health.table(model.watch),
            conditions=CONDITIONS,
            notes=list(self._notes.items())[:NOTES],
            more_notes=max(len(self._notes) - NOTES, 0),
            charts=charts,
            say=findings,
            leads=leads,
        )

    def _end_run(self) -> None:
        if self._open is not None:
            self._open.close()
            self._health.end_run()
            self._logs.append(self._open)
            self._open = None


def _drawn(logs: list[RunLog]) -> dict[RunLog, bool]:
    """The runs that get a timeline, in their order, and whether each gets a map of its sensors too."""
    ranked = sorted(logs, key=lambda log: log.heaviest, reverse=True)
    room, drawn = SPANS, {}
    for log in ranked[:RUNS]:
        if len(log.lanes[0]["spans"]) <= room:
            room -= len(log.lanes[0]["spans"])
            drawn[log] = False
    for log in drawn:
        if (spans := sum(len(lane["spans"]) for lane in log.lanes[1:])) <= room:
            room -= spans
            drawn[log] = True
    return {log: drawn[log] for log in logs if log in drawn}
