from dataclasses import replace

import numpy as np
import pytest
from typer.testing import CliRunner

from tests.support.api import Remote, ok, refusal
from tests.support.bench import Bench, FeedBench, restarted
from tests.support.feeds import labelled, minute
from tests.support.sensors import TAGS, broken, healthy, run, warned
from trimtab_service.cli.main import app
from trimtab_service.core.log.spans import Span
from trimtab_service.core.models import releasing
from trimtab_service.core.warnings import handling, ledger
from trimtab_service.core.warnings.attention import warnings_among
from trimtab_service.reports.tag_trends import tag_trends
from trimtab_service.times import MINUTE, iso_time

X, Y = healthy()
CONFIG, KEY = {"task": "regression", "batch_size": 20}, "faulty_tag:TI"


def rows_of(x):
    cells = np.where(np.isnan(x), None, x).tolist()
    return [{"timestamp": minute(row), **dict(zip(TAGS, values, strict=True))} for row, values in enumerate(cells)]


ROWS, ZERO, LABELS = rows_of(X), rows_of(broken(X, "zero", rows=slice(200, 260))), Y.tolist()


def codes(status):
    return [(item["code"], item.get("tag")) for item in status["attention"]]


def story(model):
    return [(entry["kind"], entry["key"]) for entry in model.history("warnings") if entry["code"] != "no_predictor"]


def later(model, minutes):
    now = model.service.now
    model.service = replace(model.service, now=lambda: now() + minutes * MINUTE)


@pytest.fixture
def told(monkeypatch):
    """What would go to the outbox, as (model, opened)."""
    sent = []
    monkeypatch.setattr(
        ledger, "notify", lambda *_, subject, severity, **__: sent.append((subject, severity != "cleared"))
    )
    return lambda model: [opened for name, opened in sent if name == model.name]


@pytest.fixture
def model(service, told):
    taught = Bench(service, CONFIG)
    taught.teach(ROWS[:200], LABELS[:200], size=100)
    assert (taught.status()["health"], told(taught)) == ("ok", [])
    return taught


def test_a_new_model_at_a_plants_pace_only_says_that_it_has_no_predictor(service):
    model = Bench(service, CONFIG)
    model.post(ROWS[:480])
    assert (codes(model.status()), story(model)) == ([("no_predictor", None)], [])


def test_a_sensor_fault_opens_one_warning_that_clears_as_in_the_backtest(model, told):
    issued = model.teach(ZERO[200:240], LABELS[200:240], size=20)
    (item,) = warnings_among((status := model.status())["attention"]).values()
    assert (status["health"], item["key"], item["tag"], "TI" in item["action"]) == ("warning", KEY, "TI", True)
    model.service = restarted(model.service)
    issued += model.teach(ZERO[240:320], LABELS[240:320], size=20)
    assert (codes(model.status()), told(model)) == ([], [True, False])
    assert story(model) == [("warning_opened", KEY), ("warning_closed", KEY)]
    assert {label["outcome"] for label in model.labels()[210:260]} == {"learned"}

    expected = run(broken(X, "zero", rows=slice(200, 260))[:320], Y[:320])
    assert [item["status"] for item in issued] == expected.statuses[200:].tolist()
    opened = model.history("warnings")[-2]
    assert opened["timestamp"] == minute(warned(expected)[0].first)


def test_a_warning_that_came_and_went_unseen_is_in_the_history_and_calls_nobody(model, told):
    model.post(ZERO[200:300])
    assert (model.work()["health"], told(model)) == ("ok", [])
    assert story(model) == [("warning_opened", KEY), ("warning_closed", KEY)]


def test_a_feed_that_began_on_a_wrong_clock_still_warns(service):
    model = Bench(service, CONFIG)
    model.post([ROWS[0] | {"timestamp": iso_time(service.now() + 28 * 60 * MINUTE)}])
    model.work()
    model.teach(ROWS[:200], LABELS[:200], size=100)
    model.teach(ZERO[200:240], LABELS[200:240], size=20)
    assert ("faulty_tag", "TI") in codes(model.status())


def test_a_frozen_model_that_the_lab_disagrees_with_warns(model):
    model.do(releasing.freeze)
    model.teach(ROWS[200:280], (Y[200:280] + 3).tolist(), size=20)
    assert ("lab_disagrees", "target") in codes(model.status())


def test_rows_of_nulls_are_critical(model):
    model.post(rows_of(X * np.nan)[200:215])
    assert (model.work()["health"], codes(model.status())) == ("critical", [("no_data", None)])


def test_labs_that_find_no_rows_warn(model):
    for day in range(1, 6):
        model.label({"timestamp": minute(-1440 * day), "value": 370})
    assert codes(model.work()) == [("labs_not_learned", "target")]


def test_a_stuck_analyser_warns(model):
    model.teach(ROWS[200:220], [370.0] * 20)
    assert ("stuck_analyser", "target") in codes(model.status())


def test_a_model_without_a_predictor_warns_but_calls_nobody(service, told):
    new = Bench(service, CONFIG)
    new.post(ROWS[:5])
    assert (new.work()["health"], codes(new.status()), told(new)) == ("warning", [("no_predictor", None)], [])


def test_drift_is_only_information(model):
    x = X.copy()
    x[:, 2] += np.clip(np.arange(len(x)) - 250, 0, 100) / 12
    model.teach(rows_of(x)[200:400], LABELS[200:400], size=20)
    assert (model.status()["health"], bool(model.status()["information"])) == ("ok", True)


def test_the_clock_alone_opens_a_stale_feed_once_and_old_rows_do_not_close_it(model, told):
    later(model, 600)
    handling.review_all(model.service)
    handling.review_all(model.service)
    model.post(ROWS[100:110])
    assert (codes(model.work()), told(model)) == ([("stale_feed", None)], [True])
    model.post(ROWS[200:210])
    assert (model.work()["health"], told(model)) == ("ok", [True, False])


def test_an_acknowledgement_is_audited_survives_a_restart_and_ends_with_its_warning(model):
    model.teach(ZERO[200:220], LABELS[200:220])
    model.do(handling.acknowledge, KEY)
    model.service = restarted(model.service)
    status = model.status()
    assert (status["health"], status["attention"][0]["acknowledged"]["who"]) == ("warning", "tester")
    assert model.history("audit")[-1]["action"] == "acknowledge"
    model.teach(ROWS[220:240], LABELS[220:240])
    model.teach(ZERO[240:260], LABELS[240:260])
    assert "acknowledged" not in model.status()["attention"][0]


def test_a_shelf_outlasts_a_closing_leaves_predictions_doubtful_and_ends_by_itself(model, told):
    model.teach(ZERO[200:220], LABELS[200:220])
    model.do(handling.shelve, KEY, "10m")
    model.teach(ROWS[220:240], LABELS[220:240])
    issued = model.teach(ZERO[240:260], LABELS[240:260])
    assert (model.status()["health"], issued[-1]["status"], told(model)) == ("notice", "stuck", [True, False])
    assert model.status()["attention"][0]["shelved"]["until"] > iso_time(model.service.now())
    later(model, 11)
    handling.review(model.service, model.id)
    assert (model.status()["health"], told(model)) == ("warning", [True, False, True])


def test_warnings_are_handled_over_http_and_by_command_and_show_in_the_metrics(server):
    model = Remote(server, CONFIG)
    model.teach(ROWS[:200], LABELS[:200], size=100)
    ok(model.post("/batches", {"rows": labelled(ZERO[200:220], LABELS[200:220])}))
    model.settle()

    def command(verb, *more):
        return CliRunner().invoke(app, [verb, model.name, *more, "--url", server.url], catch_exceptions=False).stdout

    def metric(name):
        return [line for line in server.http.get("/metrics").text.splitlines() if name in line and model.name in line]

    assert KEY in refusal(model.post("/warnings/acknowledge", {"key": "faulty_tag:FI"}), 409)
    assert "30 days" in refusal(model.post("/warnings/shelve", {"key": KEY, "duration": "5w", "reason": "x"}), 422)
    assert "reason" in refusal(model.post("/warnings/shelve", {"key": KEY, "duration": "1h"}), 422)
    assert "Acknowledged" in command("acknowledge", KEY)
    assert "Shelved until" in command("shelve", KEY, "--for", "8h", "--reason", "Being replaced")
    assert all(text in command("warnings") for text in (KEY, "Being replaced", "opened: TI"))
    (line,) = metric("trimtab_warning{")
    assert all(label in line for label in ('kind="faulty_tag"', 'state="shelved"', 'tag="TI"'))
    assert metric('status="stuck"')[0].endswith(" 15.0")
    command("unshelve", KEY, "--reason", "Replaced")
    assert ok(model.get())["health"] == "warning"
    assert len(ok(model.get("/series"))["warned"]) >= 1


def test_a_feed_tells_once_of_a_dead_tag_and_of_its_own_silence_and_names_the_models(service, told):
    feed = FeedBench(service)
    readers = [feed.add(CONFIG | {"features": tags}) for tags in (["TI", "FI"], ["TI", "IDLE"], ["FI"])]

    def send(rows, first, stop):
        for start in range(first, stop, 20):
            feed.post(labelled(rows[start : start + 20], LABELS[start : start + 20]))
            feed.work()
        return feed.status()

    assert send(ROWS, 0, 200)["health"] == "ok"
    status = send(ZERO, 200, 240)
    assert (status["health"], [item["key"] for item in status["attention"]]) == ("warning", [KEY])
    assert [tag["affects"] for tag in status["tags"][:2]] == [sorted(each.name for each in readers[:2]), []]
    assert readers[0].status()["bad_tags"] == {"TI": "stuck"}
    (trend,) = tag_trends(service, readers[0].name, Span(minute(210), minute(220)), ())["tags"]
    assert (trend["tag"], set(trend["points"]["measured"])) == ("TI", {0})
    assert trend["points"]["used"] == pytest.approx([150] * 11, abs=2)
    assert (send(ROWS, 240, 300)["health"], told(feed)) == ("ok", [True, False])
    later(readers[0], 600)
    handling.review_all(readers[0].service)
    assert (told(feed), [told(each) for each in readers]) == ([True, False, True], [[], [], []])


def test_a_tag_that_the_feed_gains_is_pointed_out_until_it_is_used(service):
    feed = FeedBench(service)
    model = feed.add(CONFIG | {"features": ["TI", "FI"]})
    feed.post(labelled(ROWS[:100], LABELS[:100]))
    feed.post([ROWS[100] | {"TI2": 150.0}])
    assert codes(model.work()) == [("new_tag", "TI2")]
    assert codes(model.configure(CONFIG | {"features": ["TI", "FI", "TI2"], "feed": feed.name})) == []


def test_the_expected_error_is_about_the_real_one_and_grows_in_a_fault(model):
    healthy = model.status()
    assert healthy["expected_error"] == pytest.approx(healthy["metrics"]["recent"]["mae"], rel=0.5)
    model.post(ZERO[200:220])
    assert model.status()["expected_error"] == pytest.approx(np.abs(3 * (X[:, 0] - 150)).mean(), rel=0.3)
