"""Tracks in the file's order to runs in time order: newest first, restarts, the autumn hour and repeated times."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import pairwise
from tempfile import TemporaryFile

import numpy as np

from offnormal.core.errors import InputError
from offnormal.core.run import Array
from offnormal.reader import limits
from offnormal.reader.align import usual_step
from offnormal.reader.columns import EMPTY, Column
from offnormal.reader.stamps import DAY
from offnormal.reader.tracks import Splitter, Track
from offnormal.reader.zones import repeating_zone, to_utc

Key = tuple[str, tuple[Column, ...]]


def arrange(
    pieces: Iterable[Track], sizes: Counter[Key], splitter: Splitter
) -> tuple[dict[str, list[Track]], str | None]:
    """Each run's tracks with strictly rising times, and the zone if local times were turned into UTC."""
    table, clock, timer = splitter.table, splitter.clock, splitter.timers[0]
    tracks, zone = _joined(pieces, sizes), None
    of_day = timer is not None and timer.form == "elapsed"
    if sum((np.sign(_steps(track.time, of_day))).sum() for track in tracks) < 0:
        tracks = [track[::-1] for track in tracks]
    if of_day:
        tracks = [replace(track, time=_past_midnight(track.time)) for track in tracks]
    if clock.kind == "numeric" and len(tracks) == 1 and len(trials := list(_trials(tracks[0]))) > 1:
        table.note("The time starts again, so each pass is a run.")
        tracks = trials
    if clock.kind == "dated" and clock.zone is None:
        guesses = (repeating_zone(one.time, usual_step(one.time)) for one in tracks if (np.diff(one.time) <= 0).any())
        if zone := splitter.settings.timezone or next(filter(None, guesses), None):
            tracks = [replace(track, time=to_utc(track.time, zone)) for track in tracks]
        if zone and not splitter.settings.timezone:
            table.note(f"An hour repeats as summer time ends, so the zone was taken to be {zone} (setting: timezone).")
    runs = defaultdict(list)
    for track in tracks:
        runs[track.run].append(_rising(track, splitter))
    return runs, zone


def _blank(like: Track, time: Array) -> Track:
    """Room for a track. A large one lies in a scratch file, which goes when the track does."""
    shape = (len(like.columns), len(time))
    if shape[0] * shape[1] <= limits.KEPT:
        return replace(like, time=time, values=np.empty(shape), codes=np.empty(shape, np.uint8))
    with TemporaryFile() as values, TemporaryFile() as codes:
        mapped = np.memmap(values, float, "w+", shape=shape), np.memmap(codes, np.uint8, "w+", shape=shape)
    return Track(like.run, like.columns, time, *mapped)


def _joined(pieces: Iterable[Track], sizes: Counter[Key]) -> list[Track]:
    tracks: dict[Key, Track] = {}
    filled: Counter[Key] = Counter()
    for piece in pieces:
        key = (piece.run, piece.columns)
        if len(piece) == sizes[key]:
            tracks[key] = piece
        elif piece := piece[: sizes[key] - filled[key]]:  # a logger may have added rows since they were counted
            track = tracks[key] = tracks.get(key) or _blank(piece, np.empty(sizes[key]))
            rows = slice(filled[key], filled[key] + len(piece))
            track.time[rows], track.values[:, rows], track.codes[:, rows] = piece.time, piece.values, piece.codes
        filled[key] += len(piece)
    return list(tracks.values())


def _steps(time: Array, of_day: bool) -> Array:
    return (np.diff(time) + DAY / 2) % DAY - DAY / 2 if of_day else np.diff(time)


def _past_midnight(time: Array) -> Array:
    return time + DAY * np.cumsum(np.diff(time, prepend=time[0]) < -DAY / 2)


def _trials(track: Track) -> Iterator[Track]:
    """Elapsed time that goes back to its start begins another run."""
    back = 1 + np.flatnonzero(np.diff(track.time) < 0)
    cuts = [0, *back[track.time[back] <= track.time[0] + usual_step(track.time)], len(track)]
    if len(back) == len(cuts) - 2 and np.diff(cuts).min() > 4:
        for number, (start, stop) in enumerate(pairwise(cuts), 1):
            yield replace(track[start:stop], run=str(number))


def _rising(track: Track, splitter: Splitter) -> Track:
    """Sorted, with one sample at each time: in each column, the last that is not empty."""
    if (np.diff(track.time) > 0).all():
        return track
    order = np.argsort(track.time, kind="stable")
    last = np.flatnonzero(np.diff(track.time[order], append=np.inf) > 0)
    if len(last) < len(track):
        if track.columns[0].role == "reading":
            count = f" ({len(track):,} rows made {len(last):,})" * (splitter.layout.kind == "wide")
            splitter.table.note(f"Where a time repeats, the last value counts{count}.")
        if len(last) < 0.7 * len(track) and splitter.layout.kind == "wide" and splitter.settings.run_column is None:
            _refuse_mixed_runs(track, len(last), splitter.table.place)
    first, merged = np.r_[0, last[:-1] + 1], _blank(track, track.time[order[last]])
    for j, codes in enumerate(track.codes):
        filled = np.maximum.accumulate(np.where(codes[order] != EMPTY, np.arange(len(order)), 0))[last]
        picked = order[np.maximum(filled, first)]
        merged.values[j], merged.codes[j] = track.values[j][picked], codes[picked]
    return merged


def _refuse_mixed_runs(track: Track, times: int, place: str) -> None:
    """Many times repeat. That is harmless unless a column shows the rows to come from different things."""
    for column, values, codes in zip(track.columns, track.values, track.codes, strict=True):
        names = np.where(codes == 0, values, 1e9 + codes)
        few = len(np.unique(names)) <= 2 * len(track) / times and (codes != EMPTY).all()
        if few and len(np.unique(track.time + 1j * names)) > max(0.95 * len(track), 1.3 * times):
            raise InputError(
                f"{place} has several rows for each time, which {column.name!r} tells apart. Under [read], set "
                f'run_column = "{column.name}" if it names assets or trials, tag_column if it names sensors, '
                'or run_column = "" to keep the last row of each time.'
            )
