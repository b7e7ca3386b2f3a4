"""What a user of a whole model can rely on."""

import json

import numpy as np
import pytest

from tests.support.backtests import in_batches
from tests.support.label_free import moving_classes, plant
from trimtab.base import snapshot
from trimtab.base.readings import Table

ALGORITHMS = ["auto", "dwm", "dwm-lite", "dwm-zero", "paired", "bagging", "blast"]
RUNNING = {"features": ["0", "1"], "input": {"running": {"tag": "2", "above": 0.5}}}


def run(x, y, task="classification", protocol=None, **config):
    table = Table(tuple(map(str, range(x.shape[1]))), x, targets=list(y))
    return in_batches({"task": task, **config}, table, **(protocol or {}))


def without_labels(y, start, stop):
    return [None if start <= row < stop else label for row, label in enumerate(y.tolist())]


@pytest.mark.parametrize("algorithm", ALGORITHMS)
@pytest.mark.parametrize("method", ["tracker", "pointwise"])
def test_every_classifier_hands_over_when_labels_stop(algorithm, method):
    x, y = moving_classes(2_500)
    settings = {"method": method, "boundary": "moving"}
    result = run(x, y.tolist(), protocol={"label_first": 150}, algorithm=algorithm, label_free=settings)
    assert (result.sources[500], result.sources[-1]) == ("supervised", method)
    assert result.errors()[-500:].mean() < 0.03


@pytest.mark.parametrize("algorithm", ["auto", "dwm"])
@pytest.mark.parametrize("mode", ["guarded", "always", "shadow"])
def test_a_spell_without_labels_leaves_no_mark_on_the_supervised_model(algorithm, mode):
    x, y = moving_classes(2_400)
    labels = without_labels(y, 200, 2_000)
    off, on = (run(x, labels, algorithm=algorithm, label_free={"mode": m, "boundary": "moving"}) for m in ("off", mode))
    supervised = on.sources == "supervised"
    assert (supervised[1_999], supervised[2_050:].all()) == (mode == "shadow", True)
    assert np.array_equal(on.predicted[supervised], off.predicted[supervised], equal_nan=True)
    assert snapshot.dumps(on._state.learner) == snapshot.dumps(off._state.learner)
    assert on.summary()["rows_scored"] == 150 + 400


def test_late_labels_take_the_answer_from_a_tracker_that_follows_the_wrong_thing():
    x, _ = moving_classes(6_000)
    y = (x[:, 0] > 2.5).astype(int)  # A fixed limit: the clusters move, and the boundary does not.
    labels = [label if row < 200 or (row > 1_500 and row % 50 == 0) else None for row, label in enumerate(y.tolist())]
    result = run(x, labels, algorithm="dwm", label_free={"boundary": "moving"})
    reasons = [note["reason"] for note in result.notes if note["kind"] == "source"]
    assert reasons[:3] == ["not_needed", "allowed", "disproven"]
    assert set(result.sources[2_500:]) == {"supervised"}


def test_a_stop_raises_no_alarm_and_moves_no_tracker():
    x, y = moving_classes(3_000, speed=0)
    x = np.c_[x, np.ones(len(x))]
    stopped = np.insert(x, 1_000, np.tile([-40.0, 25.0, 0.0], (1_000, 1)), axis=0)
    steady, paused = (
        run(rows, labels.tolist(), protocol={"label_first": 500}, label_free={"mode": "always"}, **RUNNING)
        for rows, labels in ((x, y), (stopped, np.insert(y, 1_000, np.zeros(1_000))))
    )
    assert paused.summary()["alarms"] == 0
    assert snapshot.dumps(paused._state.label_free.shadow.follower) == snapshot.dumps(
        steady._state.label_free.shadow.follower
    )


def test_a_regressor_learns_nothing_without_labels():
    x = plant(2_000)
    short, long = (run(x[:rows], x[:rows, 0].tolist(), "regression", {"label_first": 500}) for rows in (550, 2_000))
    assert snapshot.dumps(short._state.learner) == snapshot.dumps(long._state.learner)


@pytest.mark.parametrize("fault", [np.nan, -9_999.0, 1e18, 1e300, -np.inf])
@pytest.mark.parametrize("method", ["tracker", "pointwise"])
def test_a_few_bad_readings_do_not_lose_the_classes(fault, method):
    x, y = moving_classes(3_000)
    x[[120, 121, 900, 1_700], 0] = fault
    settings = {"method": method, "boundary": "moving"}
    result = run(x, y.tolist(), protocol={"label_first": 300}, algorithm="dwm", label_free=settings)
    assert result.errors()[-500:].mean() < 0.03
    json.dumps(result.notes, allow_nan=False)
