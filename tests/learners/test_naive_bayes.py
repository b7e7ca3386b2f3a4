import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.naive_bayes import GaussianNB

from tests.support.classes import blobs
from trimtab.base.algorithm import Batch
from trimtab.learners.learner import Learner
from trimtab.learners.naive_bayes import NaiveBayes
from trimtab.strategies.xvselect import contiguous_blocks

bayes = NaiveBayes()


def fitted(batch, pieces=1):
    experts = bayes.blank(1, batch)
    for block in contiguous_blocks(len(batch), pieces):
        experts = bayes.learn(experts, batch.take(block))
    return experts


@given(st.integers(0, 1000), st.integers(1, 60))
def test_matches_scikit_learn_however_the_rows_are_cut(seed, pieces):
    batch = blobs(seed, 60, 3, noise=3.0, tags=4)
    expected = GaussianNB().fit(batch.x, batch.y).predict_proba(batch.x)
    np.testing.assert_allclose(bayes.predict(fitted(batch, pieces), batch.x, 3)[0], expected, atol=1e-6)


def test_plant_units_change_nothing():
    batch = blobs(0, 200, 3, noise=3.0, tags=3)
    x = np.column_stack([batch.x * [1e-3, 1e-12, 1e12] + [1e8, 0, -1e15], np.full(200, 0.1)])
    experts = fitted(Batch(x, batch.y, 3), 7)
    x[:, 3] = 1e9  # The constant column moves at last.
    np.testing.assert_allclose(bayes.predict(experts, x, 3), bayes.predict(fitted(batch), batch.x, 3), atol=1e-4)


def test_the_variance_floor_leaves_a_tight_class_tight():
    x = np.array([[0.0], [0.0], [-1.0], [1.0]])
    experts = fitted(Batch(x, np.array([0, 0, 1, 1]), 2))
    assert bayes.vote(experts, np.array([[1e-5], [1e-3]]), 2).tolist() == [[0, 1]]


def test_an_absurd_reading_gives_probabilities_over_the_classes_seen():
    batch = blobs(0)
    experts = fitted(Batch(batch.x * 1e-140, batch.y + 1, 3))
    shares = bayes.predict(experts, np.full((1, 2), 1e18), 3)[0, 0]
    assert shares[0] == 0
    assert shares.sum() == pytest.approx(1)


def test_a_weight_is_a_repeated_row():
    batch = blobs(1, noise=3.0)
    weights = np.random.default_rng(0).poisson(2, (3, 40)).astype(float)
    together = bayes.predict(bayes.learn(bayes.blank(3, batch), batch, weights), batch.x, 2)
    for shares, repeats in zip(together, weights.astype(int), strict=True):
        alone = fitted(batch.take(np.arange(40).repeat(repeats)))
        np.testing.assert_allclose(shares, bayes.predict(alone, batch.x, 2)[0], atol=1e-9)


def test_held_out_votes_equal_the_general_way():
    experts, batch = bayes.join(fitted(blobs(0, 6)), bayes.blank(1, blobs(0))), blobs(1, 23, 3, noise=3.0)
    blocks = contiguous_blocks(23, 5)
    expected = Learner.held_out_votes(bayes, experts, batch, blocks)
    np.testing.assert_array_equal(bayes.held_out_votes(experts, batch, blocks), expected)


def test_compiled_loops_refuse_what_would_overrun_their_arrays():
    experts = fitted(blobs(0))
    with pytest.raises(ValueError, match="columns"):
        bayes.vote(experts, np.zeros((1, 3)), 2)
    with pytest.raises(ValueError, match="columns"):
        bayes.learn(experts, blobs(0, tags=1))
    with pytest.raises(ValueError, match="class number"):
        bayes.learn(experts, Batch(np.zeros((1, 2)), np.array([2]), 2))
