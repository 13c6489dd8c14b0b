"""A buffer may come tag by tag. A row is judged only once, so its first tags wait here for the others."""

import math
from collections.abc import Sequence
from heapq import heappop, heappush
from itertools import count

import numpy as np

from offnormal.core.run import Array
from offnormal.reader import Sample

MOST = 200_000  # samples that wait, of some 400 bytes each


class Backlog:
    """Samples that fill a gap, until every channel has reached their time."""

    def __init__(self, channels: int, period: float) -> None:
        self._period, self._reached = period, np.full(channels, -math.inf)
        self._arrival = count()
        self.waiting: list[tuple[float, int, Sample]] = []  # a heap, by time and arrival

    def add(self, samples: Sequence[Sample], awaited: Array) -> list[Sample]:
        """Gives those that need wait no longer, oldest first. `awaited` marks the channels that the source sends."""
        began = not self.waiting
        if began:
            self._reached[:] = -math.inf
        for sample in samples:
            self._reached[sample.channels] = np.maximum(self._reached[sample.channels], sample.time)
            heappush(self.waiting, (sample.time, next(self._arrival), sample))
        reached = self._reached[awaited]
        # What waits is in memory only. So samples that bring most channels, and can be judged, are stored at once.
        if (began and 2 * np.isfinite(reached).sum() > len(reached)) or len(self.waiting) > MOST:
            return self.release()
        return self.release(reached.min(initial=math.inf) + self._period / 2)

    def release(self, until: float = math.inf) -> list[Sample]:
        ready = []
        while self.waiting and self.waiting[0][0] <= until:
            ready.append(heappop(self.waiting)[-1])
        return ready
