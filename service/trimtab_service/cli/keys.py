"""`trimtab keys`: API keys. A running service notices a change within a second."""

from pathlib import Path
from typing import Annotated

import typer

from trimtab_service.cli.options import DataDir, messages
from trimtab_service.cli.stored import open_service
from trimtab_service.roles import Role

app = typer.Typer(help="Manage API keys. Once there is one, every request needs one.", no_args_is_help=True)
_ROLES = (
    "read looks; send also sends readings and labels; operate looks and handles warnings; "
    "write does all that and decides on labels; admin also changes models."
)
Name = Annotated[str, typer.Argument(help="Who or what holds the key. The audit log shows it.")]


@app.command()
def create(
    name: Name,
    role: Annotated[Role, typer.Option(help=_ROLES)] = "read",
    models: Annotated[list[str] | None, typer.Option("--model", help="Only for this model. Can be repeated.")] = None,
    secret_file: Annotated[
        Path | None,
        typer.Option(exists=True, dir_okay=False, help="Take the secret from a file, instead of making one."),
    ] = None,
    data_dir: DataDir = None,
    feeds: Annotated[
        list[str] | None, typer.Option("--feed", help="Only for this feed and its models. Can be repeated.")
    ] = None,
    expires: Annotated[str | None, typer.Option(help="How long it lasts, such as 90d. By default, for good.")] = None,
) -> None:
    """Make a key, and print it once."""
    from trimtab_service.core.admin.keys import create_key

    given = secret_file.read_text("utf-8-sig", "replace").strip() if secret_file else None
    with open_service(data_dir, create=True) as service:
        secret = create_key(service, name, role, models or (), given, feeds or (), expires)
    if secret_file is None:
        messages.print("Keep this key: only its hash is stored, so it cannot be shown again.")
        typer.echo(secret)


@app.command("list")
def list_keys(data_dir: DataDir = None) -> None:
    """List the keys, without their secrets."""
    from trimtab_service.core.admin import keys
    from trimtab_service.times import iso_time

    with open_service(data_dir) as service:
        for key in keys.list_keys(service):
            scope = ", ".join([*(key.models or ()), *(f"feed {feed}" for feed in key.feeds or ())]) or "all models"
            state = "revoked" if key.revoked else "expired" if keys.has_ended(key, service.now()) else key.role
            until = "" if key.expires_at is None else f", until {iso_time(key.expires_at)[:10]}"
            typer.echo(f"{key.name:<24} {state:<8} {iso_time(key.created_at)[:10]}  {scope}{until}")


@app.command()
def revoke(name: Name, data_dir: DataDir = None) -> None:
    """End a key, and the WebSockets that use it."""
    from trimtab_service.core.admin.keys import revoke_key

    with open_service(data_dir) as service:
        revoke_key(service, name)
    typer.echo(f"Revoked {name}.")
