import numpy as np
import pytest

from tests.support.designs import STEADY, noise, run, trained, wandering
from trimtab import Batch, ConfigError
from trimtab.algorithms.steady import Steady
from trimtab.engine.assembly import resolve


def plant(rows=1500):
    z = wandering(rows, 3)
    columns = {"TI": 80 + z[:, 0], "FI": 400 + 10 * (z[:, 1] + 0.7 * z[:, 0]), "PI": z[:, 2]}
    return columns, 3 * columns["TI"] - 0.2 * columns["FI"] + noise(rows, 0.2)


def test_known_gains_are_found_despite_drift_and_wild_labels_and_seldom_change():
    columns, y = plant()
    y += np.linspace(0, 5, len(y))
    y[[39, 709]] = 99999
    result = run(STEADY, columns, y, label_every=10)
    assert result.equation().gains == pytest.approx({"TI": 3, "FI": -0.2, "PI": 0}, rel=0.05, abs=0.05)
    mechanisms = [note["mechanism"] for note in result.notes if note["kind"] == "adaptation"]
    assert len(mechanisms) > 120
    assert 0 < mechanisms.count("REFIT") < 8
    assert np.median(result.errors()) < 0.3


@pytest.mark.parametrize("strategy", [None, "xvselect", "REFIT", "BIAS+REFIT"])
def test_gains_stay_within_their_bounds_under_any_strategy(strategy):
    gains = {"ti": [None, 2.5], "FI": [0, None], "PI": [0.5, 0.5]}
    settings = STEADY | {"params": {"gains": gains}, "strategy": strategy, "correction": 2 if strategy else 0}
    found = run(settings, *plant(300)).equation().gains
    assert 0 < found["TI"] <= 2.5
    assert (found["FI"], found["PI"]) == (0, 0.5)


def test_a_tag_that_is_shut_out_moves_nothing_and_raises_no_doubt():
    columns, y = plant(400)
    settings = STEADY | {"params": {"gains": {"FI": [0, 0]}}}
    clean = run(settings, columns, y, label_first=300)
    columns["FI"][350:] = -9999
    faulty = run(settings, columns, y, label_first=300)
    np.testing.assert_array_equal(faulty.predicted, clean.predicted)
    np.testing.assert_array_equal(faulty.statuses, clean.statuses)
    assert faulty.equation().gains["FI"] == 0


@pytest.mark.parametrize(("error", "move"), [(1.0, 0.25), (-100.0, -0.4)])
def test_a_label_moves_the_bias_by_its_share_up_to_the_step(error, move):
    steady, x = Steady({"bias_gain": 0.25, "bias_step": 0.4}), wandering(20, 2)
    line = steady.start(Batch(x, x @ [1.0, 2.0]))
    after = steady.update_bias(line, Batch(x[:1], steady.predict(line, x[:1]) + error))
    assert after.bias - line.bias == pytest.approx(move)


def test_with_a_log_target_the_step_is_still_in_the_targets_units():
    steady, x = Steady({"bias_step": 2.0}, log=True), wandering(20, 1)
    line = steady.start(Batch(x, 5 + x[:, 0]))
    for error in (3.0, -3.0):
        after = steady.update_bias(line, Batch(x[:1], steady.predict(line, x[:1]) + error))
        move = np.exp(steady.predict(after, x[:1])) - np.exp(steady.predict(line, x[:1]))
        assert move == pytest.approx([2 * np.sign(error)])


def test_a_bias_that_keeps_hitting_its_limit_is_a_warning_until_it_has_caught_up():
    def warnings(rows):
        engine, state = trained(
            STEADY | {"params": {"bias_step": 0.2}}, {tag: x[:rows] for tag, x in columns.items()}, y[:rows]
        )
        return [finding.kind for finding in engine.findings(state)]

    columns, y = plant(400)
    y[294:] += 5
    assert [warnings(rows) for rows in (250, 300, 400)] == [[], ["bias_limit"], []]


@pytest.mark.parametrize("jitter", [1e-9, 1e-3])
def test_a_tag_that_only_jittered_gets_no_gain(jitter):
    columns, y = plant(200)
    for level in (0, 50):
        assert run(STEADY, columns | {"PUMP": level + noise(200, jitter, 5)}, y).equation().gains["PUMP"] == 0


@pytest.mark.parametrize("settings", [STEADY, {"algorithm": "sable", "batch_size": 10}, {}], ids=str)
def test_a_tenfold_slip_is_held_and_the_output_does_not_move(settings):
    columns, y = plant(600)
    slipped = y.copy()
    slipped[399] *= 10
    faulty, clean = (run(settings, columns, labels, label_every=5) for labels in (slipped, y))
    assert faulty.labels_held == clean.labels_held + 1
    assert np.abs(faulty.predicted - clean.predicted)[400:].max() < 0.1 * y.std()
    if settings is STEADY:
        offsets = faulty.predicted[399:405] - np.column_stack(list(columns.values()))[399:405] @ gains_at(faulty, 399)
        assert np.ptp(offsets) < 1e-9


def gains_at(result, row):
    gains = [note["gains"] for note in result.notes if "gains" in note and note["row"] <= row][-1]
    return [gains.get(tag, 0) for tag in ("TI", "FI", "PI")]


def test_the_defaults_are_written_out():
    config = resolve({"task": "regression", **STEADY})
    assert (config.strategy, config.correction) == ("custom", 0)
    assert resolve(config) == config


@pytest.mark.parametrize(
    ("params", "message"),
    [
        ({"gains": {"TI": [1, 0]}}, "lowest, highest"),
        ({"gains": {"T1": [0, 1]}}, "'T1' is not one of the model's inputs. Did you mean 'TI'"),
        ({"ramp": 0}, "params.ramp"),
        ({"bias_gain": 2}, "params.bias_gain"),
    ],
)
def test_bad_settings_are_refused(params, message):
    with pytest.raises(ConfigError, match=message):
        run(STEADY | {"params": params}, *plant(50))
