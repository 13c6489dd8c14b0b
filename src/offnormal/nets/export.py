"""A trained network to a graph that the runtime can run without torch."""

import logging
import warnings

import numpy as np
import torch
from onnx_ir.passes.common import ClearMetadataAndDocStringPass
from torch import Tensor, nn

from offnormal.core.errors import InputError
from offnormal.core.run import Array
from offnormal.method.graph import Graph
from offnormal.nets.inputs import Network
from offnormal.nets.loop import outputs_of

TOLERANCE = 1e-3  # of an output's largest magnitude; rounding alone gives about 1e-6


class _Explained(nn.Module):
    """A network's `explain` where it has one: its outputs, then its evidence."""

    def __init__(self, net: nn.Module) -> None:
        super().__init__()
        self.net = net

    def forward(self, windows: Tensor) -> tuple[Tensor, ...]:
        return outputs_of(getattr(self.net, "explain", self.net)(windows))


def export(net: nn.Module, example: Array) -> Graph:
    """The graph of `net`, for any batch size, checked against it on `example`: a few windows (B, channels, time)."""
    module = _Explained(net).eval()
    # Traced on two windows and checked on other counts, so that a batch size fixed in the graph shows.
    windows = torch.tensor(np.resize(example, (max(3, len(example)), *example.shape[1:])), dtype=torch.float32)
    with torch.no_grad():
        expected = [output.numpy() for output in module(windows)]
    try:
        graph = Graph(_traced(module, windows[:2]))
    except torch.onnx.OnnxExporterError as error:
        raise _refusal(net, "cannot be exported") from error
    for count in (1, len(windows)):
        for got, wanted in zip(graph(windows[:count].numpy()), expected, strict=True):
            limit = TOLERANCE * max(1.0, np.abs(wanted).max())
            if got.shape != wanted[:count].shape or not np.abs(got - wanted[:count]).max() <= limit:
                raise _refusal(net, "gives other outputs once it is exported")
    return graph


def _traced(module: nn.Module, windows: Tensor) -> bytes:
    disabled = logging.root.manager.disable
    logging.disable(logging.ERROR)  # the exporter remarks on every optional package that is absent
    try:
        with warnings.catch_warnings(action="ignore"):
            batch = {0: torch.export.Dim.DYNAMIC}
            program = torch.onnx.export(module, (windows,), dynamic_shapes=(batch,), dynamo=True, verbose=False)
    finally:
        logging.disable(disabled)
    assert program is not None
    ClearMetadataAndDocStringPass()(program.model)  # it holds stack traces, with the paths and code of this machine
    return bytes(program.model_proto.SerializeToString())


def _refusal(net: nn.Module, fault: str) -> InputError:
    return InputError(
        f"{type(net.layers if isinstance(net, Network) else net).__name__} {fault}. Its forward pass must use "
        "operators that ONNX has, and must not branch on its input's values or batch size."
    )
