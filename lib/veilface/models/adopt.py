"""Make a model folder from a user's own ONNX embedder."""

import hashlib
import tempfile
from pathlib import Path

from veilface.ckks.parameters import MAX_DIMENSION
from veilface.errors import Explained
from veilface.faces.network import Network
from veilface.models.catalogue import PUBLISHED
from veilface.models.manifest import FILE_NAME, NETWORKS, Crop, Manifest, ModelFolder, Normalisation

_SIZE = 112

# OpenCV's SFace and the ArcFace models converted from MXNet scale their input themselves.
KINDS = {
    "arcface": Normalisation(mean=127.5, scale=127.5),
    "arcface-mxnet": Normalisation(mean=0, scale=1),
    "sface": Normalisation(mean=0, scale=1),
}


def adopt(embedder: Path, model: str, kind: str, detector: ModelFolder, folder: Path) -> ModelFolder:
    """The folder appears whole or not at all. `detector` lends its MTCNN."""
    if kind not in KINDS:
        raise Explained(f"--kind is one of {', '.join(KINDS)}.")
    if model in PUBLISHED:
        raise Explained(f"The id {model} stands for other weights, whose templates would not compare. Choose another.")
    if folder.exists():
        raise Explained(f"{folder} exists already. Choose another id or --out.")
    files = {name: embedder.read_bytes() if name == "embedder.onnx" else detector.read(name) for name in NETWORKS}
    dimension = Network(files["embedder.onnx"], parallel=False).output_size(_SIZE)
    if not 2 <= dimension <= MAX_DIMENSION:
        raise Explained(f"{embedder} gives {dimension:,} numbers, and an embedding has 2 to {MAX_DIMENSION:,}.")
    manifest = Manifest(
        version=1,
        id=model,
        dimension=dimension,
        crop=Crop(size=_SIZE, alignment="five_point"),
        normalisation=KINDS[kind],
        files={name: hashlib.sha256(content).hexdigest() for name, content in files.items()},
        licence="Unknown: check the terms of the weights and of their training data.",
    )
    folder.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=".partial-", dir=folder.parent) as scratch:
        partial = Path(scratch, "model")
        partial.mkdir()
        for name, content in (files | {FILE_NAME: manifest.model_dump_json(indent=2).encode()}).items():
            (partial / name).write_bytes(content)
        partial.rename(folder)
    return ModelFolder(folder)
