"""The sealed regions, at the end of the video's own file, in a box that players pass over. Integers are little-endian.

    the container's own mark for unused space | header length: 4 | header, as JSON | records | length: 8 | "VFVR"
    record:  frame: 4 | left, top, right, bottom: 2 each | length: 4 | envelope

An envelope opens only with its label, which holds the header's hash and the record's number, frame and place. The last
record has an empty region, and the count of frames. So none can be changed, moved or left out unnoticed.
"""

import hashlib
import os
import shutil
import struct
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import IO, Literal

from pydantic import BaseModel, Field, ValidationError

from veilface.errors import Explained
from veilface.runtime.ids import ID
from veilface.sealing.envelope import MAX_ENVELOPE_BYTES
from veilface_tools.video.pixels import Region, Shape

NOWHERE: Region = (0, 0, 0, 0)

_MAGIC = b"VFVR"
_FOOTER = struct.Struct("<Q4s")
_PLACE = struct.Struct("<I4H")
_MAX_HEADER_BYTES = 4096


class Damaged(Explained):
    def __init__(self) -> None:
        super().__init__("The video or its sealed faces are damaged, or from a newer release. Nothing was written.")


class Header(BaseModel):
    version: Literal[1] = 1
    id: str = Field(pattern=f"^{ID}$")
    shape: Shape


@dataclass(frozen=True)
class Record:
    frame: int
    region: Region
    label: bytes
    data: bytes = field(repr=False)


class Writer:
    """The spool holds only envelopes."""

    def __init__(self, spool: IO[bytes], header: Header) -> None:
        self._spool, self._text, self._count = spool, header.model_dump_json().encode(), 0
        self._put(self._text)

    def label(self, frame: int, region: Region) -> bytes:
        """Of the next record. They are to be added in this order."""
        self._count += 1
        return _label(self._text, self._count - 1, _PLACE.pack(frame, *region))

    def add(self, label: bytes, envelope: bytes) -> None:
        self._spool.write(label[-_PLACE.size :])
        self._put(envelope)

    def append_to(self, video: Path, container: str) -> None:
        self._spool.write(_FOOTER.pack(self._spool.tell(), _MAGIC))
        size = self._spool.tell()
        # Matroska's Void element, or MP4's `free` box, each with a length of eight bytes.
        void, free = b"\xec\x01" + size.to_bytes(7), struct.pack(">I4sQ", 1, b"free", 16 + size)
        self._spool.seek(0)
        with video.open("ab") as file:
            file.write(void if container == "matroska" else free)
            shutil.copyfileobj(self._spool, file)

    def _put(self, data: bytes) -> None:
        self._spool.write(len(data).to_bytes(4, "little"))
        self._spool.write(data)


def is_in(file: IO[bytes]) -> bool:
    file.seek(max(file.seek(0, os.SEEK_END) - len(_MAGIC), 0))
    return file.read() == _MAGIC and file.tell() >= _FOOTER.size


class Reader:
    def __init__(self, file: IO[bytes]) -> None:
        if not is_in(file):
            raise Explained(
                "This file has no sealed faces: `veilface video seal` did not make it, or it was cut or converted."
            )
        self._file, self._end = file, file.seek(-_FOOTER.size, os.SEEK_END)
        if (size := _FOOTER.unpack(file.read())[0]) > self._end:
            raise Damaged
        file.seek(self._end - size)
        self._text = self._item(_MAX_HEADER_BYTES)
        try:
            self.header = Header.model_validate_json(self._text)
        except ValidationError:
            raise Damaged from None

    def records(self) -> Iterator[Record]:
        count = 0
        while self._file.tell() < self._end:
            frame, *region = _PLACE.unpack(place := self._exactly(_PLACE.size))
            yield Record(frame, tuple(region), _label(self._text, count, place), self._item(MAX_ENVELOPE_BYTES))
            count += 1

    def _item(self, most: int) -> bytes:
        if (size := int.from_bytes(self._exactly(4), "little")) > most:
            raise Damaged
        return self._exactly(size)

    def _exactly(self, size: int) -> bytes:
        if self._file.tell() + size > self._end:
            raise Damaged
        return self._file.read(size)


def _label(header: bytes, number: int, place: bytes) -> bytes:
    return hashlib.sha256(header).digest() + number.to_bytes(8, "little") + place
