"""Fresh variation for each training window: one run of a fault holds few of its forms, and much else besides."""

import numpy as np
import torch
from torch import Tensor

from offnormal.core.run import Array
from offnormal.nets.examples import Examples
from offnormal.nets.registry import Recipe

MIXED = 4  # healthy windows in one draw of noise
LEAST_SWING = 2.0  # healthy standard deviations: a fault that varies less may be a small shift, which has a direction
MIRRORED = 0.25  # of a random fault's windows. Well under half, so two faults that mirror each other stay apart


class Augmentation:
    """Applies a recipe's `fault_scaling` and `healthy_noise` to batches of the `examples`."""

    def __init__(self, recipe: Recipe, examples: Examples, device: torch.device) -> None:
        healthy = examples.healthy()
        self._recipe = recipe
        self._centre = torch.tensor(healthy.mean(axis=(0, 2))[:, None]).float().to(device)
        self._variation = torch.tensor(recipe.healthy_noise * (healthy - healthy.mean(axis=0))).float().to(device)
        self._random = torch.tensor(random_faults(examples), device=device)

    def __call__(self, windows: Tensor, classes: Tensor) -> Tensor:
        if self._recipe.fault_scaling:
            windows = self._scaled(windows, classes)
        return self._disturbed(windows) if self._recipe.healthy_noise else windows

    def _scaled(self, windows: Tensor, classes: Tensor) -> Tensor:
        """A random fault's next run may swing more or less than this one did, and the other way."""
        size = torch.exp(self._recipe.fault_scaling * torch.randn(len(windows)))
        size = torch.where(torch.rand(len(windows)) < MIRRORED, -size, size).to(windows.device)
        scaled = self._centre + (windows - self._centre) * size[:, None, None]
        return torch.where(torch.isin(classes, self._random)[:, None, None], scaled, windows)

    def _disturbed(self, windows: Tensor) -> Tensor:
        """Windows plus a normal mix of healthy ones, which varies and correlates as health does."""
        drawn = self._variation[torch.randint(len(self._variation), (MIXED, len(windows)))]
        return windows + (drawn * torch.randn(MIXED, len(windows), 1, 1).to(windows.device)).sum(0) / MIXED**0.5


def random_faults(examples: Examples) -> Array:
    """The classes that swing about the healthy mean: some channel varies far more, and none shifts beyond its swing."""
    newest = examples.values[:, :, -1] if examples.ends is None else examples.values[examples.ends]
    classes = examples.targets.reshape(len(examples), -1)[:, 0].astype(np.int64)
    healthy = newest[classes == classes.min()]
    varies = np.ptp(healthy, axis=0) > 0

    def is_random(rows: Array) -> bool:
        shift, swing = np.abs(rows.mean(axis=0) - healthy.mean(axis=0))[varies], rows.std(axis=0)[varies]
        return bool((shift <= swing).all() and (swing > LEAST_SWING * healthy.std(axis=0)[varies]).any())

    return np.array([one for one in np.unique(classes) if is_random(newest[classes == one])], dtype=np.int64)
