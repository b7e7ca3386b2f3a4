"""Fitting the input model. A fit flatters its own rows, so every limit comes from rows that were held out of it."""

import numpy as np

from trimtab.base.arrays import Bools, Floats
from trimtab.base.ranges import without_wild
from trimtab.inputs.model import (
    AGES,
    HIGH,
    HOLDS,
    JUMP,
    LEVEL,
    LIMITS,
    LONGEST_GAP,
    LONGEST_RUN,
    LOW,
    MARGIN,
    MEAN,
    OF_READING,
    OF_RESIDUAL,
    RUNS_TOLERATED,
    SCATTER,
    SLOW,
    SPREAD,
    InputModel,
)
from trimtab.inputs.sample import SampledRows

SHORT_GAP = 5
"""In rows. No shorter standstill or silence is a fault."""
_FOLDS = 5
_RIDGE = 0.001
_YOUTH = 15
"""In lab intervals. A young sample has seen little of what the plant does."""
_TOLERATED = np.array([3.0, 2.0, 1.5])[:, None]
"""For each test, times the size that 99 rows in 100 keep within."""
_LEAST_LIMITS = np.array([1.5, 0.4, 0.25])[:, None]
_SLOWEST_SCATTERS = 3.5
_MAIN_VARIANCE, _MOST_AXES = 0.9, 40
_DRIFT_MARGIN, _LEAST_DRIFT = 1.5, 0.01
_MATURE_ROWS = 5000


def fit(
    rows: SampledRows, lab_intervals: float, slow_gain: float, exempt: Bools, earlier: InputModel | None
) -> InputModel:
    """`lab_intervals` is the span of the sample. The `exempt` tags may stand still."""
    x, measured = without_wild(rows.x), rows.runs > 0
    count, width = x.shape
    table = np.zeros((LIMITS + 3, width))
    table[MEAN], table[LOW], table[HIGH] = x.mean(axis=0), x.min(axis=0), x.max(axis=0)
    moves = table[HIGH] > table[LOW]
    # An estimate lacks the scatter of a real reading, and would make its tag look better known than it is.
    lacking = np.zeros(width)
    if earlier is not None:
        lacking = (rows.runs == 0).mean(axis=0) * earlier.table[SPREAD] ** 2 / earlier.precision.diagonal()
    table[SPREAD] = np.where(moves, np.sqrt(((x - table[MEAN]) ** 2).mean(axis=0) + lacking), 0.0)
    scale = np.where(table[SPREAD] > 0, table[SPREAD], np.inf)
    z = (x - table[MEAN]) / scale
    sound = x == rows.x
    statistics = np.stack([rows.steps / scale * sound, z, (without_wild(rows.slow) - table[MEAN]) / scale])

    ridge = _RIDGE + 0.1 * width / count + 1 / (5 * lab_intervals + 5)
    diagonal = np.diag(np.where(table[SPREAD] > 0, lacking / scale**2, 1.0) + ridge)
    scatter = z.T @ z
    precision = np.ascontiguousarray(np.linalg.inv(scatter / count + diagonal), np.float64)
    residuals, distances = _held_out(statistics, scatter, diagonal)

    counted = measured & sound
    counted[:, ~counted.any(axis=0)] = True
    youth = _YOUTH / (lab_intervals + 1)
    table[MARGIN] = table[SPREAD] * (1 + youth)
    table[SCATTER] = np.sqrt(_mean(residuals[LEVEL] ** 2, counted) * (1 + youth / 5))
    limits = _TOLERATED * np.array([_quantile(np.abs(one), counted, 0.99) for one in residuals])
    # One upset that was held out must not blind the slow test.
    limits[SLOW] = np.minimum(limits[SLOW], _SLOWEST_SCATTERS * table[SCATTER])
    table[LIMITS:] = np.maximum(limits * (1 + youth / 5), _LEAST_LIMITS)
    table[LONGEST_RUN] = np.maximum(RUNS_TOLERATED * _quantile(rows.runs, counted, 0.98), SHORT_GAP)
    table[LONGEST_GAP] = np.maximum(RUNS_TOLERATED * _quantile(-rows.runs, np.ones_like(counted), 0.95), SHORT_GAP)
    persistence = np.stack(
        [
            _persistence(residuals[LEVEL], residuals[JUMP], rows.numbers, counted),
            _persistence(z, statistics[JUMP], rows.numbers, counted),
        ]
    )
    by_others = table[SCATTER] ** 2 * (1 - persistence[OF_RESIDUAL, :, 0] ** 2)
    table[HOLDS] = 2 * (1 - persistence[OF_READING, :, 0]) <= 1.2 * by_others
    # A switch has no in-between for the other tags to imply, and may stand for as long as it likes.
    switches = ((x == table[LOW]) | (x == table[HIGH]) | ~counted).all(axis=0)
    table[LIMITS:, switches] = table[LONGEST_RUN, switches | exempt] = np.inf
    table[HOLDS, switches] = 1
    if earlier is not None and (dead := ((rows.runs == 0).mean(axis=0) > 0.5) & (earlier.table[SPREAD] > 0)).any():
        # What was known of a tag outlasts a long fault.
        table[LONGEST_RUN:, dead], persistence[:, dead] = (
            earlier.table[LONGEST_RUN:, dead],
            earlier.persistence[:, dead],
        )

    axes, variances = _main_axes(scatter / count, ridge)
    return InputModel(
        table=table,
        precision=precision,
        persistence=persistence,
        distances=np.maximum(np.quantile(distances, 0.99, axis=1, method="higher"), 1.0),
        slow_gain=slow_gain,
        axes=axes,
        variances=variances,
        drift_limits=_drift_limits(statistics, axes, variances, float(np.ptp(rows.numbers)) + 1),
        revision=0 if earlier is None else earlier.revision + 1,
    )


def _held_out(statistics: Floats, scatter: Floats, diagonal: Floats) -> tuple[Floats, Floats]:
    """Each statistic's residuals and squared distances, by a fit to the other stretches of time."""
    z, count = statistics[LEVEL], statistics.shape[1]
    residuals, distances = np.empty_like(statistics), np.empty(statistics.shape[:2])
    for fold in range(_FOLDS):
        held = slice(fold * count // _FOLDS, (fold + 1) * count // _FOLDS)
        rest = count - len(z[held])
        mean = -z[held].sum(axis=0) / rest
        precision = np.linalg.inv((scatter - z[held].T @ z[held]) / rest - np.outer(mean, mean) + diagonal)
        centred = statistics[:, held].copy()
        centred[LEVEL:] -= mean
        pulls = centred @ precision
        residuals[:, held], distances[:, held] = pulls / precision.diagonal(), (pulls * centred).sum(axis=2)
    return residuals, distances


def _persistence(values: Floats, steps: Floats, numbers: Floats, counted: Bools) -> Floats:
    """(tags, AGES): the autocorrelation, from the mean squared change over one row and between sampled rows."""
    twice_variance = 2 * _mean(values**2, counted) + 1e-300
    ages, kept = [1.0], [1 - _mean(steps**2, counted) / twice_variance]
    for lag in (lag for lag in (1, 3, 9, 27, 81, 243) if 3 * lag <= len(values)):
        if (age := float(np.median(numbers[lag:] - numbers[:-lag]))) > 1.5 * ages[-1]:
            ages.append(age)
            kept.append(1 - _mean((values[lag:] - values[:-lag]) ** 2, counted[lag:] & counted[:-lag]) / twice_variance)
    known = np.minimum.accumulate(np.clip([*kept, 0 * kept[0]], 0, 1), axis=0)
    weights = [np.interp(np.log(AGES), np.log([*ages, 4 * ages[-1]]), one) for one in np.eye(len(known))]
    return np.asarray(known.T @ weights)


def _main_axes(correlation: Floats, ridge: float) -> tuple[Floats, Floats]:
    variances, vectors = np.linalg.eigh(correlation)
    variances = np.maximum(variances[::-1], 0.0)
    wanted = int(np.searchsorted(variances.cumsum(), _MAIN_VARIANCE * variances.sum())) + 1
    main = max(min(wanted, _MOST_AXES, int(np.count_nonzero(correlation.diagonal())) - 1), 1)
    return np.ascontiguousarray(vectors.T[::-1][:main]), variances[:main] + ridge


def _drift_limits(statistics: Floats, axes: Floats, variances: Floats, span: float) -> Floats:
    z = statistics[[LEVEL, SLOW]]
    along = (z @ axes.T) ** 2
    both = np.stack([(along / variances).sum(axis=2), (z**2).sum(axis=2) - along.sum(axis=2)], axis=1)
    single, slow = np.maximum(np.quantile(both, 0.99, axis=2, method="higher"), _LEAST_DRIFT)
    # A statistic that wanders slowly has shown little of its range in a short record; noise shows it all at once.
    caution = 1 + np.minimum(2 * slow / single, 1) * max((_MATURE_ROWS / span) ** 0.5 - 1, 0.0)
    return np.stack([single, np.sqrt(caution) * np.maximum(single, _DRIFT_MARGIN * slow)])


def _mean(values: Floats, counted: Bools) -> Floats:
    return np.asarray((values * counted).sum(axis=0) / np.maximum(counted.sum(axis=0), 1))


def _quantile(values: Floats, counted: Bools, share: float) -> Floats:
    ordered = np.sort(np.where(counted, values, np.inf).T, axis=1)
    return np.asarray(ordered[np.arange(len(ordered)), (share * counted.sum(axis=0)).astype(np.int64)])
