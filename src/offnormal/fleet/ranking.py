"""Which assets need attention first."""

import math
import time
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, fields, replace
from datetime import datetime
from pathlib import Path

import numpy as np
import polars as pl

from offnormal.api.results import PAGE as REPORT
from offnormal.api.streams import Judge, Judged
from offnormal.asset import standing as record
from offnormal.core.files import replacing
from offnormal.core.run import Clock
from offnormal.core.verdict import FAULT_STATES, STATES, Event, State
from offnormal.fleet.sisters import Profile, departures, profile_of
from offnormal.method.diagnoser import Diagnoser
from offnormal.reader import write_csv
from offnormal.reader.rows.joining import Stream
from offnormal.report import Report, findings, words
from offnormal.report.page import render

PAGE, TABLE = "fleet.html", "fleet.csv"
BEHIND = 86_400.0  # seconds by which an asset's latest row may lag the fleet's newest: exports do not all run at once
STALLED = 43_200.0  # seconds without a new row, after which this is the next night's job, and no rerun
ALARMED, UNWATCHED, DEPARTING, TROUBLED, QUIET = range(5)


@dataclass(frozen=True)
class RankedAsset:
    """One asset, as of its latest row, with the counts of the last job."""

    asset: str
    state: str  # of that row, or of an open event; `failed` where it could not be diagnosed
    problem: str = ""  # the latest event; or why it failed
    since: str = ""  # that event's onset
    latest: str = ""  # that row's time
    events: int = 0
    rows: int = 0
    share_in_alarm: float = 0.0
    share_judged: float = 0.0
    unwatched: str = ""  # why the lack of an alarm says little
    departure: str = ""  # from its sisters
    severity: str = ""  # of the open event
    outlook: str = ""  # of the channel that is getting worse most pressingly
    end: float | None = None  # the time of the latest row, where rows have dates
    profile: Profile = field(default_factory=dict)

    @property
    def group(self) -> int:
        if self.state in FAULT_STATES:
            return ALARMED
        if self.state == "failed" or self.unwatched:
            return UNWATCHED
        return DEPARTING if self.departure else TROUBLED if self.events else QUIET

    @property
    def rank(self) -> tuple[int, bool, bool, float, str]:
        """The worst first."""
        return self.group, self.severity != "urgent", not self.outlook, -self.share_in_alarm, self.asset

    def with_open(self, event: Event, clock: Clock) -> "RankedAsset":
        since = words.moment(event.onset, clock)
        return replace(self, state=event.state, severity=event.severity, problem=words.diagnosis(event), since=since)

    def as_recorded(self, records: Sequence[record.Standing]) -> "RankedAsset":
        """As the state folder has it, which also knows the rows of other jobs. Rows without dates have no record."""
        if not (records := [one for one in records if one.time > -math.inf]):
            return self
        newest = max(records, key=lambda one: one.time)
        now = replace(
            self, state=newest.state, severity="", latest=words.moment(newest.time, newest.clock), end=newest.time
        )
        if standing := [(event, one.clock) for one in records for event in one.events]:
            event, clock = max(standing, key=lambda pair: (pair[0].severity == "urgent", pair[0].raised))
            now = now.with_open(event, clock)
        elif now.state in FAULT_STATES:  # a person has ended its event
            now = replace(now, state="warming_up", unwatched="No row has been judged since its event was ended")
        return replace(now, unwatched=next(filter(None, [now.unwatched, *map(_blind, records)]), ""))


def _blind(one: record.Standing) -> str:
    if one.state == "no_data":
        return "Its latest row has no data"
    if one.missing:
        return f"It has no readings of {words.listing(one.missing, 4)}"
    if (waited := time.time() - one.seen_at) > STALLED:
        return f"No new row has come for {waited / 3600:,.0f} hours"
    return ""


COLUMNS = [one.name for one in fields(RankedAsset) if one.name not in ("end", "profile")]


class Watch:
    """What the ranking needs of an asset's rows, and its report does not keep."""

    def __init__(self) -> None:
        self._ends = dict[str, str]()

    def over(self, judge: Judge, model: Diagnoser, streams: Sequence[Stream]) -> Judged:
        for chunk, verdicts in judge(model, streams):
            self._ends[chunk.whole] = STATES[verdicts.state[-1]]
            yield chunk, verdicts

    def standing(self, asset: str, report: Report) -> RankedAsset:
        """The latest run is the last by its dates, or without dates the last that was read."""
        logs = report.runs()
        if dated := all(log.clock.kind == "dated" for log in logs):
            logs = sorted(logs, key=lambda log: log.last)
        latest, rows = logs[-1], np.sum([log.states for log in logs], axis=0)
        events = [(event, log.clock) for log in logs for _, event in sorted(log.events.items())]
        state, judged = self._ends[latest.name], rows[: State.WARMING_UP].sum()
        unwatched = "Its latest row has no data" if state == "no_data" else ""
        schema, notices = report.diagnoser.schema, sorted(latest.notices.values(), key=findings.pressing)
        outlooks = (f"{one.channel}: {findings.outlook(one, schema, latest.clock)}" for one in notices if one.growing)
        standing = RankedAsset(
            asset=asset,
            state=state,
            problem="".join(words.diagnosis(event) for event, _ in events[-1:]),
            since="".join(words.moment(event.onset, clock) for event, clock in events[-1:]),
            latest=words.moment(latest.last, latest.clock),
            events=len(events),
            rows=int(rows.sum()),
            share_in_alarm=float((judged - rows[State.NORMAL]) / rows.sum()),
            share_judged=float(judged / rows.sum()),
            unwatched=f"{'Little' if judged else 'Nothing'} could be judged" if report.judged_little() else unwatched,
            end=latest.last if dated else None,
            outlook=next(outlooks, ""),
            profile=profile_of(report.readings(), schema),
        )
        still_open = [event for event in latest.events.values() if event.cleared is None]
        return standing.with_open(still_open[-1], latest.clock) if still_open else standing


def _compared(standings: list[RankedAsset]) -> Iterator[RankedAsset]:
    """With what only the other assets can show."""
    departing = departures({one.asset: one.profile for one in standings})
    newest = max((one.end for one in standings if one.end is not None), default=0.0)
    for one in standings:
        is_behind = one.end is not None and one.end < min(newest, time.time()) - BEHIND
        behind = "Its rows end over a day before the fleet's" if is_behind else ""
        yield replace(one, unwatched=one.unwatched or behind, departure=departing.get(one.asset, ""))


def write_ranking(standings: Iterable[RankedAsset], output: Path) -> list[RankedAsset]:
    """Write the page and the same ranking as a table."""
    ranked = sorted(_compared(list(standings)), key=lambda one: one.rank)
    page = render(
        "fleet.html",
        title="Fleet",
        made=f"{datetime.now().astimezone():%Y-%m-%d %H:%M %Z}",
        latest=max(ranked, key=lambda one: one.end or -math.inf).latest if any(one.end for one in ranked) else "",
        assets=ranked,
        reported={one.asset for one in ranked if (output / one.asset / REPORT).exists()},
        alarmed=[standing for standing in ranked if standing.group == ALARMED],
        unwatched=[standing for standing in ranked if standing.group == UNWATCHED],
        departing=[standing for standing in ranked if standing.departure],
    )
    with replacing(output / PAGE) as page_file, replacing(output / TABLE) as table_file:
        page_file.write_text(page, encoding="utf-8")
        write_csv(pl.DataFrame({name: [getattr(one, name) for one in ranked] for name in COLUMNS}), table_file)
    return ranked
