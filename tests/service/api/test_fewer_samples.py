"""A live model's study is that of its files, at every door."""

import json

import numpy as np
import typer
from typer.testing import CliRunner

from tests.support.api import Remote, ok, refusal
from tests.support.feeds import minute, plant
from trimtab_service.cli.fewer_samples import fewer_samples


def command(*arguments):
    app = typer.Typer()
    app.command()(fewer_samples)
    return CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False).stdout


def test_a_live_model_is_studied_with_its_labs_usual_delay(server, tmp_path):
    (rows, labels), model = plant(240), Remote(server, {"task": "regression", "spec": {"high": 24}})
    assert "no lab results" in refusal(model.get("/fewer-samples"), 409)
    for row in range(0, 240, 4):
        model.predict(rows[row : row + 4])
        ok(model.post("/labels", {"rows": [{"timestamp": minute(row), "value": labels[row]}]}))
        if row == 40:
            assert "needs 15 results" in refusal(model.get("/fewer-samples"), 422)
    sparse = np.where(np.arange(240) % 4, "", np.array(labels, str))
    lines = [",".join(map(str, [*row.values(), label])) for row, label in zip(rows, sparse, strict=True)]
    (tmp_path / "plant.csv").write_text("\n".join(["timestamp,a,b,c,target", *lines]))
    files = tmp_path / "plant.csv", "--set", "task=regression", "--set", "spec.high=24", "--label-delay", 3

    live = json.loads(command("--model", model.name, "--url", server.url, "--json"))
    assert live["taken"]["label_delay"] == 3
    assert live["plans"] == json.loads(command(*files, "--json"))["plans"]
    assert live["conclusions"][0] in command(*files)
    bolder = ok(model.get("/fewer-samples", risk=0.2))
    assert bolder["plans"][0]["margins"][0]["model"] < live["plans"][0]["margins"][0]["model"]
