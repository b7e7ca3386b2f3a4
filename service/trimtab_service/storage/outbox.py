"""Notifications that wait to be sent. A row is one message to one target, which is known here only by its digest."""

from collections.abc import Sequence
from dataclasses import dataclass

from sqlalchemy import Connection, delete

from trimtab_service.storage import sql
from trimtab_service.storage.schema import outbox


@dataclass(frozen=True)
class Message:
    id: int
    target: str
    model: str
    severity: str
    title: str
    body: str
    created_at: int
    attempts: int
    next_at: int


def add(
    connection: Connection, targets: Sequence[str], *, model: str, severity: str, title: str, body: str, now: int
) -> None:
    row = {"model": model, "severity": severity, "title": title, "body": body, "created_at": now, "next_at": now}
    sql.add(connection, outbox, [row | {"target": target, "attempts": 0} for target in targets])


def share_out(connection: Connection, target: str, recipients: Sequence[str]) -> None:
    """Replace each message for a target by one for each of its recipients."""
    taken = delete(outbox).where(outbox.c.target == target).returning(*outbox.c)
    rows = [row._asdict() for row in sorted(connection.execute(taken))]
    copies = [row | {"target": recipient, "attempts": 0} for row in rows for recipient in recipients]
    sql.add(connection, outbox, [{key: value for key, value in row.items() if key != "id"} for row in copies])


def oldest(connection: Connection, target: str) -> Message | None:
    statement = sql.selecting(outbox, Message).where(outbox.c.target == target).order_by(outbox.c.id).limit(1)
    return sql.read_one(connection, Message, statement)


def claim(connection: Connection, message: Message, until: int) -> bool:
    """False if another worker has tried it since it was read."""
    values = {"attempts": message.attempts + 1, "next_at": until}
    return sql.change(connection, outbox, values, id=message.id, attempts=message.attempts) == 1


def put_off(connection: Connection, message: Message, until: int) -> None:
    """After a claim, unless that has run out and another worker has the message."""
    sql.change(connection, outbox, {"next_at": until}, id=message.id, attempts=message.attempts + 1)


def remove(connection: Connection, message: Message) -> None:
    sql.remove(connection, outbox, id=message.id)


def remove_before(connection: Connection, time: int) -> int:
    return connection.execute(delete(outbox).where(outbox.c.created_at < time)).rowcount
