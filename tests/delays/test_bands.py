from itertools import pairwise

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from trimtab.base import snapshot
from trimtab.delays.bands import BANDS, REACH, Past, banded
from trimtab.delays.response import LagWindows, Response, between

X = np.random.default_rng(0).normal(size=(900, 2))
EDGES = Response(60, 10).edges
MINUTE = 60_000_000


def bands(x, places=None):
    return banded(Past.of(x[:1]), x, np.arange(len(x)) if places is None else places, EDGES)


def test_each_band_is_the_mean_over_its_lags():
    expected = [X[800 - stop + 1 : 800 - start + 1].mean(axis=0) for start, stop in pairwise(EDGES[1:])]
    np.testing.assert_allclose(bands(X)[0][800], np.ravel(expected), atol=1e-12)


@given(st.integers(0, REACH - 1), st.integers(1, 700))
def test_any_focus_has_as_many_bands_and_they_cover_every_lag(delay, width):
    edges = Response(delay, width).edges
    assert (len(edges), edges[0], edges[-1]) == (BANDS + 1, 0, REACH)
    assert delay in edges
    assert (np.diff(edges) > 0).all()


def test_lags_count_time_across_a_gap():
    ramp, kept = np.arange(900.0)[:, None] * [1, -2], np.r_[:600, 700:750, 751:900]
    np.testing.assert_allclose(bands(ramp[kept], kept * MINUTE)[0], bands(ramp)[0][kept], atol=1e-9)


def test_after_a_long_outage_the_old_readings_are_gone():
    places = np.r_[:800, 10**9 : 10**9 + 100]
    np.testing.assert_allclose(bands(X, places)[0][800], np.tile(X[800], BANDS - 1), atol=1e-5)


def test_jitter_in_the_timestamps_is_no_gap():
    times = np.arange(900) * MINUTE + np.random.default_rng(0).integers(0, MINUTE // 5, 900)
    np.testing.assert_array_equal(bands(X, times)[0], bands(X)[0])


@settings(max_examples=25)
@given(cuts=st.sets(st.integers(1, 899), max_size=12), seed=st.integers(0, 99), gaps=st.sampled_from([0, 0.02, 0.5]))
def test_it_does_not_matter_how_the_rows_are_cut_into_requests(cuts, seed, gaps):
    random = np.random.default_rng(seed)
    places = np.cumsum(np.where(random.random(900) < gaps, random.integers(1, 4000, 900), 60))
    past, parts = Past.of(X[:1]), []
    for rows in np.split(np.arange(900), sorted(cuts)):
        part, past = banded(past, X[rows], places[rows], EDGES)
        parts.append(part)
    np.testing.assert_array_equal(np.concatenate(parts), bands(X, places)[0])


def test_the_past_depends_only_on_the_last_600_rows():
    places = np.r_[:450, 470:920] * MINUTE
    assert snapshot.dumps(bands(X[-600:], places[-600:])[1]) == snapshot.dumps(bands(X, places)[1])


def through(response, x):
    return LagWindows((response,), np.array([[-2.0, -2.0], [2.0, 2.0]])).means(
        x, bands(x)[0], np.tile(EDGES, (len(x), 1))
    )


def test_the_response_in_focus_is_seen_exactly():
    np.testing.assert_allclose(through(between(60, 70), X)[800], X[731:741].mean(axis=0))


@pytest.mark.parametrize("code", [-1e17, 9999])
def test_a_fault_code_does_not_linger_in_the_lags(code):
    spiked = X.copy()
    spiked[300, 0] = code
    assert np.abs(through(between(1, REACH), spiked) - through(between(1, REACH), X))[301:].max() < 0.1
