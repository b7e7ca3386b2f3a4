"""The small values that are stored as JSON beside a feed, a model or a lane. Field names are stored."""

from dataclasses import dataclass, field
from typing import Any, NotRequired

from typing_extensions import TypedDict

from trimtab.base.adapter import Note
from trimtab.base.errors import Notice
from trimtab.base.snapshot import LEARNED_FORMAT
from trimtab.evaluation.baselines import Baselines
from trimtab.feed.target_column import TargetColumn
from trimtab.labels.scores import Tally
from trimtab.labels.source import LabSource


@dataclass(kw_only=True)
class RowStats:
    """Which rows a feed or a model has."""

    timestamped: bool | None = None
    rows: int = 0
    first_row: int = 0
    """Retention has dropped rows before this one."""
    first_place: int | None = None
    last_place: int | None = None
    forgotten_through: int | None = None
    """The latest place of anything that retention has dropped."""
    open_from: int = 0
    """The rows from this one on are not sealed yet."""
    open_since: int | None = None
    """When the first of those arrived."""
    amendments: int = 0
    """How often late readings have changed the rows."""
    bookmarks: dict[str, int] = field(default_factory=dict)
    """The last delivery of each sender that numbers them."""

    def add_rows(self, count: int, first_place: int, last_place: int) -> None:
        self.rows += count
        self.first_place = first_place if self.first_place is None else min(self.first_place, first_place)
        self.last_place = last_place if self.last_place is None else max(self.last_place, last_place)


class Progress(TypedDict):
    done: int
    total: int


class QueuedUpload(TypedDict):
    id: str
    batch_id: str | None
    """None if the feed has had these readings, and only lab results are left."""
    parts: int
    taken: int
    rows: int
    rows_taken: int
    first_row: int | None
    sender_at: int
    """When a request last worked on it."""
    is_history: bool
    label_delay: int
    label_batch: int
    author: str | None
    warnings: list[Notice]


@dataclass(kw_only=True)
class FeedStats(RowStats):
    tags: list[str] = field(default_factory=list)
    rows_at: int | None = None
    """When readings last came that were newer than all before."""
    feed_gap: float = 0.0
    """The usual time between such requests, by the wall clock."""
    spacing: int = 0
    """The usual time between rows, lately."""
    lab_results: int = 0
    sources: dict[str, int] = field(default_factory=dict)
    """When each sender that gave its name last delivered."""
    loading: Progress | None = None
    """How far a history has been sent, until it is whole or long given up."""
    loaded_at: int = 0
    category_names: dict[str, str] = field(default_factory=dict)
    """The text of each code that stands for a category, by the code's digits."""
    layout: dict[str, list[str]] = field(default_factory=dict)
    """What deliveries have proved about how they are written, such as their date order."""
    repeated_hour: dict[str, Any] | None = None
    """What came when the clocks last went back, for some days after."""
    last_change: int = 0
    """How often a person has changed a shared feed's settings."""
    changed_by: str = ""
    """Who did last, and what they changed."""
    unnamed_analysis: str | None = None
    """What lab results without an analysis have been taken as."""
    amended: list[list[int]] = field(default_factory=list)
    """For models that were away: the number of each recent amendment, and the first and last time that it changed."""
    uploads: list[QueuedUpload] = field(default_factory=list)
    """Stored whole, and not yet taken in full."""

    @property
    def is_taking_a_batch(self) -> bool:
        return any(not upload["is_history"] for upload in self.uploads)

    @property
    def rows_to_come(self) -> int:
        return sum(max(upload["rows"] - upload["rows_taken"], 0) for upload in self.uploads)


class Restore(TypedDict):
    """How far a model's histories reached in a backup that was restored."""

    at: int
    rows: int
    records: int
    head: int
    versions: int


class Deletion(TypedDict):
    at: int
    who: str
    reason: str
    feed: str | None
    """The shared feed that a model read."""


class Signed(TypedDict):
    who: str
    when: str
    reason: str


class Shelf(Signed):
    until: int


class OpenWarning(TypedDict):
    """As it was when it opened."""

    code: str
    tag: str | None
    severity: str
    message: str
    opened_at: int
    place: int
    notified: bool
    acknowledged: NotRequired[Signed]


class StoredFinding(TypedDict):
    """A warning of the library's that stands, and the place at which it began."""

    kind: str
    tag: str | None
    reason: str
    place: int


class StaticFit(TypedDict):
    """The static baseline's equation, kept so that it need not be fitted for every label."""

    labels: int
    through: int
    """How many labels there were, and the last one's place in the log."""
    tags: int
    """A checksum of the names that it could choose from."""
    model: dict[str, Any]


class Rebuild(TypedDict):
    cause: str
    """As the end of a sentence that starts with "rebuilt"."""
    chosen: bool
    """A person asked for this very version, so a newer one will not do."""
    answers: bool
    """Its values are known already, and only its checks of the readings are missing."""


class Move(TypedDict):
    rows: int
    size: float
    """The mean change over the interval's half-width, or for a classifier the share of rows that changed class."""


@dataclass(kw_only=True)
class ModelStats(RowStats):
    first_record: int = 0
    archived_through: int = 0
    """The labels up to here in the log are only a record. Their rows may be gone, so none is joined or learned."""
    running: bool = True
    frozen_tags: list[str] = field(default_factory=list)
    troubled_through: int | None = None
    """The last row whose prediction was doubtful or missing for a fault."""
    bad_tags: dict[str, str] = field(default_factory=dict)
    """What is wrong with each tag of the newest row."""
    expected_error: float | None = None
    new_tags: dict[str, int] = field(default_factory=dict)
    """When the feed gained each tag that `features` leaves out."""
    remembered: int = 0
    """The stored memory has seen this many rows."""
    prompt_through: int = 0
    """The worker should not put off the log up to here."""
    rows_put_off: int = 0
    labels: int = 0
    learned: int = 0
    dead_time_rows: int = 0
    """These two are of the version that is served."""
    labels_waiting: int = 0
    labels_set_aside: dict[str, int] = field(default_factory=dict)
    """How many wait for a decision, by their outcome."""
    lab_source: LabSource = field(default_factory=LabSource)
    labels_at: int | None = None
    last_label_seq: int = 0
    rows_since_label: int = 0
    label_gaps: list[int] = field(default_factory=list)
    """Running rows between the last few arrivals of labels."""
    baselines: Baselines = field(default_factory=Baselines)
    static_fit: StaticFit | None = None
    target_column: TargetColumn = field(default_factory=TargetColumn)
    history_delay: int = 0
    """The labels in the feed's history count as known no sooner than so many rows after their own."""
    history_batch: int = 1
    """And only so many rows at a time."""
    adopted_results: int | None = None
    """While the model works through its feed's history: how many of the feed's lab results it has had."""
    last_change: int = 0
    """The audit entry of the last change that a person made."""
    handled: dict[str, int] = field(default_factory=dict)
    """For each warning's key, the audit entry by which a person last acknowledged, shelved or unshelved it."""
    served_from: int = 0
    """The first row that the served version has answered."""
    outdated: str | None = None
    """What the served version has learned that no longer stands."""
    learned_format: int = LEARNED_FORMAT
    inherits_through: int | None = None
    """Up to this place in the log, a replay needs what the model has inherited from an earlier release."""
    rebuild: Rebuild | None = None
    """While the version that is served is being made again."""
    rebuilds: int = 0
    moved: Move | None = None
    """What the last such rebuild did to the recent predictions, if there were any to compare."""
    unaccepted: bool = False
    """They moved so far, for a version that is held back, that a person must accept it."""
    restores: list[Restore] = field(default_factory=list)
    warnings: dict[str, OpenWarning] = field(default_factory=dict)
    shelves: dict[str, Shelf] = field(default_factory=dict)
    """These two are by the warning's key."""

    @property
    def last_decision(self) -> int:
        """What a person who looks now has seen."""
        return max([self.last_change, *self.handled.values()])

    def __post_init__(self) -> None:
        if isinstance(self.baselines, dict):
            self.baselines = Baselines(**self.baselines)
        if isinstance(self.lab_source, dict):
            self.lab_source = LabSource(**self.lab_source)
        if isinstance(self.target_column, dict):
            self.target_column = TargetColumn(**self.target_column)


class Exclusion(TypedDict):
    id: int
    low: int
    high: int
    who: str
    when: str
    reason: str


RolledBack = list[int]
"""A span of the log as [after, through], followed by the low and high place of each span of rows that it spares."""


@dataclass(kw_only=True)
class Plan:
    """What people have decided that the model must not learn from."""

    rolled_back: list[RolledBack] = field(default_factory=list)
    exclusions: list[Exclusion] = field(default_factory=list)


class Failure(TypedDict):
    message: str
    head: NotRequired[int]
    seq: NotRequired[int]
    """The event that will be tried again."""
    attempts: NotRequired[int]
    crashes: NotRequired[int]
    careful_until: NotRequired[int]


class WorkSummary(TypedDict, total=False):
    """The worker's counters. They live in SQL, so that every replica reports the same."""

    metrics: Tally
    failures: int
    choices: Tally
    latency: list[int]
    latency_total: float
    drift: Note
    statuses: dict[str, int]
    """How many predictions were issued with each."""
    labels_since_fault: int
    """Since a faulty tag was last warned of; absent if none has been."""
    watch: str
    """The state of the library's warnings, as a snapshot in base 64."""
    findings: list[StoredFinding]


class LaneSummary(TypedDict, total=False):
    learned: int
    learned_through: int
    partial_batch: int
    held: int
    inputs: Note | None
    label_free: Note | None
    findings: list[StoredFinding]
    moves: list[float]
    """During a rebuild: how far its latest answers lie from those that were issued."""


class Manifest(TypedDict):
    """The parts of a snapshot."""

    root: str
    parts: list[str]
    size: int
    partial: NotRequired[bool]
    """It came from an earlier release, and has the model but no checks of the readings."""
