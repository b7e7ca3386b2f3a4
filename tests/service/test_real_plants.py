"""Public data, replayed over HTTP."""

import json

import pytest

from tests.support.api import Remote, ok
from tests.support.backtests import regress
from tests.support.data import data_frame, data_set
from tests.support.feeds import minute, plant, values
from tests.support.processes import trimtab

TURBINE, SABLE = "regression/gas_turbine_nox", {"algorithm": "sable"}


def test_sable_follows_a_gas_turbine():
    assert regress(*data_set(TURBINE, 6000), SABLE).summary()["mae"] <= 4.0


def test_the_service_predicts_a_gas_turbine_exactly_as_the_backtest_does(server, tmp_path):
    """The `replays` benchmark does the same for all 6,000 rows."""
    frame, file = data_frame(TURBINE, 2000), tmp_path / "nox.csv"
    frame.write_csv(file)
    model, settings = Remote(server), ("--set", "task=regression", "--set", "algorithm=sable")
    trimtab("replay", file, "--url", server.url, "--model", model.name, "--label-batch", "50", *settings)
    expected = regress(*data_set(TURBINE, len(frame)), SABLE)
    assert values(ok(model.get("/predictions", limit=2000))["predictions"])[50:] == expected.predicted[50:].tolist()
    assert model.settle()["metrics"]["mae"] == pytest.approx(expected.summary()["mae"])


def test_a_replay_with_a_lab_file_honours_result_times_and_can_be_run_again(server, tmp_path):
    rows, labels = plant(600)
    readings, lab = tmp_path / "readings.csv", tmp_path / "lab.csv"
    events = (f"{row['timestamp']},{tag},{row[tag]}" for row in rows for tag in "abc")
    readings.write_text("\n".join(["time,tag,value", *events]))
    lines = [f"S{row},{minute(row)},{minute(row + 25)},{labels[row]}" for row in range(0, 560, 10)]
    lines += [f"S200,{minute(200)},{minute(300)},{labels[200] + 0.3}", f"S205,{minute(205)},{minute(230)},<0.01"]
    lines += [f"S555,{minute(555)},{minute(570)},99", f"S555,{minute(555)},,Cancelled"]
    lab.write_text("\n".join(["sample_id,sampled_at,result_at,result", *lines]))
    model, given = Remote(server), (readings, "--lab", lab, "--set", "task=regression", "--set", "input.interval=1m")
    for _ in range(2):
        assert "600 rows and 57 labels" in trimtab("replay", *given, "--url", server.url, "--model", model.name).stdout
    issued = ok(model.get("/predictions"))["predictions"]
    errors = [abs(issued[row]["value"] - labels[row] - 0.3 * (row == 200)) for row in range(120, 560, 10)]
    summary = json.loads(trimtab("backtest", *given, "--json").stdout)
    assert (summary["rows_scored"], summary["mae"]) == (len(errors), pytest.approx(sum(errors) / len(errors)))
