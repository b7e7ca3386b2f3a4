import json
from dataclasses import replace

import numpy as np
import pytest

from tests.support.backtests import at, classify, grades, plant, regress, table
from trimtab import InputError, LimitError, Table, backtest

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")


@pytest.mark.parametrize(
    ("schedule", "first"), [({}, 50), ({"label_first": 130}, 130), ({"label_every": 4, "label_delay": 3}, 80)]
)
def test_which_rows_are_scored(schedule, first):
    x, y = plant()
    result = regress(x, y, **schedule)
    assert np.flatnonzero(result.scored).tolist() == list(range(first, 400))
    summary = json.loads(json.dumps(result.summary(), allow_nan=False))
    assert summary["rows_scored"] == 400 - first
    assert summary["mae"] == pytest.approx(np.abs(result.predicted - y)[first:].mean())
    covered = ((result.lower <= y) & (y <= result.upper))[first:][np.isfinite(result.lower[first:])]
    assert summary["coverage"] == (pytest.approx(covered.mean()) if len(covered) else None)


def test_the_baselines_know_only_the_labels_that_have_come():
    x, y = plant()
    baselines = regress(x, y, label_every=10, label_delay=5).baselines
    for row in (104, 105, 399):
        known = y[9 : row - 5 : 10]
        assert baselines["last_label"][row] == known[-1]
        assert baselines["running_mean"][row] == pytest.approx(known.mean())


def test_the_static_baseline_follows_a_shift_with_its_bias():
    x, y = plant(1000, noise=0)
    y[500:] += 4
    errors = y - regress(x, y, label_every=10).baselines["static_bias"]
    gain = 1 / (0.7 ** np.arange(12)).sum()
    np.testing.assert_allclose(errors[[499, 500, 510, 520]], [0, 4, 4 - 4 * gain, 4 - 4 * 1.7 * gain], atol=0.01)


def test_recall_and_confusion_count_the_scored_rows():
    x, y = grades()
    y[390:] = "never learned"
    result = classify(x, y)
    summary, said = result.summary(), np.array(result.classes)[result.predicted[50:].astype(int)]
    assert summary["accuracy"] == pytest.approx(np.mean(said == y[50:]))
    assert summary["confusion"]["high"]["low"] == np.sum((y[50:] == "high") & (said == "low"))
    assert summary["recall"]["low"] == pytest.approx(np.mean(said[y[50:] == "low"] == "low"))
    assert summary["recall"]["never learned"] == 0
    assert set(summary["baselines"]) == {"last_label", "majority"}


@pytest.mark.parametrize("algorithm", ["auto", "sable"])
@pytest.mark.parametrize("level", [0.7, 0.9])
def test_every_regressor_has_intervals_at_the_chosen_level(algorithm, level):
    config = {"algorithm": algorithm, "folds": 2, "intervals": {"level": level}}
    assert regress(*plant(1000), config).summary()["coverage"] == pytest.approx(level, abs=0.04)


@pytest.mark.parametrize("run", [regress, classify])
def test_too_few_rows_score_nothing(run):
    summary = run(np.ones((3, 2)), [1, 0, 1]).summary()
    assert (summary["rows_scored"], summary["statuses"]) == (0, {"warming_up": 3})
    json.dumps(summary, allow_nan=False)


def test_tags_that_never_move_or_never_report_still_give_a_result():
    x, y = plant()
    summary = regress(np.where([True, True, False], 3.0, np.nan) + 0 * x, y).summary()
    assert summary["mae"] < 1.1 * summary["baselines"]["running_mean"]


def test_arrays_as_users_have_them_give_the_same_result():
    x, y = plant(150)
    x, y = np.round(10 * x), np.where(np.arange(150) % 7, y, np.nan)
    clean = table(x, [None if value != value else value for value in y.tolist()], timed=True)
    times = clean.times.astype("datetime64[us]").astype("datetime64[ns]")
    loose = Table(list(clean.tags), np.asfortranarray(x.astype(np.int32)), times, targets=y)
    first, second = (backtest({"task": "regression"}, readings) for readings in (clean, loose))
    assert first.summary() == second.summary()
    assert second.times[1] == at(1)


@pytest.mark.parametrize("huge", [1e300, -np.inf])
def test_huge_numbers_count_as_missing_and_are_reported(huge):
    results = []
    for value in (huge, np.nan):
        x, y = plant(200)
        x[[3, 120], 0] = y[70] = value
        results.append(regress(x, y))
    np.testing.assert_array_equal(results[0].predicted, results[1].predicted)
    assert [(notice["code"], notice["count"]) for notice in results[0].warnings] == [("bad_value", 3)]


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"targets": None}, "no labels"),
        ({"targets": [1.0]}, "60 rows but 1 targets"),
        ({"targets": ["off-spec"] * 60}, "not 'off-spec'"),
        ({"tags": ("a", "b")}, "each of the 2 tags"),
        ({"tags": ("a", "b", "a")}, "a tag twice"),
        ({"tags": ("a", "b", "target")}, "among the tags"),
        ({"values": [["open"] * 3] * 60}, "must be numbers"),
        ({"times": np.linspace(0, 1, 60)}, "microseconds"),
        ({"values": np.empty((0, 3)), "targets": []}, "no rows"),
    ],
)
def test_a_bad_table_is_refused_with_the_cause(change, message):
    with pytest.raises(InputError, match=message):
        backtest({"task": "regression"}, replace(table(*plant(60)), **change))


def test_measurements_are_refused_as_classes():
    with pytest.raises(LimitError, match="set `task` to regression"):
        classify(*plant())


@pytest.mark.parametrize("schedule", [{"label_every": 0}, {"label_delay": -1}, {"label_first": -1}])
def test_an_impossible_schedule_is_refused(schedule):
    with pytest.raises(InputError, match="at least"):
        regress(*plant(60), **schedule)


def test_the_best_mechanism_is_the_best_and_progress_spans_all_its_runs():
    (x, y), steps = plant(150), []
    best = regress(x, y, {"strategy": "best-mechanism"}, progress=lambda *step: steps.append(step))
    assert best.loss == regress(x, y, {"strategy": best.config.strategy}).loss
    assert best.loss <= regress(x, y, {"strategy": "SAM0"}).loss
    assert steps == sorted(steps)
    assert steps[-1][0] == steps[-1][1] > 150
