"""DenseNet-121's layout, at the growth rate of 2 that MAM-Net compares with."""

from collections.abc import Sequence
from functools import partial

from torch import nn

from offnormal.nets.layers import Branches, Image, SensorNet, conv2d, halved
from offnormal.nets.mam_net import INFERRED, register_sensor
from offnormal.nets.registry import HEADS

BLOCKS, GROWTH = (6, 12, 24, 16), 2


def _preactivated(inputs: int, outputs: int, kernel: int) -> nn.Sequential:
    conv = nn.Conv2d(inputs, outputs, kernel, padding=kernel // 2, bias=False)
    return nn.Sequential(nn.BatchNorm2d(inputs), nn.ReLU(), conv)


def densenet(channels: int, length: int, classes: int, *, planes: int = 1, heads: Sequence[str] = HEADS) -> SensorNet:
    """Each layer adds `GROWTH` maps to all that came before; a transition halves the maps and their size."""
    encoder, width = nn.Sequential(Image(planes), conv2d(planes, 64, 3), nn.MaxPool2d(3, 2, 1)), 64
    for block, count in enumerate(BLOCKS):
        if block:
            encoder.extend([_preactivated(width, width // 2, 1), nn.AvgPool2d(3, 2, 1)])
            width //= 2
        for _ in range(count):
            layer = nn.Sequential(_preactivated(width, 4 * GROWTH, 1), _preactivated(4 * GROWTH, GROWTH, 3))
            encoder.append(Branches([nn.Identity(), layer]))
            width += GROWTH
    encoder.extend([nn.BatchNorm2d(width), nn.ReLU(), nn.Flatten(), nn.Dropout(0.5)])
    encoder.extend([nn.Linear(width * halved(length, 4) * halved(channels, 4), 1024), nn.ReLU()])
    encoder.extend([nn.Linear(1024, 512), nn.ReLU(), nn.Dropout(0.5)])
    return SensorNet(encoder, partial(nn.Linear, 512), channels, classes, heads)


register_sensor("densenet", densenet, summary="Four dense blocks with a growth rate of 2", departures=(INFERRED,))
