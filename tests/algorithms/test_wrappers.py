import numpy as np
import pytest

from tests.support.designs import STEADY, noise, rows_of, run, trained, wandering
from trimtab import ConfigError
from trimtab.base import snapshot
from trimtab.base.readings import category_code
from trimtab.base.rows import STATUS_NAMES
from trimtab.engine.assembly import resolve

REGRESSORS = [STEADY, {}, {"algorithm": "sable"}]
RATIO = {"derived": {"RATIO": "reflux / `21FI-1.PV`"}}
GRADES = {"input": {"categories": ["GRADE"]}}
CODES = np.array([category_code(name) for name in ("gloss", "film", "pipe")])


def flows(rows):
    x = np.exp(0.2 * wandering(rows, 2)) * [200, 100]
    return {"REFLUX": x[:, 0], "21FI-1.PV": x[:, 1]}, x[:, 0] / x[:, 1]


@pytest.mark.parametrize("settings", REGRESSORS)
def test_process_knowledge_beats_the_plain_model(settings):
    columns, ratio = flows(1500)
    grade = np.arange(1500) // 90 % 3
    y = np.exp(-1.2 * ratio + np.array([2, 3, 2.4])[grade] + noise(1500, 0.02))
    designed = run(settings | RATIO | GRADES | {"transform": "log"}, columns | {"GRADE": CODES[grade]}, y)
    plain = run(settings, columns | {"GRADE": grade}, y)
    assert designed.errors()[300:].mean() < 0.3 * plain.errors()[300:].mean()


@pytest.mark.parametrize(("fault", "status"), [(0, "filled"), (9999, "implausible"), (np.nan, "filled"), (95, "stuck")])
@pytest.mark.parametrize("settings", [STEADY, {}])
def test_doubt_about_a_derived_input_names_the_real_tag(settings, fault, status):
    columns, ratio = flows(500)
    settings = settings | RATIO | {"features": ("RATIO",)}
    engine, state = trained(settings, {tag: x[:400] for tag, x in columns.items()}, 5 * ratio[:400] + noise(400, 0.05))
    columns["21FI-1.PV"][420:] = fault
    said = engine.predict(state.predictor, state.histories, rows_of(columns).between(400, 500)).predictions
    assert np.isfinite(said.value).all()
    assert not said.status[:20].any()
    assert status in {STATUS_NAMES[number] for number in said.status[20:]}
    assert set(said.tags_at_fault()[40:]) == {"21FI-1.PV"}


def test_tags_that_come_late_or_start_at_zero_still_give_the_true_ratio():
    columns, ratio = flows(300)
    columns["21FI-1.PV"][:3], columns["REFLUX"][:7] = 0, np.nan
    result = run(STEADY | RATIO | {"features": ["RATIO"]}, columns, 5 * ratio)
    assert result.equation().gains == pytest.approx({"RATIO": 5}, rel=0.01)
    assert result.errors()[-100:].max() < 0.05


@pytest.mark.parametrize("settings", REGRESSORS)
def test_a_log_target_has_positive_intervals_that_grow_with_the_value_and_cover(settings):
    x = wandering(1200, 1)[:, 0]
    y = np.exp(1.5 * x + noise(1200, 0.2))
    y[[5, 700]] = 0, -1
    result = run(settings | {"transform": "log"}, {"A": x}, y, label_every=2)
    late = np.arange(1200) > 600
    assert result.lower[late].min() > 0
    np.testing.assert_allclose((result.lower * result.upper)[late], result.predicted[late] ** 2)
    for part in (late & (x > 0.5), late & (x < -0.5)):
        assert 0.78 < ((result.lower <= y) & (y <= result.upper))[part].mean() < 0.99
    assert any("not positive" in notice["message"] for notice in result.warnings)


def test_a_label_without_a_logarithm_is_refused_by_the_engine_too():
    x = wandering(100, 1)[:, 0]
    engine, state = trained(STEADY | {"transform": "log"}, {"A": x}, np.exp(x))
    step, _, trace = engine.observe(state, rows_of({"A": x[:2]}, 100))
    assert engine.learn(step.state, trace, [0.0, 1.0], np.array([7, 8])).refused == {7: "not_positive"}


@pytest.mark.parametrize("settings", REGRESSORS)
def test_a_grade_that_returns_is_predicted_well_at_once_and_a_new_one_is_doubtful(settings):
    x = wandering(1700, 1)[:, 0]
    grade = np.repeat([0, 1, 0, 1, 2], [200, 150, 1150, 100, 100])
    y = 2 * x + np.array([10, 30, 17])[grade] + np.linspace(0, 2, 1700) + noise(1700, 0.1)
    y[200] = 99999
    on_change = np.where(np.diff(grade, prepend=-1) != 0, CODES[grade], np.nan)
    result = run(settings | GRADES, {"A": x, "GRADE": on_change}, y)
    assert np.abs(result.predicted - y)[1500:1550].mean() < 0.5
    assert "unseen_category" not in result.statuses[1500:1600]
    assert "ok" not in result.statuses[1600:1650]
    assert np.abs(result.predicted - y)[1650:].mean() < 0.5
    assert "unseen_category" not in result.statuses[1650:]


def test_a_classifier_learns_each_grades_limit_of_a_ratio():
    columns, ratio = flows(2400)
    grade = np.arange(2400) // 20 % 3
    y = np.where(ratio > np.array([1.6, 2.5, 2.0])[grade], "off", "on")
    settings = {"task": "classification"}
    designed = run(settings | RATIO | GRADES, columns | {"GRADE": CODES[grade]}, y)
    assert designed.loss < 0.6 * run(settings, columns, y).loss


def test_a_designed_state_goes_on_the_same_after_storing():
    columns, ratio = flows(300)
    columns["GRADE"] = CODES[np.arange(300) // 70 % 3]
    settings = RATIO | GRADES | STEADY | {"transform": "log", "correction": 1, "analyser": {"tag": "AI"}}
    engine, state = trained(settings, columns | {"AI": ratio}, ratio * (1 + noise(300, 0.02)))
    loaded = engine.attach(snapshot.loads(snapshot.dumps(engine.detach(state)[0])), None)
    ends = []
    for start in (state, loaded):
        step, _, trace = engine.observe(start, rows_of(columns | {"AI": ratio}, 300).between(0, 50))
        ends.append(
            snapshot.dumps(engine.learn(step.state, trace, list(ratio[:50]), trace.inputs.rows).state.predictor)
        )
    assert ends[0] == ends[1]


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"derived": {"R": "A / / B"}}, "derived: in 'R', .* at position 5"),
        ({"derived": {"R": "2 * Target"}}, "the target"),
        ({"derived": {"R": "2 * GRADE"}} | GRADES, "a category"),
        ({"derived": {"R": "1 + 1"}}, "uses no tag"),
        ({"derived": {"A": "log(A)"}}, "defined by itself"),
        ({"derived": {"R": "A / B"}, "input": {"ranges": {"R": [0, 1]}}}, "real tags"),
        ({"task": "classification", "transform": "log"}, "only for regression"),
        ({"analyser": {"tag": "target"}}, "a tag of its own"),
        ({"features": ["GRADE"]} | GRADES, "at least one tag"),
    ],
)
def test_bad_designs_are_refused(settings, message):
    with pytest.raises(ConfigError, match=message):
        resolve({"task": "regression", **settings})
