import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.support.backtests import plant, regress
from trimtab.base import snapshot
from trimtab.inputs.filling import REPEAT_ROWS, Filler, repeat_last

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")


def redundant(rows=300):
    """Tag 2 follows from tags 0 and 1, on a scale and at a level of its own. Tag 3 never moves."""
    x = np.random.default_rng(0).normal(size=(rows, 4))
    x[:, 2], x[:, 3] = 1e6 + 1e-3 * (x[:, 0] - x[:, 1]), 7
    return x


def inferred(filler, x, dead):
    dead = np.broadcast_to(np.array(dead, bool), x.shape)
    x = np.where(dead, 0.0, x)
    filler.ready.infer(x, dead)
    return x


def test_a_gap_is_bridged_by_the_last_reading_and_then_counts_as_dead():
    readings = np.array([[2.0], *[[np.nan]] * 7, [3.0]])
    _, _, last, silent_for = repeat_last(readings[:3], np.zeros(1), np.zeros(1, np.int64))
    x, dead, _, _ = repeat_last(readings[3:], last, silent_for)
    assert x.ravel().tolist() == [2, 2, 2, 2, 2, 3]
    assert (3 + np.flatnonzero(dead)).tolist() == [REPEAT_ROWS + 1, REPEAT_ROWS + 2]


@pytest.mark.parametrize("spike", [0, 1e17])
def test_dead_tags_are_inferred_from_the_others_whatever_spike_came_before(spike):
    x = redundant()
    spoiled = x.copy()
    spoiled[[0, 170], 2] += spike
    filled = inferred(Filler().observed(spoiled), x, [0, 0, 1, 1])
    assert np.abs(filled - x)[:, 2].mean() < 0.15 * x[:, 2].std()
    np.testing.assert_array_equal(filled[:, [0, 1, 3]], x[:, [0, 1, 3]])


def test_a_wild_neighbour_cannot_make_a_wild_inference():
    filled = inferred(Filler().observed(redundant()), np.array([[1e15, 0, 0, 7]]), [0, 0, 1, 0])
    assert filled[0, 2] == pytest.approx(1e6, abs=0.02)


def test_nothing_is_inferred_from_too_few_rows():
    assert Filler().observed(redundant(99)).ready is None


@given(st.sets(st.integers(1, 129), max_size=6))
def test_it_does_not_matter_how_the_rows_are_cut_into_requests(cuts):
    x, filler = redundant(130), Filler()
    for rows in np.split(x, sorted(cuts)):
        filler = filler.observed(rows)
    whole, dead = Filler().observed(x), np.random.default_rng(1).random(x.shape) < 0.3
    assert snapshot.dumps(filler) == snapshot.dumps(whole)
    parts = [inferred(whole, x[rows], dead[rows]) for rows in np.split(np.arange(130), sorted(cuts))]
    np.testing.assert_array_equal(np.concatenate(parts), inferred(whole, x, dead))


def test_a_model_rides_out_the_loss_of_a_tag_that_has_a_twin():
    x, y = plant(600)
    x[:, 2] = x[:, 0] + 0.05 * x[:, 2]
    x[400:, 0] = np.nan
    result = regress(x, y)
    assert set(result.statuses[400 + REPEAT_ROWS :]) == {"filled"}
    assert np.abs(result.predicted - y)[400 + REPEAT_ROWS : 450].mean() < 0.2
