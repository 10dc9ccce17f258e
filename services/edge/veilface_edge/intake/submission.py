"""A face and its fields, sent as a form, as JSON or as a raw image."""

import base64
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from pydantic import JsonValue

from veilface.api import CHALLENGE_STEPS, MAX_STEP_FRAMES
from veilface.errors import Problem
from veilface.faces.formats import MAX_BYTES
from veilface_edge.intake.body import parse_json
from veilface_edge.intake.embeddings import Embedding
from veilface_edge.intake.multipart import parse_multipart

Fields = dict[str, JsonValue]

MAX_BODY_BYTES = MAX_BYTES * 3 // 2  # Room for base64, in lines.

# A raw image has nowhere else to put these. A proxy that logs URLs learns no name from them.
QUERY_FIELDS = ("engines", "person_id", "keep_photo", "only_if_new", "scheme", "limit_tries", "fixed_camera")
STEP_FIELDS = tuple(f"step_{number}" for number in range(1, CHALLENGE_STEPS + 1))
_IMAGE_FIELDS = ("image", "images")
_JSON_IN_FORMS = ("access", "attributes", "consent", "embedding")
_BASE64_START = re.compile(rb"data:|[A-Za-z0-9+/_-]{60}")
_URL_SAFE = bytes.maketrans(b"-_", b"+/")


@dataclass(frozen=True, repr=False)
class Submission:
    face: bytes | Embedding
    fields: Fields
    # The rest of an attempt whose first frame is `face`.
    further_frames: Sequence[bytes] = ()
    # The id of the challenge that it answers, and the frames of each step.
    challenge: str = ""
    steps: Sequence[Sequence[bytes]] = ()


def parse_submission(
    body: bytes, content_type: str, query: Iterable[tuple[str, str]], most_frames: int = 1, *, answers: bool = False
) -> Submission:
    """`answers` is whether the route takes the answer to a challenge."""
    parts = [(name, value.encode()) for name, value in query]
    if any(name not in QUERY_FIELDS for name, _ in parts):
        raise Problem("invalid_request", f"Only {', '.join(QUERY_FIELDS)} may go in the URL. Put the rest in the body.")
    fields: Fields = {}
    if content_type.lower().startswith("multipart/form-data"):
        parts += parse_multipart(body, content_type)
    elif _is_json(body, content_type):
        document = parse_json(body, "The body")
        if not isinstance(document, dict):
            raise Problem("invalid_request", "A JSON body is an object with `image`, or `embedding` and `model`.")
        fields = {name: value for name, value in document.items() if value is not None}
    else:
        parts.append(("image", body))
    images = [_from_form(content) for name, content in parts if name in _IMAGE_FIELDS]
    _add_form_fields(fields, [part for part in parts if part[0] not in (*_IMAGE_FIELDS, *STEP_FIELDS)])
    challenge, steps = _answer(fields, parts)
    if challenge and not (answers and "embedding" not in fields):
        raise Problem("invalid_request", "A challenge goes with the photos of an identify, a verify or a registration.")
    encoded = fields.pop("images", [])
    if not isinstance(encoded, list):
        raise Problem("invalid_request", "`images` is a list of files, each in base64.")
    encoded += [fields.pop("image")] if "image" in fields else []
    count = len(images) + len(encoded)
    if count > most_frames > 1:
        raise Problem("invalid_request", f"An attempt may have at most {most_frames} frames, and this has {count}.")
    if count > most_frames or bool(count) == ("embedding" in fields):
        raise Problem("invalid_request", "Send exactly one face: a field `image`, or `embedding` with `model`.")
    if images := images + [_from_base64(value) for value in encoded]:
        return Submission(images[0], fields, images[1:], challenge, steps)
    return Submission(Embedding.parse(fields.pop("embedding"), fields.pop("model", None)), fields)


def _answer(fields: Fields, parts: Sequence[tuple[str, bytes]]) -> tuple[str, list[list[bytes]]]:
    """Takes it out of `fields`."""
    challenge, steps = fields.pop("challenge", ""), []
    for step in STEP_FIELDS:
        encoded = fields.pop(step, [])
        steps.append([_from_form(content, step) for name, content in parts if name == step and content])
        steps[-1] += [_from_base64(one, step) for one in (encoded if isinstance(encoded, list) else [encoded])]
    if challenge == "" and not any(steps):
        return "", []
    if not (isinstance(challenge, str) and challenge.isascii() and 0 < len(challenge) <= 64):
        raise Problem("invalid_request", "Send the challenge's `id` as `challenge`, with the frames of its steps.")
    for step, frames in zip(STEP_FIELDS, steps, strict=True):
        if not 0 < len(frames) <= MAX_STEP_FRAMES:
            raise Problem("invalid_request", f"`{step}` takes 1 to {MAX_STEP_FRAMES} frames, and has {len(frames)}.")
    return challenge, steps


def _is_json(body: bytes, content_type: str) -> bool:
    """By content first: curl labels everything a form, and some clients label everything JSON."""
    start = body[:64].removeprefix(b"\xef\xbb\xbf").lstrip()
    if content_type.lower().startswith("application/json"):
        return start[:1] in (b"{", b"[", b'"')
    return start.startswith(b"{") and start[1:].lstrip()[:1] in (b'"', b"}")


def _add_form_fields(fields: Fields, parts: list[tuple[str, bytes]]) -> None:
    for name, content in parts:
        if not content:  # A browser sends an input that was left blank.
            continue
        try:
            text = content.decode()
        except UnicodeDecodeError:
            advice = f"The photo's field is named `image`, and a challenge's are `step_1` to `{STEP_FIELDS[-1]}`."
            raise Problem("invalid_request", f"A field is not UTF-8 text. {advice}") from None
        if name == "engines" and isinstance(engines := fields.setdefault(name, []), list):
            engines.append(text)
        elif name in fields:
            raise Problem("invalid_request", f"Send the field `{name[:40]}` only once.")
        else:
            fields[name] = parse_json(content, f"The field `{name}`") if name in _JSON_IN_FORMS else text


def _from_form(content: bytes, field: str = "image") -> bytes:
    """A page that draws the photo on a canvas has it as a data URI. No image file is all base64's letters."""
    if len(content) >= 64 and _BASE64_START.match(content):
        return _from_base64(content.decode(errors="replace"), field)
    return content


def _from_base64(value: JsonValue, field: str = "image") -> bytes:
    try:
        if not isinstance(value, str):
            raise ValueError
        text = value.partition(",")[2] if value[:64].lstrip().lower().startswith("data:") else value
        bare = text.encode().translate(_URL_SAFE, b" \t\r\n").rstrip(b"=")
        return base64.b64decode(bare + b"=" * (-len(bare) % 4), validate=True)
    except ValueError:
        raise Problem("invalid_image", f"As text, `{field}` must be the file's bytes in base64.") from None
