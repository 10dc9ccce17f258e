"""Labelled photos as embeddings, made exactly as edge makes them, and kept only in memory."""

import hashlib
import os
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from veilface.errors import Problem
from veilface.faces.finding import find
from veilface.faces.model import FaceModel
from veilface.he.packing import Vectors
from veilface.runtime.cores import cores
from veilface.runtime.timing import Stopwatch
from veilface_tools import photo_files

# The rest of the people are held out, to try the thresholds on.
CALIBRATION_SHARE = 0.3


@dataclass(frozen=True, repr=False)
class Faces:
    """A row for each photo."""

    vectors: NDArray[np.float32]
    names: NDArray[np.str_]
    paths: NDArray[np.str_]

    @property
    def owners(self) -> NDArray[np.int64]:
        return np.unique(self.names, return_inverse=True)[1]

    @property
    def people(self) -> int:
        return len(np.unique(self.names))

    def of(self, names: Sequence[str]) -> "Faces":
        rows = np.isin(self.names, names)
        return Faces(self.vectors[rows], self.names[rows], self.paths[rows])

    def split(self) -> tuple["Faces", "Faces"]:
        """For calibration, and held out. By person, and the same on every run."""
        names = sorted(set(self.names.tolist()), key=lambda name: hashlib.sha256(os.fsencode(name)).digest())
        count = int(CALIBRATION_SHARE * len(names))
        return self.of(names[:count]), self.of(names[count:])


def embed_all(
    model: FaceModel, people: Mapping[str, Sequence[Path]], advance: Callable[[], None]
) -> tuple[Faces, Counter[str]]:
    """Also counts the photos that were refused, by code."""

    def embed(path: Path) -> Vectors | str:
        try:
            return model.template(find(model.detector, photo_files.read(path), Stopwatch()))
        except Problem as problem:
            return problem.code
        except OSError:
            return "unreadable"
        finally:
            advance()

    listed = [(name, path) for name, paths in people.items() for path in paths]
    with ThreadPoolExecutor(cores()) as pool:
        results = list(pool.map(embed, [path for _, path in listed]))
    rows = [row for row, result in enumerate(results) if not isinstance(result, str)]
    faces = Faces(
        np.array([results[row] for row in rows], np.float32).reshape(-1, model.manifest.dimension),
        np.array([listed[row][0] for row in rows], np.str_),
        np.array([str(listed[row][1]) for row in rows], np.str_),
    )
    return faces, Counter(result for result in results if isinstance(result, str))
