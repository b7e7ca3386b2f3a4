"""The tables. Times are microseconds since 1970 UTC; a `place` is a row's time, or without times its number.

A feed has the readings. A model's log is its blocks (in `segments`), labels and revisions, in the order of `seq`.
Everything under a lane is derived from it.
"""

from collections.abc import Callable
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
    text,
)

from trimtab.base.readings import LabResult
from trimtab_service.storage.records import Issued
from trimtab_service.storage.stats import FeedStats, ModelStats, Plan


class Json(TypeDecorator[Any]):
    """JSON as text, because PostgreSQL's own types reorder keys and refuse NUL."""

    impl = Text
    cache_ok = True

    def __init__(self, kind: Callable[..., object] | None = None) -> None:
        """`kind` is a dataclass or named tuple to read the value as."""
        super().__init__()
        self.kind = kind

    def process_bind_param(self, value: Any, dialect: Dialect) -> str | None:
        return None if value is None else orjson.dumps(value, list, orjson.OPT_SERIALIZE_NUMPY).decode()

    def process_result_value(self, value: Any, dialect: Dialect) -> Any:
        read = None if value is None else orjson.loads(value)
        if read is None or self.kind is None:
            return read
        return self.kind(**read) if isinstance(read, dict) else self.kind(*read)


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


def _deletable(table: str) -> tuple[Column[Any], Index]:
    """What is deleted keeps its name, but no longer holds it."""
    present = text("deletion IS NULL")
    names = Index(f"{table}_by_name", "name", unique=True, sqlite_where=present, postgresql_where=present)
    return Column("deletion", Json), names


def _where_given(column: str) -> Index:
    """For finding a sample's label by one of the things that may name it."""
    given = text(f'"{column}" IS NOT NULL')
    return Index(f"labels_by_{column}", "model_id", column, sqlite_where=given, postgresql_where=given)


feeds = Table(
    "feeds",
    metadata,
    Column("id", Integer, primary_key=True),
    Column("name", Text),
    *_required(BigInteger, "created_at"),
    *_optional(Text, "config"),
    *_required(Json(FeedStats), "stats"),
    *_required(LargeBinary, "state"),
    *_deletable("feeds"),
    sqlite_autoincrement=True,
)

readings = Table(
    "readings",
    metadata,
    _owner("feed"),
    _key("first_row"),
    *_required(BigInteger, "last_row", "first_place", "last_place", "arrived_at"),
    *_required(LargeBinary, "data"),
    Index("readings_by_place", "feed_id", "last_place", "first_place"),
)

batches = Table(
    "batches",
    metadata,
    _owner("feed"),
    _key("batch_id", Text),
    *_required(BigInteger, "first_row", "row_count", "version", "arrived_at"),
    *_required(Text, "digest"),
    *_required(Json, "warnings"),
    *_optional(Json, "sent_times"),
    sqlite_with_rowid=False,
)

lab_results = Table(
    "lab_results",
    metadata,
    _owner("feed"),
    _key("number"),
    *_required(Text, "key"),
    *_required(BigInteger, "rows_before", "arrived_at"),
    *_required(Json(LabResult), "result"),
    *_optional(Text, "author"),
    Index("lab_results_by_key", "feed_id", "key"),
)

uploads = Table(
    "uploads",
    metadata,
    _owner("feed"),
    _key("upload", Text),
    _key("number"),
    *_required(BigInteger, "arrived_at"),
    *_required(LargeBinary, "data"),
)

models = Table(
    "models",
    metadata,
    Column("id", Integer, primary_key=True),
    Column("name", Text, nullable=False),
    Column("feed_id", Integer, ForeignKey("feeds.id")),
    *_required(BigInteger, "created_at", "head", "records", "version", "last_version", "due_at"),
    *_required(Boolean, "frozen"),
    *_required(Json(ModelStats), "pulse"),
    *_required(Json(Plan), "plan"),
    *_required(Text, "config"),
    *_deletable("models"),
    Index("models_by_feed", "feed_id"),
    sqlite_autoincrement=True,
)

memories = Table("memories", metadata, _owner("model"), *_required(LargeBinary, "data"))

inheritances = Table("inheritances", metadata, _owner("model"), *_required(LargeBinary, "data"))

progress = Table(
    "progress",
    metadata,
    _owner("model"),
    *_required(BigInteger, "epoch", "examined", "summarised", "busy_until", "advanced_at", "tidied_at"),
    *_optional(Json, "failure"),
    *_required(Json, "summary"),
)

segments = Table(
    "segments",
    metadata,
    _owner("model"),
    _key("first_row"),
    *_required(BigInteger, "last_row", "first_place", "last_place", "arrived_at", "first_seq", "seq"),
    *_required(LargeBinary, "data"),
    Index("segments_by_seq", "model_id", "seq"),
    Index("segments_by_place", "model_id", "last_place", "first_place"),
)

labels = Table(
    "labels",
    metadata,
    _owner("model"),
    _key("id"),
    *_required(BigInteger, "seq", "group_end", "first_place", "place", "arrived_at", "revisions", "known_through"),
    *_optional(BigInteger, "row", "sampled_at", "result_at", "stood_at", "beside"),
    *_required(Text, "outcome", "qualifier"),
    *_optional(Text, "sample_id", "author", "set_aside_as"),
    *_required(Boolean, "trusted"),
    *_optional(Json, "value", "details", "earlier"),
    *_optional(Json(Issued), "issued"),
    *_required(Json, "rows"),
    *(_where_given(column) for column in ("sample_id", "sampled_at", "row")),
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
    *_optional(BigInteger, "served_version", "arrival", "learns_after"),
    *_optional(Json, "settings"),
    *_required(Json, "quarantined", "summary", "shadow", "reigns"),
    Index("lanes_by_model", "model_id"),
    sqlite_autoincrement=True,
)

traces = Table(
    "traces",
    metadata,
    _owner("lane"),
    _key("first_row"),
    _key("last_row"),
    *_required(BigInteger, "seq", "needed_until"),
    *_optional(LargeBinary, "data"),
)

holds = Table(
    "holds",
    metadata,
    _owner("lane"),
    _key("label_seq"),
    *_optional(BigInteger, "held_seq", "released_seq"),
    *_optional(Text, "refusal"),
)

checkpoints = Table(
    "checkpoints",
    metadata,
    _owner("lane"),
    _key("number"),
    *_required(BigInteger, "position", "effort", "created_at"),
    *_required(Json, "snapshot"),
    *_optional(Text, "candidates"),
)

versions = Table(
    "versions",
    metadata,
    _owner("model"),
    _key("version"),
    *_required(BigInteger, "created_at", "learned", "learned_through", "stands_through", "as_of"),
    *_optional(BigInteger, "restores"),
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

outbox = Table(
    "outbox",
    metadata,
    Column("id", Integer, primary_key=True),
    *_required(Text, "target", "model", "severity", "title", "body"),
    *_required(BigInteger, "created_at", "attempts", "next_at"),
    sqlite_autoincrement=True,
)

calendar = Table("calendar", metadata, _key("day"), *_required(BigInteger, "days_run"))

api_keys = Table(
    "api_keys",
    metadata,
    _key("name", Text),
    Column("digest", Text, nullable=False, unique=True),
    *_required(Text, "role"),
    *_optional(Json, "models", "feeds"),
    *_required(BigInteger, "created_at"),
    *_required(Boolean, "revoked"),
    *_optional(BigInteger, "expires_at"),
)

sessions = Table(
    "sessions", metadata, _key("digest", Text), *_required(Text, "name", "role"), *_required(BigInteger, "expires_at")
)
