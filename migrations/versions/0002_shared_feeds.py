"""Feeds of their own, and rows in sealed segments. Each model's rows become a private feed with the model's id."""

import math
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import orjson
import safetensors.numpy
import sqlalchemy as sa
import zstandard
from alembic import op

revision = "0002"
down_revision = "0001"

_BLOCKS_AT_A_TIME = 256
_SEALED_ROWS, _SEALED_WITHIN = 512, 86_400_000_000
_ROW_STATS = ("timestamped", "rows", "first_row", "first_place", "last_place", "forgotten_through", "open_from")
_FEED_STATS = ("tags", "rows_at", "feed_gap", "spacing")
_MODEL_STATS = (
    *("first_record", "running", "frozen_tags", "remembered", "prompt_through", "labels", "learned", "labels_waiting"),
    *("labels_at", "last_label_seq", "rows_since_label", "label_gaps", "baselines", "last_change"),
)
_Row = sa.Row[*tuple[Any, ...]]
_Item = dict[str, Any]


def upgrade() -> None:
    _add_tables()
    _add_columns()
    for model in _run("SELECT id FROM models ORDER BY id").all():
        _move_state(model.id)
        _move_rows(model.id)
        _note_rollbacks(model.id)
    _run(
        "INSERT INTO batches SELECT model_id, batch_id, first_row, row_count, version, arrived_at, digest, warnings,"
        " sent_times FROM former_batches"
    )
    _run("UPDATE versions SET stands_through = learned_through, as_of = learned_through")
    _run("UPDATE checkpoints SET effort = position")
    _run("UPDATE holds SET held_seq = label_seq")
    _run("UPDATE lanes SET reigns = '[[0,null]]' WHERE name IS NULL")
    for table in ("former_batches", "former_traces", "blocks"):
        op.drop_table(table)
    _run("ALTER TABLE models DROP COLUMN context")
    _run("ALTER TABLE labels DROP COLUMN blocks")
    if op.get_bind().dialect.name == "postgresql":
        _run("SELECT setval('feeds_id_seq', max(id)) FROM feeds")


def _run(statement: str, many: Sequence[dict[str, Any]] | None = None, /, **bound: Any) -> sa.CursorResult[Any]:
    return op.get_bind().execute(sa.text(statement), many or bound)


def _owner(table: str) -> sa.Column[int]:
    return sa.Column(f"{table}_id", sa.Integer, sa.ForeignKey(f"{table}s.id", ondelete="CASCADE"), primary_key=True)


def _key(name: str, kind: Any = sa.BigInteger) -> sa.Column[Any]:
    return sa.Column(name, kind, primary_key=True, autoincrement=False)


def _required(kind: Any, *names: str) -> list[sa.Column[Any]]:
    return [sa.Column(name, kind, nullable=False) for name in names]


def _add_tables() -> None:
    op.rename_table("batches", "former_batches")
    op.rename_table("traces", "former_traces")
    op.create_table(
        "feeds",
        sa.Column("id", sa.Integer, primary_key=True),
        sa.Column("name", sa.Text, unique=True),
        *_required(sa.BigInteger, "created_at"),
        sa.Column("config", sa.Text),
        *_required(sa.Text, "stats"),
        *_required(sa.LargeBinary, "state"),
        sqlite_autoincrement=True,
    )
    extent = ("last_row", "first_place", "last_place", "arrived_at")
    op.create_table(
        "readings",
        _owner("feed"),
        _key("first_row"),
        *_required(sa.BigInteger, *extent),
        *_required(sa.LargeBinary, "data"),
    )
    op.create_index("readings_by_place", "readings", ["feed_id", "last_place", "first_place"])
    op.create_table(
        "segments",
        _owner("model"),
        _key("first_row"),
        *_required(sa.BigInteger, *extent, "first_seq", "seq"),
        *_required(sa.LargeBinary, "data"),
    )
    op.create_index("segments_by_seq", "segments", ["model_id", "seq"])
    op.create_index("segments_by_place", "segments", ["model_id", "last_place", "first_place"])
    op.create_table(
        "batches",
        _owner("feed"),
        _key("batch_id", sa.Text),
        *_required(sa.BigInteger, "first_row", "row_count", "version", "arrived_at"),
        *_required(sa.Text, "digest", "warnings"),
        sa.Column("sent_times", sa.Text),
        sqlite_with_rowid=False,
    )
    op.create_table(
        "lab_results",
        _owner("feed"),
        _key("number"),
        *_required(sa.Text, "key"),
        *_required(sa.BigInteger, "rows_before", "arrived_at"),
        *_required(sa.Text, "result"),
    )
    op.create_index("lab_results_by_key", "lab_results", ["feed_id", "key"])
    op.create_table(
        "outbox",
        sa.Column("id", sa.Integer, primary_key=True),
        *_required(sa.Text, "target", "model", "severity", "title", "body"),
        *_required(sa.BigInteger, "created_at", "attempts", "next_at"),
        sqlite_autoincrement=True,
    )
    op.create_table("memories", _owner("model"), *_required(sa.LargeBinary, "data"))
    op.create_table(
        "traces",
        _owner("lane"),
        _key("first_row"),
        _key("last_row"),
        *_required(sa.BigInteger, "seq", "needed_until"),
        sa.Column("data", sa.LargeBinary),
    )


def _add_columns() -> None:
    """In place: copying a SQLite table would lose the counter that keeps ids from being used again."""
    number = "BIGINT NOT NULL DEFAULT 0"
    for table, column, kind in (
        ("models", "feed_id", "INTEGER REFERENCES feeds (id)"),
        ("models", "due_at", number),
        ("labels", "known_through", number),
        ("lanes", "served_version", "BIGINT"),
        ("lanes", "reigns", "TEXT NOT NULL DEFAULT '[]'"),
        ("checkpoints", "effort", number),
        ("holds", "held_seq", "BIGINT"),
        ("holds", "refusal", "TEXT"),
        ("versions", "stands_through", number),
        ("versions", "as_of", number),
        ("versions", "restores", "BIGINT"),
        ("api_keys", "feeds", "TEXT"),
    ):
        _run(f"ALTER TABLE {table} ADD COLUMN {column} {kind}")
    op.create_index("models_by_feed", "models", ["feed_id"])


def _move_state(model_id: int) -> None:
    model = _run("SELECT * FROM models WHERE id = :id", id=model_id).one()
    arrays, tree = _opened(model.context)
    context, feed = tree["fields"], tree["fields"]["feed"]["fields"]
    pulse = orjson.loads(model.pulse)
    pulse["prompt_through"] = model.head
    pulse["open_from"] = pulse["remembered"] = pulse["rows"]
    pulse["last_label_seq"] = _run("SELECT max(seq) FROM labels WHERE model_id = :id", id=model_id).scalar() or 0
    audited = "SELECT max(seq) FROM records WHERE model_id = :id AND stream = 'audit'"
    pulse |= {"last_change": _run(audited, id=model_id).scalar() or 0, "baselines": _plain(context["baselines"], {})}
    pulse["spacing"] = feed["spacing"]
    if pulse["first_row"]:
        kept = "SELECT min(first_place) FROM blocks WHERE model_id = :id AND first_row >= :row"
        oldest = _run(kept, id=model_id, row=pulse["first_row"]).scalar()
        pulse["forgotten_through"] = pulse["last_place"] if oldest is None else oldest - 1

    def stats(own: Sequence[str]) -> str:
        return orjson.dumps({name: pulse[name] for name in (*_ROW_STATS, *own) if name in pulse}).decode()

    def stored(state: _Item) -> bytes:
        text = orjson.dumps({"format": 1, "state": state})
        used = {key: array for key, array in arrays.items() if b'{"array":"%s"}' % key.encode() in text}
        return safetensors.numpy.save({**used, "tree": np.frombuffer(text, np.uint8)})

    feed["first_time"] = pulse["first_place"] if pulse["timestamped"] else None
    intake = _record("intake", **{name: feed[name] for name in ("screening", "offsets", "newest_time")})
    memory = _record(
        "service.memory", rows=feed["rows"], version=model.version, intake=intake, histories=context["histories"]
    )
    _run(
        "INSERT INTO feeds (id, created_at, stats, state) VALUES (:id, :created_at, :stats, :state)",
        id=model_id,
        created_at=model.created_at,
        stats=stats(_FEED_STATS),
        state=stored(_record("service.feed", feed=context["feed"])),
    )
    _run("INSERT INTO memories VALUES (:id, :data)", id=model_id, data=stored(memory))
    _run("UPDATE models SET feed_id = id, pulse = :pulse WHERE id = :id", id=model_id, pulse=stats(_MODEL_STATS))


def _record(name: str, /, **fields: Any) -> _Item:
    return {"record": name, "fields": fields}


def _opened(snapshot: bytes) -> tuple[_Item, Any]:
    """A snapshot's arrays, and the tree that names them."""
    arrays = safetensors.numpy.load(bytes(snapshot))
    return arrays, orjson.loads(arrays.pop("tree").tobytes())["state"]


def _plain(node: Any, arrays: _Item) -> Any:
    if isinstance(node, list):
        return [_plain(item, arrays) for item in node]
    if not isinstance(node, dict):
        return node
    if "array" in node or "float" in node:
        return arrays[node["array"]] if "array" in node else float(node["float"])
    return {key: _plain(item, arrays) for key, item in node["fields" if "record" in node else "dict"].items()}


def _fields(snapshot: bytes) -> Any:
    arrays, tree = _opened(snapshot)
    return _plain(tree, arrays)


def _sealed(items: Sequence[_Item]) -> bytes:
    """A mark, then compressed: the length of a JSON header, the header, and the arrays column by column."""
    header, buffers = [dict(item) for item in items], []
    for item in header:
        for name, value in item.items():
            if isinstance(value, np.ndarray):
                item[name] = {"type": value.dtype.str, "shape": value.shape}
                buffers.append(value.tobytes("F"))
            elif isinstance(value, float) and not math.isfinite(value):
                item[name] = {"float": repr(value)}
    text = orjson.dumps(header)
    return b"z" + zstandard.ZstdCompressor(write_checksum=True).compress(
        b"".join([len(text).to_bytes(4), text, *buffers])
    )


def _seal(model_id: int, blocks: Sequence[tuple[_Row, int]]) -> None:
    """Consecutive blocks, each with the last label that had come before it, as one segment of each kind."""
    pieces, stretches = [], []
    for block, known in blocks:
        rows = _fields(block.readings)
        pieces.append({name: rows[name] for name in ("first", "times", "values")} | {"arrived_at": block.arrived_at})
        taken = {"row_status": rows["status"], "width": rows["values"].shape[1], "offsets": rows["offsets"]}
        logged = np.array([[block.last_row + 1, block.seq, block.arrived_at]], np.int64)
        stretches.append(
            _fields(block.predictions) | taken | {"version": block.version, "known_through": known, "blocks": logged}
        )
    first, last = blocks[0][0], blocks[-1][0]
    extent = {
        "id": model_id,
        "first": first.first_row,
        "last": last.last_row,
        "low": min(block.first_place for block, _ in blocks),
        "high": max(block.last_place for block, _ in blocks),
        "at": last.arrived_at,
    }
    values = ":id, :first, :last, :low, :high, :at"
    _run(f"INSERT INTO readings VALUES ({values}, :data)", **extent, data=_sealed(pieces))
    logged_as = {"first_seq": first.seq, "seq": last.seq, "data": _sealed(stretches)}
    _run(f"INSERT INTO segments VALUES ({values}, :first_seq, :seq, :data)", **extent, **logged_as)


def _former_blocks(model_id: int) -> Iterator[_Row]:
    page = "SELECT * FROM blocks WHERE model_id = :id AND first_row > :after ORDER BY first_row LIMIT :limit"
    after = -1
    while found := _run(page, id=model_id, after=after, limit=_BLOCKS_AT_A_TIME).all():
        yield from found
        after = found[-1].first_row


def _move_rows(model_id: int) -> None:
    labels = _run("SELECT id, seq, group_end, blocks FROM labels WHERE model_id = :id ORDER BY seq", id=model_id).all()
    label_seqs = np.array([0, *(label.seq for label in labels)])
    known_through: dict[int, int] = {}
    together: list[tuple[_Row, int]] = []
    request, known = None, 0
    for block in _former_blocks(model_id):
        # The blocks of one request were all predicted before any of the labels that came with them.
        if request != (request := (block.arrived_at, block.version, block.baselines)):
            known = label_seqs.item(label_seqs.searchsorted(block.seq) - 1)
        if together and (
            together[-1][0].last_row + 1 != block.first_row
            or block.first_row - together[0][0].first_row >= _SEALED_ROWS
            or block.arrived_at - together[0][0].arrived_at >= _SEALED_WITHIN
        ):
            _seal(model_id, together)
            together = []
        known_through[block.first_row] = known
        together.append((block, known))
    if together:
        _seal(model_id, together)
    _move_labels(model_id, labels, known_through)


def _move_labels(model_id: int, labels: Sequence[_Row], known_through: dict[int, int]) -> None:
    changes = [
        {"model": model_id, "id": label.id, "known": known_through.get(firsts[-1], 0)}
        for label in labels
        if (firsts := orjson.loads(label.blocks))
    ]
    if changes:
        _run("UPDATE labels SET known_through = :known WHERE model_id = :model AND id = :id", changes)


def _note_rollbacks(model_id: int) -> None:
    """Only the audit log said which version a rollback served again."""
    origins: dict[int, int] = {}
    audited = "SELECT data FROM records WHERE model_id = :id AND stream = 'audit' ORDER BY seq"
    for entry in map(orjson.loads, _run(audited, id=model_id).scalars().all()):
        if entry["action"] == "rollback":
            origin = origins[entry["version"]] = origins.get(entry["restored"], entry["restored"])
            restores = "UPDATE versions SET restores = :origin WHERE model_id = :id AND version = :version"
            _run(restores, id=model_id, version=entry["version"], origin=origin)
