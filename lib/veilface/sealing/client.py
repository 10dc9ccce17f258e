"""Calling the gpu-crypto service."""

from collections.abc import Iterable, Iterator

import grpc

from veilface.runtime.rpc.channel import calling
from veilface.sealing import wire
from veilface.sealing.envelope import MAX_ENVELOPE_BYTES, MAX_HYBRID_BYTES, Image
from veilface_rpc.v1 import gpucrypto_pb2 as pb
from veilface_rpc.v1.gpucrypto_pb2_grpc import GpuCryptoServiceStub

SERVICE = "gpu-crypto"

_DEADLINE_SECONDS = 30


class Sealer:
    """An envelope that cannot be opened is a Problem with the code `invalid_image`."""

    def __init__(self, channel: grpc.Channel) -> None:
        self._stub = GpuCryptoServiceStub(channel)

    def backend(self) -> str:
        with calling(SERVICE):
            return self._stub.Describe(pb.DescribeRequest(), timeout=2).backend

    def seal(self, image: Image, context: bytes, scheme: str = "", *, for_files: bool = False) -> bytes:
        (envelope,) = self.seal_many([(image, context)], scheme, for_files=for_files)
        return envelope

    def open(self, envelope: bytes, context: bytes) -> Image:
        (image,) = self.open_many([(envelope, context)])
        return image

    def reseal(self, envelope: bytes, context: bytes) -> bytes:
        request = pb.ResealRequest(envelope=envelope, context=context)
        with calling(SERVICE, on_behalf=True):
            return self._stub.Reseal(request, timeout=_DEADLINE_SECONDS).envelope

    def rebind(self, envelope: bytes, context: bytes, new_context: bytes) -> bytes:
        request = pb.RebindRequest(photo=pb.ResealRequest(envelope=envelope, context=context), new_context=new_context)
        with calling(SERVICE, on_behalf=True):
            return self._stub.Rebind(request, timeout=_DEADLINE_SECONDS).envelope

    def seal_many(
        self, items: Iterable[tuple[Image, bytes]], scheme: str = "", *, for_files: bool = False
    ) -> Iterator[bytes]:
        requests = (
            pb.SealStreamRequest(item=_request(image, piece, context, scheme, for_files), more=more)
            for image, context in items
            for piece, more in wire.split(image.data)
        )
        with calling(SERVICE, on_behalf=True):
            replies = self._stub.SealStream(requests, timeout=_DEADLINE_SECONDS)
            yield from (envelope for _, envelope in wire.join(replies, lambda r: r.envelope, MAX_ENVELOPE_BYTES))

    def open_many(self, items: Iterable[tuple[bytes, bytes]]) -> Iterator[Image]:
        requests = (
            pb.OpenStreamRequest(item=pb.OpenRequest(envelope=piece, context=context), more=more)
            for envelope, context in items
            for piece, more in wire.split(envelope)
        )
        with calling(SERVICE, on_behalf=True):
            replies = self._stub.OpenStream(requests, timeout=_DEADLINE_SECONDS)
            for first, data in wire.join(replies, lambda r: r.image.data, MAX_HYBRID_BYTES):
                yield wire.from_message(first.image, data)


def _request(image: Image, piece: bytes, context: bytes, scheme: str, for_files: bool) -> pb.SealRequest:
    message = wire.to_message(image.layout, piece)
    return pb.SealRequest(image=message, context=context, scheme=scheme, for_files=for_files)
