"""Which assets need attention first."""

from collections.abc import Iterable, Sequence
from dataclasses import asdict, dataclass
from pathlib import Path

import polars as pl

from offnormal.core.files import replacing
from offnormal.core.run import Clock
from offnormal.core.verdict import FAULT_STATES, Event
from offnormal.ingest import write_csv
from offnormal.report import words
from offnormal.report.page import render

PAGE, TABLE = "fleet.html", "fleet.csv"
UNWATCHED = ("failed", "no_data")


@dataclass(frozen=True)
class Standing:
    """One asset, as of its latest row."""

    asset: str
    state: str  # of that row; `failed` where it could not be diagnosed
    problem: str = ""  # the open event, or else the latest one; or why it failed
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


def standing_of(asset: str, rows: Path, events: Sequence[Event], clock: Clock) -> Standing:
    """Sum up an asset's `rows.csv`. The latest run is the last by its dates, or without dates the last by name."""
    runs = (
        pl.scan_csv(rows, infer_schema=False)
        .group_by("run", maintain_order=True)
        .agg(pl.col("time", "state").last(), rows=pl.len(), alarms=pl.col("state").is_in(FAULT_STATES).sum())
        .collect(engine="streaming")
    )
    if clock.kind == "dated":
        runs, events = runs.sort("time"), sorted(events, key=lambda event: event.raised)
    last, total = runs.row(-1, named=True), int(runs["rows"].sum())
    lasting = [event for event in events if event.cleared is None and event.state == last["state"]]
    shown = (lasting or events)[-1:]
    return Standing(
        asset=asset,
        state=last["state"],
        problem="".join(map(words.diagnosis, shown)),
        since="".join(words.moment(event.onset, clock) for event in shown),
        latest=last["time"],
        events=len(events),
        rows=total,
        share_in_alarm=int(runs["alarms"].sum()) / total,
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
