"""A label is judged by how things stood at its own time, and counts as it finally stands."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.support.bench import Bench
from tests.support.feeds import minute, plant
from trimtab_service.core.errors import ConflictError
from trimtab_service.core.labels.review import review_label

REGRESSION = {"task": "regression"}


def at_minutes(rows, minutes):
    return [{**row, "timestamp": minute(time)} for row, time in zip(rows, minutes, strict=True)]


def test_a_label_is_judged_by_the_spacing_at_its_own_time(service):
    rows, labels = plant(500)
    model = Bench(service, REGRESSION)
    model.post(at_minutes(rows[:300], range(0, 9000, 30)))
    model.label(*({"timestamp": minute(30 * row + 12), "value": labels[row]} for row in range(0, 280, 4)))
    model.post(at_minutes(rows[300:], range(9000, 9200)))
    matched, learned = [label["row"] for label in model.labels()], model.work()["counts"]["learned"]
    assert (matched, learned > 60) == (list(range(0, 280, 4)), True)
    assert model.configure(REGRESSION | {"labels": {"dead_time": "1m"}})["counts"]["learned"] == learned
    assert [label["row"] for label in model.labels()] == matched


@pytest.mark.parametrize("one_by_one", [False, True])
def test_a_row_just_after_the_last_strands_no_earlier_sample(service, one_by_one):
    model, rows = Bench(service, REGRESSION), at_minutes(plant(30)[0], range(0, 900, 30))
    for request in [[row] for row in rows] if one_by_one else [rows]:
        model.post(request)
    model.post(at_minutes(rows[:1], [870 + 1 / 60]))
    model.label({"timestamp": minute(612), "value": 20})
    assert [label["row"] for label in model.labels()] == [20]


def test_a_sample_in_an_outage_waits_and_a_backfill_matches_it(service):
    rows, _ = plant(200)
    model = Bench(service, REGRESSION)
    model.post(rows[:50] + rows[150:])
    model.label({"timestamp": minute(100.5), "value": 20})
    assert [label["outcome"] for label in model.labels()] == ["waiting"]
    model.post(rows[50:150])
    assert [label["row"] for label in model.labels()] == [150]


def baselines_after(service, wrong, mend):
    """A result every fifth row, each on file before the next row comes."""
    rows, labels = plant(150)
    model = Bench(service, REGRESSION)
    for step, start in enumerate(range(0, 150, 5)):
        model.post(rows[start : start + 5])
        if (value := wrong if step == 15 else labels[start]) is not None:
            model.label({"sample_id": f"S{step}", "timestamp": minute(start), "value": value})
        if step == 18:
            mend(model)
        model.work()
    metrics = model.status()["metrics"]
    return [metrics["baselines"], metrics["latest"]["baselines"]]


@pytest.mark.parametrize(
    ("mend", "right"),
    [
        (lambda model: model.do(review_label, model.labels()[15]["id"], False), None),
        (lambda model: model.label({"sample_id": "S15", "value": None}), None),
        (lambda model: model.label({"sample_id": "S15", "timestamp": minute(75), "value": 21.5}), 21.5),
    ],
    ids=["discarded", "withdrawn", "retested"],
)
def test_a_typing_error_that_is_put_right_leaves_the_baselines(service, mend, right):
    clean = baselines_after(service, right, lambda model: None)
    assert baselines_after(service, 4000, mend) == [pytest.approx(each) for each in clean]
    assert clean[0]["last_label"] < 5


@settings(max_examples=6)
@given(st.lists(st.tuples(st.integers(0, 7), st.sampled_from([None, 18.0, 25.0])), min_size=1, max_size=5))
def test_the_baselines_are_those_of_the_results_as_they_finally_stand(service, revisions):
    rows, labels = plant(108)
    model, final = Bench(service, REGRESSION), {row: labels[row] for row in range(100, 108)}
    model.teach(rows[:100], labels[:100], size=100)
    for row in final:
        model.post([rows[row]])
        model.label({"row": row, "value": labels[row]})
    for offset, value in revisions:
        final[100 + offset] = value
        model.label({"row": 100 + offset, "value": value})
    known, errors = labels[:100], []
    for value in filter(None, final.values()):
        errors.append((abs(value - known[-1]), abs(value - sum(known) / len(known))))
        known = [*known, value]
    last, mean = (sum(column) / len(errors) for column in zip(*errors, strict=True))
    baselines = model.work()["metrics"]["baselines"]
    assert (baselines["last_label"], baselines["running_mean"]) == pytest.approx((last, mean))


def test_a_release_does_not_overrule_a_colleagues_discard_unseen(service):
    rows, labels = plant(101)
    model = Bench(service, REGRESSION)
    model.teach(rows, [*labels[:100], labels[100] * 10], size=25)
    (seen,) = model.labels(held=True)
    with pytest.raises(ConflictError, match=f"is now {seen['value']}"):
        model.do(review_label, seen["id"], True, value=1.0)
    model.do(review_label, seen["id"], False, outcome="held", value=seen["value"])
    with pytest.raises(ConflictError, match="was discarded by a person"):
        model.do(review_label, seen["id"], True, outcome="held")
    assert model.labels()[-1]["outcome"] == "discarded"


def test_a_class_that_comes_again_in_other_letters_is_the_same_class(service):
    model = Bench(service, {"task": "classification"})
    model.post(plant(3)[0])
    model.label({"row": 0, "value": "Pass"})
    assert [warning["code"] for warning in model.label({"row": 1, "value": "PASS"})["warnings"]] == ["class_spelling"]
    assert [label["value"] for label in model.labels()] == ["Pass", "Pass"]


def test_a_history_that_is_loaded_at_once_tells_how_often_the_lab_reports(service):
    rows, labels = plant(5300)
    model = Bench(service, {"task": "regression"})
    model.post(rows[:4800])
    model.label(*({"timestamp": minute(row), "value": labels[row]} for row in range(0, 4800, 480)))
    model.post(rows[4800:])
    feed = model.status()["feed"]
    assert (feed["rows_since_label"], feed["labels_overdue_after_rows"]) == (500, 1440)
