"""One asset's stream of samples to verdicts and events. A file is such a stream, in large chunks."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from offnormal.core.run import GAP, Array, Clock, Run
from offnormal.core.verdict import Event, Notice, State, Verdicts
from offnormal.method import calculated, drift, state
from offnormal.method.bench import Bench
from offnormal.method.condition import admit
from offnormal.method.detector import NOBODY, Detector, Memory
from offnormal.method.diagnoser import Diagnoser
from offnormal.method.events import EventLog
from offnormal.method.kernel import record_of, spend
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


class Judged(NamedTuple):
    """Consecutive rows, and what ended in them."""

    time: Array
    columns: dict[str, Any]  # of `Verdicts`
    events: list[Event]
    notices: Array


class Monitor:
    """Any chunking gives the same rows, and a later sample never changes an earlier row."""

    def __init__(self, diagnoser: Diagnoser, run: str = "", state: bytes | None = None) -> None:
        self.diagnoser, self.run = diagnoser, run
        self._detector, *self._calculated = _timed(diagnoser, diagnoser.schema.period)
        self._stream, self._benches = _started(diagnoser), _benches(diagnoser)
        self._log = EventLog()
        if state is not None:
            self._restore(state)

    def advance(self, time: Array, values: Array) -> Verdicts:
        """Judge the next rows: `time` rises, `values` (rows, channels) is in the schema's order, NaN is missing."""
        time, columns, events, notices = self.judge(time, values)
        return Verdicts(time=time, events=(*events, *self.standing), **columns, **self._slow(notices))

    @property
    def standing(self) -> tuple[Event, ...]:
        """The open event, or none."""
        return self._log.standing(self.run, self.diagnoser)

    def judge(self, time: Array, values: Array) -> Judged:
        """As `advance`, without describing what stands after the rows."""
        time, values = _plain(time), _plain(self.diagnoser.schema.completed(values))
        spend(*values.shape)
        idle, fresh = self._admit(time, values)
        if len(time) and not np.count_nonzero(idle):
            return self._judge(time, values, fresh)
        at, whole = np.flatnonzero(idle == 0), Judged(time, _unjudged(idle, values.shape), [], np.empty((0, 0)))
        if not len(at):
            return whole
        part = self._judge(time[at], values[at], fresh[at])
        for name, column in whole.columns.items():
            column[at] = part.columns[name]
        return part._replace(time=time, columns=whole.columns)

    def _judge(self, time: Array, values: Array, fresh: Array) -> Judged:
        model, stream, (detecting, naming), read = self.diagnoser, self._stream, self._benches, values
        if model.schema.calculated:  # their digits would hide how the readings were rounded
            read = np.where(np.arange(values.shape[1]) < values.shape[1] - len(model.schema.calculated), values, np.nan)
        accused, attention = model.network.accuse(stream.network, read, fresh) if model.network else (NOBODY, None)
        found = self._detector.judge(stream.detector, time, read, fresh, accused, bench=detecting)
        named = None
        if model.classifier:
            named = model.classifier.name(stream.classifier, self._detector, time, read, fresh, found, naming)
        for own, memory in zip(self._calculated, stream.calculated, strict=True):
            found = calculated.judge(model, own, memory, time, values, fresh, found)
        columns, details = conclude(model, values, found, named, attention, detecting.call)
        if (young := self._detector.rules.on_delay - 1 - (judged := stream.counts.item(1))) > 0:
            first = columns["state"][:young]
            first[first == State.NORMAL] = State.WARMING_UP  # no alarm could have been raised yet
        stream.counts[1] = judged + len(time)
        return Judged(time, columns, self._log.advance(self.run, model, time, columns, details), found.ended)

    def adopt(self, diagnoser: Diagnoser, remark: str) -> tuple[Event, ...]:
        """Go on with a model that `accept` made of this one. The open event is closed, and given."""
        events = self._log.close(
            self.run, self.diagnoser, float(self._stream.last[0]) + diagnoser.schema.period, remark
        )
        self.diagnoser, self._benches = diagnoser, _benches(diagnoser)
        self._detector, *self._calculated = _timed(diagnoser, self._detector.rules.period)
        self._stream = _started(diagnoser)._replace(last=self._stream.last, counts=self._stream.counts)
        return events

    def dump(self) -> bytes:
        """All that it remembers. A monitor made with these bytes goes on as this one would."""
        return state.dump(self.diagnoser.fingerprint, self._stream, self._log)

    def _restore(self, saved: bytes) -> None:
        self._log = state.restore(saved, self.diagnoser.fingerprint, self._stream, self.run)

    def _admit(self, time: Array, values: Array) -> tuple[Array, Array]:
        """The state of each row that is not judged, and 0 for the others; and which of those have no past."""
        model, idle, fresh = self.diagnoser, np.zeros(len(time), np.int8), np.zeros(len(time), bool)
        if model.condition and len(time):
            running, unknown = model.condition.running(values, self._stream.counts[:1])
            idle[running <= model.condition.settle] = State.WARMING_UP
            idle[unknown] = State.NO_DATA  # it may have stopped
            idle[running == 0], fresh = State.OFF, running == model.condition.settle + 1
        gap, watched = GAP * self._detector.rules.period, model.detector.roles.judged
        self._benches[0].call(admit, watched, model.quorum, gap, self._stream.last, time, values, idle, fresh)
        return idle, fresh

    def _slow(self, ended: Array) -> dict[str, Any]:
        """Each channel's ageing, and the notices that ended or stand."""
        channels, slow, rows = self.diagnoser.schema.channels, self._stream.detector.drift, ended.tolist()
        for one in (self._stream.detector, *self._stream.calculated):
            rows += one.drift.notices[one.drift.noticed].tolist() if np.count_nonzero(one.drift.noticed) else ()
        notices = [
            record_of(Notice, self.run, channels[int(one[drift.CHANNEL])], *one[drift.SINCE :], at >= len(ended))
            for at, one in enumerate(rows)
        ]
        return {"ageing": slow.offset / self._detector.predictor.scaling.scale, "notices": tuple(notices)}


def _unjudged(state: Array, shape: tuple[int, ...]) -> dict[str, Any]:
    return {
        "state": state,
        "fault": np.full(len(state), "", object),
        "failed": np.zeros(shape, bool),
        "repairable": np.zeros(shape, bool),
        "confidence": np.zeros(len(state)),
        "score": np.full(len(state), np.nan),
        "expected": np.full(shape, np.nan),
        "spread": np.full(shape, np.nan, np.float32),
        "evidence": np.full(shape, np.nan, np.float32),
    }


def _benches(model: Diagnoser) -> tuple[Bench, Bench]:
    """The detector's and the classifier's, which hide different channels."""
    detecting = Bench(model.detector.predictor.linear)
    return detecting, Bench(model.detector.predictor.linear) if model.classifier else detecting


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
    array = np.ascontiguousarray(array, float)
    return array if array.flags.writeable else array.copy()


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
