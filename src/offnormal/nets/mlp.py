"""A multilayer perceptron on the flattened window."""

from collections.abc import Sequence
from functools import partial

from torch import nn

from offnormal.nets.layers import SensorNet
from offnormal.nets.mam_net import register_sensor
from offnormal.nets.registry import HEADS


def mlp(channels: int, length: int, classes: int, *, planes: int = 1, heads: Sequence[str] = HEADS) -> SensorNet:
    """Layers of 512 and 256."""
    flat = planes * channels * length
    encoder = nn.Sequential(nn.Flatten(), nn.Linear(flat, 512), nn.ReLU(), nn.Linear(512, 256), nn.ReLU())
    return SensorNet(encoder, partial(nn.Linear, 256), channels, classes, heads)


register_sensor("mlp", mlp, summary="Two hidden layers on the flattened window")
