import numpy as np
import pytest
from sklearn.linear_model import RidgeCV

from tests.support.backtests import at, grades, plant, table
from trimtab import LabResult, backtest
from trimtab.evaluation.baselines import Baselines
from trimtab.evaluation.static_baseline import fit_static

WEIGHTS = 0.7 ** np.arange(12)


def level(values):
    """The newest counts most."""
    return np.average(values[::-1][:12], axis=0, weights=WEIGHTS[: len(values)])


def independent_static(x, y):
    """Gains for the two tags that matter, by scikit-learn."""
    moves = np.array([np.r_[x[n, :2] - level(x[:n, :2]), y[n] - level(y[:n])] for n in range(1, len(y))])
    scale = np.sqrt((moves[:, :2] ** 2).mean(axis=0))
    return RidgeCV(np.logspace(-3, 4, 15), fit_intercept=False).fit(moves[:, :2] / scale, moves[:, 2]).coef_ / scale


def test_each_baseline_of_a_regressor_equals_an_independent_calculation():
    x, y = plant(500, 5)
    y += np.linspace(0, 3, 500)
    sampled = np.arange(0, 500, 5)
    lab = [LabResult(y[row], sampled_at=at(row), result_at=at(row + 7)) for row in sampled]
    result = backtest({"task": "regression"}, table(x, timed=True), lab=lab)
    for row in range(250, 500, 3):
        known = sampled[sampled + 7 < row]
        fitted = known[: 80 if len(known) >= 80 else 40]
        static = level(y[known]) + (x[row, :2] - level(x[known, :2])) @ independent_static(x[fitted], y[fitted])
        expected = {"last_label": y[known[-1]], "running_mean": y[known].mean(), "static_bias": static}
        assert {name: values[row] for name, values in result.baselines.items()} == pytest.approx(expected)
    errors = {name: np.abs(values - y)[sampled[20:]].mean() for name, values in result.baselines.items()}
    assert result.summary()["baselines"] == pytest.approx(errors)


def test_each_baseline_of_a_classifier_equals_an_independent_calculation():
    x, y = grades(90)
    accuracy = backtest({"task": "classification"}, table(x, y)).summary()["baselines"]
    commonest = [max(sorted(set(y[:row])), key=list(y[:row]).count) for row in range(50, 90)]
    assert accuracy == pytest.approx(
        {"last_label": np.mean(y[50:] == y[49:-1]), "majority": np.mean(y[50:] == commonest)}
    )


def test_the_static_model_passes_over_tags_that_say_nothing():
    x, y = plant(40, 2, noise=0.3)
    wandering = np.random.default_rng(1).normal(size=(40, 45)).cumsum(axis=0)
    model = fit_static(np.c_[x, wandering], y, [f"x{tag}" for tag in range(47)])
    assert dict(zip(model.tags, model.gains, strict=True)) == pytest.approx({"x0": 2, "x1": -1}, abs=0.15)


def test_a_fault_code_neither_bends_the_static_model_nor_throws_its_answer():
    x, y = plant(80, 2)
    x[[5, 60], 0], y[9] = -9999, 10 * y[9]
    model = fit_static(x[:40], y[:40], ["a", "b"])
    assert model.gains == pytest.approx([2, -1], abs=0.15)
    inputs = model.inputs(x, ["a", "b"])
    assert (abs(model.predict(inputs[60:62], inputs, y, np.array([60, 61])) - y[60:62]) < [6, 2]).all()


@pytest.mark.parametrize("value", [0.0, 3.0, np.nan])
def test_without_a_tag_that_moves_the_static_model_is_a_smoothed_result(value):
    y = plant(20)[1]
    model = fit_static(np.full((20, 2), value), y, ["a", "b"])
    assert model.predict(np.empty((1, 0)), np.empty((20, 0)), y, np.array([20])) == pytest.approx(level(y))


def test_the_last_label_is_the_last_sampled_not_the_last_to_arrive():
    known = Baselines().counted([(1.0, 10), (5.0, 30)], True).counted([(3.0, 20)], True)
    assert (known.last, known.usual) == (5.0, 3.0)


def test_a_label_can_be_taken_back():
    known = Baselines().counted([(value, row) for row, value in enumerate(["ok", "off", "off", 1, 1.0, "1"])], False)
    assert known.usual == 1
    fewer = known.without([(1.0, 4), ("1", 5)], False, last=(1, 3))
    assert (fewer.last, fewer.usual) == (1, "off")


def test_taking_back_a_huge_label_leaves_the_mean_as_it_was():
    known = Baselines().counted([(0.1, 0), (0.2, 1)], True)
    assert known.counted([(1e17, 2)], True).without([(1e17, 2)], True, last=(0.2, 1)).usual == known.usual
