"""The calls that carry a face or a photo."""

import base64
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from veilface import api
from veilface.client.transport import Transport, parse, path_of


@dataclass(frozen=True)
class Embedding:
    values: Sequence[float] = field(repr=False)
    model: str


# An image file's bytes, or an embedding in its place.
Face = bytes | Embedding


class TimedDecision(api.Decision):
    milliseconds: dict[str, float] = {}  # noqa: RUF012 (pydantic copies it)


class Faces(Transport):
    def enroll(
        self,
        face: Face,
        *,
        engines: Sequence[str] = (),
        name: str | None = None,
        external_id: str | None = None,
        attributes: Mapping[str, Any] | None = None,
        keep_photo: bool = True,
        consent: api.Terms | None = None,
        unless_erased: bool = False,
    ) -> api.NewPerson:
        body = {"engines": list(engines), "name": name, "external_id": external_id, "attributes": attributes}
        options = {"keep_photo": keep_photo, "consent": consent, "unless_erased": unless_erased or None}
        return self._call(api.NewPerson, "POST", "/v1/people", body | _face(face) | options)

    def add_photo(
        self,
        person: str,
        face: Face,
        *,
        keep_photo: bool = True,
        only_if_new: bool = False,
        unless_erased: bool = False,
    ) -> api.NewPhoto:
        body = _face(face) | {
            "keep_photo": keep_photo,
            "only_if_new": only_if_new,
            "unless_erased": unless_erased or None,
        }
        return self._call(api.NewPhoto, "POST", path_of("people", person, "photos"), body)

    def photo(self, person: str, photo: str) -> bytes:
        """A kept photo, as JPEG."""
        return self._send("GET", path_of("people", person, "photos", photo), None).content

    def review_photo(self, person: str, photo: str) -> api.PhotoReview:
        return self._call(api.PhotoReview, "GET", path_of("people", person, "photos", photo, "review"))

    def seal_image(self, image: bytes, scheme: str | None = None) -> bytes:
        return self._send("POST", "/v1/images/seal", _face(image) | {"scheme": scheme}).content

    def open_image(self, envelope: bytes) -> bytes:
        return self._send("POST", "/v1/images/open", envelope).content

    def import_people(
        self, engine: str, model: str, people: Sequence[Mapping[str, Any]], *, unless_erased: bool = True
    ) -> api.ImportResult:
        """Up to 4,096, each with `embedding`, and optionally `external_id`, `name` and `attributes`."""
        body = {"model": model, "people": people, "unless_erased": unless_erased}
        return self._call(api.ImportResult, "POST", path_of("engines", engine, "import"), body)

    def identify(self, engine: str, face: Face | Sequence[bytes]) -> TimedDecision:
        """A list is up to five frames of one attempt."""
        return self._decide(path_of("engines", engine, "identify"), _face(face))

    def verify(self, engine: str, person: str, face: Face | Sequence[bytes]) -> TimedDecision:
        return self._decide(path_of("engines", engine, "verify"), _face(face) | {"person_id": person})

    def _decide(self, path: str, body: Mapping[str, Any]) -> TimedDecision:
        reply = self._send("POST", path, body)
        timings = stage_times(reply.headers.get("Server-Timing", ""))
        return parse(TimedDecision, reply).model_copy(update={"milliseconds": timings})


def stage_times(header: str) -> dict[str, float]:
    """Milliseconds by stage, from a Server-Timing header."""
    return {name: float(duration) for name, duration in re.findall(r"(\w+);dur=([\d.]+)", header)}


def _face(face: Face | Sequence[bytes]) -> dict[str, Any]:
    if isinstance(face, Embedding):
        return {"embedding": [float(value) for value in face.values], "model": face.model}
    if isinstance(face, bytes | bytearray | memoryview):
        return {"image": base64.b64encode(face).decode()}
    return {"images": [base64.b64encode(frame).decode() for frame in face]}
