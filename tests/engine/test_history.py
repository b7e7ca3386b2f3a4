from dataclasses import replace

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from trimtab.algorithms.regressor import Regressor
from trimtab.delays.bands import Past
from trimtab.engine.history import continued, with_lags

X, ROWS = np.random.default_rng(0).normal(size=(60, 2)), np.arange(60)


def lagged(past, rows):
    return with_lags(Regressor(0.9).band_edges(None), past, X[rows], rows, rows)


def test_the_first_band_is_the_row_before():
    np.testing.assert_array_equal(lagged(None, ROWS)[0].context[1:, :2], X[:-1])


@given(cuts=st.sets(st.integers(1, 59), max_size=8))
def test_it_does_not_matter_how_the_rows_are_cut_into_requests(cuts):
    past, parts = None, []
    for rows in np.split(ROWS, sorted(cuts)):
        inputs, past = lagged(past, rows)
        parts.append(inputs.context)
    np.testing.assert_allclose(np.concatenate(parts), lagged(None, ROWS)[0].context, atol=1e-12)


def test_a_backfill_and_the_live_feed_each_continue_their_own_history():
    tags = ("a", "b")
    live = replace(continued((), tags, 1000)[0], past=Past.of(X))
    backfill, kept = continued((live,), tags, 10)
    assert (backfill.past, kept) == (None, (live,))
    assert continued((backfill, live), tags, 11) == (backfill, (live,))
    assert continued((backfill, live), tags, 1001) == (live, (backfill,))


def test_other_tags_start_afresh():
    old = replace(continued((), ("a", "b"), 0)[0], past=Past.of(X))
    new, kept = continued((old,), ("a", "c"), 1)
    assert (new.past, kept) == (None, ())
