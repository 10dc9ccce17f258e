import pytest
from PIL import Image, ImageEnhance, ImageFilter

from tests.support.calls import body, face, matched, refusal
from tests.support.forms import PORTRAIT
from tests.support.photos import ADMIRAL, ASTRONAUT, encoded, opened, public_data, with_bystander
from tests.support.stack import on_one_database
from veilface.client import ApiError
from veilface.faces.samples import altered
from veilface_tools.synthetic import at_distance, unit_vectors


def side_by_side():
    scene = Image.new("RGB", (600, 300))
    scene.paste(PORTRAIT.resize((256, 300)))
    scene.paste(opened(ASTRONAUT).crop((80, 0, 380, 300)), (300, 0))
    return scene


POOR = {
    "small": (lambda: PORTRAIT.resize((112, 131)), "face_too_small", None),
    "blurred": (lambda: PORTRAIT.filter(ImageFilter.GaussianBlur(10)), "poor_quality", "blurred"),
    "dark": (lambda: ImageEnhance.Brightness(PORTRAIT).enhance(0.15), "poor_quality", "dark"),
    "two faces": (side_by_side, "multiple_faces", None),
}


def codes(enrolled):
    return [notice.code for notice in enrolled.notices]


@pytest.mark.parametrize("case", POOR)
def test_a_poor_photo_is_refused_with_its_reason_but_may_still_try_a_door(stack, engine, case):
    make, *expected = POOR[case]
    person, photo = stack.client.enroll(ADMIRAL, engines=[engine]).id, encoded(make(), quality=95)
    for enrol in (lambda: stack.client.enroll(photo, engines=[engine]), lambda: stack.client.add_photo(person, photo)):
        with pytest.raises(ApiError) as caught:
            enrol()
        assert [caught.value.code, caught.value.reason] == expected
    assert stack.client.engine(engine).templates == 1
    assert stack.client.identify(engine, photo).face


def test_a_much_larger_face_at_the_edge_is_no_bystander(stack, engine):
    scene = Image.new("RGB", (1280, 720))
    scene.paste(PORTRAIT, (-210, 60))
    scene.paste(opened(ASTRONAUT).crop((100, 0, 360, 300)), (510, 220))
    assert refusal(stack.http.post("/v1/people", content=encoded(scene))) == (422, "multiple_faces")


def test_a_small_bystander_is_ignored(stack, engine):
    person = stack.client.enroll(encoded(with_bystander(ADMIRAL, ASTRONAUT, bystander_side=350)), engines=[engine]).id
    assert [matched(stack.client.identify(engine, photo)) for photo in (ADMIRAL, ASTRONAUT)] == [person, None]


@pytest.mark.parametrize("options", [{}, {"threshold": 0.5}])
def test_a_further_photo_must_be_the_same_person_and_the_reply_says_when_one_would_help(stack, options):
    person = stack.client.enroll(ASTRONAUT, engines=[stack.new_engine(**options)])
    path = f"/v1/people/{person.id}/photos"
    assert codes(person) == ["another_photo_would_help"]
    assert refusal(stack.http.post(path, content=ADMIRAL)) == (422, "different_person")
    assert refusal(stack.http.post(path, content=ASTRONAUT, params={"only_if_new": True})) == (409, "same_photo")
    unlike = opened(altered(ASTRONAUT)).convert("L").filter(ImageFilter.GaussianBlur(1.5))
    assert codes(stack.client.add_photo(person.id, encoded(unlike), only_if_new=True)) == []
    assert codes(stack.client.add_photo(person.id, ASTRONAUT)) == ["another_photo_would_help"]
    assert len(stack.client.person(person.id).photos) == 3


def test_an_enrolled_face_is_reported_in_its_engine_and_named_only_to_a_key_that_may_identify(stack, engine, rng):
    (vector,), other = unit_vectors(rng, 1, 128), stack.new_engine()
    first = stack.client.enroll(face(vector), engines=[engine]).id
    again = stack.client.enroll(face(at_distance(rng, vector, 0.5)), engines=[engine, other])
    assert [(n.code, n.engine, n.person_id) for n in again.notices[:-1]] == [("already_enrolled", engine, first)]
    reply = stack.with_scopes(["enroll", "embeddings"], [engine]).post(
        "/v1/people", json=body(vector, engines=[engine])
    )
    notice = reply.json()["notices"][0]
    assert (notice["code"], notice["person_id"]) == ("already_enrolled", None)
    assert "matches someone in" in notice["detail"]
    assert codes(stack.client.enroll(face(-vector), engines=[engine])) == ["another_photo_would_help"]


def test_names_come_back_as_they_were_sent_and_can_be_erased(stack, engine, rng):
    texts = ["[x]", "a/b", "R&D+x", "#42", "=1+1", "Nu\u00f1ez S\u00e1nchez", "Nun\u0303ez Sa\u0301nchez", "김민수"]
    vectors = unit_vectors(rng, len(texts), 128)
    for text, vector in zip(texts, vectors, strict=True):
        stack.client.enroll(face(vector), engines=[engine], name=text, external_id=text, attributes={text: text})
    for text, vector in zip(texts, vectors, strict=True):
        (person,) = stack.client.people(external_id=text)
        assert (person.name, person.external_id, person.attributes) == (text, text, {text: text})
        assert stack.client.identify(engine, face(vector)).person.name == text
        stack.client.erase(person.id)
        assert stack.client.identify(engine, face(vector)).outcome == "no_match"
    assert stack.client.engine(engine).templates == 0


def test_an_external_id_is_found_by_its_other_spelling(stack, rng):
    person = stack.client.enroll(face(unit_vectors(rng, 1, 128)[0]), external_id="Rene\u0301e")
    assert [found.id for found in stack.client.people(external_id="Ren\u00e9e")] == [person.id]


@on_one_database
@pytest.mark.parametrize(("case", "reason"), [("blocky", "blocky"), ("cartoon", "drawn"), ("infrared", "infrared")])
def test_a_picture_that_would_let_its_like_in_is_not_enrolled(stack, engine, case, reason):
    folder = public_data("cases") or pytest.skip("VEILFACE_TEST_DATA has no cases/")
    paths = list(folder.glob(f"{case}-*.jpg"))
    assert paths
    for path in paths:
        reply = stack.http.post(f"/v1/people?engines={engine}", content=path.read_bytes())
        assert (refusal(reply), reply.json()["reason"]) == ((422, "poor_quality"), reason)
    assert stack.client.engine(engine).templates == 0
