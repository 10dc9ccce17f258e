"""What of a frame may be shown as one person's. Whatever could be someone else's face is laid over it."""

from collections.abc import Sequence
from typing import NamedTuple

from veilface.camera.orientation import Box
from veilface.faces.boxes import overlap
from veilface_tools.video.pixels import Region
from veilface_tools.video.tracking import DRIFT, SAME_FACE, padded

THEIRS, UNSURE = "theirs", "unsure"
# As shares of a box's longer side. Theirs is tight, since a face that is half behind it may go undetected.
_OWN_MARGIN, _OTHERS_MARGIN = 0.1, 0.2
_CHROMA_STEP = 2


class Face(NamedTuple):
    box: Box
    whose: str


class Showing(NamedTuple):
    region: Region
    but_for: list[Region]


def showing(near: Sequence[Sequence[Face]], size: tuple[int, int]) -> Showing | None:
    """For the middle frame. Nothing is shown on the strength of other frames: they can only hide more."""
    reach = len(near) // 2
    if (theirs := next((face for face in near[reach] if face.whose == THEIRS), None)) is None:
        return None
    others, but_for, votes = [face.box for face in near[reach] if face is not theirs], [], []
    for offset, faces in enumerate(near, -reach):
        same = _in_the_place_of(theirs, faces)
        votes += [same.whose == THEIRS] if same else []
        for face in faces:
            is_still_found = offset and any(overlap(face.box, box) >= SAME_FACE for box in others)
            if not (face.whose == THEIRS or is_still_found or (face is same and face.whose == UNSURE)):
                but_for.append(padded(face.box, _OTHERS_MARGIN + DRIFT * abs(offset) / reach, size, _CHROMA_STEP))
    # Among thousands of frames, someone who looks alike will match in a few.
    if 2 * sum(votes) <= len(votes):
        return None
    # With its middle covered, what is left of a face shows no one, and is where another's may be.
    across, down = (theirs.box[0] + theirs.box[2]) / 2, (theirs.box[1] + theirs.box[3]) / 2
    if any(left <= across < right and top <= down < bottom for left, top, right, bottom in but_for):
        return None
    return Showing(padded(theirs.box, _OWN_MARGIN, size, _CHROMA_STEP), but_for)


def _in_the_place_of(theirs: Face, faces: Sequence[Face]) -> Face | None:
    """Their own face in another frame or, if it was not recognised there, the one that lies most nearly here."""
    nearest = max(faces, key=lambda face: (face.whose == THEIRS, overlap(face.box, theirs.box)), default=None)
    return nearest if nearest and overlap(nearest.box, theirs.box) >= SAME_FACE else None
