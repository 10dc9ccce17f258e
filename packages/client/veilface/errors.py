"""The errors that a caller can see, with the same code over REST, gRPC and in the client."""

from typing import Literal

Code = Literal[
    "invalid_image",
    "invalid_request",
    "unauthorized",
    "forbidden",
    "not_found",
    "method_not_allowed",
    "conflict",
    "too_large",
    "unsupported_format",
    "no_face",
    "multiple_faces",
    "face_too_small",
    "poor_quality",
    "different_person",
    "not_live",
    "same_photo",
    "erased",
    "invalid_embedding",
    "rate_limited",
    "internal",
    "unavailable",
]

STATUS: dict[Code, int] = {
    "invalid_image": 400,
    "invalid_request": 400,
    "unauthorized": 401,
    "forbidden": 403,
    "not_found": 404,
    "method_not_allowed": 405,
    "conflict": 409,
    "too_large": 413,
    "unsupported_format": 415,
    "no_face": 422,
    "multiple_faces": 422,
    "face_too_small": 422,
    "poor_quality": 422,
    "different_person": 422,
    "not_live": 422,
    "same_photo": 409,
    "erased": 409,
    "invalid_embedding": 422,
    "rate_limited": 429,
    "internal": 500,
    "unavailable": 503,
}


class Explained(Exception):
    """An error whose message names the cause and the next step, and is safe to show or log.

    The message never holds a photo, an embedding, a key or a name.
    """


class Quoting(Explained):
    """Its message runs over several lines, such as another program's last words, and none of them is a user's."""


class Problem(Explained):
    """A refused request. `reason` tells the kinds of one code apart."""

    def __init__(self, code: Code, detail: str, reason: str | None = None, retry_after: int | None = None) -> None:
        super().__init__(detail)
        self.code: Code = code
        self.detail = detail
        self.reason = reason
        self.retry_after = retry_after

    def __reduce__(self) -> tuple[object, ...]:
        return Problem, (self.code, self.detail, self.reason)  # To come back from a Ray actor.

    @property
    def status(self) -> int:
        return STATUS[self.code]


def internal() -> Problem:
    return Problem("internal", "Veilface hit a fault of its own. The service's log says where.")


KEY_CHANGED, KEYS_DO_NOT_OPEN = "key_changed", "keys_do_not_open"
# The reason of a conflict over an Idempotency-Key.
OTHER_REQUEST = "other_request"
CHALLENGE_REQUIRED = "challenge_required"


def key_changed() -> Problem:
    """Edge answers this by encrypting again, so a caller sees it only if keys keep changing."""
    return Problem("unavailable", "A key was rotated during this request. Try again.", KEY_CHANGED)
