"""Images and envelopes as gRPC messages, in pieces: gRPC is slow with large ones."""

from collections.abc import Callable, Iterable, Iterator
from typing import Protocol, TypeVar

from veilface.errors import Problem
from veilface.sealing.envelope import Image, Layout
from veilface_rpc.v1 import gpucrypto_pb2 as pb

PIECE_BYTES = 1 << 20


class _Piece(Protocol):
    more: bool


P = TypeVar("P", bound=_Piece)


def to_message(layout: Layout, data: bytes) -> pb.Image:
    return pb.Image(width=layout.width, height=layout.height, channels=layout.channels, data=data)


def from_message(message: pb.Image, data: bytes) -> Image:
    return Image(Layout(message.width, message.height, message.channels), data)


def split(data: bytes) -> Iterator[tuple[bytes, bool]]:
    """Each piece, and whether more follow."""
    for start in range(0, max(len(data), 1), PIECE_BYTES):
        yield data[start : start + PIECE_BYTES], start + PIECE_BYTES < len(data)


def join(pieces: Iterable[P], content: Callable[[P], bytes], limit: int) -> Iterator[tuple[P, bytes]]:
    """Each item's first piece, and all of its bytes."""
    first: P | None = None
    parts: list[bytes] = []
    size = 0
    for piece in pieces:
        first = first or piece
        parts.append(content(piece))
        size += len(parts[-1])
        if size > limit:
            raise Problem("too_large", f"An item may be at most {limit >> 20} MB.")
        if not piece.more:
            yield first, b"".join(parts)
            first, parts, size = None, [], 0
    if first is not None:
        raise Problem("invalid_request", "The stream ended in the middle of an item.")
