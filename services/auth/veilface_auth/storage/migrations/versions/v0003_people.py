"""Each engine's count of people, which its threshold follows."""

import sqlalchemy as sa
from alembic import op

revision = "0003"
down_revision = "0002"


def upgrade() -> None:
    op.add_column("engines", sa.Column("people", sa.BigInteger(), nullable=False, server_default="0"))
    op.execute("UPDATE engines SET people = (SELECT count(*) FROM consents WHERE consents.engine_id = engines.id)")
