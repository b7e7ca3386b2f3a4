"""A live model has the labels and the baselines of a backtest, however its history came."""

import numpy as np
import pytest

from tests.support.backtests import table
from tests.support.bench import TESTER, Bench, FeedBench
from tests.support.feeds import labelled, minute, plant
from trimtab import LabResult, backtest
from trimtab_service.core.log.spans import Span
from trimtab_service.core.models.configure import put_model
from trimtab_service.reports.live import live_series

REGRESSION = {"task": "regression"}


def readings(rows, targets=None):
    return table(np.array([[row[tag] for tag in "abc"] for row in rows]), targets, timed=True)


def assert_agree(model, result):
    first = int(result.scored.argmax())
    live, expected = live_series(model.service, model.name, Span(minute(first), None))["scores"], result.summary()
    assert (live["scored"], live["mae"]) == (expected["rows_scored"], pytest.approx(expected["mae"]))
    assert live["baselines"] == pytest.approx(expected["baselines"])
    assert live["gain"] == pytest.approx(expected["gain"])


@pytest.mark.parametrize("size", [7, 240])
def test_a_held_column_gives_one_label_a_change(service, size):
    rows, labels = plant(240)
    held, model = np.repeat(labels[::12], 12).tolist(), Bench(service, REGRESSION)
    model.teach(rows, held, size)
    model.teach(rows[100:200], held[100:200], size)
    assert [label["value"] for label in model.labels()] == labels[::12]


def test_posted_labels_are_never_merged(service):
    rows, model = plant(30)[0], Bench(service, REGRESSION)
    model.post(rows)
    model.label(*({"row": row, "value": 5.0} for row in range(30)))
    assert model.work()["counts"]["labels"] == 30


@pytest.mark.parametrize("source", ["lab", "held column"])
def test_a_model_on_an_existing_feed_keeps_the_delay_of_its_backtest(service, source):
    rows, labels = plant(200)
    feed, held = FeedBench(service), np.repeat(labels[::8], 8).tolist()
    if source == "lab":
        for row in range(0, 200, 8):
            feed.post(rows[max(row - 7, 0) : row + 1])
            feed.label({"timestamp": minute(row), "analysis": "target", "value": labels[row]})
        feed.post(rows[193:])
        lab = [LabResult(labels[row], row=row) for row in range(0, 200, 8)]
        result = backtest(REGRESSION, readings(rows), lab=lab, label_delay=11)
    else:
        feed.post(labelled(rows, held))
        result = backtest(REGRESSION, readings(rows, held), label_delay=11)
    model = Bench(service)
    put_model(service, model.name, {**REGRESSION, "feed": feed.name}, TESTER, label_delay=11)
    assert model.work()["counts"]["labels"] == 25
    assert_agree(model, result)


def test_the_static_baseline_is_fitted_again_when_one_of_its_labels_is_corrected(service):
    rows, labels = plant(50)
    models = Bench(service, REGRESSION), Bench(service, REGRESSION)
    for model, error in zip(models, (0, 3), strict=True):
        model.teach(rows, [labels[0], labels[1], labels[2] + error, *labels[3:]], size=10)
    wrong = models[1].status()["metrics"]["baselines"]
    models[1].label({"row": 2, "value": labels[2]})
    right, corrected = (model.work()["metrics"]["baselines"] for model in models)
    assert corrected == pytest.approx(right)
    assert wrong["static_bias"] > 1.2 * right["static_bias"]
