import pytest
from sqlalchemy import select

from tests.support.bench import Bench, FeedBench, restarted
from tests.support.feeds import minute, plant
from trimtab_service.core.advance import retention
from trimtab_service.core.log.lookup import look_up
from trimtab_service.core.models import releasing, rollback
from trimtab_service.storage import models, schema
from trimtab_service.storage.rows import blocks, readings
from trimtab_service.times import DAY

A_DAY = 300
ROWS, LABELS = plant(20 * A_DAY)
CONFIG = {"task": "regression", "algorithm": "steady", "retention": {"days": 2, "versions": 2}}


@pytest.fixture(autouse=True)
def few_labels_in_use(monkeypatch):
    monkeypatch.setattr(retention, "_LABELS_IN_USE", 40)


def lab(day, every=30, **more):
    rows = range(day * A_DAY, (day + 1) * A_DAY, every)
    return [{"timestamp": minute(row), "value": LABELS[row], **more} for row in rows]


def live(site, model, days, every=30):
    for day in days:
        model.post(ROWS[day * A_DAY : (day + 1) * A_DAY])
        model.label(*lab(day, every))
        model.work()
        site.pass_days(1)


def facts(labels):
    return [(label["timestamp"], label["value"], label["row"], label["predicted"]) for label in labels]


def test_lab_results_stay_with_what_was_predicted_whatever_is_rebuilt(site):
    model = Bench(site.service, CONFIG)
    live(site, model, range(3))
    first = facts(model.labels())
    assert first[-1][-1] is not None
    live(site, model, range(3, 14))
    assert model.predictions()[0]["row"] >= 6 * A_DAY
    assert (facts(model.labels())[:30], len(model.labels())) == (first, 140)
    model.service = restarted(site.service)
    assert model.configure(CONFIG | {"labels": {"window": "2m"}, "seed": 1})["error"] is None
    assert facts(model.labels())[:30] == first


def test_the_labels_in_use_keep_their_rows_and_lags(site):
    model = Bench(site.service, CONFIG)
    live(site, model, range(14), every=60)
    view, oldest = look_up(site.service, model.name), model.labels()[-40]["row"]
    assert 0 < view.model.stats.first_row <= oldest - 600
    with site.service.db.read() as connection:
        assert blocks.by_row(connection, model.id, oldest - 600, oldest - 600)
        assert readings.between(connection, view.feed, oldest - 600, oldest).values[0, 0] == ROWS[oldest - 600]["a"]


def test_a_dense_analysers_values_go_with_the_readings_and_a_labs_do_not(site):
    feed = FeedBench(site.service, {"retention": {"days": 2}})
    dense, sparse = (feed.add(CONFIG | {"target": target}) for target in ("online", "lab"))
    for day in range(12):
        feed.post(ROWS[day * A_DAY : (day + 1) * A_DAY])
        feed.label(*lab(day, 2, analysis="online"), *lab(day, 10, analysis="lab"))
        feed.work()
        site.pass_days(1)
    assert dense.labels()[0]["row"] == dense.predictions()[0]["row"] > 0
    assert len(sparse.labels()) == 360
    with site.service.db.read() as connection:
        kept = [result.analysis for result in connection.execute(select(schema.lab_results.c.result)).scalars()]
    assert kept.count("lab") == 360
    assert kept.count("online") < 1800


def test_a_version_that_a_person_chose_can_be_rolled_back_to_for_good(site):
    model = Bench(site.service, CONFIG | {"approval": True})
    live(site, model, range(3))
    approved = model.do(releasing.promote, None)
    live(site, model, range(3, 4))
    model.do(releasing.promote, None)
    live(site, model, range(4, 16))
    assert model.predictions()[0]["row"] > 4 * A_DAY
    assert model.do(rollback.roll_back, approved["version"])["counts"]["learned"] == approved["counts"]["learned"]
    live(site, model, [16])
    assert model.versions()[-1]["learned"] == approved["counts"]["learned"] + 10


@pytest.mark.parametrize("days", [730, 3, -730])
def test_a_jump_of_the_clock_deletes_nothing(site, days, monkeypatch):
    def stored():
        return model.predictions()[0], model.labels()[0], model.history("adaptations")[0]

    monkeypatch.setattr(retention, "_LABELS_IN_USE", 5)
    model = Bench(site.service, CONFIG)
    live(site, model, range(10))
    before = stored()
    with site.clock_off_by(days * DAY):
        model.post(ROWS[10 * A_DAY : 11 * A_DAY])
        model.label(*lab(10))
        model.work()
        model.post(ROWS[11 * A_DAY : 11 * A_DAY + 1])
    assert stored() == before
    with site.service.db.read() as connection:
        assert days < 0 or model.id in models.due(connection, site.now)
    live(site, model, range(11, 18))
    assert model.predictions()[0]["row"] > before[0]["row"]
