"""The calls that carry a face or a photo."""

import base64
import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from io import IOBase
from os import PathLike
from typing import Unpack

from veilface import api
from veilface.client import options
from veilface.client.transport import Transport, parse, path_of


@dataclass(frozen=True)
class Embedding:
    values: Sequence[float] = field(repr=False)
    model: str


@dataclass(frozen=True)
class Answer:
    """To a challenge: the face from the front, and one to four frames for each step."""

    challenge: str
    front: bytes = field(repr=False)
    steps: Sequence[Sequence[bytes]] = field(repr=False)


# An image file's bytes, or what can stand in their place.
Face = bytes | Embedding | Answer


class TimedDecision(api.Decision):
    milliseconds: dict[str, float] = {}  # noqa: RUF012 (pydantic copies it)


class Faces(Transport):
    def enroll(self, face: Face, **details: Unpack[options.Registration]) -> api.NewPerson:
        access = {"access": options.as_sent(details.get("access"))}
        return self._call(api.NewPerson, "POST", "/v1/people", _face(face) | details | access)

    def add_photo(self, person: str, face: bytes | Embedding, **settings: Unpack[options.FurtherPhoto]) -> api.NewPhoto:
        return self._call(api.NewPhoto, "POST", path_of("people", person, "photos"), _face(face) | settings)

    def sign_in(self, photo: bytes) -> api.NewKey:
        """With a used invitation as the client's key."""
        return self._call(api.NewKey, "POST", "/v1/sign-in", _face(photo))

    def photo(self, person: str, photo: str) -> bytes:
        """A kept photo, as JPEG."""
        return self._send("GET", path_of("people", person, "photos", photo)).content

    def review_photo(self, person: str, photo: str) -> api.PhotoReview:
        return self._call(api.PhotoReview, "GET", path_of("people", person, "photos", photo, "review"))

    def seal_image(self, image: bytes, scheme: str | None = None) -> bytes:
        return self._send("POST", "/v1/images/seal", _face(image) | {"scheme": scheme}).content

    def open_image(self, envelope: bytes) -> bytes:
        return self._send("POST", "/v1/images/open", envelope).content

    def import_people(
        self, engine: str, model: str, people: Sequence[options.ImportedPerson], **settings: Unpack[options.Import]
    ) -> api.ImportResult:
        """Up to 4,096, in one transaction."""
        body = {"model": model, "people": people, **settings}
        return self._call(api.ImportResult, "POST", path_of("engines", engine, "import"), body)

    def identify(self, engine: str, face: Face | Sequence[bytes], **settings: Unpack[options.Attempt]) -> TimedDecision:
        """A list is up to five frames of one attempt. With `limit_tries`, a face that keeps failing has to wait."""
        return self._decide(path_of("engines", engine, "identify"), _face(face) | settings)

    def verify(
        self, engine: str, person: str | None, face: Face | Sequence[bytes], **settings: Unpack[options.Claim]
    ) -> TimedDecision:
        """`person` is None if `external_id` is given."""
        return self._decide(path_of("engines", engine, "verify"), _face(face) | {"person_id": person} | settings)

    def identify_at(
        self, door: str, face: Face | Sequence[bytes], **settings: Unpack[options.Attempt]
    ) -> TimedDecision:
        """It opens the door if access is granted, so it is not tried again once it may have arrived."""
        return self._decide(path_of("doors", door, "identify"), _face(face) | settings, once=True)

    def verify_at(
        self, door: str, person: str | None, face: Face | Sequence[bytes], **settings: Unpack[options.Claim]
    ) -> TimedDecision:
        return self._decide(path_of("doors", door, "verify"), _face(face) | {"person_id": person} | settings, once=True)

    def _decide(self, path: str, body: dict[str, object], *, once: bool = False) -> TimedDecision:
        reply = self._send("POST", path, body, once=once)
        timings = stage_times(reply.headers.get("Server-Timing", ""))
        return parse(TimedDecision, reply).model_copy(update={"milliseconds": timings})


def stage_times(header: str) -> dict[str, float]:
    """Milliseconds by stage, from a Server-Timing header."""
    return {name: float(duration) for name, duration in re.findall(r"(\w+);dur=([\d.]+)", header)}


def _face(face: Face | Sequence[bytes]) -> dict[str, object]:
    if isinstance(face, Embedding):
        return {"embedding": [float(value) for value in face.values], "model": face.model}
    if isinstance(face, Answer):
        steps = {f"step_{number}": _encoded(frames) for number, frames in enumerate(face.steps, 1)}
        return _face(face.front) | {"challenge": face.challenge} | steps
    if isinstance(face, bytes | bytearray | memoryview):
        return {"image": base64.b64encode(face).decode()}
    if isinstance(face, str | PathLike | IOBase):
        raise TypeError("A face is a photo's bytes, a list of those, or an Embedding. Read a file with read_bytes().")
    return {"images": _encoded(face)}


def _encoded(frames: Sequence[bytes]) -> list[str]:
    return [base64.b64encode(frame).decode() for frame in frames]
