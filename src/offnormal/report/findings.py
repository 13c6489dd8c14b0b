"""Events, and the lack of them, in plain sentences."""

import math
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from offnormal.core.run import UNKNOWN_STATE, Clock, Schema
from offnormal.core.verdict import FAULT_STATES, STATES, Event, Evidence, Notice, State, Wait
from offnormal.reader import time_text
from offnormal.report.log import RunLog
from offnormal.report.tables import unit_of
from offnormal.report.words import (
    count,
    diagnosis,
    listing,
    moment,
    number,
    percent,
    rate_unit,
    spoken,
    unnamed_unit,
    wait_unit,
)

COVERED = 0.8  # the share of the time that must be judged for a clean bill of health
LITTLE = 0.1  # of the time, with stops and gaps: a job that judged less must not pass for healthy
WAVERING = 0.2  # the share of an event's alarm that another state must take to be worth a word
UNJUDGED = {
    State.NO_DATA: "there were no readings",
    State.WARMING_UP: "the model was still warming up",
}


@dataclass(frozen=True, eq=False)
class ListedEvent:
    """An event, with its run and its row in events.csv, from 1."""

    place: int
    log: RunLog
    event: Event

    @property
    def weight(self) -> tuple[bool, float]:
        return self.log.weight(self.event)


@dataclass(frozen=True)
class Banner:
    tone: str  # a state, or "caution"
    headline: str
    sentences: list[str]


def findings(cases: Sequence[ListedEvent]) -> list[list[ListedEvent]]:
    """Events with the same diagnosis are one finding. Those still present lead, then urgent, then long ones."""
    groups: defaultdict[tuple[str, str], list[ListedEvent]] = defaultdict(list)
    for case in sorted(cases, key=lambda case: case.weight, reverse=True):
        groups[case.event.state, diagnosis(case.event)].append(case)
    return sorted(groups.values(), key=_weight, reverse=True)


def reading(value: float, evidence: Evidence, schema: Schema) -> str:
    """A value of the evidence's channel, with the digits that tell measured from expected."""
    words = schema.states.get(evidence.channel, ())
    if words and value == len(words):
        return UNKNOWN_STATE
    if math.isfinite(value) and 0 <= round(value) < len(words):
        return words[round(value)]
    apart = abs(evidence.measured - evidence.expected)
    digits = math.ceil(math.log10(abs(value) / apart)) + 1 if 0 < apart < abs(value) < math.inf else 0
    unit = unnamed_unit(evidence.channel, schema.units.get(evidence.channel)) if math.isfinite(value) else ""
    return f"{number(value, min(max(digits, 4), 7))} {unit}".rstrip()


def clue(evidence: Evidence, schema: Schema) -> str:
    """What follows a channel's name."""
    measured, expected = (reading(value, evidence, schema) for value in (evidence.measured, evidence.expected))
    if not math.isfinite(evidence.measured):
        return "gave no usable reading"
    if not math.isfinite(evidence.expected):
        return f"read {measured}"
    if measured == expected:
        return f"departed from its usual pattern, around {measured}"
    off = off_by(evidence, schema)
    return f"read {measured}, expected {expected}" + (f" ({off})" if off else "")


def off_by(evidence: Evidence, schema: Schema) -> str:
    """Reading less expected, in the channel's unit. Words have no such difference."""
    apart = evidence.measured - evidence.expected
    known = math.isfinite(apart) and evidence.channel not in schema.states
    return amount(apart, evidence.channel, schema) if known else ""


def amount(value: float, channel: str, schema: Schema) -> str:
    """A signed size in the channel's unit."""
    return f"{_plus(value)}{number(value, 3)} {unnamed_unit(channel, schema.units.get(channel))}".rstrip()


def _plus(value: float) -> str:
    return "+" if value > 0 else ""


def extent(value: float, notice: Notice, schema: Schema) -> str:
    """A size, a level or a rate of a notice, with the sign of its size."""
    value = math.copysign(value, notice.size)
    if notice.kind == "response":
        return f"{_plus(value)}{number(100 * value, 2)}% of its response"
    return amount(value, notice.channel, schema)


def outlook(notice: Notice, schema: Schema, clock: Clock) -> str:
    """How fast a notice grows, and when it would reach the warning and the urgent level."""
    if not notice.growing:
        return "not surely growing" if notice.stands else f"ended at {moment(notice.until, clock)}"
    unit, length = rate_unit(clock)
    parts = [f"{extent(notice.rate * length, notice, schema)} a {unit}"]
    warning, urgent = notice.time_to(notice.limit), notice.time_to(notice.urgent)
    if warning and not notice.alarmed:
        parts.append(_reaching("warning", warning, clock))
    if urgent and (notice.alarmed or notice.urgent > notice.limit):
        parts.append(_reaching("urgent", urgent, clock))
    return "; ".join(parts)


def _reaching(level: str, wait: Wait, clock: Clock) -> str:
    if not wait.likely:
        return f"{'at about' if wait.latest else 'past'} the {level} level"
    unit, length = wait_unit(wait.likely, clock)
    likely, soonest, latest = (number(float(f"{time / length:.2g}")) for time in wait)
    return f"at the {level} level in {likely} {unit}{'s' * (likely != '1')} ({soonest} to {latest})"


def notice_record(notice: Notice, schema: Schema, clock: Clock) -> dict[str, Any]:
    """A standing notice, for JSON. Rates and waits are in the clock's own unit of time."""
    figures = {name: getattr(notice, name) for name in ("size", "rate", "limit", "urgent")}
    warning, urgent = (notice.time_to(level) or (None, None, None) for level in (notice.limit, notice.urgent))
    return {
        "channel": notice.channel,
        "kind": notice.kind,
        "unit": unit_of(notice, schema),
        "since": time_text(notice.since, clock),
        "in_alarm": notice.alarmed,
        **{name: value if math.isfinite(value) else None for name, value in figures.items()},
        **dict(zip(("time_to_limit", "soonest", "latest"), warning, strict=True)),
        **dict(zip(("time_to_urgent", "urgent_soonest", "urgent_latest"), urgent, strict=True)),
        "outlook": outlook(notice, schema, clock),
    }


def pressing(notice: Notice) -> tuple[bool, bool, float, float]:
    """A key that sorts the worst first: those in alarm, the soonest to get there, and the nearest to their limits."""
    wait = notice.time_to(notice.urgent if notice.alarmed else notice.limit)
    return not notice.stands, not notice.alarmed, wait.likely if wait else math.inf, -abs(notice.size) / notice.limit


def worsening(event: Event, notices: Iterable[Notice]) -> list[Notice]:
    """The outlook of an event: its channels that are still moving away, the most pressing first."""
    channels = {one.channel for one in event.evidence if event.cleared is None}
    return sorted((one for one in notices if one.growing and one.channel in channels), key=pressing)


def other_state(case: ListedEvent) -> str:
    """A sentence, where much of an event's timeline shows another fault state than the event's own."""
    event, lengths = case.event, dict.fromkeys(FAULT_STATES, 0.0)
    until = event.onset + case.log.length(event)
    if until - event.raised < (case.log.last - case.log.first) / 30:  # a thinned timeline is too coarse to tell
        return ""
    for start, end, state in case.log.lanes[0]["spans"]:
        if state in lengths:
            lengths[state] += max(min(end, until) - max(start, event.raised), 0)
    other = max((state for state in lengths if state != event.state), key=lengths.__getitem__)
    if not lengths[event.state] or (share := lengths[other] / sum(lengths.values())) < WAVERING:
        return ""
    return f"The verdict wavers: for {percent(share)} of the alarm it is “{spoken(other).lower()}”."


def banner(logs: Sequence[RunLog], cases: Sequence[ListedEvent], silent: Sequence[str]) -> Banner:
    """The answer in one line. `silent` names the sensors that mostly gave no reading."""
    rows = {state: sum(int(log.states[state]) for log in logs) for state in State}
    total = sum(rows.values())
    judged = total - rows[State.OFF] - sum(rows[state] for state in UNJUDGED)
    sentences = [f"{'All' if judged == total else f'{judged:,} of'} {count(total, 'row')} judged."]
    if resting := rows[State.OFF] > (1 - COVERED) * total:
        sentences.append(f"The machine was off in {percent(rows[State.OFF] / total)} of the rows.")
    caveats = _caveats(logs, rows, judged, silent)
    if cases:
        lasting = sum(case.event.cleared is None for case in cases)
        faulty = sum(rows[state] for state in State if STATES[state] in FAULT_STATES)
        where = f" in {len({case.log for case in cases}):,} of {len(logs):,} runs" if len(logs) > 1 else ""
        status = "still present at the end of the data" if lasting else "cleared"
        if len(cases) > 1:
            status = f"{f'{lasting:,}' if 0 < lasting < len(cases) else 'all'} {status}"
        sentences.insert(1, f"{percent(faulty / max(judged, 1))} of them show a fault.")
        if urgent := sum(case.event.severity == "urgent" for case in cases):
            sentences.append(f"{count(urgent, 'event')} {'is' if urgent == 1 else 'are'} urgent.")
        tone = findings(cases)[0][0].event.state
        return Banner(tone, f"{count(len(cases), 'fault event')}{where}, {status}", sentences + caveats)
    if not judged:
        return Banner("caution", "Nothing could be judged", sentences[1:] + caveats or ["There were no rows."])
    if caveats:
        return Banner("caution", "No fault found, but much could not be judged", sentences + caveats)
    headline = "No fault found while the unit ran" if resting else "No fault found"
    return Banner("off" if judged_little(logs) else "normal", headline, [*sentences, "No row raised an alarm."])


def judged_little(logs: Sequence[RunLog]) -> bool:
    """Whether most running rows went unjudged, or nearly all of the time did."""
    rows = np.sum([log.states for log in logs], axis=0)
    judged, absent = rows[: State.WARMING_UP].sum(), sum(log.gap_time / log.period for log in logs)
    return bool(2 * judged < rows.sum() - rows[State.OFF] or judged < LITTLE * (rows.sum() + absent))


def _weight(group: Sequence[ListedEvent]) -> tuple[bool, bool, float]:
    return (
        group[0].weight[0],
        any(case.event.severity == "urgent" for case in group),
        sum(case.weight[1] for case in group),
    )


def _caveats(logs: Sequence[RunLog], rows: dict[State, int], judged: int, silent: Sequence[str]) -> list[str]:
    """Why the lack of an alarm would prove little."""
    total, caveats = sum(rows.values()), []
    if judged < COVERED * (total - rows[State.OFF]):
        causes = [
            f"in {percent(rows[state] / total)} of the rows {cause}" for state, cause in UNJUDGED.items() if rows[state]
        ]
        caveats.append(f"{listing(causes).capitalize()}.")
    elif len(logs) > 1 and (
        blind := [log.name for log in logs if log.states[list(UNJUDGED)].any() and log.judged_from == np.inf]
    ):
        caveats.append(f"No row was judged in {listing(blind, 4)}.")
    absent = sum(log.gap_time / log.period for log in logs)
    if absent > (1 - COVERED) * (total + absent):
        caveats.append(f"Gaps with no rows take up {percent(absent / (total + absent))} of the time.")
    if silent and judged:
        caveats.append(f"Readings are mostly missing for {listing(silent, 4)}.")
    return caveats
