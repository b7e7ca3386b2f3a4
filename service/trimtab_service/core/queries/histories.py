"""Reading back what a model did and what was done to it, a page at a time."""

from collections.abc import Collection
from typing import Annotated, Literal, NamedTuple

from typing_extensions import TypedDict

from trimtab.base.adapter import Note
from trimtab_service.core.log.lookup import find_model
from trimtab_service.core.log.spans import Span, places
from trimtab_service.core.queries import cursors
from trimtab_service.core.queries.predictions import NOW, Page, from_row, position, require_unexpired
from trimtab_service.core.service import Service
from trimtab_service.core.shapes import described_as, documented
from trimtab_service.export.prediction import Prediction
from trimtab_service.storage import deletions, histories, models, versions
from trimtab_service.storage.database import Connection
from trimtab_service.storage.records import Entry, Model, Version, parse_config
from trimtab_service.times import iso_time


@documented
class EventFields(TypedDict):
    """Each `kind` has further fields of its own."""

    id: int
    kind: str
    timestamp: str | None
    recorded_at: str


Event = Annotated[Note, described_as(EventFields)]


class Events(NamedTuple):
    events: list[Event]
    next: str


@documented
class ShownVersion(TypedDict):
    version: int
    created_at: str
    cause: str
    status: str
    serving: bool
    restorable: bool
    restores: int | None
    """The earlier version that it serves again, after a rollback."""
    learned: int
    algorithm: str


class VersionPage(Page):
    versions: list[ShownVersion]


class PredictionsMessage(Page):
    type: Literal["predictions"]
    predictions: list[Prediction]


class EventMessage(Page):
    type: Literal["event"]
    history: str
    event: Event


def describe_entry(entry: Entry, timestamped: bool | None) -> Event:
    time = iso_time(entry.place) if timestamped and entry.place else None
    return {"id": entry.seq, "timestamp": time, "recorded_at": iso_time(entry.created_at), **entry.data}


def history(
    service: Service,
    name: str,
    stream: str,
    after: str | None,
    limit: int,
    span: Span,
    kinds: Collection[str],
    newest_first: bool,
) -> Events:
    with service.db.read() as connection:
        # An audit log outlives its model, and is found by the same name until another model takes that.
        if stream == "audit" and models.by_name(connection, name) is None:
            for deleted in deletions.deleted_models(connection, name=name):
                return _events(connection, deleted.model, stream, after, limit, span, kinds, newest_first)
        view = find_model(connection, name)
        events = _events(connection, view.model, stream, after, limit, span, kinds, newest_first)
    service.nudge(view)
    return events


def audit_of(service: Service, model: Model, after: str | None, limit: int, newest_first: bool) -> Events:
    with service.db.read() as connection:
        return _events(connection, model, "audit", after, limit, Span(), (), newest_first)


def _events(
    connection: Connection,
    model: Model,
    stream: str,
    after: str | None,
    limit: int,
    span: Span,
    kinds: Collection[str],
    newest_first: bool,
) -> Events:
    row, seq = position(model, after)
    if after and stream != "audit":
        require_unexpired(seq, model.stats.first_record)
    page = histories.page(
        connection,
        model.id,
        seq,
        limit,
        stream=stream,
        kinds=kinds,
        span=places(span, model),
        newest_first=newest_first,
    )
    seq = page[-1].seq if len(page) == limit and not newest_first else model.records
    events = [describe_entry(entry, model.stats.timestamped) for entry in page]
    return Events(events, cursors.encode(model, cursors.STREAM, row, seq))


def list_versions(service: Service, name: str, after: str | None, limit: int, newest_first: bool) -> VersionPage:
    with service.db.read() as connection:
        model = find_model(connection, name).model
        start = model.last_version if after == NOW else cursors.decode(after, model, cursors.VERSIONS)[0]
        page = versions.page(connection, model.id, start, limit, newest_first)
    cursor = cursors.encode(model, cursors.VERSIONS, max([start, *(each.version for each in page)]))
    return {"versions": [_describe_version(each, model.version) for each in page], "next": cursor}


def _describe_version(version: Version, serving: int) -> ShownVersion:
    return ShownVersion(
        version=version.version,
        created_at=iso_time(version.created_at),
        cause=version.cause,
        status=version.status,
        serving=version.version == serving,
        restorable=version.restorable,
        restores=version.restores,
        learned=version.learned,
        algorithm=parse_config(version.config).algorithm,
    )


def stream_page(
    service: Service, name: str, after: str, limit: int
) -> tuple[list[PredictionsMessage | EventMessage], str]:
    """WebSocket messages, each with the cursor that resumes after it; and the last of those."""
    with service.db.read() as connection:
        view = find_model(connection, name)
        model = view.model
        row, seq = position(model, after)
        items, row = from_row(connection, model, row, limit)
        if seq:
            require_unexpired(seq, model.stats.first_record)
        entries = histories.page(connection, model.id, seq, limit) if seq < model.records else []
    service.nudge(view)
    messages: list[PredictionsMessage | EventMessage] = []
    cursor = cursors.encode(model, cursors.STREAM, row, seq)
    if items:
        messages.append(PredictionsMessage(type="predictions", predictions=items, next=cursor))
    for entry in entries:
        cursor, event = (
            cursors.encode(model, cursors.STREAM, row, entry.seq),
            describe_entry(entry, model.stats.timestamped),
        )
        messages.append(EventMessage(type="event", history=entry.stream, event=event, next=cursor))
    return messages, cursor
