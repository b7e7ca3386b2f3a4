"""Reading back predictions as they were issued, a page at a time."""

from typing_extensions import TypedDict

from trimtab.base.config import SECOND
from trimtab_service.core.errors import ExpiredError, NotFoundError
from trimtab_service.core.log.lookup import find_model, look_up
from trimtab_service.core.log.spans import Span, places, runs
from trimtab_service.core.queries import cursors
from trimtab_service.core.service import Service
from trimtab_service.core.shapes import documented
from trimtab_service.export.prediction import Prediction, as_issued
from trimtab_service.storage.database import Connection
from trimtab_service.storage.records import Model
from trimtab_service.storage.rows import blocks
from trimtab_service.times import iso_time

NOW = "now"
"""A cursor that skips everything so far."""
_ROWS_AT_A_TIME = 4096


@documented
class Page(TypedDict):
    next: str
    """Pass it as `after` to get what follows."""


class PredictionPage(Page):
    predictions: list[Prediction]


class Latest(Prediction):
    age_seconds: float
    issued_at: str


def position(model: Model, after: str | None) -> tuple[int, int]:
    """The row and the history entry that a stream cursor stands at."""
    if after == NOW:
        return model.stats.rows, model.records
    return cursors.decode(after, model, cursors.STREAM) if after else (model.stats.first_row, 0)


def pinned(service: Service, name: str, after: str | None) -> str | None:
    """`after`, but with `now` fixed at this moment, for a reader that will ask again."""
    model = look_up(service, name).model
    return after and cursors.encode(model, cursors.STREAM, *position(model, after))


def require_unexpired(place: int, oldest: int) -> None:
    if place < oldest:
        raise ExpiredError("What followed this cursor is past retention. Start again without `after`.")


def from_row(
    connection: Connection, model: Model, row: int, limit: int, span: tuple[int, int] | None = None
) -> tuple[list[Prediction], int]:
    """Predictions from a row on, and the row to go on from."""
    require_unexpired(row, model.stats.first_row)
    wanted = [(row, min(row + limit, model.stats.rows - 1))]
    if span is not None:
        extents = sorted(blocks.SEGMENTS.extents(connection, model.id, *span))
        wanted = runs(((max(row, each.first_row), each.last_row) for each in extents if each.last_row >= row), 1)
        wanted = [
            (start, min(start + _ROWS_AT_A_TIME - 1, high))
            for low, high in wanted
            for start in range(low, high + 1, _ROWS_AT_A_TIME)
        ]
    items: list[Prediction] = []
    for low, high in wanted:
        for issued, version in blocks.issued(connection, model.id, low, high) if low <= high else ():
            inside = (
                issued if span is None else issued.between(*issued.places.searchsorted([span[0], span[1] + 1]).tolist())
            )
            items += as_issued(inside, version, model.regression)
        if len(items) > limit:
            return items[:limit], items[limit]["row"]
    return items, model.stats.rows


def predictions(service: Service, name: str, after: str | None, limit: int, span: Span) -> PredictionPage:
    with service.db.read() as connection:
        model = find_model(connection, name).model
        row, entry = position(model, after)
        items, row = from_row(connection, model, row, limit, places(span, model))
    return {"predictions": items, "next": cursors.encode(model, cursors.STREAM, row, entry if after else model.records)}


def latest(service: Service, name: str) -> Latest:
    """The prediction for the latest time, and how old it is."""
    with service.db.read() as connection:
        model = find_model(connection, name).model
        found = newest_issued(connection, model)
    if found is None:
        raise NotFoundError("This model has not predicted any row yet.")
    return aged(*found, model, service.now())


def newest_issued(connection: Connection, model: Model) -> tuple[Prediction, int] | None:
    """With when it was issued."""
    place = model.stats.last_place
    if place is None or not (found := blocks.by_place(connection, model.id, place, place)):
        return None
    stretch = found[-1]
    (item,) = as_issued(stretch.predictions.between(len(stretch) - 1, len(stretch)), stretch.version, model.regression)
    return item, stretch.arrived_at


def aged(item: Prediction, issued_at: int, model: Model, now: int) -> Latest:
    since = model.stats.last_place if model.stats.timestamped and model.stats.last_place is not None else issued_at
    return {**item, "age_seconds": (now - since) / SECOND, "issued_at": iso_time(issued_at)}
