"""What a model learns is a function of its log alone."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.support.bench import TESTER, Bench, restarted
from tests.support.feeds import labelled, minute, plant, values
from trimtab import Table, backtest
from trimtab.base.errors import InputError, LimitError
from trimtab_service.core.admin import deleting
from trimtab_service.core.errors import ConflictError
from trimtab_service.core.labels import review
from trimtab_service.core.log.lookup import look_up
from trimtab_service.demo.plant import Plant
from trimtab_service.storage.rows import readings

CONFIGS = [
    {"task": "regression"},
    {"task": "regression", "algorithm": "sable", "correction": 2},
    {"task": "classification"},
    {"task": "classification", "algorithm": "dwm"},
    {"task": "classification", "algorithm": "paired", "learner": "hoeffding-tree"},
]
SABLE = {"task": "regression", "algorithm": "sable", "batch_size": 20}


def named(config):
    return f"{config['task']}-{config.get('algorithm', 'auto')}"


@pytest.mark.parametrize("config", CONFIGS, ids=named)
def test_the_service_predicts_as_the_backtest_does_even_when_it_forgets_its_memory(service, config):
    rows, labels = plant(300, task=config["task"], timed=False)
    model, issued = Bench(service, config), []
    for start in range(0, 300, 50):
        issued += model.teach(rows[start : start + 50], labels[start : start + 50])
        model.service = restarted(service)
    table = Table(tuple("abc"), np.array([list(row.values()) for row in rows]), targets=labels)
    result = backtest(config, table, label_batch=config.get("batch_size", 50))
    expected = [result.classes[int(value)] if result.classes else value for value in result.predicted[50:].tolist()]
    assert values(issued) == [None] * 50 + expected
    metrics, summary = model.status()["metrics"], result.summary()
    key = "mae" if "mae" in summary else "accuracy"
    assert metrics[key] == pytest.approx(summary[key])
    assert metrics["baselines"]["last_label"] == pytest.approx(summary["baselines"]["last_label"])


@pytest.mark.parametrize("config", CONFIGS[:4], ids=named)
def test_a_worker_that_is_behind_learns_the_same(service, config):
    rows, labels = plant(260, task=config["task"])
    prompt, behind = Bench(service, config), Bench(service, config)
    prompt.teach(rows[:250], labels[:250])
    for start in range(0, 250, 50):
        behind.post(labelled(rows[start : start + 50], labels[start : start + 50]))
    assert behind.status()["pending"] > 0
    assert behind.ask(rows[250:]) == prompt.ask(rows[250:])


@settings(max_examples=8)
@given(st.sets(st.integers(1, 119), max_size=6), st.data())
def test_splitting_and_resending_a_feed_changes_no_row(service, cuts, data):
    random = np.random.default_rng(0)
    times = np.sort(random.uniform(0, 40, 120)).round(2)
    events = [{"timestamp": minute(time), str(random.choice(["a", "b"])): index} for index, time in enumerate(times)]
    config = {"task": "regression", "features": ["a", "b"], "input": {"interval": "1m"}}
    whole, split = Bench(service, config), Bench(service, config)
    whole.post(events)
    pieces = [events[start:stop] for start, stop in zip([0, *sorted(cuts)], [*sorted(cuts), 120], strict=True)]
    for sent, piece in enumerate(pieces, 1):
        split.post(piece)
        assert split.post(data.draw(st.sampled_from(pieces[:sent])))["predictions"] == []

    def stored(model):
        feed = look_up(service, model.name).feed
        with service.db.read() as connection:
            rows = readings.between(connection, feed, 0, feed.stats.rows)
        return np.c_[rows.times, rows.values[:, np.argsort(rows.tags)]]

    assert len(stored(whole)) > 30
    np.testing.assert_array_equal(stored(split), stored(whole))


@pytest.mark.parametrize("config", [{"task": "regression"}, SABLE], ids=named)
@settings(max_examples=4)
@given(wrong=st.integers(0, 99), correct_after=st.integers(0, 4), withdraw=st.booleans())
def test_after_a_retest_the_model_equals_one_that_only_saw_the_right_value(
    service, config, wrong, correct_after, withdraw
):
    rows, labels = plant(110)
    results = [{"sample_id": f"S{row}", "timestamp": minute(row), "value": labels[row]} for row in range(100)]
    right = {**results[wrong], "value": None} if withdraw else results[wrong]
    misled, clean = Bench(service, config), Bench(service, config)
    for step, start in enumerate(range(0, 100, 20)):
        for model, version in ((misled, {**results[wrong], "value": labels[wrong] + 3}), (clean, right)):
            model.post(rows[start : start + 20])
            model.label(*(version if row == wrong else results[row] for row in range(start, start + 20)))
            model.work()
        if step == max(correct_after, wrong // 20):
            misled.label(right)
    assert misled.ask(rows[100:]) == clean.ask(rows[100:])
    assert misled.status()["counts"]["learned"] == clean.status()["counts"]["learned"]


def test_an_issued_prediction_never_changes_but_its_score_follows_a_retest(service):
    rows, labels = plant(100)
    model = Bench(service, {"task": "regression"})
    issued = model.teach(rows, labels)
    model.label({"row": 70, "value": issued[70]["value"] + 5})
    labels[70] = issued[70]["value"] + 5
    assert model.work()["metrics"]["mae"] == pytest.approx(np.abs(np.subtract(values(issued[50:]), labels[50:])).mean())
    assert model.predictions() == issued


def test_a_label_is_the_same_by_row_by_time_and_when_resent(service):
    rows, labels = plant(30)
    model = Bench(service, {"task": "regression"})
    model.post(rows)
    model.label(*({"row": row, "value": value} for row, value in enumerate(labels)))
    version = model.work()["version"]
    reply = model.label(*({"timestamp": minute(row), "value": value} for row, value in enumerate(labels)))
    assert [(warning["code"], warning["count"]) for warning in reply["warnings"]] == [("repeated_label", 30)]
    status = model.work()
    assert (status["counts"]["labels"], status["counts"]["learned"], status["version"]) == (30, 30, version)


def test_each_label_tells_its_outcome(service):
    rows, labels = plant(100)
    config = {"task": "regression", "labels": {"max_age": "1h"}, "input": {"running": {"tag": "a", "above": 10}}}
    model = Bench(service, config)
    rows[90]["a"] = 0
    model.teach(rows[:50], labels[:50])
    model.post(rows[50:])
    sent = {
        "learned": {"timestamp": minute(80), "value": labels[80]},
        "bound": {"timestamp": minute(81), "value": "<0.01"},
        "not_running": {"timestamp": minute(90), "value": 20},
        "too_old": {"timestamp": minute(10), "value": 20},
        "waiting": {"timestamp": minute(200), "value": 20},
        "withdrawn": {"timestamp": minute(82), "value": 20},
    }
    model.label(*({**label, "sample_id": name} for name, label in sent.items()))
    model.label({"sample_id": "withdrawn", "value": None})
    assert model.work()["waiting"]["unmatched_labels"] == 1
    assert {item["sample_id"]: item["outcome"] for item in model.labels()[50:]} == {name: name for name in sent}


def test_a_label_waits_for_its_rows_and_trains_on_the_shifted_window(service):
    rows, _ = plant(60)
    model = Bench(service, {"task": "regression", "labels": {"dead_time": "10m", "window": "5m"}})
    model.post(rows[:20])
    model.label({"timestamp": minute(45), "value": 1.5})
    assert [label["outcome"] for label in model.labels()] == ["waiting"]
    model.post(rows[20:])
    assert [(label["row"], label["rows"]) for label in model.labels()] == [(35, 5)]
    assert model.work()["waiting"]["unmatched_labels"] == 0


def test_a_corrected_sample_time_moves_the_label(service):
    rows, labels = plant(70)
    moved, clean = Bench(service, {"task": "regression"}), Bench(service, {"task": "regression"})
    for model, time in ((moved, 52), (clean, 55)):
        model.teach(rows[:50], labels[:50])
        model.post(rows[50:60])
        model.label({"sample_id": "S", "timestamp": minute(time), "value": labels[55]})
        model.work()
    moved.label({"sample_id": "S", "timestamp": minute(55), "value": labels[55]})
    assert moved.ask(rows[60:]) == clean.ask(rows[60:])


def test_an_older_result_does_not_replace_a_newer_one(service):
    model = Bench(service, {"task": "regression"})
    model.post(plant(5)[0])
    sample = {"sample_id": "S", "timestamp": minute(1)}
    model.label({**sample, "value": 2, "result_at": minute(90)})
    reply = model.label({**sample, "value": 1, "result_at": minute(60)})
    assert (reply["accepted"], reply["warnings"][0]["code"], model.labels()[0]["value"]) == (0, "stale_label", 2)


@pytest.mark.parametrize("release", [True, False])
def test_a_suspect_label_is_held_until_someone_decides(service, release):
    rows, labels = plant(101)
    model = Bench(service, {"task": "regression"})
    model.teach(rows, [*labels[:100], labels[100] * 10], size=10)
    (held,) = model.labels(held=True)
    assert (held["row"], model.status()["waiting"]["held_labels"]) == (100, 1)
    status = model.do(review.review_label, held["id"], release)
    assert (status["waiting"]["held_labels"], status["counts"]["learned"]) == (0, 100 + release)
    assert model.labels()[-1]["outcome"] == ("learned" if release else "discarded")
    assert model.history("audit")[-1]["action"] == ("release" if release else "discard")


def test_a_changed_algorithm_is_rebuilt_from_the_log(service):
    rows, labels = plant(110)
    changed, clean = Bench(service, {"task": "regression", "batch_size": 20}), Bench(service, SABLE)
    for model in (changed, clean):
        model.teach(rows[:100], labels[:100], size=20)
    version = changed.status()["version"]
    assert changed.configure(SABLE)["version"] == changed.configure(SABLE)["version"] == version + 1
    assert changed.ask(rows[100:]) == clean.ask(rows[100:])
    with pytest.raises(ConflictError, match="`task` cannot change"):
        changed.configure({"task": "classification"})


def test_a_changed_dead_time_matches_the_labels_again(service):
    rows, labels = plant(70)
    late = {"task": "regression", "labels": {"dead_time": "3m"}}
    changed, clean = Bench(service, {"task": "regression"}), Bench(service, late)
    for model in (changed, clean):
        model.post(rows[:60])
        model.label(*({"timestamp": minute(row + 3), "value": labels[row]} for row in range(50)))
        model.work()
    changed.configure(late)
    assert changed.ask(rows[60:]) == clean.ask(rows[60:])


def test_a_tag_that_first_comes_before_the_first_fit_is_used(service):
    rows, labels = plant(160)
    model = Bench(service, {"task": "regression"})
    model.post([{"timestamp": minute(-1), "a": 50}])
    model.work()
    model.teach(rows[:150], labels[:150])
    assert model.status()["config"]["features"] == ["a", "b", "c"]
    assert model.ask(rows[150:]) == pytest.approx(labels[150:], abs=0.6)


def test_a_classifier_carries_on_without_labels_and_returns_to_them(service):
    reactor, model = Plant(), Bench(service, {"task": "classification"})
    moments = [reactor.step() for _ in range(2200)]
    grades = [None if 400 <= row < 2100 else moment.grade for row, moment in enumerate(moments)]
    issued = model.teach([moment.product for moment in moments], grades, size=100)
    issued += model.post([reactor.step().product])["predictions"]
    assert [issued[row]["source"] for row in (399, 2099, 2200)] == ["supervised", "tracker", "supervised"]
    drift = [record for record in model.history("drift") if record["kind"] == "drift"]
    assert {"pointwise_drift", "kl_feature", "kl_conditional", "kl_joint"} <= drift[-1].keys()
    status = model.status()
    assert status["metrics"]["scored"] == status["counts"]["labels"] - 100 == 400


@pytest.mark.parametrize("config", CONFIGS[:4], ids=named)
def test_awkward_data_neither_fails_nor_poisons(service, config):
    rows, labels = plant(400, task=config["task"])
    for index, row in enumerate(rows):
        row["constant"] = 7
        row["b"] = {60: None, 61: "Bad Input", 62: 1e300}.get(index, row["b"])
    if config["task"] == "classification":
        labels = ["low"] * 50 + labels[50:150] + ["late"] * 5 + labels[155:]
    model = Bench(service, config)
    issued = model.teach(rows, labels)
    status = model.status()
    assert (status["error"], status["counts"]["failures"], status["counts"]["rows"]) == (None, 0, 400)
    assert None not in values(issued[50:])
    recent = status["metrics"]["recent"]
    assert recent["mae"] < 0.6 if "mae" in recent else recent["accuracy"] > 0.75


@pytest.mark.parametrize("long", [False, True])
def test_a_reading_that_jumps_into_the_future_does_not_take_the_feed_with_it(service, long):
    model = Bench(service, {"task": "regression", "input": {"interval": "1m"}})
    for times in ([minute(0), "2150-01-01T00:00:00Z"], ["2150-01-01T00:01:00Z"], [minute(1)]):
        reply = model.post([{"timestamp": time, **({"tag": "a", "value": 1} if long else {"a": 1})} for time in times])
        assert [warning["code"] for warning in reply["warnings"]] == ["future_reading"] * times[-1].startswith("2150")
    assert [item["timestamp"] for item in model.predictions()] == [minute(0), minute(1)]


def test_a_replica_notices_what_another_has_changed(service):
    rows, labels = plant(70)
    here, twin = Bench(service, {"task": "regression"}), Bench(service, {"task": "regression"})
    there = Bench(restarted(service), name=here.name)
    for start in range(0, 60, 10):
        for model in (there if start % 20 else here, twin):
            model.teach(rows[start : start + 10], labels[start : start + 10])
    assert here.ask(rows[60:65]) == twin.ask(rows[60:65])
    there.configure({"task": "regression", "input": {"missing": [-9999]}})
    assert len(here.post([{**rows[65], "a": -9999}])["warnings"]) == 1
    deleting.delete_model(there.service, there.name, TESTER)
    there.configure({"task": "classification"})
    assert here.post(rows[:1])["predictions"][0]["row"] == 0


def test_a_refused_request_stores_nothing(service):
    rows, _ = plant(150)
    model = Bench(service, {"task": "classification"})
    with pytest.raises(LimitError, match="task=regression"):
        model.post(labelled(rows, range(150)))
    model.post(rows[:3])
    with pytest.raises(InputError, match="no row 3"):
        model.label({"row": 0, "value": "low"}, {"row": 3, "value": "low"})
    counts = model.work()["counts"]
    assert (counts["rows"], counts["labels"]) == (3, 0)
