"""A face model at work: find the most prominent face, and embed it."""

import numpy as np
from PIL import Image

from veilface.api import Face
from veilface.ckks.packing import Vectors
from veilface.errors import Explained, Problem
from veilface.models.manifest import ModelFolder
from veilface_edge.faces.decoding import Picture
from veilface_edge.faces.mtcnn import Detector
from veilface_edge.faces.network import Floats, Network

# Detection costs in proportion to area. At this size it finds a face a thirtieth as long as the photo.
DETECTION_SIDE = 640
# Below this, faces blur into embeddings that resemble each other.
MIN_FACE_PIXELS = 32
# A face this far from the centre, as a share of the way to a corner, counts for 1/e of its area.
_FALLOFF = 0.35


class FaceModel:
    def __init__(self, folder: ModelFolder) -> None:
        self.manifest = folder.manifest
        self.detector = Detector(folder)
        self._embedder = Network(folder.read("embedder.onnx"), parallel=True)
        size = self.manifest.crop.size
        # This also warms the network up.
        if self._embedder(np.zeros((1, 3, size, size), np.float32))[0].size != self.manifest.dimension:
            raise Explained(f"The model in {folder.path} does not have the dimension in its manifest.")

    def locate(self, picture: Picture) -> Floats:
        """The box of the most prominent face, in `picture.image`."""
        small = picture.image
        if max(small.size) > DETECTION_SIDE:
            small = small.copy()
            small.thumbnail((DETECTION_SIDE, DETECTION_SIDE), Image.Resampling.BILINEAR)
        zoom = np.float32(max(picture.image.size) / max(small.size))
        boxes = self.detector.detect(np.asarray(small)) * zoom
        boxes = boxes.clip(0, np.array(picture.image.size * 2, np.float32))
        if not len(boxes):
            raise Problem("no_face", "No face was found. Send an upright, well-lit photo of one person's face.")
        box: Floats = boxes[np.argmax(prominence(boxes, picture.image.size))]
        if min(box[2:] - box[:2]) < MIN_FACE_PIXELS:
            raise Problem("face_too_small", f"The face is under {MIN_FACE_PIXELS} pixels wide. Move closer.")
        return box

    def crop(self, image: Image.Image, box: Floats) -> Image.Image:
        crop = self.manifest.crop
        margin = crop.margin * np.mean(box[2:] - box[:2])
        grown = (box + margin * np.array([-1, -1, 1, 1])).clip(0, image.size * 2)
        left, top, right, bottom = map(int, grown)
        return image.crop((left, top, right, bottom)).resize((crop.size, crop.size), Image.Resampling.BILINEAR)

    def embed(self, face: Image.Image) -> Vectors:
        normalisation = self.manifest.normalisation
        pixels = (np.asarray(face, np.float32) - normalisation.mean) / normalisation.scale
        return self._embedder(pixels.transpose(2, 0, 1)[None])[0].ravel().astype(np.float64)


def prominence(boxes: Floats, size: tuple[int, int]) -> Vectors:
    """Area, discounted by distance from the centre."""
    centre = np.array(size) / 2
    offsets = np.linalg.norm((boxes[:, :2] + boxes[:, 2:]) / 2 - centre, axis=1) / np.linalg.norm(centre)
    scores: Vectors = np.prod(boxes[:, 2:] - boxes[:, :2], axis=1) * np.exp(-((offsets / _FALLOFF) ** 2))
    return scores


def describe(picture: Picture, box: Floats) -> Face:
    left, top, right, bottom = (round(float(edge) * picture.zoom) for edge in box)
    return Face(box=(left, top, right, bottom))
