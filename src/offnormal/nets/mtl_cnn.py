"""MTL-CNN: five shared convolutions under three tasks."""

from collections.abc import Sequence

from torch import nn

from offnormal.nets.layers import Image, SensorNet, conv2d, halved
from offnormal.nets.mam_net import INFERRED, NORMALISED, register_sensor
from offnormal.nets.registry import HEADS


def mtl_cnn(channels: int, length: int, classes: int, *, planes: int = 1, heads: Sequence[str] = HEADS) -> SensorNet:
    """Each task has two linear layers of its own."""
    pool = nn.MaxPool2d(3, 2, 1)
    first, second = ([conv2d(inputs, 64, 3) for inputs in stage] for stage in ((planes, 64, 64), (64, 64)))
    encoder = nn.Sequential(Image(planes), *first, pool, *second, pool, nn.Flatten())
    flat = 64 * halved(length, 2) * halved(channels, 2)

    def head(outputs: int) -> nn.Module:
        return nn.Sequential(nn.Linear(flat, 128), nn.ReLU(), nn.Linear(128, outputs))

    return SensorNet(encoder, head, channels, classes, heads)


register_sensor("mtl-cnn", mtl_cnn, summary="Five shared convolutions", departures=(INFERRED, NORMALISED))
