"""gpu-crypto's verbs. Neighbours in a stream that share a lattice key go to the back end together."""

import itertools
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from typing import TypeVar

from veilface.errors import Problem
from veilface.sealing import contexts, hybrid, wire
from veilface.sealing.envelope import MAX_ENVELOPE_BYTES, MAX_HYBRID_BYTES, CannotOpen, Envelope, Image
from veilface.sealing.schemes import Scheme
from veilface_gpucrypto import lattice
from veilface_gpucrypto.backends import Backend
from veilface_gpucrypto.backends.cuda import CudaError
from veilface_gpucrypto.keyvault import Keyvault
from veilface_rpc.v1 import gpucrypto_pb2 as pb
from veilface_rpc.v1.gpucrypto_pb2_grpc import GpuCryptoServiceServicer

T = TypeVar("T")

CALLERS = dict.fromkeys(("Describe", "SealStream", "OpenStream"), ("edge",)) | dict.fromkeys(
    ("Reseal", "Rebind"), ("auth",)
)

# About twenty faces of 190 by 190, which is several waves of blocks on the largest GPU.
_BATCH_IMAGE_BYTES = 2 << 20
_BATCH_ENVELOPE_BYTES = 28 * _BATCH_IMAGE_BYTES
_BATCH_ITEMS = 1024


class GpuCrypto(GpuCryptoServiceServicer):
    def __init__(self, backend: Backend, keyvault: Keyvault, default_scheme: str) -> None:
        # A fault spoils CUDA for the life of the process, which must then end.
        self.fault: CudaError | None = None
        self._backend = backend
        self._keyvault = keyvault
        self._default_scheme = default_scheme

    def Describe(self, request: pb.DescribeRequest, _: object) -> pb.DescribeResponse:
        return pb.DescribeResponse(backend=self._backend.description)

    def SealStream(self, requests: Iterator[pb.SealStreamRequest], _: object) -> Iterator[pb.SealStreamResponse]:
        items = wire.join(requests, lambda r: r.item.image.data, MAX_HYBRID_BYTES)
        for batch in _batches(((first.item, data) for first, data in items), _BATCH_IMAGE_BYTES):
            for envelope in self._seal(batch):
                yield from (pb.SealStreamResponse(envelope=piece, more=more) for piece, more in wire.split(envelope))

    def OpenStream(self, requests: Iterator[pb.OpenStreamRequest], _: object) -> Iterator[pb.OpenStreamResponse]:
        items = wire.join(requests, lambda r: r.item.envelope, MAX_ENVELOPE_BYTES)
        for batch in _batches(((first.item, data) for first, data in items), _BATCH_ENVELOPE_BYTES):
            for image in self._open(batch):
                for piece, more in wire.split(image.data):
                    yield pb.OpenStreamResponse(image=wire.to_message(image.layout, piece), more=more)

    def Reseal(self, request: pb.ResealRequest, _: object) -> pb.ResealResponse:
        return pb.ResealResponse(envelope=self._reseal(request, request.context))

    def Rebind(self, request: pb.RebindRequest, _: object) -> pb.RebindResponse:
        if not all(map(contexts.is_kept_photo, (request.photo.context, request.new_context))):
            raise Problem("invalid_request", "Only a kept photo is sealed anew, and only as a kept photo.")
        return pb.RebindResponse(envelope=self._reseal(request.photo, request.new_context))

    def _reseal(self, request: pb.ResealRequest, context: bytes) -> bytes:
        (image,) = self._open([(pb.OpenRequest(context=request.context), request.envelope)])
        scheme = Envelope.parse(request.envelope).header.scheme
        again = pb.SealRequest(image=wire.to_message(image.layout, b""), context=context, scheme=scheme.label)
        return self._seal([(again, image.data)])[0]

    def _seal(self, batch: Sequence[tuple[pb.SealRequest, bytes]]) -> list[bytes]:
        envelopes: list[bytes] = []
        runs = itertools.groupby(batch, lambda item: (item[0].scheme or self._default_scheme, item[0].for_files))
        for (name, for_files), run in runs:
            items = [(wire.from_message(request.image, data), request.context) for request, data in run]
            if (scheme := Scheme.named(name)) is None:
                raise Problem("invalid_request", "There is no such scheme.")
            with self._refusals():
                if scheme is Scheme.HYBRID:
                    key = self._keyvault.public_key(scheme, for_files)
                    envelopes += [hybrid.seal(*key, *item) for item in items]
                else:
                    envelopes += lattice.seal(self._backend, *self._keyvault.lattice_key(scheme, for_files), items)
        return envelopes

    def _open(self, batch: Sequence[tuple[pb.OpenRequest, bytes]]) -> list[Image]:
        images: list[Image] = []
        with self._refusals():
            parsed = [(Envelope.parse(data), request.context) for request, data in batch]
            for (scheme, key_id), run in itertools.groupby(parsed, lambda p: (p[0].header.scheme, p[0].header.key_id)):
                if scheme is Scheme.HYBRID:
                    images += [hybrid.unseal(*item, partial(self._keyvault.data_key, key_id)) for item in run]
                else:
                    images += lattice.open_all(self._backend, self._keyvault.loans.borrow(key_id), list(run))
        return images

    @contextmanager
    def _refusals(self) -> Iterator[None]:
        try:
            yield
        except CannotOpen as error:
            raise Problem("invalid_image", str(error)) from None
        except CudaError as error:
            self.fault = error
            raise Problem("unavailable", "The GPU failed. Try again shortly.") from None


def _batches(items: Iterable[tuple[T, bytes]], budget: int) -> Iterator[list[tuple[T, bytes]]]:
    batch: list[tuple[T, bytes]] = []
    size = 0
    for item in items:
        batch.append(item)
        size += len(item[1])
        if size >= budget or len(batch) == _BATCH_ITEMS:
            yield batch
            batch, size = [], 0
    if batch:
        yield batch
