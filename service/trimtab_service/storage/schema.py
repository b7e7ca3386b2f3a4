"""The tables. Times are microseconds since 1970 UTC; a `place` is a row's time, or without times its number.

A model's log is its blocks, labels and revisions, in the order of `seq`. Everything under a lane is derived from it.
"""

from typing import Any

import orjson
from sqlalchemy import (
    BigInteger,
    Boolean,
    Column,
    Dialect,
    ForeignKey,
    Index,
    Integer,
    LargeBinary,
    MetaData,
    Table,
    Text,
    TypeDecorator,
)


class Json(TypeDecorator[Any]):
    """JSON as text, because PostgreSQL's own types reorder keys and refuse NUL."""

    impl = Text
    cache_ok = True

    def process_bind_param(self, value: Any, dialect: Dialect) -> str | None:
        return None if value is None else orjson.dumps(value, option=orjson.OPT_SERIALIZE_NUMPY).decode()

    def process_result_value(self, value: Any, dialect: Dialect) -> Any:
        return None if value is None else orjson.loads(value)


metadata = MetaData()


def _owner(table: str, primary_key: bool = True) -> Column[int]:
    key = ForeignKey(f"{table}s.id", ondelete="CASCADE")
    return Column(f"{table}_id", Integer, key, primary_key=primary_key, nullable=False)


def _key(name: str, kind: Any = BigInteger) -> Column[Any]:
    return Column(name, kind, primary_key=True, autoincrement=False)


def _required(kind: Any, *names: str) -> list[Column[Any]]:
    return [Column(name, kind, nullable=False) for name in names]


def _optional(kind: Any, *names: str) -> list[Column[Any]]:
    return [Column(name, kind) for name in names]


models = Table(
    "models",
    metadata,
    Column("id", Integer, primary_key=True),
    Column("name", Text, nullable=False, unique=True),
    *_required(BigInteger, "created_at", "head", "records", "version", "last_version"),
    *_required(Boolean, "frozen"),
    *_required(Json, "pulse", "plan"),
    *_required(Text, "config"),
    *_required(LargeBinary, "context"),
    sqlite_autoincrement=True,
)

progress = Table(
    "progress",
    metadata,
    _owner("model"),
    *_required(BigInteger, "epoch", "examined", "summarised", "busy_until", "advanced_at", "tidied_at"),
    *_optional(Json, "failure"),
    *_required(Json, "summary"),
)

batches = Table(
    "batches",
    metadata,
    _owner("model"),
    _key("batch_id", Text),
    *_required(BigInteger, "first_row", "row_count", "version", "arrived_at"),
    *_required(Text, "digest"),
    *_required(Json, "warnings"),
    *_optional(Json, "sent_times"),
)

blocks = Table(
    "blocks",
    metadata,
    _owner("model"),
    _key("first_row"),
    *_required(BigInteger, "seq", "last_row", "first_place", "last_place", "version", "arrived_at"),
    *_required(Json, "baselines"),
    *_required(LargeBinary, "predictions", "readings"),
    Index("blocks_by_seq", "model_id", "seq"),
    Index("blocks_by_place", "model_id", "last_place"),
)

labels = Table(
    "labels",
    metadata,
    _owner("model"),
    _key("id"),
    *_required(BigInteger, "seq", "group_end", "first_place", "place", "arrived_at", "revisions"),
    *_optional(BigInteger, "row", "sampled_at", "result_at"),
    *_required(Text, "key", "outcome", "qualifier"),
    *_optional(Text, "sample_id"),
    *_required(Boolean, "trusted"),
    *_optional(Json, "value", "issued"),
    *_required(Json, "rows", "blocks"),
    Index("labels_by_key", "model_id", "key", unique=True),
    Index("labels_by_seq", "model_id", "seq"),
    Index("labels_by_place", "model_id", "outcome", "place"),
)

revisions = Table(
    "revisions",
    metadata,
    _owner("model"),
    _key("seq"),
    *_required(Text, "reason"),
    *_optional(BigInteger, "redo_from", "lane_id"),
    *_required(Json, "places"),
)

lanes = Table(
    "lanes",
    metadata,
    Column("id", Integer, primary_key=True),
    _owner("model", primary_key=False),
    *_optional(Text, "name", "unpublished"),
    *_required(BigInteger, "position", "replay_until", "revised_through", "saves"),
    *_optional(Json, "settings"),
    *_required(Json, "quarantined", "summary", "shadow"),
    Index("lanes_by_model", "model_id"),
    sqlite_autoincrement=True,
)

traces = Table("traces", metadata, _owner("lane"), _key("first_row"), *_optional(LargeBinary, "data"))

holds = Table("holds", metadata, _owner("lane"), _key("label_seq"), *_optional(BigInteger, "released_seq"))

checkpoints = Table(
    "checkpoints",
    metadata,
    _owner("lane"),
    _key("number"),
    *_required(BigInteger, "position", "created_at"),
    *_required(Json, "snapshot"),
    *_optional(Text, "candidates"),
)

versions = Table(
    "versions",
    metadata,
    _owner("model"),
    _key("version"),
    *_required(BigInteger, "created_at", "learned", "learned_through"),
    *_required(Text, "cause", "status", "config"),
    *_required(Boolean, "kept", "restorable"),
    *_required(Json, "rolled_back"),
    *_optional(Json, "snapshot"),
    Index("versions_restorable", "model_id", "restorable"),
)

parts = Table("parts", metadata, _owner("model"), _key("digest", Text), *_required(LargeBinary, "data"))

records = Table(
    "records",
    metadata,
    _owner("model"),
    _key("seq"),
    *_required(Text, "stream", "kind"),
    *_required(BigInteger, "place", "created_at"),
    *_required(Json, "data"),
    Index("records_by_stream", "model_id", "stream", "seq"),
    Index("records_by_kind", "model_id", "kind", "place"),
)

rollups = Table(
    "rollups", metadata, _owner("model"), _key("series", Text), _key("width"), _key("start"), *_required(Json, "data")
)

api_keys = Table(
    "api_keys",
    metadata,
    _key("name", Text),
    Column("digest", Text, nullable=False, unique=True),
    *_required(Text, "role"),
    *_optional(Json, "models"),
    *_required(BigInteger, "created_at"),
    *_required(Boolean, "revoked"),
)
