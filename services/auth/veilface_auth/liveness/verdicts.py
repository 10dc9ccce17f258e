"""From what edge saw, and what engines demand, to a verdict."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal, get_args

from prometheus_client import Counter
from sqlalchemy import Connection

from veilface import api
from veilface.errors import CHALLENGE_REQUIRED, KEY_CHANGED, Problem
from veilface_auth.acts import Act
from veilface_auth.liveness import challenges
from veilface_auth.model.engine import Engine

_failures = Counter("veilface_liveness_failures", "Attempts that were refused as not live", ["check"])


@dataclass(frozen=True)
class Evidence:
    is_embedding: bool = False
    from_camera: bool = False
    # None unless the passive check was made.
    looks_live: bool | None = None
    scene_replaced: bool = False
    challenge_id: str = ""
    turns: Sequence[str] = ()


@dataclass(frozen=True)
class Verdict:
    is_checked: bool = False
    # The check that failed.
    failed: Literal["passive", "scene", "challenge"] | None = None
    answered: challenges.Drawn | None = None
    # The engine demands a challenge and none was answered, which will do only for someone who is exempt.
    owes_challenge: bool = False
    # It failed, and is audited so, but the caller is then offered a challenge.
    may_go_on: bool = False

    @property
    def word(self) -> str:
        return "failed" if self.failed else "passed" if self.is_checked else "not_checked"


def strictest(engines: Sequence[Engine]) -> api.Liveness:
    modes: list[api.Liveness] = [engine.policy.liveness for engine in engines]
    return max(modes, key=get_args(api.Liveness).index, default="off")


def reach(connection: Connection, key_id: str, engines: Sequence[Engine], evidence: Evidence) -> Verdict:
    """It changes nothing: `settle` must follow, in the write that acts on it."""
    mode = strictest(engines)
    if evidence.is_embedding and mode == "challenge":
        raise Problem(
            "invalid_request", "This engine demands a challenge, which an embedding cannot answer.", CHALLENGE_REQUIRED
        )
    if evidence.is_embedding or (mode == "off" and not evidence.challenge_id):
        return Verdict()
    if evidence.looks_live is None:  # Edge then asks what is demanded now, and looks again.
        raise Problem("unavailable", "The engine's `liveness` changed during this request. Try again.", KEY_CHANGED)
    if evidence.challenge_id:
        by_id = {engine.id: engine for engine in engines}
        drawn = challenges.find(connection, key_id, by_id, evidence.challenge_id)
        challenges.require_no_lockout(connection, key_id, by_id[drawn.engine_id])
        is_right = list(evidence.turns) == drawn.steps
        return Verdict(True, "passive" if not evidence.looks_live else None if is_right else "challenge", drawn)
    if evidence.scene_replaced and not evidence.from_camera:
        return Verdict(True, "scene", may_go_on=True)
    failed: Literal["passive", "scene"] | None = None if evidence.looks_live else "passive"
    return Verdict(True, "scene" if evidence.scene_replaced else failed, owes_challenge=mode == "challenge")


def settle(act: Act, verdict: Verdict, *, admitted: bool = False) -> None:
    if verdict.answered and verdict.failed:
        challenges.fail(act, verdict.answered)
    elif verdict.answered:
        challenges.use(act, verdict.answered, forgives=admitted)
    if verdict.failed:
        _failures.labels(verdict.failed).inc()


def challenge_required() -> Problem:
    return Problem(
        "invalid_request",
        "This attempt needs a challenge. Ask for one with POST /v1/engines/{id}/challenges, and send it as "
        "`challenge`, with frames of each turn as `step_1` and so on.",
        CHALLENGE_REQUIRED,
    )
