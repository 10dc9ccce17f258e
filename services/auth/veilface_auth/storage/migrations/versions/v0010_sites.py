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
        sa.Column("earlier_end", sa.DateTime(timezone=True)),
        sa.PrimaryKeyConstraint("person_id", "engine_id", name="pk_access"),
        sa.ForeignKeyConstraint(["person_id"], ["people.id"], name="fk_access_person_id", ondelete="CASCADE"),
    )
    op.add_column("api_keys", sa.Column("door", sa.String()))
    op.add_column("api_keys", sa.Column("issued_by", sa.String()))
    op.add_column("terms", sa.Column("notice", sa.String()))
    op.create_index("ix_audit_engine", "audit", ["engine", "at"])
    with op.batch_alter_table("events") as events:
        events.alter_column("person_id", existing_type=sa.Uuid(), nullable=True)
        events.add_column(sa.Column("decision", sa.JSON(none_as_null=True)))
        events.add_column(sa.Column("merged_into", sa.Uuid()))
    _add_records()


def _add_records() -> None:
    op.add_column("engines", sa.Column("deleted_at", sa.DateTime(timezone=True)))
    op.create_table(
        "merges",
        sa.Column("id", sa.Uuid(), nullable=False),
        sa.Column("person_id", sa.Uuid(), nullable=False),
        sa.Column("former_id", sa.Uuid(), nullable=False),
        sa.Column("merged_at", sa.DateTime(timezone=True), nullable=False),
        sa.PrimaryKeyConstraint("id", name="pk_merges"),
    )
    op.create_index("ix_merges_person_id", "merges", ["person_id"])
    op.create_index("ix_merges_former_id", "merges", ["former_id"])
    op.create_table(
        "dropped_ids",
        sa.Column("person_id", sa.Uuid(), nullable=False),
        sa.Column("id", sa.Uuid(), nullable=False),
        sa.PrimaryKeyConstraint("person_id", "id", name="pk_dropped_ids"),
        sa.ForeignKeyConstraint(["person_id"], ["people.id"], name="fk_dropped_ids_person_id", ondelete="CASCADE"),
    )
    consent = ["consents.person_id", "consents.engine_id"]
    op.create_table(
        "duplicates",
        sa.Column("id", sa.Uuid(), nullable=False),
        sa.Column("engine_id", sa.String(), nullable=False),
        sa.Column("person_id", sa.Uuid(), nullable=False),
        sa.Column("other_id", sa.Uuid(), nullable=False),
        sa.Column("found_at", sa.DateTime(timezone=True), nullable=False),
        sa.Column("dismissed", sa.Boolean(), nullable=False),
        sa.PrimaryKeyConstraint("id", name="pk_duplicates"),
        sa.UniqueConstraint("person_id", "engine_id", "other_id", name="uq_duplicates_person_id"),
        sa.ForeignKeyConstraint(
            ["person_id", "engine_id"], consent, name="fk_duplicates_person_id", ondelete="CASCADE"
        ),
        sa.ForeignKeyConstraint(["other_id", "engine_id"], consent, name="fk_duplicates_other_id", ondelete="CASCADE"),
    )
    op.create_index("ix_duplicates_other_id", "duplicates", ["other_id"])
    op.create_table(
        "departures",
        sa.Column("person_id", sa.Uuid(), nullable=False),
        sa.Column("erasure_id", sa.Uuid(), nullable=False),
        sa.Column("engine_id", sa.String(), nullable=False),
        sa.PrimaryKeyConstraint("person_id", "erasure_id", name="pk_departures"),
        sqlite_with_rowid=False,
    )
    # The audit log had this count, and can now be pruned.
    op.add_column("people", sa.Column("sign_ins_refused", sa.Integer(), nullable=False, server_default="0"))
    people = sa.table("people", sa.column("id", sa.Uuid(as_uuid=False)), sa.column("sign_ins_refused"))
    counted = "SELECT person_id, count(*) FROM audit WHERE action = 'person.sign_in_refused' GROUP BY person_id"
    for person_id, count in op.get_bind().exec_driver_sql(counted).all():
        op.execute(people.update().where(people.c.id == person_id).values(sign_ins_refused=count))
