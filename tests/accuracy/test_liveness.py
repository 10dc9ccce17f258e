"""People and pictures through REST. These give the figures in docs/liveness.md."""

from collections import Counter
from functools import cache
from itertools import groupby, permutations

import pytest

from tests.support.heads import BOTH_WAYS, OTHER_WAY, answer, flat_views, folded_views, rigged, views
from tests.support.models import DETECTING, loaded
from tests.support.photos import encoded, opened, public_data
from tests.support.rooms import captures, emptied
from tests.support.stack import on_one_database
from veilface.client import ApiError
from veilface.errors import Problem
from veilface.faces import liveness
from veilface.faces.finding import find
from veilface.runtime.timing import Stopwatch

pytestmark = [pytest.mark.slow, pytest.mark.usefixtures("every_set"), on_one_database]
each_model = pytest.mark.parametrize("model", DETECTING)

# The least and the most of each set that may pass.
GOALS = {"webcam/print": (0, 0.01), "webcam/live": (0.95, 1), "studio": (0.9, 1), "lfw": (0.9, 1)}
# The people of the webcam set on whom the threshold was chosen.
CHOSEN_ON = ("0001", "0005", "0009", "0013")


def folders(name):
    return sorted(path for path in public_data(name).iterdir() if path.is_dir())


def held_out(name):
    """Photos of the half of the people who had no part in choosing the threshold."""
    if name == "lfw":  # A sample of a few hundred is too rough to tell 92 % from 90 %.
        return [min(folder.iterdir()).read_bytes() for folder in folders(name)[1::2]]
    people = folders(name)[1::2] if name == "studio" else [f for f in folders(name) if f.name not in CHOSEN_ON]
    return [path.read_bytes() for folder in people for path in sorted(folder.iterdir())]


def verdict(stack, engine, sample, **how):
    try:
        return stack.client.identify(engine, sample, **how).liveness
    except ApiError as error:
        if error.status not in (409, 422):
            raise
        return error.reason or error.code


@cache
def face_in(model, photo):
    try:
        return find(loaded(model).detector, photo, Stopwatch()).face
    except Problem:
        return None


@pytest.fixture
def rate(stack, model, tell):
    """The share of some samples that passes."""

    def rate(label, engine, samples, **how):
        found = Counter(verdict(stack, engine, sample, **how) for sample in samples)
        tell(f"liveness, {model}, {label}: {found['passed']} of {found.total()} pass; {dict(found)}")
        return found["passed"] / found.total()

    return rate


@pytest.fixture
def door(stack, model):
    """With no lock-out, so that every attack is judged."""
    return stack.new_engine(model=model, liveness="challenge", lockout_attempts=0)


def series():
    return [folder.name for folder in folders("poses")]


@each_model
@pytest.mark.parametrize("name", GOALS)
def test_people_pass_and_prints_do_not(stack, model, name, rate):
    least, most = GOALS[name]
    assert least <= rate(name, stack.new_engine(model=model), held_out(name)) <= most


@pytest.mark.ci
@pytest.mark.parametrize("model", ["sface"])
def test_a_sample_of_people_prints_and_turns(stack, door, rate):
    engine, people = stack.new_engine(), [views(name) for name in series()[::2]]
    assert rate("a sample of webcam/live", engine, held_out("webcam/live")[::4]) >= 0.9
    assert rate("a sample of webcam/print", engine, held_out("webcam/print")[::8]) == 0
    assert rate("a sample of turns", door, (answer(rigged(stack.client, door), seen) for seen in people)) >= 0.85
    flat = (answer(rigged(stack.client, door), flat_views(seen["front"], 30)) for seen in people)
    assert rate("a sample of flat pictures", door, flat) == 0


@each_model
def test_these_prints_are_too_small_to_hide_their_edges(stack, model, rate, monkeypatch):
    """The last figure hints at what a larger print would do."""

    def cut(reach):
        for photo in held_out("webcam/print")[::2]:
            if face := face_in(model, photo):
                half = reach / 2 * face.sides.prod() ** 0.5
                yield encoded(opened(photo).crop((*face.centre - half, *face.centre + half)), quality=95)

    engine = stack.new_engine(model=model)
    assert rate("prints cut as closely as is allowed", engine, cut(1.64)) <= 0.01
    assert rate("prints cut to their inside", engine, cut(1.15)) == 0
    monkeypatch.setattr(liveness, "is_too_close", lambda _: False)
    assert rate("prints cut to their inside, with no limit on closeness", engine, cut(1.15)) > 0


@each_model
def test_heads_that_turn_as_asked_pass_once(stack, door, model, rate):
    """Each challenge has both directions, which is the hardest for a person."""
    shares = {}
    for degrees in (15, 30, 45):
        people = [views(name, degrees, tilt) for name in series() for tilt in (-15, 0, 15)]
        answers = []

        def made(seen, answers=answers):
            answers.append(answer(rigged(stack.client, door), seen))
            return answers[-1]

        shares[degrees] = rate(f"turns of {degrees} degrees", door, map(made, people))
    assert rate("a second time", door, answers[::3]) == 0
    assert shares[30] >= 0.9
    # FaceNet falls short: it takes some heads that are turned this far for someone else's.
    assert shares[45] >= (0.9 if model == "sface" else 0.85)


@each_model
def test_no_other_order_and_no_still_image_passes(stack, door, rate):
    """One step in four is wrong, which is the nearest miss."""
    people = [views(name, degrees) for name in series() for degrees in (30, 45)]
    orders = [[OTHER_WAY[step] if at == wrong else step for at, step in enumerate(BOTH_WAYS)] for wrong in range(4)]
    muddled = (answer(rigged(stack.client, door), seen, orders[at % 4]) for at, seen in enumerate(people))
    assert rate("the wrong order", door, muddled) == 0
    stills = [(way, photo) for seen in people[::2] for way, photo in seen.items()]
    held = (
        answer(rigged(stack.client, door, ["left" if way == "front" else way] * 4), dict.fromkeys(people[0], photo))
        for way, photo in stills
    )
    assert rate("one still image", door, held) == 0


@each_model
def test_nobody_can_turn_for_someone_else(stack, door, rate):
    """All four turns are the other person's, and go one way, which is the easiest for them."""
    pairs = permutations([views(name) for name in series()[::2]], 2)
    borrowed = (
        answer(rigged(stack.client, door, [way] * 4), other | {"front": one["front"]})
        for one, other in pairs
        for way in OTHER_WAY
    )
    assert rate("another person's turns", door, borrowed) == 0


def best_try(stack, door, model, front, others):
    """The picture that looks most like a turn, against the challenge that asks for only that turn."""
    marks = face_in(model, front).landmarks
    moves = {photo: liveness.parallax(marks, face.landmarks) for photo in others if (face := face_in(model, photo))}
    best = max(moves, key=lambda photo: abs(moves[photo]), default=front)
    way = "left" if moves.get(best, 0) > 0 else "right"
    return answer(rigged(stack.client, door, [way] * 4), {"front": front, way: best})


@each_model
def test_no_flat_picture_passes_for_a_head_that_turns(stack, door, model, rate):
    fronts, shares = [views(name)["front"] for name in series()], []
    for degrees in (15, 30, 45, 60):
        flat = [flat_views(front, degrees) for front in fronts]
        tries = (best_try(stack, door, model, seen["front"], seen.values()) for seen in flat)
        shares.append(rate(f"a flat picture turned by {degrees} degrees", door, tries))
    assert not any(shares)


@each_model
def test_a_folded_picture_has_parallax_but_takes_its_background_along(stack, door, rate):
    """At a kiosk that knows another room."""
    assert verdict(stack, door, encoded(emptied(captures("0001_00_00_02")[0])), fixed_camera=True) == "no_face"
    fronts = [views(name)["front"] for name in series()] + held_out("webcam/live")[::7] + held_out("studio")[::4]
    folded, people = list(map(folded_views, fronts)), [views(name) for name in series()]

    def answers(each):
        return (answer(rigged(stack.client, door), seen) for seen in each)

    assert rate("a folded picture", door, answers(folded)) > 0
    assert rate("a folded picture, at a kiosk", door, answers(folded), fixed_camera=True) <= 0.1
    assert rate("turns of 30 degrees, at a kiosk", door, answers(people), fixed_camera=True) >= 0.75


@each_model
def test_tilted_prints_do_not_pass_a_challenge(stack, door, model, rate, monkeypatch):
    """A series is one print in one movement. Positions 01 to 04 tilt it."""
    paths = sorted(path for path in public_data("webcam/print").glob("*/*") if path.name.split("_")[2] <= "04")
    tilted = [[path.read_bytes() for path in one] for _, one in groupby(paths, lambda path: path.name.split("_")[:4])]

    def tries():
        fronts = ((front, frames) for frames in tilted for front in frames[::2] if face_in(model, front))
        return (best_try(stack, door, model, front, frames) for front, frames in fronts)

    assert rate("tilted prints", door, tries()) <= 0.01
    monkeypatch.setattr(liveness.Passive, "score", lambda *_: 1)
    assert rate("tilted prints, by parallax alone", door, tries()) <= (0.01 if model == "sface" else 0.05)
