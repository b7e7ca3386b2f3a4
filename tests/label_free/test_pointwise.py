import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from benchmarks.label_free_paper import TABLE_2, one_step_errors, stream_accuracy
from tests.support.data import data_set
from tests.support.label_free import moving_classes
from trimtab.label_free import drift
from trimtab.label_free.pointwise import ClassGaussians


def test_pointwise_drift_of_a_worked_example():
    moved = drift.between(np.log([[0.8, 0.2]]), np.log([[0.6, 0.4]]))
    assert (moved.largest, moved.mean) == pytest.approx((0.2301, (0.2301 + 0.1386) / 2), abs=1e-4)
    assert moved.kl == pytest.approx({"feature": 0, "conditional": 0.0915, "joint": 0.0915}, abs=1e-4)


@given(st.integers(0, 1_000))
def test_the_two_divergences_add_up_to_that_of_the_joint_distributions(seed):
    before, after = np.random.default_rng(seed).normal(size=(2, 20, 3))
    p, q = (np.exp(logs) / np.exp(logs).sum() for logs in (before, after))
    assert drift.between(before, after).kl["joint"] == pytest.approx((p * np.log(p / q)).sum())
    assert drift.between(before, before).kl["joint"] == 0


def test_the_gaussians_are_naive_bayes():
    from sklearn.naive_bayes import GaussianNB

    x, y = moving_classes(500, classes=3, tags=4)
    peer = GaussianNB(priors=(np.bincount(y) + 1) / 503).fit(x, y)
    assert ClassGaussians.fit(x, y, 3).predict(x) == pytest.approx(peer.predict_proba(x), abs=1e-4)


def test_a_class_missing_from_a_batch_keeps_its_place():
    x, y = moving_classes(200)
    model = ClassGaussians.fit(x, y, 2)
    assert np.array_equal(model.refit(x[y == 0], y[y == 0]).means[1], model.means[1])


def test_one_drift_step_gives_the_published_errors():
    unadapted, literal, capped = np.mean([one_step_errors(seed) for seed in range(60)], axis=0)
    assert (unadapted, literal) == pytest.approx((4.10, 3.10), abs=0.3)
    assert capped < literal


@pytest.mark.parametrize("name", TABLE_2)
def test_table_2_with_labels_one_batch_late(name):
    x, labels = data_set(f"unlabelled/{name}")
    y = np.unique(labels, return_inverse=True)[1]
    assert stream_accuracy(x, y, late_labels=True) == pytest.approx(TABLE_2[name], abs=1.5)
