import runpy

from trimtab.base.compiling import COMPILING, told_of_compiling


def test_a_person_is_told_once_of_compiling_and_not_when_the_cache_serves(tmp_path):
    loops = "\n".join(f"@compiled\ndef {name}(x): return x + 1" for name in "fg")
    (file := tmp_path / "loops.py").write_text(f"from trimtab.base.arrays import compiled\n{loops}")
    for wanted in ([COMPILING], []):
        told = []
        with told_of_compiling(told.append):
            module = runpy.run_path(str(file), run_name=__name__)
            assert module["g"](module["f"](1)) == 3
        assert told == wanted
