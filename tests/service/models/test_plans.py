"""What a change says beforehand, what it says afterwards and what it does are the same."""

import numpy as np
import pytest

from tests.support.api import Remote, ok, refusal
from tests.support.bench import Bench
from tests.support.feeds import minute, plant
from tests.support.sensors import broken, healthy
from trimtab_service.core.log.spans import Span
from trimtab_service.core.models import releasing
from trimtab_service.core.models.exclusions import exclude
from trimtab_service.core.models.rollback import roll_back
from trimtab_service.core.queries.design import equation
from trimtab_service.reports.period_page import period_page

ROWS, LABELS = plant(300)
STEADY = {"task": "regression", "algorithm": "steady"}
BOUNDED = STEADY | {"params": {"gains": {"b": [0, 1.5]}}}


def test_a_dry_run_of_each_change_gives_its_plan_and_leaves_no_trace(server):
    model = Remote(server, STEADY)
    model.teach(ROWS[:100], LABELS[:100])
    label = ok(model.get("/labels"))["labels"][70]["id"]

    def everything():
        status = {key: value for key, value in model.settle().items() if key != "feed"}
        return status, *(ok(model.get(route)) for route in ("/audit", "/versions", "/labels", "/challengers"))

    for method, route, body in [
        ("PUT", "", BOUNDED),
        ("POST", "/freeze", {}),
        ("POST", "/exclusions", {"start": minute(10), "end": minute(19)}),
        ("POST", f"/labels/{label}/discard", {}),
        ("POST", "/resume", {}),
        ("PUT", "/challengers/free", {"params": {"gains": {}}}),
        ("POST", "/challengers/free/promote", {}),
        ("DELETE", "/challengers/previous", None),
        ("POST", "/rollback", {"version": 1}),
    ]:
        before = everything()
        tried = ok(server.http.request(method, model.path + route, json=body, params={"dry_run": True}))
        assert (everything(), tried["message"]) == (before, "This was a dry run, so nothing was done.")
        done = ok(
            server.http.request(method, model.path + route, json=body | {"reason": "x"} if method == "POST" else body)
        )
        assert tried["plan"] == done["plan"]
        assert done["message"].endswith(" ".join(done["plan"]["effects"]))
        assert ok(model.get("/audit"))["audit"][-1]["message"] == done["message"]
    before = everything()
    assert server.http.delete(model.path, params={"dry_run": True}).status_code == 204
    assert ok(server.http.put(model.path, json=before[0]["config"]))["message"].startswith("Nothing changed.")
    assert everything() == before
    assert server.http.put(f"{model.path}-new", json=STEADY, params={"dry_run": True}).status_code == 201
    assert server.http.get(f"{model.path}-new").status_code == 404


def test_on_a_frozen_model_a_change_waits_and_a_rollback_names_what_goes_back(service):
    model = Bench(service, STEADY)
    model.teach(ROWS[:100], LABELS[:100])
    version = model.do(releasing.freeze)["version"]
    waits = f"is frozen, so this waits: version {version} goes on serving"
    status = model.configure(BOUNDED | {"spec": {"high": 22}})
    assert waits in model.plan.message and "The new spec holds at once" in model.plan.message
    assert [each["text"] for each in status["waiting_settings"]] == [
        "params.gains.b: from not set to between 0 and 1.5"
    ]
    assert (status["served_config"]["params"]["gains"], status["served_config"]["spec"]["high"]) == ({}, 22)
    model.do(exclude, Span(minute(10), minute(19)))
    assert waits in model.plan.message and "It holds 10 labels" in model.plan.message
    assert equation(service, model.name).gains["b"] > 1.9

    assert "served_config" not in model.do(releasing.resume)
    assert "settings that waited: params.gains.b" in model.plan.message
    assert equation(service, model.name).gains["b"] == 1.5
    model.do(roll_back, version)
    assert [each["text"] for each in model.plan.shown["settings"]] == [
        "params.gains.b: from between 0 and 1.5 to not set"
    ]


def test_the_formula_and_its_ramp_add_up_to_the_served_value(service):
    model = Bench(service, STEADY)
    model.teach(ROWS[:100], LABELS[:100])
    served = model.ask(ROWS[100:110])[-1]
    model.label({"timestamp": minute(109), "value": served + 0.3})
    model.work()
    ramps = []
    for row in range(109, 116):
        served, found = model.ask([ROWS[row]])[0] if row > 109 else served, equation(service, model.name)
        formula = found.intercept + found.bias + sum(gain * ROWS[row][tag] for tag, gain in found.coefficients.items())
        assert formula + found.ramping == pytest.approx(served, abs=1e-9)
        ramps.append(found.ramping)
    assert (ramps[0] < ramps[1] < 0, ramps[-1]) == (True, 0)


def test_a_served_version_is_charged_only_with_its_own_errors(service):
    model = Bench(service, {"task": "regression", "approval": True, "batch_size": 10})
    model.teach(ROWS[:50], LABELS[:50])
    model.teach(ROWS[50:100], [label + 5 for label in LABELS[50:100]], size=10)
    model.post(ROWS[100:130])
    model.do(releasing.promote, None)
    own = model.ask(ROWS[130:160])
    model.label(*({"timestamp": minute(row), "value": LABELS[row] + 5} for row in range(100, 160)))
    model.work()
    proposal = model.challengers()["proposal"]
    assert proposal["labels"] == 30
    assert proposal["champion"] == pytest.approx(np.abs(np.array(LABELS[130:160]) + 5 - own).mean())


def test_a_report_names_the_algorithms_that_served_then(service):
    model = Bench(service, {"task": "regression"})
    model.teach(ROWS[:150], LABELS[:150])
    model.configure(STEADY)
    model.teach(ROWS[150:], LABELS[150:])

    def report(start, end):
        return period_page(service, model.name, Span(minute(start), minute(end)))

    assert "by the algorithm auto." in report(60, 149)
    assert "by the algorithm steady." in report(150, 250)
    assert "by the algorithm auto, and after 2025-03-04 02:29 by steady." in report(100, 200)


def test_a_second_persons_decision_on_a_warning_or_a_feed_is_refused_if_they_have_not_seen_the_first(server):
    x, y = healthy(230)
    lines = enumerate(broken(x, "zero", rows=slice(200, 230)).tolist())
    rows = [{"timestamp": minute(row), "TI": ti, "FI": fi} for row, (ti, fi, _) in lines]
    model = Remote(server, {"task": "regression"})
    model.teach(rows[:200], y[:200].tolist(), size=100)
    model.predict(rows[200:])
    first = {"last_change": model.settle()["last_change"]}
    for route, details in (("acknowledge", {}), ("shelve", {"duration": "1h"})):
        seen, body = {"last_change": model.settle()["last_change"]}, {"key": "faulty_tag:TI", "reason": "x", **details}
        after = ok(model.post(f"/warnings/{route}", body | {"who": "Shift A", "expect": seen}))
        body |= {"who": "Shift B"} | dict.fromkeys(details, "30d")
        for expect in ({"expect": seen}, {}):
            assert "Shift A" in refusal(model.post(f"/warnings/{route}", body | expect), 409)
    knowing = ok(model.post("/warnings/shelve", body | {"expect": {"last_change": after["last_change"]}}))
    assert "This takes the place of that" in knowing["message"]
    ok(model.post("/freeze", {"reason": "Not about the warning", "expect": first}))

    feed = f"/v1/feeds/{model.name}"
    seen = {"expect_change": ok(server.http.put(feed, json={}))["last_change"]}
    reader = Remote(server, {"task": "regression", "feed": model.name})
    changed = ok(server.http.put(feed, json={"retention": {"days": 30}}, params=seen | {"who": "Shift A"}))
    assert "over 30 days ago are removed" in changed["message"]
    assert ok(reader.get("/audit"))["audit"][-1]["message"] == "Changed its feed's retention.days."
    for method in ("PUT", "DELETE"):
        assert "Shift A" in refusal(server.http.request(method, feed, json={}, params=seen), 409)
