"""A model is a folder of ONNX files and the `manifest.json` that describes them."""

import hashlib
import itertools
from pathlib import Path
from typing import Annotated, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, FiniteFloat, ValidationError, model_validator

from veilface.ckks.parameters import MAX_DIMENSION
from veilface.errors import Explained

FILE_NAME = "manifest.json"
NETWORKS = ("pnet.onnx", "rnet.onnx", "onet.onnx", "embedder.onnx")


class _Part(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid")


class Point(_Part):
    """Of pairs of different people, `pair_rate` lie within `distance` of each other."""

    pair_rate: float = Field(gt=0, lt=1)
    distance: float = Field(gt=0, lt=2)
    # Of pairs of the same person, the share that lie further apart.
    miss_rate: float | None = Field(None, ge=0, le=1)


class Calibration(_Part):
    source: str
    points: Annotated[tuple[Point, ...], Field(min_length=2)]

    @model_validator(mode="after")
    def _falling(self) -> Self:
        for loose, strict in itertools.pairwise(self.points):
            if strict.pair_rate >= loose.pair_rate or strict.distance >= loose.distance:
                raise ValueError("each point must have a lower rate and distance than the one before")
        return self


class Crop(_Part):
    """A square: the detector's box, grown on every side by `margin` times its mean side, or ArcFace's alignment."""

    size: int = Field(ge=16, le=1024)
    alignment: Literal["box", "five_point"] = "box"
    margin: float = Field(0, ge=0, le=1)


class Normalisation(_Part):
    """The network takes a plane for each channel, as (value - mean) / scale."""

    mean: float
    scale: float = Field(gt=0)
    channels: Literal["rgb", "bgr"] = "rgb"


class Manifest(_Part):
    version: Literal[1]
    id: str = Field(min_length=1, max_length=256)
    dimension: int = Field(ge=2, le=MAX_DIMENSION)
    crop: Crop
    normalisation: Normalisation
    files: dict[str, str] = Field(description="SHA-256 by file name.")
    licence: str
    calibration: Calibration | None = None
    principal_axes: list[list[FiniteFloat]] | None = Field(None, min_length=1, description="The leading first.")

    @model_validator(mode="after")
    def _axes_fit(self) -> Self:
        if any(len(axis) != self.dimension for axis in self.principal_axes or ()):
            raise ValueError("each principal axis must have the model's dimension")
        return self


class ModelFolder:
    def __init__(self, path: Path) -> None:
        self.path = path
        try:
            self.manifest = Manifest.model_validate_json((path / FILE_NAME).read_bytes())
        except OSError:
            raise Explained(
                f"{path} is not a model folder: it has no readable {FILE_NAME}. `veilface models pull` makes one."
            ) from None
        except ValidationError as error:
            fault = error.errors()[0]
            field = ".".join(map(str, fault["loc"])) or "JSON"
            raise Explained(f"{path / FILE_NAME} is not valid: {field}: {fault['msg']}.") from None

    def rewrite(self, **changes: object) -> None:
        self.manifest = Manifest.model_validate(dict(self.manifest) | changes)
        partial = self.path / f".{FILE_NAME}.partial"
        partial.write_text(self.manifest.model_dump_json(indent=2) + "\n")
        partial.replace(self.path / FILE_NAME)

    def read(self, name: str) -> bytes:
        """A file's content, which must be what the manifest promises."""
        advice = "Run `veilface models pull --force`."
        try:
            content = (self.path / name).read_bytes()
        except OSError:
            raise Explained(f"{self.path / name} is missing. {advice}") from None
        if hashlib.sha256(content).hexdigest() != self.manifest.files.get(name):
            raise Explained(f"{self.path / name} does not have the hash in its manifest. {advice}")
        return content
