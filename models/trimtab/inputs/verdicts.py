"""What mended readings mean for a prediction: how much wider its interval is, and whether it is still `ok`.

Everything is measured against the half-width that was usual before the fault, so that no fault can hide behind the
interval that it has widened.
"""

from statistics import NormalDist
from typing import NamedTuple

import numpy as np

from trimtab.base.arrays import Floats, Ints
from trimtab.base.rows import Status, Statuses, TagState
from trimtab.inputs.knowledge import InputKnowledge
from trimtab.inputs.mending.mender import Mended
from trimtab.inputs.mending.reporting import HARMLESS, OUTSIDE, RECOVERING

WIDEST = 1.5
"""The most that a fault may widen an interval that is still of use."""
MATERIAL = 0.75
"""In usual half-widths. A smaller loss is not why an interval is wide."""
_LEARNING_LABELS, _WIDENING_LABELS = 40, 10
_STATUS_OF = np.zeros(RECOVERING + 1, np.uint8)
for _state, _status in {
    TagState.GAP: Status.FILLED,
    TagState.MISSING: Status.FILLED,
    TagState.STUCK: Status.STUCK,
    TagState.IMPLAUSIBLE: Status.IMPLAUSIBLE,
    TagState.SHIFTED: Status.CONTRADICTS,
    TagState.RETURNING: Status.RECOVERING,
    TagState.SUSPECT: Status.CONTRADICTS,
    HARMLESS: Status.CONTRADICTS,
    OUTSIDE: Status.OUTSIDE,
    RECOVERING: Status.RECOVERING,
}.items():
    _STATUS_OF[_state] = _status


class Verdicts(NamedTuple):
    status: Statuses
    """0 where the row may be acted on."""
    tags: Ints
    """The tag that weighs most in each row."""
    half_widths: Floats
    losses: Floats
    """What the faults alone would make the half-width."""


def judge(known: InputKnowledge | None, mended: Mended, half_widths: Floats, level: float) -> Verdicts:
    """`half_widths` are the model's own, in the target's units; NaN where it has none, as a classifier never does."""
    if known is None or known.sensitivity is None:
        # Nothing is known of what a tag is worth, so none can be spared.
        missing = mended.states == TagState.MISSING
        status = (missing.any(axis=1) * Status.FILLED).astype(np.uint8)
        return Verdicts(status, missing.argmax(axis=1), half_widths, np.zeros(len(status)))
    own = np.where(np.isnan(half_widths), known.yardstick, half_widths)
    # Labels that all came at once have met no interval, and the yardstick is then only a guess.
    usual = known.yardstick if known.usual_half_width > 0 else np.minimum(own, known.yardstick)
    lost = (NormalDist().inv_cdf((1 + level) / 2) * mended.losses) ** 2
    # The plant itself going somewhere new is the model's to allow for.
    disputed = np.where(mended.states == OUTSIDE, 0.0, mended.disputes**2)
    weights = lost + mended.disputes**2
    tags, rows = weights.argmax(axis=1), np.arange(len(lost))

    # As labels of mended rows are learned, the model's own interval comes to hold the loss.
    with np.errstate(invalid="ignore"):
        grown = np.fmax(own**2 - usual**2, 0) * -np.expm1(-known.learned_without[tags] / _WIDENING_LABELS)
    to_learn = np.exp(-known.learned_without / _LEARNING_LABELS)
    unlearned, in_dispute = (lost * to_learn).sum(axis=1), disputed.sum(axis=1)
    widened, losses = np.sqrt(own**2 + np.maximum(unlearned - grown, 0) + in_dispute), np.sqrt(unlearned + in_dispute)

    doubtful = (widened > WIDEST * usual) & (losses > MATERIAL * usual)
    allowed = np.where(mended.states[rows, tags] == OUTSIDE, WIDEST, 1.0) * np.minimum(own, usual)
    doubtful |= mended.disputes.max(axis=1) > allowed
    status = _STATUS_OF[mended.states[rows, tags]] * doubtful
    return Verdicts(status, tags, np.where(np.isnan(half_widths), np.nan, widened), losses)
