"""Clusterings, and a second kind of job to make them."""

import sqlalchemy as sa
from alembic import op

revision = "0002"
down_revision = "0001"


def upgrade() -> None:
    op.create_table(
        "clusterings",
        sa.Column("engine_id", sa.String(), primary_key=True),
        sa.Column("id", sa.Uuid(), nullable=False),
        *(sa.Column(name, sa.Integer(), nullable=False) for name in ("cluster_count", "asked_for")),
        sa.Column("next_serial", sa.BigInteger(), nullable=False),
        sa.Column("is_sorted", sa.Boolean(), nullable=False),
        *(sa.Column(name, sa.LargeBinary(), nullable=False) for name in ("axes", "sealed_model", "labels")),
        sa.ForeignKeyConstraint(["engine_id"], ["engines.id"], name="fk_clusterings_engine_id"),
    )
    with op.batch_alter_table("jobs") as jobs:
        jobs.add_column(sa.Column("kind", sa.String(), nullable=False, server_default="repack"))
        jobs.add_column(sa.Column("latest_start", sa.DateTime(timezone=True)))
        jobs.drop_constraint("pk_jobs", type_="primary")
        jobs.create_primary_key("pk_jobs", ["engine_id", "kind"])
