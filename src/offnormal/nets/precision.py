"""The arithmetic that a recipe states, on any device: float32, or bfloat16 where it asks for that."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

import torch
from torch import nn


def has_bfloat16(device: torch.device) -> bool:
    """Whether the hardware computes in bfloat16. Emulating it is slower than float32."""
    if device.type == "cuda":
        return torch.cuda.is_bf16_supported(including_emulation=False)
    return device.type == "cpu" and torch.cpu.get_capabilities().get("avx512_bf16", False)


@contextmanager
def stated_precision(net: nn.Module) -> Iterator[None]:
    """Turn off two shortcuts that PyTorch takes on CUDA, and put the caller's settings back afterwards.

    It rounds float32 convolutions to TF32. Under autocast it may also run a recurrent layer in float16, whose small
    gradients vanish, although bfloat16 was asked for. Here those layers stay in float32.
    """
    backends: Any = torch.backends  # its settings have no annotations
    with ExitStack() as restore:
        for operator in (backends.cuda.matmul, backends.cudnn.conv, backends.cudnn.rnn):
            restore.callback(setattr, operator, "fp32_precision", operator.fp32_precision)
            operator.fp32_precision = "ieee"
        for layer in net.modules():
            if isinstance(layer, nn.RNNBase):
                restore.enter_context(_outside_cuda_autocast(layer))
        yield


@contextmanager
def _outside_cuda_autocast(layer: nn.RNNBase) -> Iterator[None]:
    suspended = False

    def before(_: nn.Module, given: tuple[Any, ...]) -> tuple[Any, ...]:
        nonlocal suspended
        suspended = torch.is_autocast_enabled("cuda")
        torch.set_autocast_enabled("cuda", False)
        return (given[0].float(), *given[1:]) if suspended else given

    def after(*_: Any) -> None:
        torch.set_autocast_enabled("cuda", suspended)

    with layer.register_forward_pre_hook(before), layer.register_forward_hook(after):
        yield
