"""One asset's part in a scheduled job: it goes on from the store, and each of its rows is judged once."""

import math
import sqlite3
import time
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace

import numpy as np

from offnormal import reader
from offnormal.api.streams import Judged, afresh
from offnormal.core.errors import InputError
from offnormal.core.run import GAP, Run
from offnormal.core.verdict import Event, Verdicts
from offnormal.method.diagnoser import Diagnoser
from offnormal.method.monitor import Monitor, on_clock
from offnormal.reader.rows.joining import Piece, Stream, compare, marks
from offnormal.report.tables import row_answers
from offnormal.store import model_file
from offnormal.store.accepted import AcceptedModels
from offnormal.store.asset import StoredAsset
from offnormal.store.events import EventLog
from offnormal.store.jobs import Coverage, Jobs, Start
from offnormal.store.journal import LEAD_OUT

KEPT = 2000  # rows, as the service keeps by default
AHEAD = 86_400  # seconds; more than two time zones differ by
LATE = 10**9  # the events of late rows are numbered from here, beyond those of the asset's own monitor


class Job:
    """Its changes join the store's open transaction. It is `fresh` if it had a row that no job had before."""

    def __init__(self, store: sqlite3.Connection, name: str, model: Diagnoser, first: Piece) -> None:
        self._store, self.name, self._events, self._jobs = store, name, EventLog(store), Jobs(store, name)
        if accepted := AcceptedModels(store).standing(name, model.fingerprint):  # on the live page
            model = model_file.loads(accepted["file"])
        self._model, self.fresh = on_clock(model, first.clock, first.period), False
        try:
            self._asset = StoredAsset(store, self._events, name, self._model)
        except InputError as error:
            raise InputError(f"The asset {name!r} cannot go on, since {error}. Give another --asset.") from None
        self.seen_at: float = (self._asset.saved and self._asset.saved["seen_at"]) or -math.inf  # its last new row
        if self._asset.new:
            self._asset.begin(first.clock)

    def judge(self, streams: Sequence[Stream]) -> Judged:
        """The rows that are new. If none is, those of the last job again, so that a rerun gives the same results."""
        asset, own = self._asset, self._own(streams)
        start, coverage = self._jobs.now(self._model.fingerprint, asset.time, asset.monitor.dump())
        self.fresh = _any_new(own, start, coverage)
        if self.fresh:
            since = start.time > -math.inf and reader.time_text(start.time, asset.clock)
            note = f"The asset {self.name} {f'goes on from {since}' if since else 'is new to the state folder'}."
            yield from noted(self._go_on(own, asset.monitor, start, coverage), note)
        elif (last := self._jobs.last()) and _any_new(own, *last):
            note = f"No row is new to {self.name}: these are the results of its last job again."
            yield from noted(self._go_on(own, self._monitor_at(last[0]), *last), note)
        else:
            note = f"No row is new to {self.name}: these rows are judged on their own, and its history is unchanged."
            yield from noted(afresh(self._model, own), note)
        for stream in (stream for stream in streams if stream not in own):
            note = f"{stream.first.name} has other readings than {self.name} at the same times, and is judged apart."
            for chunk, verdicts in noted(afresh(self._model, [stream]), note):
                yield replace(chunk, stream=f"{chunk.stream} (apart)") if chunk.stream == self.name else chunk, verdicts

    def _own(self, streams: Sequence[Stream]) -> list[Stream]:
        """Those that mostly agree with what is known of their times: a historian revises a reading now and then."""
        kept, own = marks(*self._asset.journal.readings(-math.inf)), list[Stream]()
        for stream in sorted(streams, key=lambda stream: stream.first.start):
            known = [one.marks for earlier in own for one in earlier.pieces if one.end >= stream.first.start]
            counts = [
                compare(old, piece.marks)
                for old in (kept, *known)
                for piece in stream.pieces
                if old.size and piece.start <= old[0, -1] and piece.end >= old[0, 0]
            ]
            if sum(differ - agree for agree, differ, _ in counts) <= GAP:
                own.append(stream)
        return own

    def _monitor_at(self, start: Start) -> Monitor:
        try:
            return Monitor(self._model, self.name, start.state)
        except InputError:  # the model has changed since
            start.events = {}
            return Monitor(self._model, self.name)

    def _go_on(self, streams: list[Stream], monitor: Monitor, start: Start, coverage: Coverage) -> Judged:
        last, carry, passed = start.time, dict(start.carry), []
        for stream in streams:
            passed += [stream] * bool(stream.first.start <= last)
            for chunk in stream.chunks(last, carry):
                _refuse_leap(chunk, last)
                verdicts = monitor.advance(chunk.time, chunk.values)
                coverage.add(chunk.time, chunk.period, last)
                last = float(chunk.time[-1])
                if self.fresh:
                    self._keep(*_lasting(chunk, verdicts))
                events = tuple(_inherited(event, start) for event in verdicts.events)
                yield replace(chunk, stream=self.name), replace(verdicts, events=events)
        for stream in passed:
            note = f"Rows of {self.name} came after later ones had been judged, and are judged on their own."
            yield from noted(self._late(_unseen(stream, coverage, last), coverage), note)
        if self.fresh:
            self._asset.snapshot()
            self._jobs.finish(start, coverage, last, carry)

    def _late(self, chunks: Iterable[Run], coverage: Coverage) -> Judged:
        """A monitor cannot go back, so these have one of their own. Their events enter the history, closed."""
        monitor, last, name, events = Monitor(self._model, self.name), -math.inf, "", dict[int, Event]()
        for chunk in chunks:
            verdicts = monitor.advance(chunk.time, chunk.values)
            coverage.add(chunk.time, chunk.period, last)
            own = {one.number: replace(one, number=LATE + one.number) for one in verdicts.events}
            last, name, events = float(chunk.time[-1]), name or f"{chunk.name} (late)", events | own
            yield replace(chunk, stream=name), replace(verdicts, events=tuple(own.values()))
        if self.fresh:
            self._events.record(
                (replace(one, cleared=one.cleared or last) for one in events.values()), self._asset.clock
            )

    def _keep(self, chunk: Run, verdicts: Verdicts) -> None:
        """Leave the asset as the service would, which may then take it over."""
        asset = self._asset
        answers = row_answers(self.name, self._model.schema, asset.clock, chunk.time, vars(verdicts))
        asset.keep(chunk.time, chunk.values, vars(verdicts), verdicts.events, answers)
        asset.tidy(KEPT)
        query = "UPDATE assets SET seen_at = ?, latest = ? WHERE name = ?"
        self._store.execute(query, (time.time(), answers[-1], self.name))
        self._store.execute("DELETE FROM feeds WHERE asset = ?", (self.name,))  # its waiting row may now be made


def noted(judged: Judged, note: str) -> Judged:
    return ((replace(chunk, notes=(*chunk.notes, note)), verdicts) for chunk, verdicts in judged)


def _lasting(chunk: Run, verdicts: Verdicts) -> tuple[Run, Verdicts]:
    """Without the rows that the store would drop at once: they are not the latest, and no event's trend shows them."""
    if verdicts.events or len(chunk) <= LEAD_OUT + KEPT:
        return chunk, verdicts
    rows = np.r_[:LEAD_OUT, -KEPT:0]
    columns = {name: one[rows] for name, one in vars(verdicts).items() if name not in ("ageing", "events", "notices")}
    return chunk[rows], replace(verdicts, **columns)


def _refuse_leap(chunk: Run, last: float) -> None:
    """One row from a wrong clock would make all later ones late. A simulation may well begin in the future."""
    previous, limit = np.r_[last, chunk.time[:-1]], time.time() + AHEAD
    if (
        leaps := (chunk.time > np.maximum(limit, previous + AHEAD)) & (-math.inf < previous) & (previous < limit)
    ).any():
        when = reader.time_text(chunk.time[leaps][0], chunk.clock)
        raise InputError(f"{chunk.name} leaps to {when}, over a day from now. Mend its times, or give --until.")


def _any_new(streams: list[Stream], start: Start, coverage: Coverage) -> bool:
    return any(
        any(stream.chunks(start.time, dict(start.carry))) or any(_unseen(stream, coverage, start.time))
        for stream in streams
    )


def _unseen(stream: Stream, coverage: Coverage, until: float) -> Iterator[Run]:
    for chunk in stream.chunks():
        if (rows := coverage.lacks(chunk.time) & (chunk.time <= until)).any():
            yield chunk[rows]


def _inherited(event: Event, start: Start) -> Event:
    """An event that an earlier model raised keeps what that one knew."""
    if (old := start.events.get(str(event.number))) is None:
        return event
    key, onset, raised = old
    return replace(event, key=int(key), raised=raised, onset=event.onset if raised == event.raised else onset)
