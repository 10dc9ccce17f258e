"""What a fixed camera takes for its own surroundings."""

import numpy as np
import pytest
from PIL import Image

from tests.support.models import loaded
from tests.support.photos import ADMIRAL, encoded, opened
from tests.support.rooms import captures, emptied, lit
from veilface.api import Face
from veilface.errors import Problem
from veilface.faces.finding import find
from veilface.faces.scene import LEARNING_SECONDS, PLAIN_SECONDS, Glimpse, Surroundings
from veilface.runtime.timing import Stopwatch
from veilface_edge.cameras.crowd import Crowd
from veilface_edge.vectors import Look

pytestmark = pytest.mark.usefixtures("model_dir")

OFFICE, OTHER_OFFICE = "0001_00_00_02", "0013_01_07_03"
SIZE = (640, 480)
PICTURE = opened(ADMIRAL).resize(SIZE, box=(0, 30, 512, 414))


def glimpse(picture):
    frame = encoded(picture, quality=85)
    try:
        return Glimpse.of(frame, [find(loaded("sface").detector, frame, Stopwatch()).describe().box])
    except Problem:
        return Glimpse.of(frame, [])


def shown(*periods):
    """Whether each (picture, seconds) was taken for the surroundings, at each second of it."""
    surroundings, moment, verdicts = Surroundings(), 0, []
    for picture, seconds in periods:
        seen = picture if isinstance(picture, Glimpse) else glimpse(picture)
        verdicts.append([surroundings.are_in(seen, moment + second) for second in range(seconds)])
        moment += seconds
    return verdicts


@pytest.fixture(scope="module")
def office():
    return captures(OFFICE)


def test_a_person_who_walks_in_leaves_the_scene_as_it_was_in_any_light(office):
    visits = [(lit(capture, gain), 1) for capture in office[1::4] for gain in (1, 0.2, 1.6)]
    assert shown((emptied(office[0]), 1), *visits) == [[True]] * (1 + len(visits))


def test_a_picture_is_not_the_scene_however_long_it_is_held(office):
    _, held, after = shown((emptied(office[0]), 1), (PICTURE, 600), (office[3], 1))
    assert (any(held), after) == (False, [True])


def test_no_photo_of_lfw_passes_for_a_room(office, lfw):
    pictures = [(opened(paths[0].read_bytes()).resize(SIZE), 1) for paths in list(lfw.values())[::100]]
    assert shown((emptied(office[0]), 1), *pictures)[1:] == [[False]] * len(pictures)


def test_a_light_that_comes_on_in_the_dark_shuts_the_door_for_seconds_and_only_once(office):
    dark, empty = lit(office[0], 0), emptied(office[0])
    _, first, visit, _, again = shown((dark, 5), (empty, 5), (office[1], 1), (dark, 2 * PLAIN_SECONDS), (office[2], 1))
    assert first == [False] * LEARNING_SECONDS + [True] * (5 - LEARNING_SECONDS)
    assert visit == again == [True]


def test_a_new_scene_is_learnt_behind_someone_who_moves_across_it(office):
    frame = encoded(emptied(captures(OTHER_OFFICE)[0]))
    here, there = (Glimpse.of(frame, [(left, 150, left + 100, 280)]) for left in (180, 340))
    _, standing, moved = shown((emptied(office[0]), 1), (here, 30), (there, LEARNING_SECONDS))
    assert (any(standing), moved[-1]) == (False, True)


def test_a_picture_whose_face_is_missed_now_and_then_is_not_learnt(office):
    faceless = Glimpse.of(encoded(PICTURE, quality=85), [])
    held = shown((emptied(office[0]), 1), *[(faceless, LEARNING_SECONDS - 1), (PICTURE, 5)] * 5)[1:]
    assert not any(map(any, held))


def test_a_blank_sheet_does_not_make_way_for_a_passport_photo(office):
    sheet = Image.new("RGB", SIZE, "white")
    passport = Glimpse.of(encoded(sheet), [(240, 120, 400, 330)])
    assert not any(shown((emptied(office[0]), 1), (sheet, PLAIN_SECONDS - 1), (passport, 300))[2])


def test_a_plain_wall_is_known_by_its_colour():
    wall = Image.new("RGB", SIZE, (150, 140, 120))
    before_it = wall.copy()
    before_it.paste(opened(ADMIRAL).crop((130, 40, 400, 400)).resize((210, 280)), (215, 200))
    assert shown((wall, 1), (lit(before_it, 0.8), 1), (PICTURE, 1)) == [[True], [True], [False]]


def test_a_plain_wall_is_still_known_after_something_has_stood_before_it(office):
    wall = Image.new("RGB", SIZE, (150, 140, 120))
    visitor = Glimpse.of(encoded(wall), [(240, 120, 400, 330)])
    assert shown((wall, 1), (emptied(office[0]), 5), (visitor, 1))[2] == [True]


def test_the_dark_is_a_scene_only_while_it_lasts(office):
    dark = lit(office[0], 0)
    on_black = Glimpse.of(encoded(dark), [(240, 120, 400, 330)])
    assert shown((dark, 1), (on_black, 1), (emptied(office[0]), 5), (on_black, 1))[1::2] == [[True], [False]]


def test_a_picture_that_was_there_from_the_start_is_forgotten_once_the_room_has_been_seen(office):
    assert shown((PICTURE, 1), (emptied(office[0]), 5), (PICTURE, 1))[::2] == [[True], [False]]


def test_a_glimpse_keeps_nothing_of_a_face(office):
    other = office[0].copy()
    other.paste("red", box := (280, 180, 360, 280))
    one, two = (Glimpse.of(encoded(picture, "PNG"), [box]) for picture in (office[0], other))
    assert np.allclose(one.detail, two.detail, atol=0.01)
    assert np.allclose(one.colour, two.colour)


def faces(*places, scale=1.0):
    """Each is (who, how far across)."""
    boxes = (np.array([left, 100, left + 80, 200]) * scale for _, left in places)
    return [
        Look(np.eye(4)[who], Face(box=box.astype(int).tolist())) for (who, _), box in zip(places, boxes, strict=True)
    ]


@pytest.mark.parametrize(
    ("later", "seconds", "is_crowd"),
    [
        (faces((0, 100), (1, 420), (2, 900)), 1, True),
        (faces((0, 100), (1, 420), (2, 900)), 10, False),
        (faces((0, 200), (1, 400), (2, 600)), 1, False),
        (faces((0, 100), (1, 300), (2, 500), scale=1.5), 1, False),
        (faces((0, 100), (1, 300), (2, 900)), 1, False),
        (faces((0, 100), (1, 420), (3, 900)), 1, False),
        (faces((0, 100), (1, 420), (1, 900)), 1, False),
    ],
    ids=["walking", "long ago", "slid", "brought nearer", "one card slid across", "another picture", "one face twice"],
)
def test_only_faces_that_move_among_each_other_are_a_crowd(later, seconds, is_crowd):
    crowd = Crowd()
    assert not crowd.is_moving(faces((0, 100), (1, 300), (2, 500)), 0, 1)
    assert crowd.is_moving(later, seconds, 1) == is_crowd
