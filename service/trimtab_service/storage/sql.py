"""The few statements that every table needs. They are built once, because building costs more than running."""

from collections.abc import Iterator, Mapping, Sequence
from functools import cache
from typing import Any, TypeVar

from sqlalchemy import ColumnElement, Connection, Executable, Row, Table, bindparam, delete, select, update
from sqlalchemy.dialects import postgresql, sqlite

Record = Row[*tuple[Any, ...]]
_Item = TypeVar("_Item")


def chunks(items: Sequence[_Item], size: int = 500) -> Iterator[Sequence[_Item]]:
    """Pieces small enough for one IN clause."""
    return (items[start : start + size] for start in range(0, len(items), size))


def _equal(table: Table, names: tuple[str, ...]) -> list[ColumnElement[bool]]:
    return [table.c[name] == bindparam(f"where_{name}") for name in names]


def _bound(where: Mapping[str, Any]) -> dict[str, Any]:
    return {f"where_{name}": value for name, value in where.items()}


@cache
def _select(table: Table, names: tuple[str, ...], among: str | None = None) -> Executable:
    statement = select(table).where(*_equal(table, names)).order_by(*table.primary_key)
    return (
        statement
        if among is None
        else statement.where(table.c[among].in_(bindparam("among", expanding=True))).order_by(None)
    )


@cache
def _update(table: Table, names: tuple[str, ...]) -> Executable:
    return update(table).where(*_equal(table, names))


@cache
def _insert(table: Table, dialect: str, replace: bool) -> Executable:
    statement = (sqlite if dialect == "sqlite" else postgresql).insert(table)
    if replace:
        others = {column.name: statement.excluded[column.name] for column in table.c if not column.primary_key}
        statement = statement.on_conflict_do_update(index_elements=list(table.primary_key), set_=others)
    return statement  # type: ignore[no-any-return]


def find(connection: Connection, table: Table, **where: Any) -> Sequence[Record]:
    return connection.execute(_select(table, tuple(where)), _bound(where)).all()


def find_one(connection: Connection, table: Table, **where: Any) -> Record | None:
    return connection.execute(_select(table, tuple(where)), _bound(where)).first()


def find_among(connection: Connection, table: Table, column: str, values: Sequence[Any], **where: Any) -> list[Record]:
    statement = _select(table, tuple(where), column)
    return [row for piece in chunks(values) for row in connection.execute(statement, {"among": piece, **_bound(where)})]


def add(connection: Connection, table: Table, rows: Sequence[Mapping[str, Any]], replace: bool = False) -> None:
    if rows:
        connection.execute(_insert(table, connection.dialect.name, replace), rows)


def add_with_id(connection: Connection, table: Table, row: Mapping[str, Any]) -> int:
    return int(connection.execute(table.insert().returning(table.c.id), row).scalar_one())


def change(connection: Connection, table: Table, values: Mapping[str, Any], **where: Any) -> int:
    return connection.execute(_update(table, tuple(where)), {**values, **_bound(where)}).rowcount


def remove(connection: Connection, table: Table, **where: Any) -> int:
    return connection.execute(delete(table).where(*_equal(table, tuple(where))), _bound(where)).rowcount


def remove_among(connection: Connection, table: Table, column: str, values: Sequence[Any], **where: Any) -> None:
    for piece in chunks(values):
        statement = delete(table).where(table.c[column].in_(piece), *_equal(table, tuple(where)))
        connection.execute(statement, _bound(where))
