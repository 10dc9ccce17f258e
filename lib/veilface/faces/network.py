import os

import numpy as np
from numpy.typing import NDArray

from veilface.errors import Explained
from veilface.runtime.cores import cores

# onnxruntime reports to Microsoft, from the moment that it is loaded. Its own function to stop that comes too late.
os.environ["ORT_DISABLE_TELEMETRY"] = "1"

import onnxruntime

Floats = NDArray[np.float32]


class Network:
    """An ONNX model with one input. Threads may share it."""

    def __init__(self, model: bytes, *, parallel: bool) -> None:
        options = onnxruntime.SessionOptions()
        options.log_severity_level = 3
        options.intra_op_num_threads = min(4, cores()) if parallel else 1
        # Threads spin only from one layer to the next. Any longer would take the cores from other requests.
        options.add_session_config_entry("session.intra_op.spin_duration_us", "30")
        options.add_session_config_entry("session.force_spinning_stop", "1")
        try:
            self._session = onnxruntime.InferenceSession(model, options, providers=["CPUExecutionProvider"])
        except Exception as error:  # Its exceptions share no base.
            raise Explained(f"The model is not an ONNX file that onnxruntime can load: {error}") from None
        self._input = self._session.get_inputs()[0].name

    def __call__(self, batch: Floats) -> list[Floats]:
        outputs: list[Floats] = self._session.run(None, {self._input: batch})
        return outputs

    def output_size(self, side: int) -> int:
        """Runs it once, which also warms it up."""
        try:
            return self(np.zeros((1, 3, side, side), np.float32))[0].size
        except Exception:
            takes = ", ".join(f"{each.type} {each.shape}" for each in self._session.get_inputs())
            raise Explained(f"The model must take one tensor(float) [1, 3, {side}, {side}], not {takes}.") from None
