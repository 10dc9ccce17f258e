"""Lapses, operators' ends, erased ids, lock-outs, who vouched for a photo, and no template's block in the clear.

What needs a key is done when auth next starts: see encryption/upgrading.py.
"""

from datetime import timedelta
from itertools import groupby
from typing import Any

import sqlalchemy as sa
from alembic import op

revision = "0006"
down_revision = "0005"

_MOMENT, _ID, _TEXT, _BIG = sa.DateTime(timezone=True), sa.Uuid(as_uuid=False), sa.String(), sa.BigInteger()


def upgrade() -> None:
    op.add_column("engines", sa.Column("inactivity_since", _MOMENT))
    op.add_column("photos", sa.Column("only_for", sa.JSON(none_as_null=True)))
    op.add_column("consents", sa.Column("lapsed_at", _MOMENT))
    op.add_column("links", sa.Column("skip_to", _BIG, nullable=False, server_default="0"))
    op.add_column("events", sa.Column("corrects", _ID))
    pair = {"person_id": _ID, "engine_id": _TEXT}
    _create("consent_ends", pair, owned=True, ends_at=_MOMENT)
    _create("lapses", pair, owned=True, lapsed_at=_MOMENT, release=sa.JSON(), is_last=sa.Boolean())
    _create("lockouts", pair, failures=sa.Integer(), until=_MOMENT)
    _create("untold", pair, pseudonym=_ID, sequence=_BIG)
    _create("erased_ids", {"id": _ID})
    _rebuild_templates()
    op.drop_index("ix_consents_expires_at", "consents")
    for table, column, where in (
        ("consents", "expires_at", "expires_at IS NOT NULL AND lapsed_at IS NULL"),
        ("consents", "lapsed_at", "lapsed_at IS NOT NULL"),
        ("events", "corrects", "corrects IS NOT NULL"),
        ("lapses", "lapsed_at", None),
        ("templates", "erasure_id", "erasure_id IS NOT NULL"),
        ("templates", "photo_id", None),
    ):
        only = None if where is None else sa.text(where)
        op.create_index(f"ix_{table}_{column}", table, [column], sqlite_where=only, postgresql_where=only)
    _keep_ends(op.get_bind())
    _restrict_unchecked_photos(op.get_bind())


def _create(name: str, key: dict[str, Any], owned: bool = False, **others: Any) -> None:
    columns = [sa.Column(column, kind, nullable=False) for column, kind in (key | others).items()]
    owner = sa.ForeignKeyConstraint(["person_id"], ["people.id"], name=f"fk_{name}_person_id", ondelete="CASCADE")
    op.create_table(name, *columns, sa.PrimaryKeyConstraint(*key, name=f"pk_{name}"), *[owner] * owned)


def _rebuild_templates() -> None:
    """Not by dropping columns: in PostgreSQL the very order of the rows follows their blocks."""
    op.execute("CREATE TABLE old_templates AS SELECT engine_id, serial, photo_id, erasure_id FROM templates")
    op.drop_table("templates")
    op.create_table(
        "templates",
        sa.Column("engine_id", _TEXT, sa.ForeignKey("engines.id", name="fk_templates_engine_id"), nullable=False),
        sa.Column("serial", _BIG, autoincrement=False, nullable=False),
        sa.Column("photo_id", _ID, sa.ForeignKey("photos.id", name="fk_templates_photo_id")),
        sa.Column("erasure_id", _ID, sa.ForeignKey("erasures.id", name="fk_templates_erasure_id")),
        sa.PrimaryKeyConstraint("engine_id", "serial", name="pk_templates"),
        sqlite_with_rowid=False,
    )
    op.execute("INSERT INTO templates SELECT * FROM old_templates ORDER BY engine_id, serial")
    op.drop_table("old_templates")


def _keep_ends(connection: sa.Connection) -> None:
    """Who set an end was not recorded. Any but the engine's own `consent_days` is taken for an operator's."""
    engines = sa.table("engines", sa.column("id"), sa.column("policy", sa.JSON()))
    days = {row.id: row.policy.get("consent_days") or 0 for row in connection.execute(sa.select(engines))}
    pair = (("person_id", _ID), ("engine_id", _TEXT))
    consents = _table("consents", *pair, ("granted_at", _MOMENT), ("expires_at", _MOMENT))
    ends = [
        {"person_id": row.person_id, "engine_id": row.engine_id, "ends_at": row.expires_at}
        for row in connection.execute(sa.select(consents).where(consents.c.expires_at.is_not(None)))
        if abs(row.expires_at - row.granted_at - timedelta(days=days[row.engine_id])) > timedelta(seconds=1)
    ]
    if ends:
        connection.execute(_table("consent_ends", *pair, ("ends_at", _MOMENT)).insert(), ends)


def _restrict_unchecked_photos(connection: sa.Connection) -> None:
    """The audit log tells which were added, by someone other than an admin, after a person's last was erased."""
    api_keys = _table("api_keys", ("id", _ID), ("scopes", sa.JSON()), ("engines", sa.JSON()))
    others = (key for key in connection.execute(sa.select(api_keys)) if "admin" not in key.scopes)
    limited: dict[str, list[str]] = {key.id: [] if "self" in key.scopes else key.engines for key in others}
    photos = _table("photos", ("id", _ID), ("only_for", sa.JSON()))
    entries = connection.exec_driver_sql(
        "SELECT person_id, action, actor, reference FROM audit WHERE action IN ('photo.added', 'photo.erased') "
        "ORDER BY person_id, sequence"
    )
    for _, history in groupby(entries.all(), lambda entry: entry.person_id):
        count, is_adrift = 1, False
        for entry in history:
            if entry.action == "photo.added":
                is_adrift = entry.actor in limited and (is_adrift or count <= 0)
                if is_adrift:
                    this = photos.update().where(photos.c.id == entry.reference)
                    connection.execute(this.values(only_for=limited[entry.actor]))
            count += 1 if entry.action == "photo.added" else -1


def _table(name: str, *columns: tuple[str, Any]) -> sa.TableClause:
    return sa.table(name, *(sa.column(*column) for column in columns))
