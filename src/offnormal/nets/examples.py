"""Labelled windows, and the batches that are gathered from them."""

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from offnormal.core.run import Array

MOST_HEALTHY = 2048  # windows that stand for health; more would only cost memory


@dataclass(frozen=True)
class Examples:
    """Windows that are ready cut, or rows and the places where windows end, which takes `length` times less memory."""

    values: Array  # (windows, channels, time), or (rows, channels) with `ends`
    targets: Array  # int (windows,), or (windows, outputs) for a network with several outputs
    ends: Array | None = None  # (windows,) the newest row of each window
    length: int = 1  # rows in a window, with `ends`

    def __post_init__(self) -> None:
        if self.ends is not None and len(self.ends) and self.ends.min() < self.length - 1:
            raise ValueError("A window reaches back before the first row.")

    def __len__(self) -> int:
        return len(self.targets)

    @property
    def shape(self) -> tuple[int, int]:
        """The channels and rows of one window."""
        return self.values.shape[1], self.values.shape[2] if self.ends is None else self.length

    def healthy(self) -> Array:
        """Evenly spaced windows (windows, channels, time) of the first output's lowest class."""
        classes = self.targets.reshape(len(self), -1)[:, 0]
        at = np.flatnonzero(classes == classes.min())
        at = at[:: -(-len(at) // MOST_HEALTHY)]
        if self.ends is None:
            return self.values[at].astype(float)
        return self.values[self.ends[at, None] + np.arange(1 - self.length, 1)].transpose(0, 2, 1).astype(float)


class Batches:
    """Examples that stay on a device. Indexing gives windows (B, channels, time) and targets (B, outputs)."""

    def __init__(self, examples: Examples, device: torch.device) -> None:
        values = torch.tensor(np.ascontiguousarray(examples.values), dtype=torch.float32, device=device)
        self.targets = torch.tensor(examples.targets.reshape(len(examples), -1).astype(np.int64), device=device)
        if examples.ends is None:
            self._windows, self._starts = values, torch.arange(len(examples), device=device)
        else:
            self._windows = values.unfold(0, examples.length, 1)  # a view: nothing is copied
            self._starts = torch.tensor(examples.ends - examples.length + 1, dtype=torch.int64, device=device)

    def __getitem__(self, index: Tensor | slice) -> tuple[Tensor, Tensor]:
        return self._windows[self._starts[index]].contiguous(), self.targets[index]


def epoch_order(classes: Array, balanced: bool, rng: np.random.Generator) -> Array:
    """Every example once; or, where `balanced`, as many in all but the same number from each class."""
    if not balanced:
        return rng.permutation(len(classes))
    groups = [rng.permutation(np.flatnonzero(classes == one)) for one in np.unique(classes)]
    order = np.concatenate([np.resize(group, -(-len(classes) // len(groups))) for group in groups])
    return rng.permutation(order)[: len(classes)]
