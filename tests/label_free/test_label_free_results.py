"""Short versions of the benchmarks, through the backtest."""

import pytest

from benchmarks.label_free import accuracy, run
from tests.support.data import data_set


@pytest.mark.parametrize(("name", "least"), [("2CDT", 94), ("5CVT", 86)])
def test_the_default_follows_moving_classes(name, least):
    result = run(data_set(f"unlabelled/{name}", 10_000), 200, {})
    assert accuracy(result) > least
    assert result.sources[-1] == "tracker"


def test_the_pointwise_adapter_gains_20_points_on_2cdt():
    data = data_set("unlabelled/2CDT")
    frozen, adapted = (
        accuracy(run(data, 300, settings, algorithm="dwm", batch_size=300))
        for settings in ({"mode": "off"}, {"mode": "always", "method": "pointwise", "patience": 0})
    )
    assert adapted > frozen + 20


@pytest.mark.parametrize("name", ["elec2", "gas_sensor_drift", "power_italy"])
def test_the_guard_prevents_the_harm_that_adapting_would_do(name):
    data = data_set(f"classification/{name}", 4_000)
    frozen, guarded, unguarded = (accuracy(run(data, 500, {"mode": mode})) for mode in ("off", "guarded", "always"))
    assert unguarded < frozen - 1 < guarded
