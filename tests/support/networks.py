"""Most tests show the same models the same two portraits. Each is loaded once, and works out each answer once."""

import hashlib

from veilface.faces.network import onnxruntime

_MOST_ANSWERS = 1000
_Session = onnxruntime.InferenceSession
_sessions = {}


class _Remembering(_Session):
    def __init__(self, model, options, **more):
        options.intra_op_num_threads = 1  # The other cores are running other tests.
        super().__init__(model, options, **more)
        self._answers = {}

    def run(self, names, inputs):
        (batch,) = inputs.values()
        seen = batch.shape, batch.dtype, hashlib.sha256(batch.tobytes()).digest()
        if (answer := self._answers.get(seen)) is None:
            if len(self._answers) > _MOST_ANSWERS:
                self._answers.clear()
            answer = self._answers[seen] = super().run(names, inputs)
        return [output.copy() for output in answer]


def remembering_session(model, options, **more):
    """In place of `onnxruntime.InferenceSession`."""
    if (digest := hashlib.sha256(model).digest()) not in _sessions:
        _sessions[digest] = _Remembering(model, options, **more)
    return _sessions[digest]
