"""Learned state gets a format number, by which the service knows to rebuild it. What only old formats needed goes."""

from collections.abc import Callable
from typing import Any

import numpy as np
import orjson
import safetensors.numpy
import sqlalchemy as sa
from alembic import op

revision = "0005"
down_revision = "0004"


def upgrade() -> None:
    op.create_table(
        "inheritances",
        sa.Column(
            "model_id",
            sa.Integer,
            sa.ForeignKey("models.id", ondelete="CASCADE"),
            primary_key=True,
            autoincrement=False,
        ),
        sa.Column("data", sa.LargeBinary, nullable=False),
    )
    op.execute("UPDATE revisions SET reason = 'restore' WHERE reason = 'rollback'")
    _rewrite("models", "pulse", lambda text: _json(text, "imported", learned_format=2))
    for table, column in (("models", "config"), ("lanes", "settings")):
        _rewrite(table, column, lambda text: _json(text, "edition"))
    _rewrite("feeds", "state", _without_intake)


def _rewrite(table: str, column: str, change: Callable[[Any], Any]) -> None:
    connection = op.get_bind()
    for key, value in connection.execute(sa.text(f"SELECT id, {column} FROM {table} WHERE {column} IS NOT NULL")).all():
        connection.execute(
            sa.text(f"UPDATE {table} SET {column} = :new WHERE id = :id"), {"id": key, "new": change(value)}
        )


def _json(text: str, without: str, **added: int) -> str:
    return orjson.dumps({key: value for key, value in orjson.loads(text).items() if key != without} | added).decode()


def _without_intake(state: bytes) -> bytes:
    """A feed's state had two fields that only format 1 used."""
    arrays = safetensors.numpy.load(bytes(state))
    tree = orjson.loads(arrays["tree"].tobytes())
    for name in ("screening", "offsets"):
        tree["state"]["fields"]["feed"]["fields"].pop(name, None)
    return safetensors.numpy.save({**arrays, "tree": np.frombuffer(orjson.dumps(tree), np.uint8)})
