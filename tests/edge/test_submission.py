import base64
import json
import tempfile

import httpx
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from veilface.errors import Problem
from veilface_edge.intake.embeddings import Embedding, unit_rows
from veilface_edge.intake.submission import parse_submission


def form(image, **fields):
    request = httpx.Request("POST", "http://edge", files={"image": ("x", image)}, data=fields)
    return request.read(), request.headers["Content-Type"], []


@given(st.binary(min_size=1), st.text(min_size=1))
def test_a_form_keeps_any_bytes_and_any_text(image, name):
    parsed = parse_submission(*form(image, name=name, engines=["a", "b"], attributes='{"floor": 3}'))
    assert parsed.face == image
    assert parsed.fields == {"name": name, "engines": ["a", "b"], "attributes": {"floor": 3}}


def test_frames_come_in_order_from_a_form_or_a_list_up_to_a_limit():
    def both(frames):
        request = httpx.Request("POST", "http://edge", files=[("image", frame) for frame in frames])
        listed = json.dumps({"images": [base64.b64encode(frame).decode() for frame in frames]}).encode()
        return (request.read(), request.headers["Content-Type"], []), (listed, "", [])

    for sent in both([b"1", b"2", b"3"]):
        parsed = parse_submission(*sent, most_frames=3)
        assert [parsed.face, *parsed.further_frames] == [b"1", b"2", b"3"]
        for most, cause in ((2, "at most 2 frames"), (1, "exactly one face")):
            with pytest.raises(Problem, match=cause):
                parse_submission(*sent, most_frames=most)


def test_a_large_upload_needs_no_temporary_folder(monkeypatch, tmp_path):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path / "missing"))
    photo = b"\xff" * (5 << 20)
    assert parse_submission(*form(photo)).face == photo


@pytest.mark.parametrize("lines", [2, 3])
def test_a_part_may_be_in_lines_of_base64(lines):
    photo = b"\xff" * 57 * lines
    head = b'--x\r\nContent-Disposition: form-data; name="image"\r\nContent-Transfer-Encoding: base64\r\n\r\n'
    body = head + base64.encodebytes(photo).replace(b"\n", b"\r\n") + b"--x--\r\n"
    assert parse_submission(body, "multipart/form-data; boundary=x", []).face == photo


def test_a_form_has_at_most_128_fields():
    assert len(parse_submission(*form(b"photo", engines=["a"] * 127)).fields["engines"]) == 127
    with pytest.raises(Problem, match="at most 128 fields"):
        parse_submission(*form(b"photo", engines=["a"] * 128))


def test_a_form_cut_anywhere_is_refused():
    body, content_type, _ = form(b"photo", name="x")
    for length in range(len(body) - 2):
        with pytest.raises(Problem, match="cut short"):
            parse_submission(body[:length], content_type, [])


@given(st.binary(min_size=1, max_size=300))
def test_base64_is_read_in_each_common_spelling(image):
    plain = base64.b64encode(image).decode()
    wrapped, url_safe = base64.encodebytes(image).decode(), base64.urlsafe_b64encode(image).decode()
    for text in (plain, plain.rstrip("="), wrapped, url_safe, f"data:image/png;base64,{plain}"):
        assert parse_submission(json.dumps({"image": text}).encode(), "", []).face == image


@given(st.lists(st.floats(allow_nan=False, allow_infinity=False), min_size=1, max_size=20).filter(any))
def test_any_finite_embedding_becomes_a_unit_vector(values):
    assert np.linalg.norm(unit_rows(Embedding.parse(values, "model").numbers)) == pytest.approx(1)


documents = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text(),
    lambda inner: st.lists(inner) | st.dictionaries(st.sampled_from(["image", "images", "embedding", "model"]), inner),
)


@given(documents, st.sampled_from(["", "application/json", "multipart/form-data", "multipart/form-data; boundary=x"]))
def test_any_body_is_a_face_or_a_problem(document, content_type):
    try:
        assert isinstance(
            parse_submission(json.dumps(document).encode(), content_type, [("engines", "a")]).face, bytes | Embedding
        )
    except Problem as problem:
        assert problem.status in (400, 422)
