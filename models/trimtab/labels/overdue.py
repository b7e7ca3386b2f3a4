"""When labels are overdue. The lab's own pace decides, so the rule holds at any row rate."""

from collections.abc import Sequence
from statistics import median_low

from trimtab.base.config import LabelFreeConfig

_GAPS_KEPT = 15
_USUAL_GAPS = 3
_HISTORY_LABELS = 5


def with_gap(gaps: Sequence[int], rows_since_label: int, labels: int = 1) -> tuple[int, ...]:
    """The latest gaps between arrivals of labels, in rows, once so many `labels` have come together."""
    if not gaps and labels >= _HISTORY_LABELS and rows_since_label >= labels:
        # A history that is loaded in one go tells the lab's pace by its samples, until arrivals do.
        return (rows_since_label // labels,) * 2
    return (*gaps[1 - _GAPS_KEPT :], rows_since_label) if rows_since_label else tuple(gaps)


def overdue_after(gaps: Sequence[int], config: LabelFreeConfig) -> int:
    """Labels are overdue once more rows than this have come without one."""
    # One gap alone may have been an outage, so it is not yet typical.
    if len(gaps) < 2 or (config.mode == "always" and config.patience == 0):
        return config.patience
    return max(config.patience, _USUAL_GAPS * median_low(gaps))
