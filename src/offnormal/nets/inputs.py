"""What a network is shown of a window. Each transform is learned from training windows, and travels in the graph.

All take plain readings (B, channels, time), and give (B, planes * channels, time), one plane after another.
"""

from typing import Literal, TypeAlias

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import max_pool1d

from offnormal.core.run import Array
from offnormal.nets.examples import Examples

Kind: TypeAlias = Literal["plain", "min-max", "peak", "standard", "process planes", "sensor planes"]

# Healthy standard deviations, beyond which asinh compresses each. Faults can differ only in how far they deviate.
DEVIATION, RESIDUAL, SLOPE = 16.0, 4.0, 2.0
RIDGE = 0.01  # of a channel's variance: channels that repeat each other still get a residual
FLOOR = 1e-3  # of a channel's standard deviation: the least spread of a residual or a slope
KNEE = 1e-4  # of a sensor's peak: far enough down that a heated sensor's reading differs from zero


class Inputs(nn.Module):
    """Readings as they are."""

    planes = 1
    centre: Tensor
    scale: Tensor

    def keep(self, **arrays: Array) -> None:
        """Store what was learned with the weights."""
        for name, array in arrays.items():
            self.register_buffer(name, torch.tensor(np.array(array), dtype=torch.float32))

    def forward(self, x: Tensor) -> Tensor:
        return x


class Scaled(Inputs):
    """Each channel less its centre, over its scale."""

    def __init__(self, centre: Array, scale: Array) -> None:
        super().__init__()
        self.keep(centre=centre[:, None], scale=_positive(scale)[:, None])

    def forward(self, x: Tensor) -> Tensor:
        return (x - self.centre) / self.scale


class Standard(Scaled):
    """Deviations from the healthy mean in healthy standard deviations, the large ones compressed."""

    def __init__(self, healthy: Array) -> None:
        super().__init__(healthy.mean(axis=(0, 2)), _spread(healthy, (0, 2)))

    def forward(self, x: Tensor) -> Tensor:
        return torch.asinh(super().forward(x) / RESIDUAL)


class ProcessPlanes(Scaled):
    """Each channel's deviation, its residual given the other channels, and its slope over the window."""

    planes = 3
    relations: Tensor
    slope: Tensor

    def __init__(self, healthy: Array) -> None:
        centre, scale = healthy.mean(axis=(0, 2)), _spread(healthy, (0, 2))
        super().__init__(centre, scale)
        windows = (healthy - centre[:, None]) / scale[:, None]
        rows = np.hstack(list(windows))
        precision = np.linalg.inv(rows @ rows.T / rows.shape[1] + RIDGE * np.eye(len(rows)))
        relations = precision / precision.diagonal()[:, None]  # a row gives what a ridge regression leaves
        ramp = np.linspace(-1, 1, windows.shape[2])
        self.keep(
            relations=relations / np.maximum((relations @ rows).std(axis=1), FLOOR)[:, None],
            slope=ramp / np.maximum((windows @ ramp).std(axis=0), FLOOR)[:, None],
        )

    def forward(self, x: Tensor) -> Tensor:
        deviation = super().forward(x)
        slope = (deviation * self.slope).sum(2, keepdim=True).expand_as(x)
        planes = [deviation / DEVIATION, self.relations @ deviation / RESIDUAL, slope / SLOPE]
        return torch.asinh(torch.cat(planes, dim=1))


class SensorPlanes(Inputs):
    """Five views of the logarithm of each reading, in which a gain is a step and a broken circuit stands apart.

    The healthy mean is taken at each place in the window, so that it follows a heater's cycle.
    """

    planes = 5
    knee: Tensor
    usual_step: Tensor

    def __init__(self, healthy: Array) -> None:
        super().__init__()
        peak, signed = np.abs(healthy).max(axis=(0, 2)), (healthy < 0).mean(axis=(0, 2)) > 0.01
        knee = (_positive(peak) * np.where(signed, 1, KNEE))[:, None]  # a signal that crosses zero has no logarithm
        level = np.arcsinh(healthy / knee)
        steps = np.abs(np.diff(level, prepend=level[..., :1]))
        self.keep(
            knee=knee,
            centre=level.mean(axis=0),
            scale=_spread(level, 0),
            usual_step=np.maximum(np.median(steps, axis=(0, 2)), 1e-5)[:, None],
        )

    def forward(self, x: Tensor) -> Tensor:
        level = torch.asinh(x / self.knee)
        planes = [  # each factor brings its plane's faults to a size near 1
            (level - self.centre.mean(1, keepdim=True)) / 3,
            torch.asinh((level - self.centre) / self.scale),
            torch.log(_steps(level).abs() / self.usual_step + 0.01) / 2,  # far below zero where it is stuck
            torch.asinh(5 * _steps(level - self.centre)),
            torch.asinh(20 * (_peaks(level) - _peaks(-level))),
        ]
        return torch.cat(planes, dim=1)


def _steps(x: Tensor) -> Tensor:
    """The change into each row. The first row repeats the second's."""
    steps = x[..., 1:] - x[..., :-1]
    return torch.cat([steps[..., :1], steps], dim=2) if x.shape[2] > 1 else 0 * x


def _peaks(x: Tensor) -> Tensor:
    """The top-hat transform: the height of each peak that is under three rows wide. A lasting step gives none."""
    return x - max_pool1d(-max_pool1d(-x, 3, 1, 1), 3, 1, 1)


def _positive(scale: Array) -> Array:
    """A channel that never varied keeps its own unit."""
    return np.where(scale > 0, scale, 1.0)


def _spread(values: Array, axis: int | tuple[int, ...]) -> Array:
    """The standard deviation. That of equal values is a rounding error, and counts as none."""
    spread = values.std(axis=axis)
    return _positive(np.where(spread > 1e-7 * np.abs(values).max(axis=axis), spread, 0))


def learn_inputs(kind: Kind, examples: Examples) -> Inputs:
    """The transform of that kind for these training windows."""
    healthy = examples.healthy()
    match kind:
        case "plain":
            return Inputs()
        case "min-max":
            others = 0 if examples.ends is not None else (0, 2)
            return Scaled(examples.values.min(axis=others), np.ptp(examples.values, axis=others))
        case "peak":
            return Scaled(np.zeros(healthy.shape[1]), np.abs(healthy).max(axis=(0, 2)))
        case "standard":
            return Standard(healthy)
        case "process planes":
            return ProcessPlanes(healthy)
        case "sensor planes":
            return SensorPlanes(healthy)
