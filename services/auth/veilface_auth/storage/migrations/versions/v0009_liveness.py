"""Challenges, and people who are exempt from them. An engine whose policy names no liveness has the default."""

import sqlalchemy as sa
from alembic import op

revision = "0009"
down_revision = "0008"


def upgrade() -> None:
    op.add_column("consents", sa.Column("exempt", sa.Boolean(), nullable=False, server_default=sa.false()))
    exempt = sa.text("exempt = true")
    op.create_index("ix_consents_engine_id", "consents", ["engine_id"], sqlite_where=exempt, postgresql_where=exempt)
    op.create_table(
        "challenges",
        sa.Column("id", sa.Uuid(), nullable=False),
        sa.Column("key_id", sa.Uuid(), nullable=False),
        sa.Column("engine_id", sa.String(), nullable=False),
        sa.Column("steps", sa.JSON(none_as_null=True)),
        sa.Column("ends_at", sa.DateTime(timezone=True), nullable=False),
        sa.PrimaryKeyConstraint("id", name="pk_challenges"),
    )
    op.create_index("ix_challenges_key_id", "challenges", ["key_id", "ends_at"])
