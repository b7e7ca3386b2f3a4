import numpy as np
import pytest

from benchmarks import column
from tests.support.backtests import plant, table
from trimtab import rank_tags

REGRESSION = {"task": "regression"}


def useful(ranking):
    return [one.tag for one in ranking.tags if one.adds]


def test_tags_are_ranked_by_what_they_add_and_flawed_ones_are_set_apart():
    x, y = plant(600, 30)
    x[:, 2] = x[:, 0] + 0.5 * x[:, 2]
    x[:, 3], x[:, 4], x[:, 5] = 5, 10 * x[:, 1], y
    x[::40, 0], y[77] = -9999, 99999
    x[77, 5] = y[77]
    ranking = rank_tags(REGRESSION, table(x, y))
    assert useful(ranking)[:2] == ["x0", "x1"]
    assert set(useful(ranking)) <= {"x0", "x1", "x2"}
    (echo,) = [one for one in ranking.tags if one.tag == "x2"]
    assert echo.alone > 0.2 > 0.05 > echo.adds
    assert [dead.tag for dead in ranking.dead] == ["x3"]
    assert [(twin.tag, twin.original) for twin in ranking.duplicates] == [("x4", "x1")]
    assert ranking.copies_of_target == ["x5"]
    codes = {code.tag: code.value for code in ranking.fault_codes}
    assert codes == {"x0": -9999, "x5": 99999, "target": 99999}
    assert ranking.delay_rows == 0


def test_nothing_adds_to_a_target_that_only_drifts():
    random = np.random.default_rng(0)
    x = random.standard_normal((300, 40))
    assert useful(rank_tags(REGRESSION, table(x, np.linspace(0, 3, 300) + random.standard_normal(300)))) == []


def test_a_bend_a_ratio_a_grade_and_a_class_all_count():
    x = plant(600, 6)[0]
    x[:, 1:3], x[:, 3] = np.exp(x[:, 1:3] / 3), np.arange(600) // 40 % 3
    y = np.abs(x[:, 0]) + x[:, 1] / x[:, 2] + (x[:, 3] == 1)
    config = {"derived": {"RATIO": "x1 / x2"}, "input": {"categories": ["x3"]}}
    assert set(useful(rank_tags(REGRESSION | config, table(x, y)))) == {"x0", "RATIO", "x3"}
    assert useful(rank_tags({"task": "classification"}, table(x, np.where(x[:, 4] > 0, "on", "off"))))[0] == "x4"


def test_an_undeclared_dead_time_is_allowed_for():
    record = column.simulate(days=40)
    ranking = rank_tags(REGRESSION, record.readings, lab=record.lab)
    assert column.DEAD_TIME <= ranking.delay_rows <= column.DEAD_TIME + 2 * column.LAG
    assert not useful(ranking)[0].startswith("OTHER")


def test_with_few_labels_only_the_flaws_are_given():
    x, y = plant(100)
    x[:, 2] = np.nan
    ranking = rank_tags(REGRESSION, table(x, [*y[:5], *[None] * 95]))
    assert (ranking.tags, ranking.labels, [dead.tag for dead in ranking.dead]) == ([], 5, ["x2"])


def test_each_tag_adds_to_those_listed_above_it():
    """The sum of two tags is the best single one, and so comes first, though the third tag then adds more."""
    random = np.random.default_rng(0)
    a, b = random.standard_normal((2, 2000))
    x = np.column_stack([a + b, b, random.standard_normal(2000)])
    first, second, useless = rank_tags(REGRESSION, table(x, a)).tags
    assert (first.tag, second.tag, useless.adds) == ("x0", "x1", 0)
    assert first.adds == pytest.approx(first.alone) == pytest.approx(1 - 0.5**0.5, abs=0.03)
    assert second.adds == pytest.approx(0.5**0.5, abs=0.03)


def test_a_fault_code_among_the_labels_is_named_and_left_out():
    x, y = plant(60, 3)
    y[17] = -9999
    ranking = rank_tags(REGRESSION, table(x, y))
    assert [(code.tag, code.value, code.rows) for code in ranking.fault_codes] == [("target", -9999, 1)]
    assert ranking.labels == 59
