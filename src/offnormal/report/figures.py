"""Plotly figures, for notebooks."""

from datetime import timedelta
from html import escape
from typing import Any

import numpy as np
import plotly.graph_objects as go
from plotly.subplots import make_subplots

from offnormal.core.errors import InputError
from offnormal.core.run import Array
from offnormal.evaluate.evaluation import Evaluation
from offnormal.report import charts, words
from offnormal.report.charts import Chart
from offnormal.report.diagnosis import Report
from offnormal.report.log import DETAILED, POINTS

INK, BAND, REPAIRED = "#1c2530", "rgba(0,114,178,0.18)", "#007a5a"
COLOURS = {"normal": "#009e73", "process_fault": "#d55e00", "unknown_fault": "#e69f00", "sensor_fault": "#0072b2"}


def plot(report: Report, *, run: str | None = None, event: int | None = None) -> go.Figure:
    """A run's states and score, or the trends behind an event, given as its row of the events' table from 0.

    With neither, the run with the weightiest event.
    """
    if run is not None and event is not None:
        raise InputError("Give run or event, not both: an event is its row in the table of all events.")
    figure = _run(report, run) if event is None else _event(report, event)
    return figure.update_layout(template="plotly_white", hovermode="x unified")


def plot_evaluation(evaluation: Evaluation) -> go.Figure:
    """The confusion matrix, in percent of each true label's rows."""
    lines, told = evaluation.confusion, evaluation.verdicts()
    rows = np.array([[line.get(verdict, 0) for verdict in told] for line in lines.values()])
    shares = 100 * rows / rows.sum(axis=1, keepdims=True)
    x, y = [_plain(verdict) for verdict in told], [_plain(label) for label in lines]
    cells = go.Heatmap(z=shares, x=x, y=y, zmin=0, zmax=100, colorscale="Blues", texttemplate="%{z:.0f}", name="")
    return go.Figure(cells).update_layout(
        title="Confusion matrix, in percent of each label's rows",
        xaxis={"title": "verdict", "type": "category"},
        yaxis={"title": "true label", "type": "category", "autorange": "reversed"},
        height=max(400, 200 + 24 * len(y)),
    )


def _run(report: Report, name: str | None) -> go.Figure:
    logs = [log for log in report.runs() if name in (None, log.name, *log.files)]
    if not logs:
        raise InputError(
            f"There is no run {name!r}. The runs are {words.listing([log.name for log in report.runs()])}."
        )
    log = max(logs, key=lambda log: log.heaviest)
    chart, spans = charts.score(log, POINTS), log.lanes[0]["spans"]
    figure = make_subplots(rows=2, shared_xaxes=True, row_heights=[0.35, 0.65])
    for state in dict.fromkeys(span[2] for span in spans):
        ends = [time for start, end, its in spans if its == state for time in (start, end, None)]
        line = {"width": 14, "color": COLOURS.get(state, "#7b8692")}
        label = words.spoken(state)
        figure.add_scatter(x=_times(chart, ends), y=[label] * len(ends), mode="lines", line=line, name=label)
    figure.add_scatter(**_line(chart, "score"), name="score", row=2, col=1)
    figure.add_hline(
        1,
        line={"dash": "dash", "color": "#b84a00"},
        label={"text": "alarm limit", "textposition": "start"},
        row=2,
        col=1,
    )
    scale = {"type": "log", "dtick": 1} if np.any(log.overview.score_high > 10) else {"rangemode": "tozero"}
    figure.update_yaxes(title="score", **scale, row=2)
    figure.update_xaxes(title=chart["clock"].get("label"), row=2)
    others = f" (one of {len(logs)} runs: choose with run=)" if len(logs) > 1 else ""
    return figure.update_layout(title=_plain(log.name) + others, showlegend=False)


def _event(report: Report, place: int) -> go.Figure:
    cases = report.cases()
    if not -len(cases) <= place < len(cases):
        raise InputError(
            f"There is no event {place}: the table has {words.count(len(cases), 'event')}, counted from 0."
        )
    log, event = cases[place].log, cases[place].event
    detail = report.shortlist.details.get((event.run, event.number))
    if detail is None or not detail.channels:
        raise InputError(f"Event {place} has no trends: {DETAILED} events keep theirs. Diagnose a shorter stretch.")
    trends = charts.trends(log, event, detail, report.diagnoser.schema, 2 * POINTS)
    names = [_plain(words.with_unit(trend["name"], trend["unit"])) for trend in trends]
    figure = make_subplots(rows=len(trends), shared_xaxes=True, subplot_titles=names)
    for row, trend in enumerate(trends, 1):
        x, (lower, upper) = _times(trend, trend["time"]), np.array([trend["lower"], trend["upper"]], float)
        edge = {"x": x, "mode": "lines", "line": {"width": 0}, "name": "expected band"}
        lines = [{**edge, "y": lower}, {**edge, "y": upper, "fill": "tonexty", "fillcolor": BAND}]
        if trend["failed"]:
            repaired = np.where(trend["failed"], (lower + upper) / 2, np.nan)
            lines.append({"x": x, "y": repaired, "name": "repaired", "line": {"color": REPAIRED, "dash": "dash"}})
        for i, line in enumerate([*lines, {**_line(trend, "measured"), "name": "measured"}]):
            figure.add_scatter(**line, legendgroup=line["name"], showlegend=row == 1 and i > 0, row=row, col=1)
    figure.add_vline(_times(trends[0], [event.onset])[0], line={"dash": "dot", "width": 1})
    figure.update_xaxes(title=trends[0]["clock"].get("label"), row=len(trends))
    title = f"{words.diagnosis(event)}, from {words.moment(event.onset, log.clock)} in {log.name}"
    return figure.update_layout(title=_plain(title), height=150 + 190 * len(trends))


def _line(chart: Chart, series: str) -> dict[str, Any]:
    """Through the lowest and the highest value of each interval."""
    extremes: Array = np.array([chart[series], chart["peak"] or chart[series]], float)
    x = _times(chart, np.repeat(chart["time"], 2).tolist())
    return {"x": x, "y": extremes.T.ravel(), "mode": "lines", "line": {"color": INK, "width": 1.2}}


def _times(chart: Chart, times: list[Any]) -> list[Any]:
    if chart["clock"]["kind"] != "dated":
        return times
    epoch = words.EPOCH.replace(tzinfo=None) + timedelta(seconds=chart["clock"].get("offset", 0))
    return [None if time is None else epoch + timedelta(seconds=time) for time in times]


def _plain(text: str) -> str:
    """Plotly reads tags in its labels, and a notebook reads formulas between dollars."""
    return escape(text, quote=False).replace("$", "&#36;")
