"""Predictions into a table, and the heartbeat into another. Times are UTC, and a row that is there stays as it is."""

import logging
from collections.abc import Sequence
from datetime import UTC, datetime
from typing import Any

from sqlalchemy import (
    BigInteger,
    Column,
    Connection,
    DateTime,
    Double,
    Integer,
    MetaData,
    Table,
    Unicode,
    UnicodeText,
    inspect,
    select,
)
from sqlalchemy.dialects import mssql, mysql, oracle
from sqlalchemy.schema import CreateColumn
from sqlalchemy.types import TypeEngine

from trimtab.base.readings import class_key
from trimtab_service.client import Prediction
from trimtab_service.connectors.errors import ConnectorError
from trimtab_service.connectors.report import Report
from trimtab_service.connectors.settings import SqlSinkSettings
from trimtab_service.connectors.sql.database import Database, is_mysql

_MOST_PARAMETERS = 500
# The plain types of these databases round a time, and MySQL's takes the models C4 and c4 for one.
_TIME = (
    DateTime()
    .with_variant(mysql.DATETIME(fsp=6), "mysql", "mariadb")
    .with_variant(mssql.DATETIME2(6), "mssql")  # type: ignore[no-untyped-call]
    .with_variant(oracle.TIMESTAMP(), "oracle")
)
_MODEL = Unicode(128).with_variant(Unicode(128, collation="utf8mb4_bin"), "mysql", "mariadb")
_OPTIONAL = ("off_spec", "tag", "without")
_Columns = dict[str, TypeEngine[Any]]


class SqlHistorian:
    def __init__(self, settings: SqlSinkSettings, report: Report) -> None:
        self._database, self._model, self._report = Database(settings), settings.model, report
        self._tables = MetaData()
        self._predictions = self._table(
            settings.table,
            Column("timestamp", _TIME, primary_key=True),
            Column("value", Double),
            Column("lower", Double),
            Column("upper", Double),
            Column("class", Unicode(256)),
            Column("status", Unicode(64), nullable=False),
            Column("version", BigInteger),
            Column("off_spec", Double),
            Column("tag", Unicode(512)),
            Column("without", UnicodeText, quote=True),
        )
        self._heartbeats = self._table(
            settings.heartbeat_table, Column("heartbeat", Integer), Column("written_at", _TIME)
        )
        self._columns: _Columns | None = None
        """As the table really has them. They are looked up again after a failure."""

    def write(self, predictions: Sequence[Prediction]) -> None:
        columns, self._columns = self._columns or self._prepare(), None
        rows = [self._row(prediction, columns) for prediction in predictions]
        if self._rounds(columns) and any(row["timestamp"].microsecond for row in rows):
            raise ConnectorError(
                f"The column timestamp of {self._predictions.fullname} would round these times. Have it changed to "
                "DATETIME(6) on MySQL, DATETIME2 on SQL Server or TIMESTAMP on Oracle, and the sink goes on."
            )
        with self._database.transaction() as connection:
            written = self._written(connection, [row["timestamp"] for row in rows])
            if new := [row for row in rows if written.setdefault(row["timestamp"], row) is row]:
                connection.execute(self._predictions.insert(), new)
        self._columns = columns
        if others := sum(_answer(written[row["timestamp"]]) != _answer(row) for row in rows):
            message = "The table already has other predictions for some times. Those stand, and the new are left out."
            self._report.warn("already_written", message, others)

    def beat(self, count: int) -> None:
        table, values = self._heartbeats, {"heartbeat": count, "written_at": datetime.now(UTC).replace(tzinfo=None)}
        with self._database.transaction() as connection:
            if not connection.execute(table.update().where(table.c.model == self._model), values).rowcount:
                connection.execute(table.insert(), {"model": self._model, **values})

    def check(self) -> str:
        if self._database.is_missing_file:
            return f"{self._database} will be made."
        absent = []
        with self._database.transaction() as connection:
            for table in self._tables.sorted_tables:
                if not inspect(connection).has_table(table.name, table.schema):
                    absent.append(table.fullname)
                    continue
                has = _columns_of(connection, table)
                # No row has an empty name, so this tries the rights to read and to write, and changes nothing.
                shared = [column for column in table.columns if column.name in has]
                connection.execute(table.insert().from_select(shared, select(*shared).where(table.c.model == "")))
        made = f" It will be given {' and '.join(absent)}, which takes the right to create tables." if absent else ""
        return f"{self._database} answers.{made}"

    def close(self) -> None:
        self._database.close()

    def _table(self, name: str, *columns: Column[Any]) -> Table:
        schema, _, name = name.rpartition(".")
        model = Column("model", _MODEL, primary_key=True)
        unicode: dict[str, Any] = {"mysql_charset": "utf8mb4", "mariadb_charset": "utf8mb4"}
        return Table(name, self._tables, model, *columns, schema=schema or None, **unicode)

    def _prepare(self) -> _Columns:
        """Make the tables, or give one what it lacks. Without the right to do that, the rest is still written."""
        table = self._predictions
        with self._database.transaction() as connection:
            self._tables.create_all(connection)
            has, dialect = _columns_of(connection, table), connection.dialect
            changes = [("ADD", name) for name in _OPTIONAL if name not in has]
            changes += [("MODIFY", "timestamp")] if is_mysql(connection) and self._rounds(has) else []
        for verb, name in changes:
            column = CreateColumn(table.c[name]).compile(dialect=dialect)
            statement = f"ALTER TABLE {dialect.identifier_preparer.format_table(table)} {verb} {column}"
            try:
                with self._database.transaction() as connection:
                    connection.exec_driver_sql(statement)
            except ConnectorError as error:
                self._report.say(f"Have the table's owner run `{statement}`. {error}", logging.WARNING)
        with self._database.transaction() as connection:
            return _columns_of(connection, table)

    def _rounds(self, columns: _Columns) -> bool:
        """Whether the time column drops fractions of a second. SQLite has such types by name only."""
        if isinstance(kind := columns["timestamp"], mysql.DATETIME | mysql.TIMESTAMP):
            return (kind.fsp or 0) < 6
        return not self._database.is_sqlite and type(kind) in (mssql.DATETIME, mssql.SMALLDATETIME, oracle.DATE)

    def _written(self, connection: Connection, times: list[datetime]) -> dict[datetime, Any]:
        table = self._predictions
        found: dict[datetime, Any] = {}
        own = select(*table.c["timestamp", "value", "class", "status"]).where(table.c.model == self._model)
        for first in range(0, len(times), _MOST_PARAMETERS):
            some = own.where(table.c.timestamp.in_(times[first : first + _MOST_PARAMETERS]))
            found |= {row["timestamp"]: row for row in connection.execute(some).mappings()}
        return found

    def _row(self, prediction: Prediction, columns: _Columns) -> dict[str, Any]:
        value, is_class = prediction["value"], "probabilities" in prediction
        moment = datetime.fromisoformat(prediction["timestamp"] or "").astimezone(UTC)
        without: Any = prediction.get("without", ())
        has_zone = getattr(columns["timestamp"], "timezone", False)
        row = {
            "model": self._model,
            "timestamp": moment if has_zone else moment.replace(tzinfo=None),
            "value": None if is_class else value,
            "class": class_key(value) if is_class and value is not None else None,
            "without": ", ".join(without or ()) or None,
            **{name: prediction.get(name) for name in ("lower", "upper", "status", "version", "off_spec", "tag")},
        }
        return {name: cell for name, cell in row.items() if name in columns}


def _columns_of(connection: Connection, table: Table) -> _Columns:
    has = {each["name"].lower(): each["type"] for each in inspect(connection).get_columns(table.name, table.schema)}
    if lacks := [column.name for column in table.columns if column.name not in (*has, *_OPTIONAL)]:
        raise ConnectorError(f"The table {table.fullname} lacks the columns {', '.join(lacks)}.")
    return has


def _answer(row: Any) -> tuple[object, ...]:
    return row["value"], row["class"], row["status"]
