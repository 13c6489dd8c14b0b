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
from offnormal.nets.network import Network

TOLERANCE = 1e-3  # of an output's largest magnitude; rounding alone gives about 1e-6


class _Explained(nn.Module):
    """A network whose outputs are those of its `explain`."""

    def __init__(self, net: Network) -> None:
        super().__init__()
        self.net = net

    def forward(self, windows: Tensor) -> tuple[Tensor, ...]:
        return tuple(self.net.explain(windows).values())


def export(net: Network, example: Array) -> Graph:
    """The graph of `net`, for any batch size, checked against it on `example`: a few windows (B, channels, time).

    Its outputs are those of `Network.explain`, in that order and under those names.
    """
    module = _Explained(net).eval()
    # Traced on two windows and checked on other counts, so that a batch size fixed in the graph shows.
    windows = torch.tensor(np.resize(example, (max(3, len(example)), *example.shape[1:])), dtype=torch.float32)
    with torch.no_grad():
        expected = {name: output.numpy() for name, output in net.explain(windows).items()}
    try:
        graph = Graph(_traced(module, windows[:2], list(expected)))
    except torch.onnx.OnnxExporterError as error:
        raise _refusal(net, "cannot be exported") from error
    for count in (1, len(windows)):
        for got, wanted in zip(graph(windows[:count].numpy()), expected.values(), strict=True):
            limit = TOLERANCE * max(1.0, np.abs(wanted).max())
            if got.shape != wanted[:count].shape or not np.abs(got - wanted[:count]).max() <= limit:
                raise _refusal(net, "gives other outputs once it is exported")
    return graph


def _traced(module: nn.Module, windows: Tensor, names: list[str]) -> bytes:
    disabled = logging.root.manager.disable
    logging.disable(logging.ERROR)  # the exporter remarks on every optional package that is absent
    try:
        with warnings.catch_warnings(action="ignore"):
            batch = {0: torch.export.Dim.DYNAMIC}
            program = torch.onnx.export(
                module, (windows,), output_names=names, dynamic_shapes=(batch,), dynamo=True, verbose=False
            )
    finally:
        logging.disable(disabled)
    assert program is not None
    ClearMetadataAndDocStringPass()(program.model)  # it holds stack traces, with the paths and code of this machine
    return bytes(program.model_proto.SerializeToString())


def _refusal(net: Network, fault: str) -> InputError:
    return InputError(
        f"{type(net.layers).__name__} {fault}. Its forward pass must use "
        "operators that ONNX has, and must not branch on its input's values or batch size."
    )
