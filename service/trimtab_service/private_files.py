"""Keeping a plant's data from the other accounts of a machine."""

import stat
from contextlib import suppress
from pathlib import Path


def make_private(database: Path) -> None:
    """Call it before SQLite opens the file, because SQLite gives its journals the file's mode.

    A file that is open to its group alone stays so: somebody has chosen that.
    """
    database.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    with suppress(FileExistsError):
        database.touch(mode=0o600, exist_ok=False)
    for file in (database.with_name(database.name + ending) for ending in ("", "-wal", "-shm")):
        # Only its owner may change a file's mode.
        with suppress(FileNotFoundError, PermissionError):
            if file.stat().st_mode & stat.S_IRWXO:
                file.chmod(0o600)
