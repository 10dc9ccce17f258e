import os

import numpy as np
from numpy.typing import NDArray

# onnxruntime reports to Microsoft, from the moment that it is loaded. Its own function to stop that comes too late.
os.environ["ORT_DISABLE_TELEMETRY"] = "1"

import onnxruntime

Floats = NDArray[np.float32]


class Network:
    """An ONNX model with one input. Threads may share it."""

    def __init__(self, model: bytes, *, parallel: bool) -> None:
        options = onnxruntime.SessionOptions()
        options.log_severity_level = 3
        options.intra_op_num_threads = min(4, os.cpu_count() or 1) if parallel else 1
        # Idle threads that spin would take the cores from the search that follows.
        options.add_session_config_entry("session.intra_op.allow_spinning", "0")
        self._session = onnxruntime.InferenceSession(model, options, providers=["CPUExecutionProvider"])
        self._input = self._session.get_inputs()[0].name

    def __call__(self, batch: Floats) -> list[Floats]:
        outputs: list[Floats] = self._session.run(None, {self._input: batch})
        return outputs
