"""MAM-Net: a ResNet with CBAM beside a Bi-LSTM, fused under three classifiers."""

from collections.abc import Callable, Sequence
from functools import partial

import torch
from torch import Tensor, nn

from offnormal.nets.layers import Branches, LastState, SensorNet, classifier
from offnormal.nets.network import Explanation
from offnormal.nets.registry import HEADS, Departure, Recipe, register
from offnormal.nets.resnet import CBAM, Shrinkage, SqueezeExcite, resnet

SOURCE = (
    "Gas Sensor Array Fault Diagnosis Based on Multi-Dimensional Fusion, an Attention Mechanism, "
    "and Multi-Task Learning"
)
PRINTED = Recipe(patience=15, inputs="peak")
TUNED = Recipe(epochs=12, patience=12, weight_decay=0.01, schedule="one-cycle", bfloat16=True, inputs="sensor planes")


class MAMNet(SensorNet):
    """MAM-Net, or one of its ablations."""

    def explain(self, x: Tensor) -> Explanation:
        """The logits and, where there is CBAM, the first block's attention on each two rows, oldest first."""
        first = next((block for block in self.modules() if isinstance(block, CBAM)), None)
        if first is None:
            return Explanation(self(x))
        maps: list[Tensor] = []
        with first.spatial.register_forward_hook(lambda _, given, made: maps.append(made)):
            logits = self(x)
        share = torch.sigmoid(maps[0]).sum((1, 3))  # (B, time / 2)
        return Explanation(logits, share / share.sum(1, keepdim=True))


def mam_net(
    channels: int,
    length: int,
    classes: int,
    *,
    planes: int = 1,
    depth: int = 34,
    attention: Callable[[int], nn.Module] = CBAM,
    dimensions: int = 2,
    lstm: bool = True,
    heads: Sequence[str] = HEADS,
) -> SensorNet:
    """`depth=0` leaves the ResNet out, and `lstm=False` the Bi-LSTM."""
    parts: list[tuple[nn.Module, int]] = []
    if depth:
        parts.append(resnet(channels, planes, depth, attention, dimensions))  # Y3: (B, 512)
    if lstm:
        parts.append((LastState(planes * channels, 256, bidirectional=True), 512))  # Y5: (B, 512)
    width = sum(features for _, features in parts)
    encoder = nn.Sequential(Branches(part for part, _ in parts))
    if len(parts) > 1:
        encoder.append(nn.Linear(width, width))  # Y6: (B, 1024)
    return MAMNet(encoder, partial(classifier, width, 512), channels, classes, heads)


DEPARTURES = (
    Departure(
        "The text puts the sensors first and Table 6 puts time first",
        "Follow Table 6, for any number of sensors and any window",
        "Its output sizes can be checked layer by layer",
    ),
    Departure(
        "A linear layer of no stated size after the concatenation",
        "Map 1024 features to 1024",
        "Each classifier in Table 6 takes 1024",
    ),
    Departure(
        "No learning rate, dropout rate or CBAM settings",
        "Adam at 1e-3; dropout 0.5; reduction 16 and a spatial kernel of 7",
        "The dropout is that of its comparisons; the rest are Adam's and CBAM's own defaults",
    ),
    Departure(
        "No scaling",
        "`printed` divides each sensor by its largest healthy value",
        "Zero stays zero, so broken circuits and gains keep their form",
    ),
    Departure(
        "One plane of readings",
        "`tuned` shows five planes of their logarithm: level, deviation, size of each step, step, and narrow peaks",
        "A stuck sensor hardly changes the level, and a heated one reads almost zero, like a broken circuit",
    ),
    Departure(
        "50 epochs at one learning rate",
        "`tuned` takes one cycle of the rate, with weight decay and mixed precision",
        "At one rate the validation accuracy swings by ten points between epochs",
    ),
    Departure(
        "Detection is one sigmoid", "Use a softmax over two logits", "The loss is the same, and all heads are alike"
    ),
    Departure(
        "Three losses in sequence", "Take one step on their sum", "It says that Adam uses all three gradients at once"
    ),
    Departure(
        "Location has N classes in Eq. 5 and N + 1 in the text", "Use N + 1", "A healthy array needs a class of its own"
    ),
    Departure(
        "Injects faults first and splits afterwards; averages the best accuracies of five runs",
        "Split by time, then inject; choose on validation",
        "Otherwise one healthy window can land on both sides, and the test set chooses",
    ),
)
INFERRED = Departure(
    "A linear layer of a fixed size", "Infer its size from the window", "The printed size fits one input at most"
)
NORMALISED = Departure(
    "Lists convolutions and pooling alone", "Add batch norm and ReLU to each", "Its Table 6 leaves them out likewise"
)

register_sensor = partial(register, task="sensor", source=SOURCE, window=75, recipe=TUNED, printed=PRINTED)
_resnet = partial(mam_net, attention=nn.Identity, lstm=False)
register_sensor(
    "mam-net", mam_net, summary="ResNet-34 with CBAM beside a Bi-LSTM, under three heads", departures=DEPARTURES
)
for _depth in (18, 34, 50):
    register_sensor(f"resnet{_depth}", partial(_resnet, depth=_depth), summary=f"A plain 2-D ResNet-{_depth}")
register_sensor("resnet34-1d", partial(_resnet, dimensions=1), summary="ResNet-34 over time, the sensors as channels")
register_sensor("resnet34-se", partial(_resnet, attention=SqueezeExcite), summary="ResNet-34 with squeeze-excitation")
register_sensor("resnet34-drsn", partial(_resnet, attention=Shrinkage), summary="ResNet-34 with soft thresholds")
register_sensor("resnet34-cbam", partial(_resnet, attention=CBAM), summary="MAM-Net without the Bi-LSTM")
register_sensor("bi-lstm", partial(mam_net, depth=0), summary="MAM-Net without the ResNet")
for _head in HEADS:
    register_sensor(
        f"mam-net-{_head}", partial(mam_net, heads=(_head,)), summary=f"MAM-Net trained only to {_head}", heads=(_head,)
    )
