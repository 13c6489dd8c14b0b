"""Runs to streams: dated files that follow each other are one, and rows that two of them share are given once."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from difflib import SequenceMatcher
from functools import cached_property
from itertools import groupby, takewhile
from operator import attrgetter

import numpy as np

from offnormal.core.run import GAP, Array, Clock, Run
from offnormal.reader.rows.neighbours import Neighbours
from offnormal.reader.rows.resample import Carry

LONGEST_PAUSE = 4 * 86_400.0  # seconds between two files of a stream: a long weekend


@dataclass(eq=False)
class Piece:
    """A run that can be read again and again."""

    name: str
    device: str  # what its table's run column says
    clock: Clock
    period: float
    span: tuple[float, float] | None  # None where only its rows can tell
    chunks: Callable[[Carry | None], Iterator[Run]]
    queried: bool = False  # it comes from a database

    @cached_property
    def marks(self) -> Array:
        return np.concatenate([np.empty((3, 0)), *(marks(one.time, one.values) for one in self.chunks(None))], axis=1)

    @cached_property
    def start(self) -> float:
        return self.span[0] if self.span else self.marks[0].min(initial=math.inf)

    @cached_property
    def end(self) -> float:
        return self.span[1] if self.span else self.marks[0].max(initial=-math.inf)


def marks(time: Array, values: Array) -> Array:
    """(3, rows): each row's time, a checksum of which readings it has, and one of those readings."""
    weights = np.random.default_rng(0).integers(2**63, size=values.shape[1], dtype=np.uint64) | np.uint64(1)
    with np.errstate(over="ignore"):
        bits = (np.nan_to_num(values).astype(np.float32) + np.float32(0)).view(np.uint32)
    return np.stack([time, *((one @ weights) >> np.uint64(11) for one in (np.isnan(values), bits))])


def compare(old: Array, new: Array) -> tuple[int, int, int]:
    """Of the `marks` in `new` that lie within `old`: how many agree, how many differ, and how many it lacks."""
    if not old.size:
        return 0, 0, 0
    new = new[:, np.searchsorted(new[0], old[0, 0]) : np.searchsorted(new[0], old[0, -1], "right")]
    same = old[:, np.searchsorted(old[0], new[0])] == new
    alike = same[0] & same[1]  # a reading that only one of them has is no disagreement
    return int((alike & same[2]).sum()), int((alike & ~same[2]).sum()), int((~same[0]).sum())


class Stream:
    """The pieces of one asset, in order of time."""

    def __init__(self, first: Piece) -> None:
        self.pieces, self.repeats = [first], list[Piece]()  # each of the pieces ends later than the one before

    @property
    def first(self) -> Piece:
        return self.pieces[0]

    def chunks(self, after: float = -math.inf, carry: Carry | None = None) -> Iterator[Run]:
        """Its rows after a time, each under its own file's name. `carry` takes the resampler from file to file."""
        carry = {} if carry is None else carry
        name, notes = "", tuple(f"{one.name} only repeats the rows of another file." for one in self.repeats)
        for piece in self.pieces:
            if after > -math.inf and piece.end <= after:
                continue
            for chunk in piece.chunks(carry):
                if len(chunk := chunk[int(np.searchsorted(chunk.time, after, "right")) :]):
                    name, after = name or chunk.name, chunk.time[-1]
                    yield replace(chunk, stream=name, notes=chunk.notes + notes)

    def admits(self, piece: Piece) -> bool:
        """Whether a piece that starts no earlier than any of its own goes on from them."""
        first, end = self.first, self.pieces[-1].end
        if (piece.device, bool(piece.clock.zone)) != (first.device, bool(first.clock.zone)):
            return False
        if piece.start >= end and piece.end > end:  # exports often share their boundary
            longer = max(end - first.start, piece.end - piece.start)
            return piece.start - end <= max(GAP * piece.period, min(longer, LONGEST_PAUSE))
        shared = takewhile(lambda one: one.end >= piece.start, reversed(self.pieces))
        counts = [compare(one.marks, piece.marks) for one in shared]
        return any(agree for agree, _, _ in counts) and not any(differ or lacks for _, differ, lacks in counts)

    def add(self, piece: Piece) -> None:
        (self.pieces if piece.end > self.pieces[-1].end else self.repeats).append(piece)


def join(pieces: Sequence[Piece]) -> list[Stream]:
    """Streams, in the order in which their first pieces were given. Without dates, each piece is one."""
    found = Neighbours[Stream]()
    dated = [piece for piece in pieces if piece.clock.kind == "dated" and len(pieces) > 1 and piece.start <= piece.end]
    for _, together in groupby(sorted(dated, key=lambda piece: (piece.start, -piece.end)), attrgetter("start")):
        # Where several assets' files lie side by side, each goes on from the file whose name is most like its own.
        for piece in sorted(together, key=lambda piece: -max(_likenesses(piece, found).values(), default=0)):
            likenesses = _likenesses(piece, found)
            best = [stream for stream, likeness in likenesses.items() if likeness == max(likenesses.values())]
            if len(best) == 1:
                (stream := best[0]).add(piece)
            else:
                stream = Stream(piece)
            found.put(stream, stream.pieces[-1].name, stream.pieces[-1].end)
    places = {piece: place for place, piece in enumerate(pieces)}
    streams = [*found.items, *map(Stream, places.keys() - set(dated))]
    return sorted(streams, key=lambda stream: places[stream.first])


def _likenesses(piece: Piece, streams: Neighbours[Stream]) -> dict[Stream, float]:
    """For each stream that admits a piece, how like the name of its last file is to that of the piece."""
    return {
        stream: SequenceMatcher(None, piece.name, stream.pieces[-1].name).ratio()
        for stream in streams.near(piece.name, piece.start)
        if stream.admits(piece)
    }
