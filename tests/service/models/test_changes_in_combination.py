"""Changes that are each right alone must be right together."""

import pytest

from tests.support.bench import TESTER, Bench, restarted
from tests.support.feeds import plant
from trimtab_service.core.advance import compute as computing
from trimtab_service.core.advance.commit import commit
from trimtab_service.core.advance.compute import compute
from trimtab_service.core.errors import ConflictError
from trimtab_service.core.log.spans import Span
from trimtab_service.core.models.challengers import promote_challenger, put_challenger
from trimtab_service.core.models.exclusions import exclude, lift_exclusion
from trimtab_service.core.models.releasing import freeze, promote, resume
from trimtab_service.core.models.rollback import roll_back
from trimtab_service.storage.records import parse_config

SABLE = {"task": "regression", "algorithm": "sable", "batch_size": 20, "folds": 2}
ROWS, LABELS = plant(400, timed=False)
PROBE = ROWS[390:]


def taught(service, config=SABLE, rows=100, labels=LABELS):
    model = Bench(service, config)
    model.teach(ROWS[:rows], labels[:rows], size=20)
    return model


def learn(model, start, end):
    model.teach(ROWS[start:end], LABELS[start:end], size=20)


def codes(status):
    return [item["code"] for item in status["attention"]]


@pytest.mark.parametrize("frozen", [False, True])
def test_turning_approval_off_serves_the_version_that_waited(service, frozen):
    model, free = taught(service, SABLE | {"approval": True}), taught(service)
    if frozen:
        model.do(freeze)
    status = model.configure(SABLE)
    if frozen:
        assert status["version"] == 1
        status = model.do(resume)
    assert (status["version"], status["proposed_version"]) == (5, None)
    assert "Version 5, which waited for approval, is served" in model.history("audit")[-1]["message"]
    assert model.ask(PROBE) == free.ask(PROBE)


def test_each_rollback_that_names_no_version_goes_one_further_back(service):
    model = taught(service)
    assert [model.do(roll_back, None)["counts"]["learned"] for _ in range(2)] == [80, 60]
    learn(model, 100, 120)
    assert [model.do(roll_back, None)["counts"]["learned"] for _ in range(3)] == [60, 40, 20]
    with pytest.raises(ConflictError, match="no earlier version"):
        model.do(roll_back, None)


def test_a_rollback_leaves_the_labels_that_waited_for_their_batch_before_it(service):
    model, twin = taught(service, rows=0), taught(service, rows=0)
    for each in (model, twin):
        each.teach(ROWS[:50], LABELS[:50])
    version = model.status()["version"]
    learn(model, 50, 90)
    model.do(roll_back, version)
    twin.post(ROWS[50:90])
    assert [label["outcome"] for label in model.labels()] == ["learned"] * 40 + ["queued"] * 10 + ["rolled_back"] * 40
    learn(model, 90, 100)
    assert model.status()["counts"]["learned"] == 60


@pytest.mark.parametrize("span", [Span(60, 99), Span(60, 139)], ids=["past", "also to come"])
def test_an_exclusions_labels_return_after_a_rollback_to_a_version_made_under_it(service, span):
    model = taught(service)
    status = model.do(exclude, span)
    learn(model, 100, 180)
    model.do(roll_back, status["version"])
    learned = model.do(lift_exclusion, status["exclusions"][0]["id"])["counts"]["learned"]
    outcomes = [label["outcome"] for label in model.labels()]
    assert (learned, outcomes) == (span.end + 1, ["learned"] * (span.end + 1) + ["rolled_back"] * (179 - span.end))


def retest(model):
    model.label({"row": 30, "value": LABELS[30] + 0.3})
    model.work()


@pytest.mark.parametrize("change", [retest, lambda model: model.do(exclude, Span(20, 39))], ids=["retest", "exclusion"])
@pytest.mark.parametrize("frozen", [False, True])
def test_retests_and_exclusions_hold_across_a_rollback_or_the_model_says_that_they_do_not(service, change, frozen):
    model, twin = taught(service), taught(service, rows=80)
    before = twin.ask(PROBE)
    for each in (model, twin):
        change(each)
    if frozen:
        model.do(freeze)
    status = model.do(roll_back, 4)
    assert "was made before a" in model.plan.message
    if frozen:
        assert ("outdated_version" in codes(status), model.ask(PROBE)) == (True, before)
        status = model.do(resume)
    assert (status["outdated"], "outdated_version" in codes(status)) == (None, False)
    assert model.ask(PROBE) == twin.ask(PROBE) != before
    assert model.do(roll_back, None)["counts"]["learned"] == twin.status()["counts"]["learned"] - 20


@pytest.mark.parametrize("approval", [False, True])
def test_promoting_previous_serves_exactly_what_served_before(service, approval):
    model, twin = taught(service, SABLE | {"approval": approval}), taught(service, rows=200)
    model.do(promote, None) if approval else model.do(freeze)
    before = model.ask(PROBE)
    model.do(put_challenger, "other", {"strategy": "SAM2"})
    learn(model, 100, 200)
    (score,) = model.challengers()["challengers"]
    model.do(promote_challenger, "other")
    assert model.ask(PROBE) != before
    (swapped,) = model.challengers()["challengers"]
    assert (swapped["champion"], swapped["challenger"]) == (score["challenger"], score["champion"])
    status = model.do(promote_challenger, "previous")
    assert (model.ask(PROBE), status["counts"]["learned"]) == (before, 100)
    assert model.challengers()["challengers"][0]["champion"] == score["champion"]
    model.do(promote, None) if approval else model.do(resume)
    assert model.ask(PROBE) == twin.ask(PROBE)


def test_a_promotion_says_what_it_changed_and_removed_and_a_retry_does_not_swap_back(service):
    model = taught(service)
    for name, strategy in (("one", "SAM2"), ("two", "SAM1")):
        model.do(put_challenger, name, {"strategy": strategy})
        seen = model.do(promote_challenger, name)
    entry = model.history("audit")[-1]
    assert (entry["changes"], entry["removed"]["strategy"]) == (
        {"strategy": {"from": "SAM2", "to": "SAM1"}},
        "xvselect",
    )
    assert "'previous' is removed" in model.plan.message
    model.do(promote_challenger, "previous", last_change=seen["last_change"])
    for expects in ({"last_change": seen["last_change"]}, {"version": seen["version"]}):
        with pytest.raises(ConflictError, match="nothing was done"):
            model.do(promote_challenger, "previous", **expects)
    assert model.status()["config"]["strategy"] == "SAM2"


def test_a_second_freeze_keeps_its_reason(service):
    model = taught(service, rows=20)
    model.do(freeze)
    model.do(freeze)
    assert [(entry["action"], entry["reason"]) for entry in model.history("audit")[1:]] == [("freeze", "a test")] * 2


def test_a_model_with_every_label_excluded_is_not_ok(service):
    model = taught(service, rows=40)
    assert "no_predictor" not in codes(model.status())
    status = model.do(exclude, Span(0, 39))
    assert (status["health"] in ("warning", "critical"), "no_predictor" in codes(status)) == (True, True)


def test_settings_are_compared_by_what_they_say(service):
    model = taught(service, rows=20)
    entries = len(model.history("audit"))
    for row in ROWS[20:23]:
        parse_config.cache_clear()
        assert len(model.post([row])["predictions"]) == 1
        model.configure(SABLE)
    assert len(model.history("audit")) == entries


@pytest.mark.parametrize("restart", [False, True])
def test_while_an_old_retest_is_replayed_new_labels_are_learned(service, monkeypatch, restart):
    right = [*LABELS[:5], LABELS[5] + 0.3, *LABELS[6:]]
    model, twin = taught(service, rows=300), taught(service, rows=320, labels=right)
    monkeypatch.setattr(computing, "_SECONDS_A_LANE", 0)
    model.label({"row": 5, "value": right[5]})
    commit(service, compute(service, model.id))
    model.service = restarted(service) if restart else service
    model.post([row | {"target": label} for row, label in zip(ROWS[300:320], LABELS[300:320], strict=True)])
    for _ in range(4):
        commit(model.service, compute(model.service, model.id))
    status = model.status()
    assert (status["mode"], status["counts"]["learned"], status["challengers"]) == ("rebuilding", 320, [])
    assert 0 < status["progress"]["done"] < status["progress"]["total"]
    assert {label["outcome"] for label in model.labels()} == {"learned"}
    assert model.ask(PROBE) == twin.ask(PROBE)
    assert len(model.history("adaptations")) == len(twin.history("adaptations"))


def test_a_rollback_during_such_a_replay_is_not_overtaken_by_it(service, monkeypatch):
    right = [*LABELS[:5], LABELS[5] + 0.3, *LABELS[6:]]
    model, twin = taught(service, rows=200), taught(service, rows=100, labels=right)
    monkeypatch.setattr(computing, "_SECONDS_A_LANE", 0)
    model.label({"row": 5, "value": right[5]})
    commit(service, compute(service, model.id))
    roll_back(service, model.name, 5, TESTER)
    assert model.ask(PROBE) == twin.ask(PROBE)
