"""Keys can expire, people have sessions, and a lane can come from an exported model."""

import sqlalchemy as sa
from alembic import op

revision = "0006"
down_revision = "0005"


def upgrade() -> None:
    op.add_column("api_keys", sa.Column("expires_at", sa.BigInteger))
    op.add_column("lanes", sa.Column("arrival", sa.BigInteger))
    op.add_column("lanes", sa.Column("learns_after", sa.BigInteger))
    op.create_table(
        "sessions",
        sa.Column("digest", sa.Text, primary_key=True),
        sa.Column("name", sa.Text, nullable=False),
        sa.Column("role", sa.Text, nullable=False),
        sa.Column("expires_at", sa.BigInteger, nullable=False),
    )
