"""Rows to events: one for each problem, however its diagnosis wavers or its alarm comes and goes."""

from collections.abc import Sequence
from dataclasses import dataclass, field, fields, replace
from itertools import pairwise
from typing import Any

import numpy as np

from offnormal.core.run import Array
from offnormal.core.verdict import SEVERITIES, STATES, Event, Evidence, State
from offnormal.method.diagnoser import Diagnoser
from offnormal.method.track.stretches import (
    MILLION,
    NEW_PROBLEM,
    SETTLED,
    Details,
    Stretch,
    first_evidence,
    grow,
    leading,
    merged,
    note_lead_up,
    rivals,
)

LINGER = 2.0  # time constants: an alarm that returns within this many normal rows is the same problem
EVIDENCE = 5  # channels
UNSURE = "The data cannot tell a failed sensor from a real change in this reading alone: check it on site."
FOLLOWED = "A further problem began while it stood, and the next event has both."


@dataclass
class EventLog:
    """The open event of one run, if any."""

    number: int = 0
    past: list[Stretch] = field(default_factory=list)  # one for each diagnosis that it has had, in order of first sight
    present: Stretch | None = None
    quiet: int = 0  # normal rows since its last alarm
    cleared: float = -1e300  # the first of them. The next event has no earlier onset
    earliest: float = -1e300  # no onset in it is earlier: what went off before that belongs to the event before
    channels: list[int] = field(default_factory=list)  # those that have alarmed in it
    grown: float = 1e300  # when the last of them did
    inherited: list[int] = field(default_factory=list)  # those among them that alarmed in the event before

    @classmethod
    def of(cls, saved: dict[str, Any]) -> "EventLog":
        """From `asdict` of one."""
        log = cls(**{one.name: saved[one.name] for one in fields(cls) if one.name in saved})
        log.past = [Stretch(**one) for one in saved["past"]]
        log.present = saved["present"] and Stretch(**saved["present"])
        return log

    def advance(self, run: str, model: Diagnoser, time: Array, rows: dict[str, Array], details: Details) -> list[Event]:
        """The events that end in these rows."""
        events: list[Event] = []
        if self.present is None and not np.count_nonzero(rows["state"]):
            note_lead_up(rows, details, slice(None))
            return events
        for start, stop in pairwise([0, *_changes(rows, details.alarms.raised), len(time)]):
            state = rows["state"].item(start)
            if state == State.NORMAL:
                note_lead_up(rows, details, slice(start, stop))
            if state == State.NORMAL and self.present is not None:
                self.cleared = self.cleared if self.quiet else float(time[start])
                self.quiet += stop - start
                if self.quiet >= LINGER * model.detector.rules.time_constant:
                    events += self.close(run, model, self.cleared)
            elif State.NORMAL < state <= State.SENSOR_FAULT:
                events += self._note_alarms(run, model, float(time[start]), rows, details, start)
                events += self._continue(run, model, float(time[start]), rows, details, slice(start, stop))
        return events

    @property
    def surely_failed(self) -> list[str]:
        """The sensors that the open event now blames beyond doubt."""
        return self.present.sensors if self.present and self.present.sensor else []

    def standing(self, run: str, model: Diagnoser) -> tuple[Event, ...]:
        """The open event, or none."""
        return (self._event(run, model, merged(self.past, self.present), None),) if self.present else ()

    def close(self, run: str, model: Diagnoser, cleared: float, remark: str = "") -> tuple[Event, ...]:
        """End the open event, if there is one, and give it."""
        events = tuple(replace(one, cleared=cleared, remark=remark or one.remark) for one in self.standing(run, model))
        self.number, self.past, self.present, self.cleared = self.number + len(events), [], None, cleared
        self.channels, self.inherited = [], []
        return events

    def _note_alarms(
        self, run: str, model: Diagnoser, now: float, rows: dict[str, Array], details: Details, row: int
    ) -> tuple[Event, ...]:
        """Note the channels in alarm. One that was calm until the event had settled begins another.

        A taught fault is known to spread, so it stays one event.
        """
        alarmed = details.alarms.raised[row] if model.detector.isolation.process else rows["failed"][row]
        if not (new := [j for j in alarmed.nonzero()[0].tolist() if j not in self.channels]):
            return ()
        onset, ended = float(details.alarms.onset[row, new].min()), tuple[Event, ...]()
        settled = onset >= self.grown + (SETTLED + model.detector.rules.time_constant) * model.schema.period
        if self.present and settled and State.PROCESS_FAULT not in (self.present.state, rows["state"][row]):
            standing = [j for j in self.channels if alarmed[j]]
            ended = self.close(run, model, self.cleared if self.quiet else now, FOLLOWED if standing else "")
            self.channels, self.inherited, self.cleared = standing, standing, onset
        self.channels, self.grown = [*self.channels, *new], now
        return ended

    def _continue(
        self, run: str, model: Diagnoser, now: float, rows: dict[str, Array], details: Details, at: slice
    ) -> list[Event]:
        """Add rows with one diagnosis. If that proves to be a problem of its own, the event before it ends."""
        sensors = [model.schema.channels[j] for j in rows["failed"][at.start].nonzero()[0].tolist()]
        diagnosis = (rows["state"].item(at.start), rows["fault"][at.start], sensors)
        if self.present is None or self.present.diagnosis != diagnosis:
            onset = np.fmin(details.onset[at.start], now)
            if details.named and diagnosis[0] == State.PROCESS_FAULT:
                onset = np.fmin(onset, details.named.onset[at.start])
            self.earliest = self.earliest if self.present else self.cleared
            onset = max(onset, self.earliest)
            self.past = merged(self.past, self.present)
            self.present = Stretch(*diagnosis, float(onset), now, evidence=first_evidence(rows, details, at.start))
        self.quiet = 0
        if at.start < (first_chance := at.start + NEW_PROBLEM - self.present.rows) < at.stop:  # to be a rival
            parts = slice(at.start, first_chance), slice(first_chance, at.stop)
            return [event for part in parts for event in self._continue(run, model, now, rows, details, part)]
        grow(self.present, model, rows, details, at)
        if not (self.past and rivals(leading(self.past), self.present)):
            return []
        ended = self._event(run, model, self.past, self.present.raised)
        if self.present.onset <= max(old.raised for old in self.past):  # that of the earlier problem
            self.present.onset = self.present.raised
        self.number, self.past, self.inherited, self.earliest = self.number + 1, [], [], self.present.onset
        return [ended]

    def _is_inherited(self, stretch: Stretch, channels: Sequence[str]) -> bool:
        """Whether it only blames sensors that the event before had. It must not outlive what this event is about."""
        return stretch.state == State.SENSOR_FAULT and set(stretch.sensors) <= {channels[j] for j in self.inherited}

    def _event(self, run: str, model: Diagnoser, stretches: list[Stretch], cleared: float | None) -> Event:
        channels = model.schema.channels
        leader = leading([one for one in stretches if not self._is_inherited(one, channels)] or stretches)
        assert leader.evidence is not None
        blame, squared, measured, expected = leader.evidence
        failed = [channels.index(name) for name in leader.sensors]
        calm = min(model.detector.rules.calm**2 * min(leader.rows, SETTLED) * MILLION, blame.max() / 4)
        strongest = sorted((-blame).argsort(kind="stable").tolist(), key=lambda j: j in self.inherited)
        chosen = [j for j in strongest if (blame[j] > calm or j in self.channels) and j not in failed][:EVIDENCE]
        remark, runner_up = leader.matched, leader.runner_up
        if leader.state == State.SENSOR_FAULT:
            chosen = sorted(failed, key=lambda j: j in self.inherited)
            remark, runner_up = ("", "") if leader.sensor else (UNSURE, "a change in the process")
        elif leader.state == State.UNKNOWN_FAULT and runner_up:
            remark = f"It resembles {runner_up}."
        elif twins := _twins(model, leader.fault):
            remark, runner_up = f"It may as well be {' or '.join(twins)}: their examples look the same.", twins[0]
        return Event(
            run=run,
            number=self.number,
            onset=min(one.onset for one in stretches if one is stretches[0] or one is leader),
            raised=stretches[0].raised,
            cleared=cleared,
            state=STATES[leader.state],
            fault=leader.fault,
            sensors=tuple(leader.sensors),
            confidence=leader.mean_confidence,
            evidence=tuple(
                Evidence(channels[j], float(measured[j]), float(expected[j]), float(squared[j] ** 0.5)) for j in chosen
            ),
            runner_up=runner_up,
            remark=remark,
            attention=tuple(leader.attention),
            contributions=() if leader.state == State.SENSOR_FAULT else _largest(channels, leader.contributions),
            severity=SEVERITIES[sum(one.urgent for one in stretches) >= model.detector.rules.on_delay],
            similar=tuple(leader.similar),
        )


def _twins(model: Diagnoser, fault: str) -> list[str]:
    """The taught faults that the model cannot tell from this one."""
    return [other for pair in model.summary.confusable if fault in pair for other in pair if other != fault]


def _largest(channels: Sequence[str], shares: list[float]) -> tuple[tuple[str, float], ...]:
    order = np.argsort(np.negative(shares), kind="stable")[:EVIDENCE]
    return tuple((channels[j], shares[j]) for j in order if shares[j] > 0)


def _changes(rows: dict[str, Array], raised: Array) -> list[int]:
    """The rows whose diagnosis, its certainty or its alarms are not those of the row before."""
    state, fault, failed = rows["state"], rows["fault"], rows["failed"]
    if len(state) == 1:
        return []
    changes, at = np.diff(state) != 0, np.flatnonzero(state[1:])
    changes[at] |= (fault[at + 1] != fault[at]) | (failed[at + 1] != failed[at]).any(axis=1)
    changes[at] |= (rows["repairable"][at + 1] != rows["repairable"][at]).any(axis=1)
    changes[at] |= (raised[at + 1] > raised[at]).any(axis=1)
    return (np.flatnonzero(changes) + 1).tolist()
