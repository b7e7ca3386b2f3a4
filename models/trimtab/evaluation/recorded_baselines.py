"""What each baseline would have said over a backtest, knowing only the labels that had come.

A result that was later corrected or taken back counts as it finally stood: a typing error would flatter the model.
"""

from collections.abc import Sequence

import numpy as np

from trimtab.base.arrays import Floats, Ints
from trimtab.base.readings import Label
from trimtab.evaluation import baselines as plant
from trimtab.evaluation.schedule import Arrival, Schedule
from trimtab.inputs.filling import repeat_last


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


def static_with_bias(readings: Floats, schedule: Schedule, sizes: Sequence[int]) -> list[Floats]:
    """Models fitted once to the unscored history, with a bias that follows each later label."""
    labels = schedule.as_finally_known()
    history = [label for label in labels if label.after <= schedule.scored_from]
    if len(history) < 2:
        return []
    x = repeat_last(readings, np.zeros(readings.shape[1]), np.zeros(readings.shape[1], np.int64))[0]
    rows, y = [label.rows[-1] for label in history], np.array([label.value for label in history], np.float64)
    known = _known_counts(labels, schedule)
    return [
        static + np.repeat(_biases(static.tolist(), labels)[known], sizes)
        for static in plant.static_models(x[rows], y, x)
    ]


def _known_counts(labels: Sequence[Arrival], schedule: Schedule) -> Ints:
    """How many of the labels had come before each block."""
    return np.searchsorted([label.after for label in labels], [0, *schedule.stops[:-1]], "right")


def _biases(static: Sequence[float], labels: Sequence[Arrival]) -> Floats:
    """The bias before any label, and after each."""
    biases = [0.0]
    for label in labels:
        biases.append(biases[-1] + plant.BIAS_GAIN * (float(label.value or 0) - static[label.rows[-1]] - biases[-1]))
    return np.array(biases)
