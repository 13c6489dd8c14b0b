"""One asset's stream of samples to verdicts and events. A file is such a stream, in large chunks."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import chain
from typing import Any, NamedTuple

import numpy as np

from offnormal.core.run import Array, Clock, Run, after_gap
from offnormal.core.verdict import Event, Notice, State, Verdicts
from offnormal.method import calculated, drift, state
from offnormal.method.detector import Detector, Memory
from offnormal.method.diagnoser import Diagnoser
from offnormal.method.events import EventLog
from offnormal.method.kernel import record_of
from offnormal.method.verdicts import conclude

NEVER = 2**40  # rows


class Stream(NamedTuple):
    """All that a monitor remembers, but for its events."""

    detector: Memory
    classifier: Any
    network: Any
    last: Array  # (1,) the time of the last row judged
    counts: Array  # (2,) the rows since the unit stood still, and the rows judged
    calculated: tuple[Memory, ...]


class Monitor:
    """Any chunking gives the same rows, and a later sample never changes an earlier row."""

    def __init__(self, diagnoser: Diagnoser, run: str = "", state: bytes | None = None) -> None:
        self.diagnoser, self.run = diagnoser, run
        self._detector, *self._calculated = _timed(diagnoser, diagnoser.schema.period)
        self._stream = _started(diagnoser)
        self._log = EventLog()
        if state is not None:
            self._restore(state)

    def advance(self, time: Array, values: Array) -> Verdicts:
        """Judge the next rows: `time` rises, `values` (rows, channels) is in the schema's order, NaN is missing."""
        model, stream = self.diagnoser, self._stream
        time, values = _plain(time), _plain(model.schema.completed(values))
        idle, started = self._idle(values)
        at = (idle == 0).nonzero()[0]
        whole = len(at) == len(time)
        if not len(at):
            return self._widened(time, idle, at, None)
        judged, values = (time, values) if whole else (time[at], values[at])
        fresh = after_gap(judged, model.schema.period, stream.last[0]) | started[at]
        read = values
        if model.schema.calculated:  # their digits would hide how the readings were rounded
            read = np.where(np.arange(values.shape[1]) < values.shape[1] - len(model.schema.calculated), values, np.nan)
        accused, attention = np.empty((0, 0), np.int8), None
        if model.network:
            accused, attention = model.network.accuse(stream.network, read, fresh)
        found = self._detector.judge(stream.detector, judged, read, fresh, accused)
        named = None
        if model.classifier:
            named = model.classifier.name(stream.classifier, self._detector, judged, read, fresh, found)
        for own, memory in zip(self._calculated, stream.calculated, strict=True):
            found = calculated.judge(model, own, memory, judged, values, fresh, found)
        columns, details = conclude(model, values, found, named)
        young = columns["state"][: max(self._detector.rules.on_delay - 1 - stream.counts[1], 0)]
        young[young == State.NORMAL] = State.WARMING_UP  # no alarm could have been raised yet
        stream.last[0], stream.counts[1] = judged[-1], stream.counts[1] + len(at)
        events = self._log.advance(self.run, model, judged, columns, details._replace(attention=attention))
        verdicts = Verdicts(time=judged, events=events, **columns, **self._slow(found.ended))
        return verdicts if whole else self._widened(time, idle, at, verdicts)

    def adopt(self, diagnoser: Diagnoser, remark: str) -> tuple[Event, ...]:
        """Go on with a model that `accept` made of this one. The open event is closed, and given."""
        events = self._log.close(
            self.run, self.diagnoser, float(self._stream.last[0]) + diagnoser.schema.period, remark
        )
        self.diagnoser = diagnoser
        self._detector, *self._calculated = _timed(diagnoser, self._detector.rules.period)
        self._stream = _started(diagnoser)._replace(last=self._stream.last, counts=self._stream.counts)
        return events

    def dump(self) -> bytes:
        """All that it remembers. A monitor made with these bytes goes on as this one would."""
        return state.dump(self.diagnoser.fingerprint, self._stream, self._log)

    def _restore(self, saved: bytes) -> None:
        self._log = state.restore(saved, self.diagnoser.fingerprint, self._stream, self.run)

    def _idle(self, values: Array) -> tuple[Array, Array]:
        """The state of each row that is not judged, and 0 for the others; and the first rows after each start."""
        model, present = self.diagnoser, ~np.isnan(values)
        few = (present & model.detector.roles.judged).sum(axis=1) < model.quorum
        idle, started = np.multiply(few, np.int8(State.NO_DATA)), np.zeros(len(values), bool)
        if model.condition and len(values):
            running, unknown = model.condition.running(values, self._stream.counts[:1])
            idle[(running <= model.condition.settle) & ~few] = State.WARMING_UP
            idle[unknown] = State.NO_DATA  # it may have stopped
            idle[running == 0], started = State.OFF, running == model.condition.settle + 1
        return idle, started

    def _slow(self, ended: Array) -> dict[str, Any]:
        """Each channel's ageing, and the notices that ended or stand."""
        slow, channels = self._stream.detector.drift, self.diagnoser.schema.channels
        standing = [
            one.drift.notices[one.drift.noticed].tolist() for one in (self._stream.detector, *self._stream.calculated)
        ]
        notices = [
            record_of(Notice, self.run, channels[int(one[drift.CHANNEL])], *one[drift.SINCE :], at >= len(ended))
            for at, one in enumerate(chain(ended.tolist(), *standing))
        ]
        return {"ageing": slow.offset / self._detector.predictor.scaling.scale, "notices": tuple(notices)}

    def _widened(self, time: Array, idle: Array, at: Array, judged: Verdicts | None) -> Verdicts:
        """The verdicts of the rows `at`, among those that were not judged."""
        rows, shape = len(time), (len(time), len(self.diagnoser.schema.channels))
        columns: dict[str, Any] = {
            "state": idle,
            "fault": np.full(rows, "", object),
            "failed": np.zeros(shape, bool),
            "repairable": np.zeros(shape, bool),
            "confidence": np.zeros(rows),
            "score": np.full(rows, np.nan),
            "expected": np.full(shape, np.nan),
            "spread": np.full(shape, np.nan, np.float32),
            "evidence": np.full(shape, np.nan, np.float32),
        }
        if judged is None:
            return Verdicts(
                time=time,
                events=self._log.standing(self.run, self.diagnoser),
                **columns,
                **self._slow(np.zeros((0, 0))),
            )
        for name, column in columns.items():
            column[at] = getattr(judged, name)
        return replace(judged, time=time, **columns)


def _started(model: Diagnoser) -> Stream:
    classifier, network = (
        model.classifier and model.classifier.start(model.detector),
        model.network and model.network.start(),
    )
    own = tuple(one.start() for one in model.calculated)
    return Stream(model.detector.start(), classifier, network, np.array([-np.inf]), np.array([NEVER, 0]), own)


def _timed(model: Diagnoser, period: float) -> list[Detector]:
    """Its detector and those of its calculated channels, for rows of this period."""
    return [one._replace(rules=one.rules._replace(period=float(period))) for one in (model.detector, *model.calculated)]


def _plain(array: Array) -> Array:
    """One type of array, so one compilation."""
    return np.require(array, float, ["C", "W"])


def on_clock(diagnoser: Diagnoser, clock: Clock, period: float) -> Diagnoser:
    """The model for rows on this clock: either the rows or its history may have no times."""
    return replace(diagnoser, schema=replace(diagnoser.schema, clock=clock, period=period))


def diagnose(diagnoser: Diagnoser, chunks: Iterable[Run]) -> Iterator[tuple[Run, Verdicts]]:
    """Each chunk with its verdicts. The chunks are in the schema's order; a new `Run.whole` starts a new monitor."""
    monitor = None
    for chunk in chunks:
        if monitor is None or monitor.run != chunk.whole:
            monitor = Monitor(on_clock(diagnoser, chunk.clock, chunk.period), chunk.whole)
        yield chunk, monitor.advance(chunk.time, chunk.values)
