"""What leaves auth of a person beyond their details: a sealed photo, or all that is held. Both are audited."""

from dataclasses import dataclass

from veilface import api
from veilface.errors import Problem
from veilface.runtime.ids import now
from veilface.sealing import contexts
from veilface_auth.acts import Act
from veilface_auth.consents import grants
from veilface_auth.engines import directory
from veilface_auth.events import vendor_links
from veilface_auth.model.principal import Principal
from veilface_auth.people import photos
from veilface_auth.queries import history, people, receipts, visibility
from veilface_auth.workflows.parts import Parts


@dataclass(frozen=True)
class Disclosed:
    sealed_photo: bytes
    # What it was sealed for, which no pseudonym changes.
    context: bytes
    # If a vendor collects it.
    vendor_key: bytes


def photo(act: Act, purpose: str, given_person: str, given_photo: str, engine_id: str) -> Disclosed:
    """The only way that a sealed photo leaves for edge."""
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
    if not (purpose == "sign_in" or visibility.is_open_to(connection, principal, person_id)) or (
        vendor_key and not grants.find(connection, person_id, engine_id, grants.in_force())
    ):
        raise Problem("not_found", "This person has not opted in to an engine of this key.")
    photo_id = visibility.find_photo(connection, principal, person_id, given_photo)
    act.audit("photo.read", engine=engine_id or None, person_id=person_id, reference=photo_id, purpose=purpose)
    return Disclosed(photos.sealed(connection, photo_id), contexts.kept_photo(person_id, photo_id), vendor_key)


def export(parts: Parts, principal: Principal, given: str) -> api.Export:
    """Edge adds the photos."""
    with parts.database.read() as connection:
        person_id = visibility.find_person(connection, principal, given).id
        person = people.read(connection, parts.records, principal, person_id)
        erasures = receipts.of_person(connection, principal, person_id)
        entries = history.of_person(connection, principal, person_id)
    with parts.acting(principal) as act:
        act.audit("person.exported", person_id=person_id)
    return api.Export(exported_at=now(), person=person, erasures=erasures, history=entries)
