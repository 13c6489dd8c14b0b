"""Streams to verdicts, in which events and notices name a file as rows do."""

from bisect import bisect_right
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import groupby
from typing import Any, Protocol

from offnormal.core.run import Run
from offnormal.core.threads import ahead
from offnormal.core.verdict import Verdicts
from offnormal.method.diagnoser import Diagnoser
from offnormal.method.engine import diagnose
from offnormal.reader.rows.joining import Stream

Judged = Iterator[tuple[Run, Verdicts]]
Judge = Callable[[Diagnoser, Sequence[Stream]], Judged]


class Streaming(Protocol):
    """What the writing of results needs of a model."""

    @property
    def diagnoser(self) -> Diagnoser: ...

    def stream(self, data: Any, *, labelled: bool, judge: Judge = ..., **options: Any) -> Judged: ...


def afresh(model: Diagnoser, streams: Sequence[Stream]) -> Judged:
    """Each stream has a monitor of its own, which knows no past. Reading, judging and the caller run side by side."""
    return ahead(pair for stream in streams for pair in diagnose(model, ahead(stream.chunks())))


def by_file(judged: Iterable[tuple[Run, Verdicts]]) -> Judged:
    """An event names the file in which it was raised, and keeps its id. One from an earlier job names the first."""
    for _, pairs in groupby(judged, lambda pair: pair[0].whole):
        files: list[tuple[float, str]] = []
        for chunk, verdicts in pairs:
            files.append((chunk.time[0], chunk.name))
            events = tuple(replace(one, run=_file_at(one.raised, files), key=one.id) for one in verdicts.events)
            notices = tuple(replace(one, run=_file_at(one.since, files)) for one in verdicts.notices)
            yield chunk, replace(verdicts, events=events, notices=notices)


def _file_at(time: float, files: list[tuple[float, str]]) -> str:
    return files[max(bisect_right(files, time, key=lambda file: file[0]) - 1, 0)][1]
