"""What each baseline would have said over a backtest, knowing only the labels that had come.

A result that was later corrected or taken back counts as it finally stood: a typing error would flatter the model.
"""

from collections.abc import Sequence
from itertools import groupby

import numpy as np

from trimtab.base.arrays import Floats, Ints
from trimtab.base.readings import Label
from trimtab.evaluation import baselines as plant
from trimtab.evaluation.schedule import Arrival, Schedule
from trimtab.evaluation.static_baseline import fit_static, fitted_labels


def naive_baselines(schedule: Schedule, regression: bool) -> dict[str, list[Label | None]]:
    """The last label, and the running mean or majority, for each block."""
    labels, known = schedule.as_finally_known(), plant.Baselines()
    last, usual, counted = [], [], 0
    for count in _known_counts(labels, schedule).tolist():
        known = known.counted([(label.value, label.place) for label in labels[counted:count]], regression)
        counted = count
        last.append(known.last)
        usual.append(known.usual)
    return {plant.LAST_LABEL: last, plant.usual_name(regression): usual}


def static_with_bias(readings: Floats, tags: Sequence[str], schedule: Schedule) -> Floats:
    """An answer for each row. Where a sample covers several rows, its last has the answer for their mean."""
    labels, answers = schedule.as_finally_known(), np.full(len(readings), np.nan)
    x = np.array([_mean_of(readings, label.rows) for label in labels])
    y = np.array([label.value for label in labels], np.float64)
    windows = [sample.rows for sample in schedule.truth if len(sample.rows) > 1]
    known = np.repeat(_known_counts(labels, schedule), np.diff(schedule.stops, prepend=0))
    for fitted, counts in groupby(np.unique(known[known > 0]).tolist(), fitted_labels):
        model, own = fit_static(x[fitted], y[fitted], tags), list(counts)
        start, stop = known.searchsorted([own[0], own[-1] + 1]).tolist()
        inputs = model.inputs(readings[start:stop], tags)
        for rows in (rows for rows in windows if start <= rows[-1] < stop):
            inputs[rows[-1] - start] = model.inputs(_mean_of(readings, rows)[None], tags)
        answers[start:stop] = model.predict(inputs, model.inputs(x[: own[-1]], tags), y[: own[-1]], known[start:stop])
    return answers


def _mean_of(readings: Floats, rows: Sequence[int]) -> Floats:
    return np.asarray(readings[rows[0]] if len(rows) == 1 else readings[rows].mean(axis=0))


def _known_counts(labels: Sequence[Arrival], schedule: Schedule) -> Ints:
    """How many of the labels had come before each block."""
    return np.searchsorted([label.after for label in labels], [0, *schedule.stops[:-1]], "right")
