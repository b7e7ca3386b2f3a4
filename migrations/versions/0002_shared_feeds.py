"""Feeds of their own, and rows in sealed segments. Each model's rows become a private feed with the model's id."""

from collections.abc import Iterator, Sequence
from dataclasses import fields, replace
from typing import Any

import numpy as np
import orjson
import sqlalchemy as sa
from alembic import op

from trimtab.base import snapshot
from trimtab.base.rows import Rows
from trimtab_service.storage.former import Context
from trimtab_service.storage.rows import blocks, readings
from trimtab_service.storage.rows.segments import SEALED_ROWS
from trimtab_service.storage.rows.stretch import Stretch
from trimtab_service.storage.states import FeedState, Memory
from trimtab_service.storage.stats import FeedStats, ModelStats

revision = "0002"
down_revision = "0001"

_BLOCKS_AT_A_TIME = 256
_Row = sa.Row[*tuple[Any, ...]]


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
    context: Context = snapshot.loads(bytes(model.context))
    pulse = orjson.loads(model.pulse)
    pulse["prompt_through"] = model.head
    pulse["open_from"] = pulse["remembered"] = pulse["rows"]
    pulse["last_label_seq"] = _run("SELECT max(seq) FROM labels WHERE model_id = :id", id=model_id).scalar() or 0
    audited = "SELECT max(seq) FROM records WHERE model_id = :id AND stream = 'audit'"
    pulse |= {"last_change": _run(audited, id=model_id).scalar() or 0, "baselines": context.baselines}
    pulse["spacing"] = context.feed.spacing
    if pulse["first_row"]:
        kept = "SELECT min(first_place) FROM blocks WHERE model_id = :id AND first_row >= :row"
        oldest = _run(kept, id=model_id, row=pulse["first_row"]).scalar()
        pulse["forgotten_through"] = pulse["last_place"] if oldest is None else oldest - 1

    def stats(kind: Any) -> str:
        return orjson.dumps(
            kind(**{item.name: pulse[item.name] for item in fields(kind) if item.name in pulse})
        ).decode()

    feed = replace(context.feed, first_time=pulse["first_place"] if pulse["timestamped"] else None)
    memory = Memory(rows=feed.rows, version=model.version, intake=feed.former_intake, histories=context.histories)
    _run(
        "INSERT INTO feeds (id, created_at, stats, state) VALUES (:id, :created_at, :stats, :state)",
        id=model_id,
        created_at=model.created_at,
        stats=stats(FeedStats),
        state=snapshot.dumps(FeedState(feed=feed)),
    )
    _run("INSERT INTO memories VALUES (:id, :data)", id=model_id, data=snapshot.dumps(memory))
    # Written out, the edition stays what it was also for a script that reads the settings and sends them back.
    config = orjson.dumps({**orjson.loads(model.config), "edition": 1}).decode()
    moved = "UPDATE models SET feed_id = id, pulse = :pulse, config = :config WHERE id = :id"
    _run(moved, id=model_id, pulse=stats(ModelStats), config=config)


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
    pieces: list[readings.Piece] = []
    stretches: list[Stretch] = []

    def seal() -> None:
        readings.add_sealed(op.get_bind(), model_id, pieces)
        blocks.add_sealed(op.get_bind(), model_id, stretches)
        pieces.clear()
        stretches.clear()

    request, known = None, 0
    for block in _former_blocks(model_id):
        # The blocks of one request were all predicted before any of the labels that came with them.
        if request != (request := (block.arrived_at, block.version, block.baselines)):
            known = label_seqs.item(label_seqs.searchsorted(block.seq) - 1)
        if stretches and (stretches[-1].end != block.first_row or block.first_row - stretches[0].first >= SEALED_ROWS):
            seal()
        rows: Rows = snapshot.loads(bytes(block.readings))
        known_through[block.first_row] = known
        pieces.append(readings.Piece(rows.first, rows.times, rows.values, block.arrived_at))
        stretches.append(
            Stretch(
                predictions=snapshot.loads(bytes(block.predictions)),
                row_status=rows.status,
                width=rows.values.shape[1],
                offsets=rows.offsets,
                blanked=None,
                version=block.version,
                known_through=known,
                blocks=np.array([[block.last_row + 1, block.seq, block.arrived_at]]),
            )
        )
    seal()
    _move_labels(model_id, labels, known_through)


def _move_labels(model_id: int, labels: Sequence[_Row], known_through: dict[int, int]) -> None:
    """Only the traces of labelled rows are kept. The worker makes others again if a label comes."""
    changes, needed_until = [], dict[int, int]()
    for label in labels:
        if firsts := orjson.loads(label.blocks):
            changes.append({"model": model_id, "id": label.id, "known": known_through.get(firsts[-1], 0)})
            needed_until |= dict.fromkeys(firsts, label.group_end)
    if changes:
        _run("UPDATE labels SET known_through = :known WHERE model_id = :model AND id = :id", changes)
        _run(
            "INSERT INTO traces SELECT t.lane_id, t.first_row, b.last_row, b.seq, :until, t.data"
            " FROM lanes l JOIN former_traces t ON t.lane_id = l.id"
            " JOIN blocks b ON b.model_id = l.model_id AND b.first_row = t.first_row"
            " WHERE l.model_id = :model AND t.first_row = :first AND b.seq <= l.position",
            [{"model": model_id, "first": first, "until": until} for first, until in needed_until.items()],
        )


def _note_rollbacks(model_id: int) -> None:
    """Only the audit log said which version a rollback served again."""
    origins: dict[int, int] = {}
    audited = "SELECT data FROM records WHERE model_id = :id AND stream = 'audit' ORDER BY seq"
    for entry in map(orjson.loads, _run(audited, id=model_id).scalars().all()):
        if entry["action"] == "rollback":
            origin = origins[entry["version"]] = origins.get(entry["restored"], entry["restored"])
            restores = "UPDATE versions SET restores = :origin WHERE model_id = :id AND version = :version"
            _run(restores, id=model_id, version=entry["version"], origin=origin)
