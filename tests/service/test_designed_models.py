"""Designed models over HTTP: the same as in a backtest, and without a bump whatever a person does."""

import numpy as np
import pytest

from tests.support.api import Remote, ok
from tests.support.bench import Bench
from tests.support.designs import STEADY, noise, run, wandering
from tests.support.feeds import minute, values
from trimtab.base.readings import category_code
from trimtab_service.core.models import challengers, releasing

COUNT, WHY = 500, {"reason": "a test"}
FLOWS = np.exp(0.2 * wandering(COUNT, 2)) * [200, 100]
GRADES = np.array(["gloss", "film"])[np.arange(COUNT) // 70 % 2]
TRUTH = np.exp(3 - FLOWS[:, 0] / FLOWS[:, 1] + 0.4 * (GRADES == "film") + 0.1 * wandering(COUNT, 1, 3, 0.99)[:, 0])
ANALYSER = (TRUTH * (1.05 + noise(COUNT, 0.01)))[np.maximum(np.arange(COUNT) // 5 * 5 - 8, 0)]
COLUMNS = {"REFLUX": FLOWS[:, 0], "FEED": FLOWS[:, 1], "GRADE": GRADES, "AI": ANALYSER}
ROWS = [{"timestamp": minute(row), **{tag: x[row].item() for tag, x in COLUMNS.items()}} for row in range(COUNT)]
LABELS = [label if row % 25 == 24 else None for row, label in enumerate(TRUTH.tolist())]
PLAIN = {"task": "regression", "input": {"categories": ["GRADE"], "ranges": {"target": [0, None]}}}
DESIGN = {
    "features": ["RATIO", "GRADE"],
    "derived": {"RATIO": "REFLUX / FEED"},
    "transform": "log",
    "analyser": {"tag": "AI", "dead_time": "8m"},
}
SLOW = STEADY | {"params": {"bias_step": 0.2, "ramp": 4, "gains": {"RATIO": [None, 0]}}}


def backtested(settings):
    return run(settings, COLUMNS | {"GRADE": np.array([*map(category_code, GRADES)])}, TRUTH, label_every=25)


@pytest.mark.parametrize("algorithm", [SLOW, {}], ids=["steady", "auto"])
def test_the_service_gives_what_the_backtest_does(server, algorithm):
    settings = PLAIN | DESIGN | algorithm
    issued, expected = Remote(server, settings).teach(ROWS, LABELS, size=25), backtested(settings)
    assert values(issued[250:]) == pytest.approx(expected.predicted[250:].tolist(), rel=1e-9)
    assert [one["upper"] for one in issued[-20:]] == pytest.approx(expected.upper[-20:].tolist(), rel=1e-9)
    assert [one["status"] for one in issued] == expected.statuses.tolist()


def test_a_designed_challenger_wins_and_no_change_bumps_the_output(server):
    model = Remote(server, PLAIN | {"features": ["REFLUX", "FEED"], "algorithm": "sable"})
    model.teach(ROWS, TRUTH.tolist(), size=100)
    ok(server.http.put(f"{model.path}/challengers/designed", json=DESIGN | SLOW))
    model.settle()
    (challenger,) = ok(model.get("/challengers"))["challengers"]
    assert challenger["challenger"] < challenger["champion"]
    assert (challenger["settings"]["strategy"], challenger["settings"]["correction"]) == ("custom", 0)

    served = []

    def stand_still():
        model.settle()
        first = COUNT + len(served)
        rows = [ROWS[-1] | {"timestamp": minute(row), "REFLUX": 180, "FEED": 100} for row in range(first, first + 12)]
        served.extend(values(model.predict(rows[:1]) + model.predict(rows[1:])))

    stand_still()
    ok(model.post("/challengers/designed/promote", WHY))
    stand_still()
    ok(model.post("/labels", {"rows": [{"row": COUNT + 20, "value": 50}, {"row": COUNT + 21, "value": 0}]}))
    stand_still()
    assert [label["outcome"] for label in ok(model.get("/labels", limit=1000))["labels"]][-1] == "not_positive"
    ok(model.post("/rollback", WHY))
    stand_still()
    ok(model.post("/challengers/previous/promote", WHY))
    stand_still()
    assert np.abs(np.diff(served[11:])).max() == pytest.approx(0.05, rel=1e-4), served


def test_numbered_grades_can_be_tried_as_a_challenger_and_a_version_keeps_those_that_it_learned_with(service):
    model, grades = Bench(service, {"task": "regression", **STEADY}), np.arange(300) // 30 % 3
    rows = [{"timestamp": minute(row), "A": FLOWS[row, 0].item(), "GRADE": grades[row].item()} for row in range(300)]
    labels = (FLOWS[:300, 0] / 20 + 5 * (grades == 1) + noise(300, 0.05)).tolist()
    model.teach(rows[:280], labels[:280])
    model.do(challengers.put_challenger, "graded", {"input": {"categories": ["GRADE"]}})
    (graded,) = model.challengers()["challengers"]
    assert graded["challenger"] < 0.3 * graded["champion"]
    assert model.do(challengers.promote_challenger, "graded")["config"]["input"]["categories"] == ["GRADE"]
    model.do(releasing.freeze)
    model.configure({"task": "regression", **STEADY})
    assert model.ask(rows[280:])[-5:] == pytest.approx(labels[-5:], abs=0.3)
