import pickle

import numpy as np
import pytest
from river import compose, linear_model, preprocessing, tree
from sklearn.linear_model import LogisticRegression, SGDClassifier, SGDRegressor
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsClassifier

from tests.support.classes import blobs
from trimtab.base import snapshot
from trimtab.base.algorithm import Batch
from trimtab.base.errors import ConfigError
from trimtab.learners.linear import LinearSvm, Perceptron
from trimtab.learners.neighbours import NearestNeighbours
from trimtab.learners.registry import LEARNERS, make_learner

GIVEN = {
    **{name: name for name in LEARNERS},
    "perceptron": Perceptron(),
    "svm": LinearSvm(),
    "neighbours": NearestNeighbours(),
    "river two-class pipeline": preprocessing.StandardScaler() | linear_model.LogisticRegression(),
    "scikit-learn with probabilities": GaussianNB(),
    "scikit-learn without": SGDClassifier(),
}
every_learner = pytest.mark.parametrize("learner", [make_learner(given) for given in GIVEN.values()], ids=list(GIVEN))


def corners(seed, classes, rows=90):
    """Classes that a line can tell from all the others."""
    random = np.random.default_rng(seed)
    y = random.integers(0, classes, rows)
    return Batch(4 * np.eye(4)[y] + 0.3 * random.standard_normal((rows, 4)), y, classes)


@every_learner
def test_late_classes_are_learned_and_early_ones_kept(learner):
    experts = learner.fit(corners(0, 1, 5))
    for seed, classes in enumerate([2, 2, 4, 4, 4]):
        experts = learner.learn(experts, corners(seed, classes))
    test = corners(9, 4)
    shares = learner.predict(experts, test.x, 4)
    np.testing.assert_allclose(shares.sum(axis=2), 1)
    np.testing.assert_array_equal(learner.vote(experts, test.x, 4), shares.argmax(axis=2))
    assert (shares.argmax(axis=2) == test.y).mean() > 0.9


@every_learner
def test_learning_leaves_the_old_experts_alone_and_survives_storage(learner):
    experts, batch = learner.fit(blobs(0)), blobs(1, classes=3, shift=1)
    stored = snapshot.dumps(experts)
    learned, reloaded = learner.learn(experts, batch), learner.learn(snapshot.loads(stored, foreign=True), batch)
    assert snapshot.dumps(experts) == stored
    np.testing.assert_array_equal(learner.predict(learned, batch.x, 3), learner.predict(reloaded, batch.x, 3))


@every_learner
def test_each_vote_is_cast_just_before_its_row_is_learned(learner):
    batch = blobs(1, 12, shift=1, noise=2.0)
    weights = np.random.default_rng(0).poisson(2, (2, 12)).astype(float)
    experts = learner.join(learner.fit(blobs(0, 6)), learner.fit(blobs(2, 6)))
    votes, learned = learner.vote_and_learn(experts, batch, weights)
    for at in range(12):
        row = batch.take(slice(at, at + 1))
        assert votes[:, at].tolist() == learner.vote(experts, row.x, 2)[:, 0].tolist()
        experts = learner.learn(experts, row, weights[:, at : at + 1].copy())
    np.testing.assert_allclose(learner.predict(learned, batch.x, 2), learner.predict(experts, batch.x, 2))


@every_learner
def test_an_expert_that_was_shown_nothing_still_answers(learner):
    batch = blobs(0)
    experts = learner.learn(learner.blank(1, batch), batch, np.zeros((1, 40)))
    np.testing.assert_allclose(learner.predict(experts, batch.x, 2).sum(axis=2), 1)


def test_neighbours_are_the_ten_nearest_of_the_last_thousand_rows():
    batch, learner, x = blobs(0, 1300, 3, noise=4.0), NearestNeighbours(), blobs(1, classes=3).x
    expected = KNeighborsClassifier(10).fit(batch.x[300:], batch.y[300:]).predict_proba(x)
    np.testing.assert_allclose(learner.predict(learner.fit(batch), x, 3)[0], expected)


def test_linear_units_take_the_textbook_step():
    row = Batch(np.array([[2.0, -1.0]]), np.array([1]), 2)
    inputs = np.array([2.0, -1.0, 1.0])
    np.testing.assert_allclose(LinearSvm().fit(row)[0], 1e-4 * np.outer([-1, 1], inputs))
    start = np.array([Perceptron().new_unit(label, 3) for label in (0, 1)])
    output = 1 / (1 + np.exp(-start @ inputs))
    step = np.outer(([0, 1] - output) * output * (1 - output), inputs)
    np.testing.assert_allclose(Perceptron().fit(row)[0], start + step)


@pytest.mark.parametrize("estimator", [SGDClassifier(), tree.HoeffdingAdaptiveTreeClassifier()], ids=type)
def test_an_unseeded_estimator_takes_the_seed_and_is_not_touched(estimator):
    before, batch = pickle.dumps(estimator), blobs(0, noise=3.0)
    learners = [make_learner(estimator, seed) for seed in (1, 1, 2)]
    first, again, other = (learner.predict(learner.fit(batch), batch.x, 2).tolist() for learner in learners)
    assert first == again != other
    assert pickle.dumps(estimator) == before


@pytest.mark.parametrize(
    ("given", "complaint"),
    [
        ("hoefding", "Did you mean 'hoeffding-tree'"),
        ("os.system", "not a known learner"),
        (GaussianNB, r"GaussianNB\(\), rather than its class"),
        (LogisticRegression(), "partial_fit"),
        (SGDRegressor(), "not a classifier"),
        (linear_model.LinearRegression(), "not a classifier"),
        (compose.FuncTransformer(lambda x: x) | tree.HoeffdingTreeClassifier(), "cannot be pickled"),
    ],
)
def test_an_unfit_learner_is_refused_with_the_reason(given, complaint):
    with pytest.raises(ConfigError, match=complaint):
        make_learner(given)
