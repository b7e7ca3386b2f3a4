"""Damage, failing batches, upgrades and old age."""

from contextlib import closing
from dataclasses import replace

import pytest
from alembic.autogenerate import compare_metadata
from alembic.runtime.migration import MigrationContext
from sqlalchemy import func, select, text, update

from tests.support.bench import Bench, restarted
from tests.support.feeds import labelled, minute, plant, values
from tests.support.servers import eventually
from trimtab.base import snapshot
from trimtab.base.errors import TrimtabError
from trimtab.engine.engine import Engine
from trimtab_service.core.admin import backups
from trimtab_service.core.admin.keys import create_key, list_keys, revoke_key
from trimtab_service.core.advance import retention
from trimtab_service.core.advance.commit import commit, record_failure
from trimtab_service.core.advance.compute import compute
from trimtab_service.core.errors import ConflictError, ExpiredError, OverloadedError
from trimtab_service.core.log.lookup import look_up
from trimtab_service.core.log.spans import Span
from trimtab_service.core.models import releasing, rollback
from trimtab_service.core.queries import cursors, predictions
from trimtab_service.core.service import Service
from trimtab_service.settings import Settings
from trimtab_service.storage import database, schema, snapshots

SABLE = {"task": "regression", "algorithm": "sable"}
ROWS, LABELS = plant(300, timed=False)


def twins(service, config=SABLE):
    pair = Bench(service, config), Bench(service, config)
    rows, labels = plant(150, task=config["task"], timed=False)
    for model in pair:
        model.teach(rows, labels)
    return pair


def count(service, table, **where):
    with service.db.read() as connection:
        return connection.execute(select(func.count()).select_from(table).filter_by(**where)).scalar_one()


def test_the_migrations_make_the_schema_that_the_code_expects(service):
    with service.db.read() as connection:
        assert compare_metadata(MigrationContext.configure(connection), schema.metadata) == []


def test_a_newer_schema_is_refused(new_storage):
    settings = Settings(**new_storage())
    with closing(Service.open(settings)) as service, service.db.write() as connection:
        connection.execute(text("UPDATE alembic_version SET version_num = '9999'"))
    with pytest.raises(TrimtabError, match="written by a newer Trimtab"):
        Service.open(settings)


def test_a_writer_that_stalls_halfway_through_a_statement_is_ended(postgres, monkeypatch):
    monkeypatch.setattr(database, "_WAIT_SECONDS", 1)
    monkeypatch.setattr(database, "_BRIEF_SECONDS", 1)
    with closing(Service.open(Settings(database_url=postgres.new_url()))) as service:
        model = Bench(service, SABLE)
        with pytest.raises(database.StorageError), service.db.write() as stalled:
            wire = stalled.connection.driver_connection.pgconn
            stalled.execute(update(schema.models).values(frozen=True))
            wire.enter_pipeline_mode()
            wire.send_query_params(b"SELECT 1", [])
            wire.flush()
            eventually(lambda: model.post(ROWS[:1]), 20, ignoring=database.StorageError)
            wire.finish()
        assert not model.status()["frozen"]


def test_lost_correction_candidates_are_recomputed(service):
    model, twin = twins(service, SABLE | {"correction": 2})
    model.service = restarted(service)
    assert model.teach(ROWS[150:], LABELS[150:]) == twin.teach(ROWS[150:], LABELS[150:])


def test_of_two_workers_that_did_the_same_work_only_one_commits(service):
    model, twin = twins(service)
    model.post(labelled(ROWS[150:200], LABELS[150:200]))
    first, second = compute(service, model.id), compute(restarted(service), model.id)
    commit(service, first)
    model.teach(ROWS[200:250], LABELS[200:250])
    commit(service, second)
    twin.teach(ROWS[150:250], LABELS[150:250])
    assert (model.work()["version"], model.ask(ROWS[250:])) == (5, twin.ask(ROWS[250:]))


@pytest.mark.parametrize("frozen", [False, True])
def test_damaged_snapshots_are_never_loaded_and_the_model_is_rebuilt(service, frozen):
    model, twin = twins(service)
    if frozen:
        model.do(releasing.freeze)
    with service.db.write() as connection:
        connection.execute(update(schema.parts).filter_by(model_id=model.id).values(data=b"damaged"))
    model.service = restarted(service)
    assert "being rebuilt" in model.post(ROWS[150:160])["warnings"][0]["message"]
    model.work()
    model.service = restarted(service)
    assert values(model.predictions()[150:]) == twin.ask(ROWS[150:160])
    assert (model.ask(ROWS[160:]), model.status()["frozen"]) == (twin.ask(ROWS[160:]), frozen)


def test_a_damaged_memory_of_the_last_rows_is_made_again(service):
    model, twin = twins(service, {"task": "regression"})
    with service.db.write() as connection:
        connection.execute(update(schema.memories).filter_by(model_id=model.id).values(data=b"damaged"))
    model.service = restarted(service)
    assert model.ask(ROWS[150:]) == twin.ask(ROWS[150:])


def test_a_river_upgrade_leads_to_a_rebuild(service, monkeypatch):
    model, twin = twins(service, {"task": "classification", "algorithm": "dwm", "learner": "hoeffding-tree"})
    expected = twin.ask(ROWS[150:])
    monkeypatch.setattr(snapshot, "_library_version", lambda library: "99.0")
    model.service = restarted(service)
    assert model.post(ROWS[150:])["predictions"] == []
    model.work()
    assert (values(model.predictions()[150:]), model.versions()[-1]["cause"]) == (expected, "rebuild")


def test_a_batch_that_always_fails_is_quarantined_and_learning_goes_on(service, monkeypatch):
    learn = Engine.learn

    def choke(engine, state, trace, labels, *rest):
        if LABELS[160] in labels:
            raise ZeroDivisionError("poison")
        return learn(engine, state, trace, labels, *rest)

    monkeypatch.setattr(Engine, "learn", choke)
    model, twin = twins(service)
    model.teach(ROWS[150:200], LABELS[150:200])
    assert "labels for rows 150 to 199 failed: ZeroDivisionError: poison" in model.status()["error"]
    model.teach(ROWS[200:250], LABELS[200:250])
    twin.teach(ROWS[150:250], [None] * 50 + LABELS[200:250])
    status = model.status()
    assert (status["error"], status["counts"]["quarantined"], model.labels()[160]["outcome"]) == (
        None,
        1,
        "quarantined",
    )
    assert model.ask(ROWS[250:]) == twin.ask(ROWS[250:])


def test_a_batch_that_always_crashes_the_worker_is_found_and_quarantined(service, monkeypatch):
    learn = Engine.learn

    def crash(engine, state, trace, labels, *rest):
        if LABELS[110] in labels:
            raise SystemExit
        return learn(engine, state, trace, labels, *rest)

    monkeypatch.setattr(Engine, "learn", crash)
    model = Bench(service, SABLE)
    model.post(labelled(ROWS, LABELS))
    for _ in range(10):
        try:
            model.work()
        except SystemExit:
            record_failure(service, model.id, "crashed", crashed=True)
    assert [label["outcome"] for label in model.labels()] == ["learned"] * 100 + ["quarantined"] * 50 + [
        "learned"
    ] * 150


def test_a_worker_far_behind_makes_senders_wait(service):
    model = Bench(replace(service, settings=Settings(max_pending=40)), SABLE)
    model.post(labelled(ROWS[:50], LABELS[:50]))
    with pytest.raises(OverloadedError, match="too far behind"):
        model.post(ROWS[50:60])
    assert len(model.ask(ROWS[50:60])) == 10


def test_retention_bounds_what_is_stored_and_keeps_what_a_rebuild_or_rollback_needs(site, monkeypatch):
    monkeypatch.setattr(retention, "_LABELS_IN_USE", 20)
    monkeypatch.setattr(retention, "REMEMBERED_ROWS", 10)
    service = site.service
    rows, labels = plant(1620)
    config = {"task": "regression", "batch_size": 20}
    model, twin = Bench(service, config | {"retention": {"days": 10, "versions": 5}}), Bench(service, config)
    sizes = []
    for day in range(80):
        for each in (model, twin):
            each.teach(rows[20 * day : 20 * day + 20], labels[20 * day : 20 * day + 20])
        site.pass_days(1)
        tables = (schema.segments, schema.labels, schema.versions, schema.records)
        sizes.append([count(service, table, model_id=model.id) for table in tables])
        feed = look_up(service, model.name).feed.id
        sizes[-1] += [count(service, table, feed_id=feed) for table in (schema.readings, schema.batches)]
    for late, early in zip(zip(*sizes[60:], strict=True), zip(*sizes[20:40], strict=True), strict=True):
        assert max(late) <= 1.25 * max(early)
    # A young model's state is still filling up, so its parts are counted against the snapshots that are left.
    with service.db.read() as connection:
        saved = select(schema.checkpoints.c.snapshot).join(schema.lanes).filter_by(model_id=model.id)
        served = select(schema.versions.c.snapshot).filter_by(model_id=model.id, restorable=True)
        manifests = [manifest for query in (saved, served) for manifest in connection.execute(query).scalars()]
    assert len(manifests) <= 20
    assert count(service, schema.parts, model_id=model.id) == len(set().union(*map(snapshots.names_in, manifests)))
    kept = model.predictions()
    assert 200 <= len(kept) <= 300
    assert kept == twin.predictions()[-len(kept) :]
    assert [model.status()["metrics"][key] for key in ("scored", "mae")] == [
        twin.status()["metrics"][key] for key in ("scored", "mae")
    ]
    with pytest.raises(ExpiredError):
        predictions.predictions(
            service, model.name, cursors.encode(look_up(service, model.name).model, cursors.STREAM, 0), 10, Span()
        )
    with pytest.raises(ExpiredError, match="past retention"):
        model.do(rollback.roll_back, 3)

    model.service = restarted(service)
    for each in (model, twin):
        each.label({"timestamp": minute(1410), "value": labels[1410] + 0.2})
    assert model.ask(rows[1600:1610]) == twin.ask(rows[1600:1610])
    oldest = next(version["version"] for version in model.versions() if version["restorable"])
    for each in (model, twin):
        each.do(rollback.roll_back, oldest)
    assert model.ask(rows[1610:]) == twin.ask(rows[1610:])
    assert model.history("audit")[0]["action"] == "create"


def test_a_backup_restores_into_either_database_and_carries_on(new_storage, postgres, tmp_path):
    def quiet(done, total):
        assert done <= total

    with closing(Service.open(Settings(**new_storage()))) as source:
        model, twin = twins(source)
        create_key(source, "old", "admin")
        cursor = predictions.predictions(source, model.name, None, 140, Span())["next"]
        model.post(labelled(ROWS[150:200], LABELS[150:200]))
        assert backups.back_up(source, tmp_path / "backup", quiet) == 2
        twin.teach(ROWS[150:250], LABELS[150:250])
        expected = twin.ask(ROWS[250:])
    assert [file.name for file in tmp_path.iterdir()] == ["backup"]

    for settings in (Settings(data_dir=tmp_path / "restored"), Settings(database_url=postgres.new_url())):
        with closing(Service.open(settings)) as target:
            backups.restore(target, tmp_path / "backup", False, quiet)
            assert predictions.predictions(target, model.name, cursor, 1, Span())["predictions"][0]["row"] == 140
            copy = Bench(target, name=model.name)
            copy.teach(ROWS[200:250], [label + 1 for label in LABELS[200:250]])
            copy.ask(ROWS[250:])
            revoke_key(target, "old")
            with pytest.raises(ConflictError, match="--replace"):
                backups.restore(target, tmp_path / "backup", False, quiet)
            backups.restore(target, tmp_path / "backup", True, quiet)
            copy.teach(ROWS[200:250], LABELS[200:250])
            assert copy.ask(ROWS[250:]) == expected
            assert [key.revoked for key in list_keys(target)] == [True]
            assert Bench(target, SABLE).id > copy.id


@pytest.mark.parametrize(
    "damage", [lambda data: data[: len(data) // 2], lambda data: b"a,b\n1,2\n" * 100, lambda data: b""]
)
def test_a_damaged_backup_is_refused_and_changes_nothing(tmp_path, damage):
    with closing(Service.open(Settings(data_dir=tmp_path))) as service:
        model, file = Bench(service, SABLE), tmp_path / "backup"
        backups.back_up(service, file, lambda *_: None)
        file.write_bytes(damage(file.read_bytes()))
        with pytest.raises(TrimtabError, match="not a whole Trimtab backup"):
            backups.restore(service, file, True, lambda *_: None)
        assert model.status()["version"] == 0
