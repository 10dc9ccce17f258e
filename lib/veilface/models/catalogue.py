"""The models that `veilface models pull` can get, and the ones that this machine has."""

from dataclasses import dataclass
from pathlib import Path

import platformdirs

from veilface.errors import Explained
from veilface.models.manifest import FILE_NAME, Crop, DetectorName, ModelFolder, Normalisation

SFACE, FACENET = "sface", "facenet-casia"
FACENET_DIMENSION = 128
# An engine that names no model takes the first of these that is installed.
DEFAULTS = (SFACE, FACENET)

ALIGNED = Crop(size=112, alignment="five_point")
# OpenCV's SFace and the ArcFace models converted from MXNet scale their input themselves.
KINDS = {
    "arcface": Normalisation(mean=127.5, scale=127.5),
    "arcface-mxnet": Normalisation(mean=0, scale=1),
    "sface": Normalisation(mean=0, scale=1),
}


@dataclass(frozen=True)
class Source:
    """A publisher's file. Its address may be that of a zip that holds it, and `{hub}` is Hugging Face or a mirror."""

    address: str
    sha256: str
    member: str | None = None
    # Whether the hash is only as other projects record it.
    second_hand: bool = False

    @property
    def download_name(self) -> str:
        return self.address.rpartition("/")[2]

    @property
    def name(self) -> str:
        return self.member or self.download_name


@dataclass(frozen=True)
class Published:
    weights: Source
    licence: str
    normalisation: Normalisation
    crop: Crop = ALIGNED
    detector: DetectorName = "yunet"
    non_commercial: bool = False
    # For a FaceNet checkpoint: the size of its classifier, which tells the two sets of weights apart.
    identities: int = 0


YUNET = Source(
    "{hub}/opencv/face_detection_yunet/resolve/main/face_detection_yunet_2023mar_int8bq.onnx",
    "49f000ec501fef24739071fc7e68267d32209045b6822c0c72dce1da25726f10",
)
_MINIVISION = (
    "https://raw.githubusercontent.com/minivision-ai/Silent-Face-Anti-Spoofing/"
    "b6d5f04ad78778917853b25c778acef6d5626d15/resources/anti_spoof_models"
)
# The liveness model, in the order of its crops. Apache-2.0.
MINIFASNETS = (
    Source(
        f"{_MINIVISION}/2.7_80x80_MiniFASNetV2.pth", "a5eb02e1843f19b5386b953cc4c9f011c3f985d0ee2bb9819eea9a142099bec0"
    ),
    Source(
        f"{_MINIVISION}/4_0_0_80x80_MiniFASNetV1SE.pth",
        "84ee1d37d96894d5e82de5a57df044ef80a58be2b218b5ed7cdfd875ec2f5990",
    ),
)
_FACENET_RELEASE = "https://github.com/timesler/facenet-pytorch/releases/download/v2.2.9"
_INSIGHTFACE_RELEASE = "https://github.com/deepinsight/insightface/releases/download/v0.7"


def _facenet(file: str, sha256: str, training_data: str, identities: int) -> Published:
    return Published(
        Source(f"{_FACENET_RELEASE}/{file}", sha256, second_hand=True),
        f"Code: MIT. Trained on {training_data}; check its terms before any commercial use.",
        Normalisation(mean=127.5, scale=128),
        # Of the margins from 0.06 to 0.24, this one recognises most of LFW. The calibration holds for it alone.
        Crop(size=160, margin=0.1),
        "mtcnn",
        identities=identities,
    )


def _insightface(pack: str, member: str, sha256: str, *, second_hand: bool) -> Published:
    return Published(
        Source(f"{_INSIGHTFACE_RELEASE}/{pack}", sha256, member, second_hand),
        "YuNet: MIT. InsightFace's weights: for non-commercial research only.",
        KINDS["arcface"],
        non_commercial=True,
    )


PUBLISHED = {
    SFACE: Published(
        Source(
            "{hub}/opencv/face_recognition_sface/resolve/main/face_recognition_sface_2021dec_int8bq.onnx",
            "fb143eea07838aa532d1c95df5f69899974ea0140e1fba05e94204be13ed74ee",
        ),
        "YuNet: MIT. SFace: Apache-2.0.",
        KINDS["sface"],
    ),
    FACENET: _facenet(
        "20180408-102900-casia-webface.pt",
        "7a67afdbbc995fce5e10128675e318799a70698c2f433ba75dd7eb9a2f096e7d",
        "CASIA-WebFace",
        10575,
    ),
    "facenet-vggface2": _facenet(
        "20180402-114759-vggface2.pt",
        "281cebca8662831adb987a874bdcb36e73f5b1c6dc5ee5878f305e985625d99b",
        "VGGFace2",
        8631,
    ),
    "buffalo-s": _insightface(
        "buffalo_sc.zip",
        "w600k_mbf.onnx",
        "9cc6e4a75f0e2bf0b1aed94578f144d15175f357bdc05e815e5c4a02b319eb4f",
        second_hand=False,
    ),
    "buffalo-l": _insightface(
        "buffalo_l.zip",
        "w600k_r50.onnx",
        "4c06341c33c2ca1f86781dab0e829f88ad5b64be9fba56e56bc9ebdefc619e43",
        second_hand=True,
    ),
    "auraface": Published(
        Source(
            "{hub}/fal/AuraFace-v1/resolve/af6d057c9b0ec4071d4c49c80e3539258798b609/glintr100.onnx",
            "a7933ea5330113b01c9b60351d8f4c33003f145d8470ac5f0e52ee2effe25c60",
            second_hand=True,
        ),
        "YuNet: MIT. AuraFace: Apache-2.0.",
        KINDS["arcface"],
    ),
}
# Where to go from a model that a gallery has outgrown, with no stricter licence.
LARGER = {FACENET: SFACE, "facenet-vggface2": SFACE, SFACE: "auraface", "buffalo-s": "buffalo-l"}


def how_to_get(model: str = SFACE) -> str:
    return (
        f"Run `veilface models pull {model}`, or set VEILFACE_MODEL_DIR to a ready model folder, "
        "and start Veilface again."
    )


NO_LIVENESS = (
    "The liveness model is not installed, so an engine takes no photos unless its `liveness` is `off`. "
    "Run `veilface models pull liveness`, and start Veilface again."
)


def home() -> Path:
    return platformdirs.user_data_path("veilface") / "models"


def installed(model_dir: Path | None) -> dict[str, ModelFolder]:
    """The default first. `model_dir` is one model's folder, or a folder of them; without it, where `pull` puts them."""
    root = model_dir or home()
    paths = [found.parent for found in sorted(root.glob(f"[!.]*/{FILE_NAME}"))]
    if (root / FILE_NAME).exists() or (model_dir is not None and not paths):
        paths = [root]
    folders: dict[str, ModelFolder] = {}
    for folder in map(ModelFolder, paths):
        if (other := folders.setdefault(folder.manifest.id, folder)) is not folder:
            raise Explained(f"{other.path} and {folder.path} have the same id. Remove one.")
    return {model: folders[model] for model in (*DEFAULTS, *folders) if model in folders}


def required(model_dir: Path | None) -> dict[str, ModelFolder]:
    if not (folders := installed(model_dir)):
        raise Explained(f"No face model is installed. {how_to_get()}")
    return folders


def choose(model_dir: Path | None, model: str | None) -> ModelFolder:
    folders = required(model_dir)
    if model is None and len(folders) == 1:
        (model,) = folders
    if model not in folders:
        raise Explained(f"Give --model one of the installed models: {', '.join(folders)}.")
    return folders[model]
