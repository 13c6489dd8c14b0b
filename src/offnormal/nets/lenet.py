"""LeNet."""

from collections.abc import Sequence
from functools import partial

from torch import nn

from offnormal.nets.layers import Image, SensorNet, halved
from offnormal.nets.mam_net import INFERRED, register_sensor
from offnormal.nets.registry import HEADS


def lenet(channels: int, length: int, classes: int, *, planes: int = 1, heads: Sequence[str] = HEADS) -> SensorNet:
    """Padded, so that it takes arrays of any size."""
    encoder = nn.Sequential(
        Image(planes),
        nn.Conv2d(planes, 64, 3, padding=1),
        nn.ReLU(),
        nn.MaxPool2d(2, ceil_mode=True),
        nn.Conv2d(64, 128, 3, padding=1),
        nn.ReLU(),
        nn.MaxPool2d(2, ceil_mode=True),
        nn.Flatten(),
        nn.Linear(128 * halved(length, 2) * halved(channels, 2), 512),
        nn.ReLU(),
    )
    return SensorNet(encoder, partial(nn.Linear, 512), channels, classes, heads)


register_sensor("lenet", lenet, summary="Two convolutions and two linear layers", departures=(INFERRED,))
