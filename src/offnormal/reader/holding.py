"""How long a reading stands for the rows after it. Nothing is ever taken from a later sample."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, replace

import numpy as np

from offnormal.core.run import GAP, Array
from offnormal.reader.align import usual_step
from offnormal.reader.columns import EMPTY, NUMBER, Column
from offnormal.reader.tracks import Track

HABIT = 200  # a channel's first samples show how often it reports


def patience(time: Array) -> float:
    """How long after a sample the next is overdue: soon if they come on a schedule, late if only on a change."""
    if len(time) < 2:
        return np.inf
    steps = np.diff(time[:HABIT])
    short, long = np.quantile(steps, 0.1, method="lower"), np.quantile(steps, 0.9, method="nearest")
    return float(max(1.5 * long, GAP * (long - short)))


def is_slow(time: Array, period: float) -> bool:
    """Whether a column that is filled at these times skips rows by habit, as an analyser does."""
    return len(time) > 2 and usual_step(time[:HABIT]) > 1.5 * period


@dataclass(frozen=True)
class Holds:
    """`given` is the setting. `quiet` has a model's `quiet_rows` at its `period`, under the table's own names."""

    given: float | None
    quiet: Mapping[str, float]
    period: float

    def of_tag(self, track: Track) -> float:
        """For a one-column track. A label, a state or a switch stands until it changes."""
        (column,), numbers = track.columns, track.values[0][track.codes[0] == NUMBER]
        if column.role == "reading" and self.given is not None:
            return self.given
        return np.inf if np.isin(numbers, (0, 1)).all() else self._until_overdue(column, track.time)

    def of_columns(self, chunks: Iterator[Track], holed: Mapping[int, Column], period: float) -> dict[int, float]:
        """For those columns of a wide track with rows each `period` whose empty cells mean `as before`."""
        if self.given is not None:
            return dict.fromkeys(holed, self.given)
        seen = {j: np.empty(0) for j in holed}
        while any(len(time) < HABIT for time in seen.values()) and (chunk := next(chunks, None)):
            seen = {j: np.r_[time, chunk.time[chunk.codes[j] != EMPTY]][:HABIT] for j, time in seen.items()}
        return {j: self._until_overdue(holed[j], time) for j, time in seen.items() if is_slow(time, period)}

    def _until_overdue(self, column: Column, time: Array) -> float:
        """Repeats that a model never saw would look like a fault to it, so such a channel is left missing instead."""
        wait = patience(time)
        if column.name not in self.quiet:
            return wait
        usual = self.quiet[column.name] - 1
        repeats = np.diff(time[:HABIT]).clip(max=wait).mean() / self.period - 1 if len(time) > 1 else 0
        return min(wait, (1.5 + 10 * usual) * self.period) if repeats < 2 * usual else 0.0


def held(track: Track, time: Array, hold: float, slack: float = 0) -> tuple[Array, Array]:
    """A one-column track's latest value and code at each time, and an empty cell where that is older than `hold`."""
    if not len(track):
        return np.full(len(time), np.nan), np.full(len(time), EMPTY)
    latest = np.searchsorted(track.time, time + slack, "right") - 1
    fresh = (latest >= 0) & (time - track.time[latest] <= hold + slack)
    return np.where(fresh, track.values[0][latest], np.nan), np.where(fresh, track.codes[0][latest], EMPTY)


def fill(chunks: Iterable[Track], holds: dict[int, float]) -> Iterator[Track]:
    """A wide track in which the columns of `holds` keep their last reading over empty cells."""
    before: dict[int, Track] = {}
    for chunk in chunks:
        chunk = replace(chunk, values=np.array(chunk.values), codes=np.array(chunk.codes)) if holds else chunk
        for j, hold in holds.items():
            own = chunk.only(j)[chunk.codes[j] != EMPTY]
            if last := before.get(j):
                values, codes = np.c_[last.values, own.values], np.c_[last.codes, own.codes]
                own = replace(own, time=np.r_[last.time, own.time], values=values, codes=codes)
            chunk.values[j], chunk.codes[j] = held(own, chunk.time, hold)
            before[j] = own[-1:]
        yield chunk
