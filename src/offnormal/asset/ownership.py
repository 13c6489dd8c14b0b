"""Which of a job's files are the asset's own. Another machine's has other readings at the same times."""

from collections.abc import Sequence
from functools import lru_cache, partial
from typing import NamedTuple

import numpy as np

from offnormal.core.run import GAP, Array
from offnormal.reader.rows.joining import Piece, Stream

REVISED = 0.1  # the share of its rows that an export may revise; a historian revises only the last few
DECIMALS = range(10)  # to which an export may be rounded


class Readings(NamedTuple):
    time: Array  # (rows,), rising
    values: Array  # (rows, measured channels)


def own_streams(streams: Sequence[Stream], kept: Readings) -> list[Stream]:
    """Those that agree with the `kept` rows and with the own streams before them, but for a revision. By time."""
    readings = lru_cache(maxsize=2)(partial(_readings, channels=kept.values.shape[1]))
    own, current = list[Stream](), list[Piece]()
    for stream in sorted(streams, key=lambda stream: stream.first.start):
        current = [piece for piece in current if piece.end >= stream.first.start]
        against, revisable = 0, 0.0
        for piece in stream.pieces:
            known = [kept] if len(kept.time) and _overlaps(piece, kept.time[0], kept.time[-1]) else []
            known += [readings(other) for other in current if _overlaps(piece, other.start, other.end)]
            if known:
                old = _merged(known)
                agree, differ, rows = _compare(old, piece)
                against += differ - agree
                revisable += REVISED * min(rows, len(old.time))
        if against <= max(revisable, GAP):
            own.append(stream)
            current += stream.pieces
    return own


def _overlaps(piece: Piece, start: float, end: float) -> bool:
    return piece.start <= end and piece.end >= start


def _readings(piece: Piece, channels: int) -> Readings:
    nothing = Readings(np.empty(0), np.empty((0, channels)))
    return _merged([nothing, *(Readings(chunk.time, chunk.values[:, :channels]) for chunk in piece.chunks(None))])


def _merged(parts: list[Readings]) -> Readings:
    """Of rows with the same time, the first part's counts."""
    if len(parts) == 1:
        return parts[0]
    time, first = np.unique(np.concatenate([part.time for part in parts]), return_index=True)
    return Readings(time, np.concatenate([part.values for part in parts])[first])


def _compare(old: Readings, piece: Piece) -> tuple[int, int, int]:
    """How many of its rows agree, how many differ, and how many it has. A reading that one side lacks says nothing."""
    agree = differ = rows = 0
    for chunk in piece.chunks(None):
        places = old.time.searchsorted(chunk.time)
        shared = old.time.searchsorted(chunk.time, "right") > places
        before = old.values[places[shared]]
        now = chunk.values[shared, : before.shape[1]]
        in_both = ~np.isnan(before) & ~np.isnan(now)
        other = in_both & (before != now)
        other[other] = ~_same_but_rounded(before[other], now[other])
        differs = other.any(axis=1)
        agree += int((in_both.any(axis=1) & ~differs).sum())
        differ += int(differs.sum())
        rows += len(chunk)
    return agree, differ, rows


def _same_but_rounded(one: Array, other: Array) -> Array:
    """Where either reading is the other one, in single precision or with fewer decimals."""
    with np.errstate(over="ignore", invalid="ignore"):
        same, distance = one.astype(np.float32) == other.astype(np.float32), np.abs(one - other)
        for decimals in DECIMALS:
            is_round = (one.round(decimals) == one) | (other.round(decimals) == other)
            same |= is_round & (distance <= 0.501 * 10.0**-decimals)  # a little over half, as a tie goes either way
    return same
