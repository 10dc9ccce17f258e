"""The models that `make test-models` builds."""

from functools import cache
from pathlib import Path

import pytest

from veilface.faces.model import FaceModel
from veilface.models.manifest import LIVENESS, ModelFolder
from veilface.models.tables import Calibration, Point

MODEL_DIR = Path(__file__).parents[2] / ".cache" / "test-models"
MODELS = ("sface", "facenet-casia", "buffalo-s")
# One with each detector.
DETECTING = MODELS[:2]

_ROWS = [(1e-1, 1.255, None), (1e-2, 1.114, 0.009), (1e-3, 1.004, 0.049), (1e-4, 0.911, 0.15), (1e-5, 0.83, 0.29)]
# FaceNet's table when it is made on LFW alone.
ON_LFW = Calibration(
    source="LFW", points=[Point(pair_rate=r, distance=d, miss_rate=m) for r, d, m in [*_ROWS, (1.2e-6, 0.725, 0.57)]]
)


def require_liveness_model():
    if not (MODEL_DIR / "sface" / LIVENESS).exists():
        pytest.skip("`make test-models` found the liveness model neither in the test data nor at its publisher")


@cache
def loaded(model):
    return FaceModel(ModelFolder(MODEL_DIR / model))
