import io

import numpy as np
import pytest
from PIL import ExifTags, Image

from tests.support.calls import face, refusal
from tests.support.photos import ADMIRAL, ASTRONAUT, encoded, opened
from veilface.faces.samples import altered
from veilface.sealing.envelope import CannotOpen
from veilface.sealing.schemes import Scheme
from veilface_tools.synthetic import unit_vectors


def test_a_photo_is_kept_upright_and_without_metadata_until_it_is_erased(stack, engine):
    exif = Image.Exif()
    exif.update({ExifTags.Base.Orientation: 6, ExifTags.Base.Artist: "private"})
    sideways = opened(ADMIRAL).transpose(Image.Transpose.ROTATE_90)
    sent = encoded(sideways, exif=exif, comment="private", xmp=b"private", icc_profile=b"private", quality=98)
    person = stack.client.enroll(sent + b"private", engines=[engine])
    assert [photo.stored for photo in person.photos] == [True]
    path = f"/v1/people/{person.id}/photos/{person.photos[0].id}"
    reply = stack.with_scopes(["photos"], [engine]).get(path)
    assert (reply.headers["Cache-Control"], reply.headers["Content-Type"]) == ("no-store", "image/jpeg")
    assert b"private" not in reply.content
    assert not Image.open(io.BytesIO(reply.content)).getexif()
    assert np.abs(np.asarray(opened(reply.content), int) - np.asarray(opened(ADMIRAL))).mean() < 3
    stack.client.erase(person.id)
    assert refusal(stack.http.get(path)) == (404, "not_found")


def test_each_photo_is_its_own_and_goes_when_it_is_removed(stack, engine):
    person = stack.client.enroll(ADMIRAL, engines=[engine])
    first, second = person.photos[0].id, stack.client.add_photo(person.id, altered(ADMIRAL)).id
    assert [opened(stack.client.photo(person.id, photo)).size for photo in (first, second)] == [(512, 600), (410, 480)]
    other = stack.client.enroll(ASTRONAUT).id
    stack.client.remove_photo(person.id, first)
    for path in (f"/v1/people/{person.id}/photos/{first}", f"/v1/people/{other}/photos/{second}"):
        assert refusal(stack.http.get(path)) == (404, "not_found")


def test_keep_photo_false_stores_none_however_it_is_sent(stack, engine, rng):
    person = stack.client.enroll(ADMIRAL, engines=[engine], keep_photo=False).id
    path = f"/v1/people/{person}/photos"
    stack.http.post(path, files={"image": ADMIRAL}, data={"keep_photo": "false"})
    stack.http.post(path, content=ADMIRAL, params={"keep_photo": "false"})
    stack.client.add_photo(person, face(unit_vectors(rng, 1, 128)[0]))
    photos = stack.client.person(person).photos
    assert [photo.stored for photo in photos] == [False] * 4
    assert {refusal(stack.http.get(f"{path}/{photo.id}")) for photo in photos} == {(404, "not_found")}
    assert stack.client.identify(engine, ADMIRAL).outcome == "match"


@pytest.mark.parametrize("scheme", list(Scheme), ids=lambda scheme: scheme.label)
def test_a_file_is_sealed_and_opened_and_every_fault_has_one_answer(stack, scheme):
    assert stack.client.open_image(stack.client.seal_image(ASTRONAUT, scheme.label)) == ASTRONAUT
    good = stack.client.seal_image(encoded(Image.new("L", (1, 1)), "PNG"), scheme.label)
    assert good[5] == scheme
    faulty = [b"", good[:-1], good + b"\0", *(good[:5] + bytes([other]) + good[6:] for other in {*Scheme} - {scheme})]
    faulty += [good[:at] + bytes([good[at] ^ 1]) + good[at + 1 :] for at in (*range(33), 2250, len(good) - 1)]
    answers = {
        (reply.status_code, reply.json()["detail"])
        for reply in (stack.http.post("/v1/images/open", content=f) for f in faulty)
    }
    assert answers == {(400, str(CannotOpen()))}


def test_what_cannot_be_sealed_says_why(stack):
    path = "/v1/images/seal"
    assert refusal(stack.http.post(path, content=b"junk")) == (400, "invalid_image")
    assert refusal(stack.http.post(path, content=ADMIRAL, params={"scheme": "rot13"})) == (400, "invalid_request")
    large = ADMIRAL + bytes(5 << 20)
    assert refusal(stack.http.post(path, content=large, params={"scheme": "lattice"})) == (413, "too_large")
    assert stack.client.open_image(stack.client.seal_image(large)) == large
