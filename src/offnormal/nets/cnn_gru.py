"""CNN-GRU, with or without attention over the GRU's steps."""

from functools import partial

from torch import Tensor, nn

from offnormal.nets.dmca_bigrun import register_comparison
from offnormal.nets.layers import conv1d


class CNNGRU(nn.Module):
    """(B, channels, time) -> logits (B, classes)."""

    def __init__(self, channels: int, length: int, classes: int, *, attention: bool = False) -> None:
        super().__init__()
        pool = nn.MaxPool1d(2, ceil_mode=True)
        self.convolutions = nn.Sequential(conv1d(channels, 32, 5), pool, conv1d(32, 64, 3), pool)
        self.gru = nn.GRU(64, 64)
        self.score = nn.Sequential(nn.Linear(64, 64), nn.Tanh(), nn.Linear(64, 1, bias=False)) if attention else None
        self.classifier = nn.Sequential(nn.Dropout(0.5), nn.Linear(64, classes))

    def forward(self, x: Tensor) -> Tensor:
        steps, _ = self.gru(self.convolutions(x).permute(2, 0, 1))  # (L / 4, B, 64)
        return self.classifier(steps[-1] if self.score is None else (self.score(steps).softmax(0) * steps).sum(0))


register_comparison("cnn-gru", CNNGRU, summary="Two convolutions and a GRU")
register_comparison("att-cnn-gru", partial(CNNGRU, attention=True), summary="ATT-1D CNN-GRU: attention over its steps")
