"""An architecture behind its inputs, and the named outputs that it gives."""

from typing import NamedTuple, TypeAlias

import torch
from torch import Tensor, nn

from offnormal.core.run import Array
from offnormal.nets.inputs import Inputs

Logits: TypeAlias = Tensor | tuple[Tensor, ...]  # of one head, or of several

LEAST_TOTAL = 0.01  # of a window's contributions, far below healthy noise: shares of less would be rounding errors


class Explanation(NamedTuple):
    """What an architecture's `explain` gives."""

    logits: Logits
    attention: Tensor | None = None  # (B, parts) shares of the window, oldest first
    sensitivity: Tensor | None = None  # (B, inputs, time) of what it attends to, to each of its inputs


class Network(nn.Module):
    """It takes plain readings (B, channels, time). `healthy` holds such windows, from which contributions count."""

    usual: Tensor

    def __init__(self, inputs: Inputs, layers: nn.Module, healthy: Array) -> None:
        super().__init__()
        self.inputs, self.layers = inputs, layers
        shown = inputs(torch.tensor(healthy, dtype=torch.float32).contiguous())
        self.register_buffer("usual", shown.mean((0, 2))[:, None])

    def forward(self, x: Tensor) -> Logits:
        with torch.autocast(x.device.type, enabled=False):  # bfloat16 would round small steps to nothing
            shown = self.inputs(x)
        return self.layers(shown)

    def explain(self, x: Tensor) -> dict[str, Tensor]:
        """Each head's logits; then `attention` and `contributions` (B, channels), where the architecture has them."""
        shown = self.inputs(x)
        explain = getattr(self.layers, "explain", self.layers)
        found = explain(shown)
        logits, attention, sensitivity = found if isinstance(found, Explanation) else Explanation(found)
        outputs = named_logits(logits)
        if attention is not None:
            outputs["attention"] = attention
        if sensitivity is not None:
            of_inputs = (sensitivity * (shown - self.usual)).sum(2)
            of_channels = of_inputs.unflatten(1, (self.inputs.planes, -1)).sum(1).relu()
            outputs["contributions"] = of_channels / of_channels.sum(1, keepdim=True).clamp(min=LEAST_TOTAL)
        return outputs


def outputs_of(logits: Logits) -> tuple[Tensor, ...]:
    """A network's outputs as a tuple, whether it has one or several."""
    return (logits,) if isinstance(logits, Tensor) else tuple(logits)


def named_logits(logits: Logits) -> dict[str, Tensor]:
    """Each head's logits, under its name in an exported graph."""
    return {f"logits_{head}": output for head, output in enumerate(outputs_of(logits))}
