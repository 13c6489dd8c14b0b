"""A trained network to a graph that the runtime can run without torch."""

import io
import warnings

import numpy as np
import torch
from torch import Tensor, nn

from offnormal.core.errors import InputError
from offnormal.core.run import Array
from offnormal.method.graph import Graph
from offnormal.nets.loop import outputs_of

TOLERANCE = 1e-3  # of an output's largest magnitude; rounding alone gives about 1e-6

torch.onnx.register_custom_op_symbolic("aten::asinh", lambda graph, x: graph.op("Asinh", x), 17)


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
    names = [f"output{index}" for index in range(len(expected))]
    file = io.BytesIO()
    with warnings.catch_warnings(action="ignore"):
        torch.onnx.export(
            module,
            (windows[:2],),
            file,  # type: ignore[arg-type]
            input_names=["windows"],
            output_names=names,
            dynamic_axes={name: {0: "batch"} for name in ["windows", *names]},
            opset_version=17,
            dynamo=False,  # the tracer takes a fraction of a second, and keeps a recurrent layer as one operator
        )
    graph = Graph(file.getvalue())
    for count in (1, len(windows)):
        for got, wanted in zip(graph(windows[:count].numpy()), expected, strict=True):
            limit = TOLERANCE * max(1.0, np.abs(wanted).max())
            if got.shape != wanted[:count].shape or not np.abs(got - wanted[:count]).max() <= limit:
                raise InputError(
                    f"The exported graph of {type(net).__name__} does not give the network's outputs. "
                    "Its forward pass must not branch on its input's values or batch size."
                )
    return graph
