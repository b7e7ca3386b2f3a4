"""No label, and no later row, can influence an earlier prediction."""

from dataclasses import replace

import numpy as np
import pytest

from tests.support.backtests import MINUTE, at, in_batches, plant, table
from trimtab import LabResult
from trimtab.algorithms.registry import _OURS, algorithm_class

ROWS, CUT = 150, 107
CONFIGS = {
    "auto-regression": {"task": "regression"},
    "auto-classification": {"task": "classification", "label_free": {"mode": "always", "patience": 10}},
    **{name: {"task": algorithm_class(name).task, "algorithm": name, "folds": 2} for name in _OURS},
}
SCHEDULES = {
    "batches": ({}, CUT - CUT % 20),
    "lab": ({"label_every": 2, "label_delay": 9}, CUT - 9),
    "labels stop": ({"label_first": 60}, 60),
}
"""The arguments, and the first row whose label is unknown when row `CUT` is predicted."""


def stream(task, seed):
    """With gaps, a tag that dies, and one that first reports late."""
    x, y = plant(ROWS, 4, seed)
    x[np.random.default_rng(seed).random(x.shape) < 0.05] = np.nan
    x[CUT - 7 : CUT + 5, 2] = x[: CUT + 3, 3] = np.nan
    return x, y if task == "regression" else (y > 10).astype(float)


def said(result, rows):
    values = result.predicted[rows]
    if result.classes:
        values = np.array([np.nan if value != value else result.classes[int(value)] for value in values])
    return np.column_stack([values, result.lower[rows], result.upper[rows]])


@pytest.mark.parametrize("schedule", SCHEDULES)
@pytest.mark.parametrize("name", CONFIGS)
def test_another_future_leaves_the_past_as_it_was(name, schedule):
    config, (arguments, unknown) = {**CONFIGS[name], "batch_size": 20}, SCHEDULES[schedule]
    (x, y), (other_x, other_y) = stream(config["task"], 0), stream(config["task"], 1)
    other_x = np.concatenate([x[: CUT + 1], 50 + 9 * other_x[CUT + 1 :]])
    other_y = np.concatenate([y[:unknown], 1 - 3 * other_y[unknown:]])
    first, second = (in_batches(config, table(*data), **arguments) for data in ((x, y), (other_x, other_y)))

    past, future = slice(CUT + 1), slice(CUT + 1, None)
    assert np.isfinite(first.predicted[60 : CUT + 1]).all()
    np.testing.assert_array_equal(said(first, past), said(second, past))
    assert not np.array_equal(said(first, future), said(second, future), equal_nan=True)


def test_the_same_comparison_catches_a_strategy_that_looks_ahead():
    config = {"task": "regression", "algorithm": "sable", "strategy": "oracle", "batch_size": 20}
    x, y = plant(100)
    y[60:80] += 5
    results = [in_batches(config, table(x, np.r_[y[:80], y[80:] + shift])) for shift in (0, 5)]
    assert (results[0].predicted[80:] != results[1].predicted[80:]).any()


def test_a_label_counts_from_the_row_after_it_arrives():
    x, y = plant(200)
    changed = y + 0.3 * (np.arange(200) == 149)
    first, second = (
        in_batches({"task": "regression"}, table(x, labels), label_every=5, label_delay=7) for labels in (y, changed)
    )
    assert 60 + np.flatnonzero(first.predicted[60:] != second.predicted[60:])[0] == 157
    for name, baseline in first.baselines.items():
        assert 60 + np.flatnonzero(baseline[60:] != second.baselines[name][60:])[0] == 157


def test_a_later_change_of_pace_does_not_decide_which_earlier_samples_find_a_row():
    x, y = plant(400)
    lab = [LabResult(y[row], sampled_at=at(row) + MINUTE // 2, result_at=at(row + 3)) for row in range(0, 195, 5)]
    steady = table(x, timed=True)
    faster = replace(steady, times=np.r_[steady.times[:200], at(200) + np.arange(200)])
    first, second = (in_batches({"task": "regression"}, readings, lab=lab) for readings in (steady, faster))
    assert np.isfinite(first.predicted[100:200]).all()
    np.testing.assert_array_equal(first.predicted[:200], second.predicted[:200])
