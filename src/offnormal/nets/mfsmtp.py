"""MFSMTP: kernels of three sizes side by side, under three tasks."""

from collections.abc import Sequence
from functools import partial

from torch import nn

from offnormal.nets.layers import Branches, GlobalMean, Image, SensorNet, conv2d
from offnormal.nets.mam_net import NORMALISED, register_sensor
from offnormal.nets.registry import HEADS, Departure


def mfsmtp(channels: int, length: int, classes: int, *, planes: int = 1, heads: Sequence[str] = HEADS) -> SensorNet:
    """Three stages of 3 x 64 maps."""
    encoder = nn.Sequential(Image(planes))
    for inputs in (planes, 192, 192):
        encoder.extend([Branches(conv2d(inputs, 64, kernel) for kernel in (5, 3, 1)), nn.MaxPool2d(3, 2, 1)])
    return SensorNet(encoder.append(GlobalMean()), partial(nn.Linear, 192), channels, classes, heads)


_DEPTH = Departure(
    "Three kernel sizes and 192 features, but no depth",
    "Stack three stages, each pooled by 2",
    "After one stage and a global mean, nothing would tell which sensor a feature came from",
)
register_sensor(
    "mfsmtp", mfsmtp, summary="Kernels of 5, 3 and 1 side by side", departures=(_DEPTH, NORMALISED), reconstruction=True
)
