"""Nothing else runs the benchmarks, so a renamed function could break one unseen."""

import importlib
from pathlib import Path

import pytest

COMMANDS = sorted(path.stem for path in (Path(__file__).parents[1] / "benchmarks").glob("[a-z]*.py"))
COMMANDS += [f"service.{name}" for name in ("growth", "history", "pace", "replays", "speed")]


@pytest.mark.parametrize("name", COMMANDS)
def test_a_benchmark_imports(name):
    assert importlib.import_module(f"benchmarks.{name}").__doc__
