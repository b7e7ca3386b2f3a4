"""The collector is away for six hours. It comes back with the newest rows, and sends its buffer after them."""

import numpy as np
import orjson
import pytest

from tests.support.bench import TESTER, Bench, FeedBench, restarted
from tests.support.feeds import minute, plant, values
from trimtab import backtest
from trimtab.base.errors import Warnings
from trimtab.engine.assembly import resolve
from trimtab_service.core.admin.deleting import Wanted, delete_model, undelete_model
from trimtab_service.core.admin.keys import Caller
from trimtab_service.core.models.challengers import promote_challenger, put_challenger
from trimtab_service.ingest.batches import read_batch

READINGS, LABELS = plant(700)
ROWS = [row | {"timestamp": minute(10 * number)} for number, row in enumerate(READINGS)]
GRID = {"interval": "10m"}
CONFIG = {"task": "regression", "features": list("abc"), "batch_size": 10, "input": GRID}
AWAY, BACK = 500, 536


def lab(rows):
    return [{"timestamp": ROWS[row]["timestamp"], "value": LABELS[row], "analysis": "target"} for row in rows]


def trained(sink):
    for start in range(0, AWAY, 100):
        sink.post(ROWS[start : start + 100])
        sink.label(*lab(range(start, start + 100, 5)))
        sink.work()
    return sink


def outcomes(model):
    return [label["outcome"] for label in model.labels()[AWAY // 5 :]]


@pytest.mark.parametrize("buffer", [[slice(AWAY, BACK)], [slice(520, BACK), slice(AWAY, 510), slice(505, 525)]])
def test_a_model_that_gets_the_buffer_ends_as_one_that_never_missed_a_reading(service, buffer):
    model, twin = trained(Bench(service, CONFIG)), trained(Bench(service, CONFIG))
    twin.post(ROWS[AWAY:540])
    issued = model.post(ROWS[BACK:540])["predictions"]
    assert [item["status"] for item in issued[:36]] == ["stale"] * 36
    for each in (model, twin):
        each.label(*lab([505, 515, 525, 538]))
        each.work()
    assert outcomes(model)[:3] == ["stale"] * 3
    assert "stale_rows" in [item["code"] for item in model.status()["attention"]]

    for part in buffer:
        reply = model.post(ROWS[part])
        assert (reply["predictions"], "late_reading" in [each["code"] for each in reply["warnings"]]) == ([], True)
    model.work()
    assert outcomes(model) == outcomes(twin) == ["learned"] * 4
    assert model.predictions()[AWAY:] == issued
    later = [each.post(ROWS[540:560])["predictions"] for each in (model, twin)]
    assert values(later[0]) == pytest.approx(values(later[1]), rel=1e-12)
    assert {item["status"] for item in later[0]} == {"ok"}

    model.service = restarted(service)
    model.do(put_challenger, "rebuilt", {})
    model.do(promote_challenger, "rebuilt")
    assert model.ask(ROWS[560:570]) == pytest.approx(twin.ask(ROWS[560:570]), rel=1e-12)
    version = model.status()["version"]
    assert [each["code"] for each in model.post(ROWS[AWAY:540])["warnings"]] == ["repeated_row"]
    assert model.work()["version"] == version


def test_the_backtest_marks_the_same_rows(service):
    sent, config = ROWS[:100] + ROWS[136:150], resolve(CONFIG)
    model = Bench(service, CONFIG)
    for start in range(0, len(sent), 7):
        model.post(sent[start : start + 7])
    body = orjson.dumps({"rows": [row | {"target": 1.0 + number % 7} for number, row in enumerate(sent)]})
    result = backtest(config, read_batch(body, config, Warnings()).readings)
    live = [item["row"] for item in model.predictions() if item["status"] == "stale"]
    assert live == np.flatnonzero(np.array(result.statuses) == "stale").tolist() == list(range(100, 136))


def test_when_one_source_of_a_feed_is_away_only_its_models_are_stale_and_a_deleted_one_hears_of_the_buffer(service):
    feed = FeedBench(service, {"input": GRID})
    narrow, deleted, other = (feed.add(CONFIG | {"features": list(tags)}) for tags in ("ab", "ab", "c"))
    trained(feed)
    feed.post([{"timestamp": row["timestamp"], "c": row["c"]} for row in ROWS[AWAY:BACK]])
    feed.post(ROWS[BACK:540])
    feed.label(*lab([505, 515]))
    feed.work()
    statuses = [{item["status"] for item in model.predictions()[AWAY:BACK]} for model in (narrow, other)]
    assert statuses == [{"stale"}, {"ok"}]

    version = other.status()["version"]
    delete_model(service, deleted.name, TESTER)
    feed.post(ROWS[AWAY:BACK])
    undelete_model(service, Wanted(name=deleted.name), Caller(None, "admin"), TESTER)
    feed.work()
    assert outcomes(narrow) == outcomes(deleted) == ["learned"] * 2
    answers = feed.post(ROWS[540:550])["models"]
    assert values(answers[deleted.name]["predictions"]) == values(answers[narrow.name]["predictions"])
    assert other.status()["version"] == version


def test_without_a_grid_the_rest_of_a_row_is_learned_from_and_a_shutdown_in_it_is_heeded(service):
    config = CONFIG | {"input": {"running": {"tag": "feed", "above": 0}}}
    model, twin = Bench(service, config), Bench(service, config)
    rows = [row | {"feed": int(not 40 <= number < 50)} for number, row in enumerate(ROWS[:100])]
    twin.post(rows)
    model.post([{"timestamp": row["timestamp"], "a": row["a"]} for row in rows])
    for each in (model, twin):
        each.label(*lab(range(100)))
        each.work()
    model.post([{tag: cell for tag, cell in row.items() if tag != "a"} for row in rows])
    assert model.work()["counts"]["learned"] == twin.status()["counts"]["learned"] == 90
    assert model.ask(ROWS[100:110]) == pytest.approx(twin.ask(ROWS[100:110]), abs=1e-6)
