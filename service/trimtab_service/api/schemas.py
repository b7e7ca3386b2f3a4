"""The bodies of requests, and the replies that a door puts together. The use cases have the shapes of their own."""

from typing import Annotated, NotRequired

from pydantic import BeforeValidator, Field, StringConstraints
from typing_extensions import TypedDict

from trimtab.base.config import Section
from trimtab.base.readings import Label
from trimtab_service.core.queries.feeds import FeedStatus
from trimtab_service.core.queries.histories import Event
from trimtab_service.core.queries.predictions import Page
from trimtab_service.core.shapes import NoticeList, documented
from trimtab_service.core.shapes.status import ModelStatus
from trimtab_service.export.prediction import Prediction

Count = Annotated[int, Field(ge=0, lt=2**53)]


class Expect(Section):
    """What you saw when you decided. If anything of it has changed, the answer is 409 and nothing is done."""

    last_change: Count | None = None
    """As in the model's status. It moves with each change that a person makes."""
    version: Count | None = None
    """The version that is served."""
    outcome: Annotated[str, Field(max_length=64)] | None = None
    """Of the label that is being released or discarded."""
    value: Label | None = None
    """Of that label."""


class Change(Section):
    """Why a change is made, for the audit log."""

    reason: Annotated[str, StringConstraints(strip_whitespace=True, min_length=1, max_length=1000)]
    who: Annotated[str, Field(max_length=100)] | None = None
    """A person's name. The log shows it beside the key's."""
    expect: Expect = Expect()


class VersionChange(Change):
    version: Annotated[int, Field(ge=1, lt=2**53)] | None = None


class SeenLabel(Section):
    """A label's `id`, and if you like, what you saw of it."""

    id: Count
    outcome: Annotated[str, Field(max_length=64)] | None = None
    value: Label | None = None


def _as_seen(given: object) -> object:
    return given if isinstance(given, dict) else {"id": given}


class LabelsChange(Change):
    labels: Annotated[
        list[Annotated[SeenLabel, BeforeValidator(_as_seen, json_schema_input_type=SeenLabel | Count)]],
        Field(min_length=1, max_length=4000),
    ]


class SpanChange(Change):
    start: Annotated[str, Field(max_length=64)] | int
    """An ISO time, or a row number for a model without times. Both ends are included."""
    end: Annotated[str, Field(max_length=64)] | int


@documented
class Problem(TypedDict):
    type: str
    title: str
    status: int
    detail: str
    """The cause, and what to do about it."""
    setting: NotRequired[str]
    """The setting that cures it, if one does."""


class ModelPredictions(TypedDict):
    version: int
    predictions: list[Prediction]


class BatchReply(ModelPredictions):
    batch_id: str
    warnings: NoticeList


class FeedReply(TypedDict):
    batch_id: str
    warnings: NoticeList
    models: dict[str, ModelPredictions]


class AdaptationPage(Page):
    adaptations: list[Event]


class DriftPage(Page):
    drift: list[Event]


class WarningPage(Page):
    warnings: list[Event]


class AuditPage(Page):
    audit: list[Event]


class Fleet(TypedDict):
    models: list[ModelStatus]


class Feeds(TypedDict):
    feeds: list[FeedStatus]


class Health(TypedDict):
    status: str
    redis: NotRequired[str | None]
