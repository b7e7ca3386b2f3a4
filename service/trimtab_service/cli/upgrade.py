"""`trimtab upgrade`."""

from typing import Annotated

import typer

from trimtab_service.cli.options import DataDir, progress_bar
from trimtab_service.cli.stored import existing_data, open_service


def upgrade(
    data_dir: DataDir = None,
    check: Annotated[
        bool, typer.Option("--check", help="Say what it would do to each model, and change nothing.")
    ] = False,
) -> None:
    """Migrate an earlier release's data and rebuild its models now, so that `serve` predicts from its first moment."""
    from trimtab_service.core.upgrade import finishing

    opened = finishing.trial_copy(existing_data(data_dir)) if check else open_service(data_dir)
    with opened as service, progress_bar("Trying it on a copy" if check else "Rebuilding") as progress:
        results = finishing.upgrade(service, progress)
    for result in results:
        typer.echo(f"{result.model}: {result.message}")
    typer.echo("This was tried on a copy. Nothing was changed." if check else f"Done. Models: {len(results):,}.")
    if any(result.failed for result in results):
        raise typer.Exit(1)
