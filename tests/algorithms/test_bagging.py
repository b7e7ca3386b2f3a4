from dataclasses import replace

import numpy as np
from river.drift import ADWIN

from tests.support.classes import accuracy, adapt, blobs
from trimtab.algorithms.bagging import Bagging
from trimtab.base.snapshot import Foreign


def widths(state):
    return [detector.width for detector in state.detectors.value]


def with_errors(state, errors):
    detectors = [ADWIN() for _ in errors]
    for detector, error in zip(detectors, errors, strict=True):
        detector.update(error)
    return replace(state, detectors=Foreign(detectors, "river"))


def test_each_row_reaches_each_detector_once():
    bagging = Bagging({"experts": 3})
    state = bagging.start(blobs(0, 10, noise=3.0))
    after = {name: sorted(widths(adapt(bagging, state, name, blobs(1, 8, noise=3.0)))) for name in bagging.choices}
    assert after == {"LAM0": [10, 10, 10], "LAM1": [18, 18, 18], "LAM2": [0, 18, 18], "LAM3": [0, 18, 18]}


def test_the_first_of_the_worst_experts_is_replaced_and_the_others_stay():
    bagging, batch = Bagging({"experts": 4}), blobs(1, 30, shift=1)
    state = bagging.replace_worst(with_errors(bagging.start(blobs(0)), [0, 1, 1, 0]), batch)
    assert state.rows.tolist() == [40, 30, 40, 40]
    assert (bagging.learner.vote(state.experts, batch.x, 2) == batch.y).mean(axis=1).tolist() == [0, 1, 0, 0]


def test_no_expert_is_replaced_while_none_has_erred():
    bagging = Bagging({"experts": 2})
    state = with_errors(bagging.start(blobs(0)), [0, 0])
    assert bagging.replace_worst(state, blobs(1)) is state


def test_the_custom_rule_replaces_when_errors_rise_and_not_when_they_fall():
    bagging = Bagging()
    state = bagging.start(blobs(0, 400))
    name = bagging.custom(state, blobs(1), None)[0]
    assert adapt(bagging, state, name, blobs(1, 100)).rows.min() == 500
    assert sorted(adapt(bagging, state, name, blobs(1, 100, shift=1)).rows)[:2] == [100, 500]

    wrong = bagging.watch(with_errors(state, [1] * 10), blobs(2, 200, shift=1))
    recovered = adapt(bagging, wrong, name, blobs(3, 100))
    assert max(widths(recovered)) < 100, "the detectors should have seen the change"
    assert recovered.rows.min() == 500


def test_experts_and_batches_get_their_own_resamples_of_six_a_row():
    bagging, batch = Bagging(), blobs(0, 200)
    first = bagging.start(batch)
    shown = first.experts.counts.sum(axis=1)
    shown_next = bagging.learn(first, batch).experts.counts.sum(axis=1) - shown
    assert 5.8 < shown.mean() / 200 < 6.2
    assert len(set(shown)) > 5
    assert not np.array_equal(shown, shown_next)
    assert accuracy(bagging, first, blobs(1)) == 1
