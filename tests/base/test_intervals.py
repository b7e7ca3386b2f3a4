import math

import numpy as np
import pytest

from trimtab.base import snapshot
from trimtab.base.intervals import Intervals


def coverage(level, errors, together):
    intervals, covered = Intervals.start(level), []
    for batch in errors.reshape(-1, together):
        if not math.isnan(intervals.half_width):
            covered.extend(batch <= intervals.half_width)
        intervals = intervals.updated(batch, np.full(together, intervals.half_width))
    return np.mean(covered)


@pytest.mark.parametrize(("level", "needed"), [(0.5, 1), (0.9, 9), (0.99, 99)])
def test_there_is_no_interval_until_the_errors_can_support_the_level(level, needed):
    errors = np.arange(needed, 0.0, -1)
    early = Intervals.start(level).updated(errors[:-1], np.full(needed - 1, np.nan))
    assert math.isnan(early.half_width)
    assert early.updated(errors[-1:], np.array([np.nan])).half_width == needed


@pytest.mark.parametrize("together", [1, 50])
@pytest.mark.parametrize("level", [0.5, 0.9, 0.99])
def test_coverage_holds_while_the_errors_grow(level, together):
    errors = np.abs(np.random.default_rng(0).standard_t(4, 5000)) * np.geomspace(1, 100, 5000)
    assert 1 - coverage(level, errors, together) == pytest.approx(1 - level, rel=0.2, abs=0.006)


def test_rows_without_a_prediction_change_nothing():
    before = Intervals.start(0.9).updated(np.arange(30.0), np.full(30, 20.0))
    after = before.updated(np.full(3, np.nan), np.array([np.nan, 1.0, 2.0]))
    assert snapshot.dumps(after) == snapshot.dumps(before)


def test_old_errors_are_forgotten():
    intervals = Intervals.start(0.9).updated(np.full(1000, 50.0), np.full(1000, np.nan))
    assert intervals.updated(np.ones(200), np.full(200, 50.0)).half_width == 1


def test_a_run_of_larger_errors_widens_the_interval_at_once_but_one_bad_label_does_not():
    calm = Intervals.start(0.9).updated(np.tile([0.5, 1.0], 100), np.full(200, np.nan))
    assert calm.updated(np.full(10, 5.0), np.ones(10)).half_width > 2 * calm.half_width
    assert calm.updated(np.array([1e6]), np.ones(1)).half_width < 1.1 * calm.half_width
