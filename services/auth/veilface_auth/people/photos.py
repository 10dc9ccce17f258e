"""Photos' records, and the sealed photos themselves, which auth cannot open."""

from dataclasses import dataclass, field

from sqlalchemy import Connection, select

from veilface.errors import Problem
from veilface.sealing import contexts
from veilface.sealing.envelope import Envelope
from veilface_auth.audit import log as audit
from veilface_auth.consents.service import admit
from veilface_auth.consents.store import in_force, this
from veilface_auth.encryption import register
from veilface_auth.engines.service import find_engine
from veilface_auth.keys.principal import Principal
from veilface_auth.keys.pseudonyms import Mask
from veilface_auth.links.service import find_link
from veilface_auth.people.service import engines_for_photos, find_person, find_photo, is_open_to
from veilface_auth.storage.tables import consents, sealed_photos
from veilface_rpc.v1.auth_pb2 import ReadPhotoRequest, ReadPhotoResponse


@dataclass(frozen=True)
class Sample:
    """One enrolled face. Edge chooses the ids, because a sealed photo is bound to them."""

    person_id: str
    photo_id: str
    # The encrypted template for each engine.
    templates: dict[str, bytes] = field(repr=False)
    # Empty when no photo is kept.
    sealed_photo: bytes = field(default=b"", repr=False)
    # The same vectors under the previous key, for each engine that is being rotated.
    previous_probes: dict[str, bytes] = field(default_factory=dict, repr=False)

    def probes(self, engine_id: str) -> list[bytes]:
        return [self.templates[engine_id], self.previous_probes.get(engine_id, b"")]


def keep(connection: Connection, sample: Sample) -> None:
    if sample.sealed_photo:
        key_id = Envelope.parse(sample.sealed_photo).header.key_id
        register.hold_photo_key(connection, key_id)
        connection.execute(
            sealed_photos.insert(), {"photo_id": sample.photo_id, "key_id": key_id, "envelope": sample.sealed_photo}
        )


def release(connection: Connection, principal: Principal, request: ReadPhotoRequest) -> ReadPhotoResponse:
    """The only way that a sealed photo leaves for edge, and always audited."""
    purpose, engine_id = request.purpose or "read", request.engine_id
    reply, engine = ReadPhotoResponse(), None
    if purpose == "opt_in":
        admit(connection, principal, request.person_id, engine_id)
    elif purpose == "collect":
        principal.require("link", [engine_id])
        reply.vendor_key, engine = find_link(connection, engine_id).public_key, find_engine(connection, engine_id)
        principal = Principal(
            principal.key_id, principal.scopes - {"admin"}, frozenset([engine_id]), masks={engine_id: Mask.of(engine)}
        )
    elif purpose == "compare":
        principal.require_unless_person("enroll")
        engines_for_photos(connection, principal, find_person(connection, principal, request.person_id).id)
    elif purpose in ("move", "review"):
        principal.require("admin")
    else:
        principal.require_unless_person("admin" if purpose == "export" else "photos")
    person_id = find_person(connection, principal, request.person_id).id
    consenting = select(consents).where(this(person_id, engine_id), in_force())
    if not (connection.execute(consenting).first() if engine else is_open_to(connection, principal, person_id)):
        raise Problem("not_found", "This person has not opted in to an engine of this key.")
    photo_id = find_photo(connection, principal, person_id, request.photo_id)
    envelope = connection.scalar(select(sealed_photos.c.envelope).where(sealed_photos.c.photo_id == photo_id))
    if envelope is None:
        raise Problem("not_found", "That photo was not kept: it came as an embedding, or with `keep_photo: false`.")
    reply.sealed_photo, reply.context = envelope, contexts.kept_photo(person_id, photo_id)
    reply.vendor_context = contexts.collected_photo(engine_id, request.person_id, request.photo_id)
    about = {"engine": engine_id or None, "person_id": person_id, "reference": photo_id}
    audit.record(connection, "photo.read", principal.key_id, **about, purpose=purpose)
    return reply
