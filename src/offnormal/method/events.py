"""Rows to events: one for each problem, however its diagnosis wavers or its alarm comes and goes."""

from dataclasses import dataclass, field, fields, replace
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from offnormal.core.run import Array
from offnormal.core.verdict import SEVERITIES, STATES, Event, Evidence, State
from offnormal.method.classify import Names
from offnormal.method.diagnoser import Diagnoser

LINGER = 2.0  # paces: an alarm that returns within this many normal rows is the same problem
SETTLED = 30  # rows after which a diagnosis stands; the first of them also give the evidence, as causes show first
NEW_PROBLEM, NEW_FAULT = 10, 60  # rows of a rival diagnosis that start a new event: of any kind; in a known fault
EVIDENCE = 5  # channels
MILLION = 10**6  # sums are kept in whole millionths, which add up the same in any chunks
UNSURE = "The data cannot tell a failed sensor from a real change in this reading alone: check it on site."


class Details(NamedTuple):
    """What events need to know of each row, beside its verdict."""

    values: Array  # (rows, channels)
    onset: Array
    unsure: Array  # bool: the process could explain it as well as a sensor
    urgent: Array  # bool
    named: Names | None
    attention: Array | None = None  # a sensor network's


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
    urgent: int = 0
    runner_up: str = ""
    similar: list[int] = field(default_factory=list)
    attention: list[float] = field(default_factory=list)
    evidence: Array | None = None  # (4, channels): blame, squared deviation, measured, expected

    @property
    def diagnosis(self) -> tuple[int, str, list[str]]:
        return self.state, self.fault, self.sensors

    @property
    def sensor(self) -> bool:
        """Whether it is surely no matter of the process."""
        return self.state == State.SENSOR_FAULT and 2 * self.unsure <= self.rows


@dataclass
class EventLog:
    """The open event of one run, if any."""

    number: int = 0
    past: list[Spell] = field(default_factory=list)  # one for each diagnosis that it has had, in order of first sight
    present: Spell | None = None
    quiet: int = 0  # normal rows since its last alarm
    cleared: float = -1e300  # the first of them

    @classmethod
    def of(cls, saved: dict[str, Any]) -> "EventLog":
        """From `asdict` of one."""
        spells: dict[str, Any] = {
            "past": [Spell(**one) for one in saved["past"]],
            "present": saved["present"] and Spell(**saved["present"]),
        }
        return cls(**{one.name: saved[one.name] for one in fields(cls)} | spells)

    def advance(self, run: str, model: Diagnoser, time: Array, rows: dict[str, Array], details: Details) -> list[Event]:
        """The events that end in these rows."""
        events: list[Event] = []
        if self.present is None and not np.count_nonzero(rows["state"]):
            return events
        for start, stop in pairwise([0, *_changes(rows), len(time)]):
            state = rows["state"].item(start)
            if state == State.NORMAL and self.present is not None:
                self.cleared = self.cleared if self.quiet else float(time[start])
                self.quiet += stop - start
                if self.quiet >= LINGER * model.detector.rules.pace:
                    events += self.close(run, model, self.cleared)
            elif State.NORMAL < state <= State.SENSOR_FAULT:
                sensors = [model.schema.channels[j] for j in rows["failed"][start].nonzero()[0].tolist()]
                if self.present is None or self.present.diagnosis != (state, rows["fault"][start], sensors):
                    onset = float(np.fmin(details.onset[start], time[start]))
                    onset = onset if self.present else max(onset, self.cleared)  # not that of an earlier problem
                    spell = Spell(state, rows["fault"][start], sensors, onset, float(time[start]))
                    self.past, self.present = _merged(self.past, self.present), spell
                self.quiet = 0
                _grow(self.present, model, rows, details, start, stop)
                if self.past and _rivals(_leader(self.past), self.present):
                    events.append(_event(run, self.number, model, self.past, self.present.raised))
                    if self.present.onset <= max(old.raised for old in self.past):  # that of the earlier problem
                        self.present.onset = self.present.raised
                    self.number, self.past = self.number + 1, []
        return events

    def standing(self, run: str, model: Diagnoser) -> tuple[Event, ...]:
        """The open event, or none."""
        return (_event(run, self.number, model, _merged(self.past, self.present), None),) if self.present else ()

    def close(self, run: str, model: Diagnoser, cleared: float, remark: str = "") -> tuple[Event, ...]:
        """End the open event, if there is one, and give it."""
        events = tuple(replace(one, cleared=cleared, remark=remark or one.remark) for one in self.standing(run, model))
        self.number, self.past, self.present, self.cleared = self.number + len(events), [], None, cleared
        return events


def _changes(rows: dict[str, Array]) -> list[int]:
    """The rows whose diagnosis is not that of the row before."""
    state, fault, failed = rows["state"], rows["fault"], rows["failed"]
    if len(state) == 1:
        return []
    changes, at = np.diff(state) != 0, np.flatnonzero(state[1:])
    changes[at] |= (fault[at + 1] != fault[at]) | (failed[at + 1] != failed[at]).any(axis=1)
    return (np.flatnonzero(changes) + 1).tolist()


def _grow(spell: Spell, model: Diagnoser, rows: dict[str, Array], details: Details, start: int, stop: int) -> None:
    if (first := slice(start, min(stop, start + SETTLED - spell.rows))).stop > start:
        values, expected = details.values[first], rows["expected"][first]
        squared = np.fmin(np.fmax(np.abs(values - expected) / rows["spread"][first], 0), 1e6) ** 2  # 0 for NaN
        if spell.evidence is None:
            spell.evidence = np.stack([0 * squared[0], 0 * squared[0], values[0], expected[0]])
        worst = squared.argmax(axis=0), np.arange(values.shape[1])
        farther = squared[worst] > spell.evidence[1]
        spell.evidence[1:, farther] = squared[worst][farther], values[worst][farther], expected[worst][farther]
        spell.evidence[0] += np.rint(np.fmin(rows["evidence"][first].astype(float), 1e3) ** 2 * MILLION).sum(axis=0)
        last = first.stop - 1
        if named := details.named:
            other = named.second[last] if spell.state == State.PROCESS_FAULT else named.best[last]
            spell.runner_up = model.classes[other - 1] if other else ""
            spell.attention = [] if named.attention is None else named.attention[last].round(4).tolist()
            spell.similar = named.similar(last, spell.state, spell.fault)
        if details.attention is not None and spell.state == State.SENSOR_FAULT:
            spell.attention = details.attention[last].astype(float).round(4).tolist()
    spell.rows += stop - start
    spell.confidence += sum([round(one * MILLION) for one in rows["confidence"][start:stop].tolist()])
    spell.unsure += details.unsure[start:stop].tobytes().count(1)
    spell.urgent += details.urgent[start:stop].tobytes().count(1)


def _merged(past: list[Spell], spell: Spell | None) -> list[Spell]:
    """`past` with `spell` added to the record of its diagnosis. Neither is changed."""
    if spell is None:
        return past
    for place, old in enumerate(past):
        if old.diagnosis == spell.diagnosis:
            sums = {
                name: getattr(old, name) + getattr(spell, name) for name in ("rows", "confidence", "unsure", "urgent")
            }
            fuller = old if min(old.rows, SETTLED) >= min(spell.rows, SETTLED) else spell
            both = replace(fuller, **sums, onset=old.onset, raised=old.raised)
            return [*past[:place], both, *past[place + 1 :]]
    return [*past, spell]


def _leader(spells: list[Spell]) -> Spell:
    """The diagnosis with the most rows. But a name that has settled stands when the fault outgrows its examples, and
    a sensor in doubt gives way when the process follows it."""

    def rank(spell: Spell) -> tuple[bool, bool, int]:
        settled = spell.rows >= NEW_PROBLEM and (spell.sensor or spell.state != State.SENSOR_FAULT)
        return spell.state == State.PROCESS_FAULT and spell.rows >= NEW_FAULT, settled, spell.rows

    return max(spells, key=rank)


def _rivals(standing: Spell, spell: Spell) -> bool:
    """Whether `spell` is a problem of its own."""
    if standing.rows < SETTLED:
        return False
    other_sensors = spell.sensor and not set(spell.sensors) <= set(standing.sensors)
    if standing.state == spell.state == State.PROCESS_FAULT:
        return spell.rows >= NEW_FAULT and (
            standing.fault != spell.fault or not set(spell.sensors) <= set(standing.sensors)
        )
    return spell.rows >= NEW_PROBLEM and (other_sensors or (standing.sensor and spell.state != State.SENSOR_FAULT))


def _event(run: str, number: int, model: Diagnoser, spells: list[Spell], cleared: float | None) -> Event:
    leader, channels = _leader(spells), model.schema.channels
    assert leader.evidence is not None
    blame, squared, measured, expected = leader.evidence
    failed = [channels.index(name) for name in leader.sensors]
    calm = min(model.detector.rules.calm**2 * min(leader.rows, SETTLED) * MILLION, blame.max() / 4)  # no evidence
    drivers = [j for j in (-blame).argsort(kind="stable")[:EVIDENCE].tolist() if blame[j] > calm and j not in failed]
    chosen = failed if leader.state == State.SENSOR_FAULT else drivers
    remark, runner_up = "", leader.runner_up
    if leader.state == State.SENSOR_FAULT:
        remark, runner_up = ("", "") if leader.sensor else (UNSURE, "a change in the process")
    elif leader.state == State.UNKNOWN_FAULT and runner_up:
        remark = f"It resembles {runner_up}."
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
            Evidence(channels[j], float(measured[j]), float(expected[j]), float(squared[j] ** 0.5)) for j in chosen
        ),
        runner_up=runner_up,
        remark=remark,
        attention=tuple(leader.attention),
        severity=SEVERITIES[sum(spell.urgent for spell in spells) >= model.detector.rules.on_delay],
        similar=tuple(leader.similar),
    )
