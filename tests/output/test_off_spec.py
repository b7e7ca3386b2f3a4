import numpy as np
import pytest
from scipy import stats

from tests.support.sensors import healthy, run
from trimtab.base.config import ModelConfig, SpecConfig, validated
from trimtab.base.errors import ConfigError
from trimtab.output.off_spec import off_spec


@pytest.mark.parametrize("level", [0.5, 0.9, 0.99])
def test_the_risk_is_that_of_a_t_distribution_that_the_interval_fits(level):
    value = np.linspace(-5, 15, 41)
    errors = stats.t(4, value, 2 / stats.t(4).ppf(0.5 + level / 2))
    risk = off_spec(SpecConfig(low=0, high=10), level, value, value - 2, value + 2)
    np.testing.assert_allclose(risk, errors.cdf(0) + errors.sf(10), atol=1e-9)


def test_each_side_of_a_lopsided_interval_counts_and_no_interval_gives_no_risk():
    value, lower, upper = np.array([[9.0, 9, 9, 11], [1, np.nan, 9, 11], [10, np.nan, 9, 11]])
    np.testing.assert_allclose(off_spec(SpecConfig(high=10), 0.9, value, lower, upper), [0.05, np.nan, 0, 1], atol=1e-9)


def test_a_backtest_scores_the_risk_beside_the_last_lab_result():
    x, y = healthy()
    report = run(x, y, spec={"high": 375}).summary()["off_spec"]
    assert report["brier"] < 0.03 < 0.2 < report["brier_last_label"]
    assert sum(band["labels"] for band in report["calibration"]) == report["scored"]
    assert report["calibration"][0]["observed"] < 0.02 < 0.98 < report["calibration"][-1]["observed"]


@pytest.mark.parametrize(
    "config", [{"spec": {}}, {"spec": {"low": 2, "high": 1}}, {"spec": {"high": 1}, "task": "classification"}]
)
def test_a_spec_that_means_nothing_is_refused(config):
    with pytest.raises(ConfigError, match="spec"):
        validated(ModelConfig, {"task": "regression", **config})
