"""Turns of the head, drawn for one key at one engine.

A challenge that has ended counts as a failure until it is deleted, which only a pass does. So to walk away from one
that does not fit a recording is no better than to fail it.
"""

import math
import secrets
from collections.abc import Collection
from datetime import timedelta
from typing import get_args

from sqlalchemy import ColumnElement, Connection, func, select

from veilface import api
from veilface.errors import Problem
from veilface.runtime.ids import is_id, new_id, now
from veilface_auth.acts import Act
from veilface_auth.model import Record
from veilface_auth.model.engine import Engine
from veilface_auth.storage.reading import read_first
from veilface_auth.storage.tables import challenges

LIFE = timedelta(seconds=90)
_REMEMBERED = timedelta(hours=1)
# It doubles with each further failure. It starts short, since everyone at a kiosk shares its key.
_FIRST_WAIT_SECONDS = 30


class Drawn(Record):
    id: str
    engine_id: str
    steps: list[str]


def draw(act: Act, engine: Engine) -> api.Challenge:
    require_no_lockout(act.connection, act.principal.key_id, engine)
    _require_few_open(act.connection, act.principal.key_id, engine)
    steps: list[str] = [secrets.choice(get_args(api.Step)) for _ in range(api.CHALLENGE_STEPS)]
    drawn = api.Challenge(id=new_id(), steps=steps, expires_at=now() + LIFE)
    whose = {"key_id": act.principal.key_id, "engine_id": engine.id}
    act.connection.execute(challenges.insert().values(id=drawn.id, **whose, steps=steps, ends_at=drawn.expires_at))
    return drawn


def find(connection: Connection, key_id: str, engine_ids: Collection[str], challenge_id: str) -> Drawn:
    its = _is_open(challenge_id), challenges.c.key_id == key_id, challenges.c.engine_id.in_(engine_ids)
    if is_id(challenge_id) and (drawn := read_first(connection, Drawn, select(challenges).where(*its))):
        return drawn
    raise _ended()


def fail(act: Act, drawn: Drawn) -> None:
    if not act.connection.execute(
        challenges.update().where(_is_open(drawn.id)).values(steps=None, ends_at=now())
    ).rowcount:
        raise _ended()


def use(act: Act, drawn: Drawn, *, forgives: bool) -> None:
    """Only someone who is then let in `forgives` the key's failures, or a stranger's own face could clear them."""
    if not act.connection.execute(challenges.delete().where(_is_open(drawn.id))).rowcount:
        raise _ended()
    if forgives:
        act.connection.execute(challenges.delete().where(*_failed(drawn.engine_id), _of(act.principal.key_id)))


def require_no_lockout(connection: Connection, key_id: str, engine: Engine) -> None:
    query = select(func.count(), func.max(challenges.c.ends_at)).where(*_failed(engine.id), _of(key_id))
    failures, last = connection.execute(query).one()
    if not 0 < (allowed := engine.policy.lockout_attempts) <= failures:
        return
    seconds = min(_FIRST_WAIT_SECONDS << min(failures - allowed, 16), engine.policy.lockout_seconds)
    if (wait := math.ceil(seconds - (now() - last).total_seconds())) > 0:
        raise _locked(wait)


def forgive(act: Act, engine_id: str) -> None:
    """Open ones go too, since they can hold a key up."""
    act.connection.execute(challenges.delete().where(challenges.c.engine_id == engine_id))
    act.audit("challenges.unlocked", engine=engine_id)


def forget_old(connection: Connection) -> None:
    connection.execute(challenges.delete().where(challenges.c.ends_at < now() - _REMEMBERED))


def _require_few_open(connection: Connection, key_id: str, engine: Engine) -> None:
    """Or someone could draw until one fits their recording, before the first had ended and counted against them."""
    ends_at, moment = challenges.c.ends_at, now()
    query = select(func.count(), func.min(ends_at).filter(ends_at > moment))
    counted = challenges.c.engine_id == engine.id, _of(key_id), ends_at > moment - _REMEMBERED
    unpassed, first_to_end = connection.execute(query.where(*counted)).one()
    if first_to_end and 0 < engine.policy.lockout_attempts <= unpassed:
        raise _locked(math.ceil((first_to_end - moment).total_seconds()))


def _is_open(challenge_id: str) -> ColumnElement[bool]:
    """Not by its time alone, since replicas' clocks differ."""
    return (challenges.c.id == challenge_id) & (challenges.c.ends_at > now()) & challenges.c.steps.is_not(None)


def _failed(engine_id: str) -> tuple[ColumnElement[bool], ...]:
    ends_at, moment = challenges.c.ends_at, now()
    return challenges.c.engine_id == engine_id, ends_at > moment - _REMEMBERED, ends_at <= moment


def _of(key_id: str) -> ColumnElement[bool]:
    return challenges.c.key_id == key_id


def _ended() -> Problem:
    return Problem(
        "conflict",
        "This challenge has expired, has been answered, or was drawn for another key or engine. Ask for a new one.",
        "challenge_ended",
    )


def _locked(wait: int) -> Problem:
    detail = f"Too many of this key's challenges have failed or gone unanswered. Try again in {wait} s."
    return Problem("rate_limited", detail, "challenges_locked", wait)
