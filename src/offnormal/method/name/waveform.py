"""A sensor network, such as MAM-Net, which reads the whole array's waveforms and may accuse one sensor."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from offnormal.core.run import Array
from offnormal.method.graph import Graph
from offnormal.method.parts import part


class Window(NamedTuple):
    rows: Array  # (window, channels) the one that is filling
    filled: Array  # (1,)
    answer: Array  # (channels,) to the last whole one
    attention: Array  # over that one's parts, where the network has any and accused a sensor


@part("sensor network")
@dataclass(frozen=True)
class SensorNetwork:
    """It gives logits (detect, identify, locate) for a window. Its answer stands until the next window is whole."""

    graph: Graph
    window: int  # rows
    kinds: tuple[int, ...]  # for each class of `identify`, its index in `failures.KINDS`
    mean: Array  # (channels,) stands in for a missing reading
    scale: Array  # the graph takes readings over this
    limit: float  # an answer counts where its probability is above this
    largest: float = 100.0  # of a scaled reading

    def start(self) -> Window:
        return Window(np.zeros((self.window, len(self.mean))), np.zeros(1, np.int64), *map(np.zeros_like, self._sample))

    @cached_property
    def _sample(self) -> tuple[Array, Array]:
        """An answer, for its sizes."""
        return self._ask(np.zeros((self.window, len(self.mean))))

    def accuse(self, state: Window, values: Array, fresh: Array) -> tuple[Array, Array]:
        """(rows, channels) the kind of failure that it sees, or 0; and each row's attention."""
        attention = np.zeros((len(values), len(state.attention)), np.float32)
        kinds, start, gaps = np.zeros(values.shape, np.int8), 0, np.append(np.flatnonzero(fresh), len(values))
        while start < len(values):
            if fresh[start]:
                state.filled[0], state.answer[:], state.attention[:] = 0, 0, 0
            filled = int(state.filled[0])
            stop = min(start + self.window - filled, int(gaps[np.searchsorted(gaps, start, "right")]))
            state.rows[filled : filled + stop - start], kinds[start:stop] = values[start:stop], state.answer
            attention[start:stop] = state.attention
            state.filled[0] = (filled + stop - start) % self.window
            if not state.filled[0]:
                state.answer[:], state.attention[:] = self._ask(state.rows)
                kinds[stop - 1], attention[stop - 1] = state.answer, state.attention
            start = stop
        return kinds, attention

    def _ask(self, rows: Array) -> tuple[Array, Array]:
        scaled = np.clip(np.where(np.isnan(rows), self.mean, rows) / self.scale, -self.largest, self.largest)
        outputs = [one[0] for one in self.graph(scaled.T[None])]
        odds = [np.exp(logits - logits.max()) for logits in outputs[:3]]
        detect, identify, locate = (one[1:] / one.sum() for one in odds)
        answer, channel = np.zeros(len(self.mean), np.int8), locate.argmax()
        if min(detect[0], identify.max(), locate.max()) > self.limit and not np.isnan(rows[:, channel]).any():
            answer[channel] = self.kinds[1 + identify.argmax()]
        return answer, outputs[3] * answer.any() if outputs[3:] else np.zeros(0)
