"""ResNet encoders in one and two dimensions, with a choice of attention in each residual block."""

from collections import OrderedDict
from collections.abc import Callable

import torch
from torch import Tensor, nn

from offnormal.nets.layers import GlobalMean, Image, conv1d, conv2d

BLOCKS = {18: (2, 2, 2, 2), 34: (3, 4, 6, 3), 50: (3, 4, 6, 3)}
REDUCTION = 16


def _excitation(channels: int) -> nn.Sequential:
    inner = channels // REDUCTION
    return nn.Sequential(nn.Linear(channels, inner, bias=False), nn.ReLU(), nn.Linear(inner, channels, bias=False))


class CBAM(nn.Module):
    """Attention over the channels, then over the positions. Equation numbers are MAM-Net's."""

    def __init__(self, channels: int) -> None:
        super().__init__()
        self.channel = _excitation(channels)
        self.spatial = nn.Conv2d(2, 1, 7, padding=3, bias=False)

    def forward(self, x: Tensor) -> Tensor:
        weights = self.channel(x.mean((2, 3))) + self.channel(x.amax((2, 3)))  # (B, C)
        x = x * torch.sigmoid(weights)[:, :, None, None]  # Eq. 2
        maps = torch.cat([x.mean(1, keepdim=True), x.amax(1, keepdim=True)], dim=1)  # (B, 2, H, W)
        return x * torch.sigmoid(self.spatial(maps))  # Eq. 3


class SqueezeExcite(nn.Module):
    """Attention over the channels alone."""

    def __init__(self, channels: int) -> None:
        super().__init__()
        self.channel = _excitation(channels)

    def forward(self, x: Tensor) -> Tensor:
        return x * torch.sigmoid(self.channel(x.mean((2, 3))))[:, :, None, None]


class Shrinkage(nn.Module):
    """DRSN's soft threshold: a learned share of each channel's mean magnitude."""

    def __init__(self, channels: int) -> None:
        super().__init__()
        self.share = nn.Sequential(
            nn.Linear(channels, channels, bias=False),
            nn.BatchNorm1d(channels),
            nn.ReLU(),
            nn.Linear(channels, channels),
            nn.Sigmoid(),
        )

    def forward(self, x: Tensor) -> Tensor:
        magnitude = x.abs().mean((2, 3))
        threshold = (magnitude * self.share(magnitude))[:, :, None, None]
        return torch.relu(x - threshold) - torch.relu(-x - threshold)


class Residual(nn.Module):
    """ReLU(body(x) + x), with a projection of x where the body changes its shape."""

    def __init__(self, body: nn.Module, shortcut: nn.Module) -> None:
        super().__init__()
        self.body, self.shortcut = body, shortcut

    def forward(self, x: Tensor) -> Tensor:
        return torch.relu(self.body(x) + self.shortcut(x))


def resnet(
    sensors: int, planes: int, depth: int, attention: Callable[[int], nn.Module], dimensions: int
) -> tuple[nn.Sequential, int]:
    """An encoder (B, sensors, time) -> (B, features), and that number. Its layers are named as in MAM-Net's Table 6."""
    conv = conv2d if dimensions == 2 else conv1d
    layers: OrderedDict[str, nn.Module] = OrderedDict()
    if dimensions == 2:
        layers.update(image=Image(planes), conv1=conv(planes, 64, 3), pool=nn.MaxPool2d(3, 2, 1))
    else:
        layers.update(conv1=conv(planes * sensors, 64, 3), pool=nn.MaxPool1d(3, 2, 1))
    inputs = 64
    for stage, count in enumerate(BLOCKS[depth]):
        width, blocks = 64 * 2**stage, []
        outputs = 4 * width if depth == 50 else width
        for index in range(count):
            stride = 2 if stage and not index else 1
            if depth == 50:
                body = [conv(inputs, width, 1), conv(width, width, 3, stride), conv(width, outputs, 1, relu=False)]
            else:
                body = [conv(inputs, width, 3, stride), conv(width, outputs, 3, relu=False)]
            shortcut = nn.Identity() if inputs == outputs else conv(inputs, outputs, 1, stride, relu=False)
            blocks.append(Residual(nn.Sequential(*body, attention(outputs)), shortcut))
            inputs = outputs
        layers[f"conv{stage + 2}"] = nn.Sequential(*blocks)
    layers["gap"] = GlobalMean()
    return nn.Sequential(layers), inputs
