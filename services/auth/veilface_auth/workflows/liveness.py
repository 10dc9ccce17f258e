"""Drawing challenges, exempting people from them, and holding an invitation's bearer to liveness."""

from sqlalchemy import Connection

from veilface import api
from veilface.errors import Problem
from veilface_auth.acts import Act
from veilface_auth.consents import grants
from veilface_auth.engines import directory
from veilface_auth.liveness import challenges, verdicts
from veilface_auth.liveness.verdicts import Evidence, Verdict
from veilface_auth.model.engine import Engine
from veilface_auth.model.principal import Principal
from veilface_auth.queries import visibility
from veilface_auth.workflows.parts import Parts


def draw(act: Act, engine_id: str) -> api.Challenge:
    return challenges.draw(act, directory.find(act.connection, engine_id))


def unlock(act: Act, engine_id: str) -> None:
    challenges.forgive(act, directory.find(act.connection, engine_id).id)


def exempt(act: Act, engine_id: str, given: str, *, is_exempt: bool) -> None:
    person_id = visibility.find_member(act.connection, directory.find(act.connection, engine_id).hosted(), given)
    grants.change(act.connection, person_id, engine_id, exempt=is_exempt)
    act.audit("exemption.granted" if is_exempt else "exemption.ended", engine=engine_id, person_id=person_id)


def of_invitation(connection: Connection, principal: Principal) -> list[Engine]:
    """All that it offers, since its bearer can opt in to any of them later. A key's holder vouches for a photo."""
    return directory.listed(connection, principal.engines) if principal.is_invited else []


def admit(parts: Parts, principal: Principal, evidence: Evidence, *, may_challenge: bool = True) -> Verdict:
    """Raises, once it has been audited, unless the bearer of an invitation passes."""
    with parts.database.read() as connection:
        verdict = verdicts.reach(connection, principal.key_id, of_invitation(connection, principal), evidence)
    if verdict.owes_challenge and may_challenge:
        raise verdicts.challenge_required()
    if not verdict.failed:
        return verdict
    with parts.acting(principal) as act:
        verdicts.settle(act, verdict)
        act.audit("liveness.failed", check=verdict.failed)
    raise Problem(
        "not_live", "This does not look like a person in front of the camera. Take a new photo, in good light."
    )
