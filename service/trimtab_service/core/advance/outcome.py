"""What an advance computed. It crosses a process boundary in embedded mode, so it holds only plain values."""

from dataclasses import dataclass, field
from typing import Any

from trimtab.adapter import Note
from trimtab_service.storage.snapshots import Manifest


@dataclass
class LaneOutcome:
    lane_id: int
    values: dict[str, Any] = field(default_factory=dict)
    """The lane's new row."""
    rewound_to: int | None = None
    traces: dict[int, bytes | None] = field(default_factory=dict)
    held: list[int] = field(default_factory=list)
    released: dict[int, int] = field(default_factory=dict)
    checkpoint: Manifest | None = None
    candidates: str | None = None
    parts: dict[str, bytes] = field(default_factory=dict)
    notes: list[Note] = field(default_factory=list)
    adaptation_seconds: list[float] = field(default_factory=list)
    offer: Manifest | None = None
    """The predictor to publish or propose."""
    cause: str = ""
    failure: dict[str, Any] | None = None


@dataclass
class Outcome:
    model_id: int
    epoch: int
    tags: list[str]
    head: int
    examined: int
    summarised: int
    lanes: list[LaneOutcome]
    rollups: list[dict[str, Any]]
    summary: dict[str, Any]
    failure: dict[str, Any] | None
