"""The schema. A change here needs a migration; a test compares the two.

Writers take locks in one order: a reply, an invitation, a person, engines by id, encryption keys, and last the
audit log. An engine's lock covers its blocks, templates and jobs. Its link is locked after any consent.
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
    ForeignKeyConstraint,
    Index,
    Integer,
    LargeBinary,
    MetaData,
    String,
    Table,
    TypeDecorator,
    UniqueConstraint,
    Uuid,
    false,
    text,
)


class Moment(TypeDecorator[datetime]):
    """UTC. SQLite forgets the zone, and PostgreSQL answers in the session's."""

    impl = DateTime(timezone=True)
    cache_ok = True

    def process_bind_param(self, value: datetime | None, dialect: Dialect) -> datetime | None:
        return value and value.astimezone(UTC)

    def process_result_value(self, value: datetime | None, dialect: Dialect) -> datetime | None:
        return value and (value.astimezone(UTC) if value.tzinfo else value.replace(tzinfo=UTC))


def _partial_index(table: str, column: str, where: str, *then: str, unique: bool = False) -> Index:
    only = text(where)
    return Index(f"ix_{table}_{column}", column, *then, unique=unique, sqlite_where=only, postgresql_where=only)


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
    Column("rate_limit", Integer),
    # For a person's token and an invitation. A token outlives its person, so that they can follow their receipt.
    Column("person_id", Id, index=True),
    Column("expires_at", Moment),
    Column("last_used_at", Moment),
    Column("door", String),
    # For one that no admin made: see model/principal.py. A token then reaches only its own engines.
    Column("issued_by", String),
    # An invitation's details, or a camera's secret.
    Column("sealed", LargeBinary),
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
    Column("policy", JSON, nullable=False, server_default="{}"),
    Column("pseudonym_key", LargeBinary),
    # While blocks are still under it.
    Column("previous_key_id", String),
    # The hidden engine in which a move to another model builds the new gallery.
    Column("successor_id", String),
    # Of the model that made its templates. Null until auth has seen that model installed.
    Column("model_fingerprints", JSON(none_as_null=True)),
    # Taken off every distance of the calibration.
    Column("tightened_by", Double, nullable=False, server_default="0"),
    Column("enrolments_checked", BigInteger, nullable=False, server_default="0"),
    # When `inactivity_days` was set, or last shortened.
    Column("inactivity_since", Moment),
    # See workflows/delete_engine.py.
    Column("deleted_at", Moment),
)

# How near others came to an engine's latest newcomers, with no word of who: see veilface.models.tightening.
neighbours = Table(
    "neighbours",
    metadata,
    Column("engine_id", String, ForeignKey("engines.id"), primary_key=True),
    Column("searches", JSON, nullable=False),
)

# A successor's photos in which its model found no face.
unusable_photos = Table(
    "unusable_photos",
    metadata,
    Column("photo_id", Id, ForeignKey("photos.id", ondelete="CASCADE"), primary_key=True),
    Column("engine_id", String, primary_key=True),
)

# `sealed` holds the name, external id and attributes, and `external_id` a keyed hash. A row from before they were
# sealed has them in the clear, until auth next starts.
people = Table(
    "people",
    metadata,
    Column("id", Id, primary_key=True),
    Column("name", String),
    Column("external_id", String, unique=True),
    Column("attributes", JSON, nullable=False),
    Column("registered_by", Id, nullable=False),
    Column("created_at", Moment, nullable=False),
    Column("sealed", LargeBinary),
    Column("sign_ins_refused", Integer, nullable=False, server_default="0"),
    sqlite_with_rowid=False,
)

# A row for each id that a person has had, through any number of merges. It outlives them, as their erasure does.
merges = Table(
    "merges",
    metadata,
    Column("id", Id, primary_key=True),
    Column("person_id", Id, nullable=False, index=True),
    Column("former_id", Id, nullable=False, index=True),
    Column("merged_at", Moment, nullable=False),
)

# What was agreed to. A million consents share a few of these.
terms = Table(
    "terms",
    metadata,
    Column("id", Integer, primary_key=True),
    Column("content", String, nullable=False),
    Column("digest", LargeBinary, nullable=False, unique=True),
    # Its very text. Empty if the engine had none, and null if it is not known.
    Column("notice", String),
)

consents = Table(
    "consents",
    metadata,
    Column("person_id", Id, ForeignKey("people.id"), primary_key=True),
    Column("engine_id", String, ForeignKey("engines.id"), primary_key=True),
    Column("granted_at", Moment, nullable=False),
    Column("terms_id", Integer),
    Column("expires_at", Moment),
    Column("last_used_at", Moment),
    # It has lapsed, and stays only with its templates, which no kept photo could make again.
    Column("lapsed_at", Moment),
    # From the engine's challenge.
    Column("exempt", Boolean, nullable=False, server_default=false()),
    _partial_index("consents", "engine_id", "exempt = true"),
    _partial_index("consents", "expires_at", "expires_at IS NOT NULL AND lapsed_at IS NULL"),
    _partial_index("consents", "lapsed_at", "lapsed_at IS NOT NULL"),
    sqlite_with_rowid=False,
)

# See consents/holds.py. `terms` are what the person agreed to, and `resembles` may have been erased since.
holds = Table(
    "holds",
    metadata,
    Column("id", Id, primary_key=True),
    Column("person_id", Id, ForeignKey("people.id", ondelete="CASCADE"), nullable=False),
    Column("engine_id", String, nullable=False),
    Column("resembles", Id, nullable=False),
    Column("terms", String, nullable=False),
    Column("held_at", Moment, nullable=False),
    Column("state", String, nullable=False),
    UniqueConstraint("person_id", "engine_id"),
)

# See people/duplicates.py. `person_id` is the lower of the two.
duplicates = Table(
    "duplicates",
    metadata,
    Column("id", Id, primary_key=True),
    Column("engine_id", String, nullable=False),
    Column("person_id", Id, nullable=False),
    Column("other_id", Id, nullable=False, index=True),
    Column("found_at", Moment, nullable=False),
    Column("dismissed", Boolean, nullable=False),
    UniqueConstraint("person_id", "engine_id", "other_id"),
    ForeignKeyConstraint(["person_id", "engine_id"], ["consents.person_id", "consents.engine_id"], ondelete="CASCADE"),
    ForeignKeyConstraint(["other_id", "engine_id"], ["consents.person_id", "consents.engine_id"], ondelete="CASCADE"),
)

# An end that an operator set. It outlives the consent, or a person could withdraw and opt in again without one.
consent_ends = Table(
    "consent_ends",
    metadata,
    Column("person_id", Id, ForeignKey("people.id", ondelete="CASCADE"), primary_key=True),
    Column("engine_id", String, primary_key=True),
    Column("ends_at", Moment, nullable=False),
)

# A consent that ended by itself, while it can be renewed. If it was the last, the person is erased after that.
lapses = Table(
    "lapses",
    metadata,
    Column("person_id", Id, ForeignKey("people.id", ondelete="CASCADE"), primary_key=True),
    Column("engine_id", String, primary_key=True),
    Column("lapsed_at", Moment, nullable=False, index=True),
    Column("release", JSON, nullable=False),
    Column("is_last", Boolean, nullable=False),
)

# See people/access.py.
access = Table(
    "access",
    metadata,
    Column("person_id", Id, ForeignKey("people.id", ondelete="CASCADE"), primary_key=True),
    Column("engine_id", String, primary_key=True),
    Column("starts_at", Moment),
    Column("ends_at", Moment),
    Column("suspended", Boolean, nullable=False),
    # When a sync last took them for a leaver. A withdrawal or an end of that moment is its own, which it may undo.
    Column("left_at", Moment),
    # The end that the sync's own replaced, which comes back if they are listed again.
    Column("earlier_end", Moment),
)

# See model/door.py.
doors = Table(
    "doors",
    metadata,
    Column("id", String, primary_key=True),
    Column("engine_id", String, ForeignKey("engines.id"), nullable=False),
    Column("label", String),
    Column("timezone", String),
    Column("rules", JSON, nullable=False),
    Column("last_error", String),
    Column("sealed", LargeBinary),
    Column("created_at", Moment, nullable=False),
)

# Failed verifications, which count until `until`.
lockouts = Table(
    "lockouts",
    metadata,
    Column("person_id", Id, primary_key=True),
    Column("engine_id", String, primary_key=True),
    Column("failures", Integer, nullable=False),
    Column("until", Moment, nullable=False),
)

# See liveness/challenges.py. One that was answered wrongly has no steps.
challenges = Table(
    "challenges",
    metadata,
    Column("id", Id, primary_key=True),
    Column("key_id", Id, nullable=False),
    Column("engine_id", String, nullable=False),
    Column("steps", JSON(none_as_null=True)),
    Column("ends_at", Moment, nullable=False),
    Index("ix_challenges_key_id", "key_id", "ends_at"),
)

# See people/erased_ids.py.
erased_ids = Table("erased_ids", metadata, Column("id", Id, primary_key=True))

# Those of `erased_ids` that a merge dropped, each with the record that was kept.
dropped_ids = Table(
    "dropped_ids",
    metadata,
    Column("person_id", Id, ForeignKey("people.id", ondelete="CASCADE"), primary_key=True),
    Column("id", Id, primary_key=True),
)

# That a photo or an embedding was enrolled.
photos = Table(
    "photos",
    metadata,
    Column("id", Id, primary_key=True),
    Column("person_id", Id, ForeignKey("people.id"), nullable=False, index=True),
    Column("created_at", Moment, nullable=False),
    # The engines that it may enter, or null for any: see people/vouching.py.
    Column("only_for", JSON(none_as_null=True)),
    sqlite_with_rowid=False,
)

sealed_photos = Table(
    "sealed_photos",
    metadata,
    Column("photo_id", Id, ForeignKey("photos.id", ondelete="CASCADE"), primary_key=True),
    Column("key_id", String, nullable=False, index=True),
    Column("envelope", LargeBinary, nullable=False),
)

# A block as it was written. For the places that were erased since, see gallery/layout.py.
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

# Apart from `blocks`, so that listing those reads little.
block_contents = Table(
    "block_contents",
    metadata,
    Column("block_id", Id, ForeignKey("blocks.id", ondelete="CASCADE"), primary_key=True),
    Column("checksum", LargeBinary, nullable=False),
    # The template in each filled place, as little-endian 64-bit serials; -1 where there never was one. Sealed.
    Column("serials", LargeBinary, nullable=False),
    Column("ciphertexts", LargeBinary, nullable=False),
)

erasures = Table(
    "erasures",
    metadata,
    Column("id", Id, primary_key=True),
    Column("person_id", Id, nullable=False, index=True),
    # "person", "photo ID", "engine ID" or "gallery ID", so that a repeated request finds its receipt.
    Column("target", String, nullable=False),
    Column("requested_by", Id, nullable=False),
    Column("requested_at", Moment, nullable=False),
    # When the last template that this erasure itself retired left its block.
    Column("cleared_at", Moment),
    # When no cache or database log had it either.
    Column("purged_at", Moment),
    Column("subject", Id),
    # Every encryption key that the erased data may have been under. Null until auth has listed them.
    Column("key_ids", JSON(none_as_null=True)),
    # The receipt as it was last signed.
    Column("signature", String),
    _partial_index("erasures", "cleared_at", "purged_at IS NULL"),
)

# Who left an engine by an erasure that does not name them: the engine's own, or a withdrawal under a former id.
departures = Table(
    "departures",
    metadata,
    Column("person_id", Id, primary_key=True),
    Column("erasure_id", Id, primary_key=True),
    Column("engine_id", String, nullable=False),
    sqlite_with_rowid=False,
)

# A live template has a photo. An erased one has an erasure instead, until its block is repacked.
templates = Table(
    "templates",
    metadata,
    Column("engine_id", String, ForeignKey("engines.id"), primary_key=True),
    Column("serial", BigInteger, primary_key=True, autoincrement=False),
    Column("photo_id", Id, ForeignKey("photos.id"), index=True),
    Column("erasure_id", Id, ForeignKey("erasures.id")),
    _partial_index("templates", "erasure_id", "erasure_id IS NOT NULL"),
    sqlite_with_rowid=False,
)

# An engine's latest k-means. `labels`, sealed, has a little-endian 16-bit word for each serial; `axes` has doubles.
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

# An engine's gallery has repacking or clustering to do. Only the holder of its lease may commit it.
jobs = Table(
    "jobs",
    metadata,
    Column("engine_id", String, ForeignKey("engines.id"), primary_key=True),
    Column("kind", String, primary_key=True, server_default="repack"),
    # Clustering waits for a lull in enrolment, but not past this.
    Column("latest_start", Moment),
    Column("due_at", Moment, nullable=False),
    Column("failures", Integer, nullable=False),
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

# Keyvault's keys, as far as the data goes: active, retiring (some is still under it), retired, destroyed.
encryption_keys = Table(
    "encryption_keys",
    metadata,
    Column("id", String, primary_key=True),
    Column("kind", String, nullable=False),
    Column("engine_id", String),
    Column("state", String, nullable=False),
    Column("may_seal_files", Boolean, nullable=False),
    Column("created_at", Moment, nullable=False),
    Column("destroyed_at", Moment),
    _partial_index("encryption_keys", "kind", "kind = 'records' AND state = 'active'", unique=True),
)

# All text, so that what is hashed is exactly what is stored. See veilface.api.audit.
audit = Table(
    "audit",
    metadata,
    Column("sequence", BigInteger().with_variant(Integer, "sqlite"), primary_key=True, autoincrement=False),
    Column("at", String, nullable=False),
    Column("action", String, nullable=False),
    Column("actor", String, nullable=False),
    Column("engine", String),
    Column("person_id", String, index=True),
    Column("reference", String, index=True),
    Column("detail", String, nullable=False),
    Column("hash", String, nullable=False),
    Index("ix_audit_engine", "engine", "at"),
    Index("ix_audit_at", "at", "sequence"),
    # Of every entry, but only for a query that repeats the condition. See audit/chain.py.
    _partial_index("audit", "action", "action <> ''", "sequence"),
    _partial_index("audit", "actor", "actor <> ''", "sequence"),
)

# Lines for keyvault's ledger, until it has them.
ledger_outbox = Table(
    "ledger_outbox",
    metadata,
    Column("id", Id, primary_key=True),
    Column("entry", String, nullable=False),
)

# Where an engine's events go. A hosted engine's has no public key.
links = Table(
    "links",
    metadata,
    Column("engine_id", String, ForeignKey("engines.id"), primary_key=True),
    Column("url", String, nullable=False),
    Column("public_key", LargeBinary, nullable=False),
    # The webhook secret.
    Column("sealed", LargeBinary, nullable=False),
    Column("last_event", BigInteger, nullable=False),
    Column("delivered", BigInteger, nullable=False),
    Column("failures", Integer, nullable=False),
    Column("due_at", Moment, nullable=False),
    # The vendor may have seen sequences up to this one, which a restore lost.
    Column("skip_to", BigInteger, nullable=False, server_default="0"),
)

# Whom a vendor was told about, in events that a restore lost. It is still to be told what is true of them now.
untold = Table(
    "untold",
    metadata,
    Column("person_id", Id, primary_key=True),
    Column("engine_id", String, primary_key=True),
    Column("pseudonym", Id, nullable=False),
    Column("sequence", BigInteger, nullable=False),
)

# The outbox of webhooks. `person_id` is the engine's pseudonym.
events = Table(
    "events",
    metadata,
    Column("engine_id", String, ForeignKey("links.engine_id"), primary_key=True),
    Column("sequence", BigInteger, primary_key=True, autoincrement=False),
    Column("id", Id, nullable=False),
    Column("type", String, nullable=False),
    Column("person_id", Id),
    Column("decision", JSON(none_as_null=True)),
    Column("erasure_id", Id, index=True),
    Column("created_at", Moment, nullable=False),
    Column("acknowledged_at", Moment),
    # The person's real id, in an event that makes up for lost ones.
    Column("corrects", Id),
    # The pseudonym of the record that this one was merged into.
    Column("merged_into", Id),
    _partial_index("events", "corrects", "corrects IS NOT NULL"),
)

deliveries = Table(
    "deliveries",
    metadata,
    Column("id", Id, primary_key=True),
    Column("engine_id", String, ForeignKey("links.engine_id"), nullable=False, index=True),
    Column("sequence", BigInteger, nullable=False),
    Column("at", Moment, nullable=False),
    Column("status", Integer),
    Column("error", String),
    Column("milliseconds", Integer, nullable=False),
)

# Background work that only one replica may do at a time.
leases = Table(
    "leases",
    metadata,
    Column("name", String, primary_key=True),
    Column("fence", Id, nullable=False),
    Column("until", Moment, nullable=False),
)
