"""Cutting a turned and scaled square out of a picture. Points are complex numbers, x + iy."""

import cv2
import numpy as np
from numpy.typing import NDArray
from PIL import Image

from veilface.faces.detection import Detection, Pixels

# Where ArcFace and SFace expect the five landmarks in 112 by 112 pixels.
_TEMPLATE = np.array(
    [38.2946 + 51.6963j, 73.5318 + 51.5014j, 56.0252 + 71.7366j, 41.5493 + 92.3655j, 70.7299 + 92.2041j]
)
_HALF = 0.5 + 0.5j


def points(rows: NDArray[np.float32]) -> NDArray[np.complex128]:
    return np.asarray(rows @ np.array([1, 1j]))


def square(image: Image.Image, origin: complex, step: complex, size: int) -> Pixels:
    """Its point p is the image's `origin + step * p`, from the corner of each. What lies outside the image is black."""
    corners = origin + step * size * np.array([0, 1, 1j, 1 + 1j])
    # Sampling alone would alias a region that is several times the size.
    factor = max(1, int(abs(step)))
    left, top = (max(0, int(edge.min()) - factor) for edge in (corners.real, corners.imag))
    right, bottom = (int(edge.max()) + 2 * factor for edge in (corners.real, corners.imag))
    region = np.asarray(image.reduce(factor, (left, top, min(right, image.width), min(bottom, image.height))))
    # OpenCV counts from a pixel's centre.
    start, step = (origin + step * _HALF - complex(left, top)) / factor - _HALF, step / factor
    matrix = np.array([[step.real, -step.imag, start.real], [step.imag, step.real, start.imag]])
    flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
    return np.asarray(cv2.warpAffine(region, matrix, (size, size), flags=flags), np.uint8)


def aligned(image: Image.Image, face: Detection, size: int) -> Image.Image:
    """Turned, scaled and moved so that the landmarks lie nearest to the template's, by least squares."""
    # Landmarks count from a pixel's centre.
    found, wanted = points(face.landmarks) + _HALF, (_TEMPLATE + _HALF) * size / 112
    forward = np.vdot(found - found.mean(), wanted - wanted.mean()) / np.sum(np.abs(found - found.mean()) ** 2)
    return Image.fromarray(square(image, complex(found.mean() - wanted.mean() / forward), complex(1 / forward), size))
