"""A period's summary, for whoever runs the plant: as a page, and as JSON."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass
from typing import Any

from offnormal.core.run import Clock, Schema
from offnormal.core.verdict import Event, Notice
from offnormal.reader import time_text
from offnormal.report import findings
from offnormal.report.findings import COVERED, Banner
from offnormal.report.page import render
from offnormal.report.words import count, diagnosis, listing, moment, percent

OUTCOMES = {"fine": "Accepted as healthy", "serviced": "Serviced", None: "None yet"}


@dataclass(frozen=True)
class Hours:
    """Where an asset's clock has no known unit, these are in its own."""

    period: float
    recorded: float  # it had rows
    running: float  # of those, it was not off
    watched: float  # of those, the rows had a verdict
    unknown: float  # an earlier release judged it, and kept no account


@dataclass(frozen=True)
class Worked:
    """An event, and what people have made of it."""

    event: Event
    record: dict[str, Any]  # as the service gives it

    @property
    def outcome(self) -> str:
        kind, name = self.record["outcome"], self.record["outcome_name"]
        return OUTCOMES.get(kind) or (f"Fault: {name}" if kind == "fault" else f"{name.replace('|', ', ')} failed")

    @property
    def rank(self) -> tuple[bool, bool, float]:
        return self.event.cleared is not None, self.event.severity != "urgent", self.event.onset


@dataclass(frozen=True)
class Account:
    """One asset. What it says of the period is between `since` and `until`; the rest is as of its `latest` row."""

    asset: str
    clock: Clock
    schema: Schema
    since: float
    until: float
    latest: float
    state: str
    missing: list[str]  # the channels that give no readings
    hours: Hours
    events: list[Worked]  # those that stood at any time in the period
    open: list[Worked]
    services: list[tuple[float, str | None]]  # when, and who recorded it
    notices: list[Notice] | None  # the most pressing first; None where the state cannot tell

    @property
    def worsening(self) -> list[Notice]:
        return [notice for notice in self.notices or () if notice.growing]

    @property
    def unwatched(self) -> str:
        """Why the lack of an event would prove little."""
        hours = self.hours
        if hours.recorded < COVERED * hours.period:
            return f"It has no rows for {percent(1 - hours.recorded / hours.period)} of the period"
        if hours.watched < COVERED * hours.running:
            return f"Only {percent(hours.watched / hours.running)} of its running time was judged"
        if hours.unknown > (1 - COVERED) * hours.period:
            return "An earlier release judged it, and kept no account of its hours"
        return f"It has no readings of {listing(self.missing, 4)}" if self.missing else ""

    @property
    def rank(self) -> tuple[object, ...]:
        """The worst first."""
        urgent = any(one.event.severity == "urgent" for one in self.open)
        return not urgent, not self.open, not self.unwatched, not self.worsening, -len(self.events), self.asset


def headline(accounts: Sequence[Account]) -> Banner:
    still_open = sorted((one for account in accounts for one in account.open), key=lambda one: one.rank)
    events, unwatched = sum(len(one.events) for one in accounts), [one.asset for one in accounts if one.unwatched]
    worsening = sum(len(account.worsening) for account in accounts)
    sentences = []
    if worsening:
        sentences.append(f"{count(worsening, 'channel')} {'is' if worsening == 1 else 'are'} getting worse.")
    if unwatched:
        sentences.append(f"Not watched throughout: {listing(unwatched)}.")
    found = f"{count(events, 'event') if events else 'No event'} in the period"
    if still_open:
        urgent = sum(one.event.severity == "urgent" for one in still_open)
        now = f"{len(still_open):,} open now" + (f", {urgent:,} urgent" if urgent else "")
        return Banner(still_open[0].event.state, f"{found}; {now}", sentences)
    if unwatched:
        return Banner("caution", f"{found}, but not all was watched", sentences)
    if not any(account.hours.running for account in accounts):
        return Banner("off", "Nothing ran in the period", sentences)
    return Banner("caution" if worsening else "normal", f"{found}; none is open now" if events else found, sentences)


def period_text(accounts: Sequence[Account]) -> str:
    """Assets whose clocks have no dates each have a period of their own."""
    first = next((account for account in accounts if account.clock.kind == "dated"), accounts[0])
    zone = f" ({first.clock.zone})" if first.clock.zone else ""
    return f"From {moment(first.since, first.clock)} to {moment(first.until, first.clock)}{zone}"


def summary_page(accounts: Sequence[Account]) -> str:
    ranked = sorted(accounts, key=lambda account: account.rank)

    def gathered(name: str, key: Any) -> list[tuple[Account, Any]]:
        pairs = [(account, one) for account in ranked for one in getattr(account, name)]
        return sorted(pairs, key=lambda pair: key(pair[1]))

    timed = [account.hours for account in accounts if account.clock.kind == "dated" or account.clock.seconds]
    return render(
        "summary.html",
        title=ranked[0].asset if len(ranked) == 1 else count(len(ranked), "asset"),
        kind="Summary",
        accounts=ranked,
        several=len(ranked) > 1,
        period=period_text(accounts),
        banner=headline(ranked),
        running=sum(hours.running for hours in timed),
        watched=sum(hours.watched for hours in timed),
        still_open=gathered("open", lambda one: one.rank),
        events=gathered("events", lambda one: one.rank),
        worsening=gathered("worsening", findings.pressing),
        services=gathered("services", lambda one: one[0]),
        say=findings,
    )


def summary_record(accounts: Sequence[Account]) -> dict[str, Any]:
    """What `offnormal summary --json` prints."""
    ranked = sorted(accounts, key=lambda account: account.rank)
    return {"headline": headline(ranked).headline, "assets": list(map(_record, ranked))}


def _record(account: Account) -> dict[str, Any]:
    clock, schema = account.clock, account.schema

    def event(one: Worked) -> dict[str, Any]:
        return one.record | {"diagnosis": diagnosis(one.event)}

    return {
        "asset": account.asset,
        "from": time_text(account.since, clock),
        "until": time_text(account.until, clock),
        "latest": time_text(account.latest, clock),
        "state": account.state,
        "unwatched": account.unwatched,
        "hours": {name: round(hours, 3) for name, hours in asdict(account.hours).items()},
        "events": list(map(event, account.events)),
        "open": list(map(event, account.open)),
        "services": [{"time": time_text(time, clock), "who": who} for time, who in account.services],
        "notices": account.notices and [findings.notice_record(notice, schema, clock) for notice in account.notices],
    }
