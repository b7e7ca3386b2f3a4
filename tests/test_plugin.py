"""The plugin of docs/library.md, installed as that page says."""

import re
import sys
import tomllib
from pathlib import Path

import numpy as np
import pytest

from tests.support.api import Remote
from tests.support.backtests import in_batches
from tests.support.feeds import values
from tests.support.plants import joined, plane
from tests.support.processes import Server
from trimtab import ConfigError, Table
from trimtab.algorithms.registry import algorithm_class
from trimtab.base import snapshot
from trimtab.estimators.sklearn import AdaptiveRegressor
from trimtab.strategies.adapter import StrategyAdapter

PAGE = (Path(__file__).parents[1] / "docs" / "library.md").read_text("utf-8")
SOURCE, PROJECT = re.findall(r"```(?:python|toml)\n(.*?)```", PAGE.partition("## Your own algorithm")[2], re.DOTALL)
CONFIG = {"task": "regression", "algorithm": "shifting-line"}
# The level jumps in the third batch, and the slopes turn round in the fifth.
X, Y = joined([plane(seed, 50, level=10 * (seed >= 2)) for seed in range(7)])
X[200:] *= -1
TABLE = Table(("a", "b", "c"), X, targets=Y.tolist())


@pytest.fixture
def install(tmp_path, monkeypatch):
    def install(source=SOURCE):
        ((group, entries),) = tomllib.loads(PROJECT)["project"]["entry-points"].items()
        metadata = tmp_path / "shifting_line-1.0.dist-info"
        metadata.mkdir()
        (metadata / "METADATA").write_text("Name: shifting-line\nVersion: 1.0\n")
        (metadata / "entry_points.txt").write_text("\n".join([f"[{group}]", *map(" = ".join, entries.items())]))
        (tmp_path / "shifting_line.py").write_text(source)
        monkeypatch.syspath_prepend(tmp_path)

    yield install
    sys.modules.pop("shifting_line", None)
    algorithm_class.cache_clear()


def test_it_gets_xvselect_and_says_why(install):
    install()
    result = in_batches(CONFIG, TABLE)
    notes = [note for note in result.notes if note["kind"] == "adaptation"]
    assert notes[1]["losses"]["SHIFT"] < 0.1 < 9 < notes[1]["losses"]["KEEP"]
    assert notes[3]["mechanism"] == "REFIT"
    assert "Fit a new line to this batch alone." in notes[3]["message"]
    assert result.errors()[-100:].mean() < 0.1


def test_it_gets_correction(install):
    install()
    frozen, corrected = (in_batches(CONFIG | {"strategy": "KEEP", "correction": steps}, TABLE) for steps in (0, 1))
    assert corrected.errors()[-50:].mean() < 0.1 < 5 < frozen.errors()[-50:].mean()


def test_its_state_is_stored_and_it_works_as_an_estimator(install):
    install()
    adapter, state = StrategyAdapter(algorithm_class("shifting-line")()), None
    for seed in range(3):
        state = snapshot.loads(snapshot.dumps(adapter.learn_batch(state, plane(seed)).state))
    np.testing.assert_allclose(state.deployed.slopes, [1, 2, 3], atol=0.05)
    assert AdaptiveRegressor("shifting-line").fit(X, Y).score(X[-50:], Y[-50:]) > 0.99


def test_the_service_runs_it_and_loads_it_after_a_restart(install, tmp_path, monkeypatch):
    install()
    monkeypatch.setenv("PYTHONPATH", str(tmp_path))
    rows = [dict(zip("abc", row, strict=True)) for row in X.tolist()]
    with Server(data_dir=tmp_path / "data") as server:
        model = Remote(server, CONFIG)
        issued = model.teach(rows[:200], Y[:200].tolist())
        server.kill()
        server.start()
        server.wait_until_ready()
        issued += model.teach(rows[200:], Y[200:].tolist())
    assert values(issued)[50:] == in_batches(CONFIG, TABLE).predicted[50:].tolist()


@pytest.mark.parametrize(
    ("old", "new", "complaint"),
    [
        ("import numpy as np", "import numpy_gone as np", "cannot be loaded: No module named 'numpy_gone'"),
        ("(Algorithm[Line])", "", "not a subclass"),
        ("min_rows = 10", "choices = ('KEPE',)", r"one or more of its mechanisms .* not \['KEPE'\]"),
        ("x @ state.slopes", "x @ state.slopes[:, None]", r"gave the shape \((\d+), 1\). It must be \(\1,\)"),
    ],
)
def test_a_faulty_one_is_refused_with_the_cause(install, old, new, complaint):
    install(SOURCE.replace(old, new))
    with pytest.raises(ConfigError, match=complaint):
        in_batches(CONFIG, TABLE)


def test_a_misspelt_name_suggests_the_plugin(install):
    install()
    with pytest.raises(ConfigError, match="Did you mean 'shifting-line'"):
        in_batches(CONFIG | {"algorithm": "shifting_line"}, TABLE)
