"""The drift statistics, row by row, and where their alarms switch.

An alarm starts at its limit, and ends after many rows well below it.
"""

import numpy as np

from trimtab.base.arrays import Floats, Ints, compiled
from trimtab.inputs.mending.inference import pull_of
from trimtab.inputs.model import LIMITS, MEAN, SCATTER, SLOW, SPREAD, InputModel

T2, SPE, TAGS = range(3)
"""The columns of the scores: the residuals start at `TAGS`."""
NONE = -1

_GAIN = 0.05
_FARTHEST = 10.0
_LEAST_SCATTERS, _LEAST_OFFSET = 3.0, 1.0
"""A tag's alarm is for what a person would call a drift, so it waits longer than re-zeroing does."""
_CHECK_ROWS = 5
_CLEAR, _CALM_ROWS = 0.7, 100
_RENAME = 1.2


def limits_of(model: InputModel) -> Floats:
    least = np.maximum(_LEAST_SCATTERS * model.table[SCATTER], _LEAST_OFFSET)
    return np.concatenate([model.drift_limits[1], np.maximum(model.table[LIMITS + SLOW], least)])


def row_scores(model: InputModel, x: Floats) -> Floats:
    """(rows, 2): T² and SPE."""
    z = model.standardised(x).clip(-_FARTHEST, _FARTHEST)
    along = (z @ model.axes.T) ** 2
    return np.column_stack([along @ (1 / model.variances), np.maximum((z**2).sum(axis=1) - along.sum(axis=1), 0)])


def smoothed_scores(model: InputModel, means: Floats) -> Floats:
    return np.concatenate([means[:TAGS], model.residuals(means[TAGS:])])


def follow(
    model: InputModel, x: Floats, seen: int, every: int, means: Floats, scores: Floats, status: Ints
) -> tuple[Ints, Floats]:
    """Bring the last three up to date. `status` has each alarm's column, then for how many rows each has been calm.

    Gives the events as (row of `x`, which alarm, its new column, whether that is high), and the scores at `every`th
    row, each of which is an event of the alarm NONE.
    """
    events, noted = (
        np.empty((4 * (len(x) // _CHECK_ROWS + 1), 4), np.int64),
        np.empty((len(x) // every + 1, len(means))),
    )
    loadings, limits = np.ascontiguousarray(model.axes.T), limits_of(model)
    fitted = model.table, model.precision, loadings, model.variances, model.drift_limits[0], limits
    count = _follow(x, *fitted, model.distances.item(SLOW), seen, every, means, scores, status, events, noted)
    return events[:count], noted


@compiled
def _follow(
    x: Floats,
    table: Floats,
    precision: Floats,
    loadings: Floats,
    variances: Floats,
    row_limits: Floats,
    limits: Floats,
    usual: float,
    seen: int,
    every: int,
    means: Floats,
    scores: Floats,
    status: Ints,
    events: Ints,
    noted: Floats,
) -> int:
    width, count, notes = x.shape[1], 0, 0
    z, pull, along = np.empty(width), np.empty(width), np.empty(len(variances))
    for at in range(len(x)):
        t2 = spe = 0.0
        for axis in range(len(along)):
            along[axis] = 0.0
        for tag in range(width):
            mean, spread = table[MEAN, tag], table[SPREAD, tag]
            standard = min(max((x[at, tag] - mean) / spread, -_FARTHEST), _FARTHEST) if spread else 0.0
            means[TAGS + tag] += _GAIN * (mean + standard * spread - means[TAGS + tag])
            spe += standard**2
            for axis in range(len(along)):
                along[axis] += loadings[tag, axis] * standard
        for axis in range(len(along)):
            t2, spe = t2 + along[axis] ** 2 / variances[axis], spe - along[axis] ** 2
        means[T2] += _GAIN * (min(t2, _FARTHEST * row_limits[T2]) - means[T2])
        means[SPE] += _GAIN * (min(max(spe, 0.0), _FARTHEST * row_limits[SPE]) - means[SPE])
        if (seen + at + 1) % _CHECK_ROWS:
            continue

        for tag in range(width):
            z[tag] = (means[TAGS + tag] - table[MEAN, tag]) / table[SPREAD, tag] if table[SPREAD, tag] else 0.0
        pull_of(precision, z, pull)
        scores[T2], scores[SPE] = means[T2] / limits[T2], means[SPE] / limits[SPE]
        for tag in range(width):
            scores[TAGS + tag] = pull[tag] / precision[tag, tag] / limits[TAGS + tag]
        for alarm in range(TAGS + 1):
            old = new = status[alarm]
            if old != NONE:
                status[3 + alarm] = status[3 + alarm] + _CHECK_ROWS if abs(scores[old]) < _CLEAR else 0
                new = NONE if status[3 + alarm] >= _CALM_ROWS else old
            if alarm == TAGS:
                new = _named(z, pull, precision, scores, usual, old, new)
            elif scores[alarm] > 1:
                new = alarm
            if new != old:
                events[count, 0], events[count, 1], events[count, 2], events[count, 3] = at, alarm, new, scores[new] > 0
                status[alarm], status[3 + alarm], count = new, 0, count + 1
        if (seen + at + 1) % every == 0:
            events[count, 0], events[count, 1], events[count, 2], events[count, 3] = at, NONE, NONE, 0
            for column in range(len(scores)):
                noted[notes, column] = scores[column]
            count, notes = count + 1, notes + 1
    return count


@compiled
def _named(z: Floats, pull: Floats, precision: Floats, scores: Floats, usual: float, old: int, otherwise: int) -> int:
    """The column of the tag that explains most, if it is past its limit and clearly ahead of the one that is named."""
    worst, largest, distance = 0, 0.0, 0.0
    for tag in range(len(z)):
        distance += z[tag] * pull[tag]
        if pull[tag] ** 2 > largest * precision[tag, tag]:
            worst, largest = tag, pull[tag] ** 2 / precision[tag, tag]
    named = 0.0 if old == NONE else pull[old - TAGS] ** 2 / precision[old - TAGS, old - TAGS]
    # Far from their usual range the other tags imply little, so the limit widens with their distance.
    past = scores[TAGS + worst] ** 2 > max((distance - largest) / usual, 1.0)
    return TAGS + worst if past and largest > _RENAME**2 * named else otherwise
