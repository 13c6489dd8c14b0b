"""One asset's part in a scheduled job: it goes on from its record, and each of its rows is judged once."""

import math
import sqlite3
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial

from offnormal import reader
from offnormal.asset.alarms import Alarm
from offnormal.asset.life import Asset, now_on
from offnormal.asset.ownership import Readings, own_streams
from offnormal.asset.record import MemoryRecord, Snapshot
from offnormal.asset.stored import StoredAsset
from offnormal.core.errors import InputError
from offnormal.core.run import Array, Run, spans
from offnormal.core.verdict import Verdicts
from offnormal.method.diagnoser import Diagnoser
from offnormal.reader.feed import AHEAD
from offnormal.reader.rows.joining import Piece, Stream
from offnormal.reader.rows.resample import Carry
from offnormal.store.assets import Assets
from offnormal.store.events import EventStore
from offnormal.store.jobs import Jobs, Start
from offnormal.store.stretches import within

LATE = 10**9  # the events of late rows are numbered from here, beyond those of the asset's own monitor

Judged = Iterator[tuple[Run, Verdicts]]
Lacks = Callable[[Array], Array]  # which of these earlier times are still to be judged


class Job:
    """Its changes join the store's open transaction. It is `fresh` if it had a row that no job had before."""

    def __init__(self, store: sqlite3.Connection, name: str, model: Diagnoser, first: Piece) -> None:
        self._assets, self._events, self._jobs = Assets(store), EventStore(store), Jobs(store, name)
        self.name, self.fresh = name, False
        try:
            self._asset = StoredAsset(store, self._events, name, model, first.clock, first.period, answering=False)
        except InputError as error:
            raise InputError(f"The asset {name!r} cannot go on, since {error}. Give another --asset.") from None
        if self._asset.new:
            self._asset.begin(first.clock)
        self._horizon = now_on(first.clock) + AHEAD

    def judge(self, streams: Sequence[Stream]) -> Judged:
        """The rows that are new. If none is, those of the last job again, so that a rerun gives the same results."""
        asset = self._asset
        if asset.time > self._horizon:  # they would make every real row late
            asset.withdraw(self._horizon, -math.inf)
        own, start = self._own(streams), self._start()
        self.fresh = _any_new(own, start, asset.record.lacks)
        if self.fresh:
            since = start.time > -math.inf and reader.time_text(start.time, asset.record.clock)
            note = f"The asset {self.name} {f'goes on from {since}' if since else 'is new to the state folder'}."
            yield from noted(self._go_on(own, start), note)
        elif (last := self._jobs.last()) and _any_new(own, last, partial(within, stretches=last.late)):
            note = f"No row is new to {self.name}: these are the results of its last job again."
            yield from noted(self._again(own, last), note)
        else:
            note = f"No row is new to {self.name}: these rows are judged on their own, and its history is unchanged."
            for stream in own:
                yield from noted(self._apart(stream), note)
        taken = set(own)
        for stream in (stream for stream in streams if stream not in taken):
            note = f"{stream.first.name} has other readings than {self.name} at the same times, and is judged apart."
            for chunk, verdicts in noted(self._apart(stream), note):
                yield replace(chunk, stream=f"{chunk.stream} (apart)") if chunk.stream == self.name else chunk, verdicts

    def _own(self, streams: Sequence[Stream]) -> list[Stream]:
        time, values = self._asset.record.readings(-math.inf)
        measured = len(self._asset.model.schema.measured.channels)
        return own_streams(streams, Readings(time, values[:, :measured]))

    def _start(self) -> Start:
        asset = self._asset
        events = {str(one.event.number): [one.event.id] for one in asset.alarms.open if not one.unseen}
        return Start(asset.model.fingerprint, asset.time, asset.monitor.dump(), self._jobs.carry(asset.time), events)

    def _go_on(self, streams: list[Stream], start: Start) -> Judged:
        asset, carry = self._asset, dict(start.carry)
        for chunk, verdicts in self._judge(asset, streams, carry, asset.record.lacks):
            if chunk.stream != self.name:
                start.late.append((chunk.time.item(0), chunk.time.item(-1)))
            asset.tidy()
            yield chunk, verdicts
        asset.snapshot()
        if asset.time != start.time:
            self._assets.drop_feed(self.name)  # the row for which the service waited may now be made
        self._jobs.finish(start, asset.time, carry)

    def _again(self, streams: list[Stream], start: Start) -> Judged:
        found = {int(number): self._events.fault(key) for number, (key, *_) in start.events.items()}
        alarms = [Alarm(replace(event, number=number, cleared=None)) for number, event in found.items() if event]
        asset = self._asset.apart(Snapshot(start.model, start.time, start.state), alarms)
        return self._judge(asset, streams, dict(start.carry), partial(within, stretches=start.late))

    def _judge(self, asset: Asset, streams: list[Stream], carry: Carry, lacks: Lacks) -> Judged:
        passed = []
        for stream in streams:
            if stream.first.start <= asset.time:
                passed.append(stream)
            for chunk in stream.chunks(asset.time, carry):
                self._refuse_future(chunk)
                yield from asset.advance(replace(chunk, stream=self.name))
        for stream in passed:
            note = f"Rows of {self.name} came after later ones had been judged, and are judged on their own."
            yield from noted(_late(asset, _unseen(stream, lacks, asset.time)), note)

    def _apart(self, stream: Stream) -> Judged:
        """By the asset's models, so that a row from before a service is judged as it was then."""
        first = stream.first
        lineage = self._asset.lineage.on(first.clock, first.period)
        asset = Asset(first.name, lineage, MemoryRecord(first.period))
        return (pair for chunk in stream.chunks() for pair in asset.advance(chunk))

    def _refuse_future(self, chunk: Run) -> None:
        """One row from a wrong clock would make all later ones late."""
        if (ahead := chunk.time > self._horizon).any():
            when = reader.time_text(chunk.time[ahead][0], chunk.clock)
            raise InputError(f"{chunk.name} leaps to {when}, over a day from now. Mend its times, or give --until.")


def noted(judged: Judged, note: str) -> Judged:
    return ((replace(chunk, notes=(*chunk.notes, note)), verdicts) for chunk, verdicts in judged)


def _late(asset: Asset, chunks: Iterator[Run]) -> Judged:
    name, numbers = "", dict[int, int]()
    for chunk in chunks:
        name = name or f"{chunk.name} (late)"
        for part, verdicts in asset.fill(replace(chunk, stream=name)):
            events = (replace(one, number=numbers.setdefault(one.id, LATE + len(numbers))) for one in verdicts.events)
            yield part, replace(verdicts, events=tuple(events))


def _any_new(streams: list[Stream], start: Start, lacks: Lacks) -> bool:
    return any(
        any(stream.chunks(start.time, dict(start.carry))) or any(_unseen(stream, lacks, start.time))
        for stream in streams
    )


def _unseen(stream: Stream, lacks: Lacks, until: float) -> Iterator[Run]:
    for chunk in stream.chunks():
        for first, stop in spans(lacks(chunk.time) & (chunk.time <= until)):
            yield chunk[first:stop]
