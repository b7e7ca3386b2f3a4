"""A feed is sent once, and each of its models answers as if it were fed alone."""

import numpy as np
import pytest
from sqlalchemy import update

from tests.support.bench import TESTER, Bench, FeedBench, restarted
from tests.support.feeds import minute, plant, values
from trimtab.base.errors import ConfigError, InputError
from trimtab.engine.engine import Engine
from trimtab_service.core.admin.deleting import delete_feed, delete_model
from trimtab_service.core.admin.feeds import put_feed
from trimtab_service.core.advance import retention
from trimtab_service.core.errors import ConflictError, NotFoundError
from trimtab_service.core.history import step, upcoming
from trimtab_service.core.models.challengers import promote_challenger, put_challenger
from trimtab_service.core.models.configure import put_model
from trimtab_service.storage import schema

ROWS, C4 = plant(420)
_, GRADES = plant(420, task="classification")
C5 = [round(row["a"] - row["c"], 4) for row in ROWS]
QUALITIES = {"C4": C4, "C5": C5, "grade": GRADES}
CONFIGS = [
    {"task": "regression", "target": "C4", "input": {"ranges": {"a": [47.5, 52.5]}}},
    {"task": "regression", "target": "C5", "features": ["a", "c"], "algorithm": "sable", "batch_size": 10, "folds": 2},
    {"task": "classification", "target": "grade", "batch_size": 10, "labels": {"dead_time": "1m"}},
]


def lab(rows, analyses=QUALITIES):
    return [
        {"sample_id": f"S{row}", "analysis": analysis, "timestamp": minute(row), "value": QUALITIES[analysis][row]}
        for row in rows
        for analysis in analyses
    ]


def load(feed, end=300):
    for start in range(0, end, 30):
        feed.post(ROWS[start : start + 30])
        feed.label(*lab(range(start, start + 30, 3)))
        feed.work()


def ask(feed, model, rows):
    feed.work()
    return values(feed.post(rows)["models"][model.name]["predictions"])


def codes(reply):
    return [warning["code"] for warning in reply["warnings"]]


@pytest.mark.parametrize("reading", [{}, {"interval": "1m"}], ids=["as sent", "on a grid"])
def test_a_model_on_a_feed_gives_exactly_the_answers_that_it_gives_alone(service, reading):
    feed = FeedBench(service, {"input": reading})
    shared = [feed.add(config) for config in CONFIGS]
    alone = [Bench(service, config | {"input": config.get("input", {}) | reading}) for config in CONFIGS]
    for start in range(0, 240, 20):
        for rows in ([ROWS[start]], [ROWS[start + 1] | {"b": None}], ROWS[start + 2 : start + 20]):
            answers = feed.post(rows)["models"]
            for ours, theirs in zip(shared, alone, strict=True):
                own = theirs.post(rows)["predictions"]
                # A grid's very first row waits for as long as any model's features are still unknown.
                assert not start or answers[ours.name]["predictions"] == own
        feed.label(*lab(range(start, start + 20, 2)))
        for model, config in zip(alone, CONFIGS, strict=True):
            model.label(*lab(range(start, start + 20, 2), [config["target"]]))
            model.work()
        feed.work()
        feed.service = restarted(service) if start == 120 else feed.service
    for ours, theirs in zip(shared, alone, strict=True):
        assert [label | {"id": 0} for label in ours.labels()] == [label | {"id": 0} for label in theirs.labels()]
        assert ours.status()["metrics"] == theirs.status()["metrics"]
        assert ours.predictions() == theirs.predictions()
        assert ours.status()["metrics"]["scored"] > 50


def test_a_target_column_labels_its_model_as_it_would_alone(service):
    feed, configs = (
        FeedBench(service),
        [CONFIGS[0], {"task": "classification", "target": "grade", "features": list("abc")}],
    )
    shared, alone = [feed.add(config) for config in configs], [Bench(service, config) for config in configs]
    for start in range(0, 150, 50):
        rows = [ROWS[row] | {"C4": C4[row], "grade": GRADES[row]} for row in range(start, start + 50)]
        answers = feed.post(rows)["models"]
        for ours, theirs in zip(shared, alone, strict=True):
            assert answers[ours.name]["predictions"] == theirs.post(rows)["predictions"]
            assert ours.work()["counts"] == theirs.work()["counts"]
    later = [feed.add(config) for config in configs]
    answers = feed.post(ROWS[150:160])["models"]
    for first, second in zip(shared, later, strict=True):
        # The later one has met each label at the next row, as a backtest does, and not fifty at a time.
        wanted = pytest.approx(values(answers[first.name]["predictions"]), abs=0.1)
        assert values(answers[second.name]["predictions"]) == wanted != [None] * 10
        assert second.status()["counts"]["labels"] == first.status()["counts"]["labels"] == 150


@pytest.mark.parametrize("config", CONFIGS, ids=lambda config: config["target"])
def test_a_new_model_learns_from_the_feeds_history_as_if_it_had_been_there(service, config):
    feed = FeedBench(service)
    first = feed.add(config)
    load(feed)
    put_model(service, name := f"{feed.name}-later", config | {"feed": feed.name}, TESTER)
    feed.models.append(later := Bench(service, name=name))
    status = later.status()
    assert (status["progress"], status["mode"], status["pending"] > 0) == (
        {"done": 30, "total": 300},
        "warming_up",
        True,
    )
    meanwhile = feed.post(ROWS[300:310])
    assert (meanwhile["models"][name]["predictions"], "catching_up" in codes(meanwhile)) == ([], True)
    assert later.work()["progress"] is None
    assert later.status()["metrics"] == first.work()["metrics"]
    feed.post(ROWS[310:320])
    # It has published fewer versions on the way.
    ours, theirs = ([each | {"version": 0} for each in model.predictions()] for model in (later, first))
    assert ours == theirs


def test_a_long_history_is_taken_in_bounded_steps_with_its_backfills(service, monkeypatch):
    monkeypatch.setattr(step, "_CELLS", 200)
    monkeypatch.setattr(upcoming, "_MOST_LINES", 70)
    feed = FeedBench(service)
    for rows in (ROWS[100:200], ROWS[:100], ROWS[200:300]):
        feed.post(rows)
    feed.label(*lab(range(0, 300, 3)))
    counts = feed.add({"task": "regression", "target": "C5"}).status()["counts"]
    assert (counts["rows"], counts["labels"], counts["learned"] > 90) == (300, 100, True)


@pytest.mark.parametrize("as_challenger", [False, True])
def test_a_tag_that_no_model_used_is_there_for_an_added_feature(service, as_challenger):
    feed, wide = FeedBench(service), {"task": "regression", "target": "C4", "features": list("abc")}
    narrow, twin = feed.add(wide | {"features": ["a"]}), feed.add(wide)
    load(feed)
    if as_challenger:
        narrow.do(put_challenger, "wide", {"features": list("abc")})
        narrow.do(promote_challenger, "wide")
    else:
        narrow.configure(wide)
    answers = feed.post(ROWS[300:310])["models"]
    assert values(answers[narrow.name]["predictions"]) == values(answers[twin.name]["predictions"])


def test_a_lab_file_says_what_no_model_took_and_counts_once(service):
    feed = FeedBench(service)
    model = feed.add(CONFIGS[0])
    feed.post(ROWS[:10])
    reply = feed.label(*lab(range(4)))
    assert (reply["accepted"], reply["models"][model.name]["accepted"]) == (4, 4)
    assert [(item["analysis"], item["results"]) for item in reply["untaken"]] == [("C5", 4), ("grade", 4)]
    assert "repeated_label" in codes(feed.label(*lab(range(4))))
    assert (feed.status()["lab_results"], model.status()["counts"]["labels"]) == (12, 4)
    assert feed.label({"timestamp": minute(5), "value": 20})["accepted"] == 1
    feed.add(CONFIGS[1])
    with pytest.raises(InputError, match="name no analysis"):
        feed.label({"timestamp": minute(6), "value": 20})


def test_one_models_failure_costs_the_others_nothing(service, monkeypatch):
    feed = FeedBench(service)
    sound, damaged, failing = (feed.add(config) for config in CONFIGS)
    twin = FeedBench(service)
    twins = [twin.add(config) for config in CONFIGS[:2]]
    for each in (feed, twin):
        load(each, 150)
    with service.db.write() as connection:
        connection.execute(update(schema.parts).filter_by(model_id=damaged.id).values(data=b"damaged"))
    predict = Engine.predict

    def fail(engine, *arguments):
        return predict(engine, *arguments) if engine.regression else 1 / 0

    feed.service = damaged.service = restarted(service)
    with monkeypatch.context() as patch:
        patch.setattr(Engine, "predict", fail)
        answers = feed.post([row | {"grade": f"class {index}"} for index, row in enumerate(ROWS[150:270])])
    assert values(answers["models"][sound.name]["predictions"]) == ask(twin, twins[0], ROWS[150:270])
    assert {item["status"] for item in answers["models"][failing.name]["predictions"]} == {"failed"}
    assert answers["models"][damaged.name]["predictions"] == []
    assert {"labels_refused", "catching_up"} <= set(codes(answers))
    assert ask(feed, damaged, ROWS[270:280]) == ask(twin, twins[1], ROWS[270:280])


def test_a_batch_that_is_sent_again_gets_its_first_reply(service):
    feed = FeedBench(service)
    for config in CONFIGS[:2]:
        feed.add(config)
    load(feed, 90)
    first = feed.post(ROWS[99:89:-1], batch_id="one")
    load(feed, 150)
    assert feed.post(ROWS[99:89:-1], batch_id="one") == first
    assert [item["timestamp"] for item in first["models"][feed.models[0].name]["predictions"]][:2] == [
        minute(99),
        minute(98),
    ]


def test_reading_settings_belong_to_the_feed(service):
    feed = FeedBench(service, {"input": {"interval": "1m"}})
    with pytest.raises(ConfigError, match=r"input\.interval: this belongs to the feed"):
        feed.add({"task": "regression", "input": {"interval": "5m"}})
    with pytest.raises(NotFoundError, match="no feed called 'other'"):
        Bench(service, {"task": "regression", "feed": "other"})
    feed.post(ROWS[:5])
    model = feed.add({"task": "regression", "features": ["A", "b"]})
    config = model.status()["config"]
    assert (config["features"], config["input"]["interval"], model.configure(config)["config"]) == (
        ["a", "b"],
        "1m",
        config,
    )
    with pytest.raises(ConflictError, match=f"/v1/feeds/{feed.name}/batches"):
        model.post(ROWS[5:6])
    put_feed(service, feed.name, {"input": {"interval": "1m", "missing": [-9999]}}, TESTER)
    assert list(model.history("audit")[-1]["changes"]) == ["input.missing"]
    with pytest.raises(ConflictError, match="cannot change"):
        put_feed(service, feed.name, {}, TESTER)


def test_a_feed_is_deleted_only_once_no_model_reads_it(service):
    feed = FeedBench(service)
    names = sorted(feed.add(config).name for config in CONFIGS[:2])
    feed.post(ROWS[:5])
    with pytest.raises(ConflictError, match=", ".join(names)):
        delete_feed(service, feed.name, TESTER)
    for name in names:
        delete_model(service, name, TESTER)
    assert feed.status()["rows"] == 5
    delete_feed(service, feed.name, TESTER)
    with pytest.raises(NotFoundError):
        feed.post(ROWS[5:6])


@pytest.mark.parametrize("size", [1, 1600])
def test_each_tag_shows_its_last_reading_and_its_health(service, size):
    feed, random = FeedBench(service), np.random.default_rng(0)
    rows = [
        {
            "timestamp": minute(row),
            "live": random.normal(),
            "flat": min(row, 20),
            "gone": row if row < 1580 else None,
            "never": None,
        }
        for row in range(1600)
    ]
    for request in [rows] if size > 1 else [rows[:1570], *([row] for row in rows[1570:])]:
        feed.post(request)
    assert [(tag["name"], tag["value"], tag["timestamp"], tag["health"]) for tag in feed.status()["tags"]] == [
        ("live", rows[-1]["live"], minute(1599), "ok"),
        ("flat", 20, minute(1599), "flat"),
        ("gone", 1579, minute(1579), "silent"),
        ("never", None, None, "silent"),
    ]


def test_a_feed_forgets_what_no_model_needs_and_knows_a_resend_of_that(site, monkeypatch):
    monkeypatch.setattr(retention, "_LABELS_IN_USE", 5)
    monkeypatch.setattr(retention, "REMEMBERED_ROWS", 10)
    feed = FeedBench(site.service, {"retention": {"days": 3}})
    brief, patient = (feed.add(CONFIGS[1] | {"retention": {"days": days}}) for days in (3, 8))
    for day in range(14):
        feed.post(ROWS[30 * day : 30 * day + 30])
        feed.label(*lab(range(30 * day, 30 * day + 30, 3)))
        feed.work()
        site.pass_days(1)
    kept = [len(model.predictions()) for model in (brief, patient)]
    assert 90 <= kept[0] < kept[1] < 420
    before = patient.status()["counts"]
    assert codes(feed.post(ROWS[:30])) == ["past_retention"]
    assert "repeated_label" in codes(feed.label(*lab(range(0, 30, 3))))
    assert "past_retention" in codes(feed.label(*lab([1])))
    assert patient.work()["counts"] == before
    assert len(feed.add(CONFIGS[1]).predictions()) == kept[1]
