"""The models that `veilface models pull` can get, and the ones that this machine has."""

from dataclasses import dataclass
from pathlib import Path

import platformdirs

from veilface.errors import Explained
from veilface.models.manifest import FILE_NAME, Calibration, ModelFolder, Point

DEFAULT_MODEL = "facenet-casia"
DEFAULT_DIMENSION = 128

HOW_TO_GET_ONE = (
    "Run `veilface models pull`, or set VEILFACE_MODEL_DIR to a ready model folder, and start Veilface again."
)

DEFAULT_CALIBRATION = Calibration(
    source="All pairs of 4,132 photos of 2,869 people of Labeled Faces in the Wild",
    points=(
        Point(pair_rate=1e-1, distance=1.255),
        Point(pair_rate=1e-2, distance=1.114, miss_rate=0.009),
        Point(pair_rate=1e-3, distance=1.004, miss_rate=0.049),
        Point(pair_rate=1e-4, distance=0.911, miss_rate=0.15),
        Point(pair_rate=1e-5, distance=0.83, miss_rate=0.29),
        Point(pair_rate=1.2e-6, distance=0.725, miss_rate=0.57),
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
    if (root / FILE_NAME).exists() or (model_dir is not None and not paths):
        paths = [root]
    folders: dict[str, ModelFolder] = {}
    for folder in map(ModelFolder, paths):
        if (other := folders.setdefault(folder.manifest.id, folder)) is not folder:
            raise Explained(f"{other.path} and {folder.path} have the same id. Remove one.")
    return folders


def choose(model_dir: Path | None, model: str | None) -> ModelFolder:
    folders = installed(model_dir)
    if not folders:
        raise Explained(f"No face model is installed. {HOW_TO_GET_ONE}")
    if model is None and len(folders) == 1:
        (model,) = folders
    if model not in folders:
        raise Explained(f"Give --model one of the installed models: {', '.join(folders)}.")
    return folders[model]
