"""A face model at work: cut a face out as its manifest says, and embed it."""

import numpy as np
from PIL import Image

from veilface.errors import Explained
from veilface.faces.detection import Detection, Detector
from veilface.faces.finding import Sighting
from veilface.faces.geometry import aligned
from veilface.faces.mtcnn import Mtcnn
from veilface.faces.network import Network
from veilface.faces.yunet import YuNet
from veilface.he.packing import Vectors
from veilface.models.manifest import EMBEDDER, ModelFolder

_TIGHT = 1.25


class FaceModel:
    def __init__(self, folder: ModelFolder) -> None:
        self.manifest, self.fingerprints = folder.manifest, folder.manifest.fingerprints
        self.detector: Detector = YuNet(folder) if self.manifest.detector == "yunet" else Mtcnn(folder)
        self._embedder = Network(folder.read(EMBEDDER), parallel=True)
        if self._embedder.output_size(self.manifest.crop.size) != self.manifest.dimension:
            raise Explained(f"The model in {folder.path} does not have the dimension in its manifest.")

    def template(self, sighting: Sighting) -> Vectors:
        """A unit vector."""
        vector = self.embed(self.crop(*_with_surroundings(sighting.picture.image, sighting.face)))
        if not (np.isfinite(vector).all() and vector.any()):
            raise Explained(f"The model {self.manifest.id} gave NaN, infinity or all zeros.")
        unit: Vectors = vector / np.linalg.norm(vector)
        return unit

    def crop(self, image: Image.Image, face: Detection) -> Image.Image:
        crop = self.manifest.crop
        if crop.alignment == "five_point":
            return aligned(image, face, crop.size)
        grown = (face.box + crop.margin * np.mean(face.sides) * np.array([-1, -1, 1, 1])).clip(0, image.size * 2)
        left, top, right, bottom = map(int, grown)
        return image.crop((left, top, right, bottom)).resize((crop.size, crop.size), Image.Resampling.BILINEAR)

    def embed(self, face: Image.Image) -> Vectors:
        normalisation = self.manifest.normalisation
        pixels = (np.asarray(face, np.float32) - normalisation.mean) / normalisation.scale
        planes = pixels.transpose(2, 0, 1)[:: 1 if normalisation.channels == "rgb" else -1]
        return self._embedder(np.ascontiguousarray(planes[None]))[0].ravel().astype(np.float64)


def _with_surroundings(image: Image.Image, face: Detection) -> tuple[Image.Image, Detection]:
    """Mirrored around a photo that is cut tight on the face, which would otherwise be seen too large."""
    if np.all(np.array(image.size) > _TIGHT * face.sides):
        return image, face
    border = round(max(face.sides) / 3)
    padded = np.pad(np.asarray(image), ((border, border), (border, border), (0, 0)), "symmetric")
    return Image.fromarray(padded), face.moved(1, border)
