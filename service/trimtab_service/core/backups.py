"""Backups. A backup is a SQLite database, whichever database it was taken from."""

import sqlite3
from collections.abc import Callable
from contextlib import closing
from pathlib import Path
from tempfile import TemporaryDirectory

from trimtab.errors import InputError
from trimtab_service.core.errors import ConflictError
from trimtab_service.core.service import Service
from trimtab_service.storage import copying, models
from trimtab_service.storage.database import Database

Progress = Callable[[int, int], None]


def back_up(service: Service, file: Path, progress: Progress) -> int:
    """Returns the number of models. The file appears only once it is whole."""
    if file.exists():
        raise ConflictError(f"{file} already exists. A backup never overwrites one.")
    if not file.parent.is_dir():
        raise InputError(f"The folder {file.parent} does not exist.")
    with TemporaryDirectory(dir=file.parent, prefix=".trimtab-") as folder:
        draft = Path(folder, "backup.db")
        with closing(Database(f"sqlite:///{draft}")) as backup:
            backup.migrate()
            with service.db.read() as source, backup.write() as target:
                count = copying.copy_everything(source, target, progress)
        with closing(sqlite3.connect(draft)) as connection:
            # So that it is one file, which also opens on read-only media.
            connection.execute("PRAGMA journal_mode=DELETE")
        draft.chmod(0o600)
        draft.rename(file)
    return count


def restore(service: Service, file: Path, replace: bool, progress: Progress) -> int:
    """Returns the number of models. An older backup is migrated in a copy, so the file never changes."""
    with TemporaryDirectory(prefix="trimtab-") as folder:
        copy = Path(folder, "backup.db")
        _copy_if_sound(file, copy)
        with closing(Database(f"sqlite:///{copy}")) as backup:
            backup.migrate()
            with backup.read() as source, service.db.write(long=True) as target:
                if not replace and (present := models.every(target)):
                    raise ConflictError(
                        f"The database already has models, such as {present[0].name!r}. Restore into an empty one, "
                        "or pass --replace to delete them."
                    )
                return copying.copy_everything(source, target, progress)


def _copy_if_sound(file: Path, copy: Path) -> None:
    try:
        with (
            closing(sqlite3.connect(f"{file.resolve().as_uri()}?mode=ro", uri=True)) as source,
            closing(sqlite3.connect(copy)) as target,
        ):
            source.backup(target)
            target.execute("SELECT * FROM alembic_version, api_keys LIMIT 0")
            verdict = target.execute("PRAGMA quick_check(1)").fetchone()[0]
    except sqlite3.DatabaseError as error:
        verdict = str(error)
    if verdict != "ok":
        raise InputError(f"{file.name} is not a whole Trimtab backup ({verdict}). Nothing was changed.")
