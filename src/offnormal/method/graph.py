"""An exported network, run on ONNX Runtime."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from offnormal.core.run import Array
from offnormal.method.parts import part


@part("graph")
@dataclass(frozen=True)
class Graph:
    """An ONNX graph with one float32 input, whose first axis is the batch."""

    onnx: bytes

    def __reduce__(self) -> tuple[Any, ...]:
        return Graph, (self.onnx,)  # for joblib and multiprocessing: a session cannot be copied

    @cached_property
    def _session(self) -> Any:
        import onnxruntime

        onnxruntime.disable_telemetry_events()  # those of Windows, which ORT_DISABLE_TELEMETRY does not reach
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1  # assets run side by side; threads inside one graph only compete
        return onnxruntime.InferenceSession(self.onnx, options, providers=["CPUExecutionProvider"])

    def __call__(self, batch: Array) -> list[Array]:
        """The graph's outputs, in order."""
        if not len(batch):  # a recurrent operator aborts the whole process on an empty batch
            return [output[:0] for output in self(np.zeros((1, *batch.shape[1:])))]
        feed = {self._session.get_inputs()[0].name: np.ascontiguousarray(batch, dtype=np.float32)}
        return list(self._session.run(None, feed))
