import importlib
import sys

import trimtab

CALLER = """
from trimtab.base.arrays import compiled
from trimtab.upgraded.callee import OFFSET, scaled

@compiled
def answer(x):
    return scaled(x) + OFFSET
"""
CALLEE = """
from trimtab.base.arrays import compiled
OFFSET, _GAIN = {offset}, {gain}

@compiled
def scaled(x):
    return x {operator} _GAIN
"""


def test_a_cached_function_follows_changes_in_other_files_and_is_otherwise_reused(tmp_path, monkeypatch):
    (folder := tmp_path / "upgraded").mkdir()
    (folder / "caller.py").write_text(CALLER)
    monkeypatch.setattr(trimtab, "__path__", [*trimtab.__path__, str(tmp_path)])
    monkeypatch.setattr(sys, "dont_write_bytecode", True)

    def release(**parts):
        (folder / "callee.py").write_text(CALLEE.format(**parts))
        importlib.invalidate_caches()
        answer = importlib.import_module("trimtab.upgraded.caller").answer
        value = answer(10)
        for name in ("", ".caller", ".callee"):
            del sys.modules[f"trimtab.upgraded{name}"]
        return value, bool(answer.stats.cache_hits)

    assert release(offset=1, gain=2, operator="*") == (21, False)
    assert release(offset=1, gain=2, operator="*") == (21, True)
    assert release(offset=5, gain=2, operator="*") == (25, False)
    assert release(offset=5, gain=30, operator="*") == (305, False)
    assert release(offset=5, gain=30, operator="+") == (45, False)
