import csv
import json

import pytest
import typer
from typer.testing import CliRunner

from tests.support.sensors import broken, healthy
from trimtab_service.cli.backtest import backtest


@pytest.fixture
def run(tmp_path):
    x, y = healthy()
    lines = [",".join(map(str, [*row, label])) for row, label in zip(broken(x, "stuck"), y, strict=True)]
    (tmp_path / "plant.csv").write_text("\n".join(["TI,FI,IDLE,target", *lines]))
    app = typer.Typer()
    app.command()(backtest)
    given = [str(tmp_path / "plant.csv"), "--set", "task=regression", "--set", "spec.high=375"]
    return lambda *more: CliRunner().invoke(app, [*given, *more], catch_exceptions=False).stdout


def test_json_says_how_much_was_doubtful_and_when_it_would_have_warned(run):
    summary = json.loads(run("--json"))
    assert summary["doubtful_share"] == pytest.approx(55 / 470, abs=0.02)
    assert summary["warned_share"] == pytest.approx(55 / 470, abs=0.02)
    assert summary["dead_time_rows"] == 0
    assert [(item["kind"], item["tag"]) for item in summary["would_have_warned"]] == [("faulty_tag", "TI")]


def test_the_text_names_the_tag_and_scores_the_risk(run):
    text = run()
    assert "TI has stopped moving" in text
    assert "Brier score" in text


def test_the_first_line_says_how_the_labels_were_revealed(run):
    assert "labels, each known at the next row" in run().splitlines()[0]
    assert "labels, revealed 50 rows at a time" in run("--label-batch", "50").splitlines()[0]


def test_the_predictions_file_bears_out_the_figures(run, tmp_path):
    summary = json.loads(run("--json", "--label-every", "10", "--predictions", str(tmp_path / "rows.csv")))
    rows = list(csv.DictReader((tmp_path / "rows.csv").read_text().splitlines()))
    answered, scored = [row for row in rows if row["value"]], [row for row in rows if row["scored"] == "true"]

    def error(column):
        return sum(abs(float(row[column]) - float(row["label"])) for row in scored) / len(scored)

    assert [int(row["row"]) for row in rows] == list(range(summary["rows"]))
    assert {"value": summary["mae"], **summary["baselines"]} == pytest.approx(
        {name: error(name) for name in ("value", "last_label", "running_mean", "static_bias")}
    )
    assert summary["gain"]["value"] == pytest.approx(error(summary["gain"]["baseline"]) - error("value"))
    assert summary["doubtful_share"] == sum(row["status"] != "ok" for row in answered) / len(answered) > 0
    assert summary["warned_share"] == sum(row["warned"] == "true" for row in answered) / len(answered) > 0


def test_the_predictions_never_overwrite_the_export(run, tmp_path):
    before = (tmp_path / "plant.csv").read_bytes()
    assert not run("--predictions", str(tmp_path / "plant.csv"))
    assert (tmp_path / "plant.csv").read_bytes() == before
