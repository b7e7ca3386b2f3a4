"""`trimtab feeds`: shared feeds, through the running service."""

import getpass
from pathlib import Path
from typing import Annotated, Any

import typer

from trimtab_service.cli.control import DeletedId, Reason
from trimtab_service.cli.deleting import NewName
from trimtab_service.cli.options import DEFAULT_URL, ConfigFile, Settings, Url, load_settings, print_warnings

app = typer.Typer(help="Manage the feeds that several models share.", no_args_is_help=True)
Feed = Annotated[str, typer.Argument(help="The feed's name.")]
File = Annotated[Path | None, typer.Option(exists=True, dir_okay=False)]


@app.command()
def configure(
    feed: Feed, config_file: ConfigFile = None, settings: Settings = None, reason: Reason = "", url: Url = DEFAULT_URL
) -> None:
    """Create a feed, or change its settings. Those that are not given stay as they are."""
    from trimtab_service.client import Client

    with Client(url, patience=0) as client:
        known: dict[str, Any] = next((each for each in client.feeds() if each["name"] == feed), {})
        config = load_settings(config_file, settings, known.get("config"))
        state = client.configure_feed(feed, config, reason, getpass.getuser(), known.get("last_change"))
    typer.echo(state["message"] if known else f"Created {feed}. A model reads it with the setting feed={feed}.")


@app.command("list")
def list_feeds(url: Url = DEFAULT_URL) -> None:
    """List the feeds, each with its models."""
    from trimtab_service.client import Client

    with Client(url, patience=0) as client:
        for feed in client.feeds():
            models = ", ".join(feed["models"]) or "no models"
            typer.echo(
                f"{feed['name']:<24} {feed['health']:<8} {feed['rows']:>11,} rows {len(feed['tags']):>5} tags  {models}"
            )


@app.command()
def status(feed: Feed, url: Url = DEFAULT_URL) -> None:
    """Show each tag's last reading and health, and when each source last delivered."""
    from trimtab_service.client import Client

    with Client(url, patience=0) as client:
        state = client.feed_status(feed)
    typer.echo(f"{feed} has {state['rows']:,} rows, for {', '.join(state['models']) or 'no models'}.")
    for item in state["attention"]:
        typer.echo(f"{item['severity'].capitalize()}: {item['message']}")
    for source in state["sources"]:
        typer.echo(f"The source {source['name']} last delivered at {source['delivered_at'][:19]}Z.")
    for tag in state["tags"]:
        reading = "" if tag["value"] is None else f"{tag['value']:>14.8g}  {tag['timestamp'] or tag['row']}"
        typer.echo(f"{tag['name']:<32} {tag['health']:<12} {reading}")


@app.command()
def send(feed: Feed, readings: File = None, lab: File = None, url: Url = DEFAULT_URL) -> None:
    """Send a file of readings, a whole lab file, or both."""
    from trimtab_service.client import Client

    if readings is None and lab is None:
        raise typer.BadParameter("Give --readings, --lab or both.")
    with Client(url) as client:
        if readings is not None:
            print_warnings(client.send(feed, readings.read_bytes())["warnings"])
        if lab is not None:
            print_warnings(client.send_labels(feed, lab.read_bytes())["warnings"])
        state = client.feed_status(feed)
    typer.echo(f"{feed} has {state['rows']:,} rows and {state['lab_results']:,} lab results.")


@app.command()
def delete(feed: Feed, reason: Reason = "", url: Url = DEFAULT_URL) -> None:
    """Delete a feed. It is refused while models read it, and can be restored for 30 days."""
    from trimtab_service.client import Client

    with Client(url, patience=0) as client:
        client.delete_feed(feed, reason, getpass.getuser())
    typer.echo(f"Deleted {feed}. For 30 days, `trimtab feeds undelete {feed} --reason TEXT` restores it.")


@app.command()
def undelete(
    feed: Feed, reason: Reason, deleted_id: DeletedId = None, new_name: NewName = None, url: Url = DEFAULT_URL
) -> None:
    """Restore a deleted feed as it was. Its models can then be restored too."""
    from trimtab_service.client import Client

    with Client(url, patience=0) as client:
        state = client.undelete_feed(feed, reason, getpass.getuser(), id=deleted_id, new_name=new_name)
    typer.echo(f"Restored {state['name']}, with {state['rows']:,} rows.")
