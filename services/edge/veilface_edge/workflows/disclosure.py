"""Telling one person's face from the others in a video, by their kept photos. No gallery or gate has a part in it."""

import math
from collections.abc import Sequence

from veilface import api
from veilface.api import batches
from veilface.errors import Problem
from veilface.faces.boxes import overlap
from veilface.he.packing import Vectors
from veilface.models.thresholds import MARGIN
from veilface_edge.call import Call
from veilface_edge.vectors import Look
from veilface_edge.workflows import kept
from veilface_rpc.v1 import auth_pb2 as pb

# The search for every face may give one face several boxes, which share more than this.
_SAME_BOX = 0.4


def begin(call: Call, video_id: str, person_id: str) -> pb.Document:
    request = pb.DisclosureRequest(caller=call.caller, video_id=video_id, person_id=person_id)
    return call.ask(call.auth.BeginDisclosure, request, "audit")


def open_regions(call: Call, video_id: str, person_id: str, regions: Sequence[tuple[bytes, bytes]]) -> bytes:
    _continue(call, video_id, person_id, with_photos=False)
    return batches.pack(image.data for image in call.parts.sealer.open_many(regions))


def sort_faces(call: Call, video_id: str, person_id: str, frames: Sequence[bytes], smallest: int) -> api.SortedFaces:
    likeness = _continue(call, video_id, person_id, with_photos=True)
    known = _templates(call, likeness.photos)
    return api.SortedFaces(faces=[_sorted(call, frame, smallest, known, likeness) for frame in frames])


def _continue(call: Call, video_id: str, person_id: str, *, with_photos: bool) -> pb.Likeness:
    request = pb.DisclosureRequest(caller=call.caller, video_id=video_id, person_id=person_id, with_photos=with_photos)
    return call.ask(call.auth.ContinueDisclosure, request, "read")


def _templates(call: Call, photos: Sequence[pb.ReadPhotoResponse]) -> list[Vectors]:
    """Made again for each batch, so that none is stored or leaves edge."""
    vectoriser, vectors = call.parts.vectoriser, []
    for photo in photos:
        try:
            _, made = vectoriser.read_to_enrol(kept.opened(call, photo), [vectoriser.default_engine()], call.stopwatch)
        except Problem as problem:
            if not kept.is_unusable(problem):
                raise
        else:
            vectors += made
    if not vectors:
        raise Problem("no_face", "No kept photo of this person shows a usable face. Add one first.")
    return vectors


def _sorted(
    call: Call, frame: bytes, smallest: int, known: Sequence[Vectors], likeness: pb.Likeness
) -> list[api.SortedFace]:
    with call.stopwatch.stage("detect"):
        found = call.parts.vectoriser.boxes_with_looks(frame, smallest)
    measured = [(box, look, _distance(look, known)) for box, look in found]
    near = sorted((far, look.box) for _, look, far in measured if look and far <= likeness.limit + MARGIN)
    # No one is in two places, so of two faces that could be theirs neither is shown.
    is_sure = near and near[0][0] <= likeness.limit and all(overlap(near[0][1], box) > _SAME_BOX for _, box in near)
    faces = [api.SortedFace(box=near[0][1], whose="theirs")] if is_sure else []
    for box, look, far in measured:
        if not (is_sure and overlap(near[0][1], look.box if look else box) > _SAME_BOX):
            faces.append(api.SortedFace(box=box, whose="another" if look and far > likeness.unlike else "unsure"))
    return faces


def _distance(look: Look | None, known: Sequence[Vectors]) -> float:
    return min(math.dist(look.vector, template) for template in known) if look else math.inf
