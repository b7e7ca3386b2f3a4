from dataclasses import replace

import numpy as np
import pytest
from scipy.optimize import approx_fprime
from scipy.signal import lfilter
from scipy.stats import norm

from benchmarks.column import DEAD_TIME, simulate
from tests.support.backtests import plant, regress
from trimtab import backtest
from trimtab.algorithms.regressor.gaussian.process import Process
from trimtab.algorithms.regressor.gaussian.tuning import Tuning, cost_and_slopes
from trimtab.base import snapshot
from trimtab.base.adapter import Examples, Inputs
from trimtab.base.rows import Rows
from trimtab.engine.engine import Engine
from trimtab.engine.explanation import tag_influences
from trimtab.labels.suspects import Gate

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")

LAB = {"label_every": 5, "label_delay": 3}


@pytest.fixture(scope="module")
def curved():
    """A process tuned on 30 labels, and the features, labels and rows of 40."""
    random = np.random.default_rng(0)
    features, rows = random.normal(size=(40, 6)), 10 * np.arange(40)
    y = np.sin(features[:, 0]) + features[:, 4] + rows / 200 + 0.1 * random.normal(size=40)
    return (
        Process.fitted(features[:30], np.arange(3), 3, y[:30], rows[:30], Tuning.start(np.ones(2), 3))[0],
        features,
        y,
        rows,
    )


def test_the_slopes_of_the_likelihood_are_its_derivatives(curved):
    _, features, y, rows = curved

    def at(logs):
        return cost_and_slopes(features, y, np.abs(rows[:, None] - rows), np.exp(logs[:7]), np.exp(logs[7:]))

    logs = np.log([0.3, 0.4, 0.2, 0.1, 0.5, 40, 0.1, 1, 0.2, 0.3, 0.1, 0.5, 0.05])
    np.testing.assert_allclose(np.r_[at(logs)[1:]], approx_fprime(logs, lambda logs: at(logs)[0], 1e-7), atol=1e-4)


def test_predictions_follow_the_same_likelihood_that_is_tuned(curved):
    process, features, y, rows = curved
    process = process.extended(features[30:39], y[30:39], rows[30:39])
    table = process.extended(features[39:], y[39:], rows[39:]).points.newest()

    def cost(part):
        apart = np.abs(part[:, 1, None] - part[:, 1])
        return cost_and_slopes(part[:, 3:], part[:, 0], apart, process.terms, np.ones(len(process.columns)))[0]

    density = norm.logpdf(y[39], *process.predict(features[39:], rows[39:])) + np.log(process.unit * np.sqrt(2 * np.pi))
    assert density.item() == pytest.approx(cost(table[:-1]) - cost(table), abs=1e-6)


def test_a_loaded_process_answers_exactly_the_same(curved):
    process, features, y, rows = curved
    for label in range(30, 40):
        process = process.extended(features[[label]], y[[label]], rows[[label]])
    loaded = snapshot.loads(snapshot.dumps(process))
    np.testing.assert_array_equal(loaded.predict(features, rows), process.predict(features, rows))


def admitted(values):
    """How many labels are learned as each comes, where the model says 10 and is usually 0.1 off."""
    screen, counts = Gate(np.full(50, 0.1), 10.0, 8.0, 12.0), []
    inputs = Inputs(np.zeros((1, 1)), np.zeros((1, 0)), np.zeros(1, int))
    one = Examples(inputs, np.zeros(1), 0, np.zeros(1, int), np.full(1, 10.0), None, np.zeros(1, bool))
    for value in values:
        screen, accepted = screen.admit(replace(one, y=np.array([float(value)])))
        counts.append(len(accepted))
    return counts


@pytest.mark.parametrize(
    ("values", "learned"),
    [
        pytest.param([15, 15.2], [0, 2], id="a second label confirms a step"),
        pytest.param([500, 501, 502], [0, 0, 3], id="a wild step needs a third"),
        pytest.param([99999] * 40 + [10], [0] * 40 + [1], id="a wild placeholder never confirms itself"),
        pytest.param([9999, 99999, 9999, 10], [0, 0, 0, 1], id="nor do two"),
        pytest.param([0, 0, 0, 0, 0], [0, 0, 0, 0, 5], id="a repeated value near the range needs five"),
    ],
)
def test_the_hold_rule(values, learned):
    assert admitted(values) == learned


@pytest.mark.parametrize(
    ("labels", "values"),
    [
        pytest.param([60, 61], 99999, id="two in a row"),
        pytest.param(range(60, 72), -9999, id="a dozen"),
        pytest.param([2, 3, 4, 6, 7, 8], 99999, id="most of the first"),
        pytest.param([60, 61, 62, 63], [99999, 99998, 99997, 99999], id="ones that differ"),
    ],
)
def test_placeholders_are_held_or_taken_back(labels, values):
    x, y = plant(500)
    given = y.copy()
    given[5 * np.array(labels) + 4] = values
    result = regress(x, given, **LAB)
    assert result.labels_held + result.labels_refused == len(labels)
    assert np.abs(result.predicted - y)[380:].mean() < 0.15
    assert (result.upper - result.lower)[380:].mean() < 1


@pytest.mark.parametrize("shift", [5, 1000])
def test_a_real_level_shift_is_followed_within_a_few_labels(shift):
    x, y = plant(600)
    y[300:] += shift
    assert np.abs(regress(x, y, **LAB).predicted - y)[350:].mean() < 0.5 + 0.01 * shift


def test_units_and_offsets_do_not_matter():
    x, y = plant(250)
    converted = regress(x * [1e-9, 1e9, 1] + [0, 0, 1e7], 1e-6 * y + 1, **LAB)
    np.testing.assert_allclose((converted.predicted - 1) * 1e6, regress(x, y, **LAB).predicted, atol=0.02)


def test_a_constant_target_and_constant_tags_are_no_trouble():
    result = regress(np.ones((200, 2)), np.full(200, 7.0), **LAB)
    np.testing.assert_allclose(result.predicted[60:], 7)


@pytest.fixture(scope="module", params=[1, 10], ids=["dense", "sparse"])
def delayed(request):
    """An engine and its state after a plant with 60 rows of dead time, and the rows that follow."""
    random = np.random.default_rng(0)
    x = lfilter([0.3], [1, -0.95], random.normal(size=(1600, 3)), axis=0)
    y = 2 * np.roll(x[:, 0], 60) + 0.1 * random.normal(size=1600)
    result = regress(x[:1500], y[:1500], **({"label_every": 10} if request.param > 1 else {}))
    engine = Engine(result.config, result._state.predictor.tags)
    return result, engine, Rows(1500, engine.tags, x[1500:], None, np.zeros(100, np.uint8))


def test_the_dead_time_is_found_and_used(delayed):
    result = delayed[0]
    assert result.dead_time_rows == pytest.approx(60, abs=3)
    assert result.errors()[-50:].mean() < 0.2 * np.nanstd(result.truth)


def test_the_explanation_sees_through_the_dead_time(delayed):
    result, engine, rows = delayed
    predictor = result._state.predictor
    leader = tag_influences(engine, predictor, engine.predict(predictor, result._state.histories, rows).inputs)[0]
    assert (leader["tag"], leader["direction"]) == ("x0", 1)
    assert leader["share"] > 0.7


def test_a_loaded_model_gives_each_row_the_same_answer_alone(delayed):
    result, engine, rows = delayed
    whole = engine.predict(result._state.predictor, result._state.histories, rows).predictions
    predictor, histories = snapshot.loads(snapshot.dumps((result._state.predictor, result._state.histories)))
    for row in range(20):
        answer = engine.predict(predictor, histories, rows.between(row, row + 1))
        histories = answer.histories
        assert (answer.predictions.value[0], answer.predictions.upper[0]) == (whole.value[row], whole.upper[row])


def test_the_interval_is_wider_away_from_what_was_learned(delayed):
    result, engine, rows = delayed

    def width(values):
        predictor = replace(result._state.predictor, ageing=None)
        said = engine.predict(predictor, result._state.histories, replace(rows, values=values)).predictions
        return (said.upper - said.lower)[70:].mean()

    assert width(rows.values + 4) > 1.5 * width(rows.values)


def test_the_columns_dead_time_is_found_from_three_labs_a_day():
    column = simulate(days=16)
    result = backtest({"task": "regression", "batch_size": 500}, column.readings, lab=column.lab)
    assert result.dead_time_rows == pytest.approx(DEAD_TIME, abs=15)
    assert np.abs(result.predicted - column.truth)[-5000:].mean() < 0.4 * column.truth.std()
