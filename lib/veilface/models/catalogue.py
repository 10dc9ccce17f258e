"""The models that `veilface models pull` can get, and the ones that this machine has."""

from dataclasses import dataclass
from pathlib import Path

import platformdirs

from veilface.models.manifest import FILE_NAME, Calibration, ModelFolder, Point

DEFAULT_MODEL = "facenet-casia"
DEFAULT_DIMENSION = 128

HOW_TO_GET_ONE = (
    "Run `veilface models pull`, or set VEILFACE_MODEL_DIR to a ready model folder, and start Veilface again."
)

DEFAULT_CALIBRATION = Calibration(
    source="All pairs of Labeled Faces in the Wild; box crops, no alignment",
    points=(
        Point(pair_rate=1e-3, distance=1.006),
        Point(pair_rate=1e-4, distance=0.912),
        Point(pair_rate=1e-5, distance=0.828),
        Point(pair_rate=1e-6, distance=0.704),
    ),
)

_RELEASES = "https://github.com/timesler/facenet-pytorch/releases/download/v2.2.9"


@dataclass(frozen=True)
class Published:
    url: str
    training_data: str
    # The size of the checkpoint's classifier, which tells the two sets of weights apart.
    identities: int
    calibration: Calibration | None = None


PUBLISHED = {
    DEFAULT_MODEL: Published(
        f"{_RELEASES}/20180408-102900-casia-webface.pt", "CASIA-WebFace", 10575, DEFAULT_CALIBRATION
    ),
    "facenet-vggface2": Published(f"{_RELEASES}/20180402-114759-vggface2.pt", "VGGFace2", 8631),
}


def home() -> Path:
    return platformdirs.user_data_path("veilface") / "models"


def installed(model_dir: Path | None) -> dict[str, ModelFolder]:
    """`model_dir` is one model's folder, or a folder of them. Without it, look where `pull` puts them."""
    root = model_dir or home()
    paths = [found.parent for found in sorted(root.glob(f"[!.]*/{FILE_NAME}"))]
    if model_dir is not None and (not paths or (model_dir / FILE_NAME).exists()):
        paths = [model_dir]
    return {folder.manifest.id: folder for folder in map(ModelFolder, paths)}
