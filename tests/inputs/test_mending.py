"""A tag that the others can replace fails, with the lab going on and with the lab away."""

import numpy as np
import pytest
from scipy.signal import lfilter

from benchmarks import sensor_faults
from benchmarks.trust_plants import public
from tests.support.backtests import at
from tests.support.data import data_set
from tests.support.sensors import warned
from trimtab import Table, backtest

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")
TAGS, ROWS, FAULT = ("TI1", "TI2", "TI3", "FI1", "FI2"), 1900, slice(1400, 1700)
LASTING, AFTER = slice(FAULT.start + 20, FAULT.stop), slice(FAULT.stop + 60, None)
_random = np.random.default_rng(0)
_heat, _flow = lfilter([0.3], [1, -0.95], _random.normal(size=(2, ROWS)))
X = np.column_stack([150 + 2 * _heat, 160 + 3 * _heat, 140 + _heat, 40 + _flow, 41 + _flow])
X += 0.05 * _random.normal(size=X.shape)
TRUTH = 6 * _heat - 2 * _flow
Y = TRUTH + 0.3 * _random.normal(size=ROWS)
FAULTS = {
    "missing": lambda readings: np.nan,
    "stuck": lambda readings: readings[0],
    "zero": lambda readings: 0,
    "step": lambda readings: readings + 9,
}


def run(faults, labs_stop=False, targets=Y, **config):
    x, labels = X.copy(), targets.tolist()
    for tag, fault in faults.items():
        x[FAULT, TAGS.index(tag)] = FAULTS[fault](x[FAULT, TAGS.index(tag)])
    labels = [y if row % 10 == 0 and not (labs_stop and row >= FAULT.start) else None for row, y in enumerate(labels)]
    return backtest({"task": "regression", **config}, Table(TAGS, x, at(np.arange(ROWS)), targets=labels))


def error(result, rows):
    return np.abs(result.predicted - TRUTH)[rows].mean()


def test_after_an_outage_of_every_tag_the_readings_count_at_once_and_no_tag_is_blamed():
    sent = np.r_[: FAULT.start, FAULT.start + 72 : ROWS]
    labels = [Y[row] if row % 10 == 0 else None for row in sent]
    table = Table(TAGS, X[sent], at(sent), targets=labels)
    result, back = backtest({"task": "regression", "input": {"interval": "1m"}}, table), FAULT.start + 72
    assert result.statuses[back - 1] == "stale"
    assert set(result.without[back : back + 10]) == {()}
    assert (np.abs(result.predicted - TRUTH[:-1]) < result.upper - result.predicted)[back : back + 10].all()
    assert [span.finding.kind for span in warned(result)] == ["stale_rows"]


@pytest.mark.parametrize("labs_stop", [False, True])
@pytest.mark.parametrize("fault", ["missing", "stuck", "zero"])
def test_a_dead_tag_is_replaced_named_and_taken_back(fault, labs_stop):
    result = run({"TI2": fault}, labs_stop)
    assert error(result, LASTING) < 0.25
    assert set(result.statuses[LASTING]) == set(result.statuses[AFTER]) == {"ok"}
    assert (set(result.without[LASTING]), set(result.without[AFTER])) == ({("TI2",)}, {()})
    assert np.abs(result.predicted - TRUTH)[FAULT.stop - 5 : FAULT.stop + 20].max() < 1
    assert [span.finding.key for span in warned(result) if span.finding.tag] == ["faulty_tag:TI2"]


@pytest.mark.parametrize("algorithm", ["steady", "sable"])
def test_every_regressor_gets_mended_rows(algorithm):
    result, healthy = (run(faults, True, algorithm=algorithm) for faults in ({"TI2": "zero"}, {}))
    assert error(result, LASTING) < 1.3 * error(healthy, LASTING) + 0.05


def test_a_classifier_gets_mended_rows():
    classes = np.where(TRUTH > 0, "high", "low")
    result = run({"TI2": "zero"}, targets=classes, task="classification")
    assert np.mean(np.array(result.classes)[result.predicted[LASTING].astype(int)] == classes[LASTING]) > 0.85
    assert set(result.without[LASTING]) == {("TI2",)}


@pytest.mark.parametrize("labs_stop", [False, True])
def test_a_shifted_tag_is_rezeroed_and_doubtful_until_the_lab_settles_it(labs_stop):
    result = run({"TI2": "step"}, labs_stop)
    assert error(result, LASTING) < 0.3
    assert set(result.without[LASTING]) == {("TI2",)}
    assert result.statuses[FAULT.start] == "contradicts"
    assert set(result.statuses[FAULT.start + 60 : FAULT.stop]) == {"contradicts" if labs_stop else "ok"}


def test_several_faults_are_each_named():
    result = run({"TI2": "zero", "FI1": "missing"}, labs_stop=True)
    assert set(result.without[LASTING]) == {("TI2", "FI1")}
    assert {span.finding.key for span in warned(result)} >= {"faulty_tag:TI2", "faulty_tag:FI1"}
    assert error(result, LASTING) < 0.3


def test_a_row_is_doubtful_once_nothing_is_left_to_replace_a_tag():
    result = run({"FI1": "missing", "FI2": "missing"}, labs_stop=True)
    assert set(result.statuses[LASTING]) == {"filled"}
    assert np.mean((result.lower <= Y) & (result.upper >= Y), where=np.isin(range(ROWS), range(1420, 1700))) > 0.85


@pytest.mark.parametrize("algorithm", ["auto", "steady"])
def test_without_labs_the_interval_keeps_up_with_a_catalyst_that_ages(algorithm):
    x, y = data_set("regression/catalyst")
    third, tags = len(y) // 3, tuple(map(str, range(x.shape[1])))
    labels = [value if row % 10 == 0 and row < third else None for row, value in enumerate(y.tolist())]
    result = backtest({"task": "regression", "algorithm": algorithm}, Table(tags, x, targets=labels))
    assert np.mean(((result.lower <= y) & (y <= result.upper))[third:]) > 0.8


def test_the_interval_grows_only_once_the_lab_is_late():
    drifting = Y + np.arange(ROWS) / 100
    result = run({}, labs_stop=True, targets=drifting, algorithm="steady")
    widths = result.upper - result.lower
    assert widths[FAULT.start + 5] == pytest.approx(widths[FAULT.start - 5])
    assert widths[-1] > 4 * widths[FAULT.start]
    assert np.mean(((result.lower <= drifting) & (drifting <= result.upper))[FAULT.start :]) > 0.85


def test_a_turbine_is_predicted_through_a_fault_in_its_main_tag():
    (pair,) = sensor_faults.forks(public("gas_turbine_co", "own", sensor_faults.ROWS), more=False)
    for kind, outcome in sensor_faults.cases(*pair, labelled=False, more=False):
        assert outcome.ratio < 2, kind
        assert outcome.covered >= 0.85 * outcome.ok, kind
