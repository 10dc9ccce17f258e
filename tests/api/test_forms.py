"""However a photo comes, it gets the plain JPEG's decision."""

import numpy as np
import pytest

from tests.support.calls import matched, refusal
from tests.support.forms import FILES, PORTRAIT, REQUESTS, tagged
from tests.support.models import DETECTING
from tests.support.photos import ADMIRAL, ASTRONAUT, encoded, opened, public_data, with_bystander

pytestmark = pytest.mark.parametrize("stack", ["sqlite"], indirect=True)


@pytest.fixture(scope="module", params=DETECTING)
def engine(request, stack):
    return stack.new_engine(model=request.param, liveness="off")


@pytest.fixture(scope="module")
def plain(stack, engine):
    stack.client.enroll(ASTRONAUT, engines=[engine])
    person = stack.client.enroll(ADMIRAL, engines=[engine])
    decision = stack.client.identify(engine, ADMIRAL)
    assert matched(decision) == person.id
    return decision


@pytest.mark.parametrize("form", FILES)
def test_every_kind_of_file(stack, engine, plain, form):
    decision = stack.client.identify(engine, FILES[form]())
    assert matched(decision) == matched(plain)
    turned = {"facenet-casia": 0.15, "sface": 0.2}[stack.client.engine(engine).model]
    assert decision.distance < (turned if "orientation" in form else 0.45)  # A mirror image is further than that.
    assert np.abs(np.subtract(decision.face.box, plain.face.box)).max() < 20


@pytest.mark.parametrize("form", REQUESTS)
def test_every_way_to_send_it(stack, engine, plain, form):
    decision = stack.http.post(f"/v1/engines/{engine}/identify", **REQUESTS[form]).json()
    assert (decision["person"]["id"], tuple(decision["face"]["box"])) == (matched(plain), plain.face.box)


@pytest.fixture(scope="module")
def huge():
    return tagged(6, image=PORTRAIT.resize((6400, 7500)))


def test_a_48_megapixel_photo_has_its_box_in_its_own_upright_pixels(stack, engine, plain, huge):
    decision = stack.client.identify(engine, huge)
    assert matched(decision) == matched(plain)
    assert np.abs(np.array(decision.face.box) / 12.5 - plain.face.box).max() < 20


def test_a_distant_face_in_a_large_photo_is_read_with_its_own_pixels(stack, engine, plain):
    scene = PORTRAIT.resize((1, 1)).resize((4000, 3000))
    scene.paste(PORTRAIT.resize((340, 400)), (2500, 900))
    person = stack.client.enroll(encoded(scene), engines=[stack.new_engine(model=stack.client.engine(engine).model)])
    assert np.abs((np.array(person.face.box) - [2500, 900] * 2) * 1.5 - plain.face.box).max() < 30
    assert matched(stack.client.identify(engine, encoded(scene))) == matched(plain)


@pytest.mark.parametrize("photo", [ADMIRAL, ASTRONAUT], ids=["admiral", "astronaut"])
@pytest.mark.parametrize("inset", [0, 4])
def test_a_crop_tight_on_the_face(stack, engine, plain, photo, inset):
    whole = stack.client.identify(engine, photo)
    tight = opened(photo).crop(np.add(whole.face.box, [inset, inset, -inset, -inset]).tolist())
    assert matched(stack.client.identify(engine, encoded(tight))) == matched(whole)


@pytest.mark.parametrize("photo", [ADMIRAL, ASTRONAUT], ids=["admiral", "astronaut"])
@pytest.mark.parametrize("angle", [90, 180, 270])
def test_a_sideways_photo_with_no_tag_is_refused_and_never_a_template(stack, engine, plain, photo, angle):
    for path in (f"/v1/engines/{engine}/identify", f"/v1/people?engines={engine}"):
        reply = stack.http.post(path, content=encoded(opened(photo).rotate(angle, expand=True)))
        assert (refusal(reply)[1], reply.json().get("reason")) == ("poor_quality", "sideways")
    assert stack.client.engine(engine).templates == 2


@pytest.mark.parametrize("model", DETECTING)
def test_only_the_most_prominent_face_is_ever_tried(stack, model):
    engine = stack.new_engine(model=model, liveness="off")
    person = stack.client.enroll(ASTRONAUT, engines=[engine]).id
    scene = encoded(with_bystander(ADMIRAL, ASTRONAUT, bystander_side=350))
    for decision in (stack.client.identify(engine, scene), stack.client.verify(engine, person, scene)):
        assert decision.outcome == "no_match"
        assert 360 < decision.face.box[0] < decision.face.box[2] < 780


def test_png_jpeg_and_heic_of_every_kind_are_read_and_have_no_face(stack, engine):
    folder = public_data("formats") or pytest.skip("VEILFACE_TEST_DATA does not name a folder with formats/ in it")
    files = [path for suffix in ("png", "jpg", "heic") for path in folder.rglob(f"*.{suffix}")]
    found = {refusal(stack.http.post(f"/v1/engines/{engine}/identify", content=file.read_bytes())) for file in files}
    assert found == {(422, "no_face")}
