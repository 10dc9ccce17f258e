"""Faces that lie down or are badly lit, with each detector. Frames are searched alone, so tracking hides no miss."""

import numpy as np
import pytest
from PIL import Image

from tests.support.photos import ADMIRAL, ASTRONAUT, encoded, public_data
from tests.support.videos import clip, frames_of, scene
from veilface_edge.vectors import Vectoriser

SIZE = 240, 240
LIGHTS = {
    "day": lambda pixels: pixels,
    "night": lambda pixels: pixels * 0.06,
    "haze": lambda pixels: 150 + pixels * 0.1,
    "beside a window": lambda pixels: np.hstack([pixels * 0.08, np.full_like(pixels[:, :100], 250)]),
}


def found_in(model, pixels, smallest=20):
    """As a mask."""
    mask, frame = np.zeros(pixels.shape[:2], bool), encoded(Image.fromarray(pixels), quality=95)
    for box in Vectoriser({"": model}).boxes(frame, smallest):
        left, top, right, bottom = np.maximum(box, 0).astype(int)
        mask[top:bottom, left:right] = True
    return mask


def share_found(mask, box):
    left, top, right, bottom = np.maximum(box, 0).astype(int)
    return mask[top:bottom, left:right].mean()


@pytest.mark.parametrize("light", LIGHTS)
def test_a_face_is_found_at_each_quarter_turn(face_model, rng, light):
    pixels = np.asarray(scene(ASTRONAUT, 10, SIZE))
    (face,) = face_model.detector.detect(pixels, 30)
    lit = LIGHTS[light](pixels)
    grainy = (lit + rng.normal(0, 1, (*lit.shape[:2], 1))).clip(0, 255).round().astype(np.uint8)
    for turns in range(4):
        mask = np.rot90(found_in(face_model, np.rot90(grainy, turns)), -turns)
        assert share_found(mask, face.box) > 0.7
        assert mask.mean() < 0.5  # MTCNN sees a face in the helmet too.


def test_a_clear_face_does_not_end_the_search_for_others(face_model):
    pixels = np.asarray(scene(ADMIRAL, 10, SIZE))
    (face,) = face_model.detector.detect(pixels, 30)
    parts = [np.rot90(pixels // dimming, turns) for turns, dimming in enumerate((1, 14, 1, 14))]
    for turns, mask in enumerate(np.hsplit(found_in(face_model, np.hstack(parts)), 4)):
        assert share_found(np.rot90(mask, -turns), face.box) > 0.7


def test_the_faces_of_a_dark_recording_are_found(face_model):
    frames = frames_of(public_data("cases/dark.mp4") or pytest.skip("VEILFACE_TEST_DATA has no cases/"))
    for frame in frames[::10]:
        assert share_found(found_in(face_model, frame.to_ndarray(format="rgb24")), (135, 90, 185, 160)) > 0.9


def test_the_further_searches_take_neither_grain_nor_clothes_for_a_face(face_model, rng):
    assert not found_in(face_model, rng.normal(10, 2, (240, 320, 3)).astype(np.uint8)).any()
    for frame in frames_of(clip("book.mkv"))[::50]:
        assert found_in(face_model, frame.to_ndarray(format="rgb24"), 30).mean() < 0.03
