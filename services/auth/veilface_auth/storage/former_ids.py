"""The ids that a person had before their records were merged. Audit entries and erasures still name those."""

from collections.abc import Iterable
from datetime import datetime

from sqlalchemy import Connection, Select, exists, select

from veilface_auth.storage.reading import ids_of
from veilface_auth.storage.tables import merges, people


def query(person_id: str) -> Select[str]:
    return select(merges.c.former_id).where(merges.c.person_id == person_id)


def with_former(connection: Connection, person_ids: Iterable[str]) -> list[str]:
    given = list(person_ids)
    return [*given, *ids_of(connection, merges.c.former_id, merges.c.person_id.in_(given))]


def as_of(connection: Connection, person_id: str, moment: datetime) -> list[str]:
    return sorted(set(connection.scalars(query(person_id).where(merges.c.merged_at <= moment))))


def present(connection: Connection, person_ids: Iterable[str]) -> dict[str, str]:
    """For those of these that ended in a merge, the id that the person has now."""
    ended = merges.c.former_id.in_(set(person_ids)), ~exists().where(people.c.id == merges.c.former_id)
    return dict(
        connection.execute(select(*merges.c["former_id", "person_id"]).where(*ended).order_by(merges.c.id)).all()
    )
