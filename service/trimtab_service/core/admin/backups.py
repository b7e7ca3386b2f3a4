"""Backups. A backup is a SQLite database, whichever database it was taken from."""

from collections.abc import Callable
from contextlib import closing
from pathlib import Path
from tempfile import TemporaryDirectory

from trimtab.base.errors import InputError
from trimtab_service.core.admin.deleting import put_feed_away, put_model_away
from trimtab_service.core.errors import ConflictError
from trimtab_service.core.log.journal import Actor
from trimtab_service.core.queries import cursors
from trimtab_service.core.service import Service
from trimtab_service.core.upgrade.pickles import make_safe
from trimtab_service.storage import calendar, copying, deletions, feeds, models
from trimtab_service.storage.database import Connection, Database, require_sqlite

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
        copying.make_self_contained(draft)
        draft.rename(file)
    return count


def restore(service: Service, file: Path, replace: bool, progress: Progress) -> int:
    """Returns the number of models. An older backup is migrated in a copy, so the file never changes."""
    with TemporaryDirectory(prefix="trimtab-") as folder:
        copy = Path(folder, "backup.db")
        require_sqlite()
        if fault := copying.copy_file(file, copy):
            raise InputError(f"{file.name} is not a whole Trimtab backup ({fault}). Nothing was changed.")
        with closing(Database(f"sqlite:///{copy}")) as backup:
            backup.migrate()
            with backup.write() as connection:
                make_safe(connection, service.now())
            with backup.read() as source, service.db.write(long=True) as target:
                _make_room(target, replace, Actor("trimtab restore", f"Replaced by {file.name}"), service.now())
                count = copying.copy_everything(source, target, progress)
                calendar.note(target, service.now())
                restored = [view.model for view in models.every(target)]
                restored += [each.model for each in deletions.deleted_models(target)]
                for model in restored:
                    # A client's cursor may be from after the backup was taken.
                    model.stats.restores.append(cursors.extent(model, service.now()))
                models.save(target, restored)
                return count


def _make_room(connection: Connection, replace: bool, actor: Actor, now: int) -> None:
    """What is replaced is deleted in the ordinary way, so the wrong restore loses nothing."""
    present_models, present_feeds = [view.model for view in models.every(connection)], feeds.shared(connection)
    names = [*(model.name for model in present_models), *(feed.name for feed in present_feeds)]
    if names and not replace:
        raise ConflictError(
            f"The database already has models or feeds, such as {names[0]!r}. Restore into an empty one, or pass "
            "--replace to delete them."
        )
    for model in present_models:
        put_model_away(connection, model, actor, now)
    for feed in present_feeds:
        put_feed_away(connection, feed, actor, now)
