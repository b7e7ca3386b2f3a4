from contextlib import closing

import pytest
from sqlalchemy import func, select

from tests.support.api import Remote, ok, refusal
from tests.support.bench import TESTER, Bench, FeedBench
from tests.support.feeds import minute, plant, values
from tests.support.processes import trimtab
from trimtab_service.client import Client
from trimtab_service.core.admin import backups, deleting
from trimtab_service.core.admin.deleting import Wanted
from trimtab_service.core.admin.feeds import put_feed
from trimtab_service.core.admin.keys import Caller, Keyring, create_key
from trimtab_service.core.advance.commit import commit
from trimtab_service.core.advance.compute import compute
from trimtab_service.core.errors import ConflictError, ExpiredError, ForbiddenError, NotFoundError
from trimtab_service.core.log.spans import Span
from trimtab_service.core.queries import predictions, status
from trimtab_service.core.service import Service
from trimtab_service.settings import Settings
from trimtab_service.storage import models, schema
from trimtab_service.times import DAY

ROWS, LABELS = plant(700)
CONFIG = {"task": "regression", "target": "C4", "algorithm": "steady", "features": ["a", "b", "c"]}
OWN = CONFIG | {"target": "target"}
ADMIN = Caller(None, "admin")


def lab(rows):
    return [{"timestamp": minute(row), "analysis": "C4", "value": LABELS[row]} for row in rows]


def delete(model):
    deleting.delete_model(model.service, model.name, TESTER)


def undelete(model, caller=ADMIN, **which):
    return deleting.undelete_model(model.service, Wanted(model.name, **which), caller, TESTER)


def actions(model):
    return [entry["action"] for entry in model.history("audit")]


def test_a_model_comes_back_as_it_was_and_nothing_sees_it_meanwhile(site):
    model, twin = Bench(site.service, OWN), Bench(site.service, OWN)
    for each in (model, twin):
        each.teach(ROWS[:100], LABELS[:100])
        each.label({"timestamp": minute(99), "value": 21.0})
    twin.work()
    model_id, under_way = model.id, compute(site.service, model.id)
    cursor = predictions.predictions(site.service, model.name, None, 60, Span())["next"]
    before = model.predictions()
    delete(model)
    commit(site.service, under_way)
    with pytest.raises(NotFoundError, match="undelete"):
        model.post(ROWS[100:101])
    assert [each.status["name"] for each in status.fleet(site.service, bool)] == [twin.name]
    with site.service.db.read() as connection:
        assert model_id not in models.due(connection, site.now)
    undelete(model)
    assert model.predictions() == before
    assert predictions.predictions(site.service, model.name, cursor, 1, Span())["predictions"] == before[60:61]
    assert model.ask(ROWS[100:120]) == twin.ask(ROWS[100:120])
    assert model.labels() == twin.labels()
    assert actions(model) == ["create", "revise", "delete", "undelete"]


def test_of_several_with_one_name_each_can_be_had_back(site):
    model = Bench(site.service, OWN)
    ids = []
    for rows in (3, 5):
        model.post(ROWS[:rows])
        ids.append(model.id)
        delete(model)
        site.now += 1
        model.configure(OWN)
    assert actions(model) == ["create"]
    assert [each["rows"] for each in deleting.list_deleted(site.service, ADMIN)["models"]] == [5, 3]
    with pytest.raises(ConflictError, match="new_name"):
        undelete(model)
    undelete(model, id=ids[0], new_name="first")
    assert len(Bench(site.service, name="first").predictions()) == 3
    undelete(model, new_name="second")
    assert Bench(site.service, name="second").id == ids[1]
    with pytest.raises(NotFoundError, match="no deleted model"):
        undelete(model)


def test_a_former_name_no_longer_reaches_a_model_that_came_back_under_another(site):
    model = Bench(site.service, OWN)
    for row in ROWS[:2]:
        model.post([row])
    delete(model)
    undelete(model, new_name="other")
    with pytest.raises(NotFoundError):
        model.post(ROWS[2:3])


def test_a_model_catches_up_on_its_feed_whatever_the_feeds_retention(site):
    feed = FeedBench(site.service, {"retention": {"days": 1}})
    model, twin = feed.add(CONFIG), feed.add(CONFIG | {"retention": {"days": 1}})
    for day in range(10):
        feed.post(ROWS[60 * day : 60 * day + 60])
        feed.label(*lab(range(60 * day, 60 * day + 60, 5)))
        feed.work()
        if day == 1:
            before = model.predictions()
            delete(feed.models.pop(0))
            put_feed(site.service, feed.name, {"retention": {"days": 1}, "input": {"missing": [-9999]}}, TESTER)
        site.pass_days(1)
    assert "catches up" in undelete(model)
    assert model.work()["config"]["input"]["missing"] == [-9999]
    assert model.predictions()[:120] == before
    assert [len(model.predictions()), len(model.labels())] == [600, 120]
    issued = feed.post(ROWS[600:620])["models"]
    assert values(issued[model.name]["predictions"]) == pytest.approx(values(issued[twin.name]["predictions"]))


def test_a_deleted_feed_comes_back_before_its_models(site):
    feed = FeedBench(site.service)
    model = feed.add(CONFIG)
    feed.post(ROWS[:20])
    delete(model)
    deleting.delete_feed(site.service, feed.name, TESTER)
    assert FeedBench(site.service, name=feed.name).status()["rows"] == 0
    with pytest.raises(ConflictError, match="Undelete the feed first"):
        undelete(model)
    with pytest.raises(ConflictError, match="new_name"):
        deleting.undelete_feed(site.service, Wanted(feed.name), TESTER)
    deleting.undelete_feed(site.service, Wanted(feed.name, new_name="former"), TESTER)
    undelete(model)
    feed.name = "former"
    assert feed.post(ROWS[20:21])["models"][model.name]["predictions"][0]["row"] == 20
    assert model.status()["config"]["feed"] == "former"


def test_after_thirty_days_only_the_audit_log_is_left_and_no_jump_of_the_clock_hastens_that(site):
    feed = FeedBench(site.service)
    model, shared = Bench(site.service, OWN), feed.add(CONFIG)
    model.teach(ROWS[:50], LABELS[:50])
    feed.post(ROWS[:50])
    with site.clock_off_by(-700 * DAY):
        delete(shared)
    delete(model)
    deleting.delete_feed(site.service, feed.name, TESTER)
    site.pass_days(30)
    with site.clock_off_by(730 * DAY):
        pass
    listed = deleting.list_deleted(site.service, ADMIN)
    assert [each["restorable"] for each in (*listed["models"], *listed["feeds"])] == [True] * 3
    site.pass_days(3)
    listed = deleting.list_deleted(site.service, ADMIN)
    assert ([each["restorable"] for each in listed["models"]], listed["feeds"]) == ([False] * 2, [])
    with pytest.raises(ExpiredError, match="only its audit log"):
        undelete(model)
    assert actions(model) == ["create", "delete"]
    with site.service.db.read() as connection:
        counts = {
            table.name: connection.execute(select(func.count()).select_from(table)).scalar()
            for table in schema.metadata.sorted_tables
        }
    assert {name for name, count in counts.items() if count} == {"models", "records", "calendar"}
    assert counts["records"] == 4


def test_a_key_with_limits_reaches_only_the_deleted_models_that_were_its_own(site):
    ours, theirs = FeedBench(site.service), FeedBench(site.service)
    mine, secret, named = ours.add(CONFIG), theirs.add(CONFIG), theirs.add(CONFIG)
    for model in (mine, secret, named):
        delete(model)
    Bench(site.service, CONFIG | {"feed": ours.name}, secret.name)
    secrets = (
        create_key(site.service, "f", "admin", feeds=[ours.name]),
        create_key(site.service, "m", "admin", [named.name]),
    )
    keyring = Keyring(site.service)
    keyring.refresh()
    by_feed, by_name = map(keyring.identify, secrets)
    for caller, own in ((by_feed, mine), (by_name, named)):
        assert [each["name"] for each in deleting.list_deleted(site.service, caller)["models"]] == [own.name]
        with pytest.raises(NotFoundError):
            undelete(secret, caller, new_name="taken")
    with pytest.raises(ForbiddenError):
        undelete(named, by_name, new_name="other")
    assert undelete(mine, by_feed) == undelete(named, by_name) == "Restored."


def test_a_backup_carries_what_was_deleted_and_a_restore_deletes_what_it_replaces(site, tmp_path):
    kept, gone = Bench(site.service, OWN), Bench(site.service, OWN)
    gone.post(ROWS[:7])
    delete(gone)
    assert backups.back_up(site.service, tmp_path / "backup", lambda *_: None) == 1
    kept.post(ROWS[:9])
    site.now += 1
    backups.restore(site.service, tmp_path / "backup", True, lambda *_: None)
    assert kept.predictions() == []
    undelete(kept, new_name="replaced")
    assert len(Bench(site.service, name="replaced").predictions()) == 9
    with closing(Service.open(Settings(data_dir=tmp_path / "new"))) as gone.service:
        backups.restore(gone.service, tmp_path / "backup", False, lambda *_: None)
        undelete(gone)
        assert len(gone.predictions()) == 7


def test_the_routes_the_client_and_the_commands(server):
    model, url = Remote(server, OWN), f"http://127.0.0.1:{server.port}"
    issued = model.predict(ROWS[:5])
    trimtab("delete", model.name, "--reason", "a slip", "--url", url)
    assert "undelete" in refusal(model.get(), 404)
    assert model.name not in server.http.get("/metrics").text.replace('"', " ").split()
    assert ok(model.get("/audit"))["audit"][-1]["reason"] == "a slip"
    assert f"The model {model.name} (id " in trimtab("deleted", "--url", url).stdout
    with Client(url) as client:
        (listed,) = (each for each in client.deleted()["models"] if each["name"] == model.name)
        assert "a slip" in trimtab("audit", model.name, "--id", listed["id"], "--url", url).stdout
        assert "reason" in refusal(model.post("/undelete", {}), 422)
        assert "Restored." in trimtab("undelete", model.name, "--reason", "sorry", "--url", url).stdout
        assert ok(model.get("/predictions"))["predictions"] == issued
        client.configure_feed(model.name, {})
        client.send(model.name, ROWS[:4])
        client.delete_feed(model.name)
        assert client.undelete_feed(model.name, "sorry")["rows"] == 4
