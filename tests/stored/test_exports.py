"""A model's file from any release can be imported, predicts as well as it did, and goes on learning."""

import json
import lzma
from contextlib import closing
from pathlib import Path

import pytest

from tests.stored.make_exports import ASKED
from tests.stored.replies import is_as_accurate
from tests.support.bench import TESTER, Bench
from tests.support.feeds import plant
from trimtab_service.core.service import Service
from trimtab_service.core.transfer.importing import import_model
from trimtab_service.core.transfer.package import FORMAT
from trimtab_service.settings import Settings

FILES = sorted(Path(__file__).parent.glob("exports/*/*.trimtab.xz"))


def test_every_earlier_format_has_files():
    assert {int(lzma.decompress(file.read_bytes()).split()[1]) for file in FILES} >= set(range(1, FORMAT))


@pytest.mark.parametrize("file", FILES, ids=lambda file: f"{file.parent.name}-{file.name}")
def test_an_exported_model_carries_on(file, tmp_path):
    expected = json.loads(file.with_name(file.name.replace(".trimtab.xz", ".json")).read_text())
    rows, labels = plant(500, task=expected["task"])
    with closing(Service.open(Settings(data_dir=tmp_path))) as service:
        model = Bench(service)
        import_model(service, model.name, lzma.decompress(file.read_bytes()), TESTER)
        answers = model.ask(rows[ASKED])
        assert is_as_accurate(answers, expected["next"], labels[ASKED])
        if not file.name.startswith("auto"):
            assert answers == pytest.approx(expected["next"], rel=1e-6)
        before = model.status()["counts"]["learned"]
        model.teach(rows[ASKED.stop :], labels[ASKED.stop :])
        assert (model.status()["error"], model.status()["counts"]["learned"] > before) == (None, True)
