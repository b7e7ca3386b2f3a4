import pytest
from hypothesis import given
from hypothesis import strategies as st

from trimtab.labels.scores import Scored, figures, merged, tally


def test_regression_figures():
    labels = [
        Scored(1.0, None, None, None, None),
        Scored(1.0, 4.0, None, None, None),
        Scored(2.0, 3.0, 1.0, 1.0, 4.0),
        Scored(2.0, 0.0, 1.0, 2.0, 6.0),
    ]
    assert figures(tally(labels, True), True) == {
        "mae": 2.0,
        "rmse": pytest.approx((14 / 3) ** 0.5),
        "coverage": 0.5,
        "scored": 3,
        "baselines": {"last_label": 0.5, "running_mean": 3.0, "static_bias": None},
    }


def test_classification_figures_take_1_and_1_point_0_as_one_class():
    labels = [Scored(1, 1.0, None, "1", 1), Scored("off", 1, None, 1, 1), Scored("off", "off", None, "off", 1)]
    assert figures(tally(labels, False), False) == {
        "accuracy": pytest.approx(2 / 3),
        "scored": 3,
        "baselines": {"last_label": pytest.approx(2 / 3), "majority": pytest.approx(1 / 3)},
        "recall": {"1": 1.0, "off": 0.5},
        "confusion": {"1": {"1": 1}, "off": {"1": 1, "off": 1}},
    }


def test_no_labels_give_no_figures():
    assert (figures({}, True)["mae"], figures({}, False)["accuracy"]) == (None, None)


@given(st.lists(st.tuples(*[st.sampled_from(["min", "max", "ok"])] * 2), max_size=20), st.integers(0, 20))
def test_the_tallies_of_parts_merge_into_that_of_the_whole(pairs, cut):
    labels = [Scored(actual, said, None, said, actual) for actual, said in pairs]
    parts = [tally(labels[:cut], False), tally(labels[cut:], False)]
    assert merged(parts) == tally(labels, False)
    assert parts[0] == tally(labels[:cut], False)


def test_extremes_merge_as_extremes():
    assert merged([{"min": 1, "max": 2, "rows": 3}, {"min": 0, "max": 1, "rows": 3}]) == {"min": 0, "max": 2, "rows": 6}
