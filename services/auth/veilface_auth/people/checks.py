"""What the galleries say of a new face: whether it is this person's, and whether someone else has it.

These are ordinary encrypted searches, made before the write and outside its locks.
"""

from collections.abc import Iterator, Sequence

from veilface import api
from veilface.errors import KEY_CHANGED, Problem
from veilface.models import thresholds
from veilface.models.manifest import Calibration
from veilface.timing import Stopwatch
from veilface_auth.decisions.service import consenting_owners, serials_of
from veilface_auth.engines.service import find_engines, policy_of, threshold_of
from veilface_auth.gallery.search import Candidate
from veilface_auth.keys.principal import Principal
from veilface_auth.parts import Parts
from veilface_auth.people.photos import Sample
from veilface_auth.storage.paging import AnyRow

# So near to a photo that the person has that it teaches the gallery nothing.
_ALIKE = 0.3

_TOO_ALIKE = api.ONLY_ONE_PHOTO.model_copy(
    update={"detail": "This photo is much like an earlier one. Add one in other light or from another day."}
)


def own_photos(parts: Parts, sample: Sample, *, only_if_new: bool) -> list[api.Notice]:
    """Refuses a face that is far from all that the person has, in every engine."""
    compared, nearest = False, []
    for engine in _engines(parts, sample):
        with parts.database.read() as connection:
            serials = serials_of(connection, engine.id, sample.person_id)
        if serials:
            compared = True
            nearest += [c.distance for c in _within(parts, engine, sample, same_person(parts, engine), serials)]
    if not compared:
        return []
    if not nearest:
        raise Problem("different_person", "This face is unlike the person's other photos. Check whose it is.")
    if only_if_new and min(nearest) <= api.MIN_THRESHOLD:
        raise Problem("same_photo", "The person has this photo already.")
    return [_TOO_ALIKE] if min(nearest) <= _ALIKE else []


def other_people(parts: Parts, principal: Principal, sample: Sample) -> Iterator[api.Notice]:
    """A report, not a refusal: twins must be able to enrol, and so must the one stranger in a hundred who matches."""
    for engine in _engines(parts, sample):
        # A 1:1 engine is never searched, and neither is any on a person's own word: it would tell them who is there.
        if not engine.templates or policy_of(engine).verify_only or principal.is_person or principal.is_invited:
            continue
        try:
            candidates = _within(parts, engine, sample, threshold_of(engine).distance, None)
        except Problem as problem:
            if problem.code != "unavailable" or problem.reason == KEY_CHANGED:
                raise
            detail = f"Engine {engine.id} could not be searched for this face. {problem.detail}"
            yield api.Notice(code="duplicates_not_checked", detail=detail, engine=engine.id)
            continue
        with parts.database.read() as connection:
            owners = consenting_owners(connection, engine.id, candidates) if candidates else {}
        others = (owners[c.serial].person_id for c in candidates if c.serial in owners)
        if other := next((person_id for person_id in others if person_id != sample.person_id), None):
            # Saying who would let any enroller identify faces.
            shown = principal.mask([engine.id]).hide(other) if principal.has("identify") else None
            who = f"person {shown}" if shown else "someone"
            detail = f"This face matches {who} in engine {engine.id}. With both enrolled, either may be `ambiguous`."
            yield api.Notice(code="already_enrolled", detail=detail, engine=engine.id, person_id=shown)


def _engines(parts: Parts, sample: Sample) -> list[AnyRow]:
    with parts.database.read() as connection:
        return list(find_engines(connection, sample.templates).values())


def same_person(parts: Parts, engine: AnyRow) -> float:
    calibration = Calibration.model_validate(engine.calibration) if engine.calibration else None
    if calibration is None and engine.model in parts.models:
        calibration = parts.models[engine.model].calibration
    return thresholds.same_person(calibration, threshold_of(engine, 1).distance)


def _within(
    parts: Parts, engine: AnyRow, sample: Sample, distance: float, only: Sequence[int] | None
) -> list[Candidate]:
    sent = [sample.templates[engine.id], sample.previous_probes.get(engine.id, b"")]
    return [c for c in parts.searcher.search(engine, sent, distance, only, Stopwatch()) if c.within_threshold]
