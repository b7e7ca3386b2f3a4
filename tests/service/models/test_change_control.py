import pytest

from tests.support.bench import TESTER, Bench
from tests.support.feeds import labelled, minute, plant
from trimtab.base.errors import ConfigError
from trimtab_service.core.advance.commit import commit
from trimtab_service.core.advance.compute import compute
from trimtab_service.core.errors import ConflictError, NotFoundError
from trimtab_service.core.log.spans import Span
from trimtab_service.core.models import challengers, exclusions, releasing, rollback

SABLE = {"task": "regression", "algorithm": "sable"}
ROWS, LABELS = plant(400, timed=False)
PROBE = ROWS[390:]


def taught(service, config, rows=100):
    model = Bench(service, config)
    model.teach(ROWS[:rows], LABELS[:rows])
    return model


def test_a_frozen_model_publishes_nothing_and_catches_up_when_resumed(service):
    model, free = taught(service, SABLE), taught(service, SABLE, 200)
    version, before = model.do(releasing.freeze)["version"], model.ask(PROBE)
    model.teach(ROWS[100:200], LABELS[100:200])
    model.label({"row": 3, "value": LABELS[3] + 1})
    model.work()
    model.label({"row": 3, "value": LABELS[3]})
    status = model.work()
    assert (status["version"], status["pending"], status["mode"], status["waiting"]["frozen"]) == (
        version,
        0,
        "frozen",
        100,
    )
    assert model.ask(PROBE) == before
    assert model.do(releasing.resume)["version"] == version + 1
    assert model.ask(PROBE) == free.ask(PROBE) != before


def test_a_freeze_stops_an_advance_that_is_under_way(service):
    model = taught(service, SABLE)
    model.post(labelled(ROWS[100:150], LABELS[100:150]))
    under_way = compute(service, model.id)
    releasing.freeze(service, model.name, TESTER)
    commit(service, under_way)
    assert model.work()["version"] == 2


@pytest.mark.parametrize(
    "config",
    [SABLE, {"task": "regression"}, {"task": "classification", "algorithm": "dwm"}, {"task": "classification"}],
    ids=str,
)
def test_a_rollback_serves_that_version_and_a_retest_does_not_bring_back_what_it_undid(service, config):
    rows, labels = plant(260, task=config["task"], timed=False)
    bad = [{"low": "high", "high": "low"}.get(label) or label + 1.5 for label in labels[100:200]]
    rolled, clean = Bench(service, config), Bench(service, config)
    for model, middle in ((rolled, bad), (clean, [None] * 100)):
        model.teach(rows[:200], labels[:100] + middle)
    status = rolled.do(rollback.roll_back, 2)
    assert (status["version"], status["counts"]["learned"]) == (5, 100)
    assert rolled.ask(rows[200:230]) == clean.ask(rows[200:230])
    assert {label["outcome"] for label in rolled.labels()[100:]} == {"rolled_back"}

    rolled.label({"row": 150, "value": labels[150]})
    for model in (rolled, clean):
        model.label({"row": 10, "value": labels[11] if config["task"] == "regression" else bad[0]})
    assert rolled.ask(rows[230:]) == clean.ask(rows[230:])
    assert rolled.status()["counts"]["learned"] == 100


def test_learning_goes_on_after_a_rollback_and_a_rollback_can_be_undone(service):
    model = taught(service, SABLE, 200)
    newest = model.ask(PROBE)
    model.do(rollback.roll_back, None)
    assert model.history("audit")[-1]["restored"] == 3
    model.teach(ROWS[200:250], LABELS[200:250])
    assert model.status()["counts"]["learned"] == 200
    model.do(rollback.roll_back, 4)
    assert model.ask(PROBE) == newest
    assert [label["outcome"] for label in model.labels()] == ["learned"] * 200 + ["rolled_back"] * 50
    with pytest.raises(NotFoundError, match="no version 99"):
        model.do(rollback.roll_back, 99)


def test_an_excluded_span_is_unlearned_until_it_is_lifted(service):
    rows, labels = plant(240)
    excluded, without, whole = (Bench(service, SABLE) for _ in range(3))
    without.teach(rows[:200], labels[:50] + [None] * 50 + labels[100:200])
    for model in (excluded, whole):
        model.teach(rows[:200], labels[:200])
    (exclusion,) = excluded.do(exclusions.exclude, Span(minute(50), minute(99)))["exclusions"]
    assert excluded.ask(rows[200:220]) == without.ask(rows[200:220])
    excluded.do(exclusions.lift_exclusion, exclusion["id"])
    assert excluded.ask(rows[220:]) == whole.ask(rows[220:])
    audit = [(item["action"], item["who"], item["reason"]) for item in excluded.history("audit")]
    assert audit == [(action, "tester", "a test") for action in ("create", "exclude", "include")]


def test_in_approval_mode_a_version_waits_and_is_scored_in_shadow(service):
    model, free = taught(service, SABLE | {"approval": True}, 350), taught(service, SABLE, 350)
    status = model.status()
    assert (status["version"], status["proposed_version"], status["waiting"]["approval"]) == (1, 7, 300)
    assert model.challengers()["proposal"]["verdict"] == "better"
    assert model.do(releasing.promote, None)["version"] == 7
    assert model.ask(PROBE) == free.ask(PROBE)
    with pytest.raises(ConflictError, match="No version waits"):
        model.do(releasing.promote, None)


def test_a_challenger_is_compared_on_the_same_labels_and_takes_over_in_one_step(service):
    model, twin = (
        taught(service, SABLE | {"strategy": "SAM0", "correction": 0}, 150),
        Bench(service, {"task": "regression"}),
    )
    twin.teach(ROWS[:300], LABELS[:300])
    model.do(challengers.put_challenger, "auto", {"algorithm": "auto"})
    model.teach(ROWS[150:300], LABELS[150:300])
    (entry,) = model.challengers()["challengers"]
    assert (entry["labels"], entry["verdict"]) == (200, "better")
    status = model.do(challengers.promote_challenger, "auto")
    assert (status["config"]["algorithm"], status["challengers"]) == ("auto", ["previous"])
    assert model.teach(ROWS[300:], LABELS[300:])[-1]["value"] == twin.teach(ROWS[300:], LABELS[300:])[-1]["value"]
    assert model.challengers()["challengers"][0]["verdict"] == "worse"
    assert model.do(challengers.remove_challenger, "previous")["challengers"] == []


def test_a_challenger_can_start_before_any_data_but_cannot_read_another_feed(service):
    model = Bench(service, {"task": "regression"})
    model.do(challengers.put_challenger, "sable", {"algorithm": "sable"})
    with pytest.raises(ConflictError, match="not caught up"):
        model.do(challengers.promote_challenger, "sable")
    with pytest.raises(ConfigError, match="shares the model's feed"):
        model.do(challengers.put_challenger, "other", {"input": {"interval": "1m"}})
    model.teach(ROWS[:100], LABELS[:100])
    assert model.challengers()["challengers"][0]["learned"] == 100


def test_a_rollback_past_a_change_of_algorithm_brings_the_old_one_back(service):
    model = taught(service, SABLE)
    before = model.ask(PROBE)
    model.configure({"task": "regression"})
    assert model.do(rollback.roll_back, 2)["config"]["algorithm"] == "sable"
    assert model.ask(PROBE) == before
    model.teach(ROWS[100:150], LABELS[100:150])
    assert model.history("adaptations")[-1]["mechanism"].startswith("SAM")
