"""A label keeps its earlier results and their authors, and is found by its id, time or row instead of one key."""

import sqlalchemy as sa
from alembic import op

revision = "0004"
down_revision = "0003"


def upgrade() -> None:
    op.drop_index("labels_by_key", "labels")
    op.drop_column("labels", "key")
    for name in ("stood_at", "beside"):
        op.add_column("labels", sa.Column(name, sa.BigInteger))
    for name in ("author", "set_aside_as", "details", "earlier"):
        op.add_column("labels", sa.Column(name, sa.Text))
    op.execute("UPDATE labels SET stood_at = arrived_at WHERE revisions = 0")
    for name in ("sample_id", "sampled_at", "row"):
        given = sa.text(f'"{name}" IS NOT NULL')
        op.create_index(f"labels_by_{name}", "labels", ["model_id", name], sqlite_where=given, postgresql_where=given)
    op.add_column("lab_results", sa.Column("author", sa.Text))
