from veilface import api
from veilface.runtime.web.app import create_router
from veilface_auth.queries import receipts
from veilface_auth.transport.dependencies import Anyone, Auth, Eraser, PhotoRemover, Timed
from veilface_auth.workflows import erase

router = create_router(prefix="/v1", tags=["erasure"])


@router.delete("/people/{person_id}")
def erase_person(person_id: str, principal: Eraser, auth: Auth) -> api.Receipt:
    """The person fails the very next search. Their templates are then purged in the background."""
    return erase.with_receipt(auth, principal, lambda act: erase.person(act, person_id))


@router.delete("/people/{person_id}/photos/{photo_id}")
def remove_photo(person_id: str, photo_id: str, principal: PhotoRemover, auth: Auth) -> api.Receipt:
    """Erase one photo, and the templates that came from it."""
    return erase.with_receipt(auth, principal, lambda act: erase.photo(act, person_id, photo_id))


@router.delete("/people/{person_id}/consents/{engine_id}")
def withdraw_consent(person_id: str, engine_id: str, principal: Eraser, auth: Auth) -> api.Receipt:
    """Erase the person's templates in one engine, and leave the others."""
    return erase.with_receipt(auth, principal, lambda act: erase.consent(act, person_id, engine_id))


@router.get("/erasures")
def list_erasures(principal: Eraser, auth: Auth, window: Timed) -> api.Page[api.Receipt]:
    with auth.database.read() as connection:
        return receipts.page(connection, principal, window)


@router.get("/erasures/{erasure_id}")
def read_erasure(erasure_id: str, principal: Eraser, auth: Auth) -> api.Receipt:
    return erase.receipt(auth, principal, erasure_id)


@router.get("/signing-keys")
def read_signing_keys(_: Anyone, auth: Auth) -> api.SigningKeys:
    """The public keys that verify receipts: the present one first, and then any that signed before a move."""
    return api.SigningKeys(keys=auth.keyvault.signing_keys())
