"""Terms of consent, sealed details, encryption keys, the audit log, the ledger's outbox and linked engines.

An existing engine goes on as it did: its keys see people's own ids and all their details, and nothing locks out.
"""

import json
import os
from datetime import UTC, datetime
from typing import Any

import sqlalchemy as sa
from alembic import op

revision = "0004"
down_revision = "0003"

_MOMENT, _ID, _TEXT, _BYTES = sa.DateTime(timezone=True), sa.Uuid(as_uuid=False), sa.String(), sa.LargeBinary()
_ADDED: dict[str, dict[str, Any]] = {
    "api_keys": {"rate_limit": sa.Integer(), "person_id": _ID, "expires_at": _MOMENT, "sealed": _BYTES},
    "engines": {"pseudonym_key": _BYTES, "previous_key_id": _TEXT, "successor_id": _TEXT},
    "people": {"sealed": _BYTES},
    "consents": {"terms_id": sa.Integer(), "expires_at": _MOMENT, "last_used_at": _MOMENT},
    "erasures": {"cleared_at": _MOMENT, "subject": _ID, "key_ids": sa.JSON(), "signature": _TEXT},
}


def upgrade() -> None:
    for table, columns in _ADDED.items():
        for name, kind in columns.items():
            op.add_column(table, sa.Column(name, kind))
    op.add_column("engines", sa.Column("policy", sa.JSON(), nullable=False, server_default="{}"))
    _create_tables()
    for table, column, where in (
        ("api_keys", "person_id", None),
        ("sealed_photos", "key_id", None),
        ("audit", "person_id", None),
        ("audit", "reference", None),
        ("events", "erasure_id", None),
        ("deliveries", "engine_id", None),
        ("consents", "expires_at", "expires_at IS NOT NULL"),
        ("erasures", "cleared_at", "purged_at IS NULL"),
        ("encryption_keys", "kind", "kind = 'records' AND state = 'active'"),
    ):
        only = None if where is None else sa.text(where)
        unique = table == "encryption_keys"
        op.create_index(
            f"ix_{table}_{column}", table, [column], unique=unique, sqlite_where=only, postgresql_where=only
        )
    _carry_over(op.get_bind())


def _create_tables() -> None:
    def create(name: str, key: int, optional: str = "", refers: dict[str, str] | None = None, **kinds: Any) -> None:
        """The first `key` columns are the primary key."""
        columns = [sa.Column(c, kind, nullable=c in optional.split(), autoincrement=False) for c, kind in kinds.items()]
        foreign = [
            sa.ForeignKeyConstraint([c], [to], name=f"fk_{name}_{c}", ondelete="CASCADE" if c == "photo_id" else None)
            for c, to in (refers or {}).items()
        ]
        op.create_table(name, *columns, sa.PrimaryKeyConstraint(*list(kinds)[:key], name=f"pk_{name}"), *foreign)

    big, number, to_link = sa.BigInteger(), sa.Integer(), {"engine_id": "links.engine_id"}
    op.create_table(
        "terms",
        sa.Column("id", number, primary_key=True),
        sa.Column("content", _TEXT, nullable=False),
        sa.Column("digest", _BYTES, nullable=False),
        sa.UniqueConstraint("digest", name="uq_terms_digest"),
    )
    create("unusable_photos", 2, refers={"photo_id": "photos.id"}, photo_id=_ID, engine_id=_TEXT)
    create(
        "encryption_keys",
        1,
        "engine_id destroyed_at",
        id=_TEXT,
        kind=_TEXT,
        engine_id=_TEXT,
        state=_TEXT,
        may_seal_files=sa.Boolean(),
        created_at=_MOMENT,
        destroyed_at=_MOMENT,
    )
    create(
        "audit",
        1,
        "engine person_id reference",
        sequence=big.with_variant(number, "sqlite"),
        at=_TEXT,
        action=_TEXT,
        actor=_TEXT,
        engine=_TEXT,
        person_id=_TEXT,
        reference=_TEXT,
        detail=_TEXT,
        hash=_TEXT,
    )
    create("ledger_outbox", 1, id=_ID, entry=_TEXT)
    create(
        "links",
        1,
        refers={"engine_id": "engines.id"},
        engine_id=_TEXT,
        url=_TEXT,
        public_key=_BYTES,
        sealed=_BYTES,
        last_event=big,
        delivered=big,
        failures=number,
        due_at=_MOMENT,
    )
    create(
        "events",
        2,
        "erasure_id acknowledged_at",
        to_link,
        engine_id=_TEXT,
        sequence=big,
        id=_ID,
        type=_TEXT,
        person_id=_ID,
        erasure_id=_ID,
        created_at=_MOMENT,
        acknowledged_at=_MOMENT,
    )
    create(
        "deliveries",
        1,
        "status error",
        to_link,
        id=_ID,
        engine_id=_TEXT,
        sequence=big,
        at=_MOMENT,
        status=number,
        error=_TEXT,
        milliseconds=number,
    )
    op.create_table(
        "turns",
        sa.Column("name", _TEXT, primary_key=True),
        sa.Column("fence", _ID, nullable=False),
        sa.Column("until", _MOMENT, nullable=False),
    )


def _carry_over(connection: sa.Connection) -> None:
    def table(name: str, /, **kinds: Any) -> sa.TableClause:
        return sa.table(name, *(sa.column(column, kind) for column, kind in kinds.items()))

    engines = table("engines", id=_TEXT, policy=sa.JSON(), pseudonym_key=_BYTES)
    as_before = {"pseudonyms": False, "release": ["name", "external_id", "attributes"], "lockout_attempts": 0}
    for engine_id in connection.scalars(sa.select(engines.c.id)).all():
        this = engines.update().where(engines.c.id == engine_id)
        connection.execute(this.values(policy=as_before, pseudonym_key=os.urandom(32)))
    op.execute("UPDATE api_keys SET rate_limit = 0")
    op.execute("UPDATE erasures SET cleared_at = purged_at, subject = person_id")
    op.execute(
        "INSERT INTO encryption_keys (id, kind, engine_id, state, may_seal_files, created_at) "
        "SELECT key_id, 'engine', id, 'active', false, created_at FROM engines"
    )

    erasures = table("erasures", id=_ID, person_id=_ID, target=_TEXT, requested_by=_ID, requested_at=_MOMENT)
    keys = table("api_keys", id=_ID, revoked_at=_MOMENT)
    entries = [
        {"id": row.id, "kind": "erasure", "person_id": row.person_id, "subject": row.person_id, "target": row.target}
        | {"requested_by": row.requested_by, "requested_at": _in_utc(row.requested_at)}
        for row in connection.execute(sa.select(erasures))
    ]
    revoked = sa.select(keys.c.id).where(keys.c.revoked_at.is_not(None))
    entries += [{"id": key_id, "kind": "revocation"} for key_id in connection.scalars(revoked)]
    if rows := [{"id": entry["id"], "entry": json.dumps({"version": 1} | entry)} for entry in entries]:
        connection.execute(table("ledger_outbox", id=_ID, entry=_TEXT).insert(), rows)


def _in_utc(moment: datetime) -> str:
    return (moment if moment.tzinfo else moment.replace(tzinfo=UTC)).isoformat()
