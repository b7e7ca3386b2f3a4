import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from trimtab.base.errors import InputError
from trimtab.evaluation.ranks import Ranking, holm, rank, wilcoxon


@given(st.integers(0, 1000), st.integers(2, 30), st.integers(3, 6))
def test_friedman_matches_scipy_without_ties(seed, cases, methods):
    losses = np.random.default_rng(seed).random((cases, methods)) + 0.1 * np.arange(methods)
    ranking, expected = rank(losses), stats.friedmanchisquare(*losses.T)
    assert (ranking.statistic, ranking.p_value) == pytest.approx((expected.statistic, expected.pvalue), abs=1e-6)


def test_the_critical_difference_for_six_methods_on_31_sets_is_the_published_one():
    assert rank(np.zeros((31, 6))).critical_difference == pytest.approx(1.354, abs=0.001)


def test_rounding_noise_is_a_tie_in_any_units_and_a_failure_ranks_last():
    losses = np.array([[0.1 + 0.2, 0.3, np.nan, 0.31]]) * [[1e-20], [1e20]]
    assert rank(losses).mean_ranks.tolist() == [1.5, 1.5, 4, 3]


def test_groups_are_the_largest_runs_within_the_critical_difference():
    ranks = np.array([2.0, 1.0, 5.5, 2.9, 2.5])
    assert Ranking(ranks, 30, 50.0, 0.001, 1.2).groups() == [[1, 0], [0, 4, 3]]
    assert Ranking(ranks, 30, 5.0, 0.2, 1.2).groups() == [[1, 0, 4, 3, 2]]


def test_wilcoxon_leaves_out_equal_pairs_and_is_not_swayed_by_one_disaster():
    second = np.arange(10.0, 20.0)
    test = wilcoxon(second + np.array([0, 0, -1, -2, -3, -4, -5, -6, -7, -8]), second)
    assert (test.p_value, test.first_is_lower) == (pytest.approx(2 / 2**8), True)
    assert wilcoxon(second + np.array([1e6, *[-1] * 9]), second).first_is_lower
    assert wilcoxon(second, second).p_value == 1


def test_holm_steps_down_and_never_reorders():
    assert holm([0.04, 0.01, 0.03, 0.9]) == pytest.approx([0.09, 0.04, 0.09, 0.9])


def test_one_method_cannot_be_ranked():
    with pytest.raises(InputError, match="two methods"):
        rank(np.zeros((5, 1)))
