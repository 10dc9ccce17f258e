"""What is given out of a person, and audited: a photo, all that is held, or their face in a video."""

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import timedelta

from sqlalchemy import Connection

from veilface import api
from veilface.api.audit import Entry
from veilface.errors import Problem
from veilface.models import thresholds
from veilface.models.catalogue import how_to_get
from veilface.models.tables import Calibration
from veilface.runtime.ids import now
from veilface.sealing import contexts
from veilface_auth.acts import Act
from veilface_auth.audit import chain
from veilface_auth.consents import grants
from veilface_auth.doors import directory as doors
from veilface_auth.engines import directory
from veilface_auth.events import vendor_links
from veilface_auth.model.principal import Principal
from veilface_auth.people import photos
from veilface_auth.queries import exports, history, visibility
from veilface_auth.workflows.parts import Parts

_VIDEO, _VIDEO_LASTS = "video.disclosed", timedelta(days=1)


@dataclass(frozen=True)
class Disclosed:
    sealed_photo: bytes
    # What it was sealed for, which no pseudonym changes.
    context: bytes
    # If a vendor collects it.
    vendor_key: bytes = b""


@dataclass(frozen=True)
class Likeness:
    photos: list[Disclosed]
    # Under the default model, a face within `limit` of one of them is the person's. One beyond `unlike` is not.
    limit: float
    unlike: float


def photo(act: Act, purpose: str, given_person: str, given_photo: str, engine_id: str) -> Disclosed:
    """The only way that a sealed photo leaves for edge, but for a video's disclosure."""
    connection, principal, vendor_key = act.connection, act.principal, b""
    if purpose == "collect":  # Even an admin then sees only what the vendor's own key would.
        pseudonyms = {engine_id: directory.find(connection, engine_id).linked().pseudonyms}
        principal = Principal(principal.key_id, frozenset(["link"]), frozenset([engine_id]), pseudonyms=pseudonyms)
        vendor_key = vendor_links.find(connection, engine_id).public_key
    person_id = visibility.find_person(connection, principal, given_person).id
    if purpose == "opt_in":
        visibility.engine_to_join(connection, principal, person_id, engine_id)
    elif purpose == "compare":
        visibility.engines_for_photos(connection, principal, person_id)
    among = visibility.to_opt_in if purpose == "opt_in" else visibility.open_to
    if not (purpose == "sign_in" or among(connection, principal, [person_id])) or (
        vendor_key and not grants.find(connection, person_id, engine_id, grants.in_force())
    ):
        raise Problem("not_found", "This person has not opted in to an engine of this key.")
    photo_id = visibility.find_photo(connection, principal, person_id, given_photo)
    act.audit("photo.read", engine=engine_id or None, person_id=person_id, reference=photo_id, purpose=purpose)
    return Disclosed(photos.sealed(connection, photo_id), contexts.kept_photo(person_id, photo_id), vendor_key)


def export(parts: Parts, principal: Principal, given: str, timezone: str) -> Iterator[list[Entry] | api.Export]:
    """The history, a part at a time, and then the rest. Edge adds the photos."""
    chosen = {"timezone": doors.zone(timezone).key} if timezone else {}
    with parts.database.read() as connection:
        person_id = visibility.find_person(connection, principal, given).id
        digest = exports.Digest()
        for entries in history.of_person(connection, principal, person_id):
            digest.add(entries)
            yield entries
        held = exports.read(connection, parts.records, principal, person_id, digest)
    with parts.acting(principal) as act:
        act.audit("person.exported", person_id=person_id)
    yield held.model_copy(update=chosen)


def begin_video(parts: Parts, principal: Principal, given: str, video_id: str) -> api.Disclosure:
    """Its one entry stands for all the opening and comparing that follows, and is the leave to do so."""
    _calibration(parts)
    with parts.acting(principal) as act:
        person_id, _ = _subject(act.connection, principal, given)
        act.audit(_VIDEO, person_id=person_id, reference=video_id)
    return api.Disclosure(video_id=video_id, person_id=given, expires_at=now() + _VIDEO_LASTS)


def continue_video(parts: Parts, principal: Principal, given: str, video_id: str) -> Likeness:
    """It stops when the person is erased, or leaves the key's engines."""
    with parts.database.read() as connection:
        person_id, kept = _subject(connection, principal, given)
        begun = chain.Filter(
            action=_VIDEO, actor=principal.key_id, person_id=person_id, reference=video_id, since=now() - _VIDEO_LASTS
        )
        if not chain.page(connection, begun).items:
            raise Problem("conflict", "This key has begun no such disclosure in the last day. Begin it first.")
        sealed = [Disclosed(photos.sealed(connection, each), contexts.kept_photo(person_id, each)) for each in kept]
    table = _calibration(parts)
    limit = thresholds.derive(table, thresholds.DEFAULT_FALSE_MATCH_RATE, thresholds.chances(1, len(kept))).distance
    return Likeness(sealed, limit, thresholds.same_person(table, limit))


def _subject(connection: Connection, principal: Principal, given: str) -> tuple[str, list[str]]:
    person_id = visibility.find_person(connection, principal, given).id
    if not visibility.is_open_to(connection, principal, person_id):
        raise Problem("not_found", "This person has not opted in to an engine of this key.")
    if not (kept := photos.kept(connection, person_id)):
        raise Problem("conflict", "No photo of this person was kept, so their face cannot be told. Add one first.")
    return person_id, kept


def _calibration(parts: Parts) -> Calibration:
    """The default model's."""
    if not parts.models:
        raise Problem("unavailable", f"No face model is installed. {how_to_get()}")
    if (table := next(iter(parts.models.values())).calibration) is None:
        raise Problem("conflict", "The default face model is not calibrated. Run `veilface calibrate` first.")
    return table
