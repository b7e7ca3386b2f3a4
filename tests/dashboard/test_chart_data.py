from contextlib import closing

import numpy as np
import pytest

from tests.support.bench import Bench, post_batch
from tests.support.feeds import minute, plant
from trimtab import Table, backtest
from trimtab_service.core.feeds.setup import Address
from trimtab_service.core.log.spans import Span
from trimtab_service.core.service import Service
from trimtab_service.reports import live
from trimtab_service.reports.backtest import backtest_series
from trimtab_service.reports.columns import LINE_POINTS, Axis
from trimtab_service.reports.series import alarm_spans
from trimtab_service.reports.wording import compare
from trimtab_service.settings import Settings
from trimtab_service.times import iso_times

ROWS, SPIKE = 6000, 4321


@pytest.fixture(scope="module")
def service(tmp_path_factory):
    with closing(Service.open(Settings(data_dir=tmp_path_factory.mktemp("data")))) as opened:
        yield opened


def chart(model, start=None, end=None):
    return live.live_series(model.service, model.name, Span(start, end))


def known(values):
    return [value for value in values if value is not None]


@pytest.mark.parametrize("seconds", [None, 1, 60, 5400])
def test_a_spike_of_one_row_survives_any_span(service, seconds):
    model, (rows, labels) = Bench(service, {"task": "regression"}), plant(ROWS, timed=False)
    if seconds:
        rows = [{"timestamp": minute(index * seconds / 60), **row} for index, row in enumerate(rows)]
    rows[SPIKE] |= {"a": 52.8, "b": 52.8, "c": 47.2}
    model.teach(rows[:100], labels[:100])
    issued = [item["value"] for item in model.post(rows[100:])["predictions"]]
    scored = model.work()["metrics"]["scored"]
    assert np.argmax(issued) == SPIKE - 100

    whole = chart(model)
    line = whole["predictions"]
    assert 50 < len(line["time"]) <= LINE_POINTS + 1
    assert (max(known(line["max"])), sum(line["rows"])) == (max(issued), ROWS)
    assert whole["scores"]["scored"] == sum(whole["errors"]["labels"]) == scored
    near = chart(model, *(rows[row].get("timestamp", row) for row in (SPIKE - 5, SPIKE + 5)))["predictions"]
    assert (near["width"], near["mean"]) == (0, issued[SPIKE - 105 : SPIKE - 94])


def test_the_log_is_not_read_past_a_bound_even_while_the_worker_is_behind(service, monkeypatch):
    model = Bench(service, {"task": "regression"})
    times = iso_times(1_740_000_000_000_000 + 100_000 * np.arange(70_000))
    body = {"columns": ["timestamp", "a"], "data": [[time, 1.0] for time in times]}
    post_batch(service, Address("model", model.name), body)
    monkeypatch.setattr(live.blocks, "by_place", lambda *_: pytest.fail("read the log"))
    assert chart(model)["predictions"]["time"] == []


def test_a_span_without_rows_is_empty(service):
    model = Bench(service, {"task": "classification"})
    assert chart(model)["predictions"]["time"] == []
    model.teach(*plant(100, task="classification"))
    for span in ((minute(-90), minute(-60)), (minute(500), minute(600))):
        data = chart(model, *span)
        assert data["predictions"]["time"] == data["labels"]["time"] == []
        assert sum(chart(model)["predictions"]["rows"]) == 100


def test_an_alarm_shades_only_the_time_that_it_was_on(service):
    random = np.random.default_rng(0)
    x = random.normal(size=(1500, 1)) + 0.2 * random.normal(size=(1500, 4))
    x[1000:, 0] += 4
    model = Bench(service, {"task": "regression"})
    model.post([dict(zip("abcd", row, strict=True)) for row in x.tolist()])
    model.work()
    start, end = chart(model)["alarms"][-1]
    assert 1000 <= start < 1100
    assert end > 1200
    assert chart(model, 1150, 1200)["alarms"] == [[1150, 1200]]
    assert chart(model, 900, 990)["alarms"] == []


def test_alarms_of_different_kinds_each_have_their_span():
    def note(alarm, state):
        return {"alarm": alarm, "state": state}

    notes = [(10, note("tag", "start")), (20, note("t2", "end")), (30, note("tag", "end")), (80, note("spe", "start"))]
    assert alarm_spans(Axis(0, 100, False), notes, ["t2"]) == [(0, 20), (10, 30), (80, 100)]


def test_a_backtest_keeps_its_extremes_and_its_mean_error():
    random = np.random.default_rng(0)
    x = random.normal(size=(3000, 2))
    table = Table(("a", "b"), x, targets=x.sum(axis=1).tolist())
    result = backtest({"task": "regression", "batch_size": 250}, table, label_batch=250)
    data = backtest_series(result)
    assert len(data["predictions"]["time"]) <= LINE_POINTS
    assert min(known(data["predictions"]["min"])) == np.nanmin(result.predicted)
    assert max(data["labels"]["max"]) == result.truth.max()
    assert np.average(data["errors"]["model"], weights=data["errors"]["labels"]) == pytest.approx(result.loss)


@pytest.mark.parametrize("task", ["regression", "classification"])
def test_a_backtest_and_a_live_model_draw_the_same_rows_alike(service, task):
    model, (rows, labels) = Bench(service, {"task": task}), plant(80, task=task, timed=False)
    for row, label in zip(rows, labels, strict=True):
        model.teach([row], [label])
    table = Table(tuple(rows[0]), np.array([list(row.values()) for row in rows]), targets=labels)
    served, tried = chart(model), backtest_series(backtest({"task": task}, table))
    assert served["predictions"] == tried["predictions"]
    for key in ("time", "value", "predicted"):
        assert served["labels"][key] == tried["labels"][key]
    assert served["errors"]["model"][-3:] == pytest.approx(tried["errors"]["model"][-3:])


def test_a_small_error_does_not_read_as_none():
    assert "99% below" in compare({"accuracy": 0.999, "baselines": {"majority": 0.5}}).sentence
