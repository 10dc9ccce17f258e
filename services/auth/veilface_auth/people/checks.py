"""What the galleries say of a new face: whether it is this person's, and how near others come to it.

These are ordinary encrypted searches, made before the write and outside its locks.
"""

from dataclasses import dataclass, field, replace

from sqlalchemy import Connection, exists, select

from veilface import api
from veilface.errors import KEY_CHANGED, Problem
from veilface.models import thresholds, tightening
from veilface.models.tables import Calibration
from veilface.models.tightening import Neighbours
from veilface.runtime.timing import Stopwatch
from veilface_auth.decisions.service import consenting_owners
from veilface_auth.engines.accuracy import calibration_of, threshold_of, tries_in
from veilface_auth.engines.service import find_engines, policy_of
from veilface_auth.gallery.search import Candidate
from veilface_auth.gallery.templates import of_person
from veilface_auth.keys.principal import Principal
from veilface_auth.parts import Parts
from veilface_auth.people.photos import Sample
from veilface_auth.people.service import kept_photos_of, photos_of
from veilface_auth.storage.paging import AnyRow
from veilface_auth.storage.tables import photos, templates
from veilface_rpc.v1.auth_pb2 import AddPhotoRequest

# So near to a photo that the person has that it teaches the gallery nothing.
_ALIKE = 0.3
# As many as keyvault tells of.
_MOST_CANDIDATES = 16

_TOO_ALIKE = api.ONLY_ONE_PHOTO.model_copy(
    update={"detail": "This photo is much like an earlier one. Add one in other light or from another day."}
)


@dataclass(frozen=True)
class Comparison:
    """A new face against its person's photos. It holds only while they have these same ones."""

    photo_ids: set[str]
    # Those that show the same face.
    resembled: set[str] = field(default_factory=set)
    notices: list[api.Notice] = field(default_factory=list)


class Outdated(Problem):
    """Edge answers this as it does a rotation, by starting again."""

    def __init__(self) -> None:
        super().__init__(
            "unavailable", "The person's photos kept changing during this request. Try again.", KEY_CHANGED
        )


def kept_to_compare(connection: Connection, person_id: str) -> list[str]:
    """Edge has to open these, when no gallery has a template of the person."""
    has_template = exists().where(photos.c.person_id == person_id, templates.c.photo_id == photos.c.id)
    return [] if connection.scalar(select(has_template)) else kept_photos_of(connection, person_id)


def own_photos(parts: Parts, principal: Principal, sample: Sample, asked: AddPhotoRequest) -> Comparison:
    """Refuses a face that is far from all that the person has."""
    with parts.database.read() as connection:
        photo_ids, kept = set(photos_of(connection, sample.person_id)), kept_to_compare(connection, sample.person_id)
        galleries = [(e, of_person(connection, e.id, sample.person_id)) for e in _engines(connection, sample)]
    # Whoever may send embeddings has done their own checks, and vouches for them.
    if asked.caller.sent_embedding and not asked.only_if_new:
        return Comparison(photo_ids)
    nearest, resembled, must_resemble = [], set(), False
    for engine, photo_of in galleries:
        if photo_of:
            must_resemble, limit, table = True, same_person(parts, engine), _best_table(parts, engine)
            found = parts.searcher.search(engine, sample.probes(engine.id), limit, list(photo_of), Stopwatch())
            near = [candidate for candidate in found if candidate.within_threshold]
            nearest += [candidate.distance for candidate in near]
            # One engine's loose threshold is no reason for another to take the face.
            strict = thresholds.same_person(table, 0) if table else limit
            resembled |= {photo_of[candidate.serial] for candidate in near if candidate.distance <= strict}
    if kept and asked.model in parts.models and (table := parts.models[asked.model].calibration):
        if not set(asked.distances).issuperset(kept):
            raise Outdated
        resembled = {photo for photo in kept if asked.distances[photo] <= thresholds.same_person(table, 0)}
        nearest = [asked.distances[photo] for photo in resembled]
        # An admin may add any, and an opt-in then leaves out the one that is unlike those before it.
        must_resemble = asked.only_if_new or not principal.is_admin
    if must_resemble and not nearest:
        raise Problem("different_person", "This face is unlike the person's other photos. Check whose it is.")
    if asked.only_if_new and min(nearest, default=2) <= api.MIN_THRESHOLD:
        raise Problem("same_photo", "The person has this photo already.")
    return Comparison(photo_ids, resembled, [_TOO_ALIKE] if min(nearest, default=2) <= _ALIKE else [])


@dataclass
class Findings:
    notices: list[api.Notice] = field(default_factory=list)
    # By engine, for its check of itself.
    neighbours: dict[str, Neighbours] = field(default_factory=dict)


def other_people(parts: Parts, principal: Principal, sample: Sample) -> Findings:
    """A report, not a refusal: twins must be able to enrol, and so must the odd stranger who matches."""
    # Someone who enrols on their own word is told nothing, or they would learn who is there.
    found, may_be_told = Findings(), not (principal.is_person or principal.is_invited)
    with parts.database.read() as connection:
        engines = _engines(connection, sample)
    for engine in engines:
        if not engine.templates or policy_of(engine).verify_only:
            continue
        try:
            others = _nearest_people(parts, engine, sample)
        except Problem as problem:
            if problem.code != "unavailable" or problem.reason == KEY_CHANGED:
                raise
            detail = f"Engine {engine.id} could not be searched for this face. {problem.detail}"
            found.notices.append(api.Notice(code="duplicates_not_checked", detail=detail, engine=engine.id))
            continue
        found.neighbours[engine.id] = Neighbours.among(
            tries_in(engine), [candidate.distance for _, candidate in others]
        )
        if others and others[0][1].within_threshold:
            found.notices.append(_already_enrolled(principal, engine.id, others[0][0]))
    return found if may_be_told else replace(found, notices=[])


def _nearest_people(parts: Parts, engine: AnyRow, sample: Sample) -> list[tuple[str, Candidate]]:
    """Other than the sample's own, each with their nearest template, the nearest first."""
    threshold, table = threshold_of(engine).distance, calibration_of(engine)
    beyond = max(0, min(tightening.reach(table, tries_in(engine)), api.MAX_THRESHOLD) - threshold) if table else 0
    candidates = parts.searcher.search(
        engine, sample.probes(engine.id), threshold, None, Stopwatch(), margin=beyond, count=_MOST_CANDIDATES
    )
    with parts.database.read() as connection:
        owners = consenting_owners(connection, engine.id, candidates) if candidates else {}
    nearest: dict[str, Candidate] = {}
    for candidate in candidates:
        if candidate.serial in owners and owners[candidate.serial].person_id != sample.person_id:
            nearest.setdefault(owners[candidate.serial].person_id, candidate)
    return list(nearest.items())


def _already_enrolled(principal: Principal, engine_id: str, person_id: str) -> api.Notice:
    # Saying who would let any enroller identify faces.
    shown = principal.mask([engine_id]).hide(person_id) if principal.has("identify") else None
    who = f"person {shown}" if shown else "someone"
    detail = f"This face matches {who} in engine {engine_id}. With both enrolled, either may be `ambiguous`."
    return api.Notice(code="already_enrolled", detail=detail, engine=engine_id, person_id=shown)


def _engines(connection: Connection, sample: Sample) -> list[AnyRow]:
    return list(find_engines(connection, sample.templates).values())


def same_person(parts: Parts, engine: AnyRow) -> float:
    return thresholds.same_person(_best_table(parts, engine), threshold_of(engine, 1).distance)


def same_face(parts: Parts, engine: AnyRow) -> float:
    return thresholds.same_face(_best_table(parts, engine), threshold_of(engine, 1).distance, engine.tightened_by)


def _best_table(parts: Parts, engine: AnyRow) -> Calibration | None:
    """An engine with a fixed threshold has none of its own."""
    model = parts.models.get(engine.model)
    return calibration_of(engine) or (model.calibration if model else None)
