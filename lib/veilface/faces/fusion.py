"""Several frames of one attempt as one probe. Their mean keeps what is the person's, and loses what is the moment's."""

from collections.abc import Sequence

import numpy as np

from veilface.errors import Problem
from veilface.he.packing import Vectors


def agrees(frame: Vectors, others: Sequence[Vectors], same_face: float) -> bool:
    """With every one of them, so that no chain of frames leads from one person to another."""
    return all(np.linalg.norm(frame - other) <= same_face for other in others)


def fuse(frames: Sequence[Vectors], same_face: float) -> Vectors:
    if not all(agrees(frame, frames[:index], same_face) for index, frame in enumerate(frames)):
        raise Problem("different_person", "These frames do not all show the same face. Send frames of one person.")
    total = np.sum(frames, axis=0)
    unit: Vectors = total / np.linalg.norm(total)
    return unit
