"""`trimtab apply` and `trimtab dump`, against a running service."""

import re
import tomllib
import uuid
from pathlib import Path

import pytest
from typer.testing import CliRunner

from tests.support.api import Remote, ok, refusal
from tests.support.bench import TESTER, FeedBench
from tests.support.feeds import plant
from trimtab.base.errors import TrimtabError
from trimtab_service.cli.main import app
from trimtab_service.core.admin.applying import Unit, apply, describe_unit
from trimtab_service.core.admin.keys import Caller
from trimtab_service.core.errors import ForbiddenError

MANUAL = (Path(__file__).parents[3] / "docs/apply.md").read_text()
(EXAMPLE,) = re.findall(r"```toml\n(.*?)```", MANUAL, re.DOTALL)
ADMIN = Caller(None, "admin")


class UnitFile:
    """The manual's example, with names of its own."""

    def __init__(self, server, folder):
        self.server, self.path, self.feed = server, folder / "unit.toml", f"unit-{uuid.uuid4().hex[:8]}"
        self.text = EXAMPLE.replace("column", self.feed).replace("[models.", f"[models.{self.feed}-")
        self.c4, self.c5 = (Remote(server, name=f"{self.feed}-{name}") for name in ("c4", "c5"))

    def run(self, *arguments):
        done = CliRunner().invoke(app, [*map(str, arguments), "--url", self.server.url], catch_exceptions=False)
        assert done.exit_code == 0, done.output
        return done.stdout

    def apply(self, *arguments, text=None):
        self.path.write_text(text or self.text, "utf-8-sig")
        return self.run("apply", self.path, *arguments)

    def teach(self):
        rows, labels = plant(100)
        named = [
            {"timestamp": row["timestamp"], "ti104": row["a"], "FC017": row["b"] + 50, "C4": label, "C5": label}
            for row, label in zip(rows, labels, strict=True)
        ]
        ok(self.server.http.post(f"/v1/feeds/{self.feed}/batches", json={"rows": named}))
        return [model.settle() for model in (self.c4, self.c5)]

    def audit(self):
        return [entry for model in (self.c4, self.c5) for entry in ok(model.get("/audit"))["audit"]]


def test_a_file_is_checked_applied_once_changed_and_written_back(server, tmp_path):
    unit = UnitFile(server, tmp_path)
    checked = unit.apply("--check")
    assert f"Create the model {unit.c5.name}\n  task: regression\n" in checked
    assert "3 to create, 0 to change, 0 unchanged" in checked
    with pytest.raises(TrimtabError, match="--reason"):
        unit.apply()
    assert "needs a `reason`" in refusal(server.http.post("/v1/apply", json=tomllib.loads("[feeds.x]")), 422)
    assert (unit.c4.get().status_code, server.http.get(f"/v1/feeds/{unit.feed}").status_code) == (404, 404)

    assert unit.apply("--reason", "MOC 1").splitlines()[:-1] == checked.replace("Create ", "Created ").splitlines()[:-1]
    _, c5 = unit.teach()
    assert (c5["config"]["params"]["gains"], c5["config"]["approval"]) == ({"TI104": [0, None]}, "gains")
    audit = unit.audit()
    assert [entry["reason"] for entry in audit] == ["MOC 1"] * 2
    assert "The service matches the file" in unit.apply("--reason", "Again")
    assert unit.audit() == audit

    tighter = unit.text.replace("[0, inf]", "[0, 0.05]")
    (printed,) = re.findall(r"```text\nChange the model c5\n(.*?)0 to create", MANUAL, re.DOTALL)
    printed = printed.replace("version 12", f"version {c5['version']}")
    assert printed in unit.apply("--check", text=tighter)
    assert unit.audit() == audit
    assert printed in unit.apply("--reason", "MOC 2", text=tighter)
    assert unit.c5.settle()["version"] == c5["version"]

    assert (
        unit.c5.name
        in unit.apply("--reason", "One", text=tighter.split(f"[models.{unit.c5.name}]")[0]).splitlines()[-2]
    )
    unit.apply("--reason", "Back")
    for name in ("dumped.toml", "dumped.json"):
        unit.run("dump", tmp_path / name, "--feed", unit.feed)
        assert "The service matches the file" in unit.run("apply", tmp_path / name, "--check")
    dumped = tomllib.loads((tmp_path / "dumped.toml").read_text())
    assert dumped["feeds"] == tomllib.loads(unit.text)["feeds"]
    assert dumped["models"][unit.c5.name]["params"] == {"gains": {"TI104": [0, float("inf")]}}


def test_one_refusal_leaves_everything_as_it_was_and_each_is_named(server, tmp_path):
    unit = UnitFile(server, tmp_path)
    unit.apply("--reason", "First")
    unit.teach()
    before = ok(server.http.get("/v1/settings")), unit.audit()
    text = unit.text.replace("Europe/Amsterdam", "UTC").replace("mol%", "wt%").replace('"C5"', '"C6"')
    text += f'[models.{unit.feed}-a]\ntarget = "new"\n[models.{unit.feed}-z]\nunit = "%"\n'
    with pytest.raises(
        TrimtabError, match=r"(?s)Nothing was changed.*-c5: `target` cannot.*-z: .*Did you mean 'units'"
    ):
        unit.apply("--reason", "Second", text=text)
    assert (ok(server.http.get("/v1/settings")), unit.audit()) == before
    with pytest.raises(TrimtabError, match="Did you mean 'models'"):
        unit.apply("--check", text="[model.c4]")


@pytest.mark.parametrize(
    "config",
    [
        {"task": "regression", "strategy": "SAM2", "batch_size": 50, "input": {"ranges": {"a.b": [None, 3]}}},
        {
            "task": "classification",
            "algorithm": "dwm",
            "input": {"running": [{"tag": "a", "equals": 0}], "missing": [0]},
        },
        {"task": "regression", "algorithm": "steady", "spec": {"low": 0}, "analyser": {"tag": "AI"}, "correction": 1},
    ],
)
def test_what_is_written_from_one_service_makes_the_same_model_on_another(service, config):
    feed = FeedBench(service, {"input": {"missing": [0]}})
    model = feed.add(config)
    (settings,) = describe_unit(service, ADMIN, feed.name)["models"].values()
    apply(service, Unit(models={(name := f"{model.name}-copy"): settings}), ADMIN, TESTER)
    assert type(model)(service, name=name).status()["config"] == model.status()["config"]


def test_a_key_applies_and_sees_only_what_it_is_for(service):
    ours, theirs = FeedBench(service), FeedBench(service)
    foreign, caller = theirs.add({"task": "regression"}), Caller("unit", "admin", models=(), feeds=(ours.name,))
    own = {f"{ours.name}-new": {"task": "regression", "feed": ours.name}}
    for unit in (
        Unit(feeds={theirs.name: {}}, models=own),
        Unit(models=own | {foreign.name: {"task": "regression", "feed": ours.name}}),
        Unit(models=own | {"zz": {"task": "regression", "feed": theirs.name}}),
        Unit(models=own | {"zz": {"task": "regression"}}),
    ):
        with pytest.raises(ForbiddenError):
            apply(service, unit, caller, TESTER)
    for action in ("create", "none"):
        applied = apply(service, Unit(feeds={ours.name: {}}, models=own), caller, TESTER)
        assert ([step["action"] for step in applied["steps"]], applied["other_feeds"]) == (["none", action], [])
    assert describe_unit(service, caller, None) == {"feeds": {ours.name: {}}, "models": {}}
