"""Parts that several architectures share."""

from collections.abc import Callable, Sequence

import torch
from torch import Tensor, nn

from offnormal.nets.registry import HEADS


def same(kernel: int) -> list[nn.Module]:
    """The one zero that an even kernel needs, beyond a padding of (kernel - 1) // 2, to keep the length."""
    return [] if kernel % 2 else [nn.ZeroPad1d((0, 1))]


def conv1d(inputs: int, outputs: int, kernel: int, stride: int = 1, *, relu: bool = True) -> nn.Sequential:
    """Convolution, batch norm and ReLU. The norm would cancel a bias."""
    conv = nn.Conv1d(inputs, outputs, kernel, stride, (kernel - 1) // 2, bias=False)
    return nn.Sequential(*same(kernel), conv, nn.BatchNorm1d(outputs), *([nn.ReLU(inplace=True)] if relu else []))


class Conv2d(nn.Conv2d):
    """On a map one column wide only the kernel's middle column meets data, so the others are not computed."""

    def forward(self, x: Tensor) -> Tensor:
        if x.shape[3] > 1:
            return super().forward(x)
        middle = self.kernel_size[1] // 2
        return nn.functional.conv2d(x, self.weight[..., middle : middle + 1], self.bias, self.stride, (middle, 0))


def conv2d(inputs: int, outputs: int, kernel: int, stride: int = 1, *, relu: bool = True) -> nn.Sequential:
    """Convolution with an odd kernel, batch norm and ReLU."""
    conv = Conv2d(inputs, outputs, kernel, stride, kernel // 2, bias=False)
    return nn.Sequential(conv, nn.BatchNorm2d(outputs), *([nn.ReLU(inplace=True)] if relu else []))


def halved(size: int, times: int) -> int:
    """A size after that many strides of 2, each rounding up."""
    return -(-size // 2**times)


class Image(nn.Module):
    """(B, planes * sensors, time) -> (B, planes, time, sensors)."""

    def __init__(self, planes: int) -> None:
        super().__init__()
        self.planes = planes

    def forward(self, x: Tensor) -> Tensor:
        return x.unflatten(1, (self.planes, -1)).transpose(2, 3)


class GlobalMean(nn.Module):
    """(B, C, ...) -> (B, C)."""

    def forward(self, x: Tensor) -> Tensor:
        return x.mean(tuple(range(2, x.dim())))


class LastState(nn.Module):
    """An LSTM's final state in each direction: (B, C, time) -> (B, directions * hidden)."""

    def __init__(self, inputs: int, hidden: int, *, bidirectional: bool = False) -> None:
        super().__init__()
        self.lstm = nn.LSTM(inputs, hidden, bidirectional=bidirectional)

    def forward(self, x: Tensor) -> Tensor:
        _, (state, _) = self.lstm(x.permute(2, 0, 1))  # (directions, B, hidden)
        return state.transpose(0, 1).flatten(1)


class Branches(nn.ModuleList):
    """Modules that see the same input, their outputs joined along the channels."""

    def forward(self, x: Tensor) -> Tensor:
        return torch.cat([branch(x) for branch in self], dim=1)


def classifier(inputs: int, hidden: int, outputs: int) -> nn.Sequential:
    """Two dropouts, two linear layers and a ReLU."""
    return nn.Sequential(
        nn.Dropout(0.5), nn.Linear(inputs, hidden), nn.ReLU(), nn.Dropout(0.5), nn.Linear(hidden, outputs)
    )


class SensorNet(nn.Module):
    """An encoder under one classifier for each task. `head(outputs)` makes a classifier."""

    def __init__(
        self, encoder: nn.Module, head: Callable[[int], nn.Module], channels: int, classes: int, heads: Sequence[str]
    ) -> None:
        super().__init__()
        sizes = dict(zip(HEADS, (2, classes, channels + 1), strict=True))  # location 0 is "none"
        self.encoder = encoder
        self.heads = nn.ModuleDict({name: head(sizes[name]) for name in heads})

    def forward(self, x: Tensor) -> tuple[Tensor, ...]:
        features = self.encoder(x)
        return tuple(head(features) for head in self.heads.values())
