"""The schema. A change here needs a migration; a test compares the two.

Writers take locks in one order: a reply, a person, then engines by id. An engine's lock covers its
blocks, templates and job.
"""

from datetime import UTC, datetime

from sqlalchemy import (
    JSON,
    BigInteger,
    Boolean,
    Column,
    DateTime,
    Dialect,
    Double,
    ForeignKey,
    Index,
    Integer,
    LargeBinary,
    MetaData,
    String,
    Table,
    TypeDecorator,
    Uuid,
    text,
)


class Moment(TypeDecorator[datetime]):
    """UTC. SQLite forgets the zone, and PostgreSQL answers in the session's."""

    impl = DateTime(timezone=True)
    cache_ok = True

    def process_result_value(self, value: datetime | None, dialect: Dialect) -> datetime | None:
        return value and (value.astimezone(UTC) if value.tzinfo else value.replace(tzinfo=UTC))


Id = Uuid(as_uuid=False)

metadata = MetaData(
    naming_convention={
        "pk": "pk_%(table_name)s",
        "fk": "fk_%(table_name)s_%(column_0_name)s",
        "uq": "uq_%(table_name)s_%(column_0_name)s",
        "ix": "ix_%(table_name)s_%(column_0_name)s",
    }
)

api_keys = Table(
    "api_keys",
    metadata,
    Column("id", Id, primary_key=True),
    Column("hash", LargeBinary, nullable=False, unique=True),
    Column("label", String),
    Column("scopes", JSON, nullable=False),
    Column("engines", JSON, nullable=False),
    Column("created_at", Moment, nullable=False),
    Column("revoked_at", Moment),
)

engines = Table(
    "engines",
    metadata,
    Column("id", String, primary_key=True),
    Column("model", String, nullable=False),
    Column("dimension", Integer, nullable=False),
    Column("key_id", String, nullable=False),
    Column("threshold", Double),
    Column("false_match_rate", Double),
    # A copy of the model's, so that a change of model folder cannot silently change decisions.
    Column("calibration", JSON(none_as_null=True)),
    Column("clusters", Integer),
    Column("probe_clusters", Integer),
    # Rises with every change to the engine's blocks or live places.
    Column("gallery_version", BigInteger, nullable=False),
    Column("people", BigInteger, nullable=False, server_default="0"),
    Column("templates", BigInteger, nullable=False),
    Column("next_serial", BigInteger, nullable=False),
    Column("created_at", Moment, nullable=False),
)

people = Table(
    "people",
    metadata,
    Column("id", Id, primary_key=True),
    Column("name", String),
    Column("external_id", String, unique=True),
    Column("attributes", JSON, nullable=False),
    Column("registered_by", Id, nullable=False),
    Column("created_at", Moment, nullable=False),
    sqlite_with_rowid=False,
)

consents = Table(
    "consents",
    metadata,
    Column("person_id", Id, ForeignKey("people.id"), primary_key=True),
    Column("engine_id", String, ForeignKey("engines.id"), primary_key=True),
    Column("granted_at", Moment, nullable=False),
    sqlite_with_rowid=False,
)

# That a photo or an embedding was enrolled.
photos = Table(
    "photos",
    metadata,
    Column("id", Id, primary_key=True),
    Column("person_id", Id, ForeignKey("people.id"), nullable=False, index=True),
    Column("created_at", Moment, nullable=False),
    sqlite_with_rowid=False,
)

sealed_photos = Table(
    "sealed_photos",
    metadata,
    Column("photo_id", Id, ForeignKey("photos.id", ondelete="CASCADE"), primary_key=True),
    Column("key_id", String, nullable=False),
    Column("envelope", LargeBinary, nullable=False),
)

# What changes about a block. It needs a purge while fewer places are live than filled.
blocks = Table(
    "blocks",
    metadata,
    Column("id", Id, primary_key=True),
    Column("engine_id", String, ForeignKey("engines.id"), nullable=False, index=True),
    Column("key_id", String, nullable=False),
    Column("depth", Integer, nullable=False),
    Column("filled", Integer, nullable=False),
    Column("live_count", Integer, nullable=False),
    Column("live", LargeBinary, nullable=False),
)

# What never changes. Apart from `blocks`, because SQLite rewrites a whole row to update one column.
block_contents = Table(
    "block_contents",
    metadata,
    Column("block_id", Id, ForeignKey("blocks.id", ondelete="CASCADE"), primary_key=True),
    Column("checksum", LargeBinary, nullable=False),
    # The template in each filled place, as little-endian 64-bit serials; -1 where there never was one.
    Column("serials", LargeBinary, nullable=False),
    Column("ciphertexts", LargeBinary, nullable=False),
)

erasures = Table(
    "erasures",
    metadata,
    Column("id", Id, primary_key=True),
    Column("person_id", Id, nullable=False, index=True),
    # "person", "photo ID" or "engine ID", so that a repeated request finds its receipt.
    Column("target", String, nullable=False),
    Column("requested_by", Id, nullable=False),
    Column("requested_at", Moment, nullable=False),
    # Of the templates that this erasure itself retired.
    Column("purged_at", Moment),
)

# A live template has a photo. An erased one has an erasure instead, until its block is repacked.
templates = Table(
    "templates",
    metadata,
    Column("engine_id", String, ForeignKey("engines.id"), primary_key=True),
    Column("serial", BigInteger, primary_key=True, autoincrement=False),
    Column("photo_id", Id, ForeignKey("photos.id"), index=True),
    Column("erasure_id", Id, ForeignKey("erasures.id")),
    Column("block_id", Id, ForeignKey("blocks.id"), nullable=False, index=True),
    Column("place", Integer, nullable=False),
    Index(
        "ix_templates_erasure_id",
        "erasure_id",
        sqlite_where=text("erasure_id IS NOT NULL"),
        postgresql_where=text("erasure_id IS NOT NULL"),
    ),
    sqlite_with_rowid=False,
)

# An engine's latest k-means. `labels` has a little-endian 16-bit word for each serial, and `axes` rows of doubles.
clusterings = Table(
    "clusterings",
    metadata,
    Column("engine_id", String, ForeignKey("engines.id"), primary_key=True),
    Column("id", Id, nullable=False),
    Column("cluster_count", Integer, nullable=False),
    Column("asked_for", Integer, nullable=False),
    Column("next_serial", BigInteger, nullable=False),
    Column("is_sorted", Boolean, nullable=False),
    Column("axes", LargeBinary, nullable=False),
    Column("sealed_model", LargeBinary, nullable=False),
    Column("labels", LargeBinary, nullable=False),
)

# An engine's gallery has repacking or clustering to do. Only the holder of `fence` may commit it.
jobs = Table(
    "jobs",
    metadata,
    Column("engine_id", String, ForeignKey("engines.id"), primary_key=True),
    Column("kind", String, primary_key=True, server_default="repack"),
    # Clustering waits for a lull in enrolment, but not past this.
    Column("latest_start", Moment),
    Column("due_at", Moment, nullable=False),
    Column("failures", Integer, nullable=False),
    Column("fence", Id),
    Column("leased_until", Moment),
)

# Replies to requests with an Idempotency-Key.
replies = Table(
    "replies",
    metadata,
    Column("id", LargeBinary, primary_key=True),
    Column("fingerprint", LargeBinary, nullable=False),
    Column("sealed", LargeBinary),
    Column("person_id", Id, index=True),
    Column("created_at", Moment, nullable=False, index=True),
)
