"""Samples at different rates to rows, from the past alone."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace

import numpy as np

from offnormal.core.errors import InputError
from offnormal.core.run import GAP, Array, Run
from offnormal.ingest import limits
from offnormal.ingest.columns import EMPTY, NUMBER, Column
from offnormal.ingest.tracks import Track

SAME = 4 / 3  # two periods within this ratio count as one
HABIT = 200  # a channel's first samples show how often it reports


def usual_step(time: Array) -> float:
    """The sampling period of these times, or NaN where there is only one."""
    steps = np.abs(np.diff(time))
    return _usual(steps[steps > 0])


def _usual(steps: Array) -> float:
    if not len(steps):
        return np.nan
    middle = float(np.partition(steps, (len(steps) - 1) // 2)[(len(steps) - 1) // 2])
    return float(f"{middle:.9g}") if middle < 1e-4 else round(middle, 6)


def commonest(periods: Iterable[tuple[float, int]]) -> float:
    """The median of periods, each with its number of rows."""
    known = np.array(sorted(pair for pair in periods if pair[0] > 0)).reshape(-1, 2)
    return float(known[np.searchsorted(known[:, 1].cumsum(), known[:, 1].sum() / 2), 0]) if len(known) else np.nan


def patience(time: Array) -> float:
    """How long after a sample the next is overdue: soon if they come on a schedule, late if only on a change."""
    if len(time) < 2:
        return np.inf
    steps = np.diff(time[:HABIT])
    short, long = np.quantile(steps, 0.1, method="lower"), np.quantile(steps, 0.9, method="nearest")
    return float(max(1.5 * long, GAP * (long - short)))


def _is_slow(time: Array, period: float) -> bool:
    """Whether a column that is filled at these times skips rows by habit, as an analyser does."""
    return len(time) > 2 and usual_step(time[:HABIT]) > 1.5 * period


def hold_for(track: Track, given: float | None) -> float:
    """How long a one-column track's sample stands. A label, a state or a switch stands until it changes."""
    (column,), (values,) = track.columns, track.values
    if column.role != "reading" or (given is None and np.isin(values[track.codes[0] == NUMBER], (0, 1)).all()):
        return np.inf
    return patience(track.time) if given is None else given


def held(track: Track, time: Array, hold: float, slack: float) -> tuple[Array, Array]:
    """A one-column track's latest value and code at each time, and an empty cell where that is older than `hold`."""
    if not len(track):
        return np.full(len(time), np.nan), np.full(len(time), EMPTY)
    latest = np.searchsorted(track.time, time + slack, "right") - 1
    fresh = (latest >= 0) & (time - track.time[latest] <= hold + slack)
    return np.where(fresh, track.values[0][latest], np.nan), np.where(fresh, track.codes[0][latest], EMPTY)


def slow_columns(chunks: Iterator[Track], holed: list[int], period: float) -> dict[int, float]:
    """Those of a wide track's columns whose empty cells mean `as before`, each with the time for which that holds."""
    seen = {j: np.empty(0) for j in holed}
    while any(len(time) < HABIT for time in seen.values()) and (chunk := next(chunks, None)):
        seen = {j: np.r_[time, chunk.time[chunk.codes[j] != EMPTY]][:HABIT] for j, time in seen.items()}
    return {j: patience(time) for j, time in seen.items() if _is_slow(time, period)}


def fill_slow(chunks: Iterable[Track], holds: dict[int, float]) -> Iterator[Track]:
    """A wide track in which the columns of `holds` keep their last reading over empty cells."""
    before: dict[int, Track] = {}
    for chunk in chunks:
        chunk = replace(chunk, values=np.array(chunk.values), codes=np.array(chunk.codes)) if holds else chunk
        for j, hold in holds.items():
            own = chunk.only(j)[chunk.codes[j] != EMPTY]
            if last := before.get(j):
                values, codes = np.c_[last.values, own.values], np.c_[last.codes, own.codes]
                own = replace(own, time=np.r_[last.time, own.time], values=values, codes=codes)
            chunk.values[j], chunk.codes[j] = held(own, chunk.time, hold, 0)
            before[j] = own[-1:]
        yield chunk


class Tags:
    """One run's one-column tracks. If they share their times, those are the rows; otherwise rows lie on a grid."""

    def __init__(self, tracks: list[Track], place: str) -> None:
        self.tracks, self.place = [_without_filler(track) for track in tracks], place
        sensors = [track for track in self.tracks if track.columns[0].role == "reading"] or self.tracks
        self.time = np.unique(np.concatenate([track.time for track in sensors]))
        self.shared = len(self.time) <= 1.02 * max(map(len, sensors))
        steps = np.diff(self.time) if self.shared else np.concatenate([np.diff(track.time) for track in sensors])
        self.period = self.finest = _usual(steps)
        if not self.shared and len(steps):
            sizes, counts = np.unique(steps.round(6), return_counts=True)
            exact = counts.max() >= len(steps) / 4 and sizes[counts.argmax()]
            self.period = float(exact or f"{self.period:.2g}")
            self.finest = float(np.quantile(steps, 0.1))

    def rows(self, period: float, columns: Sequence[Column], hold: float | None) -> Iterator[Track]:
        time = self.time if self.shared else self._grid(period, len(columns))
        self._check(len(time), len(columns))
        tracks = {track.columns[0]: (track, hold_for(track, hold)) for track in self.tracks}
        least, slack = (0, 0) if self.shared else (period * (hold is None), min(period * 1e-4, 1e-6))
        for at in range(0, len(time), step := chunk_rows(len(columns))):
            now = time[at : at + step]
            values, codes = (
                np.full((len(columns), len(now)), np.nan),
                np.full((len(columns), len(now)), EMPTY, np.uint8),
            )
            for j, column in enumerate(columns):
                if column in tracks:
                    values[j], codes[j] = held(tracks[column][0], now, max(tracks[column][1], least), slack)
            yield Track(self.tracks[0].run, tuple(columns), now, values, codes)

    def _grid(self, period: float, width: int) -> Array:
        """A row each period from each sample until the next is overdue, so that a gap costs nothing."""
        phases = (self.time[: 5 * HABIT] % period / period).round(4) % 1
        _, firsts, counts = np.unique(phases, return_index=True, return_counts=True)
        common = counts.max() >= 0.8 * len(phases)  # the grid keeps a phase that most samples share
        origin = self.time[firsts[counts.argmax()]] if common else self.time[0] // period * period
        slots = (self.time - origin) / period
        first = np.ceil(slots - 1e-4)
        last = np.maximum(first, np.floor(slots + min(patience(self.time) / period, 1e12)))
        following = np.r_[first[1:], max(np.floor(slots[-1] + 1e-4), first[0]) + 1]
        sizes = np.maximum(np.minimum(last + 1, following) - first, 0)
        self._check(sizes.sum(), width)
        sizes = sizes.astype(int)
        grid = origin + period * (np.repeat(first - sizes.cumsum() + sizes, sizes) + np.arange(sizes.sum()))
        return np.unique(grid.round(6) if period > 1e-4 else grid)

    def _check(self, rows: float, width: int) -> None:
        if rows * max(width, 5) > limits.GRID:
            raise InputError(
                f"{self.place} aligns to {rows:,.0f} rows of {width:,} channels, and the limit is {limits.GRID:,} "
                "cells. Choose fewer with channels under [read], or split the file."
            )


def _without_filler(track: Track) -> Track:
    """A slow tag that was exported with an empty cell at every other time."""
    filled = track.codes[0] != EMPTY
    slow = (
        not filled.all() and track.columns[0].role == "reading" and _is_slow(track.time[filled], usual_step(track.time))
    )
    return track[filled] if slow else track


def chunk_rows(width: int) -> int:
    return max(limits.BLOCK // 8 // max(width, 8), 1)


def thinned(chunks: Iterable[Run], period: float) -> Iterator[Run]:
    """Runs at `period`. Of faster rows, the one nearest to each period stays, counted from the run's first."""
    name, origin, last = None, 0.0, -1.0
    for chunk in chunks:
        if chunk.period * SAME <= period and len(chunk):
            if chunk.name != name:
                name, origin, last = chunk.name, chunk.time[0], -1.0
            slots = (chunk.time - origin + chunk.period / 2) // period
            chunk, last = chunk[np.diff(slots, prepend=last) > 0], slots[-1]
        yield replace(chunk, period=period)
