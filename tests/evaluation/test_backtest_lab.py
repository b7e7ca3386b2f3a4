"""A backtest with a separate lab file."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.support.backtests import at, grades, plant, table
from trimtab import InputError, LabResult, backtest
from trimtab.base import snapshot

X, Y = plant(300)
DELAY, ROW, REVISED = 8, 200, 248


def result(row, value, reported=None):
    return LabResult(value, sampled_at=at(row), result_at=at(reported or row + DELAY), sample_id=f"S{row}")


def results(y=Y, without=()):
    return [result(row, y[row]) for row in range(0, 285, 5) if row not in without]


def run(lab, config=(), **schedule):
    return backtest({"task": "regression", **dict(config)}, table(X, timed=True), lab=lab, **schedule)


def first_difference(one, other):
    return np.flatnonzero(np.nan_to_num(one) != np.nan_to_num(other))[0]


def assert_same_predictions(one, other, rows):
    np.testing.assert_array_equal(one.predicted[rows], other.predicted[rows])
    np.testing.assert_array_equal(one.upper[rows], other.upper[rows])


def assert_same(one, other, rows=slice(None)):
    assert_same_predictions(one, other, rows)
    for name in ("last_label", "running_mean"):
        # A result that was corrected counts only as it finally stood, also before the correction came.
        np.testing.assert_allclose(one.baselines[name], other.baselines[name])


def test_a_result_counts_only_after_its_result_time():
    changed = run([*results(without=[ROW]), result(ROW, Y[ROW] + 0.2)])
    assert first_difference(run(results()).predicted, changed.predicted) == ROW + DELAY + 1
    assert np.flatnonzero(changed.scored).tolist() == list(range(60, 285, 5))


def test_the_order_of_the_lines_does_not_matter():
    lab = [*results(), result(ROW, Y[ROW] + 0.2, REVISED)]
    assert_same(run(lab), run(lab[::-1]))


@pytest.mark.parametrize("config", [{}, {"algorithm": "sable", "batch_size": 10, "folds": 2}])
def test_a_retest_leaves_the_past_and_then_it_is_as_if_the_first_result_had_been_right(config):
    wrong = [*results(without=[ROW]), result(ROW, Y[ROW] + 0.3)]
    retested = run([*wrong, result(ROW, Y[ROW], REVISED)], config)
    assert_same_predictions(retested, run(wrong, config), slice(REVISED + 1))
    right = run(results(), config)
    assert_same(retested, right, slice(REVISED + 1, None))
    np.testing.assert_allclose(retested.baselines["static_bias"][REVISED + 1 :], right.baselines["static_bias"][249:])
    assert retested.truth[ROW] == Y[ROW]


def test_a_cancelled_result_is_unlearned_and_not_scored():
    cancelled = run([*results(), LabResult(None, result_at=at(REVISED), sample_id=f"S{ROW}")])
    assert_same_predictions(cancelled, run(results()), slice(REVISED + 1))
    assert_same(cancelled, run(results(without=[ROW])), slice(REVISED + 1, None))
    assert not cancelled.scored[ROW]


@pytest.mark.parametrize("delay", [0, 20])
def test_a_cancellation_without_a_time_overrides_the_line_before_it(delay):
    cancelled = run([*results(), LabResult(None, sample_id=f"S{ROW}")], label_delay=delay)
    assert_same(cancelled, run(results(without=[ROW]), label_delay=delay))


def test_a_corrected_sample_time_moves_the_label():
    moved = run([*results(without=[ROW]), result(ROW, Y[241]), replace(result(241, Y[241], 249), sample_id=f"S{ROW}")])
    assert_same(moved, run([*results(without=[ROW]), result(241, Y[241], 249)]), slice(250, None))
    assert (moved.scored[ROW], moved.scored[241], moved.labels_held) == (False, True, 0)


@settings(max_examples=10)
@given(st.lists(st.tuples(st.integers(0, 50), st.sampled_from([None, 9.0, 100.0]), st.integers(1, 5)), max_size=6))
def test_after_any_revisions_the_model_is_that_of_the_final_results(revisions):
    lab, final = results(), {line.sample_id: line for line in results()}
    for sample, value, later in sorted(revisions, key=lambda revision: revision[2]):
        lab.append(result(5 * sample, value, 5 * (sample + later) + DELAY))
        final[f"S{5 * sample}"] = result(5 * sample, value)
    revised, direct = run(lab), run(list(final.values()))
    np.testing.assert_allclose(revised.predicted[290:], direct.predicted[290:], rtol=1e-9)
    assert revised.labels_held == direct.labels_held


def test_a_retest_can_take_away_a_class():
    _, y = grades(300)
    lab = [result(0, "typo"), *results(y, without=[0]), result(0, y[0], REVISED)]
    retested, right = (backtest({"task": "classification"}, table(X, timed=True), lab=it) for it in (lab, results(y)))
    assert snapshot.dumps(retested._state.learner) == snapshot.dumps(right._state.learner)
    assert retested.summary()["accuracy"] > 0.7


def test_the_age_limit_refuses_a_late_result_but_not_a_late_retest():
    lab = [*results(without=[100]), result(100, Y[100], REVISED), result(ROW, 11.0, REVISED)]
    aged = run(lab, {"labels": {"max_age": "30m"}})
    assert (aged.scored[100], aged.truth[ROW]) == (False, 11.0)


def test_two_samples_of_one_row_are_both_learned():
    lab = [LabResult(Y[row], row, sample_id=f"{row}{twin}") for row in range(0, 300, 10) for twin in "ab"]
    assert run(lab)._state.learned == 60


def test_dead_time_and_window_choose_the_rows():
    lab = [LabResult(Y[row - 2 : row + 1].mean(), sampled_at=at(row + 7)) for row in range(4, 285, 5)]
    declared = run(lab, {"labels": {"dead_time": "7m", "window": "3m"}})
    assert declared.loss < 0.2 * run(lab, {"algorithm": "steady"}).loss


def test_results_without_times_are_flagged_unless_a_delay_is_given():
    lab = [replace(line, result_at=None) for line in results()]
    assert [notice["code"] for notice in run(lab).warnings] == ["no_result_times"]
    delayed = run(lab, label_delay=DELAY)
    assert not delayed.warnings
    assert_same(delayed, run(results()))


def test_unusable_results_are_counted():
    lab = [*results(), replace(result(7, 1.0), qualifier="<"), result(900, 1.0), result(ROW, 1e300, REVISED)]
    found = run(lab)
    assert_same(found, run(results()))
    assert sum(notice["count"] for notice in found.warnings) == 3


@pytest.mark.parametrize(
    ("line", "message"),
    [(LabResult(1.0, 300), "no row 300"), (LabResult(1.0), "must name"), (result(5, 1.0), "have no times")],
)
def test_a_result_that_can_have_no_row_is_refused(line, message):
    with pytest.raises(InputError, match=message):
        backtest({"task": "regression"}, table(X), lab=[line])
