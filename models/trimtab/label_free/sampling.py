"""Which recent rows are most worth sending to the lab."""

import numpy as np

from trimtab.base.arrays import Floats

_ROUTINE = "Nothing stands out here; a label would be a routine check."
_NOTABLE = 0.25


def worth_labelling(
    x: Floats,
    host_probabilities: Floats | None,
    adapted_probabilities: Floats | None,
    unusual: Floats,
    spread: Floats | None,
    count: int,
) -> list[tuple[int, float, str]]:
    """Up to `count` of the rows, which are in time order, as (index, score from 0 to 1, reason), best first.

    Each pick lowers the score of the rows that are close to it in time or in their readings.
    """
    if not len(x):
        return []
    signals = {"The inputs are unlike the training data.": _above_usual(unusual)}
    if spread is not None and (typical := np.mean(spread)) > 0:
        signals["The model's members disagree more than usual."] = _above_usual(spread / (2 * typical))
    if host_probabilities is not None and host_probabilities.shape[1] > 1:
        second, first = np.sort(host_probabilities, axis=1)[:, -2:].T
        signals["The model is torn between two classes."] = 0.8 * (1 - (first - second))
    if host_probabilities is not None and adapted_probabilities is not None:
        differ = host_probabilities.argmax(axis=1) != adapted_probabilities.argmax(axis=1)
        signals["The supervised and the adapted model disagree; a label shows which is right."] = differ * (
            0.8 + 0.2 * adapted_probabilities.max(axis=1)
        )
    reasons, strengths = list(signals), np.array(list(signals.values()))
    scores = 1 - 0.99 * np.prod(1 - strengths, axis=0)

    deviation = x.std(axis=0)
    standard = (x - x.mean(axis=0)) / np.where(deviation > 0, deviation, 1.0)
    order, reach = np.arange(len(x)), max(len(x) / (4 * max(count, 1)), 1.0)
    picks = []
    for _ in range(min(count, len(x))):
        index = len(x) - 1 - int(scores[::-1].argmax())  # Ties go to the newest row.
        strongest = strengths[:, index].argmax()
        reason = reasons[strongest] if strengths[strongest, index] >= _NOTABLE else _ROUTINE
        picks.append((index, float(scores[index]), reason))
        alike = np.exp(-np.square(standard - standard[index]).mean(axis=1) / 0.1)
        scores *= (1 - 0.5 * alike) * (1 - np.exp(-np.square((order - index) / reach)))
        scores[[pick[0] for pick in picks]] = -1.0
    return picks


def _above_usual(multiple: Floats) -> Floats:
    """From 0 towards 1, and a half where a value is at its limit."""
    strength: Floats = 1 - 1 / (1 + np.square(np.minimum(multiple, 1e6)))
    return strength
