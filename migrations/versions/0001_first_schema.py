"""The first schema."""

import sqlalchemy as sa
from alembic import op

revision = "0001"
down_revision = None


def upgrade() -> None:
    op.create_table(
        "api_keys",
        sa.Column("name", sa.Text, primary_key=True),
        sa.Column("digest", sa.Text, nullable=False, unique=True),
        sa.Column("role", sa.Text, nullable=False),
        sa.Column("models", sa.Text),
        sa.Column("created_at", sa.BigInteger, nullable=False),
        sa.Column("revoked", sa.Boolean, nullable=False),
    )
    op.create_table(
        "models",
        sa.Column("id", sa.Integer, primary_key=True),
        sa.Column("name", sa.Text, nullable=False, unique=True),
        sa.Column("created_at", sa.BigInteger, nullable=False),
        sa.Column("head", sa.BigInteger, nullable=False),
        sa.Column("records", sa.BigInteger, nullable=False),
        sa.Column("version", sa.BigInteger, nullable=False),
        sa.Column("last_version", sa.BigInteger, nullable=False),
        sa.Column("frozen", sa.Boolean, nullable=False),
        sa.Column("pulse", sa.Text, nullable=False),
        sa.Column("plan", sa.Text, nullable=False),
        sa.Column("config", sa.Text, nullable=False),
        sa.Column("context", sa.LargeBinary, nullable=False),
        sqlite_autoincrement=True,
    )
    op.create_table(
        "batches",
        sa.Column("model_id", sa.Integer, sa.ForeignKey("models.id", ondelete="CASCADE"), primary_key=True),
        sa.Column("batch_id", sa.Text, primary_key=True),
        sa.Column("first_row", sa.BigInteger, nullable=False),
        sa.Column("row_count", sa.BigInteger, nullable=False),
        sa.Column("version", sa.BigInteger, nullable=False),
        sa.Column("arrived_at", sa.BigInteger, nullable=False),
        sa.Column("digest", sa.Text, nullable=False),
        sa.Column("warnings", sa.Text, nullable=False),
        sa.Column("sent_times", sa.Text),
    )
    op.create_table(
        "blocks",
        sa.Column("model_id", sa.Integer, sa.ForeignKey("models.id", ondelete="CASCADE"), primary_key=True),
        sa.Column("first_row", sa.BigInteger, primary_key=True),
        sa.Column("seq", sa.BigInteger, nullable=False),
        sa.Column("last_row", sa.BigInteger, nullable=False),
        sa.Column("first_place", sa.BigInteger, nullable=False),
        sa.Column("last_place", sa.BigInteger, nullable=False),
        sa.Column("version", sa.BigInteger, nullable=False),
        sa.Column("arrived_at", sa.BigInteger, nullable=False),
        sa.Column("baselines", sa.Text, nullable=False),
        sa.Column("predictions", sa.LargeBinary, nullable=False),
        sa.Column("readings", sa.LargeBinary, nullable=False),
    )
    op.create_index("blocks_by_place", "blocks", ["model_id", "last_place"])
    op.create_index("blocks_by_seq", "blocks", ["model_id", "seq"])
    op.create_table(
        "labels",
        sa.Column("model_id", sa.Integer, sa.ForeignKey("models.id", ondelete="CASCADE"), primary_key=True),
        sa.Column("id", sa.BigInteger, primary_key=True),
        sa.Column("seq", sa.BigInteger, nullable=False),
        sa.Column("group_end", sa.BigInteger, nullable=False),
        sa.Column("first_place", sa.BigInteger, nullable=False),
        sa.Column("place", sa.BigInteger, nullable=False),
        sa.Column("arrived_at", sa.BigInteger, nullable=False),
        sa.Column("revisions", sa.BigInteger, nullable=False),
        sa.Column("row", sa.BigInteger),
        sa.Column("sampled_at", sa.BigInteger),
        sa.Column("result_at", sa.BigInteger),
        sa.Column("key", sa.Text, nullable=False),
        sa.Column("outcome", sa.Text, nullable=False),
        sa.Column("qualifier", sa.Text, nullable=False),
        sa.Column("sample_id", sa.Text),
        sa.Column("trusted", sa.Boolean, nullable=False),
        sa.Column("value", sa.Text),
        sa.Column("issued", sa.Text),
        sa.Column("rows", sa.Text, nullable=False),
        sa.Column("blocks", sa.Text, nullable=False),
    )
    op.create_index("labels_by_key", "labels", ["model_id", "key"], unique=True)
    op.create_index("labels_by_place", "labels", ["model_id", "outcome", "place"])
    op.create_index("labels_by_seq", "labels", ["model_id", "seq"])
    op.create_table(
        "lanes",
        sa.Column("id", sa.Integer, primary_key=True),
        sa.Column("model_id", sa.Integer, sa.ForeignKey("models.id", ondelete="CASCADE"), nullable=False),
        sa.Column("name", sa.Text),
        sa.Column("unpublished", sa.Text),
        sa.Column("position", sa.BigInteger, nullable=False),
        sa.Column("replay_until", sa.BigInteger, nullable=False),
        sa.Column("revised_through", sa.BigInteger, nullable=False),
        sa.Column("saves", sa.BigInteger, nullable=False),
        sa.Column("settings", sa.Text),
        sa.Column("quarantined", sa.Text, nullable=False),
        sa.Column("summary", sa.Text, nullable=False),
        sa.Column("shadow", sa.Text, nullable=False),
        sqlite_autoincrement=True,
    )
    op.create_index("lanes_by_model", "lanes", ["model_id"])
    op.create_table(
        "parts",
        sa.Column("model_id", sa.Integer, sa.ForeignKey("models.id", ondelete="CASCADE"), primary_key=True),
        sa.Column("digest", sa.Text, primary_key=True),
        sa.Column("data", sa.LargeBinary, nullable=False),
    )
    op.create_table(
        "progress",
        sa.Column(
            "model_id",
            sa.Integer,
            sa.ForeignKey("models.id", ondelete="CASCADE"),
            primary_key=True,
            autoincrement=False,
        ),
        sa.Column("epoch", sa.BigInteger, nullable=False),
        sa.Column("examined", sa.BigInteger, nullable=False),
        sa.Column("summarised", sa.BigInteger, nullable=False),
        sa.Column("busy_until", sa.BigInteger, nullable=False),
        sa.Column("advanced_at", sa.BigInteger, nullable=False),
        sa.Column("tidied_at", sa.BigInteger, nullable=False),
        sa.Column("failure", sa.Text),
        sa.Column("summary", sa.Text, nullable=False),
    )
    op.create_table(
        "records",
        sa.Column("model_id", sa.Integer, sa.ForeignKey("models.id", ondelete="CASCADE"), primary_key=True),
        sa.Column("seq", sa.BigInteger, primary_key=True),
        sa.Column("stream", sa.Text, nullable=False),
        sa.Column("kind", sa.Text, nullable=False),
        sa.Column("place", sa.BigInteger, nullable=False),
        sa.Column("created_at", sa.BigInteger, nullable=False),
        sa.Column("data", sa.Text, nullable=False),
    )
    op.create_index("records_by_kind", "records", ["model_id", "kind", "place"])
    op.create_index("records_by_stream", "records", ["model_id", "stream", "seq"])
    op.create_table(
        "revisions",
        sa.Column("model_id", sa.Integer, sa.ForeignKey("models.id", ondelete="CASCADE"), primary_key=True),
        sa.Column("seq", sa.BigInteger, primary_key=True),
        sa.Column("reason", sa.Text, nullable=False),
        sa.Column("redo_from", sa.BigInteger),
        sa.Column("lane_id", sa.BigInteger),
        sa.Column("places", sa.Text, nullable=False),
    )
    op.create_table(
        "rollups",
        sa.Column("model_id", sa.Integer, sa.ForeignKey("models.id", ondelete="CASCADE"), primary_key=True),
        sa.Column("series", sa.Text, primary_key=True),
        sa.Column("width", sa.BigInteger, primary_key=True),
        sa.Column("start", sa.BigInteger, primary_key=True),
        sa.Column("data", sa.Text, nullable=False),
    )
    op.create_table(
        "versions",
        sa.Column("model_id", sa.Integer, sa.ForeignKey("models.id", ondelete="CASCADE"), primary_key=True),
        sa.Column("version", sa.BigInteger, primary_key=True),
        sa.Column("created_at", sa.BigInteger, nullable=False),
        sa.Column("learned", sa.BigInteger, nullable=False),
        sa.Column("learned_through", sa.BigInteger, nullable=False),
        sa.Column("cause", sa.Text, nullable=False),
        sa.Column("status", sa.Text, nullable=False),
        sa.Column("config", sa.Text, nullable=False),
        sa.Column("kept", sa.Boolean, nullable=False),
        sa.Column("restorable", sa.Boolean, nullable=False),
        sa.Column("rolled_back", sa.Text, nullable=False),
        sa.Column("snapshot", sa.Text),
    )
    op.create_index("versions_restorable", "versions", ["model_id", "restorable"])
    op.create_table(
        "checkpoints",
        sa.Column("lane_id", sa.Integer, sa.ForeignKey("lanes.id", ondelete="CASCADE"), primary_key=True),
        sa.Column("number", sa.BigInteger, primary_key=True),
        sa.Column("position", sa.BigInteger, nullable=False),
        sa.Column("created_at", sa.BigInteger, nullable=False),
        sa.Column("snapshot", sa.Text, nullable=False),
        sa.Column("candidates", sa.Text),
    )
    op.create_table(
        "holds",
        sa.Column("lane_id", sa.Integer, sa.ForeignKey("lanes.id", ondelete="CASCADE"), primary_key=True),
        sa.Column("label_seq", sa.BigInteger, primary_key=True),
        sa.Column("released_seq", sa.BigInteger),
    )
    op.create_table(
        "traces",
        sa.Column("lane_id", sa.Integer, sa.ForeignKey("lanes.id", ondelete="CASCADE"), primary_key=True),
        sa.Column("first_row", sa.BigInteger, primary_key=True),
        sa.Column("data", sa.LargeBinary),
    )
    if op.get_context().dialect.name == "postgresql":
        # Trying to compress arrays of floats costs more than storing them.
        for table, column in (("blocks", "readings"), ("blocks", "predictions"), ("traces", "data"), ("parts", "data")):
            op.execute(f"ALTER TABLE {table} ALTER {column} SET STORAGE EXTERNAL")
        op.execute("ALTER TABLE models ALTER context SET STORAGE EXTERNAL")
