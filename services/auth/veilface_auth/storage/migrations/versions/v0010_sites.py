"""Doors, the operator's say over access, keys for one door or one tenant, and events about decisions."""

import sqlalchemy as sa
from alembic import op

revision = "0010"
down_revision = "0009"


def upgrade() -> None:
    op.create_table(
        "doors",
        sa.Column("id", sa.String(), nullable=False),
        sa.Column("engine_id", sa.String(), nullable=False),
        sa.Column("label", sa.String()),
        sa.Column("timezone", sa.String()),
        sa.Column("rules", sa.JSON(), nullable=False),
        sa.Column("last_error", sa.String()),
        sa.Column("sealed", sa.LargeBinary()),
        sa.Column("created_at", sa.DateTime(timezone=True), nullable=False),
        sa.PrimaryKeyConstraint("id", name="pk_doors"),
        sa.ForeignKeyConstraint(["engine_id"], ["engines.id"], name="fk_doors_engine_id"),
    )
    op.create_table(
        "access",
        sa.Column("person_id", sa.Uuid(), nullable=False),
        sa.Column("engine_id", sa.String(), nullable=False),
        sa.Column("starts_at", sa.DateTime(timezone=True)),
        sa.Column("ends_at", sa.DateTime(timezone=True)),
        sa.Column("suspended", sa.Boolean(), nullable=False),
        sa.Column("left_at", sa.DateTime(timezone=True)),
        sa.PrimaryKeyConstraint("person_id", "engine_id", name="pk_access"),
        sa.ForeignKeyConstraint(["person_id"], ["people.id"], name="fk_access_person_id", ondelete="CASCADE"),
    )
    op.add_column("api_keys", sa.Column("door", sa.String()))
    op.add_column("api_keys", sa.Column("issued_by", sa.String()))
    op.create_index("ix_audit_engine", "audit", ["engine", "at"])
    with op.batch_alter_table("events") as events:
        events.alter_column("person_id", existing_type=sa.Uuid(), nullable=True)
        events.add_column(sa.Column("decision", sa.JSON(none_as_null=True)))
