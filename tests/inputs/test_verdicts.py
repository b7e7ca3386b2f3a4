from dataclasses import replace
from itertools import pairwise

import numpy as np
import pytest

from tests.support.sensors import FAULT, FI, IDLE, ROWS, TAGS, TI, broken, healthy, run, verdicts, warned
from trimtab.base import snapshot
from trimtab.base.rows import STATUS_NAMES, Rows
from trimtab.engine.engine import Engine

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")
X, Y = healthy()
LASTING, AFTER = slice(FAULT.start + 10, FAULT.stop), slice(FAULT.stop + 30, None)
STATUSES = {"zero": "stuck", "code": "stuck", "far": "implausible", "stuck": "stuck", "missing": "filled"}


def rows_of(x, start, stop):
    return Rows(start, TAGS, x[start:stop], None, np.zeros(stop - start, np.uint8))


@pytest.fixture(scope="module")
def taught():
    result = run(X[: FAULT.start], Y[: FAULT.start])
    return Engine(result.config, TAGS), replace(result._state, histories=(), newest_time=None)


def test_a_healthy_plant_is_quiet():
    result = run(X, Y)
    assert (result.summary()["doubtful_share"], warned(result), result.labels_refused) == (0, [], 0)


@pytest.mark.parametrize("fault", STATUSES)
def test_a_fault_is_marked_and_named_and_clears(fault):
    result = run(broken(X, fault), Y)
    assert verdicts(result, LASTING) == {(STATUSES[fault], "TI")}
    assert np.isfinite(result.predicted[FAULT]).all()
    assert verdicts(result, AFTER) == {("ok", None)}
    assert result.labels_refused == 0
    assert np.abs(result.predicted - Y)[AFTER].mean() < 0.7
    (span,) = warned(result)
    assert span.finding.key == "faulty_tag:TI"
    assert FAULT.start < span.first < FAULT.start + 20 < FAULT.stop < span.stop < FAULT.stop + 20


@pytest.mark.parametrize("fault", ["zero", "code", "far"])
def test_a_wild_reading_is_marked_from_its_first_row(fault, taught):
    engine, state = taught
    said = engine.predict(state.predictor, (), rows_of(broken(X, fault), FAULT.start, FAULT.start + 1)).predictions
    assert (STATUS_NAMES[said.status[0]], said.tags_at_fault()) == ("implausible", ["TI"])


@pytest.mark.parametrize("fault", STATUSES)
def test_a_fault_in_a_tag_without_a_say_is_no_reason_for_doubt_but_calls_someone(fault):
    result = run(broken(X, fault, IDLE), Y)
    assert (verdicts(result, slice(FAULT.start, None)), [span.finding.key for span in warned(result)]) == (
        {("ok", None)},
        ["faulty_tag:IDLE"],
    )


@pytest.mark.parametrize(
    "config",
    [
        {"algorithm": "sable"},
        {"algorithm": "steady"},
        {"task": "classification"},
        {"task": "classification", "algorithm": "dwm"},
    ],
    ids=str,
)
def test_every_kind_of_model_gets_verdicts(config):
    y = np.where(Y > 370, "high", "low") if "task" in config else Y
    result = run(broken(X, "zero"), y.tolist(), schedule={"label_first": FAULT.start}, **config)
    assert verdicts(result, LASTING) == {("stuck", "TI")}
    assert verdicts(result, slice(200, FAULT.start)) == verdicts(result, AFTER) == {("ok", None)}


def test_a_tag_that_leaves_its_neighbours_is_named_although_it_stays_in_range():
    x = np.c_[X, X[:, [TI]] + 0.4 * np.random.default_rng(1).normal(size=(ROWS, 3))]
    x[FAULT, TI] += np.where(x[FAULT, TI] > 150, -3, 3)
    result = run(x, Y, tags=(*TAGS, "a", "b", "c"))
    assert np.mean(result.statuses[FAULT] == "contradicts") > 0.7
    assert np.mean([tags == ("TI",) for tags in result.without[FAULT]]) > 0.5
    assert set(result.tags_at_fault[FAULT]) <= {"TI", None}


def test_the_second_of_two_faults_is_named_when_the_first_is_mended():
    x = broken(broken(X, "zero", TI, slice(400, 430)), "stuck", FI)
    result = run(x, Y)
    assert (verdicts(result, slice(410, 430)), verdicts(result, slice(430, 460))) == (
        {("stuck", "TI")},
        {("stuck", "FI")},
    )


@pytest.mark.parametrize("move", [12, 24, 400])
def test_a_real_move_that_the_lab_bears_out_is_accepted(move):
    x, y = X.copy(), Y.copy()
    x[FAULT.start :, TI] += move
    y[FAULT.start :] += 3 * move
    result = run(x, y)
    assert result.doubtful[FAULT.start : FAULT.start + 20].any()
    assert (result.doubtful[AFTER].mean() < 0.1, result.labels_refused) == (True, 0)


def test_a_fault_that_stays_is_learned_in_the_end():
    x, y = healthy(1000)
    x[300:, TI] += 50
    result = run(x, y)
    assert np.abs(result.predicted - y)[-100:].mean() < 0.1 * 3 * 50


def test_a_fault_stays_doubtful_while_it_is_still_in_the_lags():
    x = X.copy()
    y = np.concatenate([Y[:4], Y[:-4]])
    for lag in (1, 2, 3, 5, 6):
        y[lag:] += Y[:-lag] - 370
    faulty, clean = (run(one, y, schedule={"label_first": 400}) for one in (broken(x, "stuck"), x))
    moved = np.abs(faulty.predicted - clean.predicted) > clean.upper - clean.lower
    assert moved[FAULT.stop :].any()
    assert set(faulty.statuses[FAULT.stop :][moved[FAULT.stop :]]) == {"recovering"}


def test_a_set_point_that_stands_for_long_is_not_stuck_and_a_tag_can_be_exempted():
    x = X.copy()
    x[:, TI] = np.repeat(x[::40, TI], 40)
    assert "stuck" not in run(x, Y + 3 * (x - X)[:, TI]).statuses[200:]
    assert "stuck" not in run(broken(X, "stuck"), Y, input={"frozen_exempt": ["ti"]}).statuses


@pytest.mark.parametrize(
    ("fault", "rule", "status"),
    [("zero", {"ranges": {"FI": [10, 90]}}, "out_of_range"), ("stuck", {"frozen_after": 3}, "frozen_input")],
)
def test_a_declared_rule_names_its_tag(fault, rule, status):
    assert verdicts(run(broken(X, fault, FI), Y, input=rule), LASTING) == {(status, "FI")}


def test_a_start_up_is_doubtful_and_not_learned_until_it_has_settled():
    x, y = X.copy(), Y.copy()
    x[380:400, FI] = 0
    y[400:430] += 30
    result = run(x, y, input={"running": {"tag": "FI", "above": 5}, "settle": "30m"})
    assert result.statuses[399:431].tolist() == ["not_running", *["settling"] * 30, "ok"]
    assert result.doubtful[400:430].all()
    assert np.abs(result.predicted - Y)[430:450].mean() < 1
    assert warned(result) == []


def test_settle_without_a_running_condition_says_that_it_does_nothing():
    assert "settle_unused" in [notice["code"] for notice in run(X[:60], Y[:60], input={"settle": "1h"}).warnings]


@pytest.mark.parametrize("seed", range(4))
def test_verdicts_do_not_depend_on_how_rows_are_cut_or_on_a_restart(seed, taught):
    (engine, start), random, x = taught, np.random.default_rng(seed), X
    for fault in random.choice(list(STATUSES), 4):
        first = random.integers(FAULT.start, ROWS - 30)
        x = broken(x, fault, random.integers(3), slice(first, first + 25))
    step, whole, _ = engine.observe(start, rows_of(x, FAULT.start, ROWS))
    state, parts = start, []
    for cut in pairwise([FAULT.start, *np.unique(random.integers(FAULT.start + 1, ROWS, 15)).tolist(), ROWS]):
        after, said, _ = engine.observe(state, rows_of(x, *cut))
        histories, inputs = snapshot.loads(snapshot.dumps((after.state.histories, after.state.inputs)))
        state = replace(after.state, histories=histories, inputs=inputs)
        parts.append(said)
    assert whole.status.any()
    assert np.concatenate([part.status for part in parts]).tolist() == whole.status.tolist()
    assert [tag for part in parts for tag in part.tags_at_fault()] == whole.tags_at_fault()
    np.testing.assert_array_equal(np.concatenate([part.value for part in parts]), whole.value)
    np.testing.assert_array_equal(state.inputs.sample.rows().x, step.state.inputs.sample.rows().x)


@pytest.mark.parametrize("real", [False, True])
def test_a_slow_tag_that_leaps_within_its_range_is_doubtful_until_the_lab_settles_it(real):
    x = X.copy()
    x[:, TI] = 150 + 2.8 * np.sin(np.arange(ROWS) / 21) + 0.02 * (X[:, TI] - 150)
    truth = x.copy()
    x[FAULT.start :, TI] += 4.5
    y = Y + 3 * ((x if real else truth) - X)[:, TI]
    result = run(x, y)
    assert verdicts(result, slice(400, 403)) == {("contradicts", "TI")}
    assert result.doubtful[430:460].mean() < 0.2
    assert np.abs(result.predicted - y)[430:460].mean() < 1


@pytest.mark.parametrize(
    "config", [{"transform": "log"}, {"derived": {"TWICE": "2 * TI"}, "features": ["TWICE", "FI"]}], ids=str
)
def test_verdicts_hold_for_a_log_target_and_a_derived_input(config):
    result = run(broken(X, "stuck"), Y, **config)
    assert verdicts(result, LASTING) == {("stuck", "TI")}
    assert verdicts(result, slice(200, FAULT.start)) == {("ok", None)}


def test_a_young_model_doubts_a_row_without_its_main_tag():
    x = broken(X[:160], "missing", rows=slice(125, None))
    assert verdicts(run(x, Y[:160]), slice(126, None)) == {("filled", "TI")}
