"""Backups. A backup is a SQLite database, whichever database it was taken from."""

from collections.abc import Callable
from contextlib import closing
from pathlib import Path
from tempfile import TemporaryDirectory

from trimtab.base.errors import InputError
from trimtab_service.core.errors import ConflictError
from trimtab_service.core.queries import cursors
from trimtab_service.core.service import Service
from trimtab_service.storage import copying, feeds, models
from trimtab_service.storage.database import Database, require_sqlite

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
        draft.chmod(0o600)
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
            with backup.read() as source, service.db.write(long=True) as target:
                present = [view.model.name for view in models.every(target)] or [
                    x.name or "" for x in feeds.shared(target)
                ]
                if present and not replace:
                    raise ConflictError(
                        f"The database already has models or feeds, such as {present[0]!r}. Restore into an empty one, "
                        "or pass --replace to delete them."
                    )
                count = copying.copy_everything(source, target, progress)
                restored = [view.model for view in models.every(target)]
                for model in restored:
                    # A client's cursor may be from after the backup was taken.
                    model.stats.restores.append(cursors.extent(model, service.now()))
                models.save(target, restored)
                return count
