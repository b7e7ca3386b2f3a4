import json

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.support.label_free import moving_classes
from trimtab.base import snapshot
from trimtab.base.config import LabelFreeConfig
from trimtab.label_free.boundary import Boundary
from trimtab.label_free.guard import Guard
from trimtab.label_free.supervisor import LabelFree

METHODS = ["tracker", "pointwise"]


class Driver:
    """Feeds a supervisor as the engine does, and keeps the shadow's answers."""

    def __init__(self, x, y, batch_size=50, **config):
        self.x, self.y = x, y
        self.supervisor = LabelFree(LabelFreeConfig(boundary="moving", **config), batch_size)
        self.state, self.notes, self.row = self.supervisor.start(), [], 0
        self.said = np.full(len(y), np.nan)

    def observe(self, count, cut=50):
        stop = self.row + count
        for first in range(self.row, stop, cut):
            rows = np.arange(first, min(first + cut, stop))
            if shadow := self.supervisor.shadow(self.state):
                self.said[rows] = shadow.predict(self.x[rows]).argmax(axis=1)
            self.state, notes = self.supervisor.observe(self.state, self.x[rows], rows)
            self.notes += notes
        self.row = stop
        return self

    def label(self, rows, host=np.nan, adapted=None):
        rows = np.asarray(rows)
        classes = max(self.state.classes, int(self.y[rows].max()) + 1)
        answers = [np.zeros(len(rows)) + said for said in (host, self.said[rows] if adapted is None else adapted)]
        self.state, notes = self.supervisor.labelled(self.state, self.x[rows], self.y[rows], rows, classes, *answers)
        self.notes += notes
        return self

    def supervised(self, count, size=50):
        for _ in range(count // size):
            self.observe(size).label(range(self.row - size, self.row))
        return self

    def __getitem__(self, key):
        return self.supervisor.describe(self.state)[key]

    def of_kind(self, kind):
        return [note for note in self.notes if note["kind"] == kind]


def drifting(**config):
    return Driver(*moving_classes(6_000), **config).supervised(200)


@pytest.mark.parametrize("method", METHODS)
def test_the_guard_serves_an_adapted_model_once_the_drift_matters(method):
    run = drifting(method=method).observe(300)
    assert (run["overdue"], run["source"], run["reason"]) == (True, "supervised", "not_needed")
    run.observe(4_000)
    assert (run["source"], run["needs_labels"]) == (method, False)
    assert np.mean(run.said[3_500:4_500] == run.y[3_500:4_500]) > 0.97
    assert [note["reason"] for note in run.of_kind("source")] == ["not_needed", "allowed"]


@pytest.mark.parametrize(
    ("mode", "source", "runs"),
    [("always", "tracker", True), ("shadow", "supervised", True), ("off", "supervised", False)],
)
def test_the_other_modes(mode, source, runs):
    run = drifting(mode=mode).observe(3_000)
    assert (run["source"], run["guard"]["running"], run["needs_labels"]) == (source, runs, source == "supervised")


def test_nothing_runs_while_labels_flow_but_drift_is_recorded():
    run = drifting().supervised(2_000)
    assert run.supervisor.shadow(run.state) is None
    assert [(note["kind"], note["source"]) for note in run.notes] == [("drift", "supervised")] * 43


@pytest.mark.parametrize(("patience", "gap", "waits"), [(200, 50, 200), (200, 300, 900), (0, 50, 0)])
def test_patience_is_at_least_three_typical_gaps(patience, gap, waits):
    run = Driver(*moving_classes(3_000), gap, mode="always", patience=patience).supervised(4 * gap, gap)
    assert run.observe(waits)["source"] == "supervised"
    assert run.observe(1)["source"] == "tracker"


@pytest.mark.parametrize("method", METHODS)
def test_a_batch_of_labels_ends_the_spell_and_the_next_starts_from_them(method):
    run = drifting(mode="always", method=method).observe(3_000)
    assert run.label([run.row - 1])["source"] == method
    assert "only 1 came" in run["message"]
    assert (run.supervised(50)["source"], run["guard"]) == ("supervised", {"running": False})
    run.observe(600)
    assert np.mean(run.said[run.row - 300 : run.row] == run.y[run.row - 300 : run.row]) > 0.97


@pytest.mark.parametrize("method", METHODS)
def test_the_guard_refuses_classes_that_are_not_clusters(method):
    x, _ = moving_classes(2_000, speed=0, tags=3)
    run = Driver(x, (x[:, 1] * x[:, 2] + x[:, 0] % 1 > 0.5).astype(int), method=method).supervised(500).observe(1_000)
    assert (run["source"], run["reason"], run["needs_labels"]) == ("supervised", "not_clusters", True)
    assert "do not form clusters" in run["message"]


@pytest.mark.parametrize(("separation", "refusal"), [(1.0, None), (0.88, "not_needed")])
def test_clusters_that_overlap_need_more_drift_before_they_answer(separation, refusal):
    before = np.eye(2)[np.arange(500) % 2]
    after = np.r_[1 - before[:80], before[80:]]
    moving = Boundary.start("moving", before, np.arange(500) % 2, 2)
    assert Guard(np.full(2, 250.0), separation, moving).after(after, before).refusal == refusal


def campaign(**config):
    """From row 3,000 the plant makes one class only."""
    x, y = moving_classes(6_000)
    x[3_000:, 0] -= 5 * y[3_000:]
    y[3_000:] = 0
    return Driver(x, y, **config).supervised(200)


@pytest.mark.parametrize("method", METHODS)
def test_the_guard_stops_when_class_shares_shift(method):
    run = campaign(method=method)
    assert run.observe(2_800)["source"] == method
    assert (run.observe(500)["source"], run["reason"], run["needs_labels"]) == ("supervised", "lost", True)


def test_late_labels_overrule_a_guard_that_allows():
    run = drifting().observe(3_000)
    rows = np.arange(3_000, 3_005)
    run.label(rows, host=run.y[rows], adapted=1 - run.y[rows])
    assert (run["source"], run["reason"]) == ("supervised", "disproven")


def test_late_labels_overrule_a_guard_that_refuses():
    run = campaign().observe(3_400)
    assert run.label(range(3_500, 3_510), host=1, adapted=0)["source"] == "tracker"


def test_evidence_from_before_the_classes_were_lost_lapses():
    run = campaign().observe(2_000)
    rows = np.arange(2_000, 2_010)
    assert run.label(rows, host=1 - run.y[rows])["reason"] == "proven"
    assert run.observe(1_500)["reason"] == "lost"


def test_a_proven_tracker_stays_while_labels_are_sparse():
    run = drifting().observe(1_500)
    for _ in range(70):
        run.observe(50).label([run.row - 1], host=1)
    assert (run["overdue"], run["source"]) == (False, "tracker")


def test_restart_forgets_what_was_adapted():
    run = drifting(mode="always").observe(3_000)
    run.state = run.supervisor.restart(run.state)
    assert not run.supervisor.serving(run.state)
    shadow = run.supervisor.shadow(run.observe(1).state)
    assert np.mean(shadow.predict(run.x[:200]).argmax(axis=1) == run.y[:200]) > 0.97


def test_the_shadow_is_the_same_object_until_it_steps():
    run = drifting().observe(250)
    shadow = run.supervisor.shadow(run.state)
    assert run.supervisor.shadow(run.observe(49).label([300]).state) is shadow
    assert run.supervisor.shadow(run.observe(1).state) is not shadow


def test_a_long_patience_loses_no_rows():
    run = drifting(mode="always", patience=5_000).observe(5_000)
    assert run["source"] == "supervised"
    assert np.mean(run.observe(500).said[5_200:5_700] == run.y[5_200:5_700]) > 0.97


@pytest.mark.parametrize("method", METHODS)
@given(cut=st.integers(7, 2_000), batch_size=st.sampled_from([10, 70, 200]))
def test_neither_cuts_nor_a_reload_change_anything(method, cut, batch_size):
    whole, pieces = (drifting(method=method, batch_size=batch_size) for _ in range(2))
    whole.observe(1_200, 1_200)
    pieces.state = snapshot.loads(snapshot.dumps(pieces.observe(433, cut).state))
    assert pieces.observe(767, cut).notes == whole.notes
    assert snapshot.dumps(pieces.state.shadow.follower) == snapshot.dumps(whole.state.shadow.follower)
    assert sum(note["source"] == method for note in whole.of_kind("drift")) == 1_200 // max(batch_size, 50)


@pytest.mark.parametrize("method", METHODS)
def test_a_rows_answer_does_not_depend_on_the_others(method):
    run = Driver(*moving_classes(600, tags=30), method=method).supervised(200).observe(300)
    shadow = run.supervisor.shadow(run.state)
    assert np.array_equal(shadow.predict(run.x)[7:8], shadow.predict(run.x[7:8]))


def test_the_state_does_not_grow():
    run = Driver(*moving_classes(12_000)).supervised(1_000)
    sizes = [len(snapshot.dumps(run.observe(rows).state)) for rows in (1_000, 10_000)]
    assert sizes[1] < 1.02 * sizes[0]


def test_a_spike_does_not_drag_the_tracker():
    run = drifting(mode="always")
    run.x[1_000:1_003] = 1e17
    assert np.mean(run.observe(2_000).said[1_050:2_200] == run.y[1_050:2_200]) > 0.97


def awkward(case):
    x, y = moving_classes(700, tags=590 if case == "wide" else 3)
    if case == "constant tag":
        x[:400, 1] = 0.1
    elif case == "all constant":
        x[:] = 7.3
    elif case == "one class":
        y[:] = 0
    elif case == "rare class":
        y[30] = 2
    elif case == "late class":
        y[550] = 2
    elif case == "many classes":
        y = np.arange(700) % 100
    elif case == "extremes":
        x *= [1e-30, 1e17, 1]
        x[[20, 520]] = -1e18
    elif case == "few values":
        x = (x > 1).astype(float)
    return x, y


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize(
    "case",
    [
        "wide",
        "constant tag",
        "all constant",
        "one class",
        "rare class",
        "late class",
        "many classes",
        "extremes",
        "few values",
    ],
)
def test_awkward_data_gives_probabilities_and_plain_json(method, case):
    run = Driver(*awkward(case), method=method).supervised(200).observe(400).label([550]).observe(100)
    probabilities = run.supervisor.shadow(run.state).predict(run.x)
    assert probabilities.shape == (700, run.y.max() + 1)
    assert np.allclose(probabilities.sum(axis=1), 1)
    json.dumps([run.notes, run.supervisor.describe(run.state)], allow_nan=False)
    if "class" in case:
        assert run["reason"] == "too_few_labels"
