"""The manual's examples run, its links lead somewhere, and it names every setting."""

import json
import os
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from pydantic import BaseModel

from tests.support.data import data_frame
from tests.support.people import Provider, key_of
from tests.support.processes import Server, environment
from tests.support.servers import program
from trimtab.base.config import ModelConfig
from trimtab.engine.assembly import resolve
from trimtab_service.client import Client
from trimtab_service.settings import Settings

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]
# In this order they make one session with a running service.
WITH_SERVICE = [
    "quick-start.md",
    "history.md",
    "why.md",
    "forecast.md",
    "what-if.md",
    "feeds.md",
    "change-control.md",
    "apply.md",
    "api.md",
    "backup.md",
    "security.md",
]


def blocks(page, *languages):
    found = re.findall(r"^```(\w+)\n(.*?)^```", page.read_text("utf-8"), re.DOTALL | re.MULTILINE)
    return [(language, code) for language, code in found if language in languages]


def run(command, folder, **settings):
    variables = environment(**settings) | {"PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"}
    done = subprocess.run(command, cwd=folder, env=variables, capture_output=True, text=True)
    assert done.returncode == 0, f"{command[-1]}\n{done.stdout}{done.stderr}"
    assert "Error" not in done.stderr
    return done.stdout


@pytest.mark.parametrize(
    "page",
    [page for page in PAGES if blocks(page, "python") and page.name not in WITH_SERVICE],
    ids=lambda page: page.name,
)
def test_the_python_examples_run(page, tmp_path):
    run([sys.executable, "-c", "\n".join(code for _, code in blocks(page, "python"))], tmp_path)


def session(folder, pages, *languages):
    program("curl")
    shells, printed = {"python": [sys.executable, "-c"], "sh": [program("bash"), "-ec"]}, ""
    with Server(data_dir=folder / "trimtab-data") as server:
        for name in pages:
            for language, code in blocks(ROOT / "docs" / name, *languages):
                command = [*shells[language], code.replace("http://127.0.0.1:8000", server.url)]
                printed += run(command, folder, url=server.url)
    return printed


def test_a_new_users_session_runs(tmp_path):
    printed = session(tmp_path, WITH_SERVICE, "python", "sh")
    assert "below that of the best baseline" in printed
    assert '{"accepted":1,"warnings":[]}' in printed


def test_the_readmes_backtest_runs_on_a_real_column(tmp_path):
    frame = data_frame("regression/debutanizer").rename({"target": "C4"})
    frame.write_csv(tmp_path / "export.csv")
    (command,) = re.findall(r"^trimtab backtest[^#]*", (ROOT / "README.md").read_text("utf-8"), re.MULTILINE)
    printed = run([program("bash"), "-ec", command], tmp_path)
    assert "2,394 labels, each known at the next row" in printed.splitlines()[0]
    assert re.search(rf"Hold the last result +{frame['C4'].diff().abs()[50:].mean():.4g}\n", printed)


def test_the_quick_start_runs_on_a_real_column(tmp_path):
    frame = data_frame("regression/debutanizer", 1200).rename({"u1": "TI104", "u2": "FC017"})
    times = np.datetime64("2025-03-21T19:50") - np.arange(1200)[::-1] * np.timedelta64(10, "m")
    frame.drop("target").insert_column(0, pl.Series("Time", times.astype(str))).write_csv(tmp_path / "export.csv")
    lab = [f"S{row},{times[row]},{times[row + 6]},C4,{frame['target'][row]}" for row in range(0, 1190, 12)]
    (tmp_path / "lab.csv").write_text("\n".join(["Sample ID,Sampled At,Reported At,Analysis,Result", *lab]))
    printed = session(tmp_path, ["quick-start.md"], "sh")
    assert "Results scored: 80 of 100." in printed
    assert "butane has 1,200 rows and 100 labels" in printed
    assert '{"accepted":1,"warnings":[]}' in printed


def test_the_guide_takes_a_unit_to_production_under_peoples_names(tmp_path):
    guide, provider, random = ROOT / "docs/test-to-production.md", Provider(), np.random.default_rng(0)
    times, x = (
        np.datetime64("2025-03-01T00:00") + np.arange(600) * np.timedelta64(10, "m"),
        random.normal(size=(2, 600)),
    )
    pl.DataFrame({"Time": times.astype(str), "TI104": x[0], "FC017": x[1]}).write_csv(tmp_path / "export.csv")
    truth = {"C4": 3 + x[0] - x[1], "C5": 1 + 0.08 * x[0]}
    lab = [
        f"S{row},{times[row]},{name},{y[row] + random.normal(0, 0.01):.3f}"
        for row in range(0, 600, 12)
        for name, y in truth.items()
    ]
    (tmp_path / "lab.csv").write_text("\n".join(["Sample ID,Sampled At,Analysis,Result", *lab]))
    (tmp_path / "unit.toml").write_text(blocks(guide, "toml")[0][1])
    program("git")
    with (
        Server(data_dir=tmp_path / "test") as test,
        Server(data_dir=tmp_path / "production", **provider.settings) as production,
        provider.running(tmp_path, production.url),
    ):
        engineer, approver = (key_of(production.url, login) for login in ("engineer", "approver"))
        start = "git init -q; git config user.name Engineer; git config user.email engineer@plant.example\n"
        start += f"TEST={test.url} PRODUCTION={production.url} ENGINEER_KEY={engineer} APPROVER_KEY={approver}\n"
        printed = run([program("bash"), "-ec", start + "".join(code for _, code in blocks(guide, "sh"))], tmp_path)
        with Client(production.url, key=approver) as client:
            audit, equation = (client.request("GET", "c5", path) for path in ("/audit", "/equation"))
    assert "version 1 goes on serving as it is until you approve" in printed
    steps = [(entry["action"], entry["who"]) for entry in audit["audit"] if entry["who"]]
    assert steps == [
        ("import", "engineer"),
        ("configure", "engineer"),
        ("configure", "engineer"),
        ("promote", "approver"),
    ]
    assert equation["gains"]["TI104"] == pytest.approx(0.05)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))
def test_links_and_json_are_sound(page):
    for target in re.findall(r"\]\((?!https?:)([^)]+)\)", page.read_text("utf-8")):
        path, _, anchor = target.partition("#")
        linked = page.parent / path if path else page
        assert linked.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.*)", linked.read_text("utf-8"), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", text.lower()).replace(" ", "-") for text in headings], target
    for _, code in blocks(page, "json"):
        if "task" in (given := json.loads(code)):
            resolve(given)


def test_every_setting_is_in_the_manual():
    keys = []
    for name, field in ModelConfig.model_fields.items():
        section = isinstance(field.default, BaseModel)
        keys += [f"{name}.{key}" for key in field.annotation.model_fields] if section else [name]
    variables = [f"TRIMTAB_{name.upper()}" for name in Settings.model_fields]
    for page, names in (("configuration.md", keys), ("operations.md", variables)):
        text = (ROOT / "docs" / page).read_text("utf-8")
        assert [name for name in names if f"`{name}`" not in text] == []
