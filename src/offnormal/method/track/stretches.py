"""The diagnoses of an event: what is summed over the rows of each, which leads, and which is a problem of its own."""

from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np

from offnormal.core.run import Array
from offnormal.core.verdict import State
from offnormal.method.alarms import Alarms
from offnormal.method.diagnoser import Diagnoser
from offnormal.method.kernel import kernel, subroutine
from offnormal.method.name.classifier import Names
from offnormal.method.name.signatures import Matches

SETTLED = 30  # rows after which a diagnosis stands. They also choose the channels of the evidence, as causes show first
NEW_PROBLEM, NEW_FAULT = 10, 60  # rows of a rival diagnosis that start a new event: of any kind; in a known fault
FRINGE = 0.2  # of an event's rows: a diagnosis with fewer does not displace an unsure sensor fault
MILLION = 10**6  # sums are kept in whole millionths, which add up the same in any chunks
SUMS = ("rows", "confidence", "unrated", "unsure", "urgent")  # of a `Stretch`
BLAME, WORST, MEASURED, EXPECTED = range(4)  # the lines of its evidence


class Details(NamedTuple):
    """What events need to know of each row, beside its verdict."""

    values: Array  # (rows, channels)
    blame: Array  # (rows, channels) in limits
    alarms: Alarms
    onset: Array
    urgent: Array  # bool
    named: Names | None
    attention: Array | None  # a sensor network's
    matches: Matches | None
    lead_up: Array  # the engine's memory of the rows before an alarm, laid out as a stretch's evidence


@dataclass
class Stretch:
    """Rows with one diagnosis."""

    state: int
    fault: str
    sensors: list[str]
    onset: float
    raised: float
    rows: int = 0
    confidence: int = 0
    unrated: int = 0  # rows without a confidence
    unsure: int = 0  # rows in which the process could explain it as well as a sensor
    urgent: int = 0
    runner_up: str = ""
    matched: str = ""  # the parts of a signature, in its latest row
    similar: list[int] = field(default_factory=list)
    attention: list[float] = field(default_factory=list)
    contributions: list[float] = field(default_factory=list)  # of each channel, by a process network
    evidence: Array | None = None  # (4, channels): blame; and the worst squared deviation, as measured and as expected

    @property
    def diagnosis(self) -> tuple[int, str, list[str]]:
        return self.state, self.fault, self.sensors

    @property
    def mean_confidence(self) -> float | None:
        """None unless most of its rows have one."""
        rated = self.rows - self.unrated
        return round(self.confidence / rated / MILLION, 3) if rated >= self.unrated else None

    @property
    def sensor(self) -> bool:
        """Whether it is surely no matter of the process."""
        return self.state == State.SENSOR_FAULT and 2 * self.unsure <= self.rows


def note_lead_up(rows: dict[str, Array], details: Details, at: slice) -> None:
    """Keep each channel's worst reading since its onset, in normal rows. A jolt may be over before its alarm."""
    _lead_up(details.lead_up, details.values[at], rows["expected"][at], rows["spread"][at], details.alarms.onset[at])


def first_evidence(rows: dict[str, Array], details: Details, row: int) -> Array:
    """That of a stretch which begins at this row. It takes over the lead-up, which is emptied."""
    evidence, calm = details.lead_up.copy(), details.lead_up[WORST] == 0
    evidence[MEASURED, calm], evidence[EXPECTED, calm] = details.values[row, calm], rows["expected"][row, calm]
    details.lead_up[WORST] = 0.0
    return evidence


def grow(stretch: Stretch, model: Diagnoser, rows: dict[str, Array], details: Details, at: slice) -> None:
    """Add these rows to the stretch."""
    assert stretch.evidence is not None
    first = max(min(at.stop - at.start, SETTLED - stretch.rows), 0)  # the rows whose blame counts
    seen = (details.values[at], rows["expected"][at], rows["spread"][at], details.blame[at])
    verdicts = (rows["confidence"][at], rows["failed"][at], rows["repairable"][at], details.urgent[at])
    confidence, unrated, unsure, urgent = _add_up(stretch.evidence, first, *seen, *verdicts)
    if first:
        _describe(stretch, model, details, at.start + first - 1)
    if model.signatures and details.matches and details.matches.best[at.stop - 1] >= 0:
        stretch.matched = model.signatures.described(details.matches, at.stop - 1, model.schema.channels)
    stretch.rows += at.stop - at.start
    stretch.confidence += confidence
    stretch.unrated += unrated
    stretch.unsure += unsure
    stretch.urgent += urgent


@subroutine
def _bounded(size: float) -> float:
    """So that sums stay exact. NaN counts as the most."""
    return size if size < MILLION else MILLION


@subroutine
def _keep_worst(evidence: Array, j: int, value: float, expected: float, spread: float) -> None:
    deviation = abs(value - expected) / spread
    if deviation > 0 and _bounded(deviation) ** 2 > evidence[WORST, j]:
        evidence[WORST, j], evidence[MEASURED, j], evidence[EXPECTED, j] = _bounded(deviation) ** 2, value, expected


@kernel
def _lead_up(evidence: Array, values: Array, expected: Array, spread: Array, onset: Array) -> None:
    for t in range(len(values)):
        for j in range(values.shape[1]):
            if np.isnan(onset[t, j]):
                evidence[WORST, j] = 0.0
            else:
                _keep_worst(evidence, j, values[t, j], expected[t, j], spread[t, j])


@kernel
def _add_up(
    evidence: Array,
    first: int,
    values: Array,
    expected: Array,
    spread: Array,
    blame: Array,
    confidence: Array,
    failed: Array,
    repairable: Array,
    urgent: Array,
) -> tuple[int, int, int, int]:
    """Add the rows to `evidence`. Gives their confidence in millionths; and those unrated, unsure and urgent."""
    millionths = unrated = unsure = urgent_rows = 0
    for t in range(len(values)):
        is_unsure = False
        for j in range(values.shape[1]):
            _keep_worst(evidence, j, values[t, j], expected[t, j], spread[t, j])
            if t < first:
                evidence[BLAME, j] += np.rint(_bounded(np.float64(blame[t, j]) ** 2) * MILLION)
            is_unsure |= failed[t, j] and not repairable[t, j]
        millionths += round(confidence[t] * MILLION) if confidence[t] > 0 else 0
        unrated += np.isnan(confidence[t])
        unsure += is_unsure
        urgent_rows += urgent[t]
    return millionths, unrated, unsure, urgent_rows


def _describe(stretch: Stretch, model: Diagnoser, details: Details, row: int) -> None:
    """What the classifier and the networks say of a row."""
    if named := details.named:
        other = named.second[row]
        stretch.runner_up = model.classes[other - 1] if other else ""
        stretch.similar = named.similar(row, stretch.state, stretch.fault)
        if named.attention is not None:
            shares = named.attention[row]
            stretch.attention = shares["window"].round(4).tolist()
            by_channel = shares["inputs"].reshape(-1, details.values.shape[1])  # its reading, and its residual
            stretch.contributions = by_channel.sum(axis=0).round(3).tolist()
    if details.attention is not None and stretch.state == State.SENSOR_FAULT:
        stretch.attention = details.attention[row].astype(float).round(4).tolist()


def merged(past: list[Stretch], new: Stretch | None) -> list[Stretch]:
    """`past` with `new` added to the record of its diagnosis. Neither is changed."""
    if new is None:
        return past
    for place, old in enumerate(past):
        if old.diagnosis == new.diagnosis:
            sums = {name: getattr(old, name) + getattr(new, name) for name in SUMS}
            fuller = old if min(old.rows, SETTLED) >= min(new.rows, SETTLED) else new
            assert old.evidence is not None and new.evidence is not None and fuller.evidence is not None
            evidence = np.where(new.evidence[WORST] > old.evidence[WORST], new.evidence, old.evidence)
            evidence[BLAME] = fuller.evidence[BLAME]
            both = replace(fuller, **sums, onset=old.onset, raised=old.raised, evidence=evidence, matched=new.matched)
            return [*past[:place], both, *past[place + 1 :]]
    return [*past, new]


def leading(stretches: list[Stretch]) -> Stretch:
    """The diagnosis with the most rows. But a name that has settled stands when the fault outgrows its examples, and
    an unsure sensor fault gives way when the process follows it."""
    rows = sum(one.rows for one in stretches)

    def rank(one: Stretch) -> tuple[bool, bool, int]:
        settled = one.rows >= max(NEW_PROBLEM, FRINGE * rows) and (one.sensor or one.state != State.SENSOR_FAULT)
        return one.state == State.PROCESS_FAULT and one.rows >= NEW_FAULT, settled, one.rows

    return max(stretches, key=rank)


def rivals(standing: Stretch, new: Stretch) -> bool:
    """Whether `new` is a problem of its own."""
    if standing.rows < SETTLED:
        return False
    other_sensors = not set(new.sensors) <= set(standing.sensors)
    if standing.state == new.state == State.PROCESS_FAULT:
        return new.rows >= NEW_FAULT and (standing.fault != new.fault or other_sensors)
    turns_to_process = standing.sensor and new.state != State.SENSOR_FAULT
    return new.rows >= NEW_PROBLEM and ((new.sensor and other_sensors) or turns_to_process)
