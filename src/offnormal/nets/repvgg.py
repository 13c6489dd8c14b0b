"""RepVGG, in the branched form in which it trains."""

from collections.abc import Sequence
from functools import partial

import torch
from torch import Tensor, nn

from offnormal.nets.layers import GlobalMean, Image, SensorNet, classifier, conv2d
from offnormal.nets.mam_net import register_sensor
from offnormal.nets.registry import HEADS

STAGES = ((1, 64), (2, 64), (4, 128), (14, 256), (1, 1280))  # blocks and width


class Block(nn.Module):
    """The sum of a 3 x 3 convolution, a 1 x 1 convolution and, where the shape stays, the input."""

    def __init__(self, inputs: int, outputs: int, stride: int) -> None:
        super().__init__()
        self.branches = nn.ModuleList(conv2d(inputs, outputs, kernel, stride, relu=False) for kernel in (3, 1))
        if stride == 1:
            self.branches.append(nn.BatchNorm2d(outputs))

    def forward(self, x: Tensor) -> Tensor:
        first, *others = (branch(x) for branch in self.branches)
        return torch.relu(sum(others, first))


def repvgg(channels: int, length: int, classes: int, *, planes: int = 1, heads: Sequence[str] = HEADS) -> SensorNet:
    """Each stage starts with a stride of 2."""
    encoder, inputs = nn.Sequential(Image(planes)), planes
    for count, width in STAGES:
        encoder.extend([Block(inputs, width, 2), *(Block(width, width, 1) for _ in range(count - 1))])
        inputs = width
    return SensorNet(encoder.append(GlobalMean()), partial(classifier, inputs, 256), channels, classes, heads)


register_sensor("repvgg", repvgg, summary="22 blocks of summed 3 x 3, 1 x 1 and identity branches")
