"""Properties that hold for every learner, every mechanism, every algorithm under its strategies, and both banks."""

from dataclasses import replace
from functools import cache, partial

import numpy as np
import pytest
from river import tree
from sklearn.linear_model import SGDClassifier

from tests.support.classes import blobs
from tests.support.plants import plane
from trimtab.algorithms.blast import Blast
from trimtab.algorithms.registry import _OURS, algorithm_class
from trimtab.base import snapshot
from trimtab.base.adapter import Examples, Inputs
from trimtab.base.algorithm import Batch
from trimtab.engine.assembly import make_adapter, resolve
from trimtab.engine.predictor import decide
from trimtab.learners.pls import RecursivePls
from trimtab.learners.registry import LEARNERS, make_learner
from trimtab.strategies.custom import has_custom_rule

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")


class Subject:
    """`learn(state or None, batch)` gives a state, and `predict(state, x)` values or probabilities."""

    regression = False
    adapts = True
    """Whether it is bound to take in what a batch teaches. A lone mechanism need not."""
    first_rows = 1
    long_batch = 100

    def batch(self, seed, rows=30, drift=0):
        if self.regression:
            return plane(seed, rows, level=10.0 * drift)
        return blobs(seed, rows, shift=drift, tags=3)

    def run(self, batches, state=None):
        for batch in batches:
            state = self.learn(state, batch)
        return state

    def answers(self, state, x):
        """Predictions, checked to be usable."""
        predicted = self.predict(state, x)
        assert len(predicted) == len(x)
        assert np.isfinite(predicted).all()
        if not self.regression:
            assert predicted.min() >= 0
            np.testing.assert_allclose(predicted.sum(axis=1), 1, rtol=1e-5)
        return predicted

    def error(self, state, batch):
        """As a share of the error of a guess."""
        predicted = self.answers(state, batch.x)
        if self.regression:
            return float(np.abs(predicted - batch.y).mean() / batch.y.std())
        return float(2 * np.mean(predicted.argmax(axis=1) != batch.y))


class BaseLearner(Subject):
    def __init__(self, make):
        self.learner = make().within_reach()

    def learn(self, state, batch):
        return self.learner.fit(batch) if state is None else self.learner.learn(state[0], batch), batch.classes

    def predict(self, state, x):
        return self.learner.predict(state[0], x, state[1])[0]


class PlsLearner(Subject):
    regression = True

    def learn(self, state, batch):
        pls, spread = RecursivePls(3), batch.x.std(axis=0)
        return pls.fit(batch.x, batch.y, spread) if state is None else pls.update(state, batch.x, batch.y, spread, 0.5)

    def predict(self, state, x):
        return state.project(x)[-1]


class Configured(Subject):
    """A configuration's adapter. The state is the adapter's, and the number of rows so far."""

    def __init__(self, adapts=True, **config):
        self.adapter = make_adapter(resolve({"folds": 3, **config}))
        self.regression = config["task"] == "regression"
        self.adapts = adapts
        self.first_rows = self.adapter.min_rows
        if self.adapter.every_label:
            self.long_batch = 500

    def inputs(self, x, rows, learner):
        edges = self.adapter.band_edges(None if learner is None else self.adapter.model(learner))
        if edges is not None:
            return Inputs(x, np.tile(x / 2, len(edges) - 2), rows, np.tile(edges.astype(np.int16), (len(x), 1)))
        return Inputs(x, x[:, :0], rows)

    def learn(self, state, batch):
        learner, count = state or (None, 0)
        inputs = self.inputs(batch.x, count + np.arange(len(batch)), learner)
        predicted, members = np.full(len(batch), np.nan), None
        if learner is not None:
            forecast = self.adapter.predict(self.adapter.model(learner), inputs)
            predicted, members = forecast.value if self.regression else decide(forecast.value), forecast.members
            if members is not None and not self.regression:
                members = np.pad(members, [(0, 0), (0, 0), (0, batch.classes - members.shape[2])])
        examples = Examples(inputs, batch.y, batch.classes, inputs.rows, predicted, members, np.zeros(len(batch), bool))
        return self.adapter.learn(learner, examples).state, count + len(batch)

    def predict(self, state, x):
        learner, count = state
        return self.adapter.predict(self.adapter.model(learner), self.inputs(x, np.full(len(x), count), learner)).value


def subjects():
    yield "pls", PlsLearner
    own = {"own-river": tree.HoeffdingTreeClassifier(max_depth=2), "own-sklearn": SGDClassifier("log_loss")}
    for name, learner in ({name: name for name in LEARNERS} | own).items():
        yield name, partial(BaseLearner, partial(make_learner, learner))
    for name in Blast().learners:
        yield f"blast's {name}", partial(BaseLearner, lambda name=name: Blast().learners[name])
    for task in ("regression", "classification"):
        yield f"auto-{task}", partial(Configured, task=task)
    for name in _OURS:
        algorithm = algorithm_class(name)()
        # Low caps, so that a short stream reaches them.
        params = {key: 4 for key in ("max_experts", "experts") if key in algorithm.Params.model_fields}
        configured = partial(Configured, task=algorithm.task, algorithm=name, params=params)
        yield name, configured
        if has_custom_rule(algorithm):
            yield f"{name}-custom", partial(configured, strategy="custom", correction=0)
        if len(algorithm.choices) <= 3:
            yield f"{name}-two-steps", partial(configured, correction=2)
        if algorithm.default_learner:
            yield f"{name}-trees", partial(configured, learner="hoeffding-tree", folds=2)
        for mechanism in algorithm.mechanisms:
            yield f"{name}-{mechanism}", partial(configured, False, strategy=mechanism, correction=0)


MAKERS = dict(subjects())
CLASSIFIERS = [name for name, make in MAKERS.items() if not make().regression]


@cache
def trained(name):
    """A subject, its state after some drift, and a further batch."""
    subject = MAKERS[name]()
    return subject, subject.run(subject.batch(seed, drift=seed // 2) for seed in range(3)), subject.batch(3)


@pytest.fixture(params=MAKERS)
def name(request):
    return request.param


def fingerprint(subject, state, batch):
    """Pickles of equal River models can differ, so beside a foreign model only behaviour is compared."""
    stored = snapshot.dumps(state)
    return b"" if b'"pickle"' in stored else stored, subject.answers(state, batch.x).tobytes()


def test_learning_leaves_the_state_untouched(name):
    subject, state, batch = trained(name)
    before = fingerprint(subject, state, batch)
    after = subject.learn(state, batch)
    subject.run([subject.batch(4, drift=1)], after)
    assert fingerprint(subject, state, batch) == before
    assert fingerprint(subject, subject.learn(state, batch), batch) == fingerprint(subject, after, batch)


def test_the_batch_is_left_untouched(name):
    subject, state, _ = trained(name)
    batch = subject.batch(3)
    before = snapshot.dumps(batch)
    for start in (None, state):
        subject.answers(subject.learn(start, batch), batch.x)
    assert snapshot.dumps(batch) == before


def test_a_seed_repeats(name):
    subject, state, batch = trained(name)
    again, repeated, _ = trained.__wrapped__(name)
    assert fingerprint(again, repeated, batch) == fingerprint(subject, state, batch)


def test_a_loaded_state_continues_identically(name):
    subject, state, batch = trained(name)
    loaded, more = snapshot.loads(snapshot.dumps(state), foreign=True), [batch, subject.batch(4, drift=1)]
    assert fingerprint(subject, loaded, batch) == fingerprint(subject, state, batch)
    ends = MAKERS[name]().run(more, loaded), subject.run(more, state)
    assert fingerprint(subject, ends[0], batch) == fingerprint(subject, ends[1], batch)


def test_a_prediction_does_not_depend_on_the_other_rows(name):
    subject, state, batch = trained(name)
    x = batch.x[:6] * [[1], [1], [1], [5], [50], [-500]]
    alone = np.concatenate([subject.answers(state, x[[row]]) for row in range(len(x))])
    np.testing.assert_allclose(subject.answers(state, x), alone, rtol=1e-6, atol=1e-6)


def test_size_levels_off(name):
    subject, state, sizes = MAKERS[name](), None, []
    for seed in range(24):
        state = subject.learn(state, subject.batch(seed, subject.long_batch, drift=seed))
        sizes.append(len(snapshot.dumps(state)) if seed % 3 == 2 else 0)
    # Steady growth would double it.
    assert max(sizes[12:]) <= 1.5 * max(sizes[:12])


def test_one_row_at_a_time(name):
    subject, state, batch = trained(name)
    rows = [batch.take(slice(row, row + 1)) for row in range(4)]
    for start in (state, subject.learn(None, batch.take(slice(subject.first_rows)))):
        subject.answers(subject.run(rows, start), batch.x)


def test_one_class_or_a_constant_target(name):
    subject, _, batch = trained(name)
    same = Batch(batch.x, np.full(30, 7.0)) if subject.regression else Batch(batch.x, np.zeros(30, np.int64), 1)
    state = subject.run([same, same])
    np.testing.assert_allclose(subject.answers(state, batch.x), 7 if subject.regression else 1, rtol=1e-6)
    subject.answers(subject.run([batch, batch], state), batch.x)


@pytest.mark.parametrize("name", CLASSIFIERS)
def test_a_late_class_is_learned(name):
    subject = MAKERS[name]()
    corners = 4 * np.eye(3)

    def batch(seed, classes):
        plain = blobs(seed, 30, classes, tags=3)
        return replace(plain, x=plain.x - 3.0 * plain.y[:, None] + corners[plain.y])

    state = subject.run([batch(0, 2), batch(1, 2), *(batch(seed, 3) for seed in range(2, 6))])
    said = subject.answers(state, corners).argmax(axis=1)
    assert said.tolist() == [0, 1, 2] or not subject.adapts


def test_constant_columns_that_later_move(name):
    subject, _, batch = trained(name)
    still, partly = replace(batch, x=np.full_like(batch.x, 0.1)), replace(batch, x=batch.x * [1, 0, 0] + 0.1)
    state = None
    for step in (still, still, partly, batch):
        state = subject.learn(state, step)
        predicted = subject.answers(state, batch.x)
        assert np.abs(predicted).max() <= 10 * np.abs(batch.y).max()


def test_inputs_that_only_jittered_start_to_move(name):
    """Three standby pumps, which say nothing about the target, start, stop and then run backwards."""
    subject, random, state = MAKERS[name](), np.random.default_rng(99), None
    # What a bare learner makes of a large input that it has been taught is up to that learner.
    levels = [0, 0, 0, 50] if isinstance(subject, BaseLearner) else [0, 0, 0, 50, 50, 0, -50]
    for seed, level in enumerate(levels):
        plain, jitter = subject.batch(seed), [1e-9, 1e-3, 1] * random.standard_normal((30, 3))
        batch, unmoved = (replace(plain, x=np.c_[plain.x, jitter + at]) for at in (level, levels[seed - 1]))
        if seed >= 3:
            assert subject.error(state, batch) < min(subject.error(state, unmoved) + 0.25, 0.8), seed
        state = subject.learn(state, batch)


def test_wildly_scaled_columns(name):
    subject, _, _ = trained(name)
    batches = [subject.batch(seed) for seed in range(4)]
    *past, last = [replace(batch, x=batch.x * [1e-9, 1, 1e12] + [0, 1e6, 0]) for batch in batches]
    state = subject.run(past)
    predicted = subject.answers(state, last.x)
    if subject.regression:
        assert np.abs(predicted - last.y).mean() < 0.2 * last.y.std()
    subject.answers(state, np.full((1, 3), -1e18))
