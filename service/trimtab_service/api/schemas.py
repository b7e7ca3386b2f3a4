"""The shapes of requests and replies. Replies are built as plain dicts for speed, and tests hold them to these."""

from typing import Annotated, Any

from pydantic import BaseModel, ConfigDict, Field, StringConstraints

from trimtab.config import ModelConfig, Section

Value = float | bool | str | None
Place = str | int | None


class Shape(BaseModel):
    model_config = ConfigDict(use_attribute_docstrings=True)


class Change(Section):
    """Why a change is made, for the audit log."""

    reason: Annotated[str, StringConstraints(strip_whitespace=True, min_length=1, max_length=1000)]
    who: Annotated[str, Field(max_length=100)] | None = None
    """A person's name. The log shows it beside the key's."""


class VersionChange(Change):
    version: Annotated[int, Field(ge=1, lt=2**53)] | None = None


class SpanChange(Change):
    start: Annotated[str, Field(max_length=64)] | int
    """An ISO time, or a row number for a model without times. Both ends are included."""
    end: Annotated[str, Field(max_length=64)] | int


class Problem(Shape):
    type: str
    title: str
    status: int
    detail: str
    """The cause, and what to do about it."""


class Notice(Shape):
    code: str
    message: str
    count: int


class Prediction(Shape):
    row: int
    timestamp: str | None
    value: Value
    """Null where there is no prediction; `status` says why."""
    status: str
    """ok, warming_up, filled, repaired, not_running, out_of_range, frozen_input, no_data or failed. More may come."""
    source: str
    """supervised, or the label-free method that answered."""
    version: int
    lower: float | None = None
    upper: float | None = None
    probabilities: dict[str, float] | None = None
    repaired: str | None = None
    """The tag whose reading was replaced."""


class Latest(Prediction):
    age_seconds: float
    issued_at: str


class BatchReply(Shape):
    batch_id: str
    version: int
    predictions: list[Prediction]
    warnings: list[Notice]


class LabelsReply(Shape):
    accepted: int
    warnings: list[Notice]


class Page(Shape):
    next: str
    """Pass it as `after` to get what follows."""


class PredictionPage(Page):
    predictions: list[Prediction]


class Label(Shape):
    id: int
    sample_id: str | None
    timestamp: str | None
    result_at: str | None
    row: int | None
    rows: int
    """How many rows it was matched to."""
    value: Value
    qualifier: str
    predicted: Value
    outcome: str
    message: str
    revisions: int


class LabelPage(Page):
    labels: list[Label]


class Event(Shape):
    """Each `kind` has further fields of its own."""

    id: int
    kind: str
    timestamp: str | None
    recorded_at: str


class AdaptationPage(Page):
    adaptations: list[Event]


class DriftPage(Page):
    drift: list[Event]


class AuditPage(Page):
    audit: list[Event]


class Version(Shape):
    version: int
    created_at: str
    cause: str
    status: str
    serving: bool
    restorable: bool
    learned: int
    algorithm: str


class VersionPage(Page):
    versions: list[Version]


class Scores(Shape):
    scored: int
    mae: float | None = None
    rmse: float | None = None
    coverage: float | None = None
    accuracy: float | None = None
    recall: dict[str, float] | None = None
    confusion: dict[str, dict[str, int]] | None = None
    """Counts, by actual class and then predicted class."""
    baselines: dict[str, float | None]


class Metrics(Scores):
    """Over all scored labels."""

    recent: Scores
    """Over the last 100."""
    latest: Scores
    """Over the last 20."""


class Counts(Shape):
    rows: int
    labels: int
    learned: int
    quarantined: int
    failures: int
    corrections: int
    mechanisms: dict[str, int]


class Attention(Shape):
    severity: str
    code: str
    message: str


class Exclusion(Shape):
    id: int
    start: Place
    end: Place
    who: str
    when: str
    reason: str


class ModelStatus(Shape):
    name: str
    config: ModelConfig
    version: int
    mode: str
    """warming_up, adapting, label_free, rebuilding, approval, frozen or not_running."""
    health: str
    """ok, notice, warning or critical."""
    attention: list[Attention]
    frozen: bool
    proposed_version: int | None
    pending: int
    """Events that the worker has not examined."""
    waiting: dict[str, int]
    error: str | None
    counts: Counts
    metrics: Metrics
    feed: dict[str, Any]
    inputs: dict[str, Any] | None
    label_free: dict[str, Any] | None
    drift: dict[str, Any] | None
    challengers: list[str]
    exclusions: list[Exclusion]
    created_at: str


class Fleet(Shape):
    models: list[ModelStatus]


class Influence(Shape):
    tag: str
    share: float
    effect: float
    direction: int


class Member(Shape):
    member: str
    weight: float


class Explanation(Shape):
    version: int
    source: str
    message: str
    tags: list[Influence]
    members: list[Member]


class Sample(Shape):
    row: int
    timestamp: str | None
    score: float
    reason: str


class Samples(Shape):
    samples: list[Sample]


class Comparison(Shape):
    labels: int
    metric: str
    champion: float | None
    challenger: float | None
    verdict: str
    """better, worse, no_clear_difference or too_few_labels."""


class Challenger(Comparison):
    name: str
    settings: dict[str, Any]
    pending: int
    learned: int


class Proposal(Comparison):
    version: int


class Challengers(Shape):
    challengers: list[Challenger]
    proposal: Proposal | None
    """The version that waits for approval, beside the one that is served."""


class Health(Shape):
    status: str
    redis: str | None = None
