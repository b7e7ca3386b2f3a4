"""Why it moved, what comes next and what if, on plants whose truth is known."""

import numpy as np
import pytest
from scipy.signal import lfilter

from tests.support.bench import Bench
from tests.support.feeds import minute, plant
from trimtab.base.config import SECOND
from trimtab.base.errors import InputError
from trimtab_service.core.errors import ConflictError
from trimtab_service.core.log.spans import Span
from trimtab_service.core.queries import ahead
from trimtab_service.core.queries.design import equation
from trimtab_service.core.queries.movement import movement

ROWS, DELAY = 2000, 20
_random = np.random.default_rng(0)
A, B, C = 50 + lfilter([0.3], [1, -0.95], _random.normal(size=(3, ROWS + 60)))
NOISE = 0.05 * _random.normal(size=ROWS + 60)
LATE = np.roll(2 * A - B, DELAY)


def taught(service, truth, config=(), **tags):
    model, tags = Bench(service, {"task": "regression", **dict(config)}), {"A": A, "B": B, "C": C, **tags}
    rows = [{"timestamp": minute(row), **{tag: x.item(row) for tag, x in tags.items()}} for row in range(ROWS)]
    model.teach(rows, [y if row % 10 == 5 else None for row, y in enumerate((truth + NOISE)[:ROWS].tolist())], size=200)
    return model


@pytest.fixture(scope="module")
def delayed(service):
    return taught(service, LATE, {"spec": {"high": float(LATE[ROWS + 8 : ROWS + DELAY].max() - 0.4)}})


@pytest.fixture(scope="module")
def prompt(service):
    return taught(service, 2 * A - B, twin=C + 0.4 * NOISE[::-1])


def test_the_forecast_has_what_is_already_in_the_readings(service, delayed):
    found = ahead.forecast(service, delayed.name)
    steps = found["steps"][:DELAY]
    assert [step["timestamp"] for step in steps] == [minute(ROWS + ahead) for ahead in range(DELAY)]
    values, truth = np.array([step["value"] for step in steps]), LATE[ROWS : ROWS + DELAY]
    assert np.abs(values - truth).mean() < 0.3 * np.abs(found["latest"]["value"] - truth).mean()
    assert np.mean([step["lower"] <= y <= step["upper"] for step, y in zip(steps, truth, strict=True)]) >= 0.85
    first = int(np.argmax(truth > delayed.status()["config"]["spec"]["high"]))
    assert (found["crossing"]["side"], found["crossing"]["seconds_ahead"]) == (
        "high",
        pytest.approx(60 * (first + 1), abs=120),
    )


def test_a_declared_dead_time_is_forecast_too(service):
    model = taught(service, LATE, {"algorithm": "steady", "labels": {"dead_time": f"{DELAY}m"}})
    steps = ahead.forecast(service, model.name)["steps"]
    assert steps[-1]["timestamp"] == minute(ROWS - 1 + DELAY)
    assert [step["value"] for step in steps] == pytest.approx(LATE[ROWS : ROWS + DELAY], abs=0.15)
    assert steps[-1]["value"] == pytest.approx(model.predictions()[-1]["value"], abs=0.05)


def test_a_forecast_from_readings_that_could_not_be_replaced_is_doubtful(service):
    model = taught(service, LATE)
    rows = [
        {"timestamp": minute(row), "A": A.item(row), "B": B.item(row), "C": C.item(row)}
        for row in range(ROWS, ROWS + 8)
    ]
    model.post([row | {"A": 0} for row in rows[:5]] + rows[5:])
    found = ahead.forecast(service, model.name)
    assert found["status"] == "recovering"
    truth = LATE[ROWS + 8 : ROWS + 8 + DELAY]
    assert all(step["lower"] <= y <= step["upper"] for step, y in zip(found["steps"], truth, strict=False))


def test_once_the_readings_have_stopped_no_answer_is_ok(service, delayed, monkeypatch):
    later = service.now() + 86_400 * SECOND
    monkeypatch.setattr(service, "now", lambda: later)
    assert ahead.forecast(service, delayed.name)["status"] == "stale"
    assert ahead.what_if(service, delayed.name, {"A": 0.5}, None).status == "stale"


def test_a_gain_that_is_held_at_its_bound_is_not_put_down_to_the_lab(service):
    model = taught(service, 2 * A - B, {"algorithm": "steady", "params": {"gains": {"A": [0, 1.9]}}})
    assert "held at its bound" in ahead.what_if(service, model.name, {"A": 0.5}, None).message
    assert ahead.what_if(service, model.name, {"B": 0.5}, None).status == "ok"


def test_without_a_dead_time_or_a_model_it_says_so(service, prompt):
    found = ahead.forecast(service, prompt.name)
    assert (found["steps"], "no dead time" in found["message"]) == ([], True)
    with pytest.raises(ConflictError, match="no prediction"):
        ahead.forecast(service, Bench(service, {"task": "regression"}).name)


@pytest.mark.parametrize("name", ["prompt", "delayed"])
def test_a_move_is_split_among_its_causes_and_the_parts_sum_to_it(service, name, request):
    model, lag = request.getfixturevalue(name), DELAY * (name == "delayed")
    start, end = 1700, 1950
    found, issued = movement(service, model.name, Span(minute(start), minute(end))), model.predictions()
    parts = {part["tag"]: part["change"] for part in found["tags"]}
    assert found["change"] == issued[end]["value"] - issued[start]["value"]
    assert sum(parts.values()) + found["model"] == pytest.approx(found["change"])
    moved = [2 * (A[end - lag] - A[start - lag]), B[start - lag] - B[end - lag], 0]
    assert [parts["A"], parts["B"], parts["C"]] == pytest.approx(moved, abs=0.25)


def test_what_learning_did_is_not_put_down_to_a_tag(service):
    model = taught(service, 2 * A - B + 0.3 * (np.arange(ROWS + 60) > 1500), {"algorithm": "steady"})
    assert movement(service, model.name, Span(minute(1450), minute(1999)))["model"] == pytest.approx(0.3, abs=0.08)
    with pytest.raises(ConflictError, match="has a value"):
        movement(service, model.name, Span(minute(0), minute(5)))


def test_what_if_gives_the_settled_effect_and_the_move_that_reaches_a_value(service, delayed):
    still = ahead.what_if(service, delayed.name, {}, None)
    assert still.value == pytest.approx(2 * A[ROWS - 1] - B[ROWS - 1], abs=0.3)
    found = ahead.what_if(service, delayed.name, {"a": 0.5, "B": 0.25}, None)
    assert (found.change, found.status) == (pytest.approx(0.75, rel=0.1), "ok")
    assert found.lower < still.value + found.change == pytest.approx(found.value)
    reached = ahead.what_if(service, delayed.name, {}, (still.value - 0.5, "B"))
    assert (reached.changes, reached.value) == ({"B": pytest.approx(0.5, rel=0.15)}, pytest.approx(still.value - 0.5))


@pytest.mark.parametrize(
    ("changes", "status", "why"),
    [
        ({"A": 30}, "outside", "reading of A"),
        ({"C": 0.3}, "correlated", "with twin"),
        ({"C": 0.3, "twin": 0.3}, "uncertain", ""),
    ],
)
def test_a_move_that_the_labels_cannot_vouch_for_says_why(service, prompt, changes, status, why):
    found = ahead.what_if(service, prompt.name, changes, None)
    assert (found.status, why in found.message) == (status, True)


def test_derived_inputs_follow_their_tags(service):
    config = {"algorithm": "steady", "features": ["A"], "derived": {"RATIO": "B / A"}}
    model = taught(service, 0.5 * A + 100 * B / A, config)
    truth = 0.5 - 100 * B[ROWS - 1] / A[ROWS - 1] ** 2
    assert ahead.what_if(service, model.name, {"A": 0.01}, None).change / 0.01 == pytest.approx(truth, rel=0.03)
    assert equation(service, model.name).effects["A"] == pytest.approx(truth, rel=0.05)
    with pytest.raises(InputError, match="is derived"):
        ahead.what_if(service, model.name, {"RATIO": 1}, None)


def test_a_classifier_answers_in_probabilities(service):
    model, (rows, labels) = Bench(service, {"task": "classification"}), plant(400, task="classification")
    model.teach(rows, labels, size=200)
    model.post([{"timestamp": minute(400 + at), "a": 50, "b": b, "c": 50} for at, b in enumerate((49, 51))])
    found = movement(service, model.name, Span(minute(400), None))
    assert (found["tags"][0]["tag"], found["end"]["value"], found["change"] > 0.5) == ("b", "high", True)
    lowered = ahead.what_if(service, model.name, {"b": -2}, None)
    assert (lowered.value, lowered.change < -0.5) == ("low", True)
