from veilface import api
from veilface.runtime.web.app import create_router
from veilface_auth.transport.dependencies import Auth, Challenger, Desk, Manager
from veilface_auth.workflows import liveness

router = create_router(prefix="/v1/engines/{engine_id}", tags=["liveness"])


@router.post("/challenges", status_code=201)
def draw_challenge(engine_id: str, principal: Challenger, auth: Auth) -> api.Challenge:
    """Turns of the head, to answer in an identify, a verify, or a registration by invitation."""
    with auth.acting(principal) as act:
        return liveness.draw(act, engine_id)


@router.delete("/challenges", status_code=204)
def end_challenge_lockouts(engine_id: str, principal: Desk, auth: Auth) -> None:
    """Forget every key's failed challenges at this engine."""
    with auth.acting(principal) as act:
        liveness.unlock(act, engine_id)


@router.put("/exemptions/{person_id}", status_code=204)
def exempt_person(engine_id: str, person_id: str, principal: Manager, auth: Auth) -> None:
    """Let someone who cannot turn their head match on the passive check alone."""
    with auth.acting(principal) as act:
        liveness.exempt(act, engine_id, person_id, is_exempt=True)


@router.delete("/exemptions/{person_id}", status_code=204)
def end_exemption(engine_id: str, person_id: str, principal: Manager, auth: Auth) -> None:
    with auth.acting(principal) as act:
        liveness.exempt(act, engine_id, person_id, is_exempt=False)
