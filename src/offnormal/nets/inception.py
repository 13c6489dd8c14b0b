"""Inception V2: GoogLeNet with batch norm, and two 3 x 3 convolutions in place of each 5 x 5."""

from collections.abc import Sequence
from functools import partial

from torch import nn

from offnormal.nets.layers import Branches, GlobalMean, Image, SensorNet, classifier, conv2d
from offnormal.nets.mam_net import register_sensor
from offnormal.nets.registry import HEADS, Departure

# Widths: 1 x 1; reduction and 3 x 3; reduction and double 3 x 3; the pool's projection. No 1 x 1 means a stride of 2.
MODULES = (
    (64, 64, 64, 64, 96, 32),
    (64, 64, 96, 64, 96, 64),
    (0, 128, 160, 64, 96, 0),
    (224, 64, 96, 96, 128, 128),
    (192, 96, 128, 96, 128, 128),
    (160, 128, 160, 128, 160, 96),
    (96, 128, 192, 160, 192, 96),
    (0, 128, 192, 192, 256, 0),
    (352, 192, 320, 160, 224, 128),
    (352, 192, 320, 192, 224, 128),
)


def inception(channels: int, length: int, classes: int, *, planes: int = 1, heads: Sequence[str] = HEADS) -> SensorNet:
    """Ten modules, ending in 1024 features."""
    pool = nn.MaxPool2d(3, 2, 1)
    encoder, width = (
        nn.Sequential(Image(planes), conv2d(planes, 64, 7), pool, conv2d(64, 64, 1), conv2d(64, 192, 3), pool),
        192,
    )
    for point, before_single, single, before_double, double, projection in MODULES:
        stride = 1 if point else 2
        branches: list[nn.Module] = [
            nn.Sequential(conv2d(width, before_single, 1), conv2d(before_single, single, 3, stride)),
            nn.Sequential(
                conv2d(width, before_double, 1), conv2d(before_double, double, 3), conv2d(double, double, 3, stride)
            ),
        ]
        if point:
            branches += [conv2d(width, point, 1), nn.Sequential(nn.AvgPool2d(3, 1, 1), conv2d(width, projection, 1))]
        else:
            branches.append(pool)
        encoder.append(Branches(branches))
        width = single + double + (point + projection if point else width)
    return SensorNet(encoder.append(GlobalMean()), partial(classifier, width, 512), channels, classes, heads)


_STEM = Departure(
    "Only names Inception V2", "Give its first convolution a stride of 1", "The window is far smaller than a photograph"
)
register_sensor("inception", inception, summary="Inception V2", departures=(_STEM,))
