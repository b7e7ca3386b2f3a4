"""What the revisions that a lane has not seen yet mean for it."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from trimtab_service.core.log.writer import (
    DAMAGE,
    EXCLUSION,
    LATE,
    LATE_UNLABELLED,
    NUDGE,
    OUTDATED,
    RETEST,
    ROLLBACK,
)
from trimtab_service.storage.records import Lane, Revision

REBUILD = "rebuild"
_SMALL = {RETEST, EXCLUSION, NUDGE, LATE, LATE_UNLABELLED}


@dataclass(frozen=True)
class Start:
    lane: Lane
    """With the revisions taken in."""
    redo_from: int
    """The first place in the log whose learning no longer stands."""
    damaged: bool = False
    """Whether the parts that SQL has cannot be relied on."""
    state_is_usable: bool = True
    """Whether the state from before the revisions is good enough to go on with, until the past has been replayed."""
    most_inherited: int | None = None
    """For an imported version that was held back: how many labels it had learned."""


def after_revisions(lane: Lane, revisions: Sequence[Revision], head: int) -> Start:
    lane, redo_from, reasons = replace(lane, revised_through=head), head + 1, set()
    for revision in revisions:
        if revision.lane_id not in (None, lane.id):
            continue
        reasons.add(revision.reason)
        if revision.redo_from is not None:
            redo_from = min(redo_from, revision.redo_from)
        if revision.reason == ROLLBACK:
            # The old version is already served. It stays until something new is learned.
            lane.unpublished, lane.replay_until = None, revision.seq
        elif revision.reason in (DAMAGE, OUTDATED) or (
            revision.reason != LATE_UNLABELLED
            and revision.redo_from is not None
            and revision.redo_from <= max(lane.position, lane.replay_until)
        ):
            lane.unpublished = REBUILD
    return Start(lane, redo_from, damaged=DAMAGE in reasons, state_is_usable=reasons <= _SMALL)
