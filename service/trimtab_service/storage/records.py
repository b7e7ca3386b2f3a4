"""One type for the rows of each table. `schema` has their columns, under the same names."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass, field
from functools import lru_cache
from typing import Any, NamedTuple

from pydantic import JsonValue

from trimtab.base.adapter import Note
from trimtab.base.config import ModelConfig
from trimtab.base.errors import Notice
from trimtab.base.readings import Label, LabResult
from trimtab.labels.scores import Tally
from trimtab_service.storage.stats import (
    Failure,
    FeedStats,
    LaneSummary,
    Manifest,
    ModelStats,
    Plan,
    RolledBack,
    WorkSummary,
)

LearningSettings = dict[str, JsonValue]


@lru_cache(maxsize=2048)
def parse_config(text: str) -> ModelConfig:
    """The cache only saves time: two calls may give different objects for the same text."""
    return ModelConfig.model_validate_json(text)


@dataclass(slots=True)
class Feed:
    id: int
    name: str | None
    """None for a model's own feed, which that model's settings describe."""
    created_at: int
    config: str | None
    stats: FeedStats


@dataclass(slots=True)
class Model:
    id: int
    name: str
    feed_id: int
    created_at: int
    head: int
    records: int
    version: int
    last_version: int
    frozen: bool
    due_at: int
    """When the worker should look at what is pending, at the latest."""
    pulse: ModelStats
    plan: Plan
    config: str

    @property
    def stats(self) -> ModelStats:
        return self.pulse

    @property
    def settings(self) -> ModelConfig:
        return parse_config(self.config)

    @property
    def regression(self) -> bool:
        return self.settings.task == "regression"

    @property
    def held_back(self) -> bool:
        """Whether what it learns waits for a person."""
        return self.frozen or bool(self.settings.approval)

    @property
    def readings_wait(self) -> bool:
        return self.stats.rebuild is not None and not self.stats.rebuild["answers"]

    @property
    def rebuilds_in_place(self) -> bool:
        """Whether the very version that is served is being made again. Else the next version will replace it."""
        return self.stats.rebuild is not None and (self.held_back or self.stats.rebuild["chosen"])


@dataclass(slots=True)
class Work:
    """How far the worker has come with a model."""

    epoch: int
    examined: int
    summarised: int
    failure: Failure | None
    summary: WorkSummary


class ModelView(NamedTuple):
    """A model with what stands around it, as of one moment."""

    model: Model
    work: Work
    feed: Feed

    @property
    def pending(self) -> int:
        """Events that the worker has not examined, and rows of the feed's history that the model has yet to take."""
        history = 0 if self.model.stats.adopted_results is None else 1 + self.feed.stats.rows - self.model.stats.rows
        return self.model.head - self.work.examined + history + len(self.feed.stats.uploads)


@dataclass(slots=True)
class Batch:
    feed_id: int
    batch_id: str
    first_row: int
    row_count: int
    version: int
    """Of the model whose own feed it is."""
    arrived_at: int
    digest: str
    warnings: list[Notice]
    sent_times: list[int] | None
    """The times in the order they were sent, where the batch's rows are not simply those."""


@dataclass(slots=True)
class FeedResult:
    """A lab result that a feed keeps for models that are behind it, or yet to be made."""

    feed_id: int
    number: int
    key: str
    rows_before: int
    """0 also where its arrival says nothing, as for a lab's whole history in one file."""
    arrived_at: int
    result: LabResult
    author: str | None = None


class Issued(NamedTuple):
    """What was said about a label's rows when they came: by the model, and by the baselines."""

    predicted: Label
    half_width: float | None
    last: Label | None
    usual: Label | None
    static: float | None = None


@dataclass(slots=True)
class Pair:
    """A label that met a prediction."""

    id: int
    sample_id: str | None
    sampled_at: int | None
    place: int
    value: Label
    issued: Issued


class Stood(NamedTuple):
    """One of a sample's results, with when it came and from whom. Neither is known for all that old formats hold."""

    result: LabResult
    at: int | None
    who: str | None


_DETAILS = ("analysis", "sample_point", "status", "units", "day", "hour_repeats", "from_file")


@dataclass(slots=True)
class StoredLabel:
    """A sample with the result that stands, or a line that is set aside. Those outside the log have the `seq` 0."""

    model_id: int
    id: int
    seq: int
    group_end: int
    """The seq of the last of the labels that are learned together with it."""
    value: Label | None
    qualifier: str
    row: int | None
    sampled_at: int | None
    result_at: int | None
    sample_id: str | None
    arrived_at: int
    revisions: int
    trusted: bool
    outcome: str
    first_place: int
    place: int
    rows: list[int]
    known_through: int
    """How far the log reached when its rows were predicted."""
    issued: Issued | None
    details: dict[str, Any] | None = None
    """The result's other fields, where the lab gave them."""
    author: str | None = None
    stood_at: int | None = None
    """When the result that stands came."""
    earlier: list[dict[str, Any]] | None = None
    """The results that stood before it, oldest first, each with the fields of a `Stood`."""
    set_aside_as: str | None = None
    """Why this line is no sample's result. It stays when a person discards the line."""
    beside: int | None = None
    """The id of the label that this line contests."""

    @classmethod
    def of(cls, model_id: int, history: Sequence[Stood], arrived_at: int, outcome: str) -> "StoredLabel":
        """Not yet in the log, and without rows."""
        result, stood_at, author = history[-1]
        place = (result.row or 0) if result.sampled_at is None else result.sampled_at
        return cls(
            model_id=model_id,
            id=0,
            seq=0,
            group_end=0,
            value=result.value,
            qualifier=result.qualifier,
            row=result.row,
            sampled_at=result.sampled_at,
            result_at=result.result_at,
            sample_id=result.sample_id,
            arrived_at=arrived_at,
            revisions=0,
            trusted=False,
            outcome=outcome,
            first_place=place,
            place=place,
            rows=[],
            known_through=0,
            issued=None,
            details={name: given for name in _DETAILS if (given := getattr(result, name))} or None,
            author=author,
            stood_at=stood_at,
            earlier=[{"result": asdict(each.result), "at": each.at, "who": each.who} for each in history[:-1]] or None,
        )

    @property
    def result(self) -> LabResult:
        return LabResult(
            self.value,
            row=self.row,
            sampled_at=self.sampled_at,
            result_at=self.result_at,
            sample_id=self.sample_id,
            qualifier=self.qualifier,
            **(self.details or {}),
        )

    @property
    def history(self) -> list[Stood]:
        earlier = [Stood(LabResult(**each["result"]), at=each["at"], who=each["who"]) for each in self.earlier or ()]
        return [*earlier, Stood(self.result, at=self.stood_at, who=self.author)]


@dataclass(slots=True)
class Revision:
    """What was learned from `redo_from` on, and the scores at `places`, no longer stand."""

    model_id: int
    seq: int
    reason: str
    redo_from: int | None
    lane_id: int | None
    places: list[int]


@dataclass(slots=True)
class Lane:
    """One configuration working through a model's log. The champion has no name or settings of its own."""

    id: int
    model_id: int
    name: str | None
    settings: LearningSettings | None
    position: int
    replay_until: int
    revised_through: int
    saves: int = 0
    unpublished: str | None = None
    """The cause of the version that it has yet to offer."""
    quarantined: list[int] = field(default_factory=list)
    summary: LaneSummary = field(default_factory=LaneSummary)
    reigns: list[list[int | None]] = field(default_factory=list)
    """The spans of rows, as [first, end], that it answered as champion. The last one's end is None while it is."""
    served_version: int | None = None
    """What it served when it was replaced, if its later learning was being held back."""
    arrival: int | None = None
    """For one that came from a file: which of the model's inheritances it starts from."""
    learns_after: int | None = None
    """The time at which that file's rows end."""


@dataclass(slots=True)
class Checkpoint:
    lane_id: int
    number: int
    position: int
    effort: int
    """What a replay from the very start to here takes, counted in rows."""
    created_at: int
    snapshot: Manifest
    candidates: str | None


@dataclass(slots=True)
class Hold:
    """A label that a lane did not learn: a suspect one until it is released, or one that it refused."""

    lane_id: int
    label_seq: int
    held_seq: int
    released_seq: int | None
    refusal: str | None


@dataclass(slots=True)
class StoredTrace:
    lane_id: int
    first_row: int
    last_row: int
    seq: int
    """Of its last block."""
    needed_until: int
    """The seq of the last label that learns from it."""
    data: bytes | None


@dataclass(slots=True)
class Version:
    model_id: int
    version: int
    created_at: int
    cause: str
    status: str
    config: str
    learned: int
    learned_through: int
    stands_through: int
    """The labels after this place in the log came after the version."""
    as_of: int
    """It knows nothing of the revisions after this place."""
    restores: int | None
    """The earlier version that it serves again."""
    kept: bool
    restorable: bool
    rolled_back: list[RolledBack]
    snapshot: Manifest | None
    """Without one, a restorable version is rebuilt from the log when it is served."""


@dataclass(slots=True)
class Entry:
    """A line of one of a model's histories."""

    model_id: int
    seq: int
    stream: str
    kind: str
    place: int
    created_at: int
    data: Note


@dataclass(slots=True)
class Rollup:
    model_id: int
    series: str
    width: int
    start: int
    data: Tally


@dataclass(slots=True)
class ApiKey:
    name: str
    digest: str
    role: str
    models: list[str] | None
    feeds: list[str] | None
    created_at: int
    revoked: bool
    expires_at: int | None = None


@dataclass(slots=True)
class Session:
    """A person who has signed in through the provider."""

    digest: str
    name: str
    role: str
    expires_at: int
