"""DMCA-BiGRUN: dual-path mixed convolutions, coordinate attention and a BiGRU. Equation numbers are the paper's."""

from dataclasses import replace
from functools import partial
from typing import Any, cast

import torch
from torch import Tensor, nn

from offnormal.nets.layers import conv1d, same
from offnormal.nets.network import Explanation
from offnormal.nets.registry import Departure, Recipe, register

SOURCE = "Research on Industrial Process Fault Diagnosis Method Based on DMCA-BiGRUN"
PRINTED = Recipe(
    epochs=110, patience=15, least_epochs=45, optimizer="adamp", weight_decay=1e-4, label_smoothing=0.1,
    schedule="step", inputs="min-max", window=32,
)  # fmt: skip
TUNED = Recipe(
    epochs=30, patience=30, batch=64, learning_rate=0.01, weight_decay=0.1, label_smoothing=0.1, schedule="one-cycle",
    inputs="process planes", healthy_noise=1.0, epoch_windows=3072, fault_scaling=0.4,
)  # fmt: skip


class Depthwise(nn.Conv1d):
    """A kernel for each channel. A CPU finds its gradients up to five times faster on a column than on a row."""

    def __init__(self, channels: int, kernel: int) -> None:
        super().__init__(channels, channels, kernel, padding=(kernel - 1) // 2, groups=channels)

    def forward(self, x: Tensor) -> Tensor:
        if not self.training:
            return super().forward(x)
        padding = ((self.kernel_size[0] - 1) // 2, 0)
        return nn.functional.conv2d(x[..., None], self.weight[..., None], self.bias, 1, padding, 1, self.groups)[..., 0]


class MixedConv(nn.Module):
    """Depthwise convolution, a residual and a pointwise convolution: (B, inputs, L) -> (B, outputs, L)."""

    def __init__(self, inputs: int, outputs: int, kernel: int) -> None:
        super().__init__()
        depthwise = Depthwise(inputs, kernel)
        self.depthwise = nn.Sequential(*same(kernel), depthwise, nn.ReLU(), nn.BatchNorm1d(inputs))  # Eq. 10, 11
        self.pointwise = nn.Sequential(nn.Conv1d(inputs, outputs, 1), nn.ReLU(), nn.BatchNorm1d(outputs))  # Eq. 13, 14

    def forward(self, x: Tensor) -> Tensor:
        return self.pointwise(self.depthwise(x) + x)  # Eq. 12


class MetaAconC(nn.Module):
    """An activation that decides, for each channel of each window, how nonlinear to be."""

    def __init__(self, width: int) -> None:
        super().__init__()
        inner = max(16, width // 16)
        self.switch = nn.Sequential(
            nn.Linear(width, inner, bias=False),  # H3: a 1 x 1 convolution of one column
            nn.BatchNorm1d(inner, affine=False),  # H4 and its norm would absorb a scale and cancel a shift
            nn.Linear(inner, width, bias=False),  # H4
            nn.BatchNorm1d(width),
            nn.Sigmoid(),
        )
        self.e1 = nn.Parameter(torch.randn(width, 1))
        self.e2 = nn.Parameter(torch.randn(width, 1))

    def forward(self, x: Tensor) -> Tensor:
        switch = self.switch(x.mean(2)).unsqueeze(2)  # (B, width, 1)  Eq. 1
        gap = (self.e1 - self.e2) * x
        return gap * torch.sigmoid(switch * gap) + self.e2 * x  # Eq. 2


class CoordinateAttention(nn.Module):
    """A weight from 0 to 1 for each channel at each position: (B, C, L) -> (B, C, L)."""

    def __init__(self, channels: int) -> None:
        super().__init__()
        width = max(6, channels // 32)
        self.mix = nn.Parameter(torch.full((2,), 0.5))
        self.encode = nn.Sequential(conv1d(channels, width, 1, relu=False), MetaAconC(width))
        self.decode = conv1d(width, channels, 1, relu=False)

    def forward(self, x: Tensor) -> Tensor:
        alpha, beta = self.mix.softmax(0).unbind()
        pooled = alpha * x.mean(2, keepdim=True) + beta * x.amax(2, keepdim=True)  # (B, C, 1)  Eq. 16-18
        encoded = self.encode(torch.cat([x, pooled], dim=2))  # (B, width, L + 1)  Eq. 19
        return torch.sigmoid(self.decode(encoded[:, :, :-1]))  # Eq. 20


class DMCABiGRUN(nn.Module):
    """(B, channels, time) -> logits (B, classes). `mixed`, `attention` and `hidden=0` switch its three parts off."""

    def __init__(
        self,
        channels: int,
        length: int,
        classes: int,
        *,
        coarse: tuple[int, int] = (17, 9),
        fine: int = 5,
        hidden: int = 64,
        mixed: bool = True,
        attention: bool = True,
    ) -> None:
        super().__init__()
        block = MixedConv if mixed else conv1d
        pool = partial(nn.MaxPool1d, ceil_mode=True)
        self.stem = conv1d(channels, 64, 7)
        self.coarse = nn.Sequential(block(64, 50, coarse[0]), block(50, 30, coarse[1]), pool(4))
        self.fine = nn.Sequential(
            block(64, 50, fine), block(50, 40, fine), pool(2), block(40, 30, fine), block(30, 30, fine), pool(2)
        )
        self.attention = CoordinateAttention(30) if attention else None
        self.gru = nn.GRU(30, hidden, bidirectional=True) if hidden else None
        self.classifier = nn.Sequential(
            nn.Linear(2 * hidden or 30, 128), nn.ReLU(), nn.Dropout(0.5), nn.Linear(128, classes)
        )

    def forward(self, x: Tensor) -> Tensor:
        return self.attend(self.stem(x))[0]  # the stem gives (B, 64, L)  Eq. 4-9

    def attend(self, features: Tensor) -> tuple[Tensor, Tensor | None]:
        """From the stem's features: the logits, and the attention's weights (B, 30, L / 4)."""
        x = self.coarse(features) * self.fine(features)  # (B, 30, L / 4)  Eq. 15
        weights = None if self.attention is None else self.attention(x)
        if weights is not None:
            x = weights * x  # Eq. 21
        steps = x.permute(2, 0, 1)  # (L / 4, B, 30)
        if self.gru is not None:
            steps, _ = self.gru(steps)  # (L / 4, B, 2 * hidden)  Eq. 22-28
        return self.classifier(steps.mean(0)), weights

    def explain(self, x: Tensor) -> Explanation:
        """The attention's share on each four rows of the window, and how much each input feeds what it attends to.

        Section 3.2 reads the weights as the variables' contributions, but they lie on 30 learned features. The stem
        is the last layer that tells the variables apart, so its features are weighted by the attention at their
        position and carried back through its kernels. That is the gradient of their weighted energy, in closed form.
        """
        features = self.stem(x)
        logits, weights = self.attend(features)
        if weights is None:
            return Explanation(logits)
        share = weights.sum(1) / weights.sum((1, 2))[:, None]  # (B, L / 4)
        attended = features * share[:, None, torch.arange(x.shape[2]) // 4]  # (B, 64, L)
        conv, norm = cast(tuple[nn.Conv1d, Any], self.stem[:2])
        kernels = conv.weight * (norm.weight / torch.sqrt(norm.running_var + norm.eps))[:, None, None]
        return Explanation(logits, share, nn.functional.conv1d(attended, kernels.transpose(0, 1).flip(2), padding=3))


class RowAsSignal(nn.Module):
    """The paper's literal reading: the variables of the newest row are the positions of a one-channel signal."""

    def __init__(self, channels: int, length: int, classes: int, **options: Any) -> None:
        super().__init__()
        self.net = DMCABiGRUN(1, channels, classes, **options)

    def forward(self, x: Tensor) -> Tensor:
        return self.net(x[:, :, -1].unsqueeze(1))


DEPARTURES = (
    Departure(
        "Its prose convolves over time, but Eq. 4 has one input channel and its sample counts are row counts",
        "Take a causal window with the variables as channels; `dmca-bigrun-row` is the literal reading",
        "A BiGRU can only learn dynamics from a window",
    ),
    Departure(
        "One pooling in the coarse path and two in the fine path",
        "Pad to keep the length; pool by 4, and by 2 twice",
        "The two outputs are multiplied, so their lengths must agree",
    ),
    Departure("32,069 parameters", "Keep the stated layers and report our count", "Its BiGRU alone has 36,864"),
    Departure(
        "Eq. 3 drops a minus sign; Eq. 6 scales the value before it is normalised",
        "Use standard label smoothing and batch norm",
        "The prose describes the standard forms",
    ),
    Departure(
        "No smoothing value, weight decay, or widths for the attention and MetaAconC",
        "Smooth by 0.1; Nesterov AdamP with decay 1e-4; widths max(6, C / 32) and max(16, C / 16)",
        "These are the values of its ancestor, DCA-BiGRU",
    ),
    Departure(
        "The pooled column is appended, then split off",
        "Keep the L positions",
        "The weights must vary with position; the column still acts through MetaAconC's mean",
    ),
    Departure(
        "The attention's weights show each variable's contribution",
        "Carry the attended features back to the variables, through the first convolution",
        "The weights lie on 30 learned features, each of which mixes all the variables",
    ),
    Departure("110 batches, with a decay every 30", "Read batches as epochs", "Its accuracy curves count epochs"),
    Departure(
        "Eq. 28 sums the two directions with weights", "Concatenate them", "The next linear layer holds those weights"
    ),
    Departure(
        "No activation after the layer of 128 units", "Put a ReLU there", "Two bare linear layers would act as one"
    ),
    Departure(
        "Shuffles rows before splitting, and keeps the model that is best on the test set",
        "Split by run or by time, and choose on validation",
        "Neighbouring rows are nearly equal, and a test set that chooses no longer tests",
    ),
    Departure(
        "Min-max scaled inputs",
        "`tuned` shows each channel's deviation, residual and slope, in healthy standard deviations and through asinh",
        "The faults set the span, which leaves healthy variation at 2% of it",
    ),
    Departure(
        "Trains on its windows as they are, with a rate that falls in steps",
        "`tuned` adds random healthy windows to them, and takes one cycle of the rate with more weight decay",
        "With one run of each fault, the network learns that run's disturbances as if they were the fault",
    ),
    Departure(
        "Trains on a random fault at the size that its one run had",
        "`tuned` scales such a fault's windows about the healthy mean, and mirrors a quarter of them",
        "The next run of a random fault swings by other amounts, and in other directions",
    ),
    Departure(
        "No window length",
        "32 rows in `printed`, and 60 in `tuned`",
        "A slow ramp needs more rows to differ from a step",
    ),
)

register_process = partial(register, task="process", source=SOURCE, window=60, recipe=TUNED, printed=PRINTED)
register_process(
    "dmca-bigrun", DMCABiGRUN, summary="Two mixed-convolution paths, attention and a BiGRU", departures=DEPARTURES
)
register_process("dmcan", partial(DMCABiGRUN, hidden=0), summary="DMCA-BiGRUN without the BiGRU")
register_process("dmc-bigrun", partial(DMCABiGRUN, attention=False), summary="DMCA-BiGRUN without attention")
register_process("dca-bigrun", partial(DMCABiGRUN, mixed=False), summary="DMCA-BiGRUN with plain convolutions")
register_process(
    "dmca-bigrun-row",
    RowAsSignal,
    summary="DMCA-BiGRUN on one row as the signal",
    window=1,
    printed=replace(PRINTED, window=None),
)
register_comparison = partial(register_process, reconstruction=True)  # the paper only names these
