import pickle
from contextlib import nullcontext

import numpy as np
import pytest
from river import tree
from sklearn.base import clone
from sklearn.linear_model import SGDClassifier
from sklearn.model_selection import GridSearchCV, TimeSeriesSplit
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import estimator_checks_generator

from tests.support.classes import blobs
from tests.support.plants import joined, plane
from trimtab import ConfigError, InputError, LimitError, Table, backtest
from trimtab.estimators.sklearn import AdaptiveClassifier, AdaptiveRegressor

DRIFTING = joined([plane(seed, 50, level=seed) for seed in range(4)])
SHIFTING = joined([blobs(seed, 50, 3, shift=seed // 2, noise=1, tags=3) for seed in range(4)])
ESTIMATORS = [AdaptiveRegressor(), AdaptiveRegressor("sable", folds=2), AdaptiveClassifier(), AdaptiveClassifier("dwm")]
# The array API is not offered, and its check only skips.
CHECKS = [
    pytest.param(estimator, check, id=f"{estimator}-{check.func.__name__}")
    for model in ESTIMATORS
    for estimator, check in estimator_checks_generator(model)
    if "array_api" not in check.func.__name__
]
ORDER_CHECKS = ("check_methods_sample_order_invariance", "check_methods_subset_invariance")


@pytest.mark.parametrize(("estimator", "check"), CHECKS)
def test_scikit_learns_own_checks(estimator, check):
    # `auto` reads the rows as a time series, so a prediction depends on the rows before it.
    fails = estimator.algorithm == "auto" and check.func.__name__ in ORDER_CHECKS
    with pytest.raises(AssertionError, match="not invariant") if fails else nullcontext():
        check(estimator)


@pytest.mark.parametrize("algorithm", ["auto", "sable", "dwm"])
def test_predicting_and_learning_in_turn_equals_a_backtest(algorithm):
    task, kind, (x, y) = "regression", AdaptiveRegressor, DRIFTING
    if algorithm == "dwm":
        task, kind, (x, y) = "classification", AdaptiveClassifier, SHIFTING
    model, predicted = kind(algorithm), []
    for start in (0, 50, 100):
        model = pickle.loads(pickle.dumps(model.partial_fit(x[start : start + 50], y[start : start + 50])))
        predicted += model.predict(x[start + 50 : start + 100]).tolist()
    config = {"task": task, "algorithm": algorithm, "label_free": {"mode": "off"}}
    result = backtest(config, Table(("a", "b", "c"), x, targets=y.tolist()), label_batch=50)
    assert predicted == result.predicted[50:].tolist()


def test_learning_batches_fill_across_calls():
    x, y = DRIFTING
    piecemeal = AdaptiveRegressor("sable")
    for start in range(0, len(x), 7):
        piecemeal.partial_fit(x[start : start + 7], y[start : start + 7])
    assert piecemeal.predict(x).tolist() == AdaptiveRegressor("sable").fit(x, y).predict(x).tolist()


def test_fit_also_learns_a_last_short_batch():
    shifted = plane(1, 20, level=30)
    x, y = joined([plane(0, 50), shifted])
    forgetful = AdaptiveRegressor("sable", strategy="SAM2", params={"forgetting": 0})
    assert clone(forgetful).fit(x, y).score(shifted.x, shifted.y) > 0.9
    assert clone(forgetful).partial_fit(x, y).score(shifted.x, shifted.y) < 0


def test_before_a_batch_is_full_the_rows_so_far_answer():
    x, y = DRIFTING
    model = AdaptiveRegressor("sable").partial_fit(x[:2], y[:2])
    assert model.predict(x[:1]) == pytest.approx(y[:2].mean())
    assert model.partial_fit(x[2:20], y[2:20]).score(x[20:50], y[20:50]) > 0.95


def test_missing_readings_are_filled_and_empty_rows_get_the_mean():
    batch = plane(0, 100)
    x = batch.x.copy()
    x[5, 0], x[9], x[12, 0] = np.nan, np.nan, 1e30
    model = AdaptiveRegressor("sable").fit(x, batch.y)
    assert model.score(x[20:], batch.y[20:]) > 0.95
    assert model.predict(x[[9]]) == pytest.approx(np.delete(batch.y, 9).mean())


def test_a_late_class_gets_its_column_in_sorted_order():
    names, early, late = np.array(["ok", "wet", "burnt"]), blobs(0, 50), blobs(1, 100, 3)
    model = AdaptiveClassifier("dwm").partial_fit(early.x, names[early.y], classes=["ok", "wet", "dry"])
    assert model.predict_proba([[3, 3]]).tolist() == [[0, 0, 1]]
    model.partial_fit(late.x, names[late.y])
    assert model.classes_.tolist() == ["burnt", "dry", "ok", "wet"]
    assert model.predict([[0, 0], [3, 3], [6, 6]]).tolist() == names.tolist()


@pytest.mark.parametrize("learner", ["hoeffding-tree", tree.HoeffdingTreeClassifier(), SGDClassifier("log_loss")])
def test_a_learner_of_ones_own_works_in_a_cloned_pipeline(learner):
    batch = blobs(0, 100)
    pipeline = clone(make_pipeline(StandardScaler(), AdaptiveClassifier("paired", learner=learner, folds=2)))
    assert pickle.loads(pickle.dumps(pipeline.fit(batch.x, batch.y))).score(batch.x, batch.y) == 1


def test_a_grid_search_takes_numpy_settings():
    batch = plane(0, 150)
    grid = {"params": [{"latent": 1}, {"latent": np.int64(3)}], "folds": np.array([2])}
    search = GridSearchCV(AdaptiveRegressor("sable"), grid, cv=TimeSeriesSplit(2), error_score="raise")
    assert search.fit(batch.x, batch.y).best_params_["params"] == {"latent": 3}


def test_refusals_name_the_cause_and_change_nothing():
    x, y = DRIFTING
    with pytest.raises(ConfigError, match="dwm is for classification"):
        AdaptiveRegressor("dwm").fit(x, y)
    with pytest.raises(LimitError, match="use a regressor"):
        AdaptiveClassifier().fit(np.tile(x, (2, 1)), np.arange(400) % 150)
    model = AdaptiveRegressor("sable").fit(x, y)
    before = model.predict(x).tolist()
    with pytest.raises(InputError, match=r"not 1e\+30"):
        model.partial_fit(x, np.append(y[:-1], 1e30))
    assert model.predict(x).tolist() == before
