"""BCNN, read as a broad convolutional network: its classifier sees feature nodes and enhancement nodes side by side."""

from torch import nn

from offnormal.nets.dmca_bigrun import register_comparison
from offnormal.nets.layers import Branches, conv1d, halved


def bcnn(channels: int, length: int, classes: int) -> nn.Sequential:
    """(B, channels, time) -> logits (B, classes)."""
    return nn.Sequential(
        conv1d(channels, 32, 5),
        nn.MaxPool1d(2, ceil_mode=True),
        conv1d(32, 64, 3),
        nn.MaxPool1d(2, ceil_mode=True),
        nn.Flatten(),
        nn.Linear(64 * halved(length, 2), 128),  # feature nodes
        Branches([nn.Identity(), nn.Sequential(nn.Linear(128, 256), nn.Tanh())]),  # beside enhancement nodes
        nn.Dropout(0.5),
        nn.Linear(128 + 256, classes),
    )


register_comparison("bcnn", bcnn, summary="Two convolutions, then broad feature and enhancement nodes")
