"""MRCNN, read as a multi-scale residual network, with or without an LSTM."""

from functools import partial

from torch import nn

from offnormal.nets.dmca_bigrun import register_comparison
from offnormal.nets.layers import Branches, GlobalMean, LastState, conv1d
from offnormal.nets.resnet import Residual


def _block() -> nn.Sequential:
    scales = Branches(conv1d(48, 16, kernel, relu=False) for kernel in (3, 5, 7))
    return nn.Sequential(Residual(scales, nn.Identity()), nn.MaxPool1d(2, ceil_mode=True))


def mrcnn(channels: int, length: int, classes: int, *, lstm: bool = False) -> nn.Sequential:
    """(B, channels, time) -> logits (B, classes)."""
    over_time, width = (LastState(48, 64), 64) if lstm else (GlobalMean(), 48)
    return nn.Sequential(
        conv1d(channels, 48, 7), _block(), _block(), over_time, nn.Dropout(0.5), nn.Linear(width, classes)
    )


register_comparison("mrcnn", mrcnn, summary="Residual blocks with kernels of 3, 5 and 7")
register_comparison("mrcnn-lstm", partial(mrcnn, lstm=True), summary="MRCNN under an LSTM")
