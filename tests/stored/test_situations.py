"""A database in every state that a plant can leave it in opens whole, and each model carries on as well as before."""

import shutil
from pathlib import Path

import pytest

from tests.stored.loading import expectations, load_postgres, load_sqlite
from tests.stored.over_http import HISTORIES, Model, opened, secret
from tests.stored.replies import differences, error_of, facts_in, is_as_accurate
from tests.support.api import refusal

FOLDER = Path(__file__).parent / "situations"
SQLITE = sorted(FOLDER.glob("*/sqlite.db.xz"))
FILES = sorted([*SQLITE, *FOLDER.glob("*/postgres.sql.xz")])
STEADY = "designed"


def _name(file):
    return f"{file.parent.name}-{file.name.partition('.')[0]}"


def _lost_facts(site, file, only_histories=False):
    for name, steps in expectations(file)["sequels"]["read"].items():
        for step in steps:
            route = step["request"]["route"]
            if step["status"] == 200 and (not only_histories or route.rpartition("/")[2] in HISTORIES):
                reply = Model(site, name).send(**step["request"])
                then = facts_in(route, step["reply"])
                if only_histories:
                    then = _without_what_work_changes(then)
                yield from [f"{name} {route} {line}" for line in differences(then, reply.json(), "", only_histories)][
                    :2
                ]


def _without_what_work_changes(then):
    """The worker thins out old versions, and a model that was behind learns the rest of its labels."""
    return {
        history: [{key: value for key, value in item.items() if key != "restorable"} for item in items]
        for history, items in then.items()
        if history in HISTORIES
    }


def _predictions(name, reply):
    return reply["models"][name]["predictions"] if "models" in reply else reply["predictions"]


def _late_rows(model):
    """A shared feed's rows now wait two intervals for any of its tags, and this one has gained a slow one."""
    return 2 if model.name == "shared" else 0


def _shortfalls(model, steps):
    """Each request is answered as it was, and the `ok` predictions are as good. `steady`'s first are the same."""
    then, now, labels, is_first = [], [], [], model.name == STEADY
    is_fair = True
    for number, step in enumerate(steps):
        request, reply = step["request"], model.send(**step["request"])
        if reply.status_code != step["status"]:
            yield f"step {number}, {request['route']}: {step['status']} became {reply.status_code} {reply.text[:300]}"
            return
        if request["route"].endswith("/batches") and reply.is_success:
            old, new = (
                [item["value"] for item in _predictions(model.name, each)] for each in (step["reply"], reply.json())
            )
            pairs = zip(old, new, strict=False)
            if not 0 <= len(old) - len(new) <= _late_rows(model) or any(a is not None and b is None for a, b in pairs):
                yield f"step {number}: {old} became {new}"
                return
            if request["body"]["batch_id"] == "last" and new != old:
                yield f"step {number}: a batch that was sent again got other predictions"
            elif is_first and request["body"]["batch_id"] != "last":
                is_first = False
                if new != pytest.approx(old, rel=1e-9):
                    yield f"step {number}: the equation gave {new}, not {old}"
            issued = _predictions(model.name, reply.json())
            for row, before, after, item in zip(request["body"]["rows"], old, new, issued, strict=False):
                if "target" in row and before is not None and item["status"] == "ok" and "models" not in step["reply"]:
                    then, now, labels = [*then, before], [*now, after], [*labels, row["target"]]
        model.work()
        # Once a person has released a tenfold slip, or gone back into a step, the error is a matter of luck.
        is_fair &= not request["route"].endswith("/release") and (model.name, request["route"]) != (
            "stepped",
            "/rollback",
        )
    if is_fair and labels and not is_as_accurate(now, then, labels):
        yield f"it is less accurate: {error_of(then, labels):.3g} became {error_of(now, labels):.3g}"
    status, before = model.get(), steps[-1]["reply"]
    for key in ("frozen", "error", "challengers"):
        if status[key] != before[key]:
            yield f"{key}: {before[key]} became {status[key]}"
    if (
        not 0 <= before["counts"]["rows"] - status["counts"]["rows"] <= _late_rows(model)
        or status["counts"]["learned"] < 0.9 * before["counts"]["learned"]
    ):
        yield f"{before['counts']} became {status['counts']}"


def _sequel(site, file, sequel):
    steps = expectations(file)["sequels"][sequel]
    return [f"{name}, {line}" for name in steps for line in _shortfalls(Model(site, name), steps[name])]


def _rebuild(site, file):
    for name in expectations(file)["sequels"]["read"]:
        Model(site, name).work()


@pytest.fixture(scope="module")
def rebuilt(tmp_path_factory):
    """The folder of each SQLite set once it has been upgraded, to be copied."""
    folders = {}

    def folder_of(file):
        if file not in folders:
            folders[file] = tmp_path_factory.mktemp("rebuilt")
            with opened(expectations(file)["now"], **load_sqlite(file, folders[file])) as site:
                _rebuild(site, file)
        return folders[file]

    return folder_of


@pytest.fixture
def site(file, request, tmp_path):
    if file in SQLITE:
        settings = load_sqlite(file, tmp_path)
    else:
        settings = load_postgres(file, request.getfixturevalue("postgres"))
    with opened(expectations(file)["now"], **settings) as opened_site:
        yield opened_site


@pytest.mark.parametrize("file", FILES, ids=_name)
def test_facts_survive_exactly_and_each_model_carries_on(site, file, caplog):
    assert not (found := list(_lost_facts(site, file))), "\n".join(found)
    _rebuild(site, file)
    assert not (found := list(_lost_facts(site, file, only_histories=True))), "\n".join(found)
    assert not (found := _sequel(site, file, "carry_on")), "\n".join(found)
    assert [record.message for record in caplog.records if record.levelname != "INFO"] == []


@pytest.mark.parametrize("sequel", ["roll_back", "retest"])
@pytest.mark.parametrize("file", SQLITE, ids=_name)
def test_the_past_from_before_the_upgrade_can_be_changed(file, sequel, rebuilt, tmp_path):
    with opened(expectations(file)["now"], data_dir=shutil.copytree(rebuilt(file), tmp_path / "data")) as site:
        assert not (found := _sequel(site, file, sequel)), "\n".join(found)


@pytest.mark.parametrize("file", FILES, ids=_name)
def test_keys_keep_their_limits_and_a_deleted_model_stays_deleted(site, file):
    def status(key, method, route):
        return site.http.request(method, f"/v1/models/{route}", headers={"X-API-Key": secret(key)}).status_code

    assert status("narrow", "GET", "lab") == 200
    assert status("narrow", "GET", "frozen") == status("narrow", "DELETE", "lab") == 403
    if "shared" in expectations(file)["sequels"]["read"]:
        collector = {"X-API-Key": secret("collector")}
        assert site.http.get("/v1/feeds/unit", headers=collector).status_code == 200
        assert status("collector", "GET", "lab") == 403
    assert status("revoked", "GET", "lab") == 401
    assert status("kept", "GET", "deleted") == 404
    successor = Model(site, "deleted")
    successor.configure({"task": "regression"})
    refusal(successor.send("GET", "/predictions", after=expectations(file)["deleted_cursor"]), 410)


def test_a_reply_may_gain_fields_and_a_history_items():
    assert list(differences({"labels": [{"value": 1.0}]}, {"labels": [{"value": 1.0, "new": 2}, {}]}, "", True)) == []


@pytest.mark.parametrize(
    ("then", "now"),
    [
        ({"value": 1.0, "next": "a"}, {"value": 1.0}),
        ({"value": 1.0}, {"value": 1 + 1e-12}),
        ({"value": True}, {"value": 1}),
        ({"labels": [1, 2]}, {"labels": [1]}),
        ({"labels": [1]}, {"labels": [1, 2]}),
    ],
)
def test_a_loss_or_a_change_of_a_fact_is_found(then, now):
    assert len(list(differences(then, now))) == 1


def test_a_loss_of_accuracy_is_found():
    assert is_as_accurate([1.11, 2.11], [1.1, 2.1], [1.0, 2.0])
    assert not is_as_accurate([1.2, 2.2], [1.1, 2.1], [1.0, 2.0])
    assert not is_as_accurate(["a", "a"], ["a", "b"], ["a", "b"])
