"""Each label, and what became of it."""

from collections.abc import Sequence

from typing_extensions import TypedDict

from trimtab.base.readings import Label
from trimtab.labels.outcomes import meaning
from trimtab_service.core.labels.outcomes import outcomes_of
from trimtab_service.core.log.lanes import Lanes
from trimtab_service.core.log.lookup import find_model
from trimtab_service.core.log.spans import Span, places
from trimtab_service.core.queries import cursors
from trimtab_service.core.queries.predictions import NOW, Page
from trimtab_service.core.service import Service
from trimtab_service.core.shapes import documented
from trimtab_service.storage import labels
from trimtab_service.storage.database import Connection
from trimtab_service.storage.records import Model, StoredLabel
from trimtab_service.times import iso_time


@documented
class ShownLabel(TypedDict):
    id: int
    sample_id: str | None
    timestamp: str | None
    result_at: str | None
    row: int | None
    rows: int
    """How many rows it was matched to."""
    value: Label | None
    qualifier: str
    predicted: Label | None
    outcome: str
    message: str
    revisions: int


class LabelPage(Page):
    labels: list[ShownLabel]


def list_labels(
    service: Service, name: str, after: str | None, limit: int, span: Span, held: bool, newest_first: bool
) -> LabelPage:
    with service.db.read() as connection:
        model = find_model(connection, name).model
        start = model.head if after == NOW else cursors.decode(after, model, cursors.LABELS)[0]
        held_in = Lanes.of(connection, model.id).champion.id if held else None
        page = labels.page(
            connection, model.id, start, limit, newest_first=newest_first, span=places(span, model), held_in=held_in
        )
        items = describe_labels(connection, model, page)
    return {"labels": items, "next": cursors.encode(model, cursors.LABELS, max([start, *(label.id for label in page)]))}


def describe_labels(connection: Connection, model: Model, page: Sequence[StoredLabel]) -> list[ShownLabel]:
    return [
        ShownLabel(
            id=label.id,
            sample_id=label.sample_id,
            timestamp=None if label.sampled_at is None else iso_time(label.sampled_at),
            result_at=None if label.result_at is None else iso_time(label.result_at),
            row=label.rows[-1] if label.rows else None,
            rows=len(label.rows),
            value=label.value,
            qualifier=label.qualifier,
            predicted=label.issued.predicted if label.issued else None,
            outcome=outcome,
            message=f"This label {meaning(outcome)}.",
            revisions=label.revisions,
        )
        for label, outcome in zip(page, outcomes_of(connection, model, page), strict=True)
    ]
