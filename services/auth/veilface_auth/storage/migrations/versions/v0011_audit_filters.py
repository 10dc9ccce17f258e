"""Indexes by which the audit log is filtered."""

import sqlalchemy as sa
from alembic import op

revision = "0011"
down_revision = "0010"


def upgrade() -> None:
    op.create_index("ix_audit_at", "audit", ["at", "sequence"])
    for column in ("action", "actor"):
        where = sa.text(f"{column} <> ''")
        op.create_index(f"ix_audit_{column}", "audit", [column, "sequence"], sqlite_where=where, postgresql_where=where)
