from dataclasses import replace
from functools import cache

import numpy as np
import pytest

from tests.support.designs import STEADY, noise, rows_of, run, served, trained, wandering

SLOW = {"bias_step": 0.5, "ramp": 10}
DESIGNS = {
    "steady": STEADY | {"params": SLOW},
    "log": STEADY | {"params": SLOW, "transform": "log"},
    "one tag": STEADY | {"params": SLOW, "features": ("A",)},
    "derived": STEADY | {"params": SLOW, "derived": {"AB": "A * B"}},
    "auto": {},
}


@cache
def version(design, level):
    x = wandering(200, 2)
    y = level + x @ [level / 10, -1] + noise(200, 0.1)
    engine, state = trained(DESIGNS[design], {"A": x[:, 0], "B": x[:, 1]}, y)
    return engine, state.predictor


def still(first, count, a=0.5):
    return rows_of({"A": np.full(count, a), "B": np.zeros(count)}, first)


@pytest.mark.parametrize("log", [False, True])
def test_on_constant_inputs_no_step_is_larger_than_the_limit_whatever_the_lab_says(log):
    x = wandering(900, 2)
    x[300:] = x[300]
    y = 30 + x @ [3, -2] + noise(900, 0.1) + np.repeat(noise(18, 3), 50) * (np.arange(900) > 300)
    result = run(DESIGNS["log" if log else "steady"], {"A": x[:, 0], "B": x[:, 1]}, y, label_every=3)
    assert np.abs(np.diff(result.predicted[300:])).max() == pytest.approx(0.05, rel=1e-5)


@pytest.mark.parametrize(
    ("old", "new"),
    [("steady", other) for other in DESIGNS] + [("auto", "steady"), ("log", "steady"), ("log", "log")],
)
def test_no_change_of_version_bumps_the_output_and_it_arrives_however_the_rows_are_cut(old, new):
    before, histories = served(*version(old, 20), (), still(905, 100))
    after, _ = served(*version(new, 22), histories, still(1005, 80))
    assert np.abs(np.diff([before[-1], *after])).max() <= 0.05 + 1e-6
    assert after[-1] == pytest.approx(served(*version(new, 22), (), still(1005, 80))[0][-1])
    assert after[-1] - before[-1] > 1.5
    np.testing.assert_allclose(served(*version(new, 22), histories, still(1005, 80), size=1)[0], after, rtol=1e-9)


def test_a_small_move_takes_the_whole_ramp_while_a_move_of_the_process_passes_at_once():
    engine, predictor = version("steady", 20)
    raised = replace(predictor, model=replace(predictor.model, bias=predictor.model.bias + 0.2))
    histories = served(engine, predictor, (), still(1000, 5))[1]
    rows = still(1005, 12, a=1.0)
    moved = served(engine, raised, histories, rows)[0] - served(engine, predictor, histories, rows)[0]
    np.testing.assert_allclose(moved, np.minimum(0.02 * np.arange(1, 13), 0.2))


def test_a_version_that_comes_during_a_sensor_fault_leaves_no_long_ramp_behind():
    histories = served(*version("steady", 20), (), still(1000, 5))[1]
    histories = served(*version("steady", 20), histories, still(1005, 2, a=-9999))[1]
    histories = served(*version("steady", 21), histories, still(1007, 2, a=-9999))[1]
    after = served(*version("steady", 21), histories, still(1009, 30))[0]
    assert after[-1] == pytest.approx(served(*version("steady", 21), (), still(1009, 1))[0][0])


def test_a_backfill_does_not_disturb_the_ramp():
    histories = served(*version("steady", 20), (), still(1000, 5))[1]
    alone = served(*version("steady", 22), histories, still(1005, 10))[0]
    histories = served(*version("steady", 22), histories, still(300, 100, a=-1))[1]
    np.testing.assert_array_equal(served(*version("steady", 22), histories, still(1005, 10))[0], alone)


def test_a_value_beyond_the_targets_range_is_never_ok():
    x = wandering(600, 1)[:, 0]
    y = np.maximum(1 + x + noise(600, 0.05), 0)
    settings = {"algorithm": "sable"}
    free, bounded = (run(settings | more, {"A": x}, y) for more in ({}, {"input": {"ranges": {"target": [0, None]}}}))
    beyond = free.predicted < 0
    assert beyond.sum() > 10
    assert "beyond_range" in bounded.statuses[beyond]
    assert "ok" not in bounded.statuses[beyond]
    np.testing.assert_array_equal(bounded.statuses[~beyond], free.statuses[~beyond])
    for side in ("predicted", "lower", "upper"):
        expected = np.maximum(getattr(free, side), 0)
        np.testing.assert_array_equal(getattr(bounded, side), expected)
