"""Rows to events: one for each problem, however its diagnosis wavers or its alarm comes and goes."""

from dataclasses import dataclass, field, replace
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from offnormal.core.run import Array, Schema
from offnormal.core.verdict import STATES, Event, Evidence, State, Verdicts

LINGER = 20  # an alarm that returns within this many normal rows is the same problem
SETTLED = 30  # rows after which a diagnosis stands; the first of them also give the evidence, as causes show first
NEW_PROBLEM, NEW_FAULT = 10, 60  # rows of a rival diagnosis that start a new event: of any kind; in a known fault
EVIDENCE = 5  # channels
TWINS = 5.0  # standard deviations moved that count as one apart from the others
MILLION = 10**6  # sums are kept in whole millionths, which add up the same in any chunks


class Details(NamedTuple):
    """What events need to know of each row, beside its verdict."""

    values: Array  # (rows, channels)
    moved: Array  # (rows, channels) healthy standard deviations from where it stood while the score was calm
    apart: Array  # (rows, channels) and from what the other channels call for
    onset: Array
    runner_up: Array  # str objects
    unsure: Array  # bool: the process could explain it as well as a sensor
    attention: Array  # (rows, parts of the window)


@dataclass
class Spell:
    """Rows with one diagnosis."""

    state: int
    fault: str
    sensors: list[str]
    onset: float
    raised: float
    rows: int = 0
    confidence: int = 0
    unsure: int = 0
    runner_up: str = ""
    attention: list[float] = field(default_factory=list)
    evidence: Array | None = None  # (4, channels): blame, squared deviation, measured, expected

    @property
    def diagnosis(self) -> tuple[int, str, list[str]]:
        return self.state, self.fault, self.sensors


@dataclass
class EventLog:
    """The open event of one run, if any."""

    number: int = 0
    past: list[Spell] = field(default_factory=list)  # one for each diagnosis that it has had, in order of first sight
    present: Spell | None = None
    quiet: int = 0  # normal rows since its last alarm
    cleared: float = 0.0  # the first of them

    def advance(self, run: str, schema: Schema, rows: Verdicts, details: Details) -> tuple[Event, ...]:
        """Every event that is open in these rows, as it stands after them."""
        if self.present is None and not rows.state.any():
            return ()
        events = []
        for start, stop in pairwise([0, *_changes(rows), len(rows.time)]):
            state = int(rows.state[start])
            if state == State.NORMAL and self.present is not None:
                self.cleared = self.cleared if self.quiet else float(rows.time[start])
                self.quiet += stop - start
                if self.quiet >= LINGER:
                    events.append(_event(run, self.number, schema, _merged(self.past, self.present), self.cleared))
                    self.number, self.past, self.present = self.number + 1, [], None
            elif State.NORMAL < state <= State.SENSOR_FAULT:
                sensors = [schema.channels[j] for j in rows.failed[start].nonzero()[0]]
                spell = Spell(state, rows.fault[start], sensors, float(details.onset[start]), float(rows.time[start]))
                if self.present is None or self.present.diagnosis != spell.diagnosis:
                    self.past, self.present = _merged(self.past, self.present), spell
                self.quiet = 0
                _grow(self.present, rows, details, start, stop)
                if self.past and _rivals(_leader(self.past), self.present):
                    events.append(_event(run, self.number, schema, self.past, self.present.raised))
                    if self.present.onset <= max(old.raised for old in self.past):  # that of the earlier problem
                        self.present.onset = self.present.raised
                    self.number, self.past = self.number + 1, []
        return (*events, *self.standing(run, schema))

    def standing(self, run: str, schema: Schema) -> tuple[Event, ...]:
        """The open event, or none."""
        return (_event(run, self.number, schema, _merged(self.past, self.present), None),) if self.present else ()


def _changes(rows: Verdicts) -> list[int]:
    """The rows whose diagnosis is not that of the row before."""
    if len(rows.time) == 1:
        return []
    changes = (np.diff(rows.state) != 0) | (rows.fault[1:] != rows.fault[:-1])
    return (np.flatnonzero(changes | (rows.failed[1:] != rows.failed[:-1]).any(axis=1)) + 1).tolist()


def _grow(spell: Spell, rows: Verdicts, details: Details, start: int, stop: int) -> None:
    for t in range(start, min(stop, start + SETTLED - spell.rows)):
        deviation = np.fmax(np.abs(details.values[t] - rows.expected[t]) / rows.spread[t], 0).clip(max=1e6)  # 0 for NaN
        # A neighbour that has not moved is not the cause, and twins that move far together are, though they agree.
        moved = np.abs(details.moved[t])
        blame = moved * np.maximum(np.abs(details.apart[t]), moved / TWINS)
        if spell.evidence is None:
            spell.evidence = np.stack([0 * blame, 0 * blame, details.values[t], rows.expected[t]])
        worst = deviation**2 > spell.evidence[1]
        spell.evidence[0] += blame
        spell.evidence[1:, worst] = deviation[worst] ** 2, details.values[t, worst], rows.expected[t, worst]
        spell.runner_up, spell.attention = details.runner_up[t], details.attention[t].round(4).tolist()
    spell.rows += stop - start
    spell.confidence += int(np.rint(rows.confidence[start:stop] * MILLION).sum())
    spell.unsure += int(np.count_nonzero(details.unsure[start:stop]))


def _merged(past: list[Spell], spell: Spell | None) -> list[Spell]:
    """`past` with `spell` added to the record of its diagnosis. Neither is changed."""
    if spell is None:
        return past
    for place, old in enumerate(past):
        if old.diagnosis == spell.diagnosis:
            sums = {name: getattr(old, name) + getattr(spell, name) for name in ("rows", "confidence", "unsure")}
            fuller = old if min(old.rows, SETTLED) >= min(spell.rows, SETTLED) else spell
            both = replace(fuller, **sums, onset=old.onset, raised=old.raised)
            return [*past[:place], both, *past[place + 1 :]]
    return [*past, spell]


def _leader(spells: list[Spell]) -> Spell:
    """The diagnosis with the most rows. A known fault that has settled keeps its name when it outgrows its examples."""
    return max(spells, key=lambda spell: (spell.state == State.PROCESS_FAULT and spell.rows >= NEW_FAULT, spell.rows))


def _rivals(standing: Spell, spell: Spell) -> bool:
    """Whether `spell` is a problem of its own."""
    if standing.rows < SETTLED:
        return False
    other_sensors = not set(spell.sensors) <= set(standing.sensors)
    if standing.state == spell.state == State.PROCESS_FAULT:
        return spell.rows >= NEW_FAULT and (standing.fault != spell.fault or other_sensors)
    other_kind = (standing.state == State.SENSOR_FAULT) != (spell.state == State.SENSOR_FAULT)
    return spell.rows >= NEW_PROBLEM and (other_kind or other_sensors)


def _event(run: str, number: int, schema: Schema, spells: list[Spell], cleared: float | None) -> Event:
    leader = _leader(spells)
    assert leader.evidence is not None
    blame, squared, measured, expected = leader.evidence
    failed = [schema.channels.index(name) for name in leader.sensors]
    drivers = [j for j in (-blame).argsort(kind="stable")[:EVIDENCE].tolist() if blame[j] > 0 and j not in failed]
    chosen = failed if leader.state == State.SENSOR_FAULT else drivers
    remark = ""
    if 2 * leader.unsure > leader.rows:
        remark = "The data cannot tell a failed sensor from a real change in this reading alone: check it on site."
    return Event(
        run=run,
        number=number,
        onset=min(spell.onset for spell in spells if spell is spells[0] or spell is leader),
        raised=spells[0].raised,
        cleared=cleared,
        state=STATES[leader.state],
        fault=leader.fault,
        sensors=tuple(leader.sensors),
        confidence=round(leader.confidence / leader.rows / MILLION, 3),
        evidence=tuple(
            Evidence(schema.channels[j], float(measured[j]), float(expected[j]), float(squared[j] ** 0.5))
            for j in chosen
        ),
        runner_up=leader.runner_up,
        remark=remark,
        attention=tuple(leader.attention),
    )
