"""A plain CNN, alone and beside an LSTM."""

from collections.abc import Sequence
from functools import partial

from torch import Tensor, nn

from offnormal.nets.layers import Branches, GlobalMean, Image, LastState, SensorNet, classifier, conv2d, halved
from offnormal.nets.mam_net import INFERRED, NORMALISED, register_sensor
from offnormal.nets.registry import HEADS, Departure


def _convolutions(planes: int) -> nn.Sequential:
    """(B, sensors, time) -> (B, 256, time / 8, sensors / 8)."""
    pool = nn.MaxPool2d(3, 2, 1)
    return nn.Sequential(
        Image(planes), conv2d(planes, 64, 3), pool, conv2d(64, 128, 3), pool, conv2d(128, 256, 3), pool
    )


def cnn(channels: int, length: int, classes: int, *, planes: int = 1, heads: Sequence[str] = HEADS) -> SensorNet:
    """Three convolutions, flattened."""
    flat = 256 * halved(length, 3) * halved(channels, 3)
    encoder = nn.Sequential(_convolutions(planes), nn.Flatten(), nn.Linear(flat, 512), nn.ReLU(), nn.Dropout(0.5))
    return SensorNet(encoder, partial(nn.Linear, 512), channels, classes, heads)


class TwoLSTMs(nn.Module):
    """(B, sensors, time) -> (B, 128)."""

    def __init__(self, channels: int) -> None:
        super().__init__()
        self.first = nn.LSTM(channels, 64)
        self.second = nn.Sequential(nn.Dropout(0.5), LastState(64, 128))

    def forward(self, x: Tensor) -> Tensor:
        steps, _ = self.first(x.permute(2, 0, 1))  # (time, B, 64)
        return self.second(steps.permute(1, 2, 0))


def cnn_lstm(channels: int, length: int, classes: int, *, planes: int = 1, heads: Sequence[str] = HEADS) -> SensorNet:
    """The same convolutions, averaged, beside two LSTMs."""
    encoder = Branches([nn.Sequential(_convolutions(planes), GlobalMean()), TwoLSTMs(planes * channels)])
    return SensorNet(encoder, partial(classifier, 256 + 128, 128), channels, classes, heads)


_FLATTENED = Departure(
    "Global average pooling, then a layer of 5120 inputs", "Flatten instead", "5120 is the flattened size at 75 x 14"
)
register_sensor("cnn", cnn, summary="Three convolutions", departures=(_FLATTENED, INFERRED, NORMALISED))
register_sensor("cnn-lstm", cnn_lstm, summary="Three convolutions beside two LSTMs", departures=(NORMALISED,))
