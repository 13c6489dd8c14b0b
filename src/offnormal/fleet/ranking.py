"""Which assets need attention first."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, fields, replace
from pathlib import Path
from statistics import median_high

import numpy as np
import polars as pl

from offnormal.api.streams import Judged
from offnormal.core.files import replacing
from offnormal.core.run import Schema
from offnormal.core.verdict import FAULT_STATES, STATES, State
from offnormal.fleet.sisters import Levels, Profile, departures
from offnormal.reader import write_csv
from offnormal.report import Report, words
from offnormal.report.page import render

PAGE, TABLE = "fleet.html", "fleet.csv"
BEHIND = 86_400.0  # seconds by which an asset's latest row may lag the fleet's: exports do not all run at once
ALARMED, UNWATCHED, DEPARTING, TROUBLED, QUIET = range(5)


@dataclass(frozen=True)
class Standing:
    """One asset, as of its latest row."""

    asset: str
    state: str  # of that row; `failed` where it could not be diagnosed
    problem: str = ""  # the latest event; or why it failed
    since: str = ""  # that event's onset
    latest: str = ""  # that row's time
    events: int = 0
    rows: int = 0
    share_in_alarm: float = 0.0
    share_judged: float = 0.0
    unwatched: str = ""  # why the lack of an alarm says little
    departure: str = ""  # from its sisters
    end: float | None = None  # the time of the latest row, where rows have dates
    profile: Profile = field(default_factory=dict)

    @property
    def group(self) -> int:
        if self.state in FAULT_STATES:
            return ALARMED
        if self.state == "failed" or self.unwatched:
            return UNWATCHED
        return DEPARTING if self.departure else TROUBLED if self.events else QUIET


COLUMNS = [one.name for one in fields(Standing) if one.name not in ("end", "profile")]


class Watch:
    """What the ranking needs of an asset's rows, and its report does not keep."""

    def __init__(self, schema: Schema) -> None:
        self._levels, self._ends = Levels(schema), dict[str, str]()

    def over(self, judged: Judged) -> Judged:
        for chunk, verdicts in judged:
            self._levels.add(chunk.values, verdicts)
            self._ends[chunk.whole] = STATES[verdicts.state[-1]]
            yield chunk, verdicts

    def standing(self, asset: str, report: Report) -> Standing:
        """The latest run is the last by its dates, or without dates the last that was read."""
        logs = report.runs()
        if dated := all(log.clock.kind == "dated" for log in logs):
            logs = sorted(logs, key=lambda log: log.last)
        latest, rows = logs[-1], np.sum([log.states for log in logs], axis=0)
        events = [(event, log.clock) for log in logs for _, event in sorted(log.events.items())]
        state, judged = self._ends[latest.name], rows[: State.WARMING_UP].sum()
        unwatched = "Its latest row has no data" * (state == "no_data")
        return Standing(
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
            profile=self._levels.profile(),
        )


def _compared(standings: list[Standing]) -> Iterator[Standing]:
    """With what only the other assets can show."""
    departing = departures({one.asset: one.profile for one in standings})
    usual = median_high([one.end for one in standings if one.end is not None] or [0.0])
    for one in standings:
        behind = "Its rows end over a day before the fleet's" * (one.end is not None and one.end < usual - BEHIND)
        yield replace(one, unwatched=one.unwatched or behind, departure=departing.get(one.asset, ""))


def write_ranking(standings: Iterable[Standing], output: Path) -> list[Standing]:
    """Write the page and the same ranking as a table."""
    ranked = sorted(_compared(list(standings)), key=lambda one: (one.group, -one.share_in_alarm, one.asset))
    page = render(
        "fleet.html",
        title="Fleet",
        assets=ranked,
        alarmed=[standing for standing in ranked if standing.group == ALARMED],
        unwatched=[standing for standing in ranked if standing.group == UNWATCHED],
        departing=[standing for standing in ranked if standing.departure],
    )
    with replacing(output / PAGE) as page_file, replacing(output / TABLE) as table_file:
        page_file.write_text(page, encoding="utf-8")
        write_csv(pl.DataFrame({name: [getattr(one, name) for one in ranked] for name in COLUMNS}), table_file)
    return ranked
