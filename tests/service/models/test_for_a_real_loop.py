"""`steady` under change control, and a tested model's way to production."""

import numpy as np
import pytest

from tests.support.bench import TESTER, Bench, FeedBench, restarted
from tests.support.feeds import labelled, plant, values
from trimtab.base.errors import ConfigError
from trimtab.base.expressions import evaluate, parse
from trimtab_service.core.errors import ConflictError
from trimtab_service.core.models.challengers import promote_challenger
from trimtab_service.core.models.releasing import promote
from trimtab_service.core.queries.design import equation
from trimtab_service.core.transfer import arrival
from trimtab_service.core.transfer.exporting import export_model

STEADY = {"task": "regression", "algorithm": "steady"}
ROWS, LABELS = plant(500)
FLAT = [label - row / 200 for row, label in enumerate(LABELS)]


def test_with_approval_of_gains_the_bias_runs_and_new_gains_wait(service):
    model = Bench(service, STEADY | {"approval": "gains"})
    model.teach(ROWS[:10], FLAT[:10])
    approved = equation(service, model.name).gains
    model.teach(ROWS[10:100], FLAT[10:100], size=10)
    model.teach(ROWS[100:108], [label + 1.5 for label in FLAT[100:108]], size=1)
    assert equation(service, model.name).gains == approved
    assert np.mean(np.subtract(model.ask(ROWS[108:160]), FLAT[108:160])[20:]) > 0.9
    model.do(promote, model.status()["proposed_version"])
    assert equation(service, model.name).gains != approved
    model.teach(ROWS[160:161], [FLAT[160] + 1.5])
    assert model.status()["proposed_version"] is None

    model.configure(STEADY | {"approval": "gains", "params": {"gains": {"a": [0, 0.5]}}})
    assert (equation(service, model.name).gains["a"] > 0.9, bool(model.status()["proposed_version"])) == (True, True)
    with pytest.raises(ConfigError, match="only for the algorithm"):
        Bench(service, {"task": "regression", "approval": "gains"})


def test_with_all_gains_given_it_answers_from_the_first_result(service):
    model = Bench(service, STEADY | {"params": {"gains": {"a": [1, 1], "b": [2, 2], "c": [-1, -1]}}})
    model.teach(ROWS[:1], FLAT[:1])
    assert model.ask(ROWS[1:20]) == pytest.approx(FLAT[1:20], abs=0.5)
    model.teach(ROWS[20:60], FLAT[20:60], size=5)
    assert model.ask(ROWS[60:80]) == pytest.approx(FLAT[60:80], abs=0.35)


def test_of_many_tags_it_chooses_few(service):
    idle = np.random.default_rng(1).normal(size=(110, 40)).tolist()
    model = Bench(service, STEADY)
    model.teach(
        [ROWS[at] | {f"T{tag}": x for tag, x in enumerate(more)} for at, more in enumerate(idle)], FLAT[:110], size=10
    )
    chosen = {tag for tag, gain in equation(service, model.name).gains.items() if gain}
    assert ({"a", "b", "c"} <= chosen, len(chosen) <= 5) == (True, True)


def test_a_backtick_in_a_tag_survives_the_formula(service):
    model, rows = Bench(service, STEADY), [{"a`b": row["a"], "b": row["b"], "c": row["c"]} for row in ROWS]
    model.teach(rows[:50], FLAT[:50])
    formula = parse(equation(service, model.name).formula)
    assert evaluate(formula, {tag: np.array([x]) for tag, x in rows[50].items()}) == pytest.approx(FLAT[50], abs=0.4)


def exported(service, config):
    tested = Bench(service, config)
    tested.teach(ROWS[:300], LABELS[:300])
    return tested, export_model(service, tested.name, TESTER)


@pytest.mark.parametrize("history", [0, 350], ids=["empty feed", "overlapping feed"])
@pytest.mark.parametrize("config", [STEADY, {"task": "regression"}], ids=["steady", "auto"])
def test_an_exported_model_joins_a_shared_feed_and_learns_no_label_twice(service, config, history):
    (tested, file), feed = exported(service, config), FeedBench(restarted(service))
    if history:
        feed.post(labelled(ROWS[100:history], LABELS[100:history]))
    joined = Bench(feed.service)
    arrival.join_feed(feed.service, joined.name, file, feed.name, TESTER)
    status = joined.work()
    assert (status["counts"]["learned"], status["error"], status["attention"]) == (max(history, 300), None, [])
    if config == STEADY and not history:
        assert equation(service, joined.name).formula == equation(service, tested.name).formula
    issued = feed.post(labelled(ROWS[350:400], LABELS[350:400]))["models"][joined.name]["predictions"]
    assert values(issued) == pytest.approx(LABELS[350:400], abs=0.8)
    assert {each["status"] for each in issued} == {"ok"}
    assert joined.configure(config | {"seed": 1})["counts"]["learned"] == max(history, 300) + 50


def test_an_exported_model_arrives_as_a_challenger_and_can_take_over(service):
    (_, file), serving = exported(service, STEADY), Bench(service, {"task": "regression"})
    serving.teach(ROWS[250:400], LABELS[250:400])
    version = serving.status()["version"]
    assert serving.do(arrival.challenge, file, "tested")["version"] == version
    status = serving.do(promote_challenger, "tested")
    assert (status["config"]["algorithm"], status["counts"]["learned"], status["error"]) == ("steady", 400, None)
    assert serving.ask(ROWS[400:440])[20:] == pytest.approx(LABELS[420:440], abs=0.6)
    assert serving.do(promote_challenger, "previous")["counts"]["learned"] == 150
    with pytest.raises(ConflictError, match="this model is not"):
        Bench(service, {"task": "regression", "target": "other"}).do(arrival.challenge, file, "tested")
