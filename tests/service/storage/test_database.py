import os
import signal
import sqlite3
import subprocess
import sys
from contextlib import closing
from pathlib import Path, PureWindowsPath

import pytest
from sqlalchemy import create_engine, inspect

from tests.stored.loading import load_postgres, load_sqlite
from tests.support.bench import Bench
from tests.support.processes import environment
from trimtab.base.errors import ConfigError
from trimtab_service.core.service import Service
from trimtab_service.settings import Settings
from trimtab_service.storage.copying import read_only_uri
from trimtab_service.storage.database import Database

FORMAT_1 = Path(__file__).parents[2] / "stored" / "situations" / "format-1"
KILLED_HALFWAY = """
import os, signal
from trimtab_service.core.service import Service
from trimtab_service.settings import Settings
from sqlalchemy import Engine, event

inserts = []

@event.listens_for(Engine, "after_cursor_execute")
def die(connection, cursor, statement, *_):
    if statement.lstrip().upper().startswith("INSERT INTO SEGMENTS"):
        inserts.append(statement)
    if len(inserts) > 5:
        os.kill(os.getpid(), signal.SIGKILL)

Service.open(Settings())
"""


def test_an_old_sqlite_is_named_at_the_start(tmp_path, monkeypatch):
    monkeypatch.setattr(sqlite3, "sqlite_version_info", (3, 31, 1))
    monkeypatch.setattr(sqlite3, "sqlite_version", "3.31.1")
    with pytest.raises(ConfigError, match=r"has SQLite 3\.31\.1, and Trimtab needs 3\.35 or later"):
        Service.open(Settings(data_dir=tmp_path))


@pytest.mark.parametrize(
    ("path", "uri"),
    [
        (r"\\server\share\a b.db", "file:////server/share/a%20b.db?mode=ro"),
        (r"C:\data\50%?.db", "file:///C:/data/50%25%3F.db?mode=ro"),
    ],
)
def test_a_windows_path_leaves_the_uris_authority_empty(path, uri):
    assert read_only_uri(PureWindowsPath(path).as_posix()) == uri


@pytest.mark.skipif(os.name == "nt", reason="Only on Unix do two leading slashes name a local file.")
def test_sqlite_opens_a_path_that_starts_as_a_share_does(tmp_path):
    sqlite3.connect(tmp_path / "a b.db").execute("CREATE TABLE kept (x)").connection.close()
    with closing(sqlite3.connect(read_only_uri(f"/{tmp_path}/a b.db"), uri=True)) as connection:
        assert connection.execute("SELECT name FROM sqlite_master").fetchall() == [("kept",)]


@pytest.mark.parametrize("database", ["sqlite", "postgres"])
def test_a_migration_that_is_killed_halfway_changes_nothing_and_can_be_run_again(database, tmp_path, request):
    def load(folder):
        if database == "sqlite":
            return load_sqlite(FORMAT_1 / "sqlite.db.xz", tmp_path / folder)
        return load_postgres(FORMAT_1 / "postgres.sql.xz", request.getfixturevalue("postgres"))

    def contents(storage):
        with closing(Service.open(Settings(**storage))) as service:
            models = [Bench(service, name=name) for name in ("aged", "lab", "gridded", "behind")]
            return [(model.predictions(), model.labels(), model.versions()) for model in models]

    killed = load("killed")
    done = subprocess.run([sys.executable, "-c", KILLED_HALFWAY], env=environment(**killed), capture_output=True)
    assert done.returncode == -signal.SIGKILL, done.stderr
    engine = create_engine(Database(Settings(**killed).sql_url).url)
    assert {"blocks", "feeds"} & set(inspect(engine).get_table_names()) == {"blocks"}
    engine.dispose()
    assert contents(killed) == contents(load("whole"))
