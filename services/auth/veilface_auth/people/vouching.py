"""A face enters an engine only if someone with authority there vouched for it, or it was compared with one that was.

A person's first photo says who they are, and an admin has authority everywhere, so those photos are good for any
engine. A key has authority in its own engines, and a person's token in none.
"""

from collections.abc import Collection

from sqlalchemy import select

from veilface.errors import Problem
from veilface_auth.acts import Act
from veilface_auth.model.rows import Photo
from veilface_auth.storage.tables import photos


def settle(act: Act, resembled: Collection[str], engine_ids: Collection[str]) -> list[str] | None:
    """The engines that a new photo is good for, or None for any. `engine_ids` are those that it is to enter now."""
    connection, principal, alike = act.connection, act.principal, photos.c.id.in_(resembled)
    if principal.is_admin:  # Who thereby vouches for those too.
        connection.execute(photos.update().where(alike).values(only_for=None))
        return None
    inherited = connection.scalars(select(photos.c.only_for).where(alike)).all()
    if None in inherited:
        return None
    allowed = set().union(*inherited, () if principal.is_person else principal.engines)
    if not allowed or not allowed.issuperset(engine_ids):
        raise Problem(
            "forbidden",
            "There is no earlier photo to show that this one is of the same person. Ask an admin to add it.",
        )
    return sorted(allowed)


def limit(act: Act, photo_ids: Collection[str]) -> None:
    """For first photos under an erased person's external id, which is another way to swap a face."""
    if photo_ids and not act.principal.sees_all:
        these = photos.update().where(photos.c.id.in_(photo_ids))
        act.connection.execute(these.values(only_for=sorted(act.principal.engines)))


def may_enter(photo: Photo, engine_id: str) -> bool:
    return photo.only_for is None or engine_id in photo.only_for
