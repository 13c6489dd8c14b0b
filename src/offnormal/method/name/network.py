"""A process network, such as DMCA-BiGRUN, which votes on a window of the readings and their residuals."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from offnormal.core.run import Array
from offnormal.method.graph import Graph
from offnormal.method.parts import part

BATCH = 256  # windows at a time


class Recent(NamedTuple):
    rows: Array  # (window - 1, inputs)


@part("process network")
@dataclass(frozen=True)
class NetworkVoter:
    """It takes the first `inputs` signals."""

    graph: Graph
    window: int
    inputs: int

    def start(self) -> Recent:
        return Recent(np.zeros((self.window - 1, self.inputs), np.float32))

    def vote(self, state: Recent, signals: Array, means: Array, fresh: Array) -> tuple[Array, Array | None]:
        """Each row's class probabilities, and the network's attention where it has any.

        That is a record for each row, of its shares on the parts of the `window` and on the `inputs`. A graph from
        before 0.3.0 gives none on the inputs.
        """
        rows, ends = padded(signals, fresh, state.rows)
        state.rows[:] = rows[len(rows) - self.window + 1 :]
        back = np.arange(1 - self.window, 1)
        batches = [
            self.graph(rows[ends[at : at + BATCH, None] + back].transpose(0, 2, 1)) for at in range(0, len(ends), BATCH)
        ]
        logits, *shares = (np.concatenate(part).astype(np.float64) for part in zip(*batches, strict=True))
        odds = np.exp(logits - logits.max(axis=1, keepdims=True))
        return odds / odds.sum(axis=1, keepdims=True), _attention(*shares) if shares else None


def _attention(window: Array, inputs: Array | None = None) -> Array:
    inputs = window[:, :0] if inputs is None else inputs
    records = np.empty(len(window), [("window", float, window.shape[1:]), ("inputs", float, inputs.shape[1:])])
    records["window"], records["inputs"] = window, inputs
    return records


def padded(signals: Array, fresh: Array, before: Array) -> tuple[Array, Array]:
    """The signals after those `before`, each fresh row repeated to fill its window; and where each row is."""
    repeats = np.where(fresh, len(before) + 1, 1)
    stacked = np.concatenate([before, np.repeat(signals[:, : before.shape[1]], repeats, axis=0)])
    return stacked, len(before) + np.cumsum(repeats) - 1
