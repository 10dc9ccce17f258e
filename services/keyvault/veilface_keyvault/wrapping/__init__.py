"""The key that wraps all others: in an HSM, or failing that in a file."""

from typing import Protocol

from veilface.errors import Explained


class CannotUnwrap(Explained):
    def __init__(self) -> None:
        super().__init__("A key cannot be unwrapped: its file was changed, or the wrapping key is not its own.")


class WrappingKey(Protocol):
    """AES-256-GCM. A wrapped secret is nonce (12 bytes), ciphertext, tag (16 bytes)."""

    def wrap(self, secret: bytes, context: bytes) -> bytes: ...

    def unwrap(self, wrapped: bytes, context: bytes) -> bytes: ...


class Keyring(WrappingKey, Protocol):
    """Numbered generations of the wrapping key. The newest wraps, and any may unwrap."""

    warnings: tuple[str, ...]

    def generations(self) -> list[int]:
        """Oldest first."""

    def renew(self) -> None: ...

    def destroy(self, generation: int) -> None: ...

    def check(self) -> None:
        """Raises a Problem while it cannot unwrap what it has wrapped."""

    def close(self) -> None: ...
