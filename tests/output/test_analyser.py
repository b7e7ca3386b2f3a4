import numpy as np
import pytest

from tests.support.designs import STEADY, noise, rows_of, run, served, trained, wandering
from trimtab.base.trace import gather
from trimtab.engine.assembly import resolve
from trimtab.engine.engine import Engine

ROWS = np.arange(3000)
ANALYSER = {"analyser": {"tag": "AI", "dead_time": "12m"}}
X = wandering(len(ROWS), 1, kept=0.95)[:, 0]
TRUTH = 20 + 2 * X + wandering(len(ROWS), 1, seed=3, kept=0.997)[:, 0]


def reading(error=0.0):
    """A new value every 8 rows, of the product 12 rows earlier."""
    return (TRUTH + error + noise(len(ROWS), 0.05))[np.maximum(ROWS // 8 * 8 - 12, 0)]


def driven(readings, labels=TRUTH):
    """Each row's error, and the warnings after each 50 rows, whose last has a label."""
    engine = Engine(resolve({"task": "regression", **STEADY, **ANALYSER}), ("A", "AI"))
    state, rows, values, warnings = engine.start(), rows_of({"A": X, "AI": readings}), [], []
    for stop in range(50, len(ROWS) + 1, 50):
        step, predictions, trace = engine.observe(state, rows.between(stop - 50, stop))
        state = engine.learn(
            step.state, gather([trace], [[stop - 1]], True), [labels[stop - 1]], ROWS[[stop - 1]]
        ).state
        values.append(predictions.value)
        warnings.append([(finding.kind, finding.tag) for finding in engine.findings(state) if finding.tag])
    return np.abs(np.concatenate(values) - TRUTH), warnings


@pytest.mark.parametrize("settings", [STEADY, {}, STEADY | {"transform": "log"}])
def test_with_a_drifting_analyser_it_beats_the_analyser_alone_and_the_lab_alone(settings):
    drift = 1 + np.linspace(0, 1.2, len(ROWS))
    both = run(settings | ANALYSER, {"A": X, "AI": reading(drift)}, TRUTH, label_every=100, label_delay=30)
    lab_alone = run(settings, {"A": X}, TRUTH, label_every=100, label_delay=30)
    assert both.loss < 0.85 * lab_alone.loss
    assert both.loss < 0.5 * drift.mean()


def test_a_healthy_analyser_is_not_set_aside_for_a_spike_or_a_wild_lab_result():
    readings, labels = reading(), TRUTH.copy()
    readings[1600:1608], labels[1999] = -9999, 200
    errors, warnings = driven(readings, labels)
    assert not any(warnings)
    assert errors[1500:].max() < 2


@pytest.mark.parametrize("fault", ["stuck", "silent", "offset"])
def test_a_faulty_analyser_is_set_aside_and_named_until_it_is_mended(fault):
    readings = reading()
    readings[1500:2200] = {"stuck": readings[1500], "silent": np.nan, "offset": readings[1500:2200] + 6}[fault]
    errors, warnings = driven(readings)
    assert not any(warnings[:30])
    assert warnings[33:43] == [[("analyser", "AI")]] * 10
    assert errors[1700:2200].mean() < 0.8
    assert not any(warnings[48:])


def test_held_values_count_once_and_requests_of_any_size_give_the_same():
    readings = reading()
    engine, state = trained(STEADY | ANALYSER, {"A": X[:200], "AI": readings[:200]}, TRUTH[:200])
    on_change = np.where(ROWS % 8, np.nan, readings)
    results = [
        served(engine, state.predictor, state.histories, rows_of({"A": X, "AI": given}).between(200, 400), size)[0]
        for given, size in ((readings, None), (readings, 1), (readings, 7), (on_change, None))
    ]
    for other in results[1:]:
        np.testing.assert_allclose(other, results[0], rtol=1e-12)
    model_alone = served(engine, state.predictor, (), rows_of({"A": X}).between(200, 400))[0]
    assert np.abs(results[0] - model_alone).mean() > 0.1
