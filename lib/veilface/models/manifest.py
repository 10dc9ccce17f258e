"""A model is a folder of ONNX files and the `manifest.json` that describes them."""

import hashlib
import json
import shutil
import tempfile
from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Literal, Self

from pydantic import BaseModel, ConfigDict, Field, FiniteFloat, ValidationError, model_validator

from veilface.api import MAX_DIMENSION
from veilface.errors import Explained
from veilface.files import replacing
from veilface.models import tables
from veilface.models.tables import Calibration

FILE_NAME = "manifest.json"
EMBEDDER, LIVENESS = "embedder.onnx", "liveness.onnx"
DetectorName = Literal["mtcnn", "yunet"]
DETECTOR_FILES: dict[DetectorName, tuple[str, ...]] = {
    "mtcnn": ("pnet.onnx", "rnet.onnx", "onet.onnx"),
    "yunet": ("yunet.onnx",),
}


class _Part(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid")


class Crop(_Part):
    """A square: the detector's box, grown on every side by `margin` times its mean side, or ArcFace's alignment."""

    size: int = Field(ge=16, le=1024)
    alignment: Literal["box", "five_point"] = "box"
    margin: float = Field(0.0, ge=0, le=1)


class Normalisation(_Part):
    """The network takes a plane for each channel, as (value - mean) / scale."""

    mean: float
    scale: float = Field(gt=0)
    channels: Literal["rgb", "bgr"] = "rgb"


class Origin(_Part):
    """The publisher's files, and one digest of the files that were made from them."""

    sources: dict[str, str] = Field(description="SHA-256 by file name.")
    made: str


class Manifest(_Part):
    version: Literal[1, 2] = 2
    id: str = Field(min_length=1, max_length=256)
    dimension: int = Field(ge=2, le=MAX_DIMENSION)
    detector: DetectorName = "mtcnn"
    crop: Crop
    normalisation: Normalisation
    files: dict[str, str] = Field(description="SHA-256 by file name.")
    # Apart from `files`, since templates do not depend on it.
    liveness: str | None = Field(None, description="SHA-256 of the liveness model, if the folder has it.")
    origin: Origin | None = None
    licence: str
    calibration: Calibration | None = None
    earlier_calibrations: tuple[Calibration, ...] = Field((), description="Those that were replaced, the oldest first.")
    principal_axes: list[list[FiniteFloat]] | None = Field(None, min_length=1, description="The leading first.")

    @model_validator(mode="after")
    def _axes_fit(self) -> Self:
        if any(len(axis) != self.dimension for axis in self.principal_axes or ()):
            raise ValueError("each principal axis must have the model's dimension")
        return self

    @property
    def fingerprints(self) -> list[str]:
        """Two models give comparable templates if they have one of these in common.

        The last bits of an export depend on the processor, so files that are as they were made also go by their
        sources.
        """
        weights = [self.files]
        if self.origin and self.origin.made == digest(self.files):
            weights.append(self.origin.sources)
        crop, scaling = self.crop, self.normalisation
        # Engines store these, so a field that is added later must not change them.
        steps = [self.detector, crop.size, crop.alignment, crop.margin, scaling.mean, scaling.scale, scaling.channels]
        return [digest([self.dimension, steps, hashes]) for hashes in weights]


class ModelFolder:
    def __init__(self, path: Path) -> None:
        self.path = path
        try:
            self.manifest = _upgraded(Manifest.model_validate_json((path / FILE_NAME).read_bytes()))
        except OSError:
            raise Explained(
                f"{path} is not a model folder: it has no readable {FILE_NAME}. `veilface models pull` makes one."
            ) from None
        except ValidationError as error:
            fault = error.errors()[0]
            field = ".".join(map(str, fault["loc"])) or "JSON"
            raise Explained(f"{path / FILE_NAME} is not valid: {field}: {fault['msg']}.") from None

    @classmethod
    def create(cls, path: Path, sources: Mapping[str, str] | None = None, **fields: object) -> "ModelFolder":
        """Writes the manifest of the networks that are in `path`."""
        files = {file.name: file_hash(file) for file in sorted(path.glob("*.onnx"))}
        origin = sources and Origin(sources=dict(sources), made=digest(files))
        (path / FILE_NAME).write_text(_as_text(Manifest.model_validate(fields | {"files": files, "origin": origin})))
        return cls(path)

    def rewrite(self, **changes: object) -> None:
        self.manifest = Manifest.model_validate(dict(self.manifest) | changes)
        self._write(FILE_NAME, _as_text(self.manifest).encode())

    def add_liveness(self, network: bytes) -> None:
        self._write(LIVENESS, network)
        self.rewrite(liveness=hashlib.sha256(network).hexdigest())

    def _write(self, name: str, content: bytes) -> None:
        with replacing(self.path / name) as partial:
            partial.write_bytes(content)
            shutil.copymode(self.path / FILE_NAME, partial)  # The services may run as another user.

    def read(self, name: str) -> bytes:
        """A file's content, which must be what the manifest promises."""
        advice = "Get the model again, with `veilface models pull ID --force` or `veilface models add`."
        if name == LIVENESS:
            advice = "Run `veilface models pull liveness`, which puts it back."
        try:
            content = (self.path / name).read_bytes()
        except OSError:
            raise Explained(f"{self.path / name} is missing. {advice}") from None
        if hashlib.sha256(content).hexdigest() != (self.manifest.files | {LIVENESS: self.manifest.liveness}).get(name):
            raise Explained(f"{self.path / name} does not have the hash in its manifest. {advice}")
        return content


def are_comparable(bound: Collection[str] | None, installed: Collection[str] | None) -> bool:
    """An engine's fingerprints, and a model's. Either may have none yet."""
    return not (bound and installed) or not set(bound).isdisjoint(installed)


def other_weights(engine_id: str, model: str) -> str:
    return (
        f"The installed {model} has other files or preprocessing than the one that made engine {engine_id}'s "
        "templates, so the engine takes no photos. Put that model's folder back, or make the templates again from the "
        f"kept photos: `veilface engines move {engine_id} {model}`."
    )


@contextmanager
def building(folder: Path, *, overwrite: bool = False) -> Iterator[Path]:
    """An empty folder that takes the place of `folder`, whole, unless the block raises."""
    folder = folder.resolve()
    _in_the_way(folder, overwrite)
    folder.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=".partial-", dir=folder.parent) as scratch:
        (partial := Path(scratch, "model")).mkdir()
        yield partial
        for path in _in_the_way(folder, overwrite):  # Again, since a download takes minutes.
            path.unlink()
        partial.rename(folder)


def file_hash(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def digest(document: object) -> str:
    return hashlib.sha256(json.dumps(document, sort_keys=True).encode()).hexdigest()


def _in_the_way(folder: Path, overwrite: bool) -> list[Path]:
    """The files that may go to make room. One's own network can have the same name as ours."""
    ours = {FILE_NAME, EMBEDDER, LIVENESS}.union(*DETECTOR_FILES.values())
    present = list(folder.iterdir()) if folder.is_dir() else []
    if folder.is_file() or any(path.name not in ours or path.is_dir() for path in present):
        raise Explained(f"{folder} holds other files than a model's. Choose a new or empty folder.")
    if present and not overwrite:
        raise Explained(f"{folder} is not empty. Choose another folder, or give `veilface models pull` --force.")
    return present


def _as_text(manifest: Manifest) -> str:
    return manifest.model_dump_json(indent=2) + "\n"


def _upgraded(manifest: Manifest) -> Manifest:
    if manifest.version == 2:
        return manifest
    table = manifest.calibration and tables.corrected(manifest.calibration)
    return manifest.model_copy(update={"version": 2, "calibration": table})
