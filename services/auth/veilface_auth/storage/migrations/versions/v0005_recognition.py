"""An engine is bound to its model's files, and checks its threshold against its own people."""

import sqlalchemy as sa
from alembic import op

from veilface.models.tables import Calibration, corrected

revision = "0005"
down_revision = "0004"


def upgrade() -> None:
    op.add_column("engines", sa.Column("model_fingerprints", sa.JSON(none_as_null=True)))
    op.add_column("engines", sa.Column("tightened_by", sa.Double(), nullable=False, server_default="0"))
    op.add_column("engines", sa.Column("enrolments_checked", sa.BigInteger(), nullable=False, server_default="0"))
    op.create_table(
        "neighbours",
        sa.Column(
            "engine_id", sa.String(), sa.ForeignKey("engines.id", name="fk_neighbours_engine_id"), nullable=False
        ),
        sa.Column("searches", sa.JSON(), nullable=False),
        sa.PrimaryKeyConstraint("engine_id", name="pk_neighbours"),
    )
    engines = sa.table("engines", sa.column("id"), sa.column("calibration", sa.JSON()))
    connection = op.get_bind()
    for engine_id, stored in connection.execute(sa.select(engines)).all():
        if stored:
            table = corrected(Calibration.model_validate(stored)).model_dump()
            connection.execute(engines.update().where(engines.c.id == engine_id).values(calibration=table))
