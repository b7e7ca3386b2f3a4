"""Nothing that is done to one model changes what the others on its feed read, learn or wait for."""

import numpy as np
import pytest

from tests.support.bench import TESTER, FeedBench, post_batch
from tests.support.feeds import START, minute, plant, values
from trimtab.base.errors import InputError
from trimtab_service.api.posting import post_lab_file
from trimtab_service.core.admin.deleting import delete_model
from trimtab_service.core.feeds import predict
from trimtab_service.core.feeds.setup import Address
from trimtab_service.core.labels import filing

ROWS, C4 = plant(120)
SOUND = {"task": "regression", "target": "C4", "features": ["a", "b"], "batch_size": 10}


def deliver(feed, rows):
    """As line protocol and a lab's file. Returns the last reply."""
    for row in rows:
        fields = ",".join(f"{tag}={ROWS[row][tag]}" for tag in "abc")
        line = f"plant {fields} {int(START.timestamp()) + 60 * row}000000000"
        reply = post_batch(feed.service, Address("feed", feed.name), line.encode())
    lines = ["sampled_at,analysis,result,Limit", *(f"{minute(row)},C4,{C4[row]},99" for row in rows)]
    post_lab_file(feed.service, feed.name, "\n".join(lines).encode())
    feed.models[0].work()
    return reply


def pair(service, reading):
    feeds = [FeedBench(service, {"input": reading}) for _ in range(2)]
    for feed in feeds:
        feed.add(SOUND)
    return feeds


@pytest.mark.parametrize(
    "mistake",
    [
        {"features": ["plant.b", "typo"], "labels": {"columns": {"value": "Limit"}}},
        {"target": "b", "task": "classification", "features": ["A"], "input": {"running": {"tag": "typo", "above": 0}}},
    ],
)
def test_a_models_mistake_and_its_deletion_leave_the_others_as_they_were(service, mistake):
    feed, control = pair(service, {"interval": "1m"})
    sibling = feed.add(SOUND | mistake)
    for rows in (range(20), range(20, 30), range(30, 40)):
        ours, theirs = (deliver(each, rows)["models"][each.models[0].name] for each in (feed, control))
        assert (ours, ours["predictions"][0]["row"]) == (theirs, rows[-1])
        if rows[0] == 20:
            delete_model(service, sibling.name, TESTER)
    assert feed.models[0].predictions() == control.models[0].predictions()
    assert [label["value"] for label in feed.models[0].labels()] == C4[:40]


@pytest.mark.parametrize(("module", "name"), [(predict, "recall"), (filing, "count_in_baselines")])
def test_a_model_that_fails_in_any_way_is_left_behind_and_catches_up(service, monkeypatch, module, name):
    feed, control = pair(service, {})
    failing, works = feed.add(SOUND), getattr(module, name)

    def fail(*arguments):
        is_it = any(getattr(getattr(each, "model", None), "name", None) == failing.name for each in arguments)
        return 1 / 0 if is_it else works(*arguments)

    with monkeypatch.context() as patch:
        patch.setattr(module, name, fail)
        for each in (feed, control):
            deliver(each, range(20))
            deliver(each, range(20, 30))
    assert feed.models[0].predictions() == control.models[0].predictions()
    assert failing.work()["counts"] == feed.models[0].status()["counts"]
    answers = feed.post(ROWS[30:40])["models"]
    assert np.isfinite(served := values(answers[failing.name]["predictions"])).all()
    assert served == values(answers[feed.models[0].name]["predictions"])


def test_deleting_a_model_does_not_hand_its_unnamed_results_to_another(service):
    feed = FeedBench(service)
    first = feed.add(SOUND)
    feed.post(ROWS[:5])
    assert feed.label({"timestamp": minute(1), "value": 20})["accepted"] == 1
    feed.add(SOUND)
    assert feed.label({"timestamp": minute(2), "value": 20})["accepted"] == 2
    feed.add(SOUND | {"target": "C5"})
    for model in (first, feed.models[1]):
        delete_model(service, model.name, TESTER)
    with pytest.raises(InputError, match="name no analysis"):
        feed.label({"timestamp": minute(3), "value": 20})


@pytest.mark.parametrize(("settings", "prompt_from"), [({}, 12), ({"wait_for": ["A", "b"]}, 1)])
def test_rows_do_not_wait_for_ever_for_a_tag_that_came_once(service, settings, prompt_from):
    feed = FeedBench(service, {"input": {"interval": "1h"}} | settings)
    model = feed.add(SOUND)
    feed.post([ROWS[0] | {"once": 1}])
    replies = {hour: feed.post([ROWS[hour] | {"timestamp": minute(60 * hour)}]) for hour in range(1, 15)}
    newest = {hour: reply["models"][model.name]["predictions"][-1:] for hour, reply in replies.items()}
    assert [hour for hour, last in newest.items() if last and last[0]["row"] == hour] == list(range(prompt_from, 15))
