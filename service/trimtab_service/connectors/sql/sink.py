"""Predictions into a table, and the heartbeat into another. Times are UTC."""

from collections.abc import Sequence
from datetime import UTC, datetime

from sqlalchemy import BigInteger, Column, DateTime, Double, Integer, MetaData, Table, Unicode, inspect

from trimtab.base.readings import class_key
from trimtab_service.client import Prediction
from trimtab_service.connectors.errors import ConnectorError
from trimtab_service.connectors.settings import SqlSinkSettings
from trimtab_service.connectors.sql.database import Database

_MOST_PARAMETERS = 500


class SqlHistorian:
    def __init__(self, settings: SqlSinkSettings) -> None:
        self._database, self._model, self._tables = Database(settings), settings.model, MetaData()
        self._predictions = self._table(
            settings.table,
            Column("timestamp", DateTime, primary_key=True),
            Column("value", Double),
            Column("lower", Double),
            Column("upper", Double),
            Column("class", Unicode(256)),
            Column("status", Unicode(64), nullable=False),
            Column("version", BigInteger),
        )
        self._heartbeats = self._table(
            settings.heartbeat_table, Column("heartbeat", Integer), Column("written_at", DateTime)
        )
        self._has_tables = False

    def write(self, predictions: Sequence[Prediction]) -> None:
        rows, table = [self._row(prediction) for prediction in predictions], self._predictions
        had_tables, self._has_tables = self._has_tables, False
        with self._database.transaction() as connection:
            if not had_tables:
                self._tables.create_all(connection)
            for first in range(0, len(rows), _MOST_PARAMETERS):
                times = [row["timestamp"] for row in rows[first : first + _MOST_PARAMETERS]]
                connection.execute(table.delete().where(table.c.model == self._model, table.c.timestamp.in_(times)))
            connection.execute(table.insert(), rows)
        self._has_tables = True

    def beat(self, count: int) -> None:
        table, values = self._heartbeats, {"heartbeat": count, "written_at": _naive(datetime.now(UTC))}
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
                has = {column["name"] for column in inspect(connection).get_columns(table.name, table.schema)}
                if lacks := [column.name for column in table.columns if column.name not in has]:
                    raise ConnectorError(f"The table {table.fullname} lacks the columns {', '.join(lacks)}.")
                # No row has an empty name, so this tries the right to write and changes nothing.
                connection.execute(table.delete().where(table.c.model == ""))
        made = f" It will be given {' and '.join(absent)}, which takes the right to create tables." if absent else ""
        return f"{self._database} answers.{made}"

    def close(self) -> None:
        self._database.close()

    def _table(self, name: str, *columns: Column) -> Table:  # type: ignore[type-arg]
        schema, _, name = name.rpartition(".")
        model = Column("model", Unicode(128), primary_key=True)
        return Table(name, self._tables, model, *columns, schema=schema or None)

    def _row(self, prediction: Prediction) -> dict[str, object]:
        value, is_class = prediction["value"], "probabilities" in prediction
        return {
            "model": self._model,
            "timestamp": _naive(datetime.fromisoformat(prediction["timestamp"] or "")),
            "value": None if is_class else value,
            "lower": prediction.get("lower"),
            "upper": prediction.get("upper"),
            "class": class_key(value) if is_class and value is not None else None,
            "status": prediction["status"],
            "version": prediction["version"],
        }


def _naive(moment: datetime) -> datetime:
    return moment.astimezone(UTC).replace(tzinfo=None)
