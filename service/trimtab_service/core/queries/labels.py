"""Each label, and what became of it."""

from collections.abc import Sequence
from itertools import dropwhile
from typing import Literal

from typing_extensions import TypedDict

from trimtab.base.readings import Label
from trimtab.labels.outcomes import DISCARDED, SUPERSEDED, meaning
from trimtab.labels.revisions import is_pending
from trimtab_service.core.errors import NotFoundError
from trimtab_service.core.labels.outcomes import outcomes_of
from trimtab_service.core.labels.review import can_decide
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

_NOT_IN_DOUBT = ("learned", "queued", "excluded", "rolled_back", "quarantined")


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
    analysis: str | None
    sample_point: str | None
    units: str | None
    status: str | None
    """These four are as the lab wrote them."""
    beside: int | None
    """For a line that is set aside: the id of the label that stands for its sample."""
    decisions: list[Literal["release", "discard"]]
    """What a person can do that would change its outcome."""


@documented
class ShownRevision(TypedDict):
    value: Label | None
    """Null where the result was withdrawn."""
    at: str | None
    """When it reached Trimtab."""
    who: str | None
    qualifier: str
    timestamp: str | None
    result_at: str | None
    status: str | None


@documented
class LabelDetail(ShownLabel):
    history: list[ShownRevision]
    """Each result that has stood, oldest first."""
    set_aside: list[ShownLabel]
    """The lines for its sample that were not let stand."""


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


def label_detail(service: Service, name: str, label_id: int) -> LabelDetail:
    with service.db.read() as connection:
        model = find_model(connection, name).model
        if (label := labels.by_id(connection, model.id, label_id)) is None:
            raise NotFoundError(f"There is no label {label_id}. GET /labels gives each one's `id`.")
        own, *others = describe_labels(connection, model, [label, *labels.lines_beside(connection, model.id, label_id)])
    stood = dropwhile(lambda each: is_pending(each.result, model.settings.labels), label.history)
    history = [
        ShownRevision(
            value=result.value,
            at=_time(at),
            who=who,
            qualifier=result.qualifier,
            timestamp=_time(result.sampled_at),
            result_at=_time(result.result_at),
            status=result.status,
        )
        for result, at, who in stood
    ]
    return {**own, "history": history, "set_aside": others}


def _time(micros: int | None) -> str | None:
    return None if micros is None else iso_time(micros)


def _decisions(label: StoredLabel, outcome: str) -> list[Literal["release", "discard"]]:
    decisions: list[Literal["release", "discard"]] = []
    if can_decide(label, release=True) and outcome not in _NOT_IN_DOUBT:
        decisions.append("release")
    if can_decide(label, release=False) and outcome not in (DISCARDED, SUPERSEDED):
        decisions.append("discard")
    return decisions


def describe_labels(connection: Connection, model: Model, page: Sequence[StoredLabel]) -> list[ShownLabel]:
    return [
        ShownLabel(
            id=label.id,
            sample_id=label.sample_id,
            timestamp=_time(label.sampled_at),
            result_at=_time(label.result_at),
            row=label.rows[-1] if label.rows else label.row,
            rows=len(label.rows),
            value=label.value,
            qualifier=label.qualifier,
            predicted=label.issued.predicted if label.issued else None,
            outcome=outcome,
            message=f"This label {meaning(outcome)}.",
            revisions=label.revisions,
            analysis=result.analysis,
            sample_point=result.sample_point,
            units=result.units,
            status=result.status,
            beside=label.beside,
            decisions=_decisions(label, outcome),
        )
        for label, outcome in zip(page, outcomes_of(connection, model, page), strict=True)
        for result in [label.result]
    ]
