"""A dead tag's stand-in: what the other tags imply, plus what is left of its last residual."""

import math

import numpy as np

from trimtab.base.arrays import Floats, Ints, compiled
from trimtab.base.ranges import is_wild
from trimtab.inputs.mending.inference import (
    Conditional,
    Fitted,
    conditional,
    joint_residuals,
    left_after,
    move,
    pull_of,
    standardise,
)
from trimtab.inputs.mending.memory import (
    ANCHOR,
    CARRY,
    DEAD_ROWS,
    EARLIER_ANCHOR,
    INFERRED,
    OFFSET,
    PULL,
    READING,
    RUN,
    SHIFT,
    STATE,
    VALUE,
)
from trimtab.inputs.mending.signals import GAP, GOOD, IMPLAUSIBLE, STUCK, is_dead
from trimtab.inputs.model import HIGH, HOLDS, LOW, MARGIN, MEAN, OF_READING, OF_RESIDUAL, SCATTER, SPREAD

_FOR_EVER = 1e6


@compiled
def given_the_living(memory: Floats, precision: Floats) -> Conditional:
    free, count = np.empty(len(precision), np.int64), 0
    for tag in range(len(precision)):
        if memory[INFERRED, tag]:
            free[count], count = tag, count + 1
    return conditional(precision, free[:count])


@compiled
def follow_the_dead(memory: Floats, model: Fitted, states: Ints, sound: int, given: Conditional) -> Conditional:
    """Settle which tags are held and which inferred, and what residual each of those carries into this row."""
    table, precision, changed = model.table, model.precision, False
    for tag in range(len(states)):
        state, inferred = states[tag], False
        if state != GOOD:
            if memory[READING, tag] != memory[READING, tag]:
                memory[DEAD_ROWS, tag] = _FOR_EVER
            elif not is_dead(memory[STATE, tag]):
                memory[DEAD_ROWS, tag] = memory[RUN, tag] - 2 if state == STUCK else 0
            age, memory[DEAD_ROWS, tag] = memory[DEAD_ROWS, tag], memory[DEAD_ROWS, tag] + 1
            if state != GAP:
                memory[SHIFT, tag] = memory[OFFSET, tag] = 0.0
            inferred = table[SPREAD, tag] > 0 and sound > 0 and not (state == GAP and table[HOLDS, tag] > 0)
            if inferred and age and not memory[INFERRED, tag]:
                # It has stood at a stale value. Its residual is taken from when it last moved.
                anchor = memory[EARLIER_ANCHOR if state == STUCK else ANCHOR, tag]
                kept = anchor * left_after(model.persistence, OF_RESIDUAL, tag, age)
                memory[VALUE, tag] -= table[SPREAD, tag] * (memory[PULL, tag] / precision[tag, tag] - kept)
            elif state == STUCK and not sound:
                # Every tag stands still, so nothing is known better than the readings.
                wild = is_wild(memory[READING, tag], table[LOW, tag], table[HIGH, tag], table[MARGIN, tag])
                memory[VALUE, tag] = memory[VALUE if wild else READING, tag]
        changed |= memory[INFERRED, tag] != inferred
        memory[INFERRED, tag] = inferred
    if changed:
        given, z = given_the_living(memory, precision), np.empty(len(states))
        standardise(memory[VALUE], table, z)
        pull_of(precision, z, memory[PULL])
        residuals = joint_residuals(given, memory[PULL])
        for i in range(len(residuals)):
            memory[CARRY, given.free[i]] = residuals[i]
    for i in range(len(given.free)):
        age = memory[DEAD_ROWS, given.free[i]]
        memory[CARRY, given.free[i]] *= _left(model, given, i, age) / (_left(model, given, i, age - 1) + 1e-300)
    return given


@compiled
def _left(model: Fitted, given: Conditional, place: int, age: float) -> float:
    """With its neighbours dead too, a tag's residual is more and more its reading, and lasts as that does."""
    tag = given.free[place]
    alone = 1 / (model.precision[tag, tag] * given.covariance[place, place])
    of_residual = left_after(model.persistence, OF_RESIDUAL, tag, age)
    return float(alone * of_residual + (1 - alone) * left_after(model.persistence, OF_READING, tag, age))


@compiled
def believe(
    memory: Floats, model: Fitted, states: Ints, given: Conditional, values: Floats, z: Floats, pull: Floats
) -> None:
    """Put the row as it is believed to be in `values`, and standardised in `z`, with its `pull`."""
    table = model.table
    for tag in range(len(values)):
        values[tag] = memory[READING, tag] - memory[OFFSET, tag] if states[tag] == GOOD else memory[VALUE, tag]
    if not len(model.precision):
        return
    standardise(values, table, z)
    pull_of(model.precision, z, pull)
    if not len(given.free):
        return
    residuals = joint_residuals(given, pull)
    for i in range(len(residuals)):
        tag = given.free[i]
        value = table[MEAN, tag] + table[SPREAD, tag] * (z[tag] - residuals[i] + memory[CARRY, tag])
        values[tag] = min(max(value, table[LOW, tag] - table[MARGIN, tag]), table[HIGH, tag] + table[MARGIN, tag])
        standard = (values[tag] - table[MEAN, tag]) / table[SPREAD, tag]
        move(model.precision, tag, standard - z[tag], pull)
        z[tag] = standard


@compiled
def likely_errors(memory: Floats, model: Fitted, states: Ints, given: Conditional, errors: Floats) -> None:
    """The standard deviation of each dead tag's error, in spreads."""
    table, precision, covariance = model.table, model.precision, given.covariance
    for tag in range(len(states)):
        errors[tag] = 0.0
        if states[tag] != GOOD and table[SPREAD, tag]:
            errors[tag] = math.sqrt(2 - 2 * left_after(model.persistence, OF_READING, tag, memory[DEAD_ROWS, tag]))
    for i in range(len(given.free)):
        tag, together, by_doubtful = given.free[i], 0.0, 0.0
        # A leap may have been the plant's, so what was known before it does not count.
        kept = 0.0 if states[tag] == IMPLAUSIBLE else _left(model, given, i, memory[DEAD_ROWS, tag])
        variance = (table[SCATTER, tag] ** 2 + max(covariance[i, i] - 1 / precision[tag, tag], 0.0)) * (1 - kept**2)
        for j in range(len(given.free)):
            # Errors that go together add up to more than independent ones.
            together += abs(covariance[i, j]) / math.sqrt(covariance[i, i] * covariance[j, j])
        for other in range(len(states)):
            if memory[SHIFT, other] and states[other] == GOOD:
                slope = 0.0
                for j in range(len(given.free)):
                    slope += covariance[i, j] * precision[given.free[j], other]
                by_doubtful += (slope * memory[OFFSET, other] / table[SPREAD, other] / 2) ** 2
        errors[tag] = math.sqrt(together * variance + by_doubtful)
