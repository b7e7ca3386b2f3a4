import numpy as np
import pytest
from scipy.signal import lfilter

from trimtab.evaluation.gain import gain_over_best, mean_with_interval
from trimtab_service.reports.wording import compare


@pytest.mark.parametrize(("count", "persistence"), [(30, 0), (100, 0.6), (2000, 0.98)])
def test_the_interval_covers_the_true_gain_although_errors_resemble_their_neighbours(count, persistence):
    noise = np.random.default_rng(0).normal(size=(600, count + 300))
    intervals = np.array([mean_with_interval(series[300:])[1:] for series in lfilter([1], [1, -persistence], noise)])
    assert 0.92 < np.mean((intervals[:, 0] < 0) & (intervals[:, 1] > 0)) < 0.98


def test_sums_over_stretches_give_the_interval_of_their_labels():
    series = np.random.default_rng(1).normal(0.3, 1, 4000)
    summed = mean_with_interval(series.reshape(400, 10).sum(axis=1), np.full(400, 10))
    assert summed == pytest.approx(mean_with_interval(series), abs=0.002)


def said(ours, theirs):
    gain = gain_over_best(ours, {"last_label": theirs, "running_mean": theirs + 1})
    assert (gain["baseline"], gain["value"]) == ("last_label", pytest.approx(theirs.mean() - ours.mean()))
    return compare({"mae": ours.mean(), "baselines": {"last_label": theirs.mean()}, "gain": gain}, "mol%")


def test_a_difference_within_chance_is_called_so():
    ours, theirs = np.abs(np.random.default_rng(3).normal(size=(2, 400)))
    lucky = said(ours[:12], ours[:12] + np.tile([0.9, 0.9, 0.9, -0.5, -0.5, -0.5], 2))
    assert (lucky.standing, "within chance" in lucky.sentence) == ("level", True)
    assert said(ours, 2 * theirs).standing == "better"
    assert "mol%, with a 95% interval from" in said(ours, 2 * theirs).sentence
    assert said(2 * ours, theirs).standing == "worse"
    assert said(ours[:3], ours[:3] + 1).standing == "unknown"
