from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from trimtab.algorithms.regressor import Regressor
from trimtab.engine.history import continued, inputs_for, with_context

X = np.random.default_rng(0).normal(size=(60, 2))


def test_regression_context_is_the_means_of_earlier_rows():
    context = with_context(None, X, True)[0]
    np.testing.assert_allclose(context[40], np.r_[X[34:40].mean(axis=0), X[16:34].mean(axis=0)])
    np.testing.assert_allclose(context[0], np.tile(X[0], 2))


def test_classification_context_is_the_distance_from_moving_means():
    step = np.repeat([[3.0], [4.0]], 5, axis=0)
    context = with_context(None, step, False)[0]
    assert not context[:5].any()
    np.testing.assert_allclose(context[7], np.array([1 / 2, 7 / 8, 31 / 32]) ** 3)


@pytest.mark.parametrize("regression", [True, False])
@given(cuts=st.sets(st.integers(1, 59), max_size=8))
def test_it_does_not_matter_how_the_rows_are_cut_into_requests(regression, cuts):
    memory, parts = None, []
    for rows in np.split(X, sorted(cuts)):
        context, memory = with_context(memory, rows, regression)
        parts.append(context)
    np.testing.assert_array_equal(np.concatenate(parts), with_context(None, X, regression)[0])


def test_a_backfill_and_the_live_feed_each_continue_their_own_history():
    tags = ("a", "b")
    live = replace(continued((), tags, 1000)[0], memory=X)
    backfill, kept = continued((live,), tags, 10)
    assert (backfill.memory, kept) == (None, (live,))
    assert continued((backfill, live), tags, 11) == (backfill, (live,))
    assert continued((backfill, live), tags, 1001) == (live, (backfill,))


def test_other_tags_start_afresh():
    old = replace(continued((), ("a", "b"), 0)[0], memory=X)
    new, kept = continued((old,), ("a", "c"), 1)
    assert (new.memory, kept) == (None, ())


@pytest.mark.parametrize("regression", [True, False])
def test_bands_and_the_fixed_context_go_on_from_each_others_memory(regression):
    def with_bands(memory, rows):
        return inputs_for(Regressor(0.9), None, memory, X[rows], rows, rows, regression)

    earlier, later = np.arange(50), np.arange(50, 60)
    banded = with_bands(with_context(None, X[earlier], regression)[1], later)[0]
    fixed = with_context(with_bands(None, earlier)[1], X[later], regression)[0]
    np.testing.assert_array_equal(banded.context[1:, :2], X[50:59])
    if regression:
        np.testing.assert_array_equal(banded.context[0, :2], X[49])
        np.testing.assert_array_equal(fixed, with_context(None, X, True)[0][later])
    else:
        np.testing.assert_allclose(fixed[0, :2], (X[50] - X[49]) / 2)
