"""Repack: move templates between blocks. They arrive under auth's masks, so keyvault sees only noise."""

from collections.abc import Iterator

import numpy as np

from veilface.errors import Problem
from veilface.he.ciphertexts import Ciphertexts, Kind
from veilface.he.packing import Shape, Vectors, pack, unpack
from veilface.runtime.loans import Loans
from veilface_keyvault.decryptor import Decryptor
from veilface_keyvault.engine_keys import EngineKey, EngineKeys
from veilface_rpc.v1.keyvault_pb2 import RepackRequest, RepackResponse

_MAX_OPEN_BYTES = 1 << 30


class Repacker:
    """One stream. Memory holds one source block, and the targets that are open."""

    def __init__(self, loans: Loans[Decryptor], keys: EngineKeys, start: RepackRequest.Start) -> None:
        self._loans = loans
        self._keys = keys
        self._target = keys.get(start.target_key_id)
        self._source = self._same_engine(start.source_key_id)
        self._open: dict[int, tuple[Shape, Vectors]] = {}

    def run(self, requests: Iterator[RepackRequest]) -> Iterator[RepackResponse]:
        for request in requests:
            if request.HasField("source"):
                source = self._same_engine(request.source.key_id or self._source.id)
                templates = self._read(source.id, self._shape(request.source.depth), requests)
                for moves in request.source.moves:
                    self._move(templates, moves)
            elif request.HasField("close") and request.close in self._open:
                shape, templates = self._open.pop(request.close)
                block = self._loans.borrow(self._target.id).encrypt(pack(templates, shape))
                yield from (RepackResponse(target=request.close, ciphertexts=piece) for piece in block.messages())
            else:
                raise _malformed("expected a source, or the close of an open target")
        if self._open:
            raise _malformed("a target was left open")

    def _same_engine(self, key_id: str) -> EngineKey:
        key = self._keys.get(key_id)
        if (key.engine_id, key.dimension) != (self._target.engine_id, self._target.dimension):
            raise Problem("forbidden", "Templates cannot move to another engine's key.")
        return key

    def _read(self, key_id: str, shape: Shape, requests: Iterator[RepackRequest]) -> Vectors:
        slots, rows = [], 0
        while rows < shape.depth and (request := next(requests, None)) is not None:
            piece = Ciphertexts.parse(request.ciphertexts, key_id, Kind.TEMPLATES)
            slots.append(self._loans.borrow(key_id).decrypt(piece))
            rows += len(piece)
        if rows != shape.depth:
            raise _malformed("a source has not as many ciphertexts as its depth")
        return unpack(np.concatenate(slots), shape)

    def _move(self, templates: Vectors, moves: RepackRequest.Moves) -> None:
        shape = self._shape(moves.target_depth)
        if moves.target not in self._open:
            if sum(held.nbytes for _, held in self._open.values()) > _MAX_OPEN_BYTES:
                raise _malformed("too many targets are open")
            self._open[moves.target] = shape, np.zeros((shape.places, shape.width))
        opened_as, target = self._open[moves.target]
        origins, places = list(moves.from_places), list(moves.to_places)
        in_range = max(origins, default=0) < len(templates) and max(places, default=0) < len(target)
        if opened_as != shape or len(origins) != len(places) or not in_range:
            raise _malformed("a move does not fit its blocks")
        target[places] = templates[origins]

    def _shape(self, depth: int) -> Shape:
        try:
            return Shape(self._source.dimension, depth)
        except ValueError as error:
            raise _malformed(str(error)) from None


def _malformed(fault: str) -> Problem:
    return Problem("invalid_request", f"Malformed Repack: {fault}.")
