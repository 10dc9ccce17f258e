"""What the galleries say of a new face: whether it is this person's, and how near others come to it.

These are ordinary encrypted searches, made before the write and outside its locks.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field

from sqlalchemy import Connection

from veilface import api
from veilface.errors import KEY_CHANGED, Problem
from veilface.models import thresholds, tightening
from veilface.models.tightening import Neighbours
from veilface.runtime.timing import Stopwatch
from veilface_auth.engines import accuracy, directory
from veilface_auth.gallery import templates
from veilface_auth.gallery.search import Candidate, Probe
from veilface_auth.model.engine import Hosted
from veilface_auth.model.principal import Principal
from veilface_auth.people import photos
from veilface_auth.queries import people
from veilface_auth.storage import tables
from veilface_auth.storage.reading import has_any
from veilface_auth.workflows.parts import Parts

# So near to a photo that the person has that it teaches the gallery nothing.
_ALIKE = 0.3
# As many as keyvault tells of.
_MOST_CANDIDATES = 16
_TOO_ALIKE = api.ONLY_ONE_PHOTO.model_copy(
    update={"detail": "This photo is much like an earlier one. Add one in other light or from another day."}
)


@dataclass(frozen=True)
class Sample:
    """One enrolled face. Edge chooses the ids, because a sealed photo is bound to them."""

    person_id: str
    photo_id: str
    # By engine.
    probes: Mapping[str, Probe] = field(repr=False)
    # Empty when no photo is kept.
    sealed_photo: bytes = field(default=b"", repr=False)

    def engines(self, connection: Connection) -> list[Hosted]:
        return [engine.hosted() for engine in directory.find_all(connection, self.probes)]


@dataclass(frozen=True)
class FurtherPhoto:
    sample: Sample
    is_embedding: bool = False
    only_if_new: bool = False
    unless_erased: bool = False
    # From this face to each of `kept_to_compare`, as edge measured them with `model`.
    distances: Mapping[str, float] = field(default_factory=dict)
    model: str = ""


@dataclass(frozen=True)
class Comparison:
    """A new face against its person's photos. It holds only while they have these same ones."""

    photo_ids: list[str]
    # Those that show the same face.
    resembled: set[str] = field(default_factory=set)
    notices: list[api.Notice] = field(default_factory=list)
    # As in `Findings`.
    alike: dict[str, list[str]] = field(default_factory=dict)


@dataclass(frozen=True)
class Findings:
    notices: list[api.Notice] = field(default_factory=list)
    # By engine, for its check of itself.
    neighbours: dict[str, Neighbours] = field(default_factory=dict)
    # By engine, the person whom the face matches there, if it came on no operator's word.
    doubles: dict[str, str] = field(default_factory=dict)
    # By engine, everyone whom it matches, if it came on an operator's.
    alike: dict[str, list[str]] = field(default_factory=dict)


class Outdated(Problem):
    """Edge answers this as it does a rotation, by starting again."""

    def __init__(self) -> None:
        detail = "The person's photos kept changing during this request. Try again."
        super().__init__("unavailable", detail, KEY_CHANGED)


def kept_to_compare(connection: Connection, person_id: str) -> list[str]:
    """Edge has to open these, when no gallery has a template of the person."""
    theirs = tables.templates.c.photo_id.in_(photos.ids(connection, person_id))
    return [] if has_any(connection, theirs) else photos.kept(connection, person_id)


def own_photos(parts: Parts, principal: Principal, new: FurtherPhoto) -> Comparison:
    """Refuses a face that is far from all that the person has."""
    sample, person_id = new.sample, new.sample.person_id
    with parts.database.read() as connection:
        photo_ids, kept = photos.ids(connection, person_id), kept_to_compare(connection, person_id)
        galleries = [(e, templates.of_person(connection, e.id, person_id)) for e in sample.engines(connection)]
    # Whoever may send embeddings has done their own checks, and vouches for them.
    if new.is_embedding and not new.only_if_new:
        return Comparison(photo_ids)
    nearest, resembled, must_resemble = [], set(), False
    for engine, photo_of in galleries:
        if photo_of:
            limit, table = accuracy.same_person(parts.models, engine), accuracy.best_table(parts.models, engine)
            found = parts.searcher.search(engine, sample.probes[engine.id], limit, list(photo_of), Stopwatch())
            near, must_resemble = [candidate for candidate in found if candidate.within_threshold], True
            nearest += [candidate.distance for candidate in near]
            # One engine's loose threshold is no reason for another to take the face.
            strict = thresholds.same_person(table, 0) if table else limit
            resembled |= {photo_of[candidate.serial] for candidate in near if candidate.distance <= strict}
    if kept and new.model in parts.models and (table := parts.models[new.model].calibration):
        if not set(new.distances).issuperset(kept):
            raise Outdated
        resembled = {photo for photo in kept if new.distances[photo] <= thresholds.same_person(table, 0)}
        nearest = [new.distances[photo] for photo in resembled]
        # An admin may add any, and an opt-in then leaves out the one that is unlike those before it.
        must_resemble = new.only_if_new or not principal.is_admin
    if must_resemble and not nearest:
        raise Problem("different_person", "This face is unlike the person's other photos. Check whose it is.")
    if new.only_if_new and min(nearest, default=2) <= api.MIN_THRESHOLD:
        raise Problem("same_photo", "The person has this photo already.")
    return Comparison(photo_ids, resembled, [_TOO_ALIKE] if min(nearest, default=2) <= _ALIKE else [])


def other_people(parts: Parts, principal: Principal, sample: Sample) -> Findings:
    """An operator gets a report, not a refusal: twins must be able to enrol, and so must the odd stranger who matches.

    Someone who enrols on their own word is told of no one, and is never let in unchecked.
    """
    notices, neighbours, doubles, alike = [], {}, {}, {}
    on_own_word = principal.is_person or principal.is_invited
    with parts.database.read() as connection:
        engines = [e for e in sample.engines(connection) if e.templates and not e.policy.verify_only]
    for engine in engines:
        try:
            others = _nearest_people(parts, engine, sample, lapsed_too=on_own_word)
        except Problem as problem:
            if on_own_word or problem.code != "unavailable" or problem.reason == KEY_CHANGED:
                raise
            detail = f"Engine {engine.id} could not be searched for this face. {problem.detail}"
            notices.append(api.Notice(code="duplicates_not_checked", detail=detail, engine=engine.id))
            continue
        is_enrolled = bool(others) and others[0][1].within_threshold
        if is_enrolled and on_own_word:
            doubles[engine.id] = others[0][0]
            continue
        neighbours[engine.id] = Neighbours.among(accuracy.tries_in(engine), [found.distance for _, found in others])
        if is_enrolled:
            notices.append(_already_enrolled(principal, engine.id, others[0][0]))
            alike[engine.id] = [person_id for person_id, found in others if found.within_threshold]
    return Findings(notices, neighbours, doubles, alike)


def look_alikes(parts: Parts, engine: Hosted, sample: Sample) -> list[str]:
    others = _nearest_people(parts, engine, sample, lapsed_too=False)
    return [person_id for person_id, found in others if found.within_threshold]


def _nearest_people(parts: Parts, engine: Hosted, sample: Sample, *, lapsed_too: bool) -> list[tuple[str, Candidate]]:
    """Other than the sample's own, each with their nearest template, the nearest first.

    A lapsed consent that kept its templates is renewed with no search, so it must be found by whoever comes second.
    """
    threshold, table = accuracy.threshold_of(engine).distance, engine.calibration
    reach = min(tightening.reach(table, accuracy.tries_in(engine)), api.MAX_THRESHOLD) if table else 0
    probe, beyond = sample.probes[engine.id], max(0, reach - threshold)
    found = parts.searcher.search(
        engine, probe, threshold, None, Stopwatch(), margin=beyond, count=_MOST_CANDIDATES, lapsed_too=lapsed_too
    )
    with parts.database.read() as connection:
        owners = people.owners(connection, engine.id, [candidate.serial for candidate in found], lapsed_too=lapsed_too)
    nearest: dict[str, Candidate] = {}
    for candidate in found:
        if (consent := owners.get(candidate.serial)) and consent.person_id != sample.person_id:
            nearest.setdefault(consent.person_id, candidate)
    return list(nearest.items())


def _already_enrolled(principal: Principal, engine_id: str, person_id: str) -> api.Notice:
    # Saying who would let any enroller identify faces.
    shown = principal.pseudonyms_in([engine_id]).hide(person_id) if principal.has("identify") else None
    who = f"person {shown}" if shown else "someone"
    detail = f"This face matches {who} in engine {engine_id}. With both enrolled, either may be `ambiguous`."
    return api.Notice(code="already_enrolled", detail=detail, engine=engine_id, person_id=shown)
