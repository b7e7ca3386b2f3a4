"""`trimtab backup` and `trimtab restore`. Together they also move data between SQLite and PostgreSQL."""

from pathlib import Path
from typing import Annotated

import typer

from trimtab_service.cli.options import DataDir, progress_bar
from trimtab_service.cli.stored import open_service


def backup(file: Annotated[Path, typer.Argument(dir_okay=False, help="A new file.")], data_dir: DataDir = None) -> None:
    """Copy everything, as of one moment, to one file. The service can keep running."""
    from trimtab_service.core.admin.backups import back_up

    with open_service(data_dir) as service, progress_bar("Backing up") as progress:
        count = back_up(service, file, progress)
    typer.echo(f"Wrote {file}. Models: {count:,}.")


def restore(
    file: Annotated[Path, typer.Argument(exists=True, dir_okay=False, help="A backup, or a data folder's trimtab.db.")],
    data_dir: DataDir = None,
    replace: Annotated[
        bool, typer.Option("--replace", help="Delete what is there now. `trimtab undelete` can take that back.")
    ] = False,
) -> None:
    """Load a backup into the data folder, or into TRIMTAB_DATABASE_URL. It is all or nothing."""
    from trimtab_service.core.admin import backups

    with open_service(data_dir, create=True) as service, progress_bar("Restoring") as progress:
        count = backups.restore(service, file, replace, progress)
    typer.echo(f"Restored {file}. Models: {count:,}.")
