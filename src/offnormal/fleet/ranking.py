"""Which assets need attention first."""

from collections.abc import Iterable
from dataclasses import asdict, dataclass
from pathlib import Path

import numpy as np
import polars as pl

from offnormal.core.files import replacing
from offnormal.core.verdict import FAULT_STATES, STATES
from offnormal.reader import write_csv
from offnormal.report import Report, words
from offnormal.report.page import render

PAGE, TABLE = "fleet.html", "fleet.csv"
UNWATCHED = ("failed", "no_data")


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

    @property
    def urgency(self) -> tuple[int, float, str]:
        """In alarm now; then unwatched; then those with past events. The larger share of rows in alarm comes first."""
        tier = 0 if self.state in FAULT_STATES else 1 if self.state in UNWATCHED else 2 if self.events else 3
        return tier, -self.share_in_alarm, self.asset


def standing_of(asset: str, rows: Path, report: Report) -> Standing:
    """Sum up an asset's diagnosis. The latest run is the last by its dates, or without dates the last that was read."""
    ends = (
        pl.scan_csv(rows, infer_schema=False, glob=False)
        .group_by("run", maintain_order=True)
        .agg(pl.col("state").last())
    )
    runs = list(zip(report.runs(), ends.collect(engine="streaming")["state"], strict=True))
    if all(log.clock.kind == "dated" for log, _ in runs):
        runs.sort(key=lambda run: run[0].last)
    latest, state = runs[-1]
    events = [(event, log.clock) for log, _ in runs for _, event in sorted(log.events.items())]
    counts = dict(zip(STATES, np.sum([log.states for log, _ in runs], axis=0).tolist(), strict=True))
    return Standing(
        asset=asset,
        state=state,
        problem="".join(words.diagnosis(event) for event, _ in events[-1:]),
        since="".join(words.moment(event.onset, clock) for event, clock in events[-1:]),
        latest=words.moment(latest.last, latest.clock),
        events=len(events),
        rows=sum(counts.values()),
        share_in_alarm=sum(counts[state] for state in FAULT_STATES) / sum(counts.values()),
    )


def write_ranking(standings: Iterable[Standing], output: Path) -> list[Standing]:
    """Write the page and the same ranking as a table."""
    ranked = sorted(standings, key=lambda standing: standing.urgency)
    page = render(
        "fleet.html",
        title="Fleet",
        assets=ranked,
        alarmed=[standing for standing in ranked if standing.state in FAULT_STATES],
        unwatched=[standing for standing in ranked if standing.state in UNWATCHED],
    )
    with replacing(output / PAGE) as page_file, replacing(output / TABLE) as table_file:
        page_file.write_text(page, encoding="utf-8")
        write_csv(pl.DataFrame([asdict(standing) for standing in ranked]), table_file)
    return ranked
