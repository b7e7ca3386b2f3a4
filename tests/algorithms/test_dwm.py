from dataclasses import replace

import numpy as np
import pytest

from tests.support.backtests import classify
from tests.support.classes import accuracy, adapt, blobs
from tests.support.data import data_set
from trimtab.algorithms.dwm import Dwm, DwmLite, DwmZero
from trimtab.base.algorithm import Batch
from trimtab.strategies.mechanisms import Mechanisms
from trimtab.strategies.xvselect import contiguous_blocks, cross_validate


def opposed(dwm):
    """Two experts of weight 1 that disagree everywhere."""
    return adapt(dwm, dwm.start(blobs(0)), "DAM7" if isinstance(dwm, DwmLite) else "DAM3", blobs(1, 30, shift=1))


def test_ties_between_mechanisms_go_in_the_published_order():
    assert Dwm().choices == ("DAM4", "DAM1", "DAM2", "DAM0", "DAM7", "DAM5", "DAM6", "DAM3")
    assert DwmLite().choices == DwmZero().choices == ("DAM4", "DAM7")


@pytest.mark.parametrize(
    ("number", "rows", "reweighed"),
    [
        (0, [40, 30], False),
        (1, [50, 40], False),
        (2, [40, 30], True),
        (3, [40, 30, 10], False),
        (4, [50, 40], True),
        (5, [50, 40, 10], False),
        (6, [40, 30, 10], True),
        (7, [50, 40, 10], True),
    ],
)
def test_each_mechanism_does_its_own_steps(number, rows, reweighed):
    dwm = Dwm()
    state = adapt(dwm, opposed(dwm), f"DAM{number}", blobs(2, 10, shift=1))
    assert state.rows.tolist() == rows
    assert state.weights == pytest.approx([np.exp(-1) if reweighed else 1, 1, 1][: len(rows)])


def test_a_tied_vote_goes_to_the_first_class_and_weight_decides_the_rest():
    dwm, batch = Dwm(), blobs(2, shift=1)
    assert (dwm.predict(opposed(dwm), batch.x) == 0.5).all()
    assert accuracy(dwm, adapt(dwm, opposed(dwm), "DAM2", batch), batch) == 1


def test_an_expert_is_dropped_below_a_hundredth_of_the_heaviest():
    dwm = Dwm()
    state, sizes = opposed(dwm), []
    for seed in range(5):
        state = adapt(dwm, state, "DAM2", blobs(seed, shift=1))
        sizes.append(len(state.weights))
    assert sizes == [2, 2, 2, 2, 1]
    assert dwm.members(state) == [("Expert 1, trained on 30 rows", 1.0)]


@pytest.mark.parametrize(("weights", "rows"), [([1.0, 0.5], [40, 10]), ([0.5, 1.0], [30, 10]), ([1.0, 1.0], [30, 10])])
def test_at_the_cap_a_newcomer_replaces_the_lightest_or_else_the_oldest(weights, rows):
    dwm = Dwm({"max_experts": 2})
    assert adapt(dwm, replace(opposed(dwm), weights=np.array(weights)), "DAM3", blobs(2, 10)).rows.tolist() == rows


@pytest.mark.parametrize("mechanism", ["DAM4", "DAM7"])
def test_the_light_variants_found_an_expert_on_each_of_the_first_two_batches(mechanism):
    lite = DwmLite()
    state = adapt(lite, lite.start(blobs(0)), mechanism, blobs(1, 30, shift=1))
    assert (state.rows.tolist(), state.weights.tolist()) == ([40, 30], [1, 1])
    assert adapt(lite, state, "DAM4", blobs(2, 10)).rows.tolist() == [50, 40]


def test_zero_keeps_two_experts_even_when_a_weight_would_underflow():
    zero = DwmZero()
    state = adapt(zero, replace(opposed(zero), weights=np.array([5e-324, 1.0])), "DAM4", blobs(2, 10, shift=1))
    assert state.rows.tolist() == [50, 40]
    assert adapt(zero, state, "DAM7", blobs(3, 10, shift=1)).rows.tolist() == [50, 10]


def test_the_custom_rule_adds_only_when_the_vote_loses_to_the_commonest_class():
    dwm = Dwm()
    state = dwm.start(blobs(0))
    assert dwm.custom(state, blobs(1), None)[0] == "DAM4"
    name, counts = dwm.custom(state, blobs(1, shift=1), None)
    assert (name, counts.tolist()) == ("DAM7", [40, 40])
    only_new = Batch(np.zeros((4, 2)), np.full(4, 2), 3)
    name, counts = dwm.custom(state, only_new, counts)
    assert (name, counts.tolist()) == ("DAM4", [40, 40, 4])


@pytest.mark.parametrize("learner", ["naive-bayes", "hoeffding-tree"])
@pytest.mark.parametrize(
    ("kind", "params"), [(Dwm, {}), (Dwm, {"max_experts": 3, "min_weight": 0.5}), (DwmLite, {}), (DwmZero, {})]
)
def test_fold_losses_equal_the_general_way(kind, params, learner):
    dwm, random = kind(params, learner), np.random.default_rng(0)
    state = opposed(dwm)
    for seed in range(25 if learner == "naive-bayes" else 8):
        batch = blobs(seed, random.integers(2, 30), 2 + seed // 6, shift=random.integers(2), noise=2.0)
        blocks = contiguous_blocks(len(batch), random.integers(2, 8))
        assert dwm.fold_losses(state, batch, blocks) == pytest.approx(
            cross_validate(Mechanisms(dwm), state, batch, blocks)
        )
        state = adapt(dwm, state, random.choice(dwm.choices), batch)


def test_the_defaults_reach_71_percent_on_elec2():
    result = classify(*data_set("classification/elec2"), {"algorithm": "dwm"})
    assert result.summary()["accuracy"] >= 0.71
