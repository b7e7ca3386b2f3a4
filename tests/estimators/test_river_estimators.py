import pickle

import numpy as np
import pytest
from river import checks, compose, evaluate, metrics, naive_bayes, preprocessing

from tests.support.classes import blobs
from tests.support.plants import plane
from trimtab import ConfigError, InputError
from trimtab.estimators import sklearn
from trimtab.estimators.river import AdaptiveClassifier, AdaptiveRegressor


def stream(batch):
    return [(dict(zip("abc", x, strict=False)), y) for x, y in zip(batch.x.tolist(), batch.y, strict=True)]


def taught(model, rows):
    for x, y in rows:
        model.learn_one(x, y)
    return model


@pytest.mark.parametrize("delay", [None, 10])
@pytest.mark.parametrize("algorithm", ["auto", "sable"])
def test_a_regressor_in_a_pipeline_is_evaluated_progressively(algorithm, delay):
    model = compose.Select("a", "b", "c") | AdaptiveRegressor(algorithm, batch_size=20)
    score = evaluate.progressive_val_score(stream(plane(0, 150)), model, metrics.MAE(), delay=delay)
    assert score.get() < 0.8


@pytest.mark.parametrize("delay", [None, 10])
@pytest.mark.parametrize("settings", [{}, {"algorithm": "dwm", "learner": naive_bayes.GaussianNB(), "folds": 2}])
def test_a_classifier_in_a_pipeline_is_evaluated_progressively(settings, delay):
    model = preprocessing.StandardScaler() | AdaptiveClassifier(**settings)
    score = evaluate.progressive_val_score(stream(blobs(0, 150, 3)), model.clone(), metrics.Accuracy(), delay=delay)
    assert score.get() > 0.8


@pytest.mark.parametrize(("kind", "batch"), [(AdaptiveRegressor, plane(0, 25)), (AdaptiveClassifier, blobs(0, 25))])
@pytest.mark.filterwarnings("ignore:Features that first appear")
def test_rivers_own_checks(kind, batch):
    for check in checks.yield_checks(kind()):
        if check.__name__ == "check_bounded_memory_growth":
            continue  # A bank's memory fills only after thousands of rows; the contract suite covers that.
        if "dataset" in getattr(check, "keywords", {}):
            check(kind(), dataset=stream(batch))
        else:
            check(kind())


def test_row_by_row_equals_batch_by_batch():
    batch = plane(0, 100)
    model = pickle.loads(pickle.dumps(taught(AdaptiveRegressor("sable"), stream(batch))))
    expected = sklearn.AdaptiveRegressor("sable").fit(batch.x, batch.y).predict(batch.x)
    assert [model.predict_one(x) for x, _ in stream(batch)] == expected.tolist()


def test_classes_keep_their_type():
    rows = [(x, bool(y)) for x, y in stream(blobs(0, 30))]
    model = AdaptiveClassifier("dwm")
    assert model.predict_one(rows[0][0]) is None
    assert taught(model, rows).predict_one({"a": 3, "b": 3}) is True


def test_features_are_pinned_at_the_first_fit():
    rows = stream(plane(0, 100))
    rows[0] = ({"a": rows[0][0]["a"], "b": None}, rows[0][1])
    model = taught(AdaptiveRegressor("sable", strategy="SAM4", correction=0), rows)
    assert model.predict_one({"a": 0, "b": 0, "c": 1}) == pytest.approx(3, abs=0.3)
    with pytest.warns(UserWarning, match="after the first fit"):
        model.learn_one({"a": 0, "z": 1}, 0)


def test_refusals_name_the_cause_and_change_nothing():
    with pytest.raises(ConfigError, match="Did you mean 'sable'"):
        AdaptiveRegressor("sabel")
    model = taught(AdaptiveRegressor(), [({"a": 1}, 4)])
    with pytest.raises(InputError, match="'grade' is 'B2'"):
        model.learn_one({"a": 1, "grade": "B2"}, 9)
    for label in (None, np.nan, "high"):
        with pytest.raises(InputError, match="A label must be a number"):
            model.learn_one({"a": 1}, label)
    assert model.predict_one({"a": 1}) == 4
