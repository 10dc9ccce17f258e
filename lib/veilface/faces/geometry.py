"""Cutting a turned and scaled square out of a picture. Points are complex numbers, x + iy."""

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from veilface.faces.detection import Detection

# Where ArcFace and SFace expect the five landmarks in 112 by 112 pixels.
_TEMPLATE = np.array(
    [38.2946 + 51.6963j, 73.5318 + 51.5014j, 56.0252 + 71.7366j, 41.5493 + 92.3655j, 70.7299 + 92.2041j]
)


def points(rows: NDArray[np.float32]) -> NDArray[np.complex128]:
    return np.asarray(rows @ np.array([1, 1j]))


def square(image: Image.Image, origin: complex, step: complex, size: int) -> Image.Image:
    """Its point p is the image's `origin + step * p`. What lies outside the image is black."""
    # Sampling alone would alias a region that is several times the size.
    if (factor := int(abs(step))) > 1:
        corners = origin + step * size * np.array([0, 1, 1j, 1 + 1j])
        left, top = (max(0, int(edge.min()) - factor) for edge in (corners.real, corners.imag))
        right, bottom = (int(edge.max()) + 2 * factor for edge in (corners.real, corners.imag))
        image = image.reduce(factor, (left, top, min(right, image.width), min(bottom, image.height)))
        origin, step = (origin - complex(left, top)) / factor, step / factor
    matrix = (step.real, -step.imag, origin.real, step.imag, step.real, origin.imag)
    return image.transform((size, size), Image.Transform.AFFINE, matrix, Image.Resampling.BILINEAR)


def aligned(image: Image.Image, face: Detection, size: int) -> Image.Image:
    """Turned, scaled and moved so that the landmarks lie nearest to the template's, by least squares."""
    # Landmarks count from a pixel's centre, and Pillow from its corner.
    found, wanted = points(face.landmarks) + (0.5 + 0.5j), (_TEMPLATE + (0.5 + 0.5j)) * size / 112
    forward = np.vdot(found - found.mean(), wanted - wanted.mean()) / np.sum(np.abs(found - found.mean()) ** 2)
    return square(image, complex(found.mean() - wanted.mean() / forward), complex(1 / forward), size)
