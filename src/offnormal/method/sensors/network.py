"""The sensor network's part: it reads the waveform in the latest window."""

from dataclasses import dataclass

import numpy as np
from scipy.special import softmax

from offnormal.core.run import Array
from offnormal.method.graph import Graph
from offnormal.method.sensors.records import NOISE, SPIKES

LARGEST = 100.0  # of a scaled reading


@dataclass(frozen=True)
class Network:
    """A network that gives (detect, identify, locate) for a window of scaled readings. Its answer stands for a window.

    One that reads a single channel is asked only about erratic suspects, and names their fault. One that reads the
    whole array is asked about every window, and may also blame a sensor that the other evidence lets pass.
    """

    graph: Graph
    window: int  # rows
    whole_array: bool
    kinds: tuple[int, ...]  # for each class of `identify`, its index in the sensor model's kinds, or 0
    mean: Array  # (channels,) stands in for a missing reading
    centre: Array  # (channels,) the input is (reading - centre) / scale
    scale: Array
    judged: Array  # (channels,) bool
    limit: float  # an answer counts where its probability is above this

    def start(self) -> dict[str, Array]:
        """The last readings, the rows since a gap, and each channel's standing answer."""
        return {
            "window": np.zeros((self.window - 1, len(self.scale)), np.float32),
            "rows": np.zeros(1, np.int64),
            "answer": np.zeros(len(self.scale), np.int8),
        }

    def advance(self, state: dict[str, Array], values: Array, fresh: Array, kind: Array) -> None:
        """Write the network's answers into `kind` (rows, channels)."""
        scaled = np.minimum(np.maximum((values - self.centre) / self.scale, -LARGEST), LARGEST)
        history = np.concatenate([state["window"], scaled], dtype=np.float32)
        state["window"] = history[len(values) :].copy()
        first, begun = 0, -int(state["rows"][0])  # `begun` is the first row of the window that is filling
        for gap in [*np.flatnonzero(fresh).tolist(), len(values)]:
            for last in range(begun + self.window - 1, gap, self.window):
                self._apply(state["answer"], kind[first:last])
                state["answer"] = self._ask(history[last : last + self.window].T, kind[last])
                first, begun = last, last + 1
            self._apply(state["answer"], kind[first:gap])
            if gap < len(values):
                state["answer"], first, begun = np.zeros_like(state["answer"]), gap, gap
        state["rows"][0] = len(values) - begun

    def _apply(self, answer: Array, kind: Array) -> None:
        if answer.any():
            open_to_it = (kind == SPIKES) | (kind == NOISE) | ((kind == 0) & self.whole_array)
            np.copyto(kind, answer, where=open_to_it & (answer > 0))

    def _ask(self, window: Array, kind: Array) -> Array:
        answer, complete = np.zeros(len(kind), np.int8), self.judged & ~np.isnan(window).any(axis=1)
        if self.whole_array:
            filled = np.where(np.isnan(window), ((self.mean - self.centre) / self.scale)[:, None], window)
            (channel,), (named,), (probability,) = read(self.graph, filled[None])
            answer[channel] = self.kinds[named] if probability > self.limit and complete[channel] else 0
        elif (erratic := complete & ((kind == SPIKES) | (kind == NOISE))).any():
            _, named, probability = read(self.graph, window[erratic, None])
            answer[erratic] = np.where(probability > self.limit, np.take(self.kinds, named), 0)
        return answer


def read(graph: Graph, windows: Array) -> tuple[Array, Array, Array]:
    """For each window the likeliest channel and class of a fault, and the least of the three heads' probabilities."""
    detect, identify, locate = (softmax(logits.astype(float), axis=1)[:, 1:] for logits in graph(windows)[:3])
    probability = np.min([detect[:, 0], identify.max(axis=1), locate.max(axis=1)], axis=0)
    return locate.argmax(axis=1), 1 + identify.argmax(axis=1), probability
