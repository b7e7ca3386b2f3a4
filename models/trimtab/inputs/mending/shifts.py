"""Which tags have shifted against the others, and by how much.

A faulty tag makes its neighbours look wrong too. So the tag that explains most is set free before the next is looked
for, and it is blamed only if what is left is an ordinary row. Otherwise the plant itself is somewhere new.
"""

from typing import NamedTuple

import numpy as np

from trimtab.base.arrays import Floats, Ints, compiled
from trimtab.inputs.mending.inference import Conditional, conditional, joint_residuals, move

_MOST_SHIFTS = 3
_RELATED = 0.3
"""The partial correlation from which one tag's fault can show in another's residual."""
_ORDINARY = 2.0
"""Times the usual distance."""
_CLOSE = 0.1
"""A rival explains all but this share of what the blamed tag does."""


class Blame(NamedTuple):
    tags: Ints
    amounts: Floats
    """In spreads."""
    stakes: Floats
    """The largest gain of a rival, for each spread of the blamed tag's shift."""
    explains: bool


@compiled
def most_at_odds(pull: Floats, precision: Floats, diagonal: Floats, limits: Floats) -> int:
    """The tag whose residual is furthest past its limit, or -1. Limits widen as fewer tags bear on a tag."""
    worst, largest = -1, 1.0
    for tag in range(len(pull)):
        allowed = limits[tag] ** 2 * precision[tag, tag] * diagonal[tag]
        if allowed > 0 and pull[tag] ** 2 > largest * allowed:
            worst, largest = tag, pull[tag] ** 2 / allowed
    return worst


@compiled
def blame(
    z: Floats, pull: Floats, precision: Floats, given: Conditional, limits: Floats, usual: float, gains: Floats
) -> Blame:
    """For a statistic `z` of which some tag is at odds. `gains` are for a spread of each tag."""
    dead, left, distance = len(given.free), pull.copy(), 0.0
    amounts, stakes = np.zeros(dead), np.zeros(_MOST_SHIFTS)
    odd = most_at_odds(left, precision, given.diagonal, limits)
    excess = left[odd] ** 2 / (limits[odd] ** 2 * precision[odd, odd] * given.diagonal[odd])
    while odd >= 0 and len(given.free) - dead < _MOST_SHIFTS:
        diagonal, best = given.diagonal, odd
        for tag in range(len(z)):
            related = precision[odd, tag] ** 2 > _RELATED**2 * precision[odd, odd] * precision[tag, tag]
            usable = related and diagonal[tag] > 0 and limits[tag] < np.inf
            if usable and left[tag] ** 2 / diagonal[tag] > left[best] ** 2 / diagonal[best]:
                best = tag
        score, place = left[best] ** 2 / diagonal[best], len(given.free) - dead
        for tag in range(len(z)):
            if (
                tag != best
                and diagonal[tag] > 0
                and score - left[tag] ** 2 / diagonal[tag] < min(_CLOSE * score, usual)
            ):
                ratio = abs(left[tag] / diagonal[tag] * diagonal[best] / left[best])
                stakes[place] = max(stakes[place], gains[tag] * ratio)
        free = np.empty(len(given.free) + 1, np.int64)
        for i in range(len(free)):
            free[i] = given.free[i] if i < len(given.free) else best
        given, left = conditional(precision, free), pull.copy()
        amounts = joint_residuals(given, pull)
        for i in range(len(free)):
            move(precision, free[i], -amounts[i], left)
        odd = most_at_odds(left, precision, given.diagonal, limits)
    for tag in range(len(z)):
        distance += z[tag] * left[tag]
    explains = odd < 0 and distance <= _ORDINARY * usual
    # Far from their usual range the other tags imply little, so the limit widens with their distance.
    count = len(given.free) if explains or odd >= 0 or excess > distance / usual else dead
    return Blame(given.free[dead:count], amounts[dead:count], stakes, explains)
