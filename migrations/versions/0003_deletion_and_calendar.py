"""Deleted models and feeds stay in their tables without holding their names, and the days of running are counted."""

import sqlalchemy as sa
from alembic import op

revision = "0003"
down_revision = "0002"

_DAY = 86_400_000_000


def upgrade() -> None:
    for table in ("models", "feeds"):
        _free_names(table)
        op.add_column(table, sa.Column("deletion", sa.Text))
        present = sa.text("deletion IS NULL")
        op.create_index(
            f"{table}_by_name", table, ["name"], unique=True, sqlite_where=present, postgresql_where=present
        )
    calendar = op.create_table(
        "calendar",
        sa.Column("day", sa.BigInteger, primary_key=True, autoincrement=False),
        sa.Column("days_run", sa.BigInteger, nullable=False),
    )
    # The service ran on each day on which something arrived.
    arrivals = " UNION ".join(f"SELECT arrived_at / {_DAY} FROM {table}" for table in ("readings", "batches"))
    days = set(op.get_bind().execute(sa.text(arrivals)).scalars())
    rows, days_run = [], 0
    for day in sorted(days):
        days_run += day - 1 in days
        rows.append({"day": day, "days_run": days_run})
    op.bulk_insert(calendar, rows)


def _free_names(table: str) -> None:
    connection = op.get_bind()
    if connection.dialect.name != "sqlite":
        op.drop_constraint(f"{table}_name_key", table)
        return
    # SQLite copies the table, and would forget the ids that removed rows have used.
    used = connection.execute(sa.text("SELECT * FROM sqlite_sequence WHERE name = :name"), {"name": table}).first()
    with op.batch_alter_table(
        table, naming_convention={"uq": "unique_%(column_0_name)s"}, table_kwargs={"sqlite_autoincrement": True}
    ) as batch:
        batch.drop_constraint("unique_name")
    if used is not None:
        connection.execute(sa.text("DELETE FROM sqlite_sequence WHERE name = :name"), {"name": table})
        connection.execute(sa.text("INSERT INTO sqlite_sequence VALUES (:name, :seq)"), used._asdict())
