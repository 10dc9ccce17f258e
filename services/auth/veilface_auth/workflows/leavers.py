"""Withdrawing many people from one engine. It leaves what `erase.carry_out` would, in a few statements for them all."""

from collections.abc import Sequence

from veilface.runtime.ids import now
from veilface_auth import keyring
from veilface_auth.acts import Act
from veilface_auth.consents import grants
from veilface_auth.events import outbox
from veilface_auth.gallery import state, templates
from veilface_auth.model.engine import Hosted
from veilface_auth.model.entries import Erasure
from veilface_auth.people import erased, photos
from veilface_auth.storage.reading import has_any, ids_of
from veilface_auth.storage.tables import consents, erasures, merges
from veilface_auth.workflows import erase

_CAUSE = "sync"


def withdraw(act: Act, engine: Hosted, asked: Sequence[Erasure]) -> None:
    """The caller holds the people's locks, and the engine's."""
    connection = act.connection
    theirs = consents.c.person_id.in_([each.person_id for each in asked]), consents.c.engine_id == engine.id
    opted_in = set(ids_of(connection, consents.c.person_id, *theirs))
    # One who was merged may have a second record again, after a restore.
    opted_in.difference_update(ids_of(connection, merges.c.person_id, merges.c.person_id.in_(opted_in)))
    for special in (each for each in asked if each.person_id not in opted_in):
        erase.carry_out(act, special, _CAUSE)
    if not (by_person := {each.person_id: each for each in asked if each.person_id in opted_in}):
        return
    galleries = [
        engine.id,
        *([state.read(connection, engine.successor_id, lock=True).id] if engine.successor_id else []),
    ]
    erased.add_all(connection, by_person.values(), keyring.covering(connection, [engine.id], []))
    by_photo = {photo.id: by_person[photo.person_id].id for photo in photos.of_people(connection, by_person)}
    retiring = {
        erasure_id for gallery in galleries for erasure_id in templates.retire_each(connection, gallery, by_photo)
    }
    with_no_template = erasures.c.id.in_({each.id for each in by_person.values()} - retiring)
    connection.execute(erasures.update().where(with_no_template).values(cleared_at=now()))
    grants.revoke_all(connection, by_person, engine.id)
    has_webhook = has_any(connection, outbox.link_of(engine.id))
    for person_id, erasure in by_person.items():
        outbox.announce(act, [engine] * has_webhook, "withdrawn", person_id, erasure_id=erasure.id)
        act.audit("consent.withdrawn", engine=engine.id, person_id=person_id, reference=erasure.id, cause=_CAUSE)
        act.add_to_ledger(erasure)
