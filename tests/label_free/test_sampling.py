import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from trimtab.label_free.sampling import worth_labelling

X = np.random.default_rng(0).normal(size=(200, 4))
CALM = np.zeros(200)


def test_disagreement_comes_before_doubt():
    host = np.tile([0.99, 0.01], (200, 1))
    host[20] = 0.55, 0.45
    adapted = host.copy()
    adapted[120] = 0.1, 0.9
    first, second, third = worth_labelling(X, host, adapted, CALM, None, 3)
    assert (first[0], second[0]) == (120, 20)
    assert "disagree" in first[2]
    assert "torn" in second[2]
    assert "routine" in third[2]


def test_regression_picks_unusual_rows_and_split_opinions():
    unusual, spread = CALM.copy(), np.ones(200)
    unusual[50], spread[150] = 3, 4
    picks = worth_labelling(X, None, None, unusual, spread, 2)
    assert [(index, "unlike" in reason) for index, _, reason in picks] == [(50, True), (150, False)]


def test_picks_do_not_all_come_from_one_moment():
    unusual = np.full(200, 0.5)
    unusual[100:105] = 5
    assert sum(100 <= index < 105 for index, _, _ in worth_labelling(X, None, None, unusual, None, 5)) == 1


@given(rows=st.integers(0, 40), count=st.integers(0, 60))
def test_picks_are_distinct_and_in_order_even_if_all_rows_are_alike(rows, count):
    picks = worth_labelling(np.ones((rows, 2)), np.ones((rows, 1)), None, CALM[:rows], CALM[:rows], count)
    scores = [score for _, score, _ in picks]
    assert len({index for index, _, _ in picks}) == min(rows, count)
    assert scores == sorted(scores, reverse=True)
    assert all(0 <= score <= 1 for score in scores)
