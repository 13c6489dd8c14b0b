"""A sensor network, such as MAM-Net, which reads the whole array's waveforms and may accuse one sensor."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from offnormal.core.run import Array
from offnormal.method.graph import Graph


class Window(NamedTuple):
    rows: Array  # (window, channels) the one that is filling
    filled: Array  # (1,)
    answer: Array  # (channels,) to the last whole one


@dataclass(frozen=True)
class SensorNetwork:
    """It gives logits (detect, identify, locate) for a window. Its answer stands until the next window is whole."""

    graph: Graph
    window: int  # rows
    kinds: tuple[int, ...]  # for each class of `identify`, its index in `failure.KINDS`
    mean: Array  # (channels,) stands in for a missing reading
    scale: Array  # the graph takes readings over this
    limit: float  # an answer counts where its probability is above this
    largest: float = 100.0  # of a scaled reading

    def start(self) -> Window:
        count = len(self.mean)
        return Window(np.zeros((self.window, count)), np.zeros(1, np.int64), np.zeros(count, np.int8))

    def accuse(self, state: Window, values: Array, fresh: Array) -> Array:
        """(rows, channels) the kind of failure that it sees, or 0."""
        kinds, start, gaps = np.zeros(values.shape, np.int8), 0, np.append(np.flatnonzero(fresh), len(values))
        while start < len(values):
            if fresh[start]:
                state.filled[0], state.answer[:] = 0, 0
            filled = int(state.filled[0])
            stop = min(start + self.window - filled, int(gaps[np.searchsorted(gaps, start, "right")]))
            state.rows[filled : filled + stop - start], kinds[start:stop] = values[start:stop], state.answer
            state.filled[0] = (filled + stop - start) % self.window
            if not state.filled[0]:
                kinds[stop - 1] = state.answer[:] = self._ask(state.rows)
            start = stop
        return kinds

    def _ask(self, rows: Array) -> Array:
        scaled = np.clip(np.where(np.isnan(rows), self.mean, rows) / self.scale, -self.largest, self.largest)
        odds = [np.exp(logits[0] - logits.max()) for logits in self.graph(scaled.T[None])[:3]]
        detect, identify, locate = (one[1:] / one.sum() for one in odds)
        answer, channel = np.zeros(len(self.mean), np.int8), locate.argmax()
        if min(detect[0], identify.max(), locate.max()) > self.limit and not np.isnan(rows[:, channel]).any():
            answer[channel] = self.kinds[1 + identify.argmax()]
        return answer
