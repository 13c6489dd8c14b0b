"""One asset's stream of samples to verdicts and events. A file is such a stream, in large chunks."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from offnormal.core.run import GAP, Array, Clock, Run
from offnormal.core.verdict import Event, Notice, State, Verdicts
from offnormal.method.assess import assess, with_ageing
from offnormal.method.condition.running import admit
from offnormal.method.detector import Findings
from offnormal.method.diagnoser import Diagnoser
from offnormal.method.state import EngineMemory, dump, restore
from offnormal.method.track.events import EventLog
from offnormal.method.track.stretches import Details
from offnormal.method.verdicts import Kinds, conclude, signed, unjudged


class Judgement(NamedTuple):
    """Consecutive rows, and what ended in them."""

    time: Array
    columns: dict[str, Any]  # of `Verdicts`
    events: list[Event]
    notices: list[Notice]


class Engine:
    """Any chunking gives the same rows, and a later sample never changes an earlier row."""

    def __init__(self, diagnoser: Diagnoser, run: str = "", state: bytes | None = None) -> None:
        self.diagnoser, self.run = diagnoser, run
        self._memory, self._log = EngineMemory.blank(diagnoser), EventLog()
        if state is not None:
            self._memory, self._log = restore(state, diagnoser, run)

    def advance(self, time: Array, values: Array) -> Verdicts:
        """Judge the next rows: `time` rises, `values` (rows, channels) is in the schema's order, NaN is missing."""
        time, columns, events, ended = self.judge(time, values)
        model = self.diagnoser
        notices = (*ended, *self.notices)
        ageing = self._memory.notices.drifts["offset"] / model.detector.plant.condition.scaling.scale
        return Verdicts(time=time, events=(*events, *self.standing), notices=notices, ageing=ageing, **columns)

    @property
    def standing(self) -> tuple[Event, ...]:
        """The open event, or none."""
        return self._log.standing(self.run, self.diagnoser)

    @property
    def notices(self) -> list[Notice]:
        """Those that stand."""
        model, memory = self.diagnoser, self._memory
        notices = model.notices.standing(memory.notices, self.run, model.schema.channels, self._log.surely_failed)
        if model.responses:
            notices += model.responses.notices(memory.responses.trends, self.run, model.schema, stand=True)
        return notices

    def judge(self, time: Array, values: Array) -> Judgement:
        """As `advance`, without describing what stands after the rows."""
        time, values = _plain(time), _plain(self.diagnoser.schema.completed(values))
        idle, missed = self._admit(time, values)
        if len(time) and not np.count_nonzero(idle):
            return self._judge(time, values, missed)
        at, whole = np.flatnonzero(idle == 0), Judgement(time, unjudged(idle, values.shape), [], [])
        if not len(at):
            return whole
        part = self._judge(time[at], values[at], missed[at])
        for name, column in whole.columns.items():
            column[at] = part.columns[name]
        return part._replace(time=time, columns=whole.columns)

    def adopt(self, diagnoser: Diagnoser, remark: str) -> tuple[Event, ...]:
        """Go on with a model that `accept` made of this one. The open event is closed, and given."""
        old, next_row = self._memory, float(self._memory.last[0]) + diagnoser.schema.period
        events = self._log.close(self.run, self.diagnoser, next_row, remark)
        self.diagnoser = on_clock(diagnoser, self.diagnoser.schema.clock, self.diagnoser.schema.period)
        self._memory = EngineMemory.blank(diagnoser)._replace(last=old.last, running=old.running, judged=old.judged)
        return events

    def dump(self) -> bytes:
        """All that it remembers. An engine made with these bytes goes on as this one would."""
        return dump(self.diagnoser, self._memory, self._log)

    def _admit(self, time: Array, values: Array) -> tuple[Array, Array]:
        """The state of each row that is not judged, and 0 for the others; and the rows missed before each of those.

        That number is infinite before the first row, and after a stop.
        """
        model, idle, started = self.diagnoser, np.zeros(len(time), np.int8), None
        if model.condition and len(time):
            running, unknown = model.condition.running(values, self._memory.running)
            idle[running <= model.condition.settle] = State.WARMING_UP
            idle[unknown] = State.NO_DATA  # it may have stopped
            idle[running == 0], started = State.OFF, running == model.condition.settle + 1
        watched = model.detector.isolation.judged
        missed = admit(watched, model.quorum, model.schema.period, self._memory.last, time, values, idle)
        return idle, missed if started is None else np.where(started, np.inf, missed)

    def _judge(self, time: Array, values: Array, missed: Array) -> Judgement:
        """Rows that are all to be judged, through every stage."""
        model, memory, fresh, blocks = self.diagnoser, self._memory, missed >= GAP, []
        accused = attention = None
        if model.network:
            accused, attention = model.network.accuse(memory.network, values, fresh)
        for rows, found in model.detector.blocks(memory.detector, time, values, fresh, missed, accused):
            network = None if accused is None or attention is None else (accused[rows], attention[rows])
            blocks.append(self._name_and_track(time[rows], values[rows], fresh[rows], missed[rows], found, network))
        if len(blocks) == 1:
            return blocks[0]
        return Judgement(
            time,
            {name: np.concatenate([block.columns[name] for block in blocks]) for name in blocks[0].columns},
            [event for block in blocks for event in block.events],
            [notice for block in blocks for notice in block.notices],
        )

    def _name_and_track(
        self,
        time: Array,
        values: Array,
        fresh: Array,
        missed: Array,
        found: Findings,
        network: tuple[Array, Array] | None,
    ) -> Judgement:
        """The stages after the detector. `network` is what a sensor network accused, and its attention."""
        model, memory, plant = self.diagnoser, self._memory, self.diagnoser.detector.plant
        accused, attention = network or (None, None)
        named = matches = None
        assessed, isolated = assess(model.detector, found), found.isolated
        records, ageing = model.notices.step(
            memory.notices, time, found.signals, assessed.expected, isolated.upset, found.alarms.raised
        )
        ended = model.notices.ended(records, self.run, model.schema.channels)
        if model.responses:
            trends = model.responses.step(memory.responses, time, found)
            ended += model.responses.notices(trends, self.run, model.schema, stand=False)
        if model.watch == "sensors" and np.count_nonzero(isolated.failed):
            assessed = with_ageing(assessed, isolated.failed, ageing, plant.condition.scaling.scale)
        kinds = Kinds(*model.failures.name(memory.failures, plant, found))
        if accused is not None:  # the chance is that of the trees' kind, so it does not hold for another
            kind = np.where((accused > 0) & isolated.failed, accused, kinds.kind)
            kinds = Kinds(kind, np.where(kind == kinds.kind, kinds.confidence, np.nan))
        if model.classifier:
            named = model.classifier.name(memory.classifier, plant, time, values, fresh, missed, isolated, kinds.kind)
        columns = conclude(found, assessed, kinds, named, model.classes)
        if model.signatures:
            matches = model.signatures.match(memory.signatures, found, columns["state"])
            columns |= signed(columns, matches, model.signatures.names)
        columns["outside"] = model.experience.outside(values) if model.experience else np.zeros(values.shape, bool)

        if (young := model.detector.rules.on_delay - 1 - memory.judged.item()) > 0:
            first = columns["state"][:young]
            first[first == State.NORMAL] = State.WARMING_UP  # no alarm could have been raised yet
        memory.judged[0] += len(time)
        seen = (values, assessed.blame, found.alarms, assessed.onset, assessed.urgent)
        details = Details(*seen, named, attention, matches, memory.lead_up)
        return Judgement(time, columns, self._log.advance(self.run, model, time, columns, details), ended)


def _plain(array: Array) -> Array:
    """One type of array, so one compilation."""
    array = np.ascontiguousarray(array, float)
    return array if array.flags.writeable else array.copy()


def on_clock(diagnoser: Diagnoser, clock: Clock, period: float) -> Diagnoser:
    """The model for rows on this clock: either the rows or its history may have no times."""
    return replace(diagnoser, schema=replace(diagnoser.schema, clock=clock, period=float(period)))


def diagnose(diagnoser: Diagnoser, chunks: Iterable[Run]) -> Iterator[tuple[Run, Verdicts]]:
    """Each chunk with its verdicts. The chunks are in the schema's order; a new `Run.whole` starts a new engine."""
    monitor = None
    for chunk in chunks:
        if monitor is None or monitor.run != chunk.whole:
            monitor = Engine(on_clock(diagnoser, chunk.clock, chunk.period), chunk.whole)
        yield chunk, monitor.advance(chunk.time, chunk.values)
