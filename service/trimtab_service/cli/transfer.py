"""`trimtab export`, `import` and `report`: files from and to a running service."""

import getpass
from pathlib import Path
from typing import Annotated

import typer

from trimtab_service.cli.control import Model, Reason
from trimtab_service.cli.options import DEFAULT_URL, Url

Output = Annotated[Path, typer.Argument(dir_okay=False, help="The file to write.")]
Bound = Annotated[str | None, typer.Option(help="An ISO time, or a row number for a model without times. Included.")]


def export_model(model: Model, file: Output, url: Url = DEFAULT_URL) -> None:
    """Write a model's settings and state to a file, for another Trimtab to import."""
    from trimtab_service.client import Client

    with Client(url, patience=0) as client:
        file.write_bytes(client.export_model(model))
    typer.echo(f"Wrote {file}")


def import_model(
    model: Annotated[str, typer.Argument(help="A name for the new model.")],
    file: Annotated[Path, typer.Argument(exists=True, dir_okay=False, help="What `trimtab export` wrote.")],
    reason: Reason = "",
    url: Url = DEFAULT_URL,
    feed: Annotated[str | None, typer.Option(help="A shared feed for it to join.")] = None,
    challenger: Annotated[str | None, typer.Option(help="Add it under this name to the model, which exists.")] = None,
) -> None:
    """Create a model, or a challenger of one, from an exported model."""
    from trimtab_service.client import Client
    from trimtab_service.core.transfer.package import check_size

    check_size(file.stat().st_size)
    with Client(url, patience=0) as client:
        done = client.import_model(
            model, file.read_bytes(), reason, getpass.getuser(), feed=feed, challenger=challenger
        )
    typer.echo(done["message"])


def report(model: Model, file: Output, start: Bound = None, end: Bound = None, url: Url = DEFAULT_URL) -> None:
    """Write a page to print: a period's accuracy, doubt, bias moves, warnings and changes."""
    from trimtab_service.client import Client

    with Client(url, patience=0) as client:
        file.write_text(str(client.request("GET", model, "/report", start=start, end=end)), "utf-8")
    typer.echo(f"Wrote {file}")
