"""A large batch is taken in short transactions, and is still one batch: answered alike, and stored wholly or not."""

from dataclasses import replace

import pytest

from tests.support.bench import Bench, FeedBench
from tests.support.feeds import labelled, plant, values
from trimtab_service.core.errors import ConflictError
from trimtab_service.core.history import parts, taking
from trimtab_service.storage import uploads
from trimtab_service.times import DAY

ROWS, LABELS = plant(420)
BIG = labelled(ROWS, LABELS)[100:400]


class CrashError(BaseException):
    pass


@pytest.fixture
def in_parts(monkeypatch):
    def switch_on():
        monkeypatch.setattr(parts, "_ROWS", 50)
        monkeypatch.setattr(parts, "_LEAST_ROWS", 1)

    return switch_on


def trained(service):
    model = Bench(service, {"task": "regression"})
    model.teach(ROWS[:100], LABELS[:100])
    return model


def crash_at(monkeypatch, module, name, call):
    real, calls = getattr(module, name), []

    def crashing(*arguments):
        calls.append(None)
        if len(calls) == call:
            raise CrashError
        return real(*arguments)

    monkeypatch.setattr(module, name, crashing)


def stored_parts(service):
    with service.db.read() as connection:
        return uploads.waiting(connection)


@pytest.mark.parametrize("rows", [BIG, BIG[::-1] + BIG[:3]], ids=["in order", "backwards, with repeats"])
def test_it_is_answered_and_learned_as_one_transaction_would(service, in_parts, rows):
    whole, cut = trained(service), trained(service)
    wanted = whole.post(rows, batch_id="big")
    in_parts()
    assert cut.post(rows, batch_id="big") == wanted == cut.post(rows, batch_id="big")
    assert cut.ask(ROWS[400:]) == whole.ask(ROWS[400:])
    with pytest.raises(ConflictError, match="other content"):
        cut.post(rows[5:], batch_id="big")
    assert not stored_parts(service)


def test_on_a_shared_feed_too(service, in_parts):
    whole, cut = FeedBench(service), FeedBench(service)
    for feed in (whole, cut):
        feed.add({"task": "regression"})
        feed.post(labelled(ROWS, LABELS)[:100])
        feed.work()
    (wanted,) = whole.post(BIG)["models"].values()
    in_parts()
    assert list(cut.post(BIG)["models"].values()) == [wanted]
    assert cut.models[0].work()["counts"] == whole.models[0].work()["counts"]


def test_a_crash_before_it_is_whole_leaves_nothing(service, in_parts, monkeypatch):
    model = trained(service)
    in_parts()
    crash_at(monkeypatch, uploads, "add", 3)
    with monkeypatch.context() as dead:
        dead.setattr(uploads, "remove", lambda *_: None)
        with pytest.raises(CrashError):
            model.post(BIG)
    assert model.work()["counts"]["rows"] == 100
    taking.remove_abandoned(service)
    assert stored_parts(service)
    taking.remove_abandoned(replace(service, now=lambda: service.now() + DAY))
    assert not stored_parts(service)


@pytest.mark.parametrize("by", ["the worker", "the next sender"])
def test_a_crash_after_it_is_whole_is_made_good(service, in_parts, monkeypatch, by):
    whole, model = trained(service), trained(service)
    wanted = whole.post(BIG, batch_id="big")
    in_parts()
    crash_at(monkeypatch, taking, "_take", 3)
    with pytest.raises(CrashError):
        model.post(BIG, batch_id="big")
    assert model.status()["pending"]
    if by == "the worker":
        model.service = replace(service, now=lambda: service.now() + 10_000_000)
        assert model.work()["counts"]["rows"] == 400
    else:
        assert model.post(ROWS[400:401])["predictions"][0]["row"] == 400
    assert values(model.post(BIG, batch_id="big")["predictions"]) == values(wanted["predictions"])
