"""One asset's stream of samples to verdicts and events. A file is such a stream, in large chunks."""

from collections.abc import Iterable, Iterator
from dataclasses import asdict, replace
from typing import TYPE_CHECKING, Any

import numpy as np

from offnormal.core.errors import InputError
from offnormal.core.run import Array, Run, after_gap, overflowed
from offnormal.core.verdict import State, Verdicts
from offnormal.method import archive
from offnormal.method.events import EventLog, Spell
from offnormal.method.verdicts import judge, start

if TYPE_CHECKING:
    from offnormal.method.diagnoser import Diagnoser

STATE_FORMAT = 1


class Monitor:
    """Any chunking gives the same rows, and a later sample never changes an earlier row."""

    def __init__(self, diagnoser: "Diagnoser", run: str = "", state: bytes | None = None) -> None:
        self.diagnoser, self.run = diagnoser, run
        self._inputs = np.isin(diagnoser.schema.channels, diagnoser.schema.inputs)
        self._log = EventLog()
        self._states = start(diagnoser)
        self._states["stream"] = {
            "times": np.array([-np.inf, np.nan]),  # of the last row judged, and of the first row
            "waited": np.array([2**40]),  # rows since the unit last stood still
            "ageing": np.full(len(self._inputs), np.nan),
        }
        if state is not None:
            self._restore(state)

    def advance(self, time: Array, values: Array) -> Verdicts:
        """Judge the next rows: `time` rises, `values` (rows, channels) is in the schema's order, NaN is missing."""
        model, stream = self.diagnoser, self._states["stream"]
        time, values = np.array(time, float), np.array(values, float, order="C")
        if model.schema.inputs:  # never blamed, so an overflow there is only a gap
            values[overflowed(values) & self._inputs] = np.nan
        idle = self._idle(values)
        at = (idle == 0).nonzero()[0]
        if not len(at):
            return self._widened(time, idle, at, None)
        judged, times = time[at], stream["times"]
        fresh = after_gap(judged, model.schema.period, times[0])
        times[:] = judged[-1], np.fmin(times[1], judged[0])
        verdicts, details = judge(model, self._states, judged, values[at] if len(at) < len(time) else values, fresh)
        stream["ageing"] = verdicts.ageing
        np.maximum(details.onset, times[1], out=details.onset)
        if events := self._log.advance(self.run, model.schema, verdicts, details):
            verdicts = replace(verdicts, events=events)
        return verdicts if len(at) == len(time) else self._widened(time, idle, at, verdicts)

    def dump(self) -> bytes:
        """All that it remembers. A monitor made with these bytes goes on as this one would."""
        tree = {"states": self._states, "log": asdict(self._log)}
        return archive.pack({"format": STATE_FORMAT, "model": self.diagnoser.fingerprint} | tree)

    def _restore(self, state: bytes) -> None:
        try:
            tree: dict[str, Any] = archive.unpack(state)
            if ours := (tree["format"], tree["model"]) == (STATE_FORMAT, self.diagnoser.fingerprint):
                log = tree["log"]
                spells = {
                    "past": [Spell(**one) for one in log["past"]],
                    "present": log["present"] and Spell(**log["present"]),
                }
                self._states, self._log = tree["states"], EventLog(**log | spells)
        except archive.DAMAGE as error:
            raise InputError(f"The saved state of {self.run!r} is damaged.") from error
        if not ours:
            raise InputError(f"The saved state of {self.run!r} belongs to another model, or to a newer release.")

    def _idle(self, values: Array) -> Array:
        """The state of each row that is not judged, and 0 for the others."""
        condition, missing = self.diagnoser.condition, np.isnan(values)
        idle = np.multiply((missing | self._inputs).all(axis=1), np.int8(State.NO_DATA))
        if condition and len(values):
            stopped, settling = condition.apply(values, self._states["stream"]["waited"])
            idle[settling & (idle == 0)] = State.WARMING_UP
            idle[missing[:, condition.channel]] = State.NO_DATA  # it may have stopped
            idle[stopped] = State.OFF
        return idle

    def _widened(self, time: Array, idle: Array, at: Array, judged: Verdicts | None) -> Verdicts:
        """The verdicts of the rows `at`, among those that were not judged."""
        rows, shape = len(time), (len(time), len(self._inputs))
        columns = {
            "state": idle,
            "fault": np.full(rows, "", object),
            "failed": np.zeros(shape, bool),
            "confidence": np.zeros(rows),
            "score": np.full(rows, np.nan),
            "expected": np.full(shape, np.nan),
            "spread": np.full(shape, np.nan),
        }
        for name, column in columns.items() if judged else ():
            column[at] = getattr(judged, name)
        events = judged.events if judged else self._log.standing(self.run, self.diagnoser.schema)
        return Verdicts(time=time, ageing=self._states["stream"]["ageing"], events=events, **columns)


def diagnose(diagnoser: "Diagnoser", chunks: Iterable[Run]) -> Iterator[tuple[Run, Verdicts]]:
    """Each chunk with its verdicts. The chunks are in the schema's order; a new name starts a new run."""
    monitor = None
    for chunk in chunks:
        if monitor is None or monitor.run != chunk.name:
            schema = replace(diagnoser.schema, clock=chunk.clock, period=chunk.period)  # one of them may have no times
            monitor = Monitor(replace(diagnoser, schema=schema), chunk.name)
        yield chunk, monitor.advance(chunk.time, chunk.values)
