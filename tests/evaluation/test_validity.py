"""The verdict of a validation, on differences whose nature is known."""

import numpy as np
import pytest
from scipy import stats
from scipy.signal import lfilter

from trimtab.base.config import ModelConfig
from trimtab.evaluation.validity import validate
from trimtab.labels.scores import Scored

CONFIG = ModelConfig(task="regression")
CLASSES = ModelConfig(task="classification")


def noise(count, seed=0):
    return np.random.default_rng(seed).normal(size=count)


def pairs(differences, half_width=1.645, swing=5):
    lab = 50 + swing * noise(len(differences) + 1, 99)
    return [Scored(y, y - off, half_width, last, 50) for y, last, off in zip(lab[1:], lab, differences, strict=False)]


def failures(found):
    return [check["name"] for check in found.checks if not check["passed"]]


def share_failing(differences):
    return np.mean([validate(pairs(differences(seed)), CONFIG).verdict == "fail" for seed in range(100)])


@pytest.mark.parametrize("count", [15, 30, 300])
def test_a_sound_model_seldom_fails(count):
    assert share_failing(lambda seed: noise(count, seed)) <= 0.05


def test_errors_that_persist_from_sample_to_sample_are_no_bias():
    assert share_failing(lambda seed: lfilter([0.436], [1, -0.9], noise(600, seed))) <= 0.05


def test_a_bias_of_one_deviation_over_30_results_fails():
    assert share_failing(lambda seed: noise(30, seed) + 1) >= 0.9


def test_a_bias_that_began_lately_fails_a_long_period():
    found = validate(pairs(noise(300) + 1.5 * (np.arange(300) >= 270)), CONFIG)
    assert failures(found) == ["control"]
    assert found.reasons[0].startswith("The differences are out of control")


@pytest.mark.parametrize("shift", [10.0 * (np.arange(100) >= 60), np.linspace(0, 6, 100)], ids=["step", "drift"])
def test_a_large_shift_does_not_excuse_itself_as_scatter(shift):
    assert failures(validate(pairs(noise(100) + shift, half_width=20, swing=50), CONFIG)) == ["bias", "control"]


def test_a_typing_error_hides_no_bias():
    found = validate(pairs([*(noise(15) + 1.5), 500, *(noise(14, 1) + 1.5)]), CONFIG)
    assert ("bias" in failures(found), found.reasons[-1][:44]) == (True, "Differences that lie far from all others: 1.")


def test_a_trifling_bias_passes_however_certain_it_is():
    found = validate(pairs(noise(5000) + 0.1), CONFIG)
    assert (found.verdict, found.checks[0]["p_value"] < 1e-6) == ("pass", True)


def test_the_test_of_bias_is_students():
    differences = np.tile([1.0, -0.5, 0.8, -0.6], 5)
    found, expected = validate(pairs(differences), CONFIG), stats.ttest_1samp(differences, 0)
    assert found.checks[0]["p_value"] == pytest.approx(expected.pvalue)
    assert (found.differences["bias_low"], found.differences["bias_high"]) == pytest.approx(
        expected.confidence_interval()
    )


def test_narrow_intervals_fail_and_so_does_a_model_that_holding_beats():
    assert failures(validate(pairs(noise(60), half_width=0.5), CONFIG)) == ["intervals"]
    assert failures(validate(pairs(noise(60), swing=0.1), CONFIG)) == ["baseline"]


def test_the_error_stands_beside_the_labs_precision():
    config = ModelConfig(task="regression", units="%", labels={"precision": 0.3})
    found = validate(pairs(np.tile([0.5, -0.5], 10)), config)
    assert found.differences["own_error"] == pytest.approx(0.4)
    assert "0.5 %, which is 1.7 times the lab's precision of 0.3 %" in found.reasons[-1]


@pytest.mark.parametrize(
    ("differences", "verdict"), [([0.0] * 14, "too_few"), ([0.0] * 15, "pass"), ([2.0] * 15, "fail")]
)
def test_few_or_constant_differences(differences, verdict):
    assert validate([Scored(5 + off, 5.0, 1.0, None, None) for off in differences], CONFIG).verdict == verdict


@pytest.mark.parametrize(("threshold", "expected"), [(0, []), (1, ["bias"])])
def test_a_classifier_that_predicts_a_class_too_seldom_is_biased(threshold, expected):
    truth = noise(200)
    lab, said = (truth > 0).tolist(), (truth + 0.3 * noise(200, 1) > threshold).tolist()
    scored = [Scored(y, guess, None, last, False) for y, guess, last in zip(lab[1:], said[1:], lab, strict=False)]
    assert failures(validate(scored, CLASSES)) == expected
