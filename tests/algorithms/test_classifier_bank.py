import numpy as np
import pytest
from scipy.signal import lfilter

from tests.support.backtests import classify, grades
from tests.support.data import data_set
from trimtab.algorithms.nearest import NEIGHBOURS, nearest

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")


def accuracy(result, rows):
    return np.mean((result.predicted == result.truth)[rows])


@pytest.mark.parametrize("rows", [5, 70, 300])
def test_the_neighbours_are_exact_and_the_newer_wins_a_tie(rows):
    random, windows = np.random.default_rng(0), np.array([20, 100, 250])
    known, queries = (random.integers(0, 4, (count, 5)).astype(np.float32) for count in (rows, 9))
    places, distances = nearest(np.ascontiguousarray(known.T), queries, windows)
    squares = ((queries[:, None] - known[::-1]) ** 2).sum(axis=2)
    for number, window in enumerate(windows):
        ages = squares[:, :window].argsort(axis=1, kind="stable")[:, :NEIGHBOURS]
        np.testing.assert_array_equal(places[number, :, :rows], rows - 1 - ages)
        np.testing.assert_array_equal(distances[number, :, :rows], np.take_along_axis(squares, ages, 1))


def test_it_learns_a_boundary_that_no_line_can_draw():
    x, _ = grades(1000)
    assert accuracy(classify(x, x[:, 0] * x[:, 1] > 0), slice(500, None)) > 0.9


def test_it_sees_a_class_defined_by_a_trend():
    walk = np.cumsum(grades(600)[0], axis=0)
    assert (
        accuracy(classify(walk, 10 * walk[:, 0] > np.convolve(walk[:, 0], np.ones(10))[:600]), slice(300, None)) > 0.85
    )


def test_it_recovers_when_the_classes_swap():
    x, y = grades(1200)
    x[600:] *= -1
    assert accuracy(classify(x, y), slice(850, None)) > 0.9


@pytest.mark.parametrize("schedule", [{}, {"label_every": 5, "label_delay": 40}])
@pytest.mark.parametrize("size", [1, 300])
def test_any_batch_size_with_dense_or_sparse_and_late_labels(size, schedule):
    assert accuracy(classify(*grades(), {"batch_size": size}, **schedule), slice(300, None)) > 0.85


def test_gaps_constant_columns_and_wild_scales():
    x, y = grades(600, 5)
    x = x * [1e-9, 1e9, 0, 1, np.nan] + [0, 0, 4, 1e7, 0]
    x[np.random.default_rng(0).random(x.shape) < 0.02] = np.nan
    x[[2, 200], 0] = 1e18
    assert accuracy(classify(x, y), slice(400, None)) > 0.88


def test_one_class_at_first_and_others_late():
    x, y = grades(900)
    y[:300] = "low"
    fault = (np.arange(900) > 500) & (np.arange(900) % 10 == 0)
    x[fault, 2], y[fault] = 8, "fault"
    result = classify(x, y)
    assert accuracy(result, slice(50, 300)) == 1
    assert accuracy(result, slice(700, None)) > 0.85
    assert accuracy(result, fault & (np.arange(900) > 650)) > 0.9


def test_a_fault_is_still_known_when_it_returns_after_the_window_has_passed():
    x, _ = grades(5000)
    y = np.zeros(5000, int)
    y[100:130] = y[4960:] = 1
    x[y == 1, 0] += 8
    assert accuracy(classify(x, y), slice(4960, None)) > 0.8


def test_the_useful_tags_are_found_among_500():
    x, y = grades(500, 500)
    assert accuracy(classify(x[:, ::-1], y), slice(300, None)) > 0.85


def test_a_hundred_classes():
    y = np.arange(400) % 100
    x = np.c_[y // 10, y % 10] + 0.05 * grades(400, 2)[0]
    assert accuracy(classify(x, y), slice(300, None)) > 0.9


@pytest.mark.parametrize(("name", "least"), [("power_italy", 0.79), ("gas_sensor_drift", 0.92), ("elec2", 0.875)])
def test_accuracy_on_public_streams(name, least):
    assert classify(*data_set(f"classification/{name}")).summary()["accuracy"] >= least


def delayed(rows, delay):
    """Readings that wander, and a class that follows the first two of them `delay` rows later."""
    x = lfilter([1], [1, -0.95], np.random.default_rng(0).normal(size=(rows + delay, 5)), axis=0)
    return x[delay:].copy(), (x[:rows, 0] + x[:rows, 1] > 0).astype(int)


@pytest.mark.parametrize(("rows", "schedule"), [(8000, {"label_every": 40, "label_delay": 20})])
def test_it_finds_a_dead_time_and_uses_it(rows, schedule):
    result = classify(*delayed(rows, 90), **schedule)
    assert result.summary()["dead_time_rows"] == pytest.approx(90, abs=10)
    assert accuracy(result, slice(-1000, None)) > 0.85


def test_it_finds_no_dead_time_where_there_is_none():
    assert classify(*delayed(3000, 0)).summary()["dead_time_rows"] == 0
