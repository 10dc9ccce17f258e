import os
import threading
import time

import numpy as np
from numpy.typing import NDArray

from veilface.errors import Explained
from veilface.runtime.cores import cores

# onnxruntime reports to Microsoft, from the moment that it is loaded. Its own function to stop that comes too late.
os.environ["ORT_DISABLE_TELEMETRY"] = "1"

import onnxruntime

Floats = NDArray[np.float32]

_CROWDED_SECONDS = 1


class Network:
    """An ONNX model with one input. Threads may share it.

    A `parallel` one spreads a call over several cores. That wastes a third of their time when calls come together, so
    those get a core each, from a second copy of the network that is made when it is first needed.
    """

    def __init__(self, model: bytes, *, parallel: bool) -> None:
        self._model, self._threads = model, min(4, cores()) if parallel else 1
        self._sessions = {self._threads: _session(model, self._threads)}
        self._input = self._sessions[self._threads].get_inputs()[0].name
        self._in_use, self._loading, self._crowded_until = threading.Lock(), threading.Lock(), 0.0

    def __call__(self, batch: Floats) -> list[Floats]:
        if not self._in_use.acquire(blocking=False):
            self._crowded_until = time.monotonic() + _CROWDED_SECONDS
            return self._run(batch, 1)
        try:
            return self._run(batch, 1 if time.monotonic() < self._crowded_until else self._threads)
        finally:
            self._in_use.release()

    def _run(self, batch: Floats, threads: int) -> list[Floats]:
        if threads not in self._sessions:
            with self._loading:
                self._sessions[threads] = self._sessions.get(threads) or _session(self._model, threads)
        outputs: list[Floats] = self._sessions[threads].run(None, {self._input: batch})
        return outputs

    def output_size(self, side: int) -> int:
        """Runs it once, which also warms it up."""
        try:
            return self(np.zeros((1, 3, side, side), np.float32))[0].size
        except Exception:
            takes = ", ".join(f"{each.type} {each.shape}" for each in self._sessions[self._threads].get_inputs())
            raise Explained(f"The model must take one tensor(float) [1, 3, {side}, {side}], not {takes}.") from None


def _session(model: bytes, threads: int) -> onnxruntime.InferenceSession:
    options = onnxruntime.SessionOptions()
    options.log_severity_level = 3
    options.intra_op_num_threads = threads
    # Threads spin only from one layer to the next. Any longer would take the cores from other requests.
    options.add_session_config_entry("session.intra_op.spin_duration_us", "30")
    options.add_session_config_entry("session.force_spinning_stop", "1")
    try:
        return onnxruntime.InferenceSession(model, options, providers=["CPUExecutionProvider"])
    except Exception as error:  # Its exceptions share no base.
        raise Explained(f"The model is not an ONNX file that onnxruntime can load: {error}") from None
