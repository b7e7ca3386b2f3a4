"""The parts of uploads that their feeds have yet to take. A part counts only while its feed's stats list its upload."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from sqlalchemy import Connection, func, select

from trimtab.base.readings import Events, LabResult, Readings, Table
from trimtab_service.storage import sql
from trimtab_service.storage.rows import codec
from trimtab_service.storage.schema import uploads

_column = uploads.c
_WAITING = select(_column.feed_id, _column.upload).group_by(_column.feed_id, _column.upload)


@dataclass(frozen=True)
class Part:
    """A stretch of an upload that a feed takes in one short transaction."""

    readings: Readings
    labelled: Mapping[str, Readings] = field(default_factory=dict)
    """On a shared feed, the target of each model that has one among the readings."""
    results: Sequence[LabResult] = ()
    known_after: Sequence[int | None] = ()
    """For each result, the place of the last row before it was known; None if that is before the upload's rows."""


def add(connection: Connection, feed_id: int, upload: str, number: int, data: bytes, now: int) -> None:
    row = {"feed_id": feed_id, "upload": upload, "number": number, "arrived_at": now, "data": data}
    sql.add(connection, uploads, [row])


def find(connection: Connection, feed_id: int, upload: str, number: int) -> bytes | None:
    chosen = _column.feed_id == feed_id, _column.upload == upload, _column.number == number
    return connection.execute(select(_column.data).where(*chosen)).scalar()


def remove(connection: Connection, feed_id: int, upload: str, **number: int) -> None:
    sql.remove(connection, uploads, feed_id=feed_id, upload=upload, **number)


def waiting(connection: Connection, stored_before: int | None = None) -> list[tuple[int, str]]:
    """Each upload that has parts, with its feed."""
    statement = _WAITING if stored_before is None else _WAITING.having(func.max(_column.arrived_at) < stored_before)
    return [(feed_id, upload) for feed_id, upload in connection.execute(statement)]


def encoded(part: Part) -> bytes:
    head = {"models": list(part.labelled), "results": part.results, "known_after": part.known_after}
    return codec.encode([head, *map(_as_item, (part.readings, *part.labelled.values()))], sealed=True)


def decoded(data: bytes) -> Part:
    head, own, *others = codec.decode(data)
    labelled = dict(zip(head["models"], map(_from_item, others), strict=True))
    return Part(_from_item(own), labelled, [LabResult(**line) for line in head["results"]], head["known_after"])


def _as_item(readings: Readings) -> codec.Item:
    if isinstance(readings, Table):
        return vars(readings)
    series = {f"{name} {tag}": own for name in ("times", "values") for tag, own in enumerate(getattr(readings, name))}
    return {"tags": readings.tags, "targets": readings.targets, **series}


def _from_item(item: codec.Item) -> Readings:
    if "values" in item:
        return Table(**item)
    times, values = (tuple(item[f"{name} {tag}"] for tag in range(len(item["tags"]))) for name in ("times", "values"))
    return Events(item["tags"], times, values, [(time, label) for time, label in item["targets"]])
