"""What any release stored opens whole, and the model carries on from it."""

import json
import lzma
from contextlib import closing
from pathlib import Path

import pytest

from tests.stored.make import CONFIGS, SECRET, contents
from tests.stored.replies import differences, is_as_accurate, label_facts
from tests.support.bench import TESTER, Bench
from tests.support.feeds import labelled, plant
from trimtab.algorithms.registry import _OURS
from trimtab_service.core.admin.keys import Keyring
from trimtab_service.core.models import rollback
from trimtab_service.core.upgrade.starting import open_upgraded
from trimtab_service.settings import Settings

FILES = sorted(Path(__file__).parent.glob("*/*.db.xz"))


def test_every_algorithm_has_stored_data():
    assert {file.name.removesuffix(".db.xz") for file in FILES} >= CONFIGS.keys() >= _OURS.keys()


@pytest.mark.parametrize("file", FILES, ids=lambda file: f"{file.parent.name}-{file.name}")
def test_stored_data_opens_whole_and_carries_on(file, tmp_path, caplog):
    (tmp_path / "trimtab.db").write_bytes(lzma.decompress(file.read_bytes()))
    expected = json.loads(lzma.decompress(file.with_name(file.name.replace(".db.", ".json.")).read_bytes()))
    with closing(open_upgraded(Settings(data_dir=tmp_path))) as service:
        model, keyring = Bench(service, name="stored"), Keyring(service)
        keyring.refresh()
        assert keyring.identify(SECRET).name == "kept"
        facts = expected["contents"] | {"labels": list(map(label_facts, expected["contents"]["labels"]))}
        assert list(differences(facts, contents(model))) == []

        rows, labels = plant(400, task=expected["task"])
        resent = model.post(labelled(rows[390:], labels[390:]), batch_id="last")
        assert resent["predictions"] == model.predictions()[390:]
        rows, labels = plant(420, task=expected["task"])
        answers = model.ask(rows[400:])
        if file.name.startswith("steady"):
            assert answers == pytest.approx(expected["next"], rel=1e-9)
        assert is_as_accurate(answers, expected["next"], labels[400:])
        rows, labels = plant(520, task=expected["task"])
        before = model.status()["counts"]["learned"]
        model.teach(rows[420:], labels[420:])
        status = model.status()
        assert (status["error"], status["counts"]["learned"] > before) == (None, True)
        rollback.roll_back(service, model.name, 2, TESTER)
        assert model.status()["counts"]["learned"] == 100
        # The exclusion was made since, and holds.
        assert (model.work()["error"], model.labels()[11]["outcome"]) == (None, "excluded")
        assert None not in model.ask(plant(530, task=expected["task"])[0][520:])
        assert [record.message for record in caplog.records if record.levelname != "INFO"] == []
