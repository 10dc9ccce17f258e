from fastapi import APIRouter

from veilface import api
from veilface_auth.dependencies import Enroller, Store
from veilface_auth.erasures import service

router = APIRouter(prefix="/v1", tags=["erasure"])


@router.delete("/people/{person_id}")
def erase_person(person_id: str, principal: Enroller, database: Store) -> api.Receipt:
    """The person fails the very next search. Their templates are then purged in the background."""
    with database.write() as connection:
        return service.erase_person(connection, principal, person_id)


@router.delete("/people/{person_id}/photos/{photo_id}")
def remove_photo(person_id: str, photo_id: str, principal: Enroller, database: Store) -> api.Receipt:
    """Erase the templates that came from one photo."""
    with database.write() as connection:
        return service.erase_photo(connection, principal, person_id, photo_id)


@router.delete("/people/{person_id}/consents/{engine_id}")
def withdraw_consent(person_id: str, engine_id: str, principal: Enroller, database: Store) -> api.Receipt:
    """Erase the person's templates in one engine, and leave the others."""
    with database.write() as connection:
        return service.withdraw(connection, principal, person_id, engine_id)


@router.get("/erasures/{erasure_id}")
def read_erasure(erasure_id: str, principal: Enroller, database: Store) -> api.Receipt:
    with database.read() as connection:
        return service.read(connection, principal, erasure_id)
