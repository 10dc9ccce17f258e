"""An `.npz` of `embeddings`, `external_ids` and `model`, and optionally `names`.

Embeddings come a batch at a time, so that an import's memory does not hold a whole gallery.
"""

import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any

import numpy as np
from numpy.typing import NDArray

from veilface.errors import Explained


class Archive:
    def __init__(self, path: Path) -> None:
        self._path = path
        try:
            with path.open("rb") as file, np.lib.npyio.NpzFile(file, allow_pickle=False) as arrays:
                if missing := [name for name in ("embeddings", "external_ids", "model") if name not in arrays]:
                    raise Explained(f"{path} has no array named {' or '.join(missing)}.")
                found = {name: arrays[name] for name in ("external_ids", "model", "names") if name in arrays}
        except (zipfile.BadZipFile, zlib.error, EOFError):
            raise Explained(f"{path} is not a whole .npz file.") from None
        except ValueError:
            raise Explained(f"{path} holds Python objects. Save plain arrays: np.array(ids, dtype=str).") from None
        with self._embeddings() as member:
            shape, self._by_column, self._dtype = _header(member)
            if len(shape) != 2 or self._dtype.kind not in "fiu":
                raise Explained("`embeddings` must be numbers, with one row for each face.")
            # The checksum comes at the end, and a damaged file must not enrol anyone.
            while member.read(1 << 22):
                pass
        count, self.dimension = shape
        self.names = _texts(found, "names", count) if "names" in found else None
        self.external_ids = _texts(found, "external_ids", count)
        (self.model,) = _texts(found, "model", 1)

    def batches(self, size: int) -> Iterator[NDArray[Any]]:
        count, width = len(self.external_ids), self.dimension
        with self._embeddings() as file:
            if self._by_column:  # Its rows are scattered, so it has to be read whole.
                whole = np.lib.format.read_array(file)
                yield from (whole[start : start + size] for start in range(0, count, size))
                return
            _header(file)
            for start in range(0, count, size):
                rows = min(size, count - start)
                yield np.frombuffer(file.read(rows * width * self._dtype.itemsize), self._dtype).reshape(rows, width)

    @contextmanager
    def _embeddings(self) -> Iterator[IO[bytes]]:
        try:
            with zipfile.ZipFile(self._path) as archive, archive.open("embeddings.npy") as file:
                yield file
        except (zipfile.BadZipFile, zlib.error, EOFError, KeyError, ValueError):
            raise Explained(f"{self._path} is damaged.") from None


def _header(file: IO[bytes]) -> tuple[tuple[int, ...], bool, np.dtype[Any]]:
    is_first_version = np.lib.format.read_magic(file) == (1, 0)
    return np.lib.format.read_array_header_1_0(file) if is_first_version else np.lib.format.read_array_header_2_0(file)


def _texts(arrays: dict[str, NDArray[Any]], name: str, count: int) -> list[str]:
    if arrays[name].size != count or arrays[name].dtype.kind not in "USiu":
        raise Explained(f"`{name}` must hold {count} string{'s' * (count != 1)} or whole number{'s' * (count != 1)}.")
    try:
        return [item.decode() if isinstance(item, bytes) else str(item) for item in arrays[name].ravel().tolist()]
    except UnicodeDecodeError:
        raise Explained(f"`{name}` holds bytes that are not UTF-8.") from None
