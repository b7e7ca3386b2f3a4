"""`trimtab delete`, `deleted` and `undelete`, through the running service."""

import getpass
from typing import Annotated

import typer

from trimtab_service.cli.control import DeletedId, Model, Reason
from trimtab_service.cli.options import DEFAULT_URL, Url

NewName = Annotated[str | None, typer.Option(help="For when another has taken its name.")]


def delete(model: Model, reason: Reason, url: Url = DEFAULT_URL) -> None:
    """Delete a model. It can be restored for 30 days, and its audit log stays for good."""
    from trimtab_service.client import Client

    with Client(url, patience=0) as client:
        client.delete_model(model, reason, getpass.getuser())
    typer.echo(f"Deleted {model}. For 30 days, `trimtab undelete {model} --reason TEXT` restores it.")


def deleted(url: Url = DEFAULT_URL) -> None:
    """List the deleted models and feeds, and say which can still be restored."""
    from trimtab_service.client import Client

    with Client(url, patience=0) as client:
        found = client.deleted()
    for kind in ("model", "feed"):
        for item in found[f"{kind}s"]:
            until = item["restorable_until"][:10]
            state = f"It can be restored until {until}." if item["restorable"] else "Only its audit log is left."
            why = f" Reason: {item['reason']}" if item["reason"] else ""
            typer.echo(
                f"The {kind} {item['name']} (id {item['id']}, {item['rows']:,} rows) was deleted at "
                f"{item['deleted_at'][:19]}Z by {item['who']}. {state}{why}"
            )
    if not any(found.values()):
        typer.echo("Nothing has been deleted.")


def undelete(
    model: Model, reason: Reason, deleted_id: DeletedId = None, new_name: NewName = None, url: Url = DEFAULT_URL
) -> None:
    """Restore a deleted model as it was."""
    from trimtab_service.client import Client

    with Client(url, patience=0) as client:
        state = client.undelete_model(model, reason, getpass.getuser(), id=deleted_id, new_name=new_name)
    typer.echo(f"{state['message']} {state['name']} serves version {state['version']}.")
