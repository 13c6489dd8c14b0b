"""The one rule that turns late, repeated, partial and fast samples into rows."""

from typing import NamedTuple

import numpy as np

from offnormal.core.run import GAP, Array
from offnormal.reader import SAME

STEADY = 10  # like steps that show a source's rate; one that reports only changes keeps none


class Holds(NamedTuple):
    """For each channel, how long a reading stands, and whether it goes into one row only."""

    time: Array
    once: Array


class Rate:
    """Notices a source that is steadily slower than the model: a healthy plant moves too far between its samples."""

    def __init__(self) -> None:
        self.newest, self.step, self._alike = -np.inf, np.inf, 0

    def too_slow(self, time: Array, period: float) -> bool:
        """Take the times of samples, refused ones too, so that a source that speeds up is let in again."""
        for now in time[time > self.newest].tolist():
            step = now - self.newest
            self._alike = self._alike + 1 if 0.9 * self.step < step < 1.1 * self.step else 1
            self.newest, self.step = now, step
        return self._alike >= STEADY and self.step > SAME * period


class Pace:
    """Each channel keeps its newest reading, and a sample that is due makes a row of them."""

    def __init__(self, channels: int, state: bytes | None = None) -> None:
        self.due = -np.inf  # when a fast source's next row is
        self.step = np.inf  # the source's recent mean step
        self.values = np.full(channels, np.nan)
        self.times = np.full(channels, -np.inf)
        if state:
            numbers = np.frombuffer(state, "<f8").copy()
            (self.due, self.step), (self.values, self.times) = numbers[:2].tolist(), numbers[2:].reshape(2, channels)

    def dump(self) -> bytes:
        """Little-endian float64: `due`, `step`, the readings, then their times."""
        return np.concatenate([[self.due, self.step], self.values, self.times]).astype("<f8").tobytes()

    @property
    def newest(self) -> float:
        return float(self.times.max())

    def rows(self, time: Array, values: Array, sent: Array, period: float, hold: Holds) -> tuple[Array, Array]:
        """Take samples in rising time, and give the times and values of the rows that they make."""
        made, rows, newest = [], [], self.newest
        for now, readings, present in zip(time.tolist(), values, sent, strict=True):
            newer = present & (self.times < now)
            self.values[newer], self.times[newer] = readings[newer], now
            if now > newest and self.is_due(now, now - newest, period):
                made.append(now)
                rows.append(np.where(now - self.times <= hold.time, self.values, np.nan))
                self.values[hold.once] = np.nan
            newest = max(newest, now)
        return np.array(made), np.array(rows).reshape(len(made), len(self.values))

    def is_due(self, now: float, step: float, period: float) -> bool:
        """As in a file: every sample is a row unless the source is clearly faster than the model."""
        if step <= GAP * period:
            self.step = step if self.step == np.inf else 0.9 * self.step + 0.1 * step
        if self.step * SAME > period:
            self.due = now + period
            return True
        overdue = now + self.step / 2 - self.due  # of its samples, the one nearest to each period makes the row
        if overdue >= 0:
            self.due += (overdue // period + 1) * period
        return overdue >= 0
