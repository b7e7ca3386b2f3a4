"""Export and import."""

import pickle

import pytest

from tests.support.bench import TESTER, Bench, FeedBench, restarted
from tests.support.feeds import labelled, minute, plant, values
from trimtab import InputError
from trimtab.base import snapshot
from trimtab.base.snapshot import Foreign
from trimtab_service.core.errors import ConflictError
from trimtab_service.core.log.spans import Span
from trimtab_service.core.models import exclusions, releasing
from trimtab_service.core.queries.design import equation
from trimtab_service.core.transfer.exporting import export_model
from trimtab_service.core.transfer.importing import import_model

STEADY = {"task": "regression", "algorithm": "steady", "derived": {"ab": "a * b"}, "params": {"ramp": 30}}


def exported(model):
    return export_model(model.service, model.name, TESTER)


def imported(service, file):
    model = Bench(restarted(service))
    import_model(model.service, model.name, file, TESTER)
    return model


def said(predictions):
    return [[one.get(key) for key in ("row", "value", "lower", "status")] for one in predictions]


@pytest.fixture(scope="module")
def file(service):
    model = Bench(service, STEADY)
    model.teach(*plant(100))
    return exported(model)


@pytest.mark.parametrize(
    "config",
    [
        STEADY,
        {"task": "regression", "input": {"interval": "1m"}},
        {"task": "regression", "algorithm": "sable"},
        {"task": "classification"},
    ],
    ids=["steady", "auto", "sable", "classifier"],
)
def test_the_imported_model_predicts_and_learns_as_the_original(service, config):
    original, (rows, labels) = Bench(service, config), plant(330, task=config["task"])
    rows[0] = {tag: value for tag, value in rows[0].items() if tag != "b"}
    original.teach(rows[:170], labels[:170])
    copy = imported(service, exported(original))
    assert copy.status()["config"] == original.status()["config"]
    ends = []
    for model in (original, copy):
        issued = model.teach(rows[170:300], labels[170:300])
        model.label({"timestamp": minute(200), "value": labels[201]})
        model.do(exclusions.exclude, Span(minute(210), minute(215)))
        ends.append(said(issued + model.post(rows[300:])["predictions"]))
    assert ends[0] == ends[1]
    assert copy.status()["error"] is None
    assert copy.status()["counts"]["learned"] == original.status()["counts"]["learned"]


def test_a_frozen_model_on_a_shared_feed_travels_as_it_is_served(service):
    feed, (rows, labels) = FeedBench(service), plant(220)
    original = feed.add(STEADY)
    feed.post(labelled(rows[:100], labels[:100]))
    feed.work()
    original.do(releasing.freeze)
    feed.post(labelled(rows[100:200], [label + 5 for label in labels[100:200]]))
    feed.work()
    copy = imported(service, exported(original))
    assert equation(service, copy.name).formula == equation(service, original.name).formula
    assert copy.ask(rows[200:]) == values(feed.post(rows[200:])["models"][original.name]["predictions"])
    assert (copy.status()["mode"], copy.status()["config"]["feed"]) == ("frozen", None)


def test_an_imported_model_is_rebuilt_from_its_own_labels_when_its_settings_change(service, file):
    original, (rows, labels) = Bench(service, STEADY), plant(120)
    original.teach(*plant(100))
    both, changed = (
        (original, imported(service, file)),
        STEADY | {"params": {"bias_step": 0.1, "gains": {"a": [0, 0.5]}}},
    )
    for model in both:
        model.configure(changed)
        model.teach(rows[100:], labels[100:])
    assert both[1].status()["counts"]["learned"] == 120
    assert equation(service, both[1].name).gains == equation(service, original.name).gains
    assert equation(service, both[1].name).gains["a"] <= 0.5


def test_a_learner_of_another_library_travels_without_its_pickle(service):
    model = Bench(service, {"task": "classification", "algorithm": "paired", "learner": "hoeffding-tree"})
    with pytest.raises(ConflictError, match="not been fitted"):
        exported(model)
    model.teach(*plant(50, task="classification"))
    file, probe = exported(model), plant(80, task="classification")[0][50:]
    assert not snapshot.holds_pickle(file.split(b"\n", 2)[2])
    assert imported(service, file).ask(probe) == model.ask(probe)


def signed(header, stored):
    rest = header + b"\n" + stored
    return f"trimtab-model 1 {snapshot.digest(rest)}\n".encode() + rest


def test_a_damaged_foreign_or_newer_file_is_refused_and_nothing_is_unpickled(service, file, monkeypatch):
    _, header, stored = file.split(b"\n", 2)
    monkeypatch.setattr(pickle, "loads", lambda _: pytest.fail("unpickled"))
    cases = {
        b"": "not a model's file",
        b"time,a,b\n": "not a model's file",
        file[:-9]: "damaged or incomplete",
        file[:-9] + b"x" * 9: "damaged or incomplete",
        file.replace(b"trimtab-model 2", b"trimtab-model 3", 1): "format 3",
        signed(b"{}", stored): "header",
        signed(header, b"junk"): "cannot be used",
        signed(header, snapshot.dumps((1, 2))): "holds no model",
        signed(header, snapshot.dumps(Foreign([1], "river"))): "pickled object",
        signed(header.replace(b'"a * b"', b'"a * d"'), stored): "tags are not those",
        signed(header.replace(b'"release":"', b'"release":"9').replace(b'"seed"', b'"new"'), stored): "upgrade first",
    }
    for content, message in cases.items():
        with pytest.raises(InputError, match=message):
            import_model(service, "refused", content, TESTER)
    import_model(service, "refused", file, TESTER)
    with pytest.raises(ConflictError, match="already a model"):
        import_model(service, "refused", file, TESTER)
