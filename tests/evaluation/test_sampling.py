import numpy as np
import pytest
from scipy.stats import norm

from tests.support.backtests import grades, plant, table
from trimtab import InputError, LabResult, backtest, fewer_samples
from trimtab.base.config.model import SpecConfig
from trimtab.evaluation.margins import margins
from trimtab_service.reports.sampling_words import described

CONFIG = {"task": "regression", "units": "wt%", "spec": {"low": 2, "high": 14}}
SAMPLED = np.arange(0, 400, 4)


def lab_of(y, rows=SAMPLED):
    return [LabResult(y[row], row=int(row)) for row in rows]


def test_each_plan_is_a_backtest_of_its_own_samples_scored_on_all():
    x, y = plant()
    study, scored = fewer_samples(CONFIG, table(x), lab=lab_of(y), label_delay=2), SAMPLED[20:]
    assert [(plan["every"], plan["samples"]) for plan in study["plans"]] == [(1, 80), (2, 40), (3, 26), (5, 16)]
    alone = backtest(CONFIG, table(x), lab=lab_of(y, [*SAMPLED[:20], *scored[2::3]]), label_delay=2)
    misses, (today, _, third, _) = (y - alone.predicted)[scored], study["plans"]
    assert third["error"]["value"] == pytest.approx(np.abs(misses).mean())
    assert third["extra_error"]["value"] == pytest.approx(third["error"]["value"] - today["error"]["value"])
    assert third["lab_alone"] == pytest.approx(np.abs(y - alone.baselines["running_mean"])[scored].mean())
    low, high = third["margins"]
    assert np.mean(misses - misses.mean() > high["model"]) == np.mean(misses.mean() - misses > low["model"]) == 0.05
    assert high["nearer"] == pytest.approx(today["margins"][1]["lab_alone"] - high["model"])
    answer, *_, nearer = described(study)["conclusions"]
    assert answer.startswith("Yes. With one sample in 5,")
    assert "wt% nearer the high limit of 14" in nearer


def test_tags_that_say_nothing_save_no_sample():
    study = fewer_samples(CONFIG, table(plant(seed=1)[0]), lab=lab_of(plant()[1]), every=[2])
    assert not any("Yes" in sentence or "nearer" in sentence for sentence in described(study)["conclusions"])


def test_a_classifier_is_scored_by_its_wrong_classes():
    x, y = grades()
    today, halved = fewer_samples({"task": "classification"}, table(x), lab=lab_of(y), every=[2])["plans"]
    assert today["error"]["value"] <= halved["error"]["value"] < halved["lab_alone"]
    assert halved["lab_alone"] == pytest.approx(0.5, abs=0.15)


def test_a_short_history_is_refused_or_gets_no_margin():
    x, y = plant(160)
    with pytest.raises(InputError, match="needs 15 results"):
        fewer_samples(CONFIG, table(x[:80]), lab=lab_of(y, SAMPLED[:20]))
    study = described(fewer_samples(CONFIG, table(x), lab=lab_of(y, SAMPLED[:40]), every=[2]))
    assert study["conclusions"][-1].startswith("It takes 40 scored results to tell the margin")


@pytest.mark.parametrize("given", [{"risk": 5}, {"risk": float("nan")}, {"every": [1]}, {"every": []}])
def test_an_impossible_study_is_refused(given):
    with pytest.raises(InputError):
        fewer_samples(CONFIG, table(*plant()), **given)


def test_the_margins_interval_covers_the_truth_and_a_bias_earns_nothing():
    random, covered = np.random.default_rng(0), []
    for _ in range(200):
        model, lab = random.normal([[-3], [0]], [[1], [2]], (2, 100))
        (margin,) = margins(SpecConfig(high=1), 0.05, model, lab, lab)
        covered.append(margin["low"] < norm.ppf(0.95) < margin["high"])
    assert 0.91 < np.mean(covered) < 0.99
