"""What an advance computed. It crosses a process boundary, so it holds only plain values."""

from dataclasses import dataclass, field

from trimtab.base.adapter import Note
from trimtab.warnings.watch import Change
from trimtab_service.core.history.step import Taken
from trimtab_service.core.serving.checkpoints import Saved
from trimtab_service.storage.lanes import Losses
from trimtab_service.storage.records import Hold, Lane, Rollup, StoredTrace, Work
from trimtab_service.storage.stats import Failure, Manifest, Move


@dataclass
class Learning:
    """What a lane's events gave, besides its state."""

    losses: Losses
    holds: list[Hold] = field(default_factory=list)
    released: dict[int, int] = field(default_factory=dict)
    """For the seq of each label, where in the log it was released."""
    notes: list[Note] = field(default_factory=list)
    adaptation_seconds: list[float] = field(default_factory=list)


@dataclass(frozen=True)
class Offer:
    """A predictor to publish or propose."""

    manifest: Manifest
    cause: str
    dead_time_rows: int


@dataclass(frozen=True)
class Rebuilt:
    """The served version, made again."""

    manifest: Manifest
    parts: dict[str, bytes]
    dead_time_rows: int
    move: Move | None


@dataclass(kw_only=True)
class LaneOutcome:
    lane: Lane
    """As it now stands."""
    rewound_to: int | None
    learning: Learning
    traces: list[StoredTrace]
    checkpoint: Saved
    offer: Offer | None
    failure: Failure | None


@dataclass(kw_only=True)
class Outcome:
    model_id: int
    tags: list[str]
    head: int
    work: Work
    """With the epoch that the advance started from."""
    lanes: list[LaneOutcome] = field(default_factory=list)
    rollups: list[Rollup] = field(default_factory=list)
    warning_changes: list[Change] = field(default_factory=list)
    new_interim: Lane | None = None
    ended_interim: int | None = None
    rebuilt: Rebuilt | None = None
    history: Taken | None = None
    """The next step through the feed's history. The champion may already have learned it."""
    needs_short_step: bool = False
    """Whether that step can only be taken under the model's lock."""
    waits: bool = False
    """Whether there is no such step until the feed has taken more of an upload."""
