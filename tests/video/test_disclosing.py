"""One person's face is shown, and the face model is asked in every frame whether it knows the other's."""

import json
import math
import tempfile
from fractions import Fraction

import numpy as np
import pytest
from PIL import Image

from tests.support.calls import refused
from tests.support.models import loaded
from tests.support.photos import ADMIRAL, ASTRONAUT, encoded, opened
from tests.support.stack import on_one_database
from tests.support.tenants import Tenant
from tests.support.videos import clip, frames_of, scene, write_video
from veilface.camera.orientation import Orientation
from veilface.errors import Explained
from veilface.faces.detection import Detection
from veilface.faces.levelling import levelled
from veilface.runtime.ids import new_id
from veilface_tools.video import trailer
from veilface_tools.video.disclosing import disclose
from veilface_tools.video.sealing import Options, seal
from veilface_tools.video.transcoding import Target

pytestmark = on_one_database

# Under sface, a verify passes a face that is nearer than this.
KNOWN = 1.014


def ignore(_):
    pass


def pictures_of(path):
    return [Image.fromarray(Orientation.of(f).upright(f.to_ndarray(format="rgb24"))) for f in frames_of(path)]


def faces_in(picture, **options):
    detector = loaded("sface").detector
    found = sorted(detector.detect(np.asarray(picture), **options), key=lambda face: face.box[0])
    return [detector.refined(picture, face) for face in found]


def pair_in(picture):
    """The clearest face on the left, and on the right."""
    found = sorted(faces_in(picture, eager=True), key=lambda face: -face.score)
    return [next(face for face in found if face.centre[0] * 2 // picture.width == half) for half in (0, 1)]


def vector(picture, face):
    model = loaded("sface")
    return (found := model.embed(model.crop(picture, face))) / np.linalg.norm(found)


def nearest(picture, where, known):
    """Of every face that can be found, and of the place where that one is known to be, whether it is found or not."""
    looks = [(picture, face) for face in [where, *faces_in(picture, eager=True)]]
    if level := levelled(loaded("sface").detector, picture, where.box):
        looks.append((level[0].picture.image, level[0].face))
    return min(math.dist(vector(*look), known) for look in looks)


def written(stack, source, person, name="shown.mkv"):
    """Lossless, which leaves the most to recognise."""
    target = Target(source.with_name(name), lossless=name.endswith(".mkv"), overwrite=True)
    disclose(stack.client, source, target, person, None, ignore)
    with target.path.open("rb") as file:
        assert not trailer.is_in(file)
    return pictures_of(target.path)


def sealed(stack, source, target):
    seal(stack.client, source, Target(target, lossless=target.suffix == ".mkv"), Options(), ignore)
    return target


@pytest.fixture(scope="module")
def people(stack):
    return [stack.client.enroll(photo).id for photo in (ADMIRAL, ASTRONAUT)]


@pytest.fixture
def short(tmp_path):
    return write_video(tmp_path / "short.mp4", [scene(ADMIRAL)] * 2, [Fraction(1, 10)] * 2)


@pytest.mark.parametrize("count", [4, pytest.param(56, marks=pytest.mark.slow)])
def test_each_of_two_people_is_shown_without_the_other(stack, tmp_path, count, tell):
    source, before = clip("two-faces.gif"), pictures_of(clip("two-faces.gif"))
    if count < len(before):  # These are the frames in which they tilt their heads.
        before = before[: 2 * count : 2]
        source = write_video(tmp_path / "fewer.mkv", before, [Fraction(1, 6)] * count, codec="ffv1")
    video, places = sealed(stack, source, tmp_path / "sealed.mkv"), [pair_in(picture) for picture in before]
    known = [vector(before[0], face) for face in places[0]]
    for shown, hidden in ((0, 1), (1, 0)):
        half = before[0].crop((240 * shown, 0, 240 * shown + 240, 270)).resize((720, 810), Image.Resampling.BICUBIC)
        after = written(stack, video, stack.client.enroll(encoded(half, quality=95)).id)
        own, others = (
            [nearest(new, faces[who], known[who]) for new, faces in zip(after, places, strict=True)]
            for who in (shown, hidden)
        )
        seen = sum(distance < KNOWN for distance in own)
        tell(f"two faces: {seen} of {count} frames show theirs; the other's is no nearer than {min(others):.2f}")
        assert min(others) > KNOWN
        assert seen > 0.7 * count


def head(photo):
    """With the face about 80 pixels wide, and where that lies in it."""
    (face,) = faces_in(picture := opened(photo), smallest=40)
    side = 0.7 * float(max(face.sides))
    cut = picture.crop(tuple(np.r_[face.centre - side * np.array([0.8, 1]), face.centre + side * np.array([0.8, 1])]))
    scale = 140 / cut.height
    corner = face.centre - side * np.array([0.8, 1])
    placed = Detection((face.box - np.tile(corner, 2)) * scale, (face.landmarks - corner) * scale, 1)
    return cut.resize((round(cut.width * scale), 140)), placed


@pytest.mark.parametrize(
    ("lefts", "sharing"),
    [([125] * 5 + [150, 175, 200, 225], 0), pytest.param(range(60, 340, 10), 7, marks=pytest.mark.slow)],
)
def test_faces_that_cross_and_share_a_region_are_told_apart(stack, people, tmp_path, lefts, sharing, tell):
    """In frame `sharing`, one sealed region holds both faces, and yet they are apart."""
    heads, before, places = [head(photo) for photo in (ADMIRAL, ASTRONAUT)], [], []
    for left in lefts:
        before.append(picture := Image.new("RGB", (512, 176), "slategrey"))
        corners = [np.array([left, 10]), np.array([400 - left, 24])]  # The second passes in front.
        for (cut, _), corner in zip(heads, corners, strict=True):
            picture.paste(cut, tuple(corner))
        places.append(
            [Detection(f.box + np.tile(c, 2), f.landmarks + c, 1) for (_, f), c in zip(heads, corners, strict=True)]
        )
    source = write_video(tmp_path / "crossing.mp4", before, [Fraction(1, 8)] * len(lefts))
    video = sealed(stack, source, tmp_path / "sealed.mp4")
    with video.open("rb") as file:
        regions = [record.frame for record in trailer.Reader(file).records()]
    assert regions.count(sharing) == 1
    known = [vector(before[0], face) for face in places[0]]
    for shown, hidden, given in ((0, 1, video), (1, 0, source)):
        after = written(stack, given, people[shown])
        own, others = (
            [nearest(new, faces[who], known[who]) for new, faces in zip(after, places, strict=True)]
            for who in (shown, hidden)
        )
        seen = sum(distance < KNOWN for distance in own)
        tell(f"crossing: {seen} of {len(lefts)} frames show theirs; the other's is no nearer than {min(others):.2f}")
        assert min(others) > KNOWN
        assert own[sharing] < KNOWN


def test_two_faces_that_could_be_theirs_are_both_hidden(stack, people, tmp_path):
    twins = Image.fromarray(np.hstack([scene(ADMIRAL)] * 2))
    source = write_video(tmp_path / "twins.mp4", [twins], [Fraction(1, 10)])
    with pytest.raises(Explained, match="nowhere clear enough"):
        written(stack, source, people[0])
    assert list(tmp_path.iterdir()) == [source]


def test_it_is_one_entry_and_no_decision_and_writes_only_its_output(stack, tmp_path, monkeypatch):
    tenant, folder = Tenant(stack, liveness="challenge"), tmp_path / "temporary"
    person, both = tenant.enrol(), Image.fromarray(np.hstack([scene(ADMIRAL), scene(ASTRONAUT)]))
    tenant.manager.set_access(person.id, tenant.engine, suspended=True)
    source = write_video(tmp_path / "turned.mp4", [both] * 2, [Fraction(1, 10)] * 2, rotation=90, mirrored=True)
    video, files = sealed(stack, source, tmp_path / "sealed.mp4"), set()
    folder.mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(folder))
    start = next(stack.client.audit_log(newest_first=True, limit=1)).sequence
    target = Target(tmp_path / "shown.mp4")
    report = disclose(tenant.manager, video, target, person.id, None, lambda _: files.update(tmp_path.rglob("*")))
    (entry,) = stack.client.audit_log(cursor=start)
    assert (entry.action, entry.person_id, entry.reference) == ("video.disclosed", tenant.real_id(person), report.id)
    assert tenant.manager.person(person.id).consents[0].last_used_at is None
    assert [path.suffix for path in files - {source, video, folder}] == [".partial"]
    shown = pictures_of(target.path)[0]
    own, other = (nearest(shown, face, vector(both, face)) for face in faces_in(both, smallest=30))
    assert own < KNOWN < other


def test_nothing_is_opened_or_compared_outside_a_disclosure_that_was_audited(stack, advance):
    tenant, video = Tenant(stack), new_id()
    person, client, frame = tenant.enrol(), tenant.manager, [encoded(scene(ADMIRAL))]
    sent = [(b"label", *client.seal_regions(video, [(b"label", b"pixels")]))]
    assert refused(client.open_to_disclose, video, person.id, sent)[0] == "conflict"
    assert refused(client.begin_disclosure, video, tenant.enrol(keep_photo=False).id)[0] == "conflict"
    client.begin_disclosure(video, person.id)
    assert client.open_to_disclose(video, person.id, sent) == [b"pixels"]
    assert refused(client.sort_faces, new_id(), person.id, frame, 20)[0] == "conflict"
    assert refused(stack.client.sort_faces, video, tenant.real_id(person), frame, 20)[0] == "conflict"
    advance(days=1)
    assert refused(client.sort_faces, video, person.id, frame, 20)[0] == "conflict"
    client.begin_disclosure(video, person.id)
    client.withdraw(person.id, tenant.engine)
    assert refused(client.sort_faces, video, person.id, frame, 20)[0] == "not_found"


def test_the_command_says_what_stays_visible(stack, people, short):
    stack.client.enroll(ADMIRAL, external_id="A-17")
    target = short.with_name("shown.mp4")
    done = stack.run("video", "disclose", short, target, "--person", people[1])
    assert (done.returncode, target.exists()) == (2, False)
    done = stack.run("video", "disclose", short, target, "--external-id", "A-17", "--json")
    assert (json.loads(done.stdout)["frames_shown"], "bodies" in done.stderr, "Voices" in done.stderr) == (
        2,
        True,
        True,
    )
    assert "no sealed faces" in stack.run("video", "open", target, short.with_name("opened.mp4")).stderr
