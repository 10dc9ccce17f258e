import numpy as np

from veilface.faces import network
from veilface.models.manifest import ModelFolder


def test_calls_that_come_together_get_a_core_each_and_the_same_answer(model_dir, rng, monkeypatch):
    monkeypatch.setattr(network, "cores", lambda: 2)
    shared = network.Network(ModelFolder(model_dir / "sface").read("yunet.onnx"), parallel=True)
    picture = rng.uniform(0, 255, (1, 3, 96, 96)).astype(np.float32)
    alone = shared(picture)
    assert list(shared._sessions) == [2]
    with shared._in_use:
        crowded = shared(picture)
    assert list(shared._sessions) == [2, 1]
    assert all(np.allclose(a, b, atol=1e-5) for a, b in zip(alone, crowded, strict=True))
