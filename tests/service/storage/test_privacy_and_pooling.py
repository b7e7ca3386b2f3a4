import os
import stat
from contextlib import closing

import pytest
from sqlalchemy import create_engine

from tests.support.bench import Bench
from trimtab_service.connectors.state import Memory, State
from trimtab_service.core.admin import backups
from trimtab_service.core.service import Service
from trimtab_service.settings import Settings


def modes(folder):
    return {path.name: stat.S_IMODE(path.stat().st_mode) for path in folder.iterdir()}


@pytest.mark.skipif(os.name != "posix", reason="needs file modes")
def test_the_database_its_backup_and_the_connectors_state_are_private_in_an_open_folder(tmp_path):
    with closing(Service.open(Settings(data_dir=tmp_path))) as service, closing(State(tmp_path)) as state:
        Bench(service, {"task": "regression"})
        Memory(state, "source").put("position", 1)
        backups.back_up(service, tmp_path / "backup.db", lambda *_: None)
        assert {"trimtab.db-wal", "state.db-wal", "backup.db"} < modes(tmp_path).keys()
        assert set(modes(tmp_path).values()) == {0o600}
    for before, after in ((0o644, 0o600), (0o660, 0o660)):
        (tmp_path / "trimtab.db").chmod(before)
        Service.open(Settings(data_dir=tmp_path)).close()
        assert modes(tmp_path)["trimtab.db"] == after


def test_behind_pgbouncer_each_transaction_has_its_limits_and_leaves_none(postgres):
    with postgres.pooled_url() as url, closing(Service.open(Settings(database_url=url))) as service:
        with service.db.read() as one, service.db.write() as other:
            assert [each.exec_driver_sql("SHOW lock_timeout").scalar() for each in (one, other)] == ["15s"] * 2
            assert one.exec_driver_sql("SHOW transaction_isolation").scalar() == "repeatable read"
        model = Bench(service, {"task": "regression"})
        assert [model.post([{"A": row}])["predictions"][0]["row"] for row in range(15)] == list(range(15))
        with (stranger := create_engine(url)).connect() as connection:
            assert connection.exec_driver_sql("SHOW lock_timeout").scalar() == "0"
        stranger.dispose()
