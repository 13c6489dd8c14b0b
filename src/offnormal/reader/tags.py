"""Tags that each have their own times, to rows."""

from collections.abc import Iterator, Sequence

import numpy as np

from offnormal.core.errors import InputError
from offnormal.core.run import Array
from offnormal.reader import limits
from offnormal.reader.align import chunk_rows, middle_step, usual_step
from offnormal.reader.columns import EMPTY, Column
from offnormal.reader.holding import HABIT, Holds, held, is_slow, patience
from offnormal.reader.tracks import Track


class Tags:
    """One run's one-column tracks. If they share their times, those are the rows; otherwise rows lie on a grid."""

    def __init__(self, tracks: list[Track], place: str) -> None:
        self.tracks, self.place = [_without_filler(track) for track in tracks], place
        sensors = [track for track in self.tracks if track.columns[0].role == "reading"] or self.tracks
        times = np.concatenate([track.time for track in sensors])
        times.sort()  # in place, as there may be tens of millions
        self.time, stride = times[np.r_[True, times[1:] > times[:-1]]], len(times) // 10**6 + 1
        self.shared = len(self.time) <= 1.02 * max(map(len, sensors))
        own = [self.time] if self.shared else [track.time for track in sensors]
        steps = np.concatenate([time[1::stride] - time[:-1:stride] for time in own])
        self.period = self.finest = middle_step(steps)
        if not self.shared and len(steps):
            sizes, counts = np.unique(steps.round(6), return_counts=True)
            exact = counts.max() >= len(steps) / 4 and sizes[counts.argmax()]
            self.period = float(exact or f"{self.period:.2g}")
            self.finest = float(np.quantile(steps, 0.1))

    def rows(self, period: float, columns: Sequence[Column], holds: Holds) -> Iterator[Track]:
        time = self.time if self.shared else self._grid(period, len(columns))
        self._check(len(time), len(columns))
        tracks = {track.columns[0]: (track, holds.of_tag(track)) for track in self.tracks}
        slack = 0 if self.shared else min(period * 1e-4, 1e-6)
        least = 0 if self.shared else period - 2 * slack  # a sample always reaches the next row
        for at in range(0, len(time), step := chunk_rows(len(columns))):
            now = time[at : at + step]
            values = np.full((len(columns), len(now)), np.nan)
            codes = np.full(values.shape, EMPTY, np.uint8)
            for j, column in enumerate(columns):
                if column in tracks:
                    values[j], codes[j] = held(tracks[column][0], now, max(tracks[column][1], least), slack)
            yield Track(self.tracks[0].run, tuple(columns), now, values, codes)

    def _grid(self, period: float, width: int) -> Array:
        """A row each period from each sample until the next is overdue, so that a gap costs nothing."""
        origin = _origin(self.time[: 3 * HABIT], period)
        # Only the last sample before each row counts, and they are found a million at a time.
        parts = ((part - origin) / period for part in np.array_split(self.time, len(self.time) // 10**6 + 1))
        slots = np.concatenate([part[np.diff(np.ceil(part - 1e-4), append=np.inf) > 0] for part in parts])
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


def _origin(time: Array, period: float) -> float:
    """A time on the grid. It keeps a phase that most samples share, or else one that their jitter does not cross."""
    phases = (time % period / period).round(4) % 1
    _, firsts, counts = np.unique(phases, return_index=True, return_counts=True)
    if counts.max() >= 0.8 * len(time):
        return float(time[firsts[counts.argmax()]])
    lines = np.arange(10)[:, None] / 10
    crossing = np.minimum(((lines - phases) % 1 < 0.05).mean(axis=1), ((phases - lines - 1e-5) % 1 < 0.05).mean(axis=1))
    return float((time[0] // period + lines[np.argmax(crossing < 0.01), 0]) * period)


def _without_filler(track: Track) -> Track:
    """A slow tag that was exported with an empty cell at every other time."""
    filled = track.codes[0] != EMPTY
    if filled.all() or track.columns[0].role != "reading":
        return track
    return track[filled] if is_slow(track.time[filled], usual_step(track.time)) else track
