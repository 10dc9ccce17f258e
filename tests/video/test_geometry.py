import av
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.support.photos import ADMIRAL
from tests.support.videos import scene
from veilface.api import batches
from veilface.errors import Problem
from veilface.faces.boxes import overlap
from veilface_tools.video.pixels import Canvas, Shape
from veilface_tools.video.tracking import Follower, covered

boxes = st.tuples(st.integers(-20, 300), st.integers(-20, 200), st.integers(25, 90)).map(
    lambda b: (b[0], b[1], b[0] + b[2], b[1] + b[2])
)


def mask(regions):
    hidden = np.zeros((241, 321), int)
    for left, top, right, bottom in regions:
        hidden[max(top, 0) : bottom, max(left, 0) : right] += 1
    return hidden


@given(st.lists(st.lists(boxes, max_size=3), min_size=1, max_size=12), st.integers(1, 5))
def test_every_frame_comes_out_with_its_faces_covered_and_no_regions_overlap(found, reach):
    frames = list(covered(enumerate(found), reach, (321, 241)))
    assert [index for index, _ in frames] == list(range(len(found)))
    for index, regions in frames:
        near = [box for others in found[max(index - reach, 0) : index + reach + 1] for box in others]
        assert mask(regions).max() <= 1
        assert (mask(regions) >= mask(found[index] or near).clip(0, 1)).all()


def test_a_face_that_the_detector_has_lost_is_followed_across_the_frame():
    follower, start = Follower(), (70, 55, 140, 135)
    for step in range(40):
        grey = np.asarray(scene(ADMIRAL, 3 * step).convert("L"))
        (box,) = follower.step(grey, [] if step else [start], step / 25)
        assert overlap(box, np.add(start, [3 * step, 0] * 2)) > 0.9
    assert follower.step(grey, [], 60) == []


@pytest.mark.parametrize("name", ["yuv420p", "yuvj422p", "yuv420p10le", "gray", "rgb24", "nv12", "bgra"])
def test_a_region_is_cut_hidden_and_put_back_in_any_pixel_format(name):
    frame = av.VideoFrame.from_image(scene(ADMIRAL, size=(321, 241))).reformat(format=name)
    canvas, whole, region = Canvas(frame, Shape.of(frame)), (0, 0, 321, 241), (160, 96, 321, 241)
    before, data = canvas.cut(whole), canvas.cut(region)
    assert np.abs(canvas.rgb((321, 241)).astype(int) - frame.to_ndarray(format="rgb24")).mean() < 3
    canvas.paste(region, Canvas.noise(Shape.of(frame)).cut(region))
    assert np.mean(np.frombuffer(canvas.cut(region), "u1") == np.frombuffer(data, "u1")) < 0.5
    canvas.paste(region, data)
    assert canvas.cut(whole) == before


@given(st.lists(st.binary(max_size=20), min_size=1, max_size=5))
def test_a_batch_unpacks_to_its_items_and_a_cut_or_overlong_one_is_refused(items):
    body = batches.pack(items)
    assert batches.unpack(body, 5) == items
    for bad, most in ((body[:-1], 5), (body + b"\0", 6), (body, len(items) - 1)):
        with pytest.raises(Problem):
            batches.unpack(bad, most)
