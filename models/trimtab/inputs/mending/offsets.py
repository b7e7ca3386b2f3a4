"""A shifted tag's offset: found by one of three tests, followed while the shift lasts, and faded out when it ends.

A step is measured by its jump and then kept, so the tag loses nothing. A drift follows the residual's moving mean, so
the tag keeps its own fast movement.
"""

from trimtab.base.arrays import Floats, Ints, compiled
from trimtab.inputs.mending.inference import Conditional, Fitted, left_after, standardise
from trimtab.inputs.mending.memory import (
    ANCHOR,
    DRIFT,
    EXPLAINS,
    FADE,
    FADE_ROWS,
    FADING_ROWS,
    MEAN_PULL,
    MEAN_VALUE,
    OFFSET,
    ONSET,
    PULL,
    RIVAL,
    SHIFT,
    STEP,
    VALUE,
)
from trimtab.inputs.mending.shifts import blame, most_at_odds
from trimtab.inputs.mending.signals import GOOD
from trimtab.inputs.model import JUMP, LEVEL, LIMITS, MEAN, OF_RESIDUAL, SCATTER, SLOW, SPREAD

_UNDONE = 0.35
"""A shift has ended when no more than this share of it is left."""
_SETTLED = 0.4
"""A drift has ended when it is within this share of its limit."""
_PASSING = 3
"""In spans of the moving mean. A step that dies away so soon was an upset."""
_LOOSE = 0.5
"""A tag with this scatter follows the moving mean. One that the others tell more closely follows them faster."""


@compiled
def find_shifts(
    memory: Floats,
    model: Fitted,
    states: Ints,
    given: Conditional,
    gains: Floats,
    row: int,
    follows: bool,
    limits: Floats,
    z: Floats,
    pull: Floats,
    work: Floats,
) -> bool:
    """Whether any offset has changed. `follows` says that the row can be compared with the one before."""
    table, vector, statistic = model.table, work[0], work[1]
    for test in range(JUMP if follows else LEVEL, SLOW + 1):
        for tag in range(len(z)):
            earlier = memory[PULL, tag] if test == JUMP else 0.0
            statistic[tag] = memory[MEAN_PULL, tag] if test == SLOW else pull[tag] - earlier
        if most_at_odds(statistic, model.precision, given.diagonal, limits[test]) < 0:
            continue
        standardise(memory[MEAN_VALUE if test == SLOW else VALUE], table, vector)
        for tag in range(len(z) if test != SLOW else 0):
            vector[tag] = z[tag] - (vector[tag] if test == JUMP else 0.0)
        found = blame(vector, statistic, model.precision, given, limits[test], model.distances[test], gains)
        changed = False
        for i in range(len(found.tags) if found.explains or test != JUMP else 0):
            tag = found.tags[i]
            if states[tag] != GOOD:
                continue
            before, changed = memory[OFFSET, tag], True
            memory[OFFSET, tag] += found.amounts[i] * table[SPREAD, tag]
            memory[EXPLAINS, tag], memory[RIVAL, tag] = found.explains, found.stakes[i] / table[SPREAD, tag]
            if not memory[SHIFT, tag]:
                memory[SHIFT, tag], memory[ONSET, tag], memory[FADE_ROWS, tag] = STEP, row, 0
            if test != JUMP:
                memory[SHIFT, tag] = DRIFT
            if abs(memory[OFFSET, tag]) < _UNDONE * abs(before):
                _end(memory, tag, row)
        if changed:
            # The means hold the drift that has now been taken out.
            for tag in range(len(z) if test != JUMP else 0):
                memory[MEAN_VALUE, tag], memory[MEAN_PULL, tag] = table[MEAN, tag], 0.0
            return True
    return False


@compiled
def follow_shifts(memory: Floats, model: Fitted, states: Ints, given: Conditional, row: int, pull: Floats) -> None:
    """Bring the offsets up to date for the next row."""
    table = model.table
    for tag in range(len(pull)):
        if not memory[SHIFT, tag] or states[tag] != GOOD:
            continue
        spread, age, residual = table[SPREAD, tag], row - memory[ONSET, tag], pull[tag] / given.diagonal[tag]
        if memory[SHIFT, tag] == DRIFT:
            gain = min(max(model.slow_gain * max((_LOOSE / table[SCATTER, tag]) ** 2, 1.0), 1 / (age + 2)), 0.5)
            memory[OFFSET, tag] += gain * residual * spread
            ended = abs(memory[OFFSET, tag]) < _SETTLED * table[LIMITS + SLOW, tag] * spread
        else:
            # The jump of a noisy tag is a rough measure, which the next rows refine.
            noise = 1 - left_after(model.persistence, OF_RESIDUAL, tag, 1.0)
            memory[OFFSET, tag] += noise**2 / (age + 2) * residual * spread
            left = 1 + (residual - memory[ANCHOR, tag]) * spread / memory[OFFSET, tag]
            ended = left < _UNDONE and age * model.slow_gain < _PASSING
        if ended:
            _end(memory, tag, row)


@compiled
def _end(memory: Floats, tag: int, row: int) -> None:
    """The tag is believed again, and that is no jump."""
    memory[FADE, tag], memory[FADE_ROWS, tag] = -memory[OFFSET, tag], min(row - memory[ONSET, tag] - 1, FADING_ROWS)
    memory[SHIFT, tag] = memory[OFFSET, tag] = 0.0
