"""Embeddings a batch at a time, so that an import's memory does not hold a whole gallery."""

import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any, Protocol

import numpy as np
from numpy.typing import NDArray

from veilface.errors import Explained


class RowSource(Protocol):
    @property
    def shape(self) -> tuple[int, ...]: ...

    def batches(self, size: int) -> Iterator[NDArray[Any]]: ...


class StoredRows:
    """One array of an .npz file."""

    def __init__(self, path: Path, name: str) -> None:
        self._path, self._member = path, f"{name}.npy"
        with self._opened() as file:
            self.shape, self._by_column, self._dtype = _header(file)
            if len(self.shape) != 2 or self._dtype.kind not in "fiu":
                raise Explained(f"`{name}` must be numbers, with one row for each face.")
            # The checksum comes at the end, and a damaged file must not enrol anyone.
            while file.read(1 << 22):
                pass

    def batches(self, size: int) -> Iterator[NDArray[Any]]:
        count, width = self.shape
        with self._opened() as file:
            if self._by_column:  # Its rows are scattered, so it has to be read whole.
                whole = np.lib.format.read_array(file)
                yield from (whole[start : start + size] for start in range(0, count, size))
                return
            _header(file)
            for start in range(0, count, size):
                rows = min(size, count - start)
                yield np.frombuffer(file.read(rows * width * self._dtype.itemsize), self._dtype).reshape(rows, width)

    @contextmanager
    def _opened(self) -> Iterator[IO[bytes]]:
        try:
            with zipfile.ZipFile(self._path) as archive, archive.open(self._member) as file:
                yield file
        except (zipfile.BadZipFile, zlib.error, EOFError, KeyError, ValueError):
            raise Explained(f"{self._path} is damaged.") from None


def _header(file: IO[bytes]) -> tuple[tuple[int, ...], bool, np.dtype[Any]]:
    formats = np.lib.format
    return (formats.read_array_header_1_0 if formats.read_magic(file) == (1, 0) else formats.read_array_header_2_0)(
        file
    )
