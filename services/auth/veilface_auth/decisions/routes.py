from fastapi import APIRouter

from veilface_auth.audit import log as audit
from veilface_auth.decisions import lockouts
from veilface_auth.decisions.service import claimed_person
from veilface_auth.dependencies import Admin, Auth
from veilface_auth.engines.service import find_engine

router = APIRouter(prefix="/v1/engines/{engine_id}", tags=["decisions"])


@router.delete("/lockouts/{person_id}", status_code=204)
def end_lockout(engine_id: str, person_id: str, principal: Admin, auth: Auth) -> None:
    """Forget a person's failed verifications."""
    with auth.database.write() as connection:
        person_id = claimed_person(connection, find_engine(connection, engine_id), person_id)
        lockouts.end(connection, engine_id, person_id)
        audit.record(connection, "person.unlocked", principal.key_id, engine=engine_id, person_id=person_id)
