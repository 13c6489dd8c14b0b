"""A light sensor network: one small encoder, shared by all sensors, gives each its own verdict."""

import torch
from torch import Tensor, nn

from offnormal.nets.registry import Recipe, register


class ShapeNet(nn.Module):
    """Its size depends on neither the number of sensors nor the length of the window."""

    def __init__(self, *, channels: int, length: int, classes: int, width: int = 16) -> None:
        super().__init__()
        self.encoder = nn.Sequential(
            nn.Conv1d(5, width, 4, stride=3, padding=1),
            nn.ReLU(),
            nn.Conv1d(width, 2 * width, 3, stride=2, padding=1),
            nn.ReLU(),
        )
        self.head = nn.Sequential(nn.Linear(4 * width + 10, 4 * width), nn.ReLU(), nn.Linear(4 * width, classes - 1))

    def forward(self, x: Tensor) -> tuple[Tensor, Tensor, Tensor]:  # (B, sensors, time)
        step = x - torch.cat([x[..., :1], x[..., :-1]], dim=2)
        squashed = step / (step.abs() + 0.1)
        still = torch.relu(1 - 1e5 * step.abs())
        traces = torch.stack(
            [x / (1 + x.abs()), x - x.mean(1, keepdim=True), step / (step.abs() + 3), squashed, still], 2
        )
        traces = 2 * traces.flatten(0, 1).clamp(-1, 1)  # (B * sensors, 5, time)
        encoded = self.encoder(traces)
        pooled = torch.cat([encoded.amax(2), encoded.mean(2), traces.amax(2), traces[..., -8:].mean(2)], dim=1)
        faults = self.head(pooled).reshape(-1, x.shape[1], self.head[-1].out_features)  # (B, sensors, kinds)

        # One softmax over "none" and every pair of sensor and kind; the three heads are its margins.
        none = torch.zeros_like(faults[:, 0, :1])
        identify, locate = faults.logsumexp(1), faults.logsumexp(2)
        detect = locate.logsumexp(1, keepdim=True)
        return torch.cat([none, detect], 1), torch.cat([none, identify], 1), torch.cat([none, locate], 1)


register(
    "shape-net",
    ShapeNet,
    "sensor",
    summary="Two convolutions shared by all sensors, and one output for each sensor",
    source="Our own",
    window=75,
    recipe=Recipe(epochs=20, patience=20, batch=32, learning_rate=1e-2, schedule="one-cycle", inputs="peak"),
)
