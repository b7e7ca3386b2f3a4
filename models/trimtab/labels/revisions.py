"""Which of a sample's results stands."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import dropwhile

from trimtab.base.config import LabelsConfig
from trimtab.base.readings import LabResult, class_key
from trimtab.labels.outcomes import NOT_FINAL, REPEAT
from trimtab.labels.statuses import is_early, is_final, is_withdrawn

STANDS, AGAIN, STALE = "stands", "again", "stale"


def judge(line: LabResult, history: Sequence[LabResult], labels: LabelsConfig) -> str:
    """`STANDS`, `AGAIN`, `STALE`, or the outcome with which the line is set aside.

    `history` holds the results that have stood for the sample, oldest first.
    """
    standing = history[-1]
    if says_the_same(line, standing, labels):
        return AGAIN
    newest = max((result.result_at for result in history if result.result_at is not None), default=None)
    later_by = 0 if line.result_at is None or newest is None else line.result_at - newest
    if later_by < 0:
        return STALE
    keeps_value = same_value(line, standing) and line.sampled_at == standing.sampled_at
    if not later_by and line.from_file:
        # A blank that was never reported is what an export showed before the result came.
        was_pending = is_pending(line, labels) and standing.result_at is not None
        if was_pending or any(says_the_same(line, result, labels) for result in history):
            return AGAIN if keeps_value else REPEAT
    if _is_unproven(line, labels) and _stage(standing, labels) == "final":
        if not later_by and is_early(line.status) and (keeps_value or line.value is None):
            return STALE
        # A retest that is under way leaves the final result standing. Doubt about that very result does not.
        return STANDS if keeps_value or line.value is None else NOT_FINAL
    return STANDS


def says_the_same(one: LabResult, other: LabResult, labels: LabelsConfig) -> bool:
    same_place = one.row == other.row if one.sampled_at is None else one.sampled_at == other.sampled_at
    return same_place and same_value(one, other) and _stage(one, labels) == _stage(other, labels)


def same_value(one: LabResult, other: LabResult) -> bool:
    if one.value is None or other.value is None:
        return one.value is other.value
    return class_key(one.value) == class_key(other.value) and one.qualifier == other.qualifier


def is_pending(result: LabResult, labels: LabelsConfig) -> bool:
    """Whether a sample's first line only says that it was taken."""
    return _stage(result, labels) == "blank" and result.result_at is None


def reported(history: Sequence[LabResult], labels: LabelsConfig) -> list[LabResult]:
    """Without the blanks from before the first result came."""
    return list(dropwhile(lambda result: is_pending(result, labels), history))


def confirmed(standing: LabResult, line: LabResult) -> LabResult:
    """With what a line that says the same adds: an id, or a later result time."""
    times = [time for time in (standing.result_at, line.result_at) if time is not None]
    return replace(standing, result_at=max(times, default=None), sample_id=standing.sample_id or line.sample_id)


def _stage(result: LabResult, labels: LabelsConfig) -> str:
    if result.value is None:
        return "withdrawn" if is_withdrawn(result.status, labels) else "blank"
    return "final" if is_final(result.status, labels) else "early" if is_early(result.status) else "doubted"


def _is_unproven(result: LabResult, labels: LabelsConfig) -> bool:
    return not is_final(result.status, labels) and not is_withdrawn(result.status, labels)
