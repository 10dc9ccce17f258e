from contextlib import suppress

from fastapi import APIRouter

from veilface import api
from veilface.errors import Problem
from veilface_auth.dependencies import Anyone, Auth, EnrollerOrPerson, Store
from veilface_auth.erasures import purging, receipts, service
from veilface_auth.keys.principal import Principal
from veilface_auth.parts import Parts
from veilface_auth.storage.paging import Timed

router = APIRouter(prefix="/v1", tags=["erasure"])


@router.delete("/people/{person_id}")
def erase_person(person_id: str, principal: EnrollerOrPerson, auth: Auth) -> api.Receipt:
    """The person fails the very next search. Their templates are then purged in the background."""
    with auth.database.write() as connection:
        erasure_id = service.erase_person(connection, principal, person_id)
    return _receipt(auth, principal, erasure_id)


@router.delete("/people/{person_id}/photos/{photo_id}")
def remove_photo(person_id: str, photo_id: str, principal: EnrollerOrPerson, auth: Auth) -> api.Receipt:
    """Erase one photo, and the templates that came from it."""
    with auth.database.write() as connection:
        erasure_id = service.erase_photo(connection, principal, person_id, photo_id)
    return _receipt(auth, principal, erasure_id)


@router.delete("/people/{person_id}/consents/{engine_id}")
def withdraw_consent(person_id: str, engine_id: str, principal: EnrollerOrPerson, auth: Auth) -> api.Receipt:
    """Erase the person's templates in one engine, and leave the others."""
    with auth.database.write() as connection:
        erasure_id = service.withdraw(connection, principal, person_id, engine_id)
    return _receipt(auth, principal, erasure_id)


@router.get("/erasures")
def list_erasures(principal: EnrollerOrPerson, database: Store, window: Timed) -> api.Page[api.Receipt]:
    with database.read() as connection:
        return receipts.page(connection, principal, window)


@router.get("/erasures/{erasure_id}")
def read_erasure(erasure_id: str, principal: EnrollerOrPerson, auth: Auth) -> api.Receipt:
    return receipts.signed(auth.database, auth.keyvault, principal, erasure_id)


@router.get("/signing-keys")
def read_signing_keys(_: Anyone, auth: Auth) -> api.SigningKeys:
    """The public keys that verify receipts: the present one first, and then any that signed before a move."""
    return api.SigningKeys(keys=auth.keyvault.signing_keys())


def _receipt(auth: Parts, principal: Principal, erasure_id: str) -> api.Receipt:
    with suppress(Problem):  # An erasure with no template to purge need not wait for the background.
        purging.finish(auth.database, auth.snapshots, only=erasure_id)
    return receipts.signed(auth.database, auth.keyvault, principal, erasure_id)
