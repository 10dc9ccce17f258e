"""An `.npz` of `embeddings`, `external_ids` and `model`, and optionally `names`.

Every array is read a batch at a time, and none is believed to be as large as it says until the file bears that out.
"""

import math
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Any

import numpy as np
from numpy.typing import NDArray

from veilface.api import MAX_DIMENSION
from veilface.errors import Explained

MAX_ROWS = 10_000_000
_MAX_CHARACTERS = 1024
_MAX_WHOLE_BYTES = 2 << 30
_BATCH = 4096


@dataclass(frozen=True)
class _Array:
    file: IO[bytes]
    shape: tuple[int, ...]
    by_column: bool
    dtype: np.dtype[Any]

    def pieces(self, items: int) -> Iterator[NDArray[Any]]:
        while piece := self.file.read(items * self.dtype.itemsize):
            yield np.frombuffer(piece, self.dtype)


class Archive:
    def __init__(self, path: Path) -> None:
        self._path = path
        with path.open("rb") as file:
            if file.read(len(np.lib.format.MAGIC_PREFIX)) == np.lib.format.MAGIC_PREFIX:
                raise Explained(
                    f"{path} is a .npy file, which holds one array, and so says neither who is in it nor which model "
                    'made it. Save all three: np.savez("people.npz", embeddings=..., external_ids=..., model=...).'
                )
        with self._zip() as archive:
            names = {name.removesuffix(".npy") for name in archive.namelist()}
        if missing := [name for name in ("embeddings", "external_ids", "model") if name not in names]:
            raise Explained(f"{path} has no array named {' or '.join(missing)}.")
        with self._array("embeddings") as embeddings:
            count, self.dimension = _checked(embeddings)
            self.names = self._texts("names", count) if "names" in names else None
            self.external_ids = self._texts("external_ids", count)
            (self.model,) = self._texts("model", 1)
            # The checksum comes at the end, and a damaged file must not enrol anyone.
            for _ in embeddings.pieces(1 << 20):
                pass

    def batches(self, size: int) -> Iterator[NDArray[Any]]:
        with self._array("embeddings") as array:
            if array.by_column:  # Its rows are scattered, so it has to be read whole.
                for whole in array.pieces(math.prod(array.shape)):
                    rows = whole.reshape(array.shape, order="F")
                    yield from (rows[start : start + size] for start in range(0, len(rows), size))
            else:
                yield from (piece.reshape(-1, self.dimension) for piece in array.pieces(size * self.dimension))

    def _texts(self, name: str, count: int) -> list[str]:
        with self._array(name) as array:
            if math.prod(array.shape) != count or array.dtype.kind not in "USiu":
                plural = "s" * (count != 1)
                raise Explained(f"`{name}` must hold {count:,} string{plural} or whole number{plural}.")
            if not 0 < array.dtype.itemsize <= 4 * _MAX_CHARACTERS:
                raise Explained(f"`{name}` must have room for 1 to {_MAX_CHARACTERS:,} characters in each string.")
            items = (item for piece in array.pieces(_BATCH) for item in piece.tolist())
            try:
                return [item.decode() if isinstance(item, bytes) else str(item) for item in items]
            except UnicodeDecodeError:
                raise Explained(f"`{name}` holds bytes that are not UTF-8.") from None

    @contextmanager
    def _array(self, name: str) -> Iterator[_Array]:
        with self._zip() as archive, archive.open(member := archive.getinfo(f"{name}.npy")) as file:
            if np.lib.format.read_magic(file) == (1, 0):
                array = _Array(file, *np.lib.format.read_array_header_1_0(file))
            else:
                array = _Array(file, *np.lib.format.read_array_header_2_0(file))
            if array.dtype.hasobject:
                raise Explained(f"{self._path} holds Python objects. Save plain arrays: np.array(ids, dtype=str).")
            if (items := math.prod(array.shape)) * array.dtype.itemsize != member.file_size - file.tell():
                raise Explained(f"{self._path} is damaged: `{name}` says that it has {items:,} items, and has not.")
            yield array

    @contextmanager
    def _zip(self) -> Iterator[zipfile.ZipFile]:
        try:
            with zipfile.ZipFile(self._path) as archive:
                yield archive
        except (zipfile.BadZipFile, zlib.error, EOFError, KeyError, ValueError, RuntimeError):
            raise Explained(f"{self._path} is not a whole .npz file, or is damaged.") from None


def _checked(embeddings: _Array) -> tuple[int, int]:
    if len(embeddings.shape) != 2 or embeddings.dtype.kind not in "fiu":
        raise Explained("`embeddings` must be numbers, with one row for each face.")
    count, dimension = embeddings.shape
    if not (0 <= count <= MAX_ROWS and 0 < dimension <= MAX_DIMENSION):
        raise Explained(f"`embeddings` may have at most {MAX_ROWS:,} rows, each of 1 to {MAX_DIMENSION:,} numbers.")
    if embeddings.by_column and count * dimension * embeddings.dtype.itemsize > _MAX_WHOLE_BYTES:
        raise Explained("`embeddings` is over 2 GB, and stored by column. Save np.ascontiguousarray(embeddings).")
    return count, dimension
