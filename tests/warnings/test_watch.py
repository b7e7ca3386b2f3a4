from itertools import pairwise

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.support.backtests import at
from tests.support.sensors import FAULT, healthy, run, warned
from trimtab.base import snapshot
from trimtab.base.config import ModelConfig
from trimtab.base.rows import DOUBTFUL, STATUS_NAMES, Predictions, Status
from trimtab.labels.outcomes import meaning
from trimtab.labels.stuck import LabelRuns
from trimtab.warnings.catalogue import CATALOGUE, Finding
from trimtab.warnings.lab_watch import LabCheck
from trimtab.warnings.watch import Watch

CONFIG = ModelConfig(task="regression", target="C4")
OK = (Status.OK, -1)
X, Y = healthy()


def issued(lines, first=0, minutes=1):
    status, tags = np.array(lines).T
    times = at(minutes * np.arange(first, first + len(lines)))
    return Predictions(first, times, np.zeros(len(lines)), status.astype(np.uint8), faults=tags, fault_tags=("A", "B"))


def story(changes):
    return [(change.finding.key, change.opened, change.row) for change in changes]


def labs(errors, gap=480, outcome="matched", watch=None):
    checks = [LabCheck(outcome, error, gap * index, 0.0, -1.0, 1.0) for index, error in enumerate(errors)]
    return (watch or Watch()).after_labels(checks, CONFIG)


@pytest.mark.parametrize(("status", "rows"), [(Status.STUCK, 15), (Status.OUTSIDE, 480)])
def test_with_three_labs_a_day_a_warning_still_comes_in_plant_time(status, rows):
    watch, _ = labs([0] * 5)[0].after_rows(issued([OK]))
    _, changes = watch.after_rows(issued([(status, 0)] * 600 + [OK] * 600, first=1))
    assert story(changes) == [("faulty_tag:A", True, rows), ("faulty_tag:A", False, 600 + rows)]


def test_a_passing_doubt_calls_nobody():
    assert Watch().after_rows(issued(([(Status.IMPLAUSIBLE, 0)] * 3 + [OK] * 10) * 20))[1] == []


def test_one_fault_is_one_warning_however_its_symptom_changes():
    watch, changes = Watch().after_rows(issued([(Status.IMPLAUSIBLE, 0)] * 20 + [OK] * 3 + [(Status.STUCK, 0)] * 20))
    assert story(changes) == [("faulty_tag:A", True, 9)]
    assert watch.standing[0].finding.problem.startswith("A has stopped moving")


def test_rows_without_readings_are_critical():
    watch, _ = Watch().after_rows(issued([(Status.NO_DATA, -1)] * 10))
    assert [(one.finding.key, one.finding.severity) for one in watch.standing] == [("no_data", "critical")]


def test_neither_backfill_nor_a_shutdown_clears_a_warning():
    watch, _ = Watch().after_rows(issued([(Status.STUCK, 0)] * 20, first=100))
    watch, _ = watch.after_rows(issued([OK] * 50))
    watch, _ = watch.after_rows(issued([(Status.NOT_RUNNING, -1)] * 50, first=120))
    assert watch.stands("faulty_tag")


LINES = st.sampled_from([OK, (Status.STUCK, 0), (Status.CONTRADICTS, 1), (Status.NO_DATA, -1), (Status.SETTLING, -1)])


@given(st.lists(st.tuples(LINES, st.integers(1, 40)), min_size=1, max_size=6), st.sets(st.integers(1, 200), max_size=6))
def test_cuts_and_restarts_change_nothing(spells, cuts):
    whole = issued([line for line, length in spells for _ in range(length)])
    watch, changes = Watch(), []
    for cut in pairwise([0, *sorted(cut for cut in cuts if cut < len(whole)), len(whole)]):
        watch, more = snapshot.loads(snapshot.dumps(watch)).after_rows(whole.between(*cut))
        changes += more
    at_once, expected = Watch().after_rows(whole)
    assert (story(changes), snapshot.dumps(watch)) == (story(expected), snapshot.dumps(at_once))


@pytest.mark.parametrize(("bias", "reason"), [(3, "high"), (-3, "low")])
def test_a_bias_is_warned_of_and_clears_when_the_lab_agrees_again(bias, reason):
    watch, changes = labs([0.2] * 10 + [bias] * 4)
    assert [(change.finding.key, change.finding.reason) for change in changes] == [("lab_disagrees:C4", reason)]
    assert labs([0] * 3, watch=watch)[0].standing == ()


def test_one_wild_result_and_usual_errors_are_no_bias():
    errors = np.random.default_rng(0).normal(0, 0.6, 300)
    errors[100] = 1000
    assert labs(errors.tolist())[1] == []


@pytest.mark.parametrize(("next_errors", "warns"), [([0.9, 0.8], True), ([-1.5, 0.5, 0.3, 0.2], False)])
def test_a_step_that_the_model_follows_is_told_from_a_stray_result(next_errors, warns):
    watch, _ = labs([0.2] * 10 + [3, *next_errors])
    assert watch.stands("lab_disagrees") == warns


def test_a_step_does_not_hide_in_intervals_that_an_upset_has_widened():
    usual = np.random.default_rng(0).normal(0, 0.2, 60).tolist()
    assert labs(usual)[1] == []
    assert labs([*usual, 0.9, 0.8, 0.7, 0.6])[0].stands("lab_disagrees")


def test_a_classifier_that_goes_wrong_is_warned_of():
    checks = [LabCheck("matched", "a", 10 * row, "b" if row % 10 == 9 or row > 60 else "a") for row in range(75)]
    config = ModelConfig(task="classification")
    assert Watch().after_labels(checks[:60], config)[1] == []
    assert Watch().after_labels(checks, config)[0].stands("lab_disagrees")


def test_labs_that_are_not_learned_are_warned_of_until_one_is():
    watch, _ = Watch().after_labels([LabCheck("waiting")] * 5, CONFIG)
    assert watch.stands("labs_not_learned")
    assert labs([0], watch=watch)[0].standing == labs([0] * 9, outcome="discarded")[0].standing == ()


def test_findings_stand_for_as_long_as_their_source_finds_them():
    watch, _ = Watch().after_findings([Finding("analyser", "AI-1")], source="other")
    watch, _ = watch.after_findings([Finding("no_predictor")])
    watch, changes = watch.after_findings([])
    assert (story(changes), watch.stands("analyser")) == ([("no_predictor", False, -1)], True)


def test_every_status_that_names_a_tag_has_words():
    without_a_tag = {Status.SETTLING, Status.RECOVERING, Status.STALE, Status.UNACCEPTED, Status.UNCONFIRMED}
    for status in DOUBTFUL - without_a_tag:
        finding = Finding("faulty_tag", "{TI}", STATUS_NAMES[status])
        assert "{TI}" in finding.problem
    assert all(Finding(kind, "TI", reason).action for kind, reason in CATALOGUE)


def test_a_backtest_warns_of_a_model_that_never_came_to_predict():
    assert run(X[:200], Y[:200], schedule={"label_every": 5}).warned_spans == []
    (span,) = run(X[:40], Y[:40], schedule={"label_every": 5}).warned_spans
    assert (span.finding.kind, span.stop) == ("no_predictor", None)


def test_a_backtest_warns_of_labels_that_are_all_impossible():
    y = np.where(np.arange(len(Y)) < FAULT.start, Y, 10 * Y)
    assert [span.finding.kind for span in warned(run(X, y, input={"ranges": {"target": [0, 500]}}))] == [
        "labs_not_learned"
    ]


def test_a_stuck_analyser_is_warned_of_and_not_learned():
    y = Y.copy()
    y[FAULT] = y[FAULT.start]
    result = run(X, y)
    assert [(span.finding.key, span.first, span.stop) for span in warned(result)] == [
        ("stuck_analyser:target", 420, 480)
    ]
    assert result.labels_refused > 50
    assert np.abs(result.predicted - Y)[440:].mean() < 1
    assert "analyser" in meaning("stuck_analyser")


@pytest.mark.parametrize(
    "labels", [np.round(Y / 8), np.repeat(Y[:60], 12), np.round(Y)], ids=["coarse", "held", "whole"]
)
def test_rounded_labels_and_an_analyser_that_holds_between_cycles_are_not_stuck(labels):
    assert LabelRuns().after(labels.tolist())[1] == []


def test_samples_of_a_shutdown_are_quiet_unless_the_plant_never_runs():
    assert labs([0] * 9, outcome="not_running", watch=labs([0])[0])[0].standing == ()
    assert labs([0] * 9, outcome="not_running")[0].stands("labs_not_learned")
