"""What the newest predictions say of the model now, without any label."""

import numpy as np

from trimtab.base.rows import STATUS_NAMES, TAG_STATE_NAMES, Predictions, TagState
from trimtab.output.off_spec import t_quantile

_KEPT_PER_ROW = 0.99


def expected_error(issued: Predictions, level: float, before: float | None) -> float | None:
    """The mean absolute error that the newest interval implies, or a classifier's chance of being wrong lately."""
    if issued.probabilities is None:
        lower, upper = issued.between(len(issued) - 1, len(issued)).bounds
        # With four degrees of freedom, the mean size of Student's t is 1.
        error = (upper.item() - lower.item()) / 2 / t_quantile(level)
        return error if error == error else None
    doubts = 1 - issued.probabilities[np.isfinite(issued.value)].max(axis=1, initial=0)
    if not len(doubts):
        return before
    weights = (1 - _KEPT_PER_ROW) * _KEPT_PER_ROW ** np.arange(len(doubts))[::-1]
    return float(weights @ doubts + (1 - weights.sum()) * (doubts.mean() if before is None else before))


def bad_tags(issued: Predictions) -> dict[str, str]:
    """What is wrong with each tag of the last row. A short gap is nothing wrong."""
    last = len(issued) - 1
    found = {one.tag: TAG_STATE_NAMES[one.state] for one in issued.troubles(last) if one.state != TagState.GAP}
    if issued.faults is not None and (blamed := issued.faults.item(last)) >= 0:
        found.setdefault(issued.fault_tags[blamed], STATUS_NAMES[issued.status.item(last)])
    return found
