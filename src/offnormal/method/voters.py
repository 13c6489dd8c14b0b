"""Classifiers that give each row a vote for each class: extra trees by default, or a network."""

from dataclasses import dataclass

import numpy as np

from offnormal.core.run import Array
from offnormal.method.baseline import Residuals
from offnormal.method.graph import Graph
from offnormal.method.kernel import kernel
from offnormal.method.linear import smooth

SPANS = (3.0, 12.0)  # rows of memory in the trees' features
SIGNALS = 4  # a channel
BATCH = 256  # rows at a time


def signals(residuals: Residuals, shown: Array) -> Array:
    """Readings, level residuals, their size and the jitter, compressed: (rows, SIGNALS * channels).

    `shown` is 0 for readings that tell when a row was recorded rather than what is wrong: inputs and wanderers.
    """
    return _signals(residuals.filled, residuals.level, residuals.jitter, shown)


def features(rows: Array, fresh: Array, memory: Array) -> Array:
    """What the trees see: the signals' means over each of SPANS."""
    return np.concatenate([smooth(rows, fresh, memory[i], span) for i, span in enumerate(SPANS)], axis=1)


@dataclass(frozen=True)
class Forest:
    """Decision trees in flat arrays. A split's children stand next to it and at `right`; a leaf has `feature` -1."""

    roots: Array
    feature: Array
    threshold: Array
    right: Array  # for a leaf, its class
    classes: int

    def start(self, count: int) -> dict[str, Array]:
        """An asset's state before its first row."""
        return {"features": np.zeros((len(SPANS), SIGNALS * count))}

    def vote(self, state: dict[str, Array], rows: Array, fresh: Array) -> tuple[Array, Array]:
        """Each row's votes, which sum to 1, and no attention."""
        return self.tally(features(rows, fresh, state["features"])), np.empty((len(rows), 0))

    def tally(self, seen: Array) -> Array:
        """The share of trees for each class."""
        return _tally(self.roots, self.feature, self.threshold, self.right, self.classes, seen)


@dataclass(frozen=True)
class Network:
    """A network over a causal window of the readings and the level residuals."""

    graph: Graph
    window: int

    def start(self, count: int) -> dict[str, Array]:
        """An asset's state before its first row."""
        return {"window": np.zeros((self.window - 1, 2 * count), np.float32)}

    def vote(self, state: dict[str, Array], rows: Array, fresh: Array) -> tuple[Array, Array]:
        """Each row's class probabilities, and the network's attention over its window where it has any."""
        rows, ends = padded(rows, fresh, state["window"])
        state["window"] = rows[len(rows) - self.window + 1 :].copy()
        back = np.arange(1 - self.window, 1)
        batches = [
            self.graph(rows[ends[at : at + BATCH, None] + back].transpose(0, 2, 1)) for at in range(0, len(ends), BATCH)
        ]
        logits, *attention = (np.concatenate(part).astype(np.float64) for part in zip(*batches, strict=True))
        odds = np.exp(logits - logits.max(axis=1, keepdims=True))
        return odds / odds.sum(axis=1, keepdims=True), attention[0] if attention else np.empty((len(ends), 0))


def padded(rows: Array, fresh: Array, before: Array) -> tuple[Array, Array]:
    """A network's signals after those `before`, each fresh row repeated to fill its window; and where each row is."""
    repeats = np.where(fresh, len(before) + 1, 1)
    stacked = np.concatenate([before, np.repeat(rows[:, : before.shape[1]], repeats, axis=0)])
    return stacked, len(before) + np.cumsum(repeats) - 1


@kernel
def _signals(filled: Array, level: Array, jitter: Array, shown: Array) -> Array:
    count = filled.shape[1]
    out = np.empty((len(filled), SIGNALS * count), np.float32)
    for t in range(len(filled)):
        for j in range(count):
            size = np.log(np.float32(1 + abs(level[t, j]) / 2))
            out[t, j] = shown[j] * np.copysign(np.log(np.float32(1 + abs(filled[t, j]) / 2)), filled[t, j])
            out[t, count + j] = np.copysign(size, level[t, j])
            out[t, 2 * count + j] = size - 0.3 if level[t, j] else 0.0  # 0.3 is the mean size of normal noise
            out[t, 3 * count + j] = np.log(np.float32(1 + jitter[t, j] / 3))
    return out


@kernel
def _tally(roots: Array, feature: Array, threshold: Array, right: Array, classes: int, seen: Array) -> Array:
    votes = np.zeros((len(seen), classes))
    for start in range(0, len(seen), BATCH):  # one tree for many rows: it stays in the cache, and they take like paths
        for root in roots:
            for t in range(start, min(start + BATCH, len(seen))):
                node = root
                while feature[node] >= 0:
                    node = node + 1 if seen[t, feature[node]] <= threshold[node] else right[node]
                votes[t, right[node]] += 1
    return votes / len(roots)
